"""The product routine at every SIMD level, against sums that NumPy takes one term at a time."""

import en_dtypes
import ml_dtypes
import numpy as np
import pytest
from support.products import summed_in_order

from ascend_sim import dtypes
from ascend_sim.isa import _lane_loops, _products

pytestmark = pytest.mark.parametrize("level", _lane_loops.LEVELS)

HOST_TYPES = {
    "int4": ml_dtypes.int4, "int8": np.int8, "uint8": np.uint8, "float4_e2m1": ml_dtypes.float4_e2m1fn,
    "float4_e1m2": en_dtypes.float4_e1m2, "float8_e4m3fn": ml_dtypes.float8_e4m3fn,
    "float8_e5m2": ml_dtypes.float8_e5m2, "hifloat8": en_dtypes.hifloat8, "float16": np.float16,
    "bfloat16": ml_dtypes.bfloat16, "float32": np.float32,
}  # fmt: skip
# Around the edges of a vector, a tile and a block, on each axis.
SIZES = [(1, 1, 1), (1, 300, 70), (150, 1, 9), (5, 7, 3), (30, 40, 70), (13, 17, 257), (49, 273, 33), (16, 32, 520)]
LARGEST = np.finfo(np.float32).max


def up(x, unit):
    return -(-x // unit) * unit


def nz(rows, columns, width):
    r, c = np.ogrid[:rows, :columns]
    return c // width * up(rows, 16) * width + r * width + c % width


def zz(rows, columns, width, padded):
    r, c = np.ogrid[:rows, :columns]
    return r // 16 * 16 * padded + c // width * 16 * width + r % 16 * width + c % width


def placed(values, offsets, bits=None):
    """The bytes of a buffer that ends with its last element, and is all ones elsewhere."""
    codes = np.full(offsets.max() + 1, -1).astype(f"u{values.itemsize}")
    codes[offsets] = values.view(codes.dtype)
    if bits != 4:
        return codes.view(np.uint8)
    codes = np.append(codes, codes[: len(codes) % 2]) & 15
    return codes[::2] | codes[1::2] << 4


def mmad(level, a, b, c, names, layout="zz", k_aligned=False, **options):
    """Lay the matrices out as the cube has them, multiply, and return C. Its padding must stay as it was."""
    types = *map(dtypes.of, names), dtypes.of(c.dtype)
    (m, k), n, c0 = a.shape, b.shape[1], 256 // types[0].bits
    code, offsets = {
        "zz": (_products.ZZ, zz(m, k, c0, up(k, max(c0, 16 * k_aligned)))),
        "nz": (_products.NZ, nz(m, k, c0)),
        "vector": (_products.VECTOR, np.arange(k)[None]),
    }[layout]
    left, right = placed(a, offsets, types[0].bits), placed(b.T, nz(n, len(b), c0), types[1].bits)
    sums = placed(c, nz(m, n, 16))
    _products.run_mmad(sums, left, right, (m, n, k), types, code, k_aligned=k_aligned, level=level, **options)
    result = sums.view(c.dtype)[nz(m, n, 16)]
    assert np.array_equal(sums, placed(result, nz(m, n, 16)))
    return result


def multiply(out, *operands, **options):
    _products.Job(out, *operands, **options).run()
    return out


def finite(rng, shape, name):
    """Any finite codes of a small type, and numbers of many sizes in a larger one."""
    host, bits = HOST_TYPES[name], dtypes.of(name).bits
    if bits > 8:
        return (rng.normal(size=shape) * 2.0 ** rng.integers(-4, 4, shape)).astype(host)
    codes = np.arange(1 << bits, dtype=np.uint8).view(host)
    return rng.choice(codes[np.isfinite(codes.astype(np.float32))], shape)


def assert_bits(actual, expected):
    np.testing.assert_array_equal(actual.view(f"u{actual.itemsize}"), expected.view(f"u{actual.itemsize}"))


@pytest.mark.parametrize(
    "names",
    [(name, name) for name in HOST_TYPES]
    + [("uint8", "int8"), ("float8_e4m3fn", "float8_e5m2"), ("float4_e1m2", "float4_e2m1")],
    ids="-".join,
)
def test_mmad_reads_each_type_and_layout_and_starts_from_zero_c_or_a_bias(level, names):
    rng, kind = np.random.default_rng(0), np.int32 if "int" in names[0] else np.float32
    for m, n, k in SIZES:
        a, b = finite(rng, (m, k), names[0]), finite(rng, (k, n), names[1])
        c = (1000 * rng.normal(size=(m, n))).astype(kind)
        assert_bits(mmad(level, a, b, c, names), summed_in_order(a, b, np.zeros_like(c)))
        assert_bits(mmad(level, a, b, c, names, "nz", accumulate=True), summed_in_order(a, b, c))
        biased = mmad(level, a, b, c, names, "zz" if m > 1 else "vector", k_aligned=True, bias=c[-1].view(np.uint8))
        assert_bits(biased, summed_in_order(a, b, c[-1]))


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float32", "float8_e5m2", "hifloat8"])
@pytest.mark.parametrize("saturate", [False, True])
def test_any_bits_give_the_twins_sums_with_one_nan(level, name, saturate):
    rng, host = np.random.default_rng(1), HOST_TYPES[name]
    a, b = (np.frombuffer(rng.bytes(600 * np.dtype(host).itemsize), host).reshape(200, 3).copy() for _ in range(2))
    a[:4, 0] = b[:4, 0] = np.float32([np.inf, -np.inf, 0, np.nan]).astype(host)
    c = np.frombuffer(rng.bytes(4 * 200 * 200), np.float32).reshape(200, 200)
    expected = summed_in_order(a, b.T, c)
    actual = mmad(level, a, b.T, c, (name, name), accumulate=True, saturate=saturate)
    assert_bits(actual, np.nan_to_num(expected) if saturate else expected)


@pytest.mark.parametrize("name", ["bfloat16", "float32"])
def test_a_product_is_rounded_before_it_is_added(level, name):
    def dot(a, b, c, **options):
        a, b = np.array([a], HOST_TYPES[name]), np.array([b], HOST_TYPES[name]).T
        return mmad(level, a, b, np.float32([[c]]), (name, name), accumulate=True, **options).item()

    assert dot([2.0**64], [2.0**64], -LARGEST) == np.inf  # fused, 2^104
    assert np.isnan(dot([2.0**100, 2.0**100], [2.0**100, -(2.0**100)], 0))  # fused, inf
    assert dot([2.0**-75], [2.0**-75], 2.0**-149) == 2.0**-149  # fused, a tie that goes to 2^-148
    assert dot([2.0**-130], [2.0**-10], 2.0**-149) == 2.0**-140 + 2.0**-149
    # Saturation sees only the result, even when the infinity came a block of terms earlier.
    assert dot([np.inf, *[0] * 300, -(2.0**127)], [1] * 302, 0, saturate=True) == LARGEST


def test_integer_sums_saturate_at_both_ends(level):
    a, b = np.int8([[127] * 300, [-128] * 300]), np.full((300, 2), -128, np.int8)
    c = np.int32([[-(2**31) + 5, 2**31 - 1], [2**31 - 6, -(2**31)]])
    actual = mmad(level, a, b, c, ("int8", "int8"), accumulate=True)
    assert actual.tolist() == [[-(2**31), 2**31 - 1 - 300 * 127 * 128], [2**31 - 1, -(2**31) + 300 * 128 * 128]]


@pytest.mark.parametrize("bits", [10, 11])
@pytest.mark.parametrize("away", [False, True])
def test_hf32_rounds_both_operands_by_its_tie_rule(level, bits, away):
    def short(x):
        fraction, exponent = np.frexp(x.astype(float))
        scaled = fraction * 2 ** (bits + 1)
        return np.ldexp(np.trunc(scaled + np.copysign(0.5, x)) if away else np.rint(scaled), exponent - bits - 1)

    rng = np.random.default_rng(2)
    a, b = (np.float32(rng.integers(-9000, 9000, shape) / 64) for shape in ((20, 30), (30, 20)))
    a.view(np.uint32)[0, 0], c = 0x7F800001, np.zeros((20, 20), np.float32)  # a NaN that rounding would make inf
    actual = mmad(level, a, b, c, ("float32", "float32"), hf32_bits=bits, hf32_ties_away=away)
    with np.errstate(invalid="ignore"):
        assert_bits(actual, summed_in_order(short(a), short(b), c))


@pytest.mark.parametrize("name", ["float4_e2m1", "float8_e4m3fn"])
@pytest.mark.parametrize(("m", "layout"), [(37, "nz"), (1, "vector")])
def test_mx_scales_each_32_terms(level, name, m, layout):
    rng, n, k = np.random.default_rng(3), 21, 320

    def scaled(rows, is_vector=False):
        values, scales = finite(rng, (rows, k), name), rng.integers(120, 135, (rows, k // 32), np.uint8)
        scales[1:2], scales[2:3, 4] = 0, 255
        i, group = np.ogrid[:rows, : k // 32]
        cells = placed(scales, group if is_vector else (i // 16 * (k // 64) + group // 2) * 32 + i % 16 * 2 + group % 2)
        return values, cells, values.astype("f") * scales.view(ml_dtypes.float8_e8m0fnu).astype("f").repeat(32, 1)

    (a, a_scales, wide_a), (b, b_scales, wide_b), c = scaled(m, m == 1), scaled(n), np.zeros((m, n), np.float32)
    actual = mmad(level, a, b.T, c, (name, name), layout, a_scales=a_scales, b_scales=b_scales)
    assert_bits(actual, summed_in_order(wide_a, wide_b.T, c))


def test_sparse_weights_pick_their_columns_of_a(level):
    rng, (m, n, k) = np.random.default_rng(4), (19, 35, 136)
    a, b, picks = finite(rng, (m, k), "int8"), finite(rng, (k // 2, n), "int8"), rng.integers(0, 3, (k // 2, n))
    index = np.zeros(up(n, 16) * up(k // 2, 32), np.uint8)
    index[nz(n, k // 2, 32)] = picks.T
    index = (index.reshape(-1, 4) << np.uint8([0, 2, 4, 6])).sum(1, np.uint8)
    p = np.arange(k // 2)[:, None]
    expected = (a[:, 4 * (p // 2) + p % 2 + picks].astype(int) * b).sum(1)
    assert np.array_equal(mmad(level, a, b, np.ones((m, n), np.int32), ("int8", "int8"), sparse_index=index), expected)


def test_a_float16_result_is_rounded_once(level):
    rng = np.random.default_rng(5)
    a, b, c = (finite(rng, shape, "float16") for shape in ((20, 300), (300, 19), (20, 19)))
    actual = mmad(level, a, b, c, ("float16", "float16"), accumulate=True)
    assert_bits(actual, summed_in_order(a, b, c.astype(np.float32)).astype(np.float16))


def test_the_sums_meet_the_tolerance_of_the_vendors_mmad_sample(level):
    rng = np.random.default_rng(6)
    for _ in range(20):
        a, b, bias = (rng.uniform(1, 10, shape).astype("f") for shape in ((30, 70), (70, 40), 40))
        actual = mmad(level, a, b, np.zeros((30, 40), "f"), ("float32", "float32"), bias=bias.view(np.uint8))
        np.testing.assert_allclose(actual, a.astype(float) @ b + bias, rtol=1e-6)


@pytest.mark.parametrize(
    ("operand", "kind"),
    [("f2", "f4"), (ml_dtypes.bfloat16, "f4"), ("f4", "f4"), ("i1", "i4"), ("u1", "i4"), ("f8", "f8"), ("i8", "i8")],
)
def test_arrays_of_any_strides_give_the_same_bits(level, operand, kind):
    rng = np.random.default_rng(7)

    def values(*shape):
        return (rng.normal(size=shape) if kind[0] == "f" else rng.integers(-(2**62), 2**62, shape)).astype(operand)

    for m, n, k in SIZES:
        a, b = values(2, 1, m, k), values(1, 3, n, k)
        expected = summed_in_order(a, b.mT, np.zeros((2, 3, m, n), kind))
        for view in (np.array, lambda x: x.mT.copy().mT, lambda x: x[..., ::-1, ::-1].repeat(2, -1)[..., ::-1, ::-2]):
            assert_bits(multiply(np.ones((2, 3, m, n), kind), view(a), view(b), level=level), expected)


def test_an_index_may_span_several_axes(level):
    rng = np.random.default_rng(8)
    image, weights = finite(rng, (40, 21, 23), "float16"), finite(rng, (7, 40, 3, 3), "float16")
    windows = np.lib.stride_tricks.sliding_window_view(image, (3, 3), (1, 2)).transpose(1, 2, 0, 3, 4)
    sums = multiply(np.empty((7, 19, 21), np.float32), weights, windows, column_axes=2, level=level).reshape(7, -1)
    assert_bits(sums, summed_in_order(weights.reshape(7, -1), windows.reshape(19 * 21, -1).T, np.zeros_like(sums)))


@pytest.mark.parametrize(
    ("sums", "a", "b", "message"),
    [
        (np.ones((2, 3), "f"), np.ones((2, 4), "f"), np.ones((3, 5), "f"), "differ in depth"),
        (np.ones((2, 3), "f"), np.ones((2, 4), "f"), np.ones((2, 4), "f"), "cannot give sums"),
        (np.ones((3, 1, 1), "f"), np.ones((2, 1, 4), "f"), np.ones((3, 1, 4), "f"), "cannot give sums"),
        (np.ones((2, 3), "f"), np.ones((2, 4), "d"), np.ones((3, 4), "d"), "cannot be summed"),
        (np.ones((2, 3), "f"), np.ones(2, "f"), np.ones(3, "f"), "at least one axis"),
        (np.broadcast_to(np.float32(1), (2, 3)), np.ones((2, 4), "f"), np.ones((3, 4), "f"), "can be written"),
    ],
)
def test_arrays_that_do_not_fit_are_refused(level, sums, a, b, message):
    with pytest.raises(ValueError, match=message):
        multiply(sums, a, b, level=level)
