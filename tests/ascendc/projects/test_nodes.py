"""A folder's operators as the nodes of a model."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from support import ROOT
from support.ascendc import needs_compiler
from support.cli import call

import ascend_sim as sim
from ascend_sim import ascendc
from ascend_sim.graph.onnx import registry

pytestmark = needs_compiler
SAMPLES, SOC = Path(__file__).parent / "samples", "Ascend950PR_9589"
RESIZED = """g (float[2] x) => (float[?, ?] y) <int64[2] dims = {40, 3}> {
    wide = mine.Convert<dst_type = 0, step = 50>(x, dims)
    y = Sqrt(wide)
}"""


@pytest.fixture(autouse=True)
def _own_registry(monkeypatch):
    monkeypatch.setattr(registry, "_USERS_OPERATORS", {})


def model(graph):
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 17, "mine" : 3]> {graph}')


def session(graph, **options):
    assert "Convert" in ascendc.register_operators(SAMPLES.parent)
    return sim.InferenceSession(model(graph), SOC, **options)


@pytest.mark.parametrize("precision", ["origin", "fp16"])
def test_an_estimate_knows_and_times_what_a_run_does(tmp_path, precision):
    onnx.save(model(RESIZED), tmp_path / "m.onnx")
    flags = "--soc", SOC, "--precision-mode", precision, "--operators", str(SAMPLES), "--json"
    estimated = json.loads(call("estimate", str(tmp_path / "m.onnx"), *flags).out)
    running = session(RESIZED, precision_mode=precision)
    with running.device.profile() as profile:
        (y,) = running.run(None, {"x": np.array([14, 31], np.float32)})
    np.testing.assert_array_equal(y, np.resize([8, 9], (40, 3)))
    tasks = estimated["estimates"][0]["tasks"]
    assert [(t["op_type"], t["cycles"]) for t in tasks] == [(t.op_type, t.cycles) for t in profile.tasks]
    assert {"Convert", "Sqrt"} <= {part for task in tasks for part in task["op_type"].split("+")}


def test_lists_take_the_inputs_and_outputs_that_are_left():
    graph = """g (float[2] a, float[1] b, float[1] c) => (float[2] p, float[1] q, float[2] r) {
        p, q = mine.ScaleList(a, b, c)
        r = ScaleList<weights = [4.0]>(a, "")
    }"""
    feeds = {"a": np.array([1, 2], np.float32), "b": np.array([5], np.float32), "c": np.array([0.5], np.float32)}
    assert [each.tolist() for each in session(graph).run(None, feeds)] == [[1.5, 2.5], [10.5], [4, 8]]


def test_an_operator_that_works_in_place_leaves_the_models_values_alone():
    graph = "g (int32[2] x) => (int32[2] y, int32[1] total) { next, total = mine.Count(x)  y = Mul(next, x) }"
    running, feeds = session(graph), {"x": np.array([2, 5], np.int32)}
    for _ in range(2):
        assert [each.tolist() for each in running.run(None, feeds)] == [[6, 30], [107]]


def test_a_node_that_does_not_fit():
    with pytest.raises(sim.SimError, match="no attribute `stride`"):
        session(RESIZED.replace("step", "stride"))
    with pytest.raises(sim.SimError, match=r"no shape function.*register_operator"):
        session("g (int32[2] x) => (int32[?] y) { y = mine.Positive(x) }").run(None, {"x": np.ones(2, np.int32)})


def test_a_standard_node_with_attributes_keeps_its_meaning(tmp_path):
    for half in ("op_host", "op_kernel"):
        (tmp_path / half).mkdir()
    (tmp_path / "op_host" / "leaky_relu.cpp").write_text("OP_ADD(LeakyRelu);")
    assert ascendc.register_operators(tmp_path) == ["LeakyRelu"]
    with pytest.warns(UserWarning, match=r"ONNX's own LeakyRelu nodes do not run .*\(alpha\)"):
        running = sim.InferenceSession(model("g (float[1] x) => (float[1] y) { y = LeakyRelu(x) }"), SOC)
    assert running.run(None, {"x": np.array([-100], np.float32)})[0] == pytest.approx(-1, rel=1e-3)


def test_a_folder_without_operators(tmp_path):
    onnx.save(model(RESIZED), tmp_path / "m.onnx")
    result = call("check", str(tmp_path / "m.onnx"), "--soc", SOC, "--operators", str(ROOT / "csrc"))
    assert result.status == 2
    assert "has no operator" in result.err
