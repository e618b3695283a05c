"""`run` and `compare` over several steps, on detections, and with more to say than fits the screen."""

import shlex
from pathlib import Path

import numpy as np
import onnx
import pytest
from support.cli import call
from support.graph import A2, by_onnxruntime, model, node

DECODER = """(int64[1, s] input_ids, float[1, past, 8] past_0) => (float[1, 1, 8] logits, float[1, all, 8] present_0) {
    e = Gather(table, input_ids) present_0 = Concat <axis = 1> (past_0, e)
    mean = ReduceMean <axes = [1]> (present_0) [head] logits = MatMul(mean, w) }"""
SUM = "(float[2] x, float[2] h) => (float[2] y, float[2] next) { [add] next = Add(x, h) [square] y = Mul(next, next) }"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(text, **constants):
    proto = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> m {text}')
    proto.graph.initializer.extend(onnx.numpy_helper.from_array(np.float32(v), k) for k, v in constants.items())
    onnx.save(proto, "m.onnx")
    return proto


def typed(command, flags):
    return call(command, "m.onnx", "--soc", A2, *flags.split())


def test_a_decoder_generates_what_onnxruntime_does():
    table, w = np.random.default_rng(3).standard_normal((2, 8, 8))
    proto, text = save(DECODER, table=table, w=w), [1, 5]
    for _ in range(4):
        feed = {"input_ids": np.array([text]), "past_0": np.zeros((1, 0, 8), np.float32)}
        text.append(int(by_onnxruntime(proto, feed)[0].argmax()))
    shown = typed("run", "--steps 4 --prompt-ids 1,5 --precision-mode origin -o out.npz").out
    assert np.load("out.npz")["tokens"].tolist() == [text[2:]] and len(set(text[2:])) > 1
    assert shown.startswith("Generated 4 tokens") and f"\n  {' '.join(map(str, text[2:]))}\n" in shown


def test_compare_says_where_the_token_first_differs():
    w = np.zeros((8, 8))
    w[0, 1], w[1, 2], w[1, 3] = 1, 3, 3.0002  # once token 1 is in the text, 2 and 3 tie in float16
    save(DECODER, table=np.eye(8), w=w)
    assert "first differs at step 2: 2, where float32 has 3." in typed("compare", "--steps 3 --prompt-ids 0").out


@pytest.mark.parametrize(("margin", "status"), [(0.05, 0), (0.9, 1)])
def test_a_large_offset_of_the_logits_hides_no_clear_choice(margin, status):
    w = np.zeros((8, 8))
    w[0, 1], w[0, 2] = 4096, 4096 + margin  # equal in float16
    save(DECODER, table=np.eye(8), w=w)
    found = typed("compare", "--steps 1 --prompt-ids 0 --no-search")
    assert (found.status, "first differs at step 1" in found.out) == (status, True)


def test_the_padding_of_a_batch_is_not_judged_and_a_wrong_label_is_named():
    save("(float[300, 2] x) => (int64[300] y) { s = Mul(x, x) y = ArgMax <axis = 1, keepdims = 0> (s) }")
    Path("all").mkdir()
    for at in range(200):
        np.float32([1, 2 if at else 1.0001]).tofile(f"all/{at}.bin")
    assert "The labels in y are float32's in 199 of 200" in typed("compare", "-i all").out.splitlines()[1]


def test_a_stream_does_not_go_on_past_its_files():
    save(SUM)
    np.float32([1, 1]).tofile("x.bin")
    assert "for only 2 of the 3 steps" in typed("run", "-i x=x.bin,x.bin --feed-back next=h --steps 3").err


def test_an_error_that_builds_up_is_found_and_mended_for_every_step():
    save(SUM)
    np.float32([100, 1]).tofile("x.bin")
    found = typed("compare", "-i x.bin --feed-back next=h --steps 4 --json").json
    assert [float(step["relative_error"]) > 0.01 for step in found["steps"]] == [
        False,
        False,
        True,
        True,
    ]  # 300 squared
    assert (found["first_wrong_node"], found["keep_dtype"]) == ("square", ["square"])
    assert len(found["with_keep_dtype"]["steps"]) == 4


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--steps 2", "Say what to feed back"),
        ("--feed-back h=next", "the output comes first"),
        ("--feed-back next=h --prompt-ids 1", "not known as a decoder"),
        ("--feed-back next=h --feed-back y=h", "two outputs"),
        ("-i x=. -o keep.bin", "would be lost"),
    ],
)
def test_mistakes(flags, message):
    save(SUM)
    np.float32([1, 1]).tofile("keep.bin")
    result = typed("compare", flags)
    assert result.status == 2 and message in result.err


@pytest.mark.parametrize(("k", "error"), [(3, 0), (2, 1)])
def test_swapped_boxes_pass_and_a_wrong_one_is_mended(k, error):
    nodes = [node("Relu", "s", "r"), node("TopK", "r,k", "scores,i"), node("Gather", "b,i", "boxes")]
    feeds = {"s": np.float32([0.9, 0.5, 0.50001, 0.1]), "b": np.arange(16, dtype=np.float32).reshape(4, 4)}
    onnx.save(model(nodes, feeds, "scores,boxes", {"k": [k]}), "m.onnx")
    np.savez("in.npz", **feeds)
    found = (result := typed("compare", "-i in.npz --json")).json
    assert (result.status, found["outputs"]["boxes"]["relative_error"]) == (error, error)
    assert [(each["reordered"], each["missing"]) for each in found["detections"]] == [(0, 1) if error else (2, 0)]
    assert found["keep_dtype"] == ["n_r", "n_scores"] * error


@pytest.mark.parametrize("command", ["run", "compare --no-search"])
def test_many_outputs_and_runs_fit_the_screen_and_the_next_command_parses(command):
    outputs = [f"y{'_long' * 30}{at}" for at in range(70)]
    nodes = [node("Exp", "x", "e"), *(node("Identity", "e", name) for name in outputs)]
    onnx.save(model(nodes, {"x": np.ones(1, np.float32)}, ",".join(outputs)), "my model.onnx")
    Path("x").mkdir()
    for at in range(2):
        np.float32([20] * 9).tofile(f"x/{at}.bin")
    *lines, last = call(*command.split(), "my model.onnx", "--soc", A2, "-i", "x").out.splitlines()
    assert len(lines) < 60 and max(map(len, lines)) <= 80
    assert shlex.split(last)[:7] == ["ascend-sim", "compare", "my model.onnx", "--soc", A2, "-i", "x"]
