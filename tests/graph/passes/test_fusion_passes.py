"""Each graph fusion on a few lines of ONNX text, before and after."""

import re

import numpy as np
import pytest
from support.graph import A2, P3, by_onnxruntime
from support.passes import after, parsed, switch_off

import ascend_sim as sim
from ascend_sim.analysis.compare import compare
from ascend_sim.graph.compiler import Compiler
from ascend_sim.graph.onnx.importer import import_model
from ascend_sim.graph.onnx.options import Options
from ascend_sim.graph.passes import fusions

RNG = np.random.default_rng(0)
SHAPES = {"w": (4, 4, 3, 3), "half_w": (4, 2, 3, 3), "b": 4, "c": (4, 1, 1), "row": 6, "m": (6, 6), "column": (6, 1)}
CONSTANTS = {name: RNG.uniform(0.5, 1, shape).astype(np.float32) for name, shape in SHAPES.items()}
CONSTANTS |= {name: np.float32(value) for name, value in {
    "one": 1, "two": 2, "also_two": 2, "three": 3, "half": 0.5, "eps": 0.0625, "root": 2**0.5, "cubic": 0.044715,
    "slope": (2 / np.pi) ** 0.5, "lowest": -np.inf,
}.items()}  # fmt: skip
CONSTANTS |= {"ring": np.int64([0, 0, 1, 1] * 2), "wide": np.int64([0, 0, 3, 0] * 2), "yes": np.True_}
CONSTANTS |= {"crop": np.int64([0, 0, -1, 1, 0, 0, 1, 1]), "images": np.int64([1, 0, 1, 1] * 2)}
HEAD = "g (float[1,4,6,6] x, float[1,4,6,6] z) => (float[?,?,?,?] y)"
RMS = "p = Pow(x, two) v = ReduceMean<axes=[-1]>(p) e = Add(v, eps) r = Sqrt(e)"
RMS_NORM = "y = RMSNormalization<axis=-1, epsilon=0.0625>(x, row)"
GELU = "y = Gelu<approximate='tanh'>(x)"

