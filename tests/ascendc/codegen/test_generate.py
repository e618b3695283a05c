"""Generated Ascend C, compiled and run. All the kernels are built as one file."""

import itertools
import re
import subprocess
import sys

import numpy as np
import pytest
from onnx import TensorProto, helper
from support import ROOT, casts
from support.cli import call
from support.graph import A5, assert_same, model, node

import ascend_sim as sim
from ascend_sim import ascendc, dtypes, micro
from ascend_sim.ascendc.codegen.generators import GENERATORS

PAGE = (ROOT / "docs" / "codegen.md").read_text("utf-8")
FLOATS = {"float32": "float", "float16": "half", "bfloat16": "bfloat16_t"}
INTEGERS = {f"{sign}int{bits}": f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)}
SPELLED = {**FLOATS, **INTEGERS, "bool": "uint8_t"}
NAMED = [pair for pair in itertools.permutations(SPELLED, 2) if micro.cast_trait_name(*pair) != "cast_trait_none"]
COUNT = 9001
RNG = np.random.default_rng(6)
CASES = {}


def host(name):
    return dtypes.of(name).numpy


def cast(source, result, to):
    return node("Cast", source, result, to=helper.np_dtype_to_tensor_dtype(host(to)))


def normal(dtype, scale=3):
    return (scale * RNG.normal(size=COUNT)).astype(host(dtype))


def case(name, nodes, feeds, outputs=None, constants=None, opset=18):
    """Every node's result is an output, unless some are named."""
    proto = model(nodes, feeds, outputs or ",".join(each.output[0] for each in nodes), constants, opset)
    proto.graph.name = name
    CASES[name] = proto, feeds


def patterns(name):
    """Boundaries and random bits."""
    return RNG.random(COUNT) < 0.5 if name == "bool" else casts.inputs(name).view(host(name))


def is_routed(src, dst):
    if src in FLOATS and dst in ("uint16", "uint32"):
        return False
    return "uint64" not in (src, dst) or bool({src, dst} & {"int64", "bool"})


for src, dst in NAMED:
    case(f"{src}_to_{dst}", [cast("x", "y", dst)], {"x": patterns(src)})

# The other pairs, with the 64-bit results apart, since they widen every lane.
OTHERS = {}
for src, is_wide in itertools.product(SPELLED, (False, True)):
    others = [dst for dst in SPELLED if dst != src and (src, dst) not in NAMED and is_routed(src, dst)]
    if chosen := [dst for dst in others if dst.endswith("64") == is_wide]:
        case(name := f"from_{src}_{is_wide:d}", [cast("x", dst, dst) for dst in chosen], {"x": patterns(src)})
        OTHERS[name] = src, chosen

# The operator, its inputs, its attributes and its meaning. `p` is positive, `k` is 1.5, `m` is -2 and `c` is a bool.
MEANINGS = [
    ("Identity", "a", {}, lambda a: a), ("Abs", "a", {}, np.abs), ("Neg", "a", {}, np.negative),
    ("Relu", "a", {}, lambda a: np.maximum(a, 0)), ("Exp", "a", {}, np.exp), ("Log", "p", {}, np.log),
    ("Sqrt", "p", {}, np.sqrt), ("Reciprocal", "p", {}, np.reciprocal), ("Floor", "a", {}, np.floor),
    ("Ceil", "a", {}, np.ceil), ("Round", "a", {}, np.rint), ("IsNaN", "a", {}, np.isnan),
    ("Sigmoid", "a", {}, lambda a: 1 / (1 + np.exp(-a))), ("Softsign", "a", {}, lambda a: a / (1 + abs(a))),
    ("LeakyRelu", "a", {}, lambda a: np.where(a < 0, a / 100, a)),
    ("LeakyRelu", "a", {"alpha": 0.25}, lambda a: np.where(a < 0, a / 4, a)),
    ("ThresholdedRelu", "a", {}, lambda a: np.where(a > 1, a, 0)),
    ("HardSigmoid", "a", {}, lambda a: np.clip(a / 5 + 0.5, 0, 1)),
    ("HardSwish", "a", {}, lambda a: a * np.clip(a / 6 + 0.5, 0, 1)),
    ("Clip", "a,m,k", {}, np.clip), ("Clip", "a,,k", {}, np.minimum), ("Clip", "a,m", {}, np.maximum),
    ("Sum", "p,k,p", {}, lambda *terms: sum(terms)), ("Not", "c", {}, np.logical_not),
    *(("PRelu", inputs, {}, lambda a, b: np.where(a < 0, a * b, a)) for inputs in ("a,p", "a,k")),
    *(("Where", inputs, {}, np.where) for inputs in ("c,a,p", "c,k,m", "yes,a,p", "c,d,yes")),
    *((op, inputs, {}, meaning) for inputs in ("c,d", "c,yes", "no,c") for op, meaning in (
        ("And", np.logical_and), ("Or", np.logical_or), ("Xor", np.logical_xor), ("Equal", np.equal))),
    *((op, inputs, {}, meaning) for inputs in ("a,p", "a,k", "m,p") for op, meaning in (
        ("Add", np.add), ("Sub", np.subtract), ("Mul", np.multiply), ("Div", np.divide), ("Max", np.maximum),
        ("Min", np.minimum), ("Equal", np.equal), ("Less", np.less), ("LessOrEqual", np.less_equal),
        ("Greater", np.greater), ("GreaterOrEqual", np.greater_equal))),
    *((op, "k,a", {}, meaning) for op, meaning in (("Less", np.less), ("GreaterOrEqual", np.greater_equal))),
]  # fmt: skip


