"""Every elementwise operator against float64 or Python integers, on each kind of chip."""

import math

import numpy as np
import pytest
from support.ops import ONE_OF_EACH_KIND, device

import ascend_sim as sim
from ascend_sim import dtypes
from ascend_sim.ops import elementwise
from ascend_sim.ops.common import placement

erf, erfc = (np.vectorize(f, otypes=[float]) for f in (math.erf, math.erfc))
RANDOM = np.random.default_rng(0)
SPECIAL = [
    0.0,
    -0.0,
    1,
    -1,
    0.5,
    -0.5,
    1.5,
    2.5,
    2,
    -2,
    3,
    -3,
    65504,
    -65504,
    6e-8,
    3e38,
    -3e38,
    np.inf,
    -np.inf,
    np.nan,
]


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def gated(x, gate):
    return np.where(x == -np.inf, 0, x * gate)


def tanh_argument(x):
    return 2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)


# The operator, its attributes, its meaning, and the float32 error allowed in units of the last place.
UNARY = [
    ("Neg", {}, np.negative, 0), ("Abs", {}, np.abs, 0), ("Sign", {}, np.sign, 0), ("Floor", {}, np.floor, 0),
    ("Ceil", {}, np.ceil, 0), ("Round", {}, np.rint, 0), ("Relu", {}, lambda x: np.maximum(x, 0), 0),
    ("Sqrt", {}, np.sqrt, 0.5), ("Exp", {}, np.exp, 0.5), ("Log", {}, np.log, 0.5),
    ("Reciprocal", {}, np.reciprocal, 0.5), ("Sigmoid", {}, sigmoid, 3), ("Tanh", {}, np.tanh, 3), ("Erf", {}, erf, 3),
    ("LeakyRelu", {"alpha": 0.375}, lambda x: np.where(x < 0, 0.375 * x, x), 0.5),
    ("ThresholdedRelu", {"alpha": 1.5}, lambda x: np.where(x > 1.5, x, 0), 0),
    ("HardSigmoid", {"alpha": 0.25}, lambda x: np.clip(x / 4 + 0.5, 0, 1), 1),
    ("HardSwish", {}, lambda x: gated(x, np.clip((x + 3) / 6, 0, 1)), 3),
    ("Elu", {"alpha": 2.0}, lambda x: np.where(x < 0, 2 * np.expm1(x), x), 3),
    ("Selu", {"alpha": 1.5, "gamma": 0.75}, lambda x: 0.75 * np.where(x < 0, 1.5 * np.expm1(x), x), 4),
    ("Celu", {"alpha": 2.0}, lambda x: np.where(x < 0, 2 * np.expm1(x / 2), x), 3),
    ("Softplus", {}, lambda x: np.logaddexp(x, 0), 3),
    ("Softsign", {}, lambda x: np.where(np.isinf(x), np.sign(x), x / (1 + abs(x))), 2),
    ("Swish", {}, lambda x: gated(x, sigmoid(x)), 4),
    ("Mish", {}, lambda x: gated(x, np.tanh(np.logaddexp(x, 0))), 5),
    # Below zero these decay as e to some power, and rounding that power costs as many units as it is large.
    ("Gelu", {}, lambda x: gated(x, erfc(-x / math.sqrt(2)) / 2), lambda x: 7 + np.clip(x, -15, 0) ** 2 / 2),
    ("Gelu", {"approximate": "tanh"}, lambda x: gated(x, sigmoid(tanh_argument(x))),
     lambda x: 4 - 3 * tanh_argument(np.clip(x, -15, 0))),
]  # fmt: skip
COMPARISONS = {
    "Equal": np.equal, "Less": np.less, "LessOrEqual": np.less_equal, "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
}  # fmt: skip


@pytest.fixture(autouse=True)
def quiet_numpy():
    with np.errstate(all="ignore"):
        yield


def apply(dev, op_type, *operands, fidelity="instruction", **attributes):
    with dev.profile() as profile:
        tensors = [dev.tensor(x) if isinstance(x, np.ndarray) else x for x in operands]
        result = elementwise.apply(op_type, *tensors, **attributes).numpy()
    assert profile.tasks[-1].fidelity == fidelity, (op_type, result.dtype)
    return result, profile.tasks