REWRITTEN = [
    ("remove_dropout", "d, mask = Dropout(x, half) y = Relu(d)", "y = Relu(x)"),
    ("cancel_transposes", "t = Transpose<perm=[0,2,3,1]>(x) u = Transpose<perm=[0,3,1,2]>(t) y = Relu(u)",
     "y = Relu(x)"),
    ("fold_pad_into_conv", "p = Pad(x, ring) y = Conv<pads=[0,1,1,0]>(p, w)", "y = Conv<pads=[1, 2, 2, 1]>(x, w)"),
    ("fold_pad_into_conv", 'p = Pad(x, ring) y = Conv<auto_pad="VALID">(p, w)', "y = Conv<pads=[1, 1, 1, 1]>(x, w)"),
    ("fold_pad_into_average_pool", "p = Pad(x, ring) y = AveragePool<kernel_shape=[3,3]>(p)",
     "y = AveragePool<count_include_pad=1, kernel_shape=[3, 3], pads=[1, 1, 1, 1]>(x)"),
    ("fold_pad_into_max_pool", "p = Pad(x, ring, lowest) y = MaxPool<kernel_shape=[2,2]>(p)",
     "y = MaxPool<kernel_shape=[2, 2], pads=[1, 1, 1, 1]>(x)"),
    ("fold_pad_into_max_pool", "r = Relu(x) p = Pad(r, ring) y = MaxPool<kernel_shape=[2,2]>(p)",
     "r = Relu(x); y = MaxPool<kernel_shape=[2, 2], pads=[1, 1, 1, 1]>(r)"),
    ("fold_bias_into_conv", "[n] a = Conv(x, w) y = Add(c, a)", "y = Conv(x, w, n/bias)"),
    ("fold_batch_norm_into_conv", "[n] a = Conv(x, w) y = BatchNormalization(a, b, b, b, b)", "y = Conv(x, w, n/bias)"),
    ("fold_batch_norm_into_conv_transpose", "[n] a = ConvTranspose(x, w, b) y = BatchNormalization(a, b, b, b, b)",
     "y = ConvTranspose(x, w, n/bias)"),
    ("fold_mul_into_conv", "[n] a = Conv(x, w, b) y = Mul(a, three)", "y = Conv(x, w, n/bias)"),
    ("fold_add_into_conv", "[n] a = Conv(x, w, b) y = Add(a, c)", "y = Conv(x, w, n/bias)"),
    ("fold_batch_norm_statistics", "[n] a = BatchNormalization(x, b, b, b, b) s = Mul(a, c) y = Add(s, row)",
     "s = BatchNormalization(x, n/factor, n/offset); y = Add(s, row)"),
    ("fuse_layer_norm", "u = ReduceMean<axes=[3]>(x) d = Sub(x, u) p = Pow(d, two) v = ReduceMean<axes=[3]>(p) "
     "e = Add(v, eps) r = Sqrt(e) y = Div(d, r)", "y = LayerNormalization<axis=-1, epsilon=0.0625>(x, ones)"),
    ("fuse_rms_norm", f"{RMS} n = Div(x, r) y = Mul(row, n)", RMS_NORM),
    ("fuse_rms_norm", f"{RMS} i = Div(one, r) n = Mul(x, i) y = Mul(row, n)", RMS_NORM),
    ("fuse_rms_norm", f"{RMS.replace('Pow(x, two)', 'Mul(x, x)')} i = Reciprocal(r) n = Mul(i, x) y = Mul(n, row)",
     RMS_NORM),
    ("fuse_rms_norm", f"{RMS} n = Div(x, r) y = Mul(n, column)",
     "n = RMSNormalization<axis=-1, epsilon=0.0625>(x, ones); y = Mul(n, column)"),
    ("fuse_gelu", "d = Div(x, root) e = Erf(d) a = Add(e, one) p = Mul(x, a) y = Mul(p, half)", GELU),
    ("fuse_tanh_gelu", "h = Mul(x, half) p = Pow(x, three) q = Mul(p, cubic) s = Add(x, q) u = Mul(s, slope) "
     "t = Tanh(u) a = Add(t, one) y = Mul(h, a)", GELU),
    ("fuse_mish", "s = Softplus(x) t = Tanh(s) y = Mul(t, x)", "y = Mish(x)"),
    ("fold_bias_into_matmul", "p = MatMul(x, m) y = Add(row, p)", "y = MatMul(x, m, row)"),
    ("fold_transpose_into_matmul", "t = Transpose<perm=[0,1,3,2]>(z) y = MatMul(x, t)", "y = MatMul<transB=1>(x, z)"),
    ("fold_transpose_into_matmul", "t = Transpose<perm=[0,1,3,2]>(x) p = MatMul(t, m) y = Add(p, row)",
     "y = MatMul<transA=1>(x, m, row)"),
    ("fuse_add_layer_norm", "s = Add(x, z) y = LayerNormalization<epsilon=0.5>(s, row, row)",
     "y = AddLayerNorm<epsilon=0.5>(x, z, row, row)"),
    ("fuse_add_layer_norm", "s = Add(x, z) r = Relu(s) n = LayerNormalization<epsilon=0.5>(s, row) y = Sub(n, r)",
     "n, s = AddLayerNorm<epsilon=0.5>(x, z, row); r = Relu(s); y = Sub(n, r)"),
    ("fuse_add_rms_norm", f"s = Add(x, z) {RMS.replace('(x', '(s')} n = Div(s, r) o = Mul(n, row) y = Sub(o, s)",
     "o, s = AddRmsNorm<epsilon=0.0625>(x, z, row); y = Sub(o, s)"),
    ("share_common_subexpressions", "a = Mul(x, two) d = Mul(x, also_two) e = Exp(a) f = Exp(d) y = Add(e, f)",
     "a = Mul(x, two); e = Exp(a); y = Add(e, e)"),
]  # fmt: skip
LEFT_ALONE = [
    "s = Softplus(x) t = Tanh(s) y = Mul(t, z)",
    "y = Dropout(x, half, yes)",
    "d, mask = Dropout(x) y = Where(mask, d, z)",
    "t = Transpose<perm=[0,2,3,1]>(x) y = Transpose<perm=[0,2,3,1]>(t)",
    "p = Pad(x, ring, one) y = Conv(p, w)",
    'p = Pad<mode="reflect">(x, ring) y = Conv(p, w)',
    "p = Pad(x, wide) y = Conv(p, w)",
    "p = Pad(x, crop) y = Conv(p, w)",
    "p = Pad(x, images) y = Conv(p, w)",
    'p = Pad(x, ring) y = Conv<auto_pad="SAME_UPPER">(p, w)',
    "p = Pad(x, ring) y = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>(p)",
    "p = Pad(x, ring) y = AveragePool<kernel_shape=[3,3], strides=[2,2], ceil_mode=1>(p)",
    "p = Pad(x, ring) y = MaxPool<kernel_shape=[2,2]>(p)",
    "p = Pad(x, ring, lowest) y = MaxPool<kernel_shape=[1,1]>(p)",
    "a = Conv(x, w) y = Add(a, b)",  # as long as the channels, but along the width
    "a = Conv(x, z) y = Mul(a, two)",
    f"{RMS} y = Div(x, r)",
    f"{RMS} n = Div(z, r) y = Mul(n, row)",
    f"{RMS} n = Div(r, x) y = Mul(n, row)",
    f"{RMS} i = Div(two, r) n = Mul(x, i) y = Mul(n, row)",
    "t = Transpose<perm=[1,0,3,2]>(z) y = MatMul(x, t)",
    "t = Transpose<perm=[0,1,3,2]>(z) y = MatMul(row, t)",
    "s = Add(x, row) y = LayerNormalization(s, row)",
    "s = Add(x, z) y = LayerNormalization<axis=2>(s, m)",
    "s = Add(x, z) t = ReduceMax<axes=[0,1,2], keepdims=0>(s) y = LayerNormalization(s, t)",
    "a = Mul(x, two) d = Mul(x, three) y = Add(a, d)",
    "a = RandomUniformLike(x) d = RandomUniformLike(x) y = Add(a, d)",
]


