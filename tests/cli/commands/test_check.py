"""`ascend-sim check`."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from support.cli import call
from support.graph import A2, P3, body, model, node

import ascend_sim as sim
from ascend_sim.graph.onnx import registry

X = np.ones((1, 4, 8, 8), np.float32)
W = {"w": np.ones((4, 4, 1, 1), np.float32)}


@pytest.fixture
def check(tmp_path):
    def check(proto, *flags, soc=A2):
        onnx.save(proto, tmp_path / "m.onnx")
        return call("check", str(tmp_path / "m.onnx"), "--soc", soc, *flags)

    return check


def by_name(result):
    return {entry["name"]: entry for entry in result.json["nodes"]}


def test_it_agrees_with_a_run_and_runs_nothing(check, monkeypatch):
    nodes = [
        node("Transpose", "w", "t", perm=[1, 0, 2, 3]), node("Conv", "x,t", "c", kernel_shape=[1, 1]),
        node("Relu", "c", "r"), node("Sin", "r", "s"), node("Flatten", "s", "f"), node("Softmax", "f", "p"),
        node("Cast", "p", "d", to=TensorProto.DOUBLE), node("Sqrt", "d", "y"),
    ]  # fmt: skip
    proto = model(nodes, {"x": X}, "y", W)
    session = sim.InferenceSession(proto, A2)
    session.run(None, {"x": X})
    monkeypatch.delattr(sim.Executor, "launch")
    result = check(proto, "--json", "--input-shape", "x:1,4,8,8")
    found = by_name(result)
    assert (result.status, result.json["peak_bytes"]) == (0, session.last_profile.peak_bytes)
    assert [(entry["fate"], entry["fidelity"]) for entry in found.values()] == [
        ("folded", None), ("fused", "tile"), ("fused", "tile"), ("task", "tile"), ("free", None),
        ("task", "instruction"), ("task", "reference"), ("task", "reference"),
    ]  # fmt: skip
    for task in session.last_profile.tasks:
        assert task.name not in found or (found[task.name]["engine"], found[task.name]["reason"]) == (
            task.engine,
            task.reason,
        )
    moves = [(entry["name"], entry["aicore_dtype"]) for entry in result.json["aicpu"]]
    assert moves == [("n_d", "float16 to float32"), ("n_y", "float32")]


def test_every_blocker_is_listed_at_once(check):
    nodes = [
        node("Frobnicate", "x", "a"), node("Conv", "a,w", "b", kernel_shape=[1, 1]), node("Frobnicate", "b", "c"),
        node("Gelu", "c", "d"), node("Add", "x,odd", "e"), node("Cast", "e", "y"),
    ]  # fmt: skip
    proto = model(nodes, {"x": X}, "y,d", W | {"odd": np.ones(3, np.float32)}, opset=20)
    flags = "--precision-mode", "origin", "--input-shape", "x:1,4,8,8"
    result = check(proto, "--json", *flags, soc=P3)
    causes = {tuple(blocker["nodes"]): blocker["cause"] for blocker in result.json["blockers"]}
    wanted = {
        ("n_a", "n_c"): "unsupported", ("n_y",): "'to' is missing", (): "opset 20 is beyond", ("n_e",): "broadcast",
        ("n_b",): "no AI Core Conv2D kernel for float32", ("n_d",): "no known parser for Gelu",
    }  # fmt: skip
    assert result.status == 1 and causes.keys() == wanted.keys()
    assert all(words in causes[names] for names, words in wanted.items())
    shown = " ".join(check(proto, *flags, soc=P3).out.split())
    assert "As float16 it would run on the AI Core" in shown and "It will not convert: 6 blockers" in shown


def test_open_dimensions_are_assumed_and_data_dependent_ones_placed_by_type(check):
    nodes = [node("NonZero", "x", "n"), node("Neg", "n", "m"), node("Cast", "m", "f", to=1), node("Exp", "f", "y")]
    result = check(model(nodes, {"x": X[0, 0]}, "y"), "--json", soc=P3)
    assert result.json["assumed_shapes"] == {"x": [1, 64]} and result.status == 0
    found = by_name(result)
    assert (found["n_m"]["engine"], found["n_m"]["aicore_dtype"], found["n_m"]["is_exact"]) == (
        "AI_CPU",
        "int32",
        False,
    )
    assert (found["n_y"]["engine"], found["n_y"]["fidelity"], found["n_y"]["dtype"]) == (
        "AI_VECTOR_CORE",
        "instruction",
        "float16",
    )


@pytest.mark.parametrize("constants", [{}, {"flag": True}])
def test_both_branches_are_checked(check, constants):
    then, other = body([node("Relu", "x", "a")], {}, {"a": X}), body([node("Det", "x", "b")], {}, {"b": X})
    feeds = {"x": X} if constants else {"x": X, "flag": np.array(True)}
    found = by_name(
        check(model([node("If", "flag", "y", then_branch=then, else_branch=other)], feeds, "y", constants), "--json")
    )
    assert [found[name]["engine"] for name in ("n_y", "n_a", "n_b")] == [None, "AI_VECTOR_CORE", "AI_CPU"]


def test_a_model_too_large_for_the_chip_is_blocked(check):
    result = check(model([node("Softmax", "x", "y")], {"x": X[0, 0]}, "y"), "--input-shape", "x:2000000,2000", soc=P3)
    assert result.status == 1 and "of memory, but Ascend310P3 has" in " ".join(result.out.split())


def test_operators_can_be_registered_from_a_file(check, tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_USERS_PARSERS", {})
    (tmp_path / "own.py").write_text("import ascend_sim\nascend_sim.register_operator('Twice')(lambda dev, x: x)\n")
    proto = model([node("Twice", "x", "y")], {"x": X}, "y")
    assert [check(proto).status, check(proto, "--operators", str(tmp_path / "own.py")).status] == [1, 0]


def test_a_wrong_shape_is_a_wrong_call(check):
    result = check(model([node("Relu", "x", "y")], {"x": X}, "y"), "--input-shape", "z:1")
    assert result.status == 2 and "'z' is not an input" in result.err


@pytest.mark.parametrize(("constants", "status"), [({"flag": False}, 0), ({"flag": True}, 1), ({}, 1)])
def test_shapes_need_not_fit_in_a_branch_that_a_constant_skips(check, constants, status):
    then, other = body([node("Squeeze", "x,one", "a")], {}, {"a": X}), body([node("Relu", "x", "b")], {}, {"b": X})
    feeds = {"x": X} if constants else {"x": X, "flag": np.array(True)}
    proto = model([node("If", "flag", "y", then_branch=then, else_branch=other)], feeds, "y", constants | {"one": [1]})
    assert check(proto, "--input-shape", "x:1,4,8,8").status == status


def test_shapes_that_do_not_fit_a_fusion_are_reported_like_any_others(check):
    nodes = [node("MatMul", "x,w", "p"), node("Add", "p,b", "y")]
    proto = model(nodes, {"x": X[0, 0]}, "y", {"w": X[0, 0], "b": X[0, 0, 0]})
    assumed, given = check(proto, "--json"), check(proto, "--json", "--input-shape", "x:1,5")
    assert (assumed.status, assumed.json["misfits"]) == (0, ["n_p"]) and "It may convert" in check(proto).out
    assert (given.status, given.json["misfits"], given.json["blockers"][0]["nodes"]) == (1, [], ["n_p"])


def test_it_takes_the_converters_open_dimensions_and_ranges(check):
    proto = model([node("Relu", "x", "y")], {"x": X}, "y")
    assert check(proto, "--json", "--input_shape", "x:-1,3,1~10,-1").json["assumed_shapes"] == {"x": [1, 3, 10, 64]}
    assert [check(proto, "--input_shape", shape).status for shape in ("x:-1,3", "x:1,1,1,~4")] == [2, 2]


@pytest.mark.parametrize("soc", [P3, A2])
@pytest.mark.parametrize("mode", ["fp16", "origin"])
def test_casts_of_unknown_shapes_are_placed_as_a_run_places_them(check, soc, mode):
    nodes = [
        node("NonZero", "x", "n"), node("Cast", "n", "f", to=1), node("Relu", "f", "r"), node("Flatten", "r", "v"),
        node("Cast", "v", "same", to=1), node("Cast", "v", "y", to=TensorProto.DOUBLE),
    ]  # fmt: skip
    proto = model(nodes, {"x": X}, "y,same")
    session = sim.InferenceSession(proto, soc, precision_mode=mode)
    session.run(None, {"x": X})
    found = by_name(check(proto, "--json", "--precision-mode", mode, soc=soc))
    reasons = {task.name: task.reason.partition(";")[0] for task in session.last_profile.tasks}
    assert [found[name]["reason"] for name in ("n_f", "n_y", "n_same")] == [reasons["n_f"], reasons["n_y"], ""]


def test_shape_arithmetic_after_a_data_dependent_shape_is_no_blocker(check):
    nodes = [node("NonZero", "x", "n"), node("Shape", "n", "s"), node("Gather", "s,one", "g"), node("Neg", "g", "y")]
    proto = model(nodes, {"x": X}, "y", {"one": 1})
    assert check(proto, "--json", "--input-shape", "x:1,4,8,8").json["verdict"] == "no known blocker"
    assert "NonZero" in sim.InferenceSession(proto, A2).estimate({"x": X.shape}).notes[0]


@pytest.mark.parametrize(("flag", "status"), [(False, 0), (True, 1)])
def test_a_branch_that_a_constant_skips_needs_no_kernels(check, flag, status):
    wide = [node("Cast", "x", "u", to=TensorProto.UINT64), node("Abs", "u", "v"), node("Cast", "v", "a", to=1)]
    branches = {"then_branch": body(wide, {}, {"a": X}), "else_branch": body([node("Relu", "x", "b")], {}, {"b": X})}
    assert check(model([node("If", "flag", "y", **branches)], {"x": X}, "y", {"flag": flag}), soc=P3).status == status


def test_its_estimate_has_no_branch_that_may_not_run(tmp_path):
    then, other = body([node("Relu", "x", "a")], {}, {"a": X}), body([node("Exp", "x", "b")], {}, {"b": X})
    nodes = [node("If", "flag", "y", then_branch=then, else_branch=other), node("Softmax", "x", "z")]
    onnx.save(model(nodes, {"x": X, "flag": np.array(True)}, "y,z"), path := tmp_path / "m.onnx")
    flags = f"--model={path}", "--framework=5", f"--soc_version={A2}", "--input_shape=x:1,4,8,8", "--json"
    (by_atc,), (alone,) = (call(command, *flags).json["estimates"] for command in ("atc", "estimate"))
    assert by_atc["tasks"] == alone["tasks"]


@pytest.mark.parametrize(("mode", "kept"), [("fp16", ["n_v"]), ("origin", []), ("allow_fp32_to_fp16", [])])
def test_the_advice_keeps_the_values_in_the_mode_in_use(check, mode, kept):
    x = np.random.default_rng(0).permutation(4096)
    proto = model([node("TopK", "x,k", "v,i", largest=0)], {"x": x}, "i", {"k": [4096]})
    (entry,) = check(proto, "--json", "--input-shape", "x:4096", "--precision-mode", mode).json["aicpu"]
    assert entry["aicore_dtype"] == "float32" and "16,777,216" in entry["advice"]
    assert ("--keep-dtype" in entry["advice"]) == ("2,048" in entry["advice"]) == bool(kept)
    advised = model([node("Cast", "x", "f", to=1), node("TopK", "f,k", "v,i", largest=0)], {"x": x}, "i", {"k": [4096]})
    session = sim.InferenceSession(advised, A2, precision_mode=mode, keep_dtype=kept)
    np.testing.assert_array_equal(session.run(None, {"x": x})[0], np.argsort(x))


def test_estimate_goes_past_what_is_not_simulated_and_names_blockers(tmp_path):
    nodes = [node("YoloPreDetection", "x", "a"), node("Transpose", "x", "y")]
    onnx.save(model(nodes, {"x": X}, "y,a", opset=13), path := tmp_path / "m.onnx")
    flags = str(path), "--soc", A2, "--input-shape", "x:1,4,8,8"
    (found,) = call("estimate", *flags, "--json").json["estimates"]
    assert found["tasks"] and found["untimed_nodes"] == 1 and "no perm" in found["refusals"][0]
    refused = call("run", *flags)
    assert refused.status == 1 and "the simulator lacks YoloPreDetection" in " ".join(refused.err.split())


def test_check_and_estimate_take_gears(check, tmp_path):
    flags = "--input-shape", "x:-1,4,8,8", "--dynamic_batch_size=8,1"
    assert check(model([node("Relu", "x", "y")], {"x": X}, "y"), "--json", *flags).json["assumed_shapes"] == {}
    shown = call("estimate", str(tmp_path / "m.onnx"), "--soc", A2, "--all", *flags).out
    assert f"{A2} #1  {A2} #2" in shown and '#2: the gear "x:1,4,8,8"' in shown