def operands(dtype):
    a = np.concatenate([[np.nan, np.inf, -np.inf, -0.0, 1.5, 2.5, -2], normal("float64", 2)[7:]]).astype(dtype)
    feeds = {"a": a, "p": (abs(normal("float64")) + 0.5).astype(dtype), "c": normal(dtype) > 0, "d": normal(dtype) > 0}
    return feeds, {"k": np.array(1.5, dtype), "m": np.array([-2], dtype), "yes": np.True_, "no": np.False_}


OPERANDS = {dtype: operands(dtype) for dtype in ("float32", "float16")}
for dtype, (feeds, constants) in OPERANDS.items():
    nodes = [node(op, inputs, f"r{at}", **attributes) for at, (op, inputs, attributes, _) in enumerate(MEANINGS)]
    case(f"operators_{dtype}", nodes, feeds, None, constants)

case(
    "mixed",
    [
        cast("q", "wide", "float32"), node("Constant", "", "half", value_float=0.5), node("Neg", "half", "minus"),
        node("Mul", "wide,minus", "scaled"), cast("h", "other", "float32"), node("Add", "scaled,other", "sum"),
        node("Mul", "sum,sum", "square"), node("Greater", "sum,other", "above"), node("Where", "above,sum,square", "w"),
        cast("w", "whole", "int64"), node("Add", "whole,ids", "moved"), node("Div", "moved,three", "third"),
        cast("third", "low", "int8"), node("Max", "low,q", "y"), cast("square", "brain", "bfloat16"),
        node("Mul", "brain,tenth", "z"), node("Softmax", "sum", "unread"),
    ],
    {"q": normal("int8", 30), "h": normal("float16"), "ids": normal("int64", 2**50), "spare": normal("float64")},
    "y,z,third,above,h,y", {"three": np.int64(3), "tenth": np.array(0.1, host("bfloat16"))},
)  # fmt: skip

EXTREMES = [
    np.array(number, host(dtype))
    for dtype, numbers in {
        "float32": (np.inf, -np.inf, np.nan, -0.0, 1e-45, 3.4028235e38, 16777216, 0.1), "float16": (65504, 6e-8, 0.1),
        "bfloat16": (-np.inf, 0.1), "int64": (-(2**63), 2**63 - 1), "uint64": (2**64 - 1,), "int32": (-(2**31),),
        "uint32": (2**32 - 1,), "int8": (-128,),
    }.items()
    for number in numbers
]  # fmt: skip
case(
    "literals", [node("Where", f"c,k{at},k{at}", f"y{at}") for at in range(len(EXTREMES))],
    {"c": patterns("bool")}, None, {f"k{at}": number for at, number in enumerate(EXTREMES)},
)  # fmt: skip