def nodes(pass_name, body, head=HEAD, constants=CONSTANTS, soc=A2, **options):
    lines = after(pass_name, f"{head} {{ {body} }}", constants, soc=soc, **options)
    return re.sub(r"\w+\[[\d,?]*\] (?=\w)", "", "; ".join(lines))


def test_every_pass_has_a_case():
    assert {case[0] for case in REWRITTEN} == {each.name for each in fusions.PASSES}


@pytest.mark.parametrize(("pass_name", "before", "expected"), REWRITTEN)
def test_a_pass_rewrites_its_pattern_unless_it_is_switched_off(pass_name, before, expected, monkeypatch):
    assert nodes(pass_name, before) == expected
    switch_off(monkeypatch, next(each.vendor_name for each in fusions.PASSES if each.name == pass_name))
    assert nodes(pass_name, before) != expected


@pytest.mark.parametrize(("pass_name", "before"), [case[:2] for case in REWRITTEN])
def test_compare_follows_the_values_inside_a_fusion(pass_name, before):
    proto = parsed(f"{HEAD} {{ {before} }}", CONSTANTS)
    feeds = {name: RNG.standard_normal((1, 4, 6, 6), np.float32) for name in "xz"}
    (result,), (wanted,) = sim.InferenceSession(proto, A2).run(None, feeds), by_onnxruntime(proto, feeds)
    np.testing.assert_allclose(result, wanted, atol=3e-3 * abs(wanted).max())
    compiler = Compiler(import_model(proto), sim.Device(A2), Options())
    reported = compare(compiler, feeds, 0.01, max_runs=0).nodes
    assert reported and not any(entry.deviation.relative_error > 0.01 for entry in reported)
    if pass_name.startswith(("fold", "fuse")):
        assert sorted(entry.node.op_type for entry in reported) == sorted(node.op_type for node in proto.graph.node)


@pytest.mark.parametrize("body", LEFT_ALONE)
def test_a_near_miss_is_left_alone(body):
    assert nodes(fusions.PASSES[-1].name, body) == nodes("widen", body)


