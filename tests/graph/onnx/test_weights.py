"""What needs no values works without the weight file, and leaves it unread."""

import builtins
import io
import os
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from support.cli import call
from support.graph import P3, by_onnxruntime
from support.passes import parsed

import ascend_sim as sim
from ascend_sim.graph.execute import session

RANDOM = np.random.default_rng(0)
X = {"x": np.float32(RANDOM.normal(size=(2, 48)))}
LINE = "--model=m.onnx", f"--soc_version={P3}"
FOLDED = """g (float[2, 48] x) => (float[2, 48] y) {
    t = Transpose <perm = [1, 0]> (w)
    s = Mul(t, half)
    a, b = Split <axis = 1> (s)
    d = DequantizeLinear(q, half)
    p = MatMul(x, a)
    r = MatMul(p, b)
    y = MatMul(r, d)
}"""
FOLDED_WEIGHTS = {
    "w": np.float32(RANDOM.normal(size=(96, 48))), "half": np.float32(0.5),
    "q": RANDOM.integers(-9, 9, (48, 48), np.int8),
}  # fmt: skip


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(text, weights, threshold=1024):
    """Write m.onnx with its w.bin, and return the model in one piece."""
    proto = parsed(text, weights, 17)
    onnx.save(proto, "m.onnx", save_as_external_data=True, location="w.bin", size_threshold=threshold)
    return parsed(text, weights, 17)


def tasks(profile):
    return [(task.name, task.op_type, task.duration_us) for task in profile.tasks], profile.peak_bytes


def test_the_file_is_not_opened_and_need_not_be_there(monkeypatch):
    whole, opened, real_open = save(FOLDED, FOLDED_WEIGHTS), [], io.open

    def watched(file, *args, **keywords):
        opened.append(os.path.basename(str(file)))
        return real_open(file, *args, **keywords)

    def answers():
        return [call(command, *LINE, "--json").json for command in ("check", "estimate", "atc")]

    monkeypatch.setattr(io, "open", watched)
    monkeypatch.setattr(builtins, "open", watched)
    present = answers()
    assert "m.onnx" in opened and "w.bin" not in opened
    assert call("run", *LINE).status == 0 and "w.bin" in opened
    os.remove("w.bin")
    absent = answers()
    named = [each.pop("missing_weight_files") for each in (*present[::2], *absent[::2])]
    assert named == [[], [], ["w.bin"], ["w.bin"]] and absent == present
    wanted = sim.InferenceSession(whole, P3).estimate()
    assert absent[1]["estimates"][0]["duration_us"] == wanted.duration_us
    for source in "m.onnx", Path("m.onnx").read_bytes():
        assert tasks(sim.InferenceSession(source, P3).estimate()) == tasks(wanted)
    with ThreadPoolExecutor(1) as thread:
        assert sim.sweep("m.onnx", P3, executor=thread).points[0].duration_us == wanted.duration_us
        with pytest.raises(sim.SimError, match="no such file"):
            sim.sweep("m.onnx", P3, compare=True, executor=thread)


def test_a_short_file_is_not_trusted_and_a_run_refuses_it():
    save("g (float[2, 48] x) => (float[?, ?] y) { y = Reshape(x, to) }", {"to": np.int64([4, 24]), "z": X["x"]}, 0)
    Path("w.bin").write_text("version https://git-lfs.github.com/spec/v1")
    assert call("check", *LINE, "--json").json["converts"]
    for command in "run", "compare":
        result = call(command, *LINE)
        assert result.status == 2 and "it has 42 bytes, too few" in result.err


def test_a_path_outside_the_folder_is_refused_even_if_nothing_is_there():
    save(FOLDED, FOLDED_WEIGHTS)
    proto = onnx.load("m.onnx", load_external_data=False)
    proto.graph.initializer[0].external_data[0].value = "../absent.bin"
    Path("m.onnx").write_bytes(proto.SerializeToString())
    result = call("check", *LINE)
    assert result.status == 2 and "outside the model's folder" in result.err


@pytest.mark.parametrize("is_declared", [False, True])
def test_a_shape_in_the_missing_file_is_named_and_taken_from_the_declaration(is_declared):
    text = "g (float[2, 48] x) => (float[?, ?] y) " + "<float[4, 24] r>" * is_declared
    whole = save(text + "{ r = Reshape(x, to)  y = Softmax(r) }", {"to": np.int64([4, 24])}, 0)
    wanted = sim.InferenceSession(whole, P3).estimate()
    assert call("estimate", *LINE, "--json").json["estimates"][0]["duration_us"] == wanted.duration_us
    os.remove("w.bin")
    found = sim.InferenceSession("m.onnx", P3).estimate()
    assert (tasks(found) == tasks(wanted)) == is_declared
    assert is_declared != any("compiler reads (to)" in note for note in found.notes)
    assert is_declared != any("leave out" in note for note in found.notes)


def test_missing_scales_give_the_same_int8_tasks():
    text = """g (float[2, 48] x) => (float[2, 48] y) {
        q = QuantizeLinear(x, one, zero)
        a = DequantizeLinear(q, one, zero)
        b = DequantizeLinear <axis = 1> (w, scales)
        y = MatMul(a, b)
    }"""
    weights = {"one": np.float32(0.1), "zero": np.int8(0), "w": FOLDED_WEIGHTS["q"], "scales": abs(X["x"][0])}
    wanted = sim.InferenceSession(save(text, weights, 100), P3).estimate()
    os.remove("w.bin")
    found = sim.InferenceSession("m.onnx", P3).estimate()
    assert tasks(found) == tasks(wanted) and any("compiler reads (scales)" in note for note in found.notes)


def test_a_session_keeps_small_weights_and_reads_large_ones_at_its_first_run(monkeypatch):
    (wanted,) = by_onnxruntime(save(FOLDED, FOLDED_WEIGHTS), X)
    early = sim.InferenceSession("m.onnx", "Ascend910B4", precision_mode="origin")
    monkeypatch.setattr(session, "_MAX_EARLY_BYTES", 0)
    late, too_late = (sim.InferenceSession("m.onnx", "Ascend910B4", precision_mode="origin") for _ in range(2))
    late.estimate()
    results = late.run(None, X)
    with open("w.bin", "ab") as stream:
        stream.write(b"more")
    for (result,) in results, late.run(None, X), early.run(None, X):
        np.testing.assert_allclose(result, wanted, atol=0.02)
    with pytest.raises(sim.SimError, match="has changed since the model was loaded"):
        too_late.run(None, X)


def test_an_estimate_does_not_compute_the_mask_of_a_long_text():
    text = """g (float[8192, 8192] x) => (float[8192, 8192] y) <float low = {-1e4}, float zero = {0}> {
        seen = LessOrEqual(columns, rows)
        mask = Where(seen, zero, low)
        y = Add(x, mask)
    }"""
    loaded = sim.InferenceSession(parsed(text, {"columns": np.arange(8192), "rows": np.arange(8192)[:, None]}), P3)
    tracemalloc.start()
    try:
        profile, (_, peak) = loaded.estimate(), tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert profile.weight_bytes >= 2 * 8192**2 and peak < 8192**2 // 2
