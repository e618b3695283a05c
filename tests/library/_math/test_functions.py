"""The elementwise routines against float64, each in the least scratch space that its helper reports."""

import math

import ml_dtypes
import numpy as np
import pytest
from support.kernel import A2, REGISTERS, call
from support.reference.functions import FUNCTIONS, arguments, gelu, ulps

from ascend_sim import library

OLDER = "Ascend310P3"
EVERY = [(A2, np.float32), (A2, np.float16), (OLDER, np.float32), (REGISTERS, np.float32), (REGISTERS, np.float16)]
every = pytest.mark.parametrize(("soc", "dtype"), EVERY)
inf, nan = math.inf, math.nan


def apply(soc, name, *operands, dtype=None, form=None, **options):
    """Call a routine whose parameters are the destination, the operands, the count and the scratch space."""
    arrays = [each for each in operands if isinstance(each, np.ndarray)]
    count, own = arrays[0].size, arrays[0].dtype
    least = 0 if soc == REGISTERS else library.get_max_min_tmp_size(soc, form or name, [count], own.itemsize).min_value

    def body(dst, *rest):
        tensors = iter(rest)
        given = [next(tensors) if isinstance(each, np.ndarray) else each for each in operands]
        getattr(library, name)(dst, *given, count, rest[-1], **options)

    return call(soc, body, [(dtype or own, count)], *arrays, scratch=least)[0]


def wide(*arrays):
    return [array.astype(np.float64) for array in arrays]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_errors(name):
    reference, _, _, floor, bound = FUNCTIONS[name]
    for soc, dtype in EVERY:
        x = arguments(name, dtype, 1000 if soc == REGISTERS else 71)
        with np.errstate(all="ignore"):
            exact = reference(*wide(x))
        in_half = 2 if name == "log10" else min(bound, 0.51)
        assert ulps(apply(soc, name, x), exact, floor) <= (bound if dtype is np.float32 else in_half), (soc, dtype)


@pytest.mark.parametrize("name", ["tanh", "erf"])
def test_high_precision(name):
    x = arguments(name, np.float32, 1000)
    exact = FUNCTIONS[name][0](*wide(x))
    assert ulps(apply(REGISTERS, name, x, high_precision=True), exact) <= 3 < ulps(apply(REGISTERS, name, x), exact)


SPECIAL = {
    "sin": [0, nan, nan, nan], "cos": [1, nan, nan, nan], "atan": [0, math.pi / 2, -math.pi / 2, nan],
    "sinh": [0, inf, -inf, nan], "cosh": [1, inf, inf, nan], "tanh": [0, 1, -1, nan], "asinh": [0, inf, -inf, nan],
    "acosh": [nan, inf, nan, nan], "asin": [0, nan, nan, nan], "erf": [0, 1, -1, nan], "erfc": [1, 0, 2, nan],
    "log": [-inf, inf, nan, nan], "lgamma": [inf, inf, inf, nan], "digamma": [-inf, inf, nan, nan],
    "sigmoid": [0.5, 1, 0, nan], "gelu": [0, inf, 0, nan], "floor": [0, inf, -inf, nan], "sign": [0, 1, -1, 0],
}  # fmt: skip


@pytest.mark.parametrize("soc", [A2, REGISTERS])
def test_zero_infinities_and_nan(soc):
    for name, expected in SPECIAL.items():
        got = apply(soc, name, np.array([0, inf, -inf, nan], np.float32))
        np.testing.assert_allclose(got, expected, rtol=2e-7, err_msg=name)


def test_sine_and_cosine_over_the_full_range():
    rng = np.random.default_rng(0)
    x = (2.0 ** rng.uniform(0, 128, 2000) * rng.choice([-1, 1], 2000)).astype(np.float32)
    x[:4] = 16367173 * 2.0**72, np.finfo(np.float32).max, 2.0**15, inf  # the first is the nearest to a quarter turn
    both = call(REGISTERS, lambda s, c, src: library.sin_cos(s, c, src, x.size), [(np.float32, x.size)] * 2, x)
    for name, together in zip(("sin", "cos"), both, strict=True):
        with np.errstate(invalid="ignore"):
            assert ulps(together, getattr(np, name)(*wide(x))) <= 4
        np.testing.assert_array_equal(apply(REGISTERS, name, x, full_range=True), together)


def test_the_gamma_functions_of_negative_numbers():
    x = np.array([-0.5, -1.25, -7.9, -100.5, -3], np.float32)
    expected = [*FUNCTIONS["digamma"][0](*wide(x[:-1])), nan]
    np.testing.assert_allclose(apply(A2, "digamma", x), expected, rtol=1e-6, atol=1e-6)
    assert apply(A2, "lgamma", x)[-1] == inf


