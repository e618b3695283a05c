"""Each case is rewritten for a 310P3. onnxruntime must give the same outputs, and `check` must find nothing left."""

import numpy as np
import onnx
import onnxruntime
import pytest

from ascend_sim import Device
from ascend_sim.analysis.check import check
from ascend_sim.analysis.fix import writing
from ascend_sim.analysis.fix.prospects import would_help
from ascend_sim.analysis.fix.rewriting import rewritten
from ascend_sim.graph import loading
from ascend_sim.graph.compiler import Compiler
from ascend_sim.graph.onnx.options import Options

BIG = 2**40
ATTENTION = """(float[2, 4] x, bool[2, 2] keep) => (float[2, 2] y) <float zero = {0}, float low = {LOW}> {
    t = Transpose <perm = [1, 0]> (x)  scores = MatMul(x, t)
    mask = Where(keep, zero, low)  sum = Add(scores, mask)
    p = Softmax(sum)  bad = IsNaN(p)  y = Where(bad, zero, p) }"""


def attention(low):
    return ATTENTION.replace("LOW", low)


def outputs_of(path, feed):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options).run(None, feed)


def operators_in(graph):
    bodies = [a.g for node in graph.node for a in node.attribute if a.type == a.GRAPH]
    return [node.op_type for node in graph.node] + [op for body in bodies for op in operators_in(body)]


@pytest.fixture
def fix(tmp_path):
    def fix(opset, text, *, soc="Ascend310P3", imports="", sizes=None, **given):
        model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}{imports}]> g {text}')
        onnx.save(model, source := str(tmp_path / "in.onnx"))
        random, feed = np.random.default_rng(0), {}
        for info in model.graph.input:
            dtype = onnx.helper.tensor_dtype_to_np_dtype(info.type.tensor_type.elem_type)
            shape = [dim.dim_value or 3 for dim in info.type.tensor_type.shape.dim]
            drawn = random.normal(size=shape) if dtype.kind == "f" else random.integers(0, 2, shape)
            feed[info.name] = np.asarray(given.get(info.name, drawn), dtype)
        shapes, device = {name: array.shape for name, array in feed.items()}, Device(soc)
        original = Compiler(loading.read(source), device, Options())
        before = check(original, shapes)
        flagged = {name for each in original.compile(shapes).findings for name in each.nodes}
        draft = rewritten(source, device.chip, sizes or {}, flagged | {node.name for node in before.on_aicpu})
        writing.write(draft, result := tmp_path / "out.onnx")
        onnx.checker.check_model(fixed := onnx.load(result), full_check=True)
        for ports in "input", "output":
            assert [p.name for p in getattr(fixed.graph, ports)] == [p.name for p in getattr(model.graph, ports)]
        for got, wanted in zip(outputs_of(str(result), feed), outputs_of(source, feed), strict=True):
            assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
            if wanted.dtype.kind == "f":
                np.testing.assert_allclose(got, wanted, 1e-4, 1e-5)
            else:
                np.testing.assert_array_equal(got, wanted)
        draft.model, draft.ops, draft.before = fixed, operators_in(fixed.graph), before
        draft.after = check(Compiler(loading.read(result), device, Options()), shapes)
        return draft

    return fix


