"""The time of a cube core's copies from global memory."""

import numpy as np
import pytest

import ascend_sim as sim
from ascend_sim import chips, kernel

ROWS, COPIES = 64, 16
FREE = {"cube_row_bytes": 0, "cube_misaligned_bytes": 0, "cube_dram_bytes_per_cycle": 1000, "same_span_burst_cycles": 0,
        "l1_row_cycles": 0}  # fmt: skip


@kernel.cube
def read(x, length, pitch, bypasses_l2):
    tile = kernel.alloc(x.dtype, ROWS * length, position="A1")
    if bypasses_l2:
        x.set_l2_cache_hint("DISABLE")
    for copy in range(COPIES):
        kernel.data_copy(tile, x[copy * ROWS * pitch :], kernel.Nd2NzParams(1, ROWS, length, 0, pitch, ROWS, 1, 0))


def cycles(length, pitch, *, cores=1, bypasses_l2=True, **constants):
    """The copies lose only what `constants` say."""
    timing = {name: chips.Constant(value, "assumed") for name, value in (FREE | constants).items()}
    dev = sim.Device(chips.find("Ascend950PR_9589").with_timing(timing))
    with dev.profile() as profile:
        x = dev.tensor(np.zeros(COPIES * ROWS * pitch, np.float16))
        dev.launch(read, cores, x, length, pitch, bypasses_l2, check=False)
    return profile.tasks[0].cycles


def at_peak(size):
    chip = chips.find("Ascend950PR_9589")
    return pytest.approx(size / (chip.cube_read_gibps * 2**30 / chip.mhz / 1e6), abs=2)


def test_each_further_row_costs_its_bytes_unless_the_rows_touch():
    assert cycles(64, 128, cube_row_bytes=100) - cycles(64, 128) == at_peak(COPIES * (ROWS - 1) * 100)
    assert cycles(64, 64, cube_row_bytes=100) == cycles(64, 64)


def test_each_further_row_holds_its_own_core():
    assert cycles(64, 128, l1_row_cycles=3) - cycles(64, 128) == pytest.approx(COPIES * (ROWS - 1) * 3, abs=1)


def test_only_rows_that_start_inside_a_request_cost_the_misaligned_bytes():
    assert cycles(64, 96, cube_misaligned_bytes=500) - cycles(64, 96) == at_peak(COPIES * ROWS // 2 * 500)
    assert cycles(64, 128, cube_misaligned_bytes=500) == cycles(64, 128)


def test_one_core_gets_only_its_own_rate_from_dram():
    slow, fast = (cycles(64, 128, cube_dram_bytes_per_cycle=rate) for rate in (8, 16))
    assert slow - fast == pytest.approx(COPIES * ROWS * 128 / 16, abs=2)


def test_cubes_that_read_the_same_rows_wait_for_each_other_only_past_l2():
    def delay(**how):
        return cycles(64, 128, same_span_burst_cycles=20, **how) - cycles(64, 128, **how)

    assert delay(cores=4) > COPIES * ROWS
    assert delay(cores=1) == delay(cores=4, bypasses_l2=False) == 0
