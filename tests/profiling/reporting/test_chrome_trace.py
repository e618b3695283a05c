"""The Chrome trace."""

import itertools
import json
import runpy

import numpy as np
import pytest
from support import ROOT
from support.profiles import AWKWARD, FILL, PRODUCT, awkward_profile, kernel_task, profile_of

import ascend_sim as sim

GELU = ROOT / "examples" / "gelu.py"


def lanes_of(profile, folder):
    profile.export(folder)
    lanes = {}
    for event in json.loads((folder / "trace.json").read_bytes())["traceEvents"]:
        if event["ph"] == "X":
            lanes.setdefault((event["pid"], event["tid"]), []).append(event)
    return lanes


def times(events):
    return [pytest.approx((event["ts"], event["dur"]), abs=2e-5) for event in events]


def test_the_head_names_the_format_and_the_trust(tmp_path):
    profile_of().export(tmp_path)
    content = (tmp_path / "trace.json").read_text()
    assert '"profilingType":"op"' in content.partition("[")[0]
    assert "calibrated" in json.loads(content)["otherData"]["trust"]


def test_a_task_without_a_timeline_shows_averages_after_its_launch(tmp_path):
    lanes = lanes_of(profile_of(PRODUCT, FILL), tmp_path)  # 10 of the product's 12 us are on the cores
    assert {lane: times(events) for lane, events in lanes.items()} == {
        ("Tasks", "AI_CORE"): [(0, 12)],
        ("Average cube core", "MTE2"): [(2, 7.5)],
        ("Average cube core", "CUBE"): [(2, 5)],
        ("Average cube core", "FIXP"): [(2, 1)],
        ("Tasks", "AI_CPU"): [(12, 1.04)],
    }
    assert "averaged" in lanes["Average cube core", "CUBE"][0]["args"]["note"]


def test_a_kernel_shows_each_core_and_pipe(tmp_path):
    (source := tmp_path / "copier.py").write_text("load()\n    add()\n")
    lanes = lanes_of(profile_of(PRODUCT, kernel_task(source)), tmp_path)  # its cores start at 12 + 2 us
    for core in ("core0.veccore0", "core1.veccore1"):
        assert times(lanes[core, "MTE2"]) == [(14, 0.5), (14.5, 0.1)]  # the second shows from where the first ends
        assert times(lanes[core, "VECTOR stalls"]) == [(14, 0.5)]
        assert times(lanes[core, "VECTOR"]) == [(14.5, 0.5)]
    assert lanes[core, "VECTOR"][0]["args"] == {"code": "copier.py:2", "detail": "add()", "block": "1"}


def test_the_slices_of_a_real_kernel_do_not_overlap(tmp_path):
    dev = sim.Device("Ascend950PR_9589")
    with dev.profile() as profile:
        runpy.run_path(str(GELU))["gelu"](dev, dev.tensor(np.zeros(100_000, np.float32)), blocks=3)
    lanes = lanes_of(profile, tmp_path)
    assert {process for process, _ in lanes} == {"Tasks", "core0.veccore0", "core0.veccore1", "core1.veccore0"}
    assert {event["args"]["detail"] for event in lanes["core0.veccore1", "MTE3"]} == {
        "kernel.data_copy_pad(y[start:], dst, count)"
    }
    assert ("core0.veccore0", "VECTOR stalls") in lanes and ("core0.veccore0", "SCALAR stalls") not in lanes
    for events in lanes.values():
        edges = [edge for event in events for edge in (event["ts"], event["ts"] + event["dur"])]
        assert all(a <= b for a, b in itertools.pairwise([0, *edges, profile.duration_us + 1e-3]))
    assert lanes["Tasks", "AI_VECTOR_CORE"][0]["dur"] == pytest.approx(profile.duration_us, abs=1e-4)


def test_names_stay_text(tmp_path):
    names = [event["name"] for event in lanes_of(awkward_profile(tmp_path), tmp_path)["Tasks", "AI_CORE"]]
    assert len(names) == len(AWKWARD) and all(map(str.isprintable, names))
    assert set(filter(str.isprintable, AWKWARD)) <= set(names)