def taken(dev, op_type, names):
    """The dtypes that the vendor has an AI Core kernel for."""
    return [t.numpy for t in dtypes.named(names) if t in placement.kernels(dev.chip, op_type).aicore]


def floats(dtype, count=700):
    sizes = np.concatenate([RANDOM.normal(0, 2, count), RANDOM.uniform(-90, 90, count // 4)])
    anywhere = RANDOM.choice([-1, 1], count // 2) * np.exp(RANDOM.uniform(-80, 80, count // 2))
    return np.concatenate([SPECIAL, sizes, anywhere]).astype(dtype)


def integers(dtype, count=1501):
    limits = np.iinfo(dtype)
    edges = np.array([limits.min, limits.min + 1, limits.max, limits.max - 1, 0, 1, 2, -1 if limits.min else 3], dtype)
    spread = RANDOM.integers(limits.min, limits.max, count, dtype) >> RANDOM.integers(0, limits.bits, count, dtype)
    return np.where(RANDOM.random(count) < 0.3, RANDOM.choice(edges, count), spread)


def assert_close(dev, got, wanted, units, inputs):
    """`units` is for float32. A narrower float may be off by only that much more than its one rounding."""
    precision, lowest = {"float32": (23, -126), "float16": (10, -14), "bfloat16": (7, -126)}[got.dtype.name]
    rounded, got = wanted.astype(got.dtype).astype(float), got.astype(float)
    unit = 2.0 ** (np.maximum(np.floor(np.log2(abs(wanted))), lowest) - precision)
    allowed = unit * (units if precision == 23 else 0.5 + units * 2.0 ** (precision - 23))
    # A 950 flushes float32's subnormals in Exp and Div.
    good = (got == rounded) | (np.isnan(got) & np.isnan(wanted)) | (abs(got - wanted) <= np.maximum(allowed, 2e-36))
    if dev.float_mode == "saturate":  # an infinite input counts as the largest number, and a NaN means nothing
        good |= np.isnan(wanted) | np.any([np.isnan(x) for x in inputs], axis=0)
        good |= np.isinf(rounded) & (np.sign(got) == np.sign(wanted)) & (abs(got) > 11)
    assert good.all(), [(*(x[at] for x in inputs), got[at], wanted[at]) for at in np.flatnonzero(~good)[:5]]


@pytest.mark.parametrize("family", ONE_OF_EACH_KIND)
@pytest.mark.parametrize(("op_type", "attributes", "meaning", "units"), UNARY, ids=[row[0] for row in UNARY])
def test_functions_of_one_float(family, op_type, attributes, meaning, units):
    dev = device(family, small=True)
    for dtype in taken(dev, op_type, "float16 bfloat16 float32"):
        x = floats(dtype)
        got, (task,) = apply(dev, op_type, x, **attributes)
        assert got.dtype == dtype and task.op_type == placement.kernels(dev.chip, op_type).vendor_op
        x = x.astype(float)
        assert_close(dev, got, meaning(x), units(x) if callable(units) else units, [x])


@pytest.mark.parametrize("family", ONE_OF_EACH_KIND)
@pytest.mark.parametrize("op_type", ["Floor", "Ceil", "Round", "Neg", "Tanh", "Erf"])
def test_zeros_keep_their_sign(family, op_type):
    x = np.float32([0, -0.0, 0.25, -0.25])
    got, _ = apply(device(family), op_type, x)
    assert np.array_equal(np.signbit(got), np.signbit(x) ^ (op_type == "Neg"))


@pytest.mark.parametrize("family", ONE_OF_EACH_KIND)
@pytest.mark.parametrize(
    ("op_type", "meaning"),
    [("Add", np.add), ("Sub", np.subtract), ("Mul", np.multiply), ("Div", np.divide), ("Max", np.maximum),
     ("Min", np.minimum), ("PRelu", lambda x, slope: np.where(x < 0, x * slope, x))],
)  # fmt: skip
def test_functions_of_two_floats_and_their_scalar_forms(family, op_type, meaning):
    dev = device(family, small=True)
    for dtype in taken(dev, op_type, "float16 bfloat16 float32"):
        x, y = floats(dtype), RANDOM.permutation(floats(dtype))
        for a, b in [(x, y), (x, 3.0), (x, -0.25), (-7.0, y)]:
            got, _ = apply(dev, op_type, a, b)
            wide = np.broadcast_arrays(np.asarray(a, float), np.asarray(b, float))
            keep = np.isfinite(wide).all(0) if dev.float_mode == "saturate" else ...
            assert_close(dev, got[keep], meaning(*wide)[keep], 0.5, [side[keep] for side in wide])


@pytest.mark.parametrize("family", ONE_OF_EACH_KIND)
@pytest.mark.parametrize("op_type", COMPARISONS)
def test_comparisons(family, op_type):
    dev = device(family, small=True)
    for dtype in taken(dev, op_type, "ints float16 bfloat16 float32 float64"):
        a = integers(dtype) if dtype.kind in "iu" else floats(dtype)
        b = np.where(RANDOM.random(a.size) < 0.3, a + (dtype.kind in "iu"), RANDOM.permutation(a)).astype(dtype)
        b[::5] = a[::5]
        on_host = dtype == np.float64 or (dtype.itemsize == 8 and family != "950")
        for left, right in [(a, b), (a, 1), (2, b)]:
            got, _ = apply(dev, op_type, left, right, fidelity="tile" if on_host else "instruction")
            assert got.tobytes() == COMPARISONS[op_type](left, right).tobytes(), dtype


@pytest.mark.parametrize("family", ONE_OF_EACH_KIND)
def test_logic(family):
    dev, (a, b) = device(family, small=True), RANDOM.random((2, 3001)) < 0.5
    for op_type, wanted in [("And", a & b), ("Or", a | b), ("Xor", a ^ b), ("Equal", a == b), ("Sub", a ^ b)]:
        got, _ = apply(dev, op_type, a, b)
        assert got.dtype == bool and got.tobytes() == wanted.tobytes(), op_type
    assert apply(dev, "Not", a)[0].tobytes() == (~a).tobytes()
    assert apply(dev, "And", a, True)[0].tobytes() == a.tobytes()


@pytest.mark.parametrize("family", ["310P", "310B", "910B", "950"])
def test_is_nan_and_is_inf(family):
    dev = device(family, small=True)
    for op_type, attributes, meaning in [
        ("IsNaN", {}, np.isnan), ("IsInf", {}, np.isinf), ("IsInf", {"detect_negative": 0}, lambda x: x == np.inf),
    ]:  # fmt: skip
        for x in map(floats, taken(dev, op_type, "float16 bfloat16 float32")):
            assert np.array_equal(apply(dev, op_type, x, **attributes)[0], meaning(x))


@pytest.mark.parametrize("family", ONE_OF_EACH_KIND)
def test_where_moves_bits(family):
    dev = device(family, small=True)
    for dtype in taken(dev, "Where", "ints float16 bfloat16 float32"):
        yes, no = (integers(f"u{dtype.itemsize}").view(dtype) for _ in range(2))
        condition = RANDOM.random(yes.size) < 0.5
        fidelity = "tile" if dtype.itemsize == 8 and family != "950" else "instruction"
        for a, b in [(yes, no), (yes, 7), (100, no)]:
            got, _ = apply(dev, "Where", condition, a, b, fidelity=fidelity)
            assert got.tobytes() == np.where(condition, np.asarray(a, dtype), np.asarray(b, dtype)).tobytes(), dtype


def truncated(a, b):
    quotients = [abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1) if y else -1 for x, y in np.c_[a, b].tolist()]
    return np.array([q % 2**64 for q in quotients], np.uint64).astype(a.dtype)


@pytest.mark.parametrize("family", ONE_OF_EACH_KIND)
@pytest.mark.parametrize(
    ("op_type", "count", "meaning"),
    [("Sub", 2, np.subtract), ("Div", 2, truncated), ("Max", 2, np.maximum), ("Min", 2, np.minimum),
     ("Neg", 1, np.negative), ("Abs", 1, np.abs), ("Sign", 1, np.sign), ("Relu", 1, lambda x: np.maximum(x, 0)),
     ("Clip", 3, lambda x, low, high: np.minimum(np.maximum(x, low), high)), ("Sum", 3, lambda a, b, c: a + b + c)],
)  # fmt: skip
def test_integers_are_exact(family, op_type, count, meaning):
    dev = device(family, small=True)
    for dtype in taken(dev, op_type, "ints"):
        operands = [integers(dtype) for _ in range(count)]
        fidelity = "tile" if dtype.itemsize == 8 and family != "950" else "instruction"
        assert np.array_equal(apply(dev, op_type, *operands, fidelity=fidelity)[0], meaning(*operands)), dtype
        if count > 1:
            got, _ = apply(dev, op_type, *operands[:-1], 7, fidelity=fidelity)
            assert np.array_equal(got, meaning(*operands[:-1], np.full_like(got, 7))), dtype


@pytest.mark.parametrize("mode", ["inf_nan", "saturate"])
def test_int32_division_next_to_whole_quotients(mode):
    b, most = integers(np.int32, 50_000), integers(np.int32, 50_000)
    a = (truncated(most, b).astype(np.int64) * b + RANDOM.integers(-1, 2, b.size)).clip(1 - 2**31, 2**31 - 1)
    a = a.astype(np.int32)
    assert np.array_equal(apply(device("910B", mode, checked=False), "Div", a, b)[0], truncated(a, b))


@pytest.mark.parametrize("family", ONE_OF_EACH_KIND)
def test_float_powers(family):
    dev = device(family, small=True)
    for dtype in taken(dev, "Pow", "float16 bfloat16 float32"):
        x = np.concatenate([floats(dtype, 400)[len(SPECIAL) :], RANDOM.uniform(0.7, 1.5, 500).astype(dtype)])
        y = RANDOM.uniform(-1, 1, x.size) * (10 if dtype == np.float16 else 87) / np.log(abs(x.astype(float)))
        y = np.where(x < 0, np.rint(y), y).astype(dtype)
        edges = [value for value in SPECIAL if dev.float_mode != "saturate" or abs(value) < 1e5]
        x, y = np.append(x, np.repeat(edges, len(edges))), np.append(y, np.tile(edges, len(edges)))
        x, y = x.astype(dtype), y.astype(dtype)
        scalars = (0, 1, 2, 3.0, -1, -2, 7, 0.5, -0.5, 1.75, 13, -10)
        for a, b in [(x, y), *((x, scalar) for scalar in scalars)]:
            got, _ = apply(dev, "Pow", a, b)
            wide = np.broadcast_arrays(a.astype(float), np.asarray(b, float))
            keep = np.isfinite(wide).all(0) | (dev.float_mode != "saturate")
            if np.ndim(b) == 0 and abs(b) == 0.5:  # as Sqrt
                keep &= ~np.signbit(wide[0])
            units = 16 if dtype == np.float32 else 200
            assert_close(dev, got[keep], np.power(*wide)[keep], units, [side[keep] for side in wide])


@pytest.mark.parametrize("family", ONE_OF_EACH_KIND)
def test_integer_and_mixed_powers(family):
    dev = device(family, small=True)
    exponents = [*range(-3, 40), 1000, 2**31 - 1]
    pairs = [
        (x, y) for x in [*range(-12, 13), 1290, -46340] for y in exponents if abs(x) < 2 or abs(x) ** min(y, 40) < 2**31
    ]
    wanted = [x**y if y >= 0 else x**-y * (abs(x) == 1) for x, y in pairs]
    x, y = np.array(pairs, np.int32).T.copy()
    assert apply(dev, "Pow", x, y)[0].tolist() == wanted
    short = y < 2**24
    assert np.array_equal(apply(dev, "Pow", x[short], y[short].astype(np.float32))[0], np.array(wanted)[short])
    assert apply(dev, "Pow", np.int32([-3, 1290]), 3)[0].tolist() == [-27, 1290**3]
    assert apply(dev, "Pow", np.int32([17, 1000]), 0.5)[0].tolist() == [4, 31]
    for dtype in (np.int8, np.int32, np.int64, np.uint64, np.float16, np.float64):
        on_host = dtype in (np.uint64, np.float64) or (dtype is np.int64 and family in ("910", "310P"))
        got, _ = apply(
            dev, "Pow", np.float32([-2, 1.5]), np.array([5, 2], dtype), fidelity="tile" if on_host else "instruction"
        )
        np.testing.assert_allclose(got, [-32, 2.25], rtol=3e-7)


@pytest.mark.parametrize("family", ONE_OF_EACH_KIND)
@pytest.mark.parametrize("count", [1, 3, 4, 8, 19])
def test_any_number_of_inputs(family, count):
    dev, shapes = device(family, small=True), [(37, 64), (64,), (37, 1), ()]
    operands = [RANDOM.integers(-50, 50, shapes[at % 4]).astype(np.float16) for at in range(count)]
    stacked = np.array([*np.broadcast_arrays(*operands, 2)], float)
    for op_type, meaning in [("Sum", np.sum), ("Max", np.max), ("Min", np.min), ("Mean", np.mean)]:
        got, tasks = apply(dev, op_type, *operands, 2)
        np.testing.assert_allclose(got, meaning(stacked, axis=0), atol=0.03 * (op_type == "Mean"))
        assert len(tasks) == 1 or family == "910" or count > 8


def test_a_sum_of_halves_is_rounded_once():
    big = np.float16([60000])
    assert apply(device("910B"), "Sum", big, big, -big)[0] == 60000
    assert apply(device("910B"), "Mean", big, big)[0] == 60000


@pytest.mark.parametrize("family", ONE_OF_EACH_KIND)
def test_seeded_broadcasts_of_three_operands(family):
    dev, random = device(family, small=True), np.random.default_rng(5)
    for _ in range(25):
        shape = [*random.choice([1, 2, 3, 7], random.integers(0, 4)), random.choice([1, 5, 16, 32, 100, 128, 1100])]
        condition, a, b = (random.normal(size=[dim if random.random() < 0.65 else 1 for dim in shape]) for _ in "cab")
        dtype = random.choice(["float16", "float32", "int8"])
        a, b = a.astype(dtype), b.astype(dtype)
        assert np.array_equal(apply(dev, "Where", condition > 0, a, b)[0], np.where(condition > 0, a, b))
        assert np.array_equal(apply(dev, "Less", a, b)[0], a < b)


@pytest.mark.parametrize("family", ONE_OF_EACH_KIND)
def test_the_broadcasts_of_transformers_and_cnns_take_one_task(family):
    dev = device(family, checked=False)
    for left, right in [
        ((1, 128, 384), (384,)), ((1, 12, 128, 128), (1, 1, 1, 128)), ((1, 128, 384), (1, 128, 1)),
        ((1, 64, 56, 56), (64, 1, 1)),
    ]:  # fmt: skip
        executor = sim.Executor(dev)
        elementwise.apply("Div", dev.empty(left, np.float16), dev.empty(right, np.float16), executor=executor)
        assert len(executor.launchers) == (2 if family == "910" and right[-1] == 1 else 1)  # it has no Brcb


def test_the_two_zeros_are_different_immediates():
    ones = np.float32([1])
    assert [apply(device("950"), "Div", ones, zero)[0][0] for zero in (0.0, -0.0)] == [np.inf, -np.inf]


def test_bad_arguments():
    dev = device("910B")
    x, n = dev.tensor([1, 2], np.float32), dev.tensor([1, 2], np.int32)
    for call, attributes, message in [
        (("Frobnicate", x), {}, "no element-wise operator"),
        (("Sub", x, n), {}, "float32 and int32"),
        (("Sub", 1, 2), {}, "needs a tensor"),
        (("Sub", x), {}, "cannot take these operands"),
        (("Sub", x, None), {}, "lacks one of its operands"),
        (("Max", x, None), {}, "lacks one of its operands"),
        (("Sub", x, "1"), {}, "tensors or numbers"),
        (("Sub", n, 0.5), {}, "cannot take the scalar 0.5"),
        (("Elu", x), {"beta": 1.0}, "beta"),
        (("Celu", x), {"alpha": 0.0}, "must not be 0"),
        (("Gelu", x), {"approximate": "fast"}, "'none' or 'tanh'"),
    ]:
        with pytest.raises(sim.SimError, match=message):
            elementwise.apply(*call, **attributes)
    with pytest.raises(placement.NotModelled, match="no AI Core Sqrt kernel for float64"):
        elementwise.apply("Sqrt", dev.tensor([1.0]))
