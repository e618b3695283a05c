"""The checker passes most tensor-level instructions by whole ranges. It must find what it finds op by op."""

import warnings
from random import Random

import numpy as np
import pytest
from support.kernel import device

import ascend_sim as sim
from ascend_sim import kernel

SIZE = 1024
VALUES = np.random.default_rng(0).standard_normal(SIZE, np.float32)


def random_kernel(out, x, seed):
    random, buffers = Random(seed), [kernel.alloc("float32", SIZE) for _ in range(3)]
    for buffer in buffers:
        kernel.data_copy(buffer, x, SIZE if random.random() < 0.9 else 8 * random.randrange(1, 128))
    kernel.pipe_barrier("PIPE_ALL")
    for _ in range(random.randrange(2, 5)):
        dst, a, b = (random.choice(buffers)[random.choice([0, 0, 0, 8, 512]) :] for _ in range(3))
        count, mask = random.choice([7, 64, 200, 448]), random.choice([64, 20, 3, (0x5555, 0)])
        strides = random.choice([1, 2]), *random.choices([1, 1, 2, 0], k=2), *random.choices([8, 8, 0, 1, 16], k=3)
        match random.randrange(7):
            case 0:
                kernel.add(dst, a, b, count)
            case 1:
                kernel.add(dst, a, b, repeat=3, mask=mask, params=kernel.BinaryRepeatParams(*strides))
            case 2:
                kernel.cast(dst.view("float16"), a, "CAST_RINT", count)
            case 3:
                kernel.reduce_sum(dst, a, b, count)
            case 4:
                kernel.compare(dst.view("uint8"), a, b, "LT", 128)
            case 5:
                kernel.block_reduce_max(dst, a, repeat=3, mask=mask)
            case 6:
                kernel.data_copy(dst, x, 8 * random.randrange(1, 40))
        if random.random() < 0.6:
            kernel.pipe_barrier(random.choice(["PIPE_V", "PIPE_ALL"]))
    kernel.pipe_barrier("PIPE_ALL")
    for index, buffer in enumerate(buffers):
        kernel.data_copy(out[index * SIZE :], buffer, SIZE)


def outcome(dev, seed, allow):
    """The kind and text of each finding, and then the cycles and bits if the launch ends."""
    out = dev.tensor(np.zeros(3 * SIZE, np.float32))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            task = dev.launch(random_kernel, 1, out, dev.tensor(VALUES), seed, auto_sync=seed % 2 > 0, allow=allow)
            end = "ok", task.cycles, out.numpy().tobytes()
        except sim.KernelError as error:
            end = error.kind, str(error)
    return [*((each.message.kind, str(each.message)) for each in caught), end]


@pytest.mark.parametrize("soc", ["Ascend910B4", "Ascend950PR_9589"])
def test_ranges_give_the_findings_of_single_ops(soc):
    kinds = set()
    for seed in range(150):
        by_ranges, by_ops = outcome(device(soc), seed, ()), outcome(device(soc), seed, ("overlap",))
        kinds.add(by_ranges[-1][0])
        if any(found[0] == "overlap" for found in by_ops):
            assert by_ranges[-1][0] == "overlap", seed
        else:
            assert by_ranges == by_ops, seed
    assert kinds >= {"ok", "overlap", "uninitialised", "read-after-write", "write-after-read", "write-after-write"}