def test_a_conv_transpose_with_groups_keeps_its_batch_norm():
    body = "a = ConvTranspose<group=2>(x, half_w) [n] y = BatchNormalization(a, b, b, b, b)"
    assert nodes("fold_batch_norm_statistics", body).endswith("y = BatchNormalization(a, n/factor, n/offset)")


def test_a_gemm_flips_its_own_flag():
    head, body = "g (float[6,6] x) => (float[6,6] y)", "t = Transpose(x) y = Gemm<transA=1, transB=1>(t, m)"
    assert nodes("fold_transpose_into_matmul", body, head) == "y = Gemm<transA=0, transB=1>(x, m)"


@pytest.mark.parametrize(
    ("divided", "tail", "expected"),
    [
        ("f", "h = Cast<to=10>(n) y = Mul(h, narrow)", "y = RMSNormalization<axis=-1, epsilon=0.0625>(x, narrow)"),
        ("again", "h = Cast<to=10>(n) y = Mul(h, narrow)", "y = RMSNormalization<axis=-1, epsilon=0.0625>(x, narrow)"),
        ("f", "s = Mul(n, row) y = Cast<to=10>(s)",
         "f = Cast<to=1>(x); s = RMSNormalization<axis=-1, epsilon=0.0625>(f, row); y = Cast<to=10>(s)"),
    ],
    ids=["llama", "t5", "gemma"],
)  # fmt: skip
def test_a_half_float_rms_norm_takes_in_the_casts_around_its_statistics(divided, tail, expected):
    body = f"f = Cast<to=1>(x) again = Cast<to=1>(x) {RMS.replace('(x', '(f')} n = Div({divided}, r) {tail}"
    head, constants = "g (float16[2,6] x) => (float16[2,6] y)", CONSTANTS | {"narrow": np.ones(6, np.float16)}
    assert nodes("fuse_rms_norm", body, head, constants) == expected


@pytest.mark.parametrize("soc", [A2, P3])
def test_an_rms_norm_is_one_task_and_does_not_overflow(soc):
    text = f"g (float[2,16] x) => (float[2,16] y) {{ {RMS} n = Div(x, r) y = Mul(n, ramp) }}"
    session = sim.InferenceSession(parsed(text, CONSTANTS | {"ramp": np.arange(16, dtype=np.float32)}), soc)
    (y,) = session.run(None, {"x": np.full((2, 16), 300, np.float32)})
    np.testing.assert_allclose(y, [range(16)] * 2, rtol=2e-3)
    assert [task.op_type for task in session.last_profile.tasks] == ["Cast", "RmsNorm", "Cast"]


@pytest.mark.parametrize(
    ("soc", "first", "fuses"),
    [(A2, "MatMul(x, m)", True), (P3, "MatMul(x, m)", False), (P3, "Relu(x)", True), ("Ascend910A", "Relu(x)", False)],
)
def test_an_add_joins_its_norm_where_the_chip_has_the_kernel_and_no_product_takes_it(soc, first, fuses):
    body = f"p = {first} s = Add(p, z) y = LayerNormalization(s, row)"
    assert ("AddLayerNorm" in nodes("fuse_add_layer_norm", body, soc=soc)) == fuses


@pytest.mark.parametrize("soc", [A2, P3])
@pytest.mark.parametrize(
    ("element", "shape"),
    [("double", (2, 6)), ("float", (0, 6)), ("float", (6,)), ("float", (1,) * 8 + (6,)), ("float", (2, 70_001))],
)
def test_an_add_and_a_norm_run_whatever_the_fused_kernel_takes(soc, element, shape):
    kind = f"{element}[{','.join(map(str, shape))}]"
    x = RNG.standard_normal(shape).astype(np.float64 if element == "double" else np.float32)
    text = f"g ({kind} x) => ({kind} y) {{ s = Add(x, x) y = LayerNormalization(s, k) }}"
    proto = parsed(text, {"k": np.ones(shape[-1], x.dtype)})
    (y,) = sim.InferenceSession(proto, soc, precision_mode="origin").run(None, {"x": x})
    centred = 2 * (x - x.mean(-1, keepdims=True))
    np.testing.assert_allclose(y, centred / np.sqrt((centred**2).mean(-1, keepdims=True) + 1e-5), atol=1e-4)
