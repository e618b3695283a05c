"""`--report`, the memory curve of a model, and `replay` on what was exported."""

import csv
import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from support.cli import call
from support.profiles import awkward_profile

import ascend_sim as sim

SUMMARY = "op_summary_19700101000000.csv"
FILES = ["kernel_details.csv", "op_statistic_19700101000000.csv", SUMMARY, "report.html", "trace.json"]
NAME = "=cmd|'a'!<b>\x1b[2J"


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    """Every matrix is square, so that only `Attributes` can tell the transposes."""
    monkeypatch.chdir(tmp_path)
    nodes = [
        helper.make_node("Gemm", ["x", "w"], ["a"], NAME, transB=1),
        helper.make_node("Softmax", ["a"], ["b"], "softmax"),
        helper.make_node("Transpose", ["b"], ["c"], "turn", perm=[1, 0]),
        helper.make_node("Add", ["a", "c"], ["y"], "sum"),
    ]
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT16, [256, 256]) for name in "xy")
    graph = helper.make_graph(nodes, "model", [x], [y], [numpy_helper.from_array(np.eye(256, dtype="f2"), "w")])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), "model.onnx")


@pytest.mark.parametrize("command", ["run model.onnx", "estimate model.onnx", "demo"])
def test_a_command_writes_the_four_files(command):
    result = call(*command.split(), "--soc", "Ascend910B4", "--report", "out/a")
    assert result.status == 0 and os.path.join("out", "a", "report.html") in result.out and "\x1b" not in result.out
    assert sorted(os.listdir("out/a")) == FILES
    assert "calibrated" in call(*command.split(), "--soc", "Ascend910B4", "--report", "b", "--json").out
    assert [Path("b", name).read_bytes() for name in FILES] == [Path("out/a", name).read_bytes() for name in FILES]


def test_several_chips_get_a_folder_each():
    assert call("estimate", "model.onnx", "--soc", "ascend310p3,Ascend910B4", "--report", "out").status == 0
    assert {soc: sorted(os.listdir(f"out/{soc}")) for soc in os.listdir("out")} == {
        "Ascend310P3": FILES,
        "Ascend910B4": FILES,
    }


@pytest.mark.parametrize("command", ["run model.onnx", "estimate model.onnx", "demo"])
@pytest.mark.parametrize("folder", ["model.onnx", ""])
def test_a_bad_folder_is_a_wrong_call(command, folder):
    result = call(*command.split(), "--soc", "Ascend910B4", "--report", folder)
    assert (result.status, result.out) == (2, "") and "folder" in result.err


@pytest.mark.parametrize("soc", ["Ascend310P3", "Ascend910B4", "Ascend950PR_9589"])
def test_replay_reads_an_export_back(soc):
    profile = sim.InferenceSession("model.onnx", soc).estimate({})
    profile.export("out")
    with open("warm.toml", "w") as chip:  # a row has no state of L2, and all of this model stays there
        chip.write(f'version = 1\nbase = "{soc}"\n[timing]\nmodel_hit_share = 1\n')
    rows = call("replay", f"out/{SUMMARY}", "--soc", "warm.toml", "--json").json["rows"]
    assert [row["op_type"] for row in rows] == [task.op_type for task in profile.tasks]
    durations = [task.duration_us for task in profile.tasks]
    assert [row["measured_us"] for row in rows] == pytest.approx(durations, abs=1e-3)
    durations[0] -= sim.Device(soc).chip.timing("model_launch_us")
    for row, duration in zip(rows, durations, strict=True):
        if row["class"] == "matmul":  # a row's weights come from DRAM, but this model's stay in L2
            assert duration - 1e-9 <= row["predicted_us"] < 1.25 * duration
        else:
            assert row["predicted_us"] == pytest.approx(duration, rel=0.02)
    with open(f"out/{SUMMARY}") as stream:
        assert {"transpose_b=1", "perm=1,0"} <= {row["Attributes"] for row in csv.DictReader(stream)}


def test_replay_reads_awkward_names(tmp_path):
    (profile := awkward_profile(tmp_path)).export("out")
    rows = call("replay", f"out/{SUMMARY}", "--soc", "Ascend910B2", "--json").json["rows"]
    assert len(rows) == len(profile.tasks) and rows[0]["name"] == "=1+1"


def test_the_memory_curve_follows_the_tensors():
    profile = sim.InferenceSession("model.onnx", "Ascend950PR_9589").estimate({})
    matrices = [live // (256 * 256 * 2) for live in profile.live_bytes.values()]
    assert matrices == [2, 3, 4, 4]  # x and a; then b; then c; and y in place of b
    assert max(profile.live_bytes.values()) <= profile.peak_bytes - profile.weight_bytes
    assert 'which take the most at <q class="name">turn' in profile.export("out")[0].read_text("utf-8")
