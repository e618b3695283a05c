"""The precision modes, folding, and where nodes are placed."""

import numpy as np
import pytest
from onnx import TensorProto
from support.graph import A2, A5, P3, assert_same, node, run

import ascend_sim as sim

X = np.random.default_rng(0).uniform(0.5, 2, (4, 16)).astype(np.float32)
CHAIN = [
    node("Relu", "x", "before"), node("MatMul", "before,w", "product"), node("Relu", "product", "after"),
    node("Log", "after", "log"), node("Abs", "log", "y"),
]  # fmt: skip
F32, F16, BF16 = "float32", "float16", "bfloat16"


def working_types(tasks):
    return [task.outputs[0].dtype for task in tasks if task.op_type not in ("Cast", "TransData")]


@pytest.mark.parametrize(
    ("soc", "mode", "types"),
    [
        (A2, "fp16", [F16] * 5), (A2, "origin", [F32] * 5), (A2, "allow_fp32_to_fp16", [F32, F16, F32, F32, F32]),
        (A2, "mixed_float16", [F32, F16, F16, F32, F32]), (A5, "mixed_bfloat16", [F32, BF16, BF16, F32, F32]),
        (P3, "allow_mix_precision", [F32, F16, F16, F16, F16]),  # the 310P blocks nothing
    ],
)  # fmt: skip
def test_each_mode_narrows_its_own_nodes(soc, mode, types):
    (y,), tasks = run(CHAIN, {"x": X}, "y", {"w": X.T}, soc, precision_mode=mode, fusion=False)
    assert working_types(tasks) == types
    np.testing.assert_allclose(y, np.abs(np.log(X @ X.T)), rtol=2e-2 if BF16 in types else 2e-3, strict=True)


def test_keep_dtype_holds_in_a_mixed_mode_and_its_readers_follow():
    _, tasks = run(CHAIN, {"x": X}, "y", {"w": X.T}, A2, precision_mode="mixed_float16", keep_dtype=["n_product"])
    assert set(working_types(tasks)) == {F32}


def test_a_chip_without_bfloat16_refuses_that_mode():
    with pytest.raises(sim.SimError, match="no bfloat16"):
        run(CHAIN, {"x": X}, "y", {"w": X.T}, P3, precision_mode="mixed_bfloat16")


def test_an_operator_with_only_a_float16_kernel_takes_it_unless_the_mode_is_origin():
    nodes, feeds = [node("AveragePool", "x", "y", kernel_shape=[2, 2])], {"x": X.reshape(1, 1, 8, 8)}
    for mode, engine in (("mixed_float16", "AI_CORE"), ("origin", "AI_CPU")):
        _, tasks = run(nodes, feeds, "y", soc=A2, precision_mode=mode)
        assert [task.engine for task in tasks if task.name == "n_y"] == [engine]


@pytest.mark.parametrize("soc", [A2, P3, A5])
def test_a_dequantising_chain_stays_in_float32(soc):
    nodes = [node("Cast", "sums", "a", to=TensorProto.FLOAT), node("Mul", "a,scale", "b"), node("Relu", "b", "y")]
    feeds = {"sums": np.int32([1 << 20, 3 << 20])}
    outputs, tasks = run(nodes, feeds, "y", {"scale": np.float32(2**-30)}, soc, precision_mode="fp16")
    assert_same(outputs, [np.float32([2**-10, 3 * 2**-10])])
    assert working_types(tasks) == [F32, F16]


@pytest.mark.parametrize("soc", [A2, P3, A5])
def test_a_mask_of_the_lowest_float32_does_not_become_nan(soc):
    nodes = [node("Mul", "padding,lowest", "mask"), node("Add", "x,mask", "a"), node("Softmax", "a", "y")]
    feeds = {"x": np.float32([-20, -20, -30]), "padding": np.float32([0, 0, 1])}
    outputs, _ = run(nodes, feeds, "y", {"lowest": np.finfo(np.float32).min}, soc, precision_mode="fp16")
    assert_same(outputs, [np.float32([0.5, 0.5, 0])])


@pytest.mark.parametrize(("soc", "overflow"), [(A2, np.inf), (P3, 65504)])
@pytest.mark.filterwarnings("ignore::ascend_sim.OverflowWarning")
def test_the_reference_rounds_and_overflows_as_its_chip(soc, overflow):
    feeds = {"x": np.float32([2049, 6e4, 6e4])}
    outputs, tasks = run([node("CumSum", "x,axis", "y")], feeds, "y", {"axis": 0}, soc, precision_mode="fp16")
    assert_same(outputs, [np.float32([2048, 62048, overflow])])
    assert (tasks[1].op_type, tasks[1].engine, tasks[1].fidelity) == ("Cumsum", "AI_VECTOR_CORE", "tile")


def test_a_reference_task_narrows_only_the_inputs_of_its_main_type():
    feeds = {"x": np.ones((1, 1, 1, 3000), np.float32), "scales": np.float32([1, 1, 1, 1.0004])}  # 1 in float16
    (y,), _ = run([node("Resize", "x,,scales", "y")], feeds, "y", soc=A2, precision_mode="fp16")
    assert y.shape == (1, 1, 1, 3001)


def test_a_node_with_no_vendor_kernel_runs_and_is_flagged():
    feeds, weight = {"x": X.reshape(1, 4, 4, 4)}, np.ones((1, 4, 1, 1), np.float32)
    (y,), (task,) = run([node("Conv", "x,w", "y")], feeds, "y", {"w": weight}, P3)
    np.testing.assert_allclose(y, feeds["x"].sum(1, keepdims=True), rtol=1e-6)
    assert (task.engine, task.fidelity) == ("AI_CPU", "reference") and task.reason.startswith("not convertible")


def test_values_that_no_chip_holds_go_through_the_host():
    nodes = [node("Cast", "x", "text", to=TensorProto.STRING), node("Cast", "text", "y", to=TensorProto.INT32)]
    outputs, tasks = run(nodes, {"x": np.int32([12, -3])}, "y")
    assert_same(outputs, [np.int32([12, -3])])
    assert [task.reason.startswith("not convertible") for task in tasks] == [True, True]


def test_constants_and_shapes_fold_but_random_nodes_do_not():
    nodes = [
        node("Transpose", "w", "t"), node("Shape", "x", "s"), node("ReduceProd", "s", "n"),
        node("Cast", "n", "count", to=1), node("Div", "t,count", "scaled"), node("Add", "x,scaled", "y"),
        node("RandomUniform", "", "noise", shape=[2]),
    ]  # fmt: skip
    (y, _), tasks = run(nodes, {"x": X}, "y,noise", {"w": X.T})
    assert_same(y, X + X / 64)
    assert [task.name for task in tasks] == ["n_y", "n_noise"]


def test_hf32_rounds_a_float32_conv_unless_it_is_turned_off():
    x, nodes = np.full((1, 1, 1, 1), 1 + 2**-20, np.float32), [node("Conv", "x,x", "y")]
    assert run(nodes, {"x": x}, "y", soc=A2)[0][0] == 1
    assert run(nodes, {"x": x}, "y", soc=A2, allow_hf32=False)[0][0] == x * x
