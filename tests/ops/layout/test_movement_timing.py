"""Which timing constants a copy pays, and how often."""

import numpy as np
import pytest

import ascend_sim as sim
from ascend_sim import chips
from ascend_sim.ops import layout
from ascend_sim.timing.task_timing import Misses, rates

ONE_CORE, A2, REGISTERS = (sim.Device(soc) for soc in ("Ascend310B1", "Ascend910B2", "Ascend950PR_9589"))


def demand(device, operator, *shapes, **attributes):
    executor = sim.Executor(device)
    operator(*(device.empty(shape, np.float16) for shape in shapes), executor=executor, **attributes)
    (launcher,) = executor.launchers
    return launcher.cost.demand


def timed(device, work, misses=None, **constants):
    chip = device.chip.with_timing({name: chips.Constant(value, "assumed") for name, value in constants.items()})
    return work.timing(chip, misses or Misses(0, 0))


def times_paid(device, work, constant):
    return (timed(device, work, **{constant: 200}).cycles - timed(device, work, **{constant: 100}).cycles) / 100


@pytest.mark.parametrize(
    ("device", "shape", "is_ragged"),
    [
        (ONE_CORE, (64, 1024), False), (ONE_CORE, (56, 1024), True), (ONE_CORE, (64, 1000), True),
        (REGISTERS, (1023, 1023), True), (REGISTERS, (2047, 2047), False), (REGISTERS, (7, 1 << 20), True),
    ],
)  # fmt: skip
def test_a_transposition_of_part_blocks_pays_for_each_block(device, shape, is_ragged):
    blocks = is_ragged * shape[0] * shape[1] / 16 / device.chip.vector_cores
    work = demand(device, layout.transpose, shape)
    assert times_paid(device, work, "ragged_transpose_cycles") == pytest.approx(blocks, abs=0.02)


def test_axes_that_stay_together_count_as_one_and_trans_data_pads_its_rows():
    together = demand(ONE_CORE, layout.transpose, (64, 12, 12), perm=(1, 2, 0))
    blocked = demand(ONE_CORE, layout.to_format, (1, 64, 7, 7), form="NC1HWC0")
    assert [times_paid(ONE_CORE, work, "ragged_transpose_cycles") for work in (together, blocked)] == [0, 0]


def test_short_rows_are_packed_in_ub():
    short, whole = (
        demand(ONE_CORE, layout.concat, (4096, n), (4096, 16 - n + pad), axis=1) for n, pad in ((3, 0), (16, 16))
    )
    assert [times_paid(ONE_CORE, work, "pack_cycles") for work in (short, whole)] == pytest.approx([4096, 0], abs=0.02)
    assert (short.read_bytes, short.written_bytes) == pytest.approx((4096 * 32, 4096 * 32), rel=0.01)


def test_each_row_starts_a_core():
    work = demand(A2, layout.strided_slice, (12, 256), starts=[0], ends=[128], axes=[1])
    assert timed(A2, work).block_dim == 12


def test_a_permuted_row_opens_a_page_of_dram_only_if_it_misses():
    work = demand(A2, layout.transpose, (4096, 16, 128), perm=(1, 0, 2))
    cold = Misses(work.read_bytes, work.written_bytes)
    few, many = (timed(A2, work, cold, dram_page_bytes=lost).cycles for lost in (2000, 3000))
    assert many - few == pytest.approx(1000 * 4096 * 16 / rates(A2.chip).dram_rate, rel=0.01)
    assert times_paid(A2, work, "dram_page_bytes") == 0


def test_reads_and_writes_take_turns_on_a_shared_bus():
    work, slow = (
        demand(ONE_CORE, layout.tile, (512, 512), repeats=[2, 1]),
        {"l2_read_efficiency": 0.01, "l2_write_efficiency": 0.01},
    )
    l2_rate = 0.01 * ONE_CORE.chip.l2_gbps * 1e3 / ONE_CORE.chip.mhz
    apart, shared = (timed(ONE_CORE, work, l2_serial_share=share, **slow).cycles for share in (0, 1))
    assert apart < shared == pytest.approx(3 * 512 * 1024 / l2_rate, rel=0.01)


def test_late_cores_find_the_code_in_l2():
    work = demand(A2, layout.transpose, (1024, 1024))
    constants = {"code_fetch_us_per_core": 1, "code_reuse_share": 1 / 47}
    kept, fetched = (timed(A2, work, Misses(0, 0, code), **constants).duration_us for code in (False, True))
    assert fetched - kept == pytest.approx(48 / 2)
