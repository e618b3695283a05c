"""`ascend-sim estimate`, on models made here."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from support.cli import call
from support.graph import model, node

import ascend_sim as sim

SOCS = ["Ascend310P3", "Ascend910B4"]
FEEDS = {"x": np.ones((2, 16, 8, 8), np.float32)}


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nodes = [
        node("ConstantOfShape", "dims", "w", value=np.array([0.01], np.float32)),
        node("Conv", "x,w", "conv\x1b[2J"),
        node("BatchNormalization", "conv\x1b[2J,two,two,two,two", "n"),
        node("Sigmoid", "n", "y"),
    ]
    constants = {"dims": np.array([32, 16, 3, 3]), "two": np.full(32, 2, np.float32)}
    onnx.save(model(nodes, FEEDS, "y", constants), "net.onnx")
    onnx.save(model([node("NonZero", "x", "i"), node("Neg", "i", "y")], FEEDS, "y"), "open.onnx")
    onnx.save(model([node("DFT", "x", "y")], FEEDS, "y"), "dft.onnx")


def estimate(path, *flags):
    shape = "x:2,16,8,1" if path == "dft.onnx" else "x:2,16,8,8"
    return call("estimate", path, "--soc", ",".join(SOCS).lower(), "--input-shape", shape, *flags)


def test_each_chip_gets_the_figures_of_a_run():
    for soc, found in zip(SOCS, estimate("net.onnx", "--json").json["estimates"], strict=True):
        session = sim.InferenceSession("net.onnx", soc)
        session.run(None, FEEDS)
        ran = session.last_profile
        assert (found["soc"], found["duration_us"], found["peak_bytes"]) == (soc, ran.duration_us, ran.peak_bytes)
        assert [task["op_type"] for task in found["tasks"]] == [task.op_type for task in ran.tasks]
        for split in ("by_operator", "by_engine", "by_bound"):
            assert sum(share["duration_us"] for share in found[split].values()) == pytest.approx(ran.duration_us)
            assert sum(share["tasks"] for share in found[split].values()) == len(ran.tasks)


def test_an_estimate_leaves_no_unfolded_weights_for_a_run():
    session = sim.InferenceSession("net.onnx", SOCS[0])
    session.estimate({"x": (2, 16, 8, 8)})
    fresh = sim.InferenceSession("net.onnx", SOCS[0])
    np.testing.assert_array_equal(session.run(None, FEEDS), fresh.run(None, FEEDS))


def test_the_text_sets_the_chips_side_by_side():
    status, out, err = estimate("net.onnx", "--all")
    assert (status, err) == (0, "")
    assert out.splitlines()[2].split() == SOCS
    assert "conv\\x1b[2J" in out and "\x1b" not in out
    assert "slowest tasks" in out and "slowest tasks" not in estimate("net.onnx", "--all", "--top", "0").out


def test_it_names_what_it_cannot_know_or_convert():
    assert "leave out 2 nodes" in " ".join(estimate("open.onnx").out.split())
    assert estimate("dft.onnx", "--all").out.count("Not convertible") == 1
    (refused,) = estimate("dft.onnx", "--json").json["estimates"][0]["not_convertible"]
    assert "DFT" in refused["cause"] and len(refused["tasks"]) == 1


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["--soc", "Ascend310P3"], "--input-shape"),
        (["--soc", "Ascend310P3,nope"], "unknown chip 'nope'"),
        (["--soc", "Ascend310P3", "--input-shape", "x:1,3,8"], "'x'"),
    ],
)
def test_a_wrong_call_gets_one_message(argv, message):
    status, out, err = call("estimate", "net.onnx", *argv)
    assert (status, out) == (2, "") and message in err


def test_every_input_that_needs_a_shape_is_named_at_once():
    text = (
        '<ir_version: 8, opset_import: ["": 17]> g (float[n, 4] a, float[m, 4] b) => (float[n, 4] y) { y = Add(a, b) }'
    )
    onnx.save(onnx.parser.parse_model(text), "two.onnx")
    result = call("estimate", "two.onnx", "--soc", SOCS[0])
    assert result.status == 2 and "'a', 'b'" in result.err and '"a:n,4;b:m,4"' in result.err


def test_what_qualifies_the_totals_stands_beside_them():
    out = estimate("dft.onnx", "--all").out
    assert out.index("Latency/us") < out.index("Not convertible") < out.index("Engine (us)")


def test_totals_that_leave_nodes_out_are_marked_as_lower_bounds():
    assert "at least" in estimate("open.onnx").out and "at least" not in estimate("net.onnx").out
    assert estimate("open.onnx", "--json").json["estimates"][0]["untimed_nodes"] == 2


def test_it_says_what_the_calibration_does_not_cover():
    assert "100% of the time is assumed" in estimate("dft.onnx").out and "assumed" not in estimate("net.onnx").out


def test_a_named_dimension_is_given_once():
    proto = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        cache (float[b, 1] x, float[b, past] k, float[b, past] v) => (float[b, all] y) { y = Concat<axis=1>(k, v, x) }
    """)
    onnx.save(proto, "cache.onnx")
    assert '--input-shape "x:b,1;k:b,past"' in call("estimate", "cache.onnx", "--soc", SOCS[0]).err
    (found,) = call("estimate", "cache.onnx", "--soc", SOCS[0], "--input-shape", "k:2,0", "--json").json["estimates"]
    session = sim.InferenceSession(proto, SOCS[0])
    spelt_out = session.estimate({"x": (2, 1), "k": (2, 0), "v": (2, 0)})
    assert found["duration_us"] == spelt_out.duration_us == session.estimate({"v": (2, 0)}).duration_us


