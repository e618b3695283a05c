"""With the checker off, most tensor-level instructions skip their lowering. The results must be the same."""

from random import Random

import numpy as np
import pytest
from support.kernel import device, in_ub

import ascend_sim as sim
from ascend_sim import kernel

SOCS = ["Ascend910B4", "Ascend950PR_9589"]


@pytest.mark.parametrize("soc", SOCS)
@pytest.mark.parametrize(("to", "source"), [(8, 0), (0, 8), (56, 0), (64, 0), (0, 0)])
def test_a_repeat_reads_all_before_it_writes(soc, to, source):
    values, count = np.arange(512, dtype=np.float32), 6 * 64 + 9
    got = in_ub(device(soc), lambda x: kernel.adds(x[to:], x[source:], 1000, count), values, check=False)
    for at in range(0, count, 64):
        length = min(64, count - at)
        values[to + at :][:length] = values[source + at :][:length] + 1000
    assert np.array_equal(got, values)


@pytest.mark.parametrize("soc", SOCS)
@pytest.mark.parametrize("strides", [(3, 1, 8, 8), (1, 3, 8, 8), (1, 1, 17, 8), (1, 0, 8, 24)])
def test_strides_that_leave_the_buffer_are_still_refused(soc, strides):
    def body(dst, src):
        kernel.abs(dst, src, 57, 2, kernel.UnaryRepeatParams(*strides))

    with pytest.raises(sim.KernelError, match="out-of-bounds"):
        in_ub(device(soc), body, *np.ones((2, 24 * 8), np.float32), check=False)


def _reduce(random, x, to, source):
    mask, repeats = random.choice([1, 9, 40, 256 // x.dtype.itemsize]), random.choice([1, 3, 70])
    strides = random.choice([1, 2]), random.choice([0, 1, 2]), random.choice([0, 1, 8, 16])
    kind = random.choice(["sum", "max", "min"])
    if random.random() < 0.5:
        order = () if kind == "sum" else ("ONLY_VALUE",)
        getattr(kernel, f"whole_reduce_{kind}")(x[to:], x[source:], mask, repeats, *strides, *order)
    else:
        call = random.choice([getattr(kernel, f"block_reduce_{kind}"), kernel.pair_reduce_sum])
        call(x[to:], x[source:], repeats, mask, *strides)


def _cast(random, x, to, source):
    dtype = random.choice([np.int32, np.float32 if x.dtype == np.float16 else np.float16])
    mode = (
        "CAST_NONE"
        if dtype is np.float32
        else "CAST_FLOOR"
        if dtype is np.int32
        else random.choice(["CAST_NONE", "CAST_ODD"])
    )
    strides = kernel.UnaryRepeatParams(*random.choices([1, 2], k=2), 16, random.choice([0, 8]))
    extent = random.choice([(random.choice([5, 64, 700]),), (random.choice([7, 64]), 5, strides)])
    kernel.cast(x[to:].view(dtype), x[source:], mode, *extent)


def _choose(random, x, to, source):
    bits = x[x.size - 256 :].view(np.uint8)
    kernel.compare(bits, x[source:], x[source + 512 :], "LT", 512)
    kernel.select(x[to:], bits, x[source:], x[source + 512 :], "VSEL_TENSOR_TENSOR_MODE", random.choice([3, 300, 512]))


def _strided(random, x, to, source):
    mask, repeats = random.choice([16, 32, 48, 256 // x.dtype.itemsize]), random.choice([2, 9, 70])
    blocks = random.choice([1, 1, 2]), random.choice([1, 2]), random.choice([0, 1])
    params = kernel.BinaryRepeatParams(*blocks, *random.choice([(16, 16, 16), (16, 8, 1), (8, 16, 0), (0, 0, 4)]))
    call = random.choice([kernel.sub, kernel.mul_add_dst])
    call(x[to:], x[source:], x[source + random.choice([32, 128]) :], mask, repeats, params)


def _rows(random, x, to, source):
    """Narrow repeats down the rows of a tile, with a second source that is a statistic, a parameter or the same row."""
    per_block = 32 // x.dtype.itemsize
    blocks, repeats = random.choice([1, 2, 3, 4, 8]), random.choice([8, 19, 64])
    pitch = random.choice([blocks, 2 * blocks])
    other, block_stride, stride = random.choice([(9000, 0, 1), (9000, 1, 0), (source + blocks * per_block, 1, pitch)])
    params = kernel.BinaryRepeatParams(1, 1, block_stride, random.choice([blocks, pitch]), pitch, stride)
    kernel.sub(
        x[to + random.choice([0, 0, 32]) :], x[source:], x[other // 16 * 16 :], blocks * per_block, repeats, params
    )


def _pad(random, x, to, source):
    mask = random.choice([0xFFFE, 0xFF00, 0x00F0, 0xF0F0, 0xFFFF << 48])
    kernel.duplicate(x[to:], 7, (mask, 0), 9, random.choice([1, 1, 2]), random.choice([2, 16]))


def _spread(random, x, to, source):
    kernel.brcb(x[to:], x[source:], 5, kernel.BrcbRepeatParams(*random.choice([(1, 8), (2, 16)])))


@pytest.mark.filterwarnings("ignore:overlap")
@pytest.mark.parametrize("soc", ["Ascend310P3", *SOCS])
@pytest.mark.parametrize("call", [_strided, _rows, _pad, _reduce, _cast, _choose, _spread])
def test_the_bits_are_those_of_the_lowered_instruction(soc, call):
    for seed in range(10):
        values = np.random.default_rng(seed).standard_normal(40 << 10).astype((np.float16, np.float32)[seed % 2])
        values[:: 97 + seed] *= 8000
        values[300:304] = np.nan, np.inf, -0.0, 0.0
        to, source = (0, 0) if seed % 3 == 0 else (20 << 10, 64)

        def body(x, seed=seed, to=to, source=source):
            call(Random(seed), x, to, source)

        lowered, fast = (in_ub(device(soc), body, values, check=check, allow="overlap") for check in (True, False))
        assert lowered.tobytes() == fast.tobytes(), seed
