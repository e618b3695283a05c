"""The short reports of `check` and `atc`."""

import shlex

import numpy as np
import onnx
import pytest
from support.cli import call
from support.graph import A2, P3, model, node
from support.passes import parsed

X = np.ones((2, 8), np.float32)
ATC = "atc", "--model=my net.onnx", "--framework=5", "--output=net", f"--soc_version={P3}"
CHECK = "check", "my net.onnx", "--soc", P3


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")


def save(nodes, constants=None, opset=17):
    outputs = ",".join(each.output[0] for each in nodes)
    onnx.save(model(nodes, {"x": X}, outputs, constants, opset), "my net.onnx")


def commands(result):
    return [shlex.split(line)[1:] for line in result.out.splitlines() if line.startswith("  ascend-sim ")]


def test_any_number_of_findings_and_gears_fits_with_the_verdict_first():
    nodes = [node(f"Odd{at}", "x", f"o{at}") for at in range(30)]
    nodes += [node("Add", f"x,c{at}", f"{'long' * 30}{at}") for at in range(20)]
    nodes += [node("Neg", "x", f"n{at}", **{f"extra_{chr(97 + at)}": 1}) for at in range(20)]
    slow = "Sin", "Cos", "Exp", "Log", "Sqrt", "Tanh"
    nodes += [node("Cast", "x", "d", to=11), *(node(op_type, "d", op_type) for op_type in slow)]
    save(nodes, {f"c{at}": np.ones(9 + at, np.float32) for at in range(20)})
    gears = "--input_shape=x:-1,8", f"--dynamic_batch_size={','.join(map(str, range(1, 7)))}"
    for line in (*CHECK, "--input-shape", "x:2,8"), (*ATC, *gears):
        result = call(*line)
        lines, text = result.out.splitlines(), " ".join(result.out.split())
        assert result.status == 1 and len(lines) <= 60 and lines[0].startswith("It will not convert")
        assert all(len(each) <= 80 for each in lines if "ascend-sim" not in each)
        assert "Odd0, Odd1, Odd2, Odd3, Odd4, Odd5, Odd6, Odd7 and 22 more" in text
        assert "more like it" in text and "On the AICPU" in text and "--all lists them" in text
    assert "Odd29" in call(*commands(result)[-1]).out


@pytest.mark.parametrize("line", [CHECK, (*ATC, "--input_shape=x:-1,8", "--log=error")])
def test_the_next_commands_run_as_they_are_printed(line):
    save([node("Relu", "x", "y")])
    result = call(*line, "--precision_mode_v2=origin")
    assert result.out.startswith("No known blocker, with 0 nodes on the AICPU.\n")
    followed = [call(*words, "--json") for words in commands(result)]
    assert [(each.status, each.err, each.json["precision_mode"]) for each in followed] == [(0, "", "origin")] * 2


def test_a_bare_all_is_ours_and_one_with_a_value_is_atcs():
    save([node("Relu", "x", "y")])
    line = *ATC[1:], f"--soc_version={A2}", "--input_shape=x:2,8"
    for words in ("--all", "atc", *line), (*line, "--all"), (*line, "--all", "--log=error"):
        assert call("atc", *words).out.splitlines()[-1].startswith("No known blocker")
    for flags in ["--all=false"], ["--all", "false"]:
        assert ["--allow_hf32=false" in words for words in commands(call("atc", *line, *flags))] == [True, True]


def test_it_offers_the_fix_that_removes_the_blocker():
    save([node("Relu", "x", "y")], opset=20)
    result = call(*CHECK)
    assert "`fix` should be able to lower the opset." in result.out.splitlines()[:3]
    assert call(*commands(result)[0]).status == 0
    after = call("check", "my net.fixed.onnx", "--soc", P3)
    assert (result.status, after.status) == (1, 0) and "`fix`" not in after.out


def test_it_offers_no_fix_for_axes_that_depend_on_data():
    text = "g (float[2, 3] x, int64[1] a) => (float[?, ?] y) { y = ReduceSum(x, a) }"
    onnx.save(parsed(text), "my net.onnx")
    found = call(*CHECK, "--json").json
    assert "the input axes" in found["notes"][0] and found["fixes"] == []


def test_a_decoder_is_checked_with_a_mask_as_long_as_its_cache_and_tokens():
    text = """g (int64[b, s] input_ids, float[b, t] attention_mask, float[b, 1, p, 1] past_key) => (
        float[b, s, v] logits, float[b, 1, t, 1] present_key
    ) <int64[2] axes = {1, 3}> {
        f = Cast <to = 1> (input_ids)
        new = Unsqueeze(f, axes)
        present_key = Concat <axis = 2> (past_key, new)
        mask = Unsqueeze(attention_mask, axes)
        masked = Mul(present_key, mask)
        logits = Squeeze(masked, axes)
    }"""
    onnx.save(parsed(text), "my net.onnx")
    for shapes, past in ("", 48), ("input_ids:1,4", 60), ("input_ids:1,4;attention_mask:1,9", 5):
        found = call(*CHECK, *["--input-shape", shapes] * bool(shapes), "--json").json
        assert (found["misfits"], found["assumed_shapes"]["past_key"]) == ([], [1, 1, past, 1])
    found = call(*CHECK, "--input-shape", "past_key:3,1,5,1", "--json").json
    assert found["assumed_shapes"] == {"input_ids": [3, 16], "attention_mask": [3, 21]}
