"""Kernels that are described by their loops."""

import pytest

import ascend_sim as sim
from ascend_sim.ops.common.steps import Loop, Read, Scalar, Vector, Wait, Write, core_cost, each_row, tiled
from ascend_sim.timing.task_timing import Misses

A2, A5 = sim.Device("Ascend910B2"), sim.Device("Ascend950PR_9589")


def cycles(*steps, device=A2, **constants):
    timing = device.chip.family.timing
    chip = device.chip.with_timing({name: timing[name]._replace(value=value) for name, value in constants.items()})
    return core_cost(device, 1, steps).demand.timing(chip, Misses(0, 0)).cycles


def test_a_row_that_waits_pays_both_latencies_and_rows_that_overlap_pay_them_once():
    def added(*steps):
        return cycles(*steps, read_latency=1000, write_latency=1000) - cycles(
            *steps, read_latency=500, write_latency=750
        )

    assert added(Loop(10_000, (Read(128), Write(128), Wait()))) == pytest.approx(10_000 * 750, rel=0.001)
    assert added(Loop(100, (Read(128),)), Write(128)) == pytest.approx(750, abs=1)


def test_scalar_accesses_are_priced_when_the_task_is_timed():
    assert cycles(Scalar(10**6), scalar_access=7) == pytest.approx(7 * 10**6, rel=0.001)


def test_a_pass_takes_a_cycle_for_each_repeat():
    assert cycles(Vector(1 << 20, 3)) == pytest.approx(3 * (1 << 20) / 256, rel=0.25)


def test_a_tape_does_not_grow_with_its_loops_or_its_copies():
    def length(scale):
        steps = Loop(scale, (Read(scale << 10), Loop(scale, (Scalar(scale), Read(32))), Write(64, scale << 10), Wait()))
        return len(core_cost(A2, 1, (steps,)).demand.tapes[0])

    assert length(10**6) == length(10**4)


def test_threads_do_not_wait_for_each_other():
    row = Scalar(1), Read(128), Write(128), Wait()
    serial, threaded = (cycles(*each_row(device.chip, 128, *row), device=device) for device in (A2, A5))
    assert serial > 10 * threaded


def test_units_are_dealt_out_in_equal_tiles():
    def dealt(units, **least):
        return tiled(A2.chip, units, 8, lambda count: [Read(count)], **least)[:2]

    assert dealt(48 * 18) == (48, (Loop(3, (Read(6),)),))
    assert dealt(20, least=16) == (2, (Loop(2, (Read(8),)),))