CASES = {
    "reductions": (21, """(float[2, 3] x) => (float[2, 1] y, float[3] z) <int64[1] a = {-1}, int64[1] b = {0}> {
        y = ReduceL2(x, a)  z = ReduceMean <keepdims = 0> (x, b) }"""),
    "uneven split": (18, """(float[2, n] x) => (float[2, ?] y, float[2, ?] z) {
        y, z = Split <axis = 1, num_outputs = 2> (x) }"""),
    "gelu": (20, '(float[8] x) => (float[8] y) { h = Gelu(x)  y = Gelu <approximate = "tanh"> (h) }'),
    "group norm": (21, """(float[1, 4, 3] x, float[4] s, float[4] b) => (float[1, 4, 3] y) {
        y = GroupNormalization <num_groups = 2> (x, s, b) }"""),
    "rms norm": (23, "(float[n, 4] x, float[4] s) => (float[n, 4] y) { y = RMSNormalization(x, s) }"),
    "rotary": (23, """(float[1, 2, n, 4] x, float[1, n, 2] c, float[1, n, 2] s) => (float[1, 2, n, 4] y) {
        y = RotaryEmbedding(x, c, s) }"""),
    "attention": (23, """(float[1, 4, n, 8] q, float[1, 2, n, 8] k, float[1, 2, n, 8] v) => (float[1, 4, n, 8] y) {
        y = Attention <is_causal = 1> (q, k, v) }"""),
    "function body": (18, "(float[4, 6] x) => (float[2, 8] y) <int64[2] s = {2, 8}> { y = CenterCropPad(x, s) }"),
    "grid sample": (20, "(float[1, 1, 3, 3] x, float[1, 2, 2, 2] g) => (float[1, 1, 2, 2] y) { y = GridSample(x, g) }"),
    "too old": (7, "(float[2, 3] x) => (float[2, 3] y) { y = Relu(x) }"),
    "upsample": (9, """(float[1, 1, 2, 2] x) => (float[1, 1, 4, 4] y) <float[4] s = {1, 1, 2, 2}> {
        c = Clip <min = -0.5> (x)  y = Upsample <mode = "linear"> (c, s) }"""),
    "old softmax": (11, "(float[2, 3, 4] x) => (float[2, 3, 4] y) { y = Softmax(x) }"),
    "nms": (17, """(float[1, 5, 4] b, float[1, 1, 5] s) => (int64[?, 3] y) <int64[1] k = {4}, float[1] t = {0.5}> {
        y = NonMaxSuppression(b, s, k, t) }"""),
    "bare nodes": (17, """(float[1, 1, 4, 4] x, float[1, 1, 2, 2] w) => (float[3, 3, 1, 1] y) {
        c = Conv(x, w)  t = Transpose(c)  y = Clip(t) }"""),
    "last index": (17, """(float[3, 4] x) => (int64[3, 1] y) {
        s = Sign(x)  y = ArgMax <axis = 1, select_last_index = 1> (s) }"""),
    "batch dims": (17, "(float[2, 3, 4] x, int64[2, 1] i) => (float[2, 4] y) { y = GatherND <batch_dims = 1> (x, i) }"),
    "selu and gemm": (17, """(float[3, 3] x) => (float[3, 3] y) {
        s = Selu <alpha = 2.0> (x)  y = Gemm <alpha = 0.5> (s, x) }"""),
    "same lower": (17, """(float[1, 1, 5, 5] x) => (float[1, 1, 5, 5] y) {
        y = MaxPool <kernel_shape = [2, 2], auto_pad = "SAME_LOWER"> (x) }"""),
    "pad": (19, """(float[2, 4] x) => (float[2, 7] y) <int64[2] p = {1, 2}, int64[1] a = {-1}> {
        y = Pad <mode = "wrap"> (x, p, "", a) }"""),
    "nearest": (18, """(float[1, 2, 5] x) => (float[1, 2, 8] y) <int64[1] s = {8}> {
        y = Resize <axes = [2]> (x, "", "", s) }"""),
    "value_floats": (17, "(float[2] x) => (float[2] y) { c = Constant <value_floats = [1.0, 2.0]> ()  y = Add(x, c) }"),
    "branches": (20, """(float[4] x, bool c) => (float[4] y) <float[4] w = {1, 2, 3, 4}> {
        y = If(c) <then_branch = a () => (float[4] r) { h = Gelu(x)  r = Mul(h, w) },
                   else_branch = b () => (float[4] r) { r = Identity(w) }> }"""),
    "loop": (17, """(float[2] x) => (float[2] y, float[3, 2] all) <int64 n = {3}, bool on = {1}> {
        y, all = Loop(n, on, x) <body = b (int64 i, bool c, float[2] s) => (bool d, float[2] t, float[2] u) {
            d = Identity(c)  f = Cast <to = 1> (i)  t = Add(s, f)  u = Mul(t, x) }> }"""),
    "scan": (17, """(float[2] s, float[3, 2] x) => (float[2] y, float[3, 2] all) {
        y, all = Scan(s, x) <num_scan_inputs = 1, scan_input_directions = [1],
            body = b (float[2] a, float[2] row) => (float[2] t, float[2] u) { t = Add(a, row)  u = Neg(t) }> }"""),
    "sequence": (17, """(float[4, 2] x) => (float[2] y, float[5, 2] z) <int64 at = {-2}> {
        s = SplitToSequence <keepdims = 0> (x)  y = SequenceAt(s, at)  t = SequenceInsert(s, y, at)
        z = ConcatFromSequence <axis = 0, new_axis = 1> (t) }"""),
    "bool maximum": (20, "(bool[4] a, bool[4] b) => (bool[1] y) { c = Xor(a, b)  y = ReduceMax(c) }"),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_a_model_converts_and_stays_on_the_ai_core(fix, name):
    found = fix(*CASES[name])
    assert would_help(found.before)
    assert not (found.after.blockers or found.after.on_aicpu or would_help(found.after))
    assert not [note for note in found.after.notes if "converter" in note]


def test_functions_are_inlined_and_their_imports_dropped(fix):
    text = """(float[4] x) => (float[4] y) { y = my.F(x) }
        <domain: "my", opset_import: ["": 20]> F (a) => (b) { b = Gelu(a) }"""
    found = fix(20, text, imports=', "my": 1, "ai.onnx.ml": 3')
    assert [(each.domain, each.version) for each in found.model.opset_import] == [("", 17)]
    assert (found.model.ir_version, list(found.model.functions), found.after.blockers) == (8, [], [])


def test_the_fused_operators_of_onnxruntime_are_expanded(fix):
    text = """(float[1, 2, 4] x, float[4] s, float[4] b) => (float[1, 2, 2] y) { g = com.microsoft.BiasGelu(x, b)
        n = com.microsoft.SkipLayerNormalization(g, x, s, b, s)
        y = com.microsoft.FusedMatMul <transB = 1, alpha = 0.5> (n, x) }"""
    assert fix(17, text, imports=', "com.microsoft": 1').after.blockers == []


def test_expansions_are_in_the_form_that_the_converter_fuses(fix):
    text = "(float[2, 16] x, float[16] s) => (float[2, 16] y) { h = Gelu(x)  y = RMSNormalization(h, s) }"
    assert {"Gelu", "RmsNorm"} <= {task.op_type for task in fix(23, text, soc="Ascend910B4").after.profile.tasks}


def test_a_node_with_no_older_form_keeps_the_opset_and_is_named(fix):
    text = """(float[1, 1, 5] x) => (float[1, 1, 3] y) { h = Gelu(x)
        [pool] y = AveragePool <kernel_shape = [2], dilations = [2]> (h) }"""
    found = fix(20, text)
    assert found.model.opset_import[0].version == 20
    assert [(cause.split(" has ")[0], nodes) for cause, nodes in found.obstacles.items()] == [
        ("AveragePool with dilations=[2]", ["pool"])
    ]


def test_an_operator_of_opset_18_alone_raises_the_choice(fix):
    text = "(int32[2] a, float[2] x) => (int32[2] y, float[1] z) { y = BitwiseAnd(a, a)  z = ReduceL2(x) }"
    found = fix(21, text)
    assert (found.model.opset_import[0].version, found.after.blockers) == (18, [])


def test_a_finite_mask_needs_no_guard_even_in_a_row_that_is_all_masked(fix):
    found = fix(17, attention("-3.4028234e38"), keep=[[1, 0], [0, 0]])
    assert "IsNaN" not in found.ops and "Equal" not in found.ops
    assert found.assumptions == ["The scores of attention are finite before the mask is added"]


@pytest.mark.parametrize(
    "text", [attention("-inf"), attention("-3e38").replace("p = Softmax(sum)", "s = Add(sum, mask) p = Softmax(s)")]
)
def test_a_guard_that_a_row_may_need_stays_but_leaves_the_aicpu(fix, text):
    found = fix(17, text, keep=[[1, 0], [0, 0]])
    assert found.ops[-3:] == ["Softmax", "Equal", "Where"]
    assert not (found.assumptions or found.after.on_aicpu)


def test_a_mask_that_is_the_bias_of_a_gemm_keeps_the_guard(fix):
    found = fix(17, attention("-inf").replace("Add(scores, mask)", "Gemm(x, t, mask)"), keep=[[1, 0], [0, 0]])
    assert found.ops[-3:] == ["Softmax", "Equal", "Where"]


def test_an_integer_that_float32_rounds_up_may_not_fit_again(fix):
    text = "(int32[1] a) => (int64[1] y) { f = Cast <to = 1> (a)  i = Cast <to = 7> (f)  y = Sign(i) }"
    assert fix(17, text, a=[2**31 - 1]).ops == ["Cast", "Cast", "Sign"]


@pytest.mark.parametrize(("last", "is_removed"), [("0", True), ("-inf", False)])
def test_a_constant_mask_is_judged_by_its_rows(fix, last, is_removed):
    text = attention("0").replace(
        "Where(keep, zero, low)", f"Constant <value = float[2, 2] {{0, -inf, -inf, {last}}}> ()"
    )
    assert ("Where" not in fix(17, text).ops) == is_removed


def test_a_chip_with_the_kernel_keeps_the_guard(fix):
    assert "IsNaN" in fix(17, attention("-1e4"), soc="Ascend910B4").ops


def test_integers_that_fit_are_computed_in_int32(fix):
    text = """(float[2, 9] x) => (int64[2, 3] y) <int64[1] k = {3}, int64 two = {2}> {
        v, i = TopK(x, k)  d = Div(i, two)  y = Mod(d, two) }"""
    found = fix(17, text)
    assert (len(found.before.on_aicpu), found.after.on_aicpu, found.assumptions) == (2, [], [])
    assert found.ops.count("Cast") == 2


@pytest.mark.parametrize("source", ["Identity(a)", "Mul(i, big)"])
def test_integers_that_may_not_fit_are_left(fix, source):
    text = f"""(int64[1] a, float[9] x) => (int64[1] y) <int64 two = {{2}}, int64 big = {{{BIG}}}> {{
        i = ArgMax(x)  s = {source}  [halve] y = Div(s, two) }}"""
    found = fix(17, text, a=[BIG])
    assert [node.name for node in found.after.on_aicpu] == ["halve"]
    assert "fit" in found.declined["halve"]


def test_any_int64_can_be_expanded_and_negated_on_the_ai_core(fix):
    text = "(int64[1, 2] a) => (int64[3, 2] y) <int64[2] s = {3, 1}> { n = Neg(a)  y = Expand(n, s) }"
    assert fix(17, text, a=[[BIG, -BIG]]).after.on_aicpu == []


@pytest.mark.parametrize("op_type", ["ArgMax", "ArgMin"])
def test_the_extreme_of_any_integers_is_found_on_the_ai_core(fix, op_type):
    text = f"(int64[5] a) => (int64[1] y) {{ y = {op_type}(a) }}"
    assert fix(17, text, a=[BIG + 1, BIG, BIG + 2, BIG + 2, BIG]).after.on_aicpu == []


def test_a_mask_is_assumed_to_be_zeros_and_ones(fix):
    found = fix(17, "(int64[2, 5] attention_mask) => (int64[2, 5] y) <int64 a = {1}> { y = CumSum(attention_mask, a) }")
    assert (found.after.on_aicpu, found.assumptions) == ([], ["The input attention_mask holds only 0 and 1"])


RESHAPED = """(float[n, 4] x, float[n] b) => (float[4, n] y, int64[2] shape) <int64[2] order = {1, 0}> <STALE> {
    r = Relu(x)  shape = Shape(r)  turned = Gather(shape, order)  t = Reshape(r, turned)  y = Add(t, b) }"""


def test_frozen_shapes_fold_and_reach_every_port(fix):
    found = fix(17, RESHAPED.replace("<STALE>", ""), sizes={"x": (3, 4)})
    ports = [*found.model.graph.input, *found.model.graph.output]
    assert [[dim.dim_value for dim in p.type.tensor_type.shape.dim] for p in ports] == [[3, 4], [3], [4, 3], [2]]
    assert found.ops == ["Relu", "Reshape", "Add", "Identity"]


def test_a_name_with_two_sizes_freezes_no_other_input(fix):
    text = "(float[n, n] x, float[n] b) => (float[n, n] y, float[n] z) { y = Relu(x)  z = Relu(b) }"
    found = fix(17, text, sizes={"x": (2, 5)}, x=np.ones((2, 5)), b=np.ones(2))
    assert list(found.changes) == ["Froze the shapes x:2,5"]


def test_a_missing_score_threshold_is_an_assumption(fix):
    assert "NonMaxSuppression" in fix(*CASES["nms"]).assumptions[0]


def test_a_stale_declared_size_is_not_folded(fix):
    assert "Shape" in fix(17, RESHAPED.replace("> <STALE>", ", float[3, 4] r>")).ops