@every
def test_power(soc, dtype):
    rng = np.random.default_rng(1)
    base, exponent = rng.uniform(0, 6, 40).astype(dtype), rng.uniform(-5, 5, 40).astype(dtype)
    if soc != OLDER:  # it has no infinities
        base[:6], exponent[:6] = [-2, -2, -2, 0, 0, nan], [3, 2, 0.5, 0, -1, 0]
    with np.errstate(all="ignore"):
        for a, b in ((base, exponent), (base[6:], dtype(2.5)), (dtype(3), exponent), (base[6:], dtype(3))):
            form, exact = "power" if a.ndim == b.ndim else "power_of_scalar", np.power(*wide(a, b))
            assert ulps(apply(soc, "power", a, b, form=form, high_precision=True), exact) <= 3
            assert ulps(apply(soc, "power", a, b, form=form), exact) <= (32 if dtype is np.float32 else 1)


@pytest.mark.parametrize(
    ("soc", "dtype"), [(A2, np.int32), *((REGISTERS, each) for each in (np.int8, np.uint8, np.uint16, np.uint32))]
)
def test_integer_powers_wrap(soc, dtype):
    base, exponent = np.array([3, 2, 0, 7, -1, -1, 5, 1]).astype(dtype), np.array([99, 5, 0, 3, -3, -2, -1, -9])
    exponent = exponent.astype(dtype)
    pairs = zip(base.tolist(), exponent.tolist(), strict=True)
    expected = np.array([pow(a, b, 2**32) if b >= 0 else int(a**b) for a, b in pairs]).astype(dtype)
    np.testing.assert_array_equal(apply(soc, "power", base, exponent, form="integer_power"), expected)
    np.testing.assert_array_equal(apply(soc, "power", base, 3, form="integer_power"), base * base * base)


@every
def test_remainders_are_exact(soc, dtype):
    rng = np.random.default_rng(2)
    a, b = ((2.0 ** rng.uniform(-6, 15, 70) * rng.choice([-1, 1], 70)).astype(dtype) for _ in range(2))
    a[:2], b[:2] = [6, -3], [2, 1.1]
    np.testing.assert_array_equal(apply(soc, "fmod", a, b), np.fmod(a, b))


def test_remainders_of_any_quotient():
    a, b = np.array([3e38, -1e30, 5, 5, inf], np.float32), np.array([3e-38, 7, inf, 0, 2], np.float32)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(apply(REGISTERS, "fmod", a, b, iterations=11), np.fmod(a, b))


@every
def test_gated_units_and_axpy(soc, dtype):
    a, b = np.random.default_rng(3).normal(0, 2, (2, 150)).astype(dtype)
    x, y = wide(a, b)
    assert ulps(apply(soc, "swiglu", a, b, 1.5), x * y / (1 + np.exp(-1.5 * y)), 0.1) <= 6
    assert ulps(apply(soc, "geglu", a, b), x * gelu(y), 0.1) <= 12
    assert ulps(apply(soc, "reglu", a, b), x * np.maximum(y, 0)) <= 0.5
    assert ulps(apply(soc, "axpy", a, 0.5), x / 2 + 1) <= 0.51
    narrow = a.astype(np.float16)
    assert ulps(apply(soc, "axpy", narrow, 0.5, dtype=dtype), narrow / np.float64(2) + 1) <= 0.51
    np.testing.assert_array_equal(apply(soc, "clamp_max", a, 1), np.minimum(a, 1))
    np.testing.assert_array_equal(apply(soc, "clamp_min", a, 1), np.maximum(a, 1))
    (got,) = call(soc, lambda dst, src: library.silu(dst, src, 150), [(dtype, 150)], a)
    assert ulps(got, x / (1 + np.exp(-x))) <= 3


def test_exp_has_the_terms_that_it_is_told():
    x = np.linspace(-20, 20, 99, dtype=np.float32)
    whole, part = np.divmod(*wide(x), 1)
    assert ulps(apply(A2, "exp", x), np.exp(*wide(x))) <= 1
    assert ulps(apply(A2, "exp", x, taylor_expand_level=15), np.exp(*wide(x))) <= 3
    assert ulps(apply(A2, "exp", x, taylor_expand_level=2), np.exp(whole) * (1 + part + part**2 / 2)) <= 3


def test_hypot_and_fma():
    a, b = np.array([3, 3e38, 3e-39, inf, nan, 0], np.float32), np.array([-4, 1e38, 4e-30, nan, 1, 0], np.float32)
    assert ulps(apply(REGISTERS, "hypot", a, b), np.hypot(*wide(a, b))) <= 2
    halves = np.array([3, 5], ml_dtypes.bfloat16), np.array([4, 12], ml_dtypes.bfloat16)
    assert apply(REGISTERS, "hypot", *halves).tolist() == [5, 13]
    near = np.array([1 + 2.0**-20], np.float32)
    assert apply(REGISTERS, "fma", near, near, 1 - 2 * near).tolist() == [2.0**-40]
