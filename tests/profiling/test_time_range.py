import dataclasses
import json

import numpy as np
import pytest

import ascend_sim as sim
from ascend_sim import chips
from ascend_sim.profiling.profile import Profile
from ascend_sim.profiling.reporting.json_data import profile_data
from ascend_sim.profiling.task import Operand, Task

TASK = Task(
    name="a", op_type="Add", engine="AI_VECTOR_CORE", reason="", fidelity="tile", block_dim=1, cycles=1, duration_us=10
)
NETWORK = [dataclasses.replace(TASK, inputs=(Operand("float16", (size,)),)) for size in range(400)]


def factors(tasks, soc="Ascend310P3"):
    profile = Profile(soc)
    profile.tasks = tasks
    return [bound / profile.duration_us for bound in profile.duration_range_us]


def test_one_operator_has_an_operators_range_however_often_it_runs_and_many_have_a_networks():
    assert factors([TASK]) == factors([TASK] * 8) == pytest.approx(chips.error_factors()["operator"])
    low, high = factors(NETWORK)
    assert [low, high] == pytest.approx(chips.error_factors()["network"], rel=0.01)
    assert low < 1 < high <= 2.2 * low


def test_assumed_time_and_an_uncalibrated_chip_widen_it():
    assumed = [dataclasses.replace(task, fidelity="reference") for task in NETWORK]
    lows, highs = zip(*(factors(assumed[:count] + NETWORK[count:]) for count in (0, 40, 200, 400)), strict=True)
    assert all(np.diff(lows) < 0) and all(np.diff(highs) > 0) and lows[-1] < 1 / 3 and highs[-1] > 3
    for soc in ("Ascend310P1", dataclasses.replace(chips.find("Ascend310P3"), dram_gbps=400), "Unknown"):
        low, high = factors(NETWORK, soc)
        assert low < lows[0] and high > highs[0]


def test_a_poor_calibration_of_ones_own_widens_it():
    record = chips.Calibration("my profile", 3, 20.0, 40.0, True)
    low, high = factors(NETWORK, dataclasses.replace(chips.find("Ascend310P3"), calibration=record))
    assert low < 1 / 21 and high > 21


def test_no_task_takes_no_time():
    assert Profile("Ascend310P3").duration_range_us == (0, 0)


def test_every_report_shows_it(tmp_path):
    dev = sim.Device("Ascend910B4")
    with dev.profile() as profile:
        sim.ops.cast(dev.tensor(np.ones(100, np.float32)), np.float16)
    shown = "{:.3g} to {:.3g}".format(*profile.duration_range_us)
    page, trace, *_ = (path.read_text("utf-8") for path in profile.export(tmp_path))
    assert shown in str(profile) and shown in page and shown in json.loads(trace)["otherData"]["time"]
    assert tuple(profile_data(profile)["duration_range_us"]) == profile.duration_range_us
