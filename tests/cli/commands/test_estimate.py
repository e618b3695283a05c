"""`ascend-sim estimate`, on models made here."""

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
    status, out, err = estimate("net.onnx")
    assert (status, err) == (0, "")
    assert out.splitlines()[2].split() == SOCS
    assert "conv\\x1b[2J" in out and "\x1b" not in out
    assert "slowest" in out and "slowest" not in estimate("net.onnx", "--top", "0").out


def test_it_names_what_it_cannot_know_or_convert():
    assert "leave out 2 nodes" in " ".join(estimate("open.onnx").out.split())
    assert estimate("dft.onnx").out.count("Not convertible") == 1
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
    out = estimate("dft.onnx").out
    assert out.index("Latency/us") < out.index("Not convertible") < out.index("Engine (us)")


def test_totals_that_leave_nodes_out_are_marked_as_lower_bounds():
    assert "at least" in estimate("open.onnx").out and "at least" not in estimate("net.onnx").out
    assert estimate("open.onnx", "--json").json["estimates"][0]["untimed_nodes"] == 2


def test_it_says_what_the_calibration_does_not_cover():
    assert "Assumed: 100% of the latency" in estimate("dft.onnx").out and "Assumed" not in estimate("net.onnx").out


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
