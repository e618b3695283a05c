"""The passes over tasks: which Concats and Splits need no task, which UB fusion takes what, and broadcasts."""

import numpy as np
import pytest
from support.graph import A2, A5, P3, assert_same
from support.passes import parsed, switch_off

import ascend_sim as sim

RNG = np.random.default_rng(0)
SHAPES = {"w": (16, 16, 1, 1), "v": (16, 16, 3, 3), "thin": (8, 16, 1, 1), "k": 16, "c": (16, 1, 1), "m": (16, 16)}
CONSTANTS = {name: RNG.uniform(0.1, 0.2, shape).astype(np.float16) for name, shape in SHAPES.items()}
CONSTANTS |= {"zero": np.float16(0), "three": np.float16(3), "six": np.float16(6)}


def session(body, shape, soc=P3, outputs="y", constants=CONSTANTS, **options):
    results = ", ".join(f"float16[] {name}" for name in outputs.split())
    text = f"g (float16[{','.join(map(str, shape))}] x) => ({results}) {{ {body} }}"
    return sim.InferenceSession(parsed(text, constants), soc, **options)


def types(*arguments, **options):
    return [task.op_type for task in session(*arguments, **options).estimate().tasks if task.op_type != "TransData"]


PLAIN = "a = Exp(x) b = Neg(x) j = Concat<axis={}>(a, b) y = Softmax(j)"
CONVS = "p = Conv(x, {}) a = {}(p) q = Conv<pads=[1,1,1,1]>(x, v) b = {}(q) j = Concat<axis=1>({}) y = Neg(j)"


@pytest.mark.parametrize(
    ("body", "shape", "outputs", "copies"),
    [
        (PLAIN.format(0), (2, 8), "y", 0), (PLAIN.format(-1), (1, 1, 16), "y", 0), (PLAIN.format(0), (2, 8), "j", 0),
        (PLAIN.format(1), (2, 16), "y", 1), (PLAIN.format(0), (3, 8), "y", 1), (PLAIN.format(0), (2, 8), "y a", 1),
        ("a = Exp(x) y = Concat<axis=0>(a, x)", (16,), "y", 1), ("a = Exp(x) y = Concat<axis=0>(a, k)", (16,), "y", 1),
        ("a = Exp(x) b = Flatten(a) y = Concat<axis=0>(a, b)", (2, 8), "y", 1),
        ("a = Exp(x) b = Neg(x) d = Abs(x) j = Concat<axis=0>(a, b) y = Concat<axis=0>(j, d)", (16,), "y", 1),
        ("a = Exp(x) b = Neg(x) j = Concat<axis=0>(a, b) y = Concat<axis=0>(b, a)", (16,), "y j", 1),
        (CONVS.format("w", "Relu", "Tanh", "a, b"), (1, 16, 4, 4), "y", 0),
        (CONVS.format("w", "Relu", "Tanh", "a, b"), (2, 16, 4, 4), "y", 1),
        (CONVS.format("w", "Relu", "Relu", "a, b"), (2, 16, 4, 4), "y", 0),
        (CONVS.format("w", "Relu", "Relu", "a, b") + " z = Neg(a)", (2, 16, 4, 4), "y z", 1),
        (CONVS.format("thin", "Relu", "Relu", "b, a"), (2, 16, 4, 4), "y", 0),
        (CONVS.format("thin", "Relu", "Relu", "a, b"), (2, 16, 4, 4), "y", 1),
    ],
)  # fmt: skip
def test_a_concat_has_no_task_where_its_parts_can_lie_in_its_result(body, shape, outputs, copies):
    assert types(body, shape, outputs=outputs).count("ConcatD") == copies


def test_a_950_has_no_strided_write():
    assert "ConcatD" in types(CONVS.format("w", "Relu", "Relu", "a, b"), (2, 16, 4, 4), A5)


SPLIT = "e = {} a, b = Split<axis={}>(e) y = Sub(a, b)"


@pytest.mark.parametrize(
    ("body", "shape", "outputs", "copies"),
    [
        (SPLIT.format("Exp(x)", 0), (4, 5), "y", 0), (SPLIT.format("Exp(x)", -1), (1, 6), "y", 0),
        (SPLIT.format("Exp(x)", 1), (2, 32), "y", 1), (SPLIT.format("Exp(x)", 2), (1, 1, 32), "y", 1),
        (SPLIT.format("Exp(x)", 0), (4, 8), "y a", 1), (SPLIT.format("Flatten(x)", 0), (4, 8), "y", 1),
        (SPLIT.format("Conv(x, w)", 0), (2, 16, 4, 4), "y", 0), (SPLIT.format("Conv(x, w)", 1), (2, 16, 4, 4), "y", 1),
        ("e = Exp(x) a, b = Split(e) d, f = Split(a) y = Sub(d, f) z = Neg(b)", (4, 8), "y z", 1),
    ],
)  # fmt: skip
def test_a_split_has_no_task_where_its_parts_are_pieces_of_its_input(body, shape, outputs, copies):
    assert types(body, shape, outputs=outputs).count("SplitV") == copies


def test_a_concat_without_a_task_keeps_its_values_and_shares_its_memory():
    x, body = RNG.standard_normal((64, 512)).astype(np.float16), "a = Exp(x) b = Neg(x) y = Concat<axis=0>(a, b)"
    shared, copied = (session(body, x.shape, fusion=on) for on in (True, False))
    assert_same(shared.run(None, {"x": x}), copied.run(None, {"x": x}))
    assert copied.last_profile.peak_bytes - shared.last_profile.peak_bytes >= 2 * x.nbytes
    assert [task.op_type for task in shared.last_profile.tasks] == ["Exp", "Neg"]


