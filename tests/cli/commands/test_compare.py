"""`ascend-sim compare`."""

import numpy as np
import onnx
import pytest
from support.cli import call
from support.graph import A2, P3, assert_same, model, node

import ascend_sim as sim
from ascend_sim.analysis.compare import shrink

RMS = [
    node("Mul", "x,x", "square"),
    node("ReduceMean", "square", "mean"),
    node("Sqrt", "mean", "root"),
    node("Div", "x,root", "y"),
]
X = np.float32([300, -300])


@pytest.fixture
def compare(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def compare(nodes, feeds, *flags, constants=None, soc=A2, outputs="y"):
        onnx.save(model(nodes, feeds, outputs, constants, opset=17), "m.onnx")
        np.savez("in.npz", **feeds)
        return call("compare", "m.onnx", "--soc", soc, "-i", "in.npz", *flags)

    return compare


@pytest.mark.parametrize("soc", [A2, P3])
def test_the_overflowing_square_is_named_and_the_list_mends_it(compare, soc):
    result = compare(RMS, {"x": X}, "--json", "-o", "keep.txt", soc=soc)
    found = result.json
    assert (result.status, found["first_wrong_node"], found["nodes"][0]["overflows"]) == (1, "n_square", 2)
    assert found["keep_dtype"] == ["n_square", "n_mean", "n_root"]
    assert_same(sim.InferenceSession("m.onnx", soc, keep_dtype=found["keep_dtype"]).run(None, {"x": X}), [X / 300])
    assert compare(RMS, {"x": X}, "--keep-dtype-file", "keep.txt", soc=soc).status == 0


@pytest.mark.filterwarnings("ignore::ascend_sim.OverflowWarning")
def test_the_text_tells_the_same(compare):
    shown = compare(RMS, {"x": X}).out
    assert_same(sim.InferenceSession("m.onnx", A2).run(None, {"x": X}), [np.float32([0, 0])])
    assert "The first node that goes wrong is n_square (Mul): 2 overflows." in shown
    assert "Keeping 3 nodes" in shown and "Keeping" not in compare(RMS, {"x": X}, "--no-search").out


def test_the_figures_are_those_of_numpy(compare):
    x = np.random.default_rng(0).standard_normal(100, np.float32)
    result = compare([node("Mul", "x,x", "y")], {"x": x}, "--json")
    got, wanted = (x.astype(np.float16) ** 2).astype(np.float64), (x * x).astype(np.float64)
    (entry,) = result.json["nodes"]
    assert entry["cosine"] == pytest.approx(got @ wanted / np.linalg.norm(got) / np.linalg.norm(wanted), abs=1e-12)
    assert (entry["max_error"], entry["overflows"]) == (np.abs(got - wanted).max(), 0)
    assert (result.status, result.json["first_wrong_node"], result.json["keep_dtype"]) == (0, None, [])


def test_it_sees_inside_a_chain_and_a_cube_fusion(compare):
    nodes = [node("MatMul", "x,w", "p"), node("Add", "p,b", "a"), node("Mul", "a,a", "big"), node("Sqrt", "big", "y")]
    constants = {"w": np.eye(2, dtype=np.float32), "b": np.float32([1, 1])}
    found = compare(nodes, {"x": X[None]}, "--json", constants=constants).json
    assert [(entry["name"], entry["overflows"]) for entry in found["nodes"]] == [
        ("n_p", 0),
        ("n_a", 0),
        ("n_big", 2),
        ("n_y", 2),
    ]
    assert (found["first_wrong_node"], found["keep_dtype"]) == ("n_big", ["n_big", "n_y"])


def test_what_a_fused_kernel_holds_in_float32_is_not_blamed(compare):
    nodes = [
        node("ReduceMean", "x", "m", axes=[-1]), node("Sub", "x,m", "d"), node("Pow", "d,two", "s"),
        node("ReduceMean", "s", "v", axes=[-1]), node("Add", "v,eps", "e"), node("Sqrt", "e", "r"),
        node("Div", "d,r", "y"),
    ]  # fmt: skip
    constants = {"two": np.float32(2), "eps": np.float32(1e-5)}
    fused = compare(nodes, {"x": X}, "--json", constants=constants)
    assert fused.status == 0 and [entry["overflows"] for entry in fused.json["nodes"]] == [0] * 7
    assert compare(nodes, {"x": X}, "--json", "--no-fusion", constants=constants).json["first_wrong_node"] == "n_s"


def test_a_harmless_overflow_is_not_blamed_for_a_later_one(compare):
    nodes = [node("Mul", "x,huge", "mask"), node("Sigmoid", "mask", "gate"), *RMS[:3], node("Div", "gate,root", "y")]
    found = compare(nodes, {"x": X}, "--json", constants={"huge": np.float32(1e9)}).json
    assert found["nodes"][0]["overflows"] == 2 and found["first_wrong_node"] == "n_square"


def test_an_underflow_is_found_too(compare):
    found = compare(RMS, {"x": X * 1e-7}, "--json").json
    assert (found["first_wrong_node"], found["with_keep_dtype"]["within_tolerance"]) == ("n_square", True)


def test_a_run_that_only_fails_in_float16_is_diagnosed(compare):
    nodes = [node("Abs", "x", "a"), node("Cast", "a", "i", to=7), node("Gather", "table,i", "y")]
    found = compare(
        nodes, {"x": np.float32([4099])}, "--json", constants={"table": np.arange(4100, dtype=np.int32)}
    ).json
    assert "4100" in found["failure"] and found["keep_dtype"] == ["n_a"]


def test_random_nodes_draw_the_same_numbers_in_every_run(compare):
    assert (
        compare([node("RandomNormalLike", "x", "r"), node("Relu", "r", "y")], {"x": np.ones(50, np.float32)}).status
        == 0
    )


def test_it_says_when_no_list_helps(compare):
    x = np.full((1, 1, 1, 1), 1 + 2**-20, np.float32)
    result = compare([node("Conv", "x,x", "y")], {"x": x}, "--tolerance", "0")  # HF32 is not float32
    assert result.status == 1 and "No keep_dtype list restores the tolerance" in result.out
    assert result.out.endswith(" --tolerance 0 --allow_hf32=false\n")


def test_shrinking_leaves_only_what_is_needed_in_few_trials():
    trials = []

    def suffices(kept):
        trials.append(kept)
        return {17, 18, 400} <= set(kept)

    assert list(shrink(range(1000), suffices))[-1] == [17, 18, 400] and len(trials) < 70


@pytest.mark.parametrize("mode", ["fp16", "origin"])
def test_a_float16_model_is_measured_against_float32_too(compare, mode):
    result = compare(RMS, {"x": X.astype(np.float16)}, "--json", "--precision-mode", mode)
    assert (result.status, result.json["first_wrong_node"], result.json["keep_dtype"]) == (1, "n_square", None)


def test_widening_reaches_sequences_weights_and_random_numbers(compare):
    nodes = [
        node("RandomNormalLike", "x", "r"), node("SequenceEmpty", "", "e", dtype=10),
        node("SequenceInsert", "e,r", "s"), node("SequenceAt", "s,zero", "a"), node("Add", "a,w", "y"),
    ]  # fmt: skip
    constants = {"zero": 0, "w": np.float16(0.1)}
    result = compare(nodes, {"x": np.ones(50, np.float16)}, "--json", constants=constants)
    assert result.status == 0 and 0 < result.json["outputs"]["y"]["relative_error"] < 1e-3


def test_a_mask_with_a_score_added_is_still_a_mask(compare):
    nodes, mask = [node("Add", "x,mask", "a"), node("Softmax", "a", "y")], np.float32([0, np.finfo(np.float32).min])
    found = compare(nodes, {"x": np.float32([1, 40])}, "--json", constants={"mask": mask}).json
    assert found["nodes"][0]["max_error"] == 0


def test_it_says_what_float32_could_not_give_either(compare):
    assert "float32 too: 1 output element" in compare([node("Sqrt", "x", "y")], {"x": X}).out


def test_it_says_when_the_list_stops_the_model_converting(compare):
    result = compare([node("Conv", "x,x", "y")], {"x": np.full((1, 1, 1, 1), 300, np.float32)}, soc=P3)
    assert "have no kernel, so the model does not convert: n_y" in result.out


@pytest.mark.parametrize("to", [onnx.TensorProto.INT64, onnx.TensorProto.INT32])
def test_a_class_that_is_one_off_is_wrong(compare, to):
    x = np.zeros((4, 1000), np.float32)
    x[:, 900], x[0, 901] = 1, 1.0001  # a tie in float16
    nodes = [node("Relu", "x", "r"), node("ArgMax", "r", "i", axis=1), node("Cast", "i", "y", to=to)]
    result = compare(nodes, {"x": x}, "--json")
    assert (result.status, result.json["outputs"]["y"]["relative_error"]) == (1, 0.25)
    assert result.json["with_keep_dtype"]["within_tolerance"]


def test_without_a_search_only_what_feeds_a_wrong_output_is_blamed(compare):
    nodes = [node("Mul", "x,huge", "mask"), node("Sigmoid", "mask", "gate"), *RMS]
    flags, constants = ("--json", "--no-search"), {"huge": np.float32(1e9)}
    found = compare(nodes, {"x": X}, *flags, constants=constants, outputs="gate,y").json
    assert found["nodes"][0]["overflows"] == 2 and found["first_wrong_node"] == "n_square"


def test_without_a_search_an_infinity_is_traced_to_where_it_arose(compare):
    nodes = [node("Sub", "x,near", "lost"), RMS[0], node("Add", "square,lost", "y")]
    found = compare(nodes, {"x": X + 0.1}, "--json", "--no-search", constants={"near": X}).json
    assert found["nodes"][0]["relative_error"] == 1 and found["first_wrong_node"] == "n_square"


PADDED_RMS = [*RMS[:3], node("Div", "x,root", "a"), node("Mul", "a,a", "b"), node("Neg", "b", "y")]


def test_a_search_that_is_cut_short_says_so_and_its_list_works(compare):
    tiny = {"x": X * 1e-7}
    whole, cut = (compare(PADDED_RMS, tiny, "--json", *flags).json for flags in ([], ["--max-runs", "1"]))
    assert (whole["search_cut_short"], cut["search_cut_short"]) == (False, True)
    assert set(whole["keep_dtype"]) < set(cut["keep_dtype"]) and cut["with_keep_dtype"]["within_tolerance"]
    assert "A higher --max-runs" in compare(PADDED_RMS, tiny, "--max-runs", "1").out


def test_a_search_that_is_stopped_leaves_its_best_list(compare, monkeypatch):
    def stopped(units, suffices):
        yield units
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("ascend_sim.analysis.compare.shrink", stopped)
        assert compare(RMS, {"x": X}, "-o", "keep.txt").status == 130
    assert compare(RMS, {"x": X}, "--keep-dtype-file", "keep.txt").status == 0


def test_a_list_that_does_not_convert_is_not_saved_and_force_fp32_is_offered(compare, tmp_path):
    nodes = [node("Conv", "x,x", "c", kernel_shape=[1, 1]), node("Sqrt", "c", "y")]
    result = compare(nodes, {"x": np.full((1, 1, 1, 1), 300, np.float32)}, "-o", "keep.txt", soc=P3)
    assert "force_fp32 brings the relative error to 0," in result.out and not (tmp_path / "keep.txt").exists()


def test_equal_nodes_that_the_converter_shares_are_kept_together(compare):
    nodes = [node("Mul", "x,x", "a"), node("Mul", "x,x", "b"), node("Add", "a,b", "s"), node("Sqrt", "s", "y")]
    found = compare(nodes, {"x": X}, "--json").json
    assert (found["first_wrong_node"], found["keep_dtype"]) == ("n_a", ["n_a", "n_b", "n_s", "n_y"])
