"""What a row inside a model finds in L2."""

import pytest

import ascend_sim as sim
from ascend_sim import chips
from ascend_sim.analysis import replay
from ascend_sim.analysis.replay.l2_state import Footprint
from ascend_sim.profiling.reading.profiler_csv import OperatorCall, TensorDesc

A2 = sim.Device("Ascend910B2")
SET = {"model_hit_share": 1, "l2_thrash_slope": 2}
CHIP = A2.chip.with_timing({name: chips.Constant(value, "assumed") for name, value in SET.items()})
EIGHTH = CHIP.l2_bytes // 8


@pytest.mark.parametrize(
    ("eighths", "staleness", "read", "written_back"),
    [
        ((0, 4, 0, 4), 0, 0, 0),
        ((2, 1, 0, 1), 0, 2, 0),  # only the weights miss
        ((0, 5, 0, 5), 0, 2.5, 1.875),  # a quarter too large loses half, and 3/4 of what it evicts is dirty
        ((0, 6, 0, 6), 0, 6, 6),
        ((0, 0, 0, 16), 0, 0, 12),  # the clean half of L2 takes writes for nothing
        ((0, 1, 1, 2), 1, 1, 2),  # what the kernel itself wrote is still there
        ((0, 2, 0, 2), 0.5, 1, 0.75),
    ],
)
def test_the_misses(eighths, staleness, read, written_back):
    misses = Footprint(*(count * EIGHTH for count in eighths), staleness).misses(CHIP)
    assert misses == pytest.approx((read * EIGHTH, written_back * EIGHTH, True))


def test_a_result_that_may_overwrite_its_input_needs_less_room():
    assert Footprint(0, 5 * EIGHTH, 0, 5 * EIGHTH, may_overwrite=True).misses(CHIP) == (0, 0, True)
    assert touched("Neg", "float16", (4, 64), (4, 64)).may_overwrite
    assert not touched("Add", "float16", (4, 1), (64,), (4, 64)).may_overwrite


def test_of_casts_only_those_of_float32_to_16_bits_and_of_flat_floats_are_stale():
    def staleness(source, target, *shape):
        call = OperatorCall("Cast", "", (TensorDesc(source, shape),), (TensorDesc(target, shape),))
        return replay.prepare(A2, call).start[0].staleness

    assert 0 < staleness("float32", "bfloat16", 4, 32, 32) < staleness("float16", "float32", 4096) == 1
    assert not staleness("float16", "float32", 4, 32, 32) and not staleness("int64", "float32", 4096)


def test_an_optimiser_rewrites_its_stale_state_although_the_row_lists_one_output():
    found = touched("ApplyAdamWV2", "float32", *[(64, 64)] * 5)
    assert found.staleness and (found.activations, found.written) == (4 * 64 * 64 * 4, 3 * 64 * 64 * 4)


def touched(op_type, dtype, *shapes):
    tensors = tuple(TensorDesc(dtype, shape) for shape in shapes)
    (found,) = replay.prepare(A2, OperatorCall(op_type, "", tensors[:-1], tensors[-1:])).start
    return found


def test_weights_and_flat_buffers_are_told_from_activations():
    assert touched("MatMul", "float16", (32, 64), (64, 128), (32, 128)).weights == 64 * 128 * 2
    assert touched("BatchMatMul", "float16", (4, 32, 64), (4, 64, 128), (4, 32, 128)).weights == 0
    assert [touched("Neg", "float32", shape, shape).staleness for shape in ((4096,), (4, 32, 32))] == [1, 0]