def test_a_loop_copies_what_it_carries_into_a_concat():
    body = """first = Exp(x) n = Constant<value_int=3>()
        y = Loop(n, "", first)<body = b (int64 i, bool go, float16[16] s)
        => (bool go, float16[16] t) { a = Neg(s) j = Concat<axis=0>(s, a) l, r = Split(j) t = Sub(l, r) }>"""
    assert types(body, (16,)).count("ConcatD") == 3


HARD_SWISH = "p = Conv(x, w) s = Add(p, three) t = Clip(s, zero, six) u = Mul(t, p) y = Div(u, six)"
LATE_RESIDUAL = "p = Conv(x, w) r = Softmax(x) s = Add(p, r) y = Relu(s)"


@pytest.mark.parametrize(
    ("soc", "name", "body", "fused"),
    [
        (P3, "TbeConvDoubleInFusionPass", LATE_RESIDUAL, ["SoftmaxV2", "Conv2D"]),
        ("Ascend310B1", "TbeConvDoubleInFusionPass", LATE_RESIDUAL, ["SoftmaxV2", "Conv2D"]),
        (A2, "TbeConvFixPipeFusionPass", LATE_RESIDUAL, ["SoftmaxV2", "Conv2D"]),
        (P3, "TbeConvCommonRules0FusionPass", "p = Conv(x, w) y = Relu(p)", ["Conv2D"]),
        (P3, "TbeConvSigmoidMulQuantFusionPass", "p = Conv(x, w) s = Sigmoid(p) y = Mul(p, s)", ["Conv2D"]),
        (P3, "TbeConv2dAddClipMulDivFusionPass", HARD_SWISH, ["Conv2D"]),
        (P3, "TbeBatchMatmulElementWiseFusionPass", "p = MatMul(x, m) y = Relu(p)", ["BatchMatMulV2"]),
        (P3, "TbeEltwiseFusionPass", "p = Mul(x, c) y = Relu(p)", ["AutomaticBufferFusionOp"]),
    ],
)  # fmt: skip
def test_a_ub_fusion_goes_by_its_own_name_and_changes_no_bit(soc, name, body, fused, monkeypatch):
    x = RNG.standard_normal((2, 16, 3, 16)).astype(np.float16)
    assert types(body, x.shape, soc) == fused
    together = session(body, x.shape, soc).run(None, {"x": x})
    switch_off(monkeypatch, name)
    assert len(types(body, x.shape, soc)) > len(fused)
    assert_same(session(body, x.shape, soc).run(None, {"x": x}), together)


@pytest.mark.parametrize(("soc", "gate"), [(P3, "s = Exp(p) t = Tanh(s)"), (A2, "t = Sigmoid(p)")])
def test_a_gate_that_no_cube_pattern_has_is_one_vector_task(soc, gate):
    assert types(f"p = Conv(x, w) {gate} y = Mul(p, t)", (1, 16, 4, 4), soc) == ["Conv2D", "AutomaticBufferFusionOp"]


def test_a_residual_does_not_join_a_conv_and_its_gate():
    assert types("p = Conv(x, w) s = Sigmoid(p) g = Mul(p, s) y = Add(g, x)", (1, 16, 4, 4)) == ["Conv2D", "Add"]


def test_a_concat_takes_the_parts_of_a_split_before_the_split_does():
    body = "e = Exp(x) a, b = Split<axis=0>(e) d = Neg(b) j = Concat<axis=0>(a, b, d) y = Softmax(j)"
    assert types(body, (2, 16)) == ["Exp", "SplitV", "Neg", "SoftmaxV2"]


def test_a_gate_that_another_node_reads_stays_apart():
    body = "p = Conv(x, w) s = Sigmoid(p) z = Softmax(s) y = Mul(p, s)"
    assert types(body, (1, 16, 4, 16), outputs="y z") == ["Conv2D", "Sigmoid", "SoftmaxV2", "Mul"]


@pytest.mark.parametrize("soc", [P3, "Ascend910A"])
def test_constants_for_each_channel_are_not_expanded_and_their_nodes_still_fuse(soc):
    x = RNG.standard_normal((8, 16, 7, 7)).astype(np.float16)
    body = "n = BatchNormalization(x, k, k, k, k) r = Relu(n) y = PRelu(r, c)"
    fused, apart = session(body, x.shape, soc), session(body, x.shape, soc, fusion=False)
    np.testing.assert_allclose(fused.run(None, {"x": x})[0], apart.run(None, {"x": x})[0], atol=1e-3)
    assert (len(fused.last_profile.tasks), len(apart.last_profile.tasks)) == (1, 3)
    assert max(fused.last_profile.weight_bytes, apart.last_profile.weight_bytes) < x.nbytes / 2


def test_a_matrix_is_broadcast_by_instructions():
    (task,) = session("y = Add(x, r)", (40, 31), constants={"r": np.ones(31, np.float16)}).estimate().tasks
    assert task.fidelity == "instruction"


@pytest.mark.parametrize("side", [28, 56])
def test_a_batch_norm_and_relu_between_convs_take_three_passes(side):
    body = "p = Conv(x, w) n = BatchNormalization(p, k, k, k, k) r = Relu(n) y = Conv(r, v)"
    tasks = session(body, (32, 16, side, side), outputs="y p").estimate().tasks
    (norm,) = [task for task in tasks if task.op_type == "AutomaticBufferFusionOp"]
    least = 3 * (32 * 16 * side * side) / 128 / 8  # 128 lanes in each of 8 cores
    assert norm.fidelity == "tile" and least <= norm.pipe_cycles["V"] < 1.5 * least