def save(text, path="m.onnx"):
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> g {text}'), path)
    return path


def test_the_answer_comes_first_and_the_report_stays_short(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    flags = "--input-shape", "x:1,-1", "--dynamic_dims", "8;16;24;32", "--batch-size", "1,2,3,4,5,6"
    argv = "estimate", save("(float[n, w] x) => (float[n, w] y) { y = Relu(x) }"), "--soc", ",".join(SOCS), *flags
    lines = call(*argv).out.splitlines()
    assert len(lines) <= 60 and max(len(line) for line in lines if "ascend-sim " not in line) <= 80
    assert lines[0].startswith("A run takes") and "likely" in lines[0]
    assert "samples a second" in lines[1] and lines[1].endswith("at batch 6.")
    assert lines[2].startswith("No known blocker. It fits") and any("more; --all lists them" in line for line in lines)


def test_each_batch_size_is_timed_as_its_own_shape():
    path = save("(float[batch, 16] x, float[batch, 1] z) => (float[batch, 16] y) { y = Add(x, z) }")
    found = call("estimate", path, "--soc", SOCS[0], "--batch-size", "1,4096", "--report", "r", "--json").json
    session = sim.InferenceSession(path, SOCS[0])
    for size, each in zip((1, 4096), found["estimates"], strict=True):
        time_us = session.estimate({"x": (size, 16)}).duration_us
        assert (each["duration_us"], each["input_shapes"]) == (time_us, {"x": [size, 16], "z": [size, 1]})
        assert each["samples_per_second"] == pytest.approx(size / time_us * 1e6)
        assert f"x [{size},16]" in Path(f"r/{SOCS[0]}/batch{size}/report.html").read_text("utf-8")


def test_a_batch_that_the_export_fixes_is_not_pretended():
    path = save("(float[1, 16] x) => (float[1, k] y) <int64[2] s = {1, -1}> { r = Relu(x) y = Reshape(r, s) }")
    refused = call("estimate", path, "--soc", SOCS[0], "--batch-size", "4")
    assert refused.status == 2 and "exported for a batch of 1" in refused.err
    assert "batch" not in [gain["topic"] for gain in call("estimate", path, "--soc", SOCS[0], "--json").json["gains"]]


def test_a_batch_axis_that_cannot_be_told_is_asked_for():
    argv = "estimate", save("(float[50, 1, 8] x) => (float[50, 1, 8] y) { y = Relu(x) }"), "--soc", SOCS[0]
    assert "runs a second; the batch axis cannot be told" in call(*argv).out
    assert "--batch-axis" in call(*argv, "--batch-size", "2").err
    (found,) = call(*argv, "--batch-axis", "1", "--batch-size", "2", "--json").json["estimates"]
    assert (found["batch_size"], found["input_shapes"]) == (2, {"x": [50, 2, 8]})


def test_a_simulated_gain_is_what_its_flags_give():
    argv = "estimate", save("(float[512, 4096] x) => (float[512, 4096] y) { y = Exp(x) }"), "--soc", SOCS[0], "--json"
    before = call(*argv).json
    (gain,) = (gain for gain in before["gains"] if gain["topic"] == "ports")
    old, new = (each["estimates"][0]["duration_us"] for each in (before, call(*argv, *gain["flags"]).json))
    assert not gain["is_upper_bound"] and (gain["saved_us"], gain["share"]) == pytest.approx((old - new, 1 - new / old))


def test_the_offered_fix_does_not_freeze_one_of_several_batch_sizes():
    path = save("(float[n, s] x) => (bool[n, s] y) { y = IsNaN(x) }")
    result = call("estimate", path, "--soc", SOCS[0], "--input-shape", "x:1,64", "--batch-size", "1,4")
    (line,) = (line for line in result.out.splitlines() if line.startswith("  ascend-sim fix"))
    assert "--input-shape" not in line


def test_the_gain_of_fix_is_that_of_the_fixed_model():
    path = save("""(float[8, 64] x) => (float[8, 64] y) <float zero = {0}> {
        s = Softmax(x) bad = IsNaN(s) y = Where(bad, zero, s) }""")
    gains = call("estimate", path, "--soc", SOCS[0], "--json").json["gains"]
    (gain,) = (gain for gain in gains if "ascend-sim fix" in gain["change"])
    assert call("fix", path, "--soc", SOCS[0], "-o", "fixed.onnx").status == 0
    old, new = (sim.InferenceSession(each, SOCS[0]).estimate().duration_us for each in (path, "fixed.onnx"))
    assert gain["saved_us"] == pytest.approx(old - new)
