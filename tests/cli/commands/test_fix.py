import shlex
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from support.cli import call

from ascend_sim.analysis.fix import formulas, writing
from ascend_sim.analysis.fix.verification import made_plausible
from ascend_sim.graph import loading

SOC = "--soc", "Ascend310P3"
HEAD = """(float[n, 32] x) => (float[n, 32] y) {
    [square] s = Mul(x, x)  [mean] m = ReduceMean(s, axes)  [root] r = Sqrt(m)  [divide] d = Div(x, r)
    [project] p = MatMul(d, w)  [gelu] y = Gelu(p) }"""


def save(text=HEAD, path="m.onnx", **external):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 20]> g {text}')
    weights = {"w": np.float32(np.random.default_rng(0).normal(size=(32, 32))), "axes": np.array([1])}
    model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in weights.items())
    onnx.save(model, path, save_as_external_data=bool(external), **external)


def files():
    return {str(path): path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def fix(*flags, output="out.onnx"):
    return call("fix", "m.onnx", *SOC, "-o", output, *flags)


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_report_starts_with_the_verdict_and_ends_with_an_atc_line_that_converts():
    save()
    lines = (result := fix("--precision-mode", "mixed_float16", output="my model.onnx")).out.splitlines()
    assert (result.status, lines[0]) == (0, "Fixed: no known blocker and 0 nodes on the AICPU.")
    assert lines[1].startswith("Time: ") and "  - Expanded Gelu (1 node)" in lines
    line = shlex.split(lines[-1])
    assert {"--model=my model.onnx", "--precision_mode_v2=mixed_float16", "--input_shape=x:1,32"} <= set(line)
    assert call(*line).status == 0


def test_gears_stay_open():
    save()
    found = fix("--input-shape", "x:-1,32", "--dynamic_batch_size=2,4", "--json").json
    assert len(call(*shlex.split(found["atc"]), "--json").json["estimates"]) == 2


@pytest.mark.parametrize("is_external", [True, False])
def test_weights_go_beside_the_result_if_they_did_or_are_too_large(monkeypatch, is_external):
    save(**{"location": "weights.bin"} if is_external else {})
    if not is_external:
        monkeypatch.setattr(writing, "_MAX_INLINE_BYTES", 2000)
    before = files()
    Path("sub").mkdir()
    assert fix("--json", output="sub/o.onnx").json["written"] == ["sub/o.onnx", "sub/o.onnx.data"]
    assert files().keys() - before.keys() == {"sub", "sub/o.onnx", "sub/o.onnx.data"}
    assert before.items() <= files().items()
    feed = {"x": np.float32(np.arange(64).reshape(2, 32))}
    got, wanted = (onnxruntime.InferenceSession(path).run(None, feed)[0] for path in ("sub/o.onnx", "m.onnx"))
    np.testing.assert_allclose(got, wanted, 1e-5, 1e-5)


@pytest.mark.parametrize(
    "output", ["m.onnx", "old.onnx.data", "old.onnx", "link.onnx", ".", "no/such.onnx", "", "sub/"]
)
def test_an_output_that_would_lose_an_input_or_is_no_file_is_refused(output):
    save(location="old.onnx.data")
    Path("link.onnx").symlink_to("m.onnx")
    before = files()
    assert (fix(output=output).status, files()) == (2, before)


def test_nothing_is_written_if_the_outputs_differ(monkeypatch):
    save(location="m.data")
    Path("out.onnx").write_text("older")
    monkeypatch.setitem(formulas.FORMULAS, "Gelu", lambda e, node: e("Relu", node.inputs[0]))
    before, result = files(), fix()
    assert (result.status, files()) == (1, before)
    assert result.out.startswith("Nothing was written")


def test_the_branch_that_the_seed_skips_is_verified_too(monkeypatch):
    save("""(float[4] x, bool c) => (float[4] y) { y = If(c) <then_branch = a () => (float[4] r) { r = Gelu(x) },
        else_branch = b () => (float[4] q) { q = Neg(x) }> }""")
    monkeypatch.setitem(formulas.FORMULAS, "Gelu", lambda e, node: e("Relu", node.inputs[0]))
    assert fix("--json").json["written"] == []


def test_given_inputs_get_a_keep_dtype_list():
    save()
    np.save("x.npy", np.float32(np.random.default_rng(1).normal(0, 300, (2, 32))))
    found = fix("-i", "x.npy", "--json").json
    assert Path("out.keep_dtype.txt").read_text().split() == found["keep_dtype"]
    assert "square" in found["keep_dtype"] and found["precision"]["with_kept"] <= 0.01 < found["precision"]["error"]
    assert "--keep_dtype=out.keep_dtype.txt" in found["atc"] and call(*shlex.split(found["atc"])).status == 0


def test_the_users_names_follow_their_nodes():
    save(HEAD.replace("[root] r = Sqrt(m)", "[same] n = Identity(m)  [root] r = Sqrt(n)"))
    found = fix("--keep-dtype", "gelu", "--out_nodes=mean:0;same:0;gelu:0", "--json").json
    assert len(found["keep_dtype"]) == 5 and call(*shlex.split(found["atc"])).status == 0


def test_what_remains_is_named_with_the_reason():
    save("""(float[2] x, int64 n) => (float[2] y) { h = Gelu(x)
        [repeat] y = Loop(n, "", h) <body = b (int64 i, bool c, float[2] s) => (bool d, float[2] t) {
            d = Identity(c)  t = Gelu(s) }> }""")
    result = fix()
    assert (result.status, result.out[:23]) == (1, "Partly fixed: 1 blocker")
    assert "its number of trips is not constant" in result.out and Path("out.onnx").exists()


def test_an_original_that_cannot_run_needs_no_verify():
    save("(float[2] x) => (float[2] y) { h = Gelu(x)  y = Unheard(h) }")
    result = fix()
    assert (result.status, list(files())) == (1, ["m.onnx"]) and "--no-verify" in result.err
    assert fix("--no-verify", "--json").json["verification"] is None


def test_an_input_with_a_default_value_is_reported_as_a_constant():
    save(HEAD.replace("32] x)", "32] x, float[32, 32] w)"))
    assert "Made constants of the inputs that have a default value (1)" in fix().out


@pytest.mark.parametrize(("values", "is_assumed"), [([0, 1], True), ([0, 26001], False)])
def test_a_mask_is_not_assumed_to_be_binary_if_the_given_one_is_not(values, is_assumed):
    save("(int64[2] label_mask) => (int64[2] y) <int64 k = {1000}> { y = Div(label_mask, k) }")
    np.save("x.npy", np.array(values))
    assert bool(fix("-i", "x.npy", "--max-runs", "0", "--json").json["assumptions"]) == is_assumed


def test_missing_weights_are_one_error():
    save(location="m.data")
    Path("m.data").unlink()
    result = fix()
    assert (result.status, list(files())) == (2, ["m.onnx"]) and "m.data" in result.err


def test_a_decoder_with_open_shapes_gets_inputs_that_fit_together():
    save("""(int64[b, s] input_ids, int64[b, t] attention_mask, float[b, past_length, 32] past)
        => (float[b, t, 32] logits, float[b, t, 32] present) <int64[1] last = {2}> {
        x = Gather(w, input_ids)  present = Concat <axis = 1> (past, x)
        f = Cast <to = 1> (attention_mask)  u = Unsqueeze(f, last)  h = Mul(present, u)  logits = Gelu(h) }""")
    assert fix("--json").json["verification"]["passes"]
    seeded = {"input_ids": np.zeros((4, 50), np.int64), "attention_mask": np.zeros((2, 4), np.int64)}
    feed = made_plausible(loading.read("m.onnx"), seeded, 0)
    assert (feed["input_ids"].min(), feed["input_ids"].max()) == (0, 31)
    assert feed["attention_mask"].tolist() == [[1, 1, 1, 0]] * 2