ODD_NAMES = ["/net/layer.0:out", "net_layer_0_out", "0", "float", "mask", "count", "NAN", "张量", "a\nb */ \\", "__x__"]
odd = [node("Add", f"{a},{ODD_NAMES[0]}", b) for a, b in itertools.pairwise(ODD_NAMES)]
for each, name in zip(odd, itertools.cycle(["two\nlines\r", "ends in \\", "*/ ??/", "a <<< b", "\u2028"])):
    each.name = name if name not in [other.name for other in odd] else each.output[0] + name
case("odd_names", odd, {ODD_NAMES[0]: normal("int32", 1000)})

STEPS = 250
steps = [node("Sub", f"v{at},{f'k{at}' if at % 5 else 'v0'}", f"v{at + 1}") for at in range(STEPS)]
case("long", steps, {"v0": normal("int32", 1000)}, f"v{STEPS}", {f"k{at}": np.int32(at) for at in range(STEPS)})
case("old_clip", [node("Clip", "x", "y", min=-1.0, max=3e38)], {"x": normal("float16")}, opset=7)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Launches a case, and gives its outputs. A finding of the checker raises."""
    folder, dev = tmp_path_factory.mktemp("generated"), sim.Device(A5)
    sources = {name: ascendc.generate(proto) for name, (proto, _) in CASES.items()}
    (folder / "all.asc").write_text("\n".join(sources.values()), "ascii")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ASCEND_SIM_CACHE", str(folder))
        program = ascendc.compile(folder / "all.asc")

        def launch(name, arrays=None, blocks=3, **options):
            arrays = list(CASES[name][1].values()) if arrays is None else arrays
            count, types = arrays[0].size, re.findall(r"^//   \w+: output .*, (\w+)$", sources[name], re.MULTILINE)
            outputs = [dev.empty(count, dtype) for dtype in types]
            dev.launch(program[f"{name}_kernel"], blocks, *outputs, *map(dev.tensor, arrays), count, **options)
            return [output.numpy() for output in outputs]

        yield launch


def bits(array):
    return array.view(f"u{array.itemsize}")


def test_eighteen_pairs_are_named():
    assert len(NAMED) == 18


@pytest.mark.parametrize(("src", "dst"), NAMED)
def test_a_named_pair_is_one_line_with_the_bits_of_micro_cast(run, src, dst):
    (proto, feeds), trait = CASES[f"{src}_to_{dst}"], micro.cast_trait_name(src, dst)
    lines = [line.strip() for line in ascendc.generate(proto).splitlines() if "::Cast<" in line]
    assert lines == [f"AscendC::MicroAPI::Cast<{SPELLED[dst]}, {SPELLED[src]}, {trait}>(y_reg, x_reg, mask);"]
    (result,), given = run(f"{src}_to_{dst}"), bits(feeds["x"])
    casts.assert_same(bits(result), casts.cast_values(given, src, dst, trait), given, trait)


def documented_differences():
    rows = re.findall(r"^\| (\w+) \| (\w+) \| (\S+) \| (\S+) \| (\S+) \|$", PAGE, re.MULTILINE)
    return {(src, dst): [int(cell) for cell in cells] for src, dst, *cells in rows if src in SPELLED}


def test_casts_differ_from_the_operator_only_where_the_manual_says(run):
    dev, table, differing = sim.Device(A5), documented_differences(), set()
    for name, (src, results) in {**{f"{s}_to_{d}": (s, [d]) for s, d in NAMED}, **OTHERS}.items():
        x = CASES[name][1]["x"]
        for dst, result in zip(results, run(name), strict=True):
            is_other = bits(result) != bits(sim.ops.cast(dev.tensor(x), dst).numpy())
            if not is_other.any():
                continue
            differing.add((src, dst))
            limits = np.iinfo(dst)
            whole = np.trunc(x[is_other].astype(np.float64))
            assert ((whole < limits.min) | (whole > limits.max)).all(), (src, dst)
            assert (result[is_other] == np.where(whole < 0, limits.min, limits.max)).all(), (src, dst)
            if (src, dst) in table:
                example = np.array([table[src, dst][0]], host(src))
                shown = (
                    example,
                    run(name, [example])[results.index(dst)],
                    sim.ops.cast(dev.tensor(example), dst).numpy(),
                )
                assert [int(each[0]) for each in shown] == table[src, dst]
    assert differing == set(table)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 3e-7), ("float16", 2e-3)])
def test_every_operator_has_its_meaning(run, dtype, tolerance):
    assert {op for op, *_ in MEANINGS} | {"Cast"} == set(GENERATORS)
    feeds, constants = OPERANDS[dtype]
    wide = {name: x if x.dtype == bool else x.astype(np.float64) for name, x in (feeds | constants).items()}
    for (op, inputs, _, meaning), result in zip(MEANINGS, run(f"operators_{dtype}"), strict=True):
        with np.errstate(all="ignore"):
            expected = meaning(*(wide[name] for name in inputs.split(",") if name))
        assert result.dtype == (bool if expected.dtype == bool else dtype)
        # The hard activations subtract nearly equal numbers, and Div flushes subnormals.
        slack = tolerance if op.startswith("Hard") else np.finfo(dtype).tiny * (op in ("Div", "Softsign", "LeakyRelu"))
        np.testing.assert_allclose(result.astype(float), expected.astype(float), tolerance, slack, err_msg=op + inputs)


@pytest.mark.parametrize(("count", "blocks"), [(0, 1), (1, 1), (31, 2), (33, 1), (4096, 1), (4097, 70), (COUNT, 1)])
def test_a_mixed_chain_runs_at_any_length_on_any_number_of_blocks(run, count, blocks):
    q, h, ids, spare = (array[:count] for array in CASES["mixed"][1].values())
    total = q.astype(np.float32) * np.float32(-0.5) + h.astype(np.float32)
    moved = np.where(total > h, total, total * total).astype(np.int64) + ids
    third = np.sign(moved) * (abs(moved) // 3)
    y, z = (
        np.maximum(third.astype(np.int8), q),
        (total * total).astype(host("bfloat16")) * np.array(0.1, host("bfloat16")),
    )
    assert_same(run("mixed", [q, h, ids, spare], blocks, auto_sync=False), [y, z, third, total > h, h, y])


def test_constants_keep_their_bits(run):
    for result, number in zip(run("literals"), EXTREMES, strict=True):
        assert result.dtype == number.dtype and (bits(result) == bits(number)).all(), number


def test_any_name_is_safe(run):
    (x,) = CASES["odd_names"][1].values()
    assert_same(run("odd_names"), [x * times for times in range(2, len(ODD_NAMES) + 1)])
    source = ascendc.generate(CASES["odd_names"][0])
    assert "// Add 'two\\nlines\\r'\n" in source and "(float_reg, v0_reg, net_layer_0_out_reg, mask);" in source


def test_a_long_chain_reuses_its_registers(run):
    (x,) = CASES["long"][1].values()
    assert_same(run("long"), [x - STEPS // 5 * x - sum(at for at in range(STEPS) if at % 5)])
    assert len(set(re.findall(r"\w+_reg\b", ascendc.generate(CASES["long"][0])))) == 32


def test_clip_takes_its_bounds_from_attributes_in_old_opsets(run):
    assert_same(run("old_clip"), [np.maximum(CASES["old_clip"][1]["x"], -1)])


def zeros(**types):
    return {name: np.zeros(4, host(dtype)) for name, dtype in types.items()}


def shaped(*shapes):
    proto = model([node("Add", "a,b", "y")], zeros(a="float32", b="float32"), "y")
    for info, shape in zip(proto.graph.input, shapes, strict=True):
        info.CopyFrom(helper.make_tensor_value_info(info.name, TensorProto.FLOAT, shape))
    return proto


def single(one, constants=None, opset=18, **types):
    return model([one], zeros(**types), "y", constants, opset, ["mine"])


@pytest.mark.parametrize(
    ("proto", "cause"),
    [
        (single(node("Softmax", "x", "y"), x="float32"), "only for Abs, Add"),
        (single(node("Unheard", "x", "y"), x="float32"), "only for Abs, Add"),
        (single(node("Relu", "x", "y", domain="mine"), x="float32"), "only for Abs, Add"),
        (single(node("Add", "x,x", "y", broadcast=1), opset=6, x="float32"), "in opset 6"),
        (single(node("Add", "x", "y"), x="float32"), "input"),
        (single(node("Exp", "x", "y"), x="bfloat16"), "Exp instruction lacks bfloat16; it has float16, float32"),
        (single(node("Mul", "x,k", "y"), {"k": np.int8(2)}, x="int8"), "Mul instruction lacks int8"),
        (single(node("Reciprocal", "x", "y"), x="int32"), "takes floats, not int32"),
        (single(node("And", "x,x", "y"), x="int32"), "takes bool"),
        (single(node("Where", "x,x,x", "y"), x="int32"), "condition must be bool"),
        (single(node("Add", "a,b", "y"), a="float32", b="float16"), "one dtype"),
        (single(node("Neg", "x", "y"), x="float64"), "cannot hold float64"),
        (single(cast("x", "y", "float8_e5m2"), x="float32"), "cannot hold float8_e5m2"),
        (single(cast("x", "y", "float32"), x="uint64"), "cast uint64 to float32"),
        (single(node("Add", "x,k", "y"), {"k": np.ones(4, np.float32)}, x="float32"), r"'k' has the shape \[4\]"),
        (shaped([3, 4], [4]), r"'b' has the shape \[4\]"),
        (shaped(["n", 4], [1, 4]), "one shape"),
        (shaped([4], []), "one shape"),
        (shaped([4], [5]), "one shape"),
    ],
)
def test_a_refusal_names_the_node(proto, cause):
    with pytest.raises(sim.SimError, match=f"node 'n_y' .*{cause}"):
        ascendc.generate(proto)


@pytest.mark.parametrize("shapes", [([1, 4], [4]), (["n", 4], [3, None]), (None, [2]), ([], [])])
def test_shapes_that_can_be_equal_are_taken(shapes):
    assert "Add(y_reg, a_reg, b_reg, mask);" in ascendc.generate(shaped(*shapes))


def test_outputs_that_cannot_be_generated_are_refused():
    with pytest.raises(sim.SimError, match="output 'y': it is a constant"):
        ascendc.generate(single(node("Neg", "k", "y"), {"k": np.float32(1)}, x="float32"))
    proto = single(node("Neg", "x", "y"), x="float32")
    proto.graph.output[0].type.tensor_type.elem_type = TensorProto.INT8
    with pytest.raises(sim.SimError, match="declared as int8, but is float32"):
        ascendc.generate(proto)


def test_chains_too_large_for_the_chip_are_refused():
    names = [f"v{at}" for at in range(300)]
    with pytest.raises(sim.SimError, match="do not fit UB"):
        ascendc.generate(model([node("Neg", "x", name) for name in names], zeros(x="float32"), ",".join(names)))
    nodes = [*(node("Neg", "x", name) for name in names), node("Sum", ",".join(names), "y")]
    with pytest.raises(sim.SimError, match="registers at once"):
        ascendc.generate(model(nodes, zeros(x="float32"), "y"))


def test_the_manual_lists_every_operator():
    assert set(GENERATORS) <= set(re.findall(r"\w+", PAGE.partition("## Operators")[2].partition("\n## ")[0]))


def test_the_command_prints_or_writes_the_source(tmp_path):
    proto, path, written = CASES["mixed"][0], tmp_path / "mixed.onnx", tmp_path / "mixed.asc"
    path.write_bytes(proto.SerializeToString())
    source = ascendc.generate(proto)
    assert ascendc.generate(path) == ascendc.generate(path.read_bytes()) == source
    assert call("generate", str(path)) == (0, source, "")
    assert call("generate", str(path), "--json").json["source"] == source
    assert call("generate", str(path), "-o", str(written)) == (0, "", "") and written.read_text() == source
    assert call("generate", str(tmp_path / "absent.onnx")).status == call("generate", str(written)).status == 2
    path.write_bytes(single(node("Softmax", "x", "y"), x="float32").SerializeToString())
    refused = call("generate", str(path), "-o", str(written))
    assert refused.status == 1 and "node 'n_y' (Softmax)" in refused.err and written.read_text() == source


def test_onnx_is_imported_only_by_a_call():
    script = "import sys; from ascend_sim.ascendc import generate; sys.exit('onnx' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
