"""A recorded loop that is rerolled and run in batches must give the same results as the op-by-op path."""

import random

import numpy as np
import pytest

import ascend_sim as sim
from ascend_sim import kernel, micro
from ascend_sim.launch._issuer import Recording
from ascend_sim.launch.block import FunctionScope, current_block
from ascend_sim.micro._purity import Environment

ELEMENTS = 8192
TO_HALF = micro.CastTrait("ONE", "NO_SAT", "ZEROING", "CAST_RINT")
KINDS = ("load", "load", "load_pair", "broadcast", "store", "store", "store_packed", "store_pair", "add", "muls",
         "merge", "compare", "select", "interleave", "cast", "fresh", "mull", "reduce")  # fmt: skip


def random_body(rng):
    """Steps of (kind, four registers, a mask, a buffer, its offset and its stride), mostly with independent trips."""
    carries, written, body = rng.random() < 0.25, [0], []
    for index in range(rng.randint(2, 7)):
        kind = "load" if index == 0 else rng.choice(KINDS)
        a, b = (rng.randrange(4) if carries else rng.choice(written) for _ in range(2))
        dst = 0 if index == 0 else rng.randrange(4)
        place = rng.randrange(3), rng.choice([0, 0, 0, 64, 8]), rng.choice([64, 64, 64, 128, 0, 32])
        body.append((kind, dst, (dst + 1) % 4, a, b, rng.choice([0, 0, 0, 1, 2, 3]), *place))
        written += [] if kind.startswith(("store", "compare")) else [dst]
    return (*body, ("store", 0, 1, written[-1], 0, rng.choice([0, 0, 1]), rng.randrange(3), 0, 64))


@micro.vector_function
def looped(buffers, body, count):
    r = [micro.RegTensor(np.float32) for _ in range(4)]
    masks = [micro.create_mask(np.float32), None, micro.create_mask(np.float32, "M3"), micro.create_mask(np.float32)]
    for index in range(4):
        micro.duplicate(r[index], index + 0.5)
    for trip in range(-(-count // 64)):
        masks[1] = micro.update_mask(np.float32, count - 64 * trip)
        for kind, d, e, a, b, m, buffer, offset, stride in body:
            mask, at = masks[m], buffers[buffer][offset + trip * stride :]
            if kind == "load":
                micro.load_align(r[d], at)
            elif kind == "load_pair":
                micro.load_align(r[d], r[e], at, dist="DINTLV_B32")
            elif kind == "broadcast":
                micro.load_align(r[d], at, dist="BRC_B32")
            elif kind == "store":
                micro.store_align(at, r[a], mask)
            elif kind == "store_packed":
                micro.store_align(at, r[a], mask, dist="PACK_B32")
            elif kind == "store_pair":
                micro.store_align(at, r[a], r[b], mask, dist="INTLV_B32")
            elif kind == "add":
                micro.add(r[d], r[a], r[b], mask)
            elif kind == "muls":
                micro.muls(r[d], r[a], 1.5, mask)
            elif kind == "merge":
                micro.max(r[d], r[a], r[b], mask, "MERGING")
            elif kind == "compare":
                micro.compare(masks[3], r[a], r[b], mask, "LT")
            elif kind == "select":
                micro.select(r[d], r[a], r[b], mask)
            elif kind == "interleave":
                micro.interleave(r[d], r[e], r[a], r[b])
            elif kind == "cast":
                micro.cast(r[d].view(np.float16), r[a], mask, TO_HALF)
            elif kind == "mull":
                micro.mull(*(r[i].view(np.uint32) for i in (d, e, a, b)), mask)
            elif kind == "reduce":
                micro.reduce(r[d], r[a], mask, "MAX")
            else:
                fresh = micro.RegTensor(np.float32)
                micro.neg(fresh, r[a], mask)
                micro.move(r[d], fresh)
    for index in range(4):
        micro.store_align(buffers[0][ELEMENTS - 256 + 64 * index :], r[index], masks[0])


def in_place(data, body, count):
    buffers = tuple(kernel.alloc(np.float32, ELEMENTS) for _ in range(3))
    for index, buffer in enumerate(buffers):
        kernel.data_copy(buffer, data[index * ELEMENTS :], ELEMENTS)
    looped(buffers, body, count)
    for index, buffer in enumerate(buffers):
        kernel.data_copy(data[index * ELEMENTS :], buffer, ELEMENTS)


@pytest.mark.parametrize("first_seed", range(0, 600, 150))
def test_recorded_loops_give_the_bits_and_cycles_of_unrecorded_ones(first_seed):
    assert Environment(looped.__wrapped__).is_pure, "otherwise both runs would be unrecorded"
    dev = sim.Device("Ascend950PR_9589", threads=1)
    start = np.random.default_rng(0).standard_normal(3 * ELEMENTS, np.float32)
    for seed in range(first_seed, first_seed + 150):
        rng = random.Random(seed)
        body, count = random_body(rng), rng.choice([640, 1000, 1343])
        results = []
        for record in (True, False):
            data = dev.tensor(start)
            task = dev.launch(in_place, 1, data, body, count, check=False, record=record)
            results.append((data.numpy().tobytes(), task.cycles))
        assert results[0] == results[1], f"seed {seed}: {body}"


def test_a_recording_does_not_grow_with_its_loop():
    lengths = []

    def measure(count):
        block, recording = current_block(), Recording(0)
        block.function, block.recording = FunctionScope(block), recording
        value = micro.RegTensor(np.float32)
        for at in range(0, count, 64):
            micro.duplicate(value, 1.0, micro.update_mask(np.float32, count - at))
        block.function = block.recording = None
        recording.finalise(block.core)
        lengths.append(recording.length)

    for count in (640, 64000):
        sim.Device("Ascend950PR_9589").launch(measure, 1, count)
    assert lengths[0] == lengths[1] < 8


def test_a_store_that_overruns_late_in_a_loop_is_still_caught():
    @micro.vector_function
    def fill(dst):
        value, mask = micro.RegTensor(np.float32), micro.create_mask(np.float32)
        micro.duplicate(value, 1.0)
        for at in range(0, 2048, 64):
            micro.store_align(dst[at:], value, mask)

    with pytest.raises(sim.KernelError, match="bytes 4096 to 4352") as caught:
        sim.Device("Ascend950PR_9589").launch(lambda: fill(kernel.alloc(np.float32, 1024)), 1, check=False)
    assert caught.value.kind == "out-of-bounds"
