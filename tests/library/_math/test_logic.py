"""The bitwise and logical routines, in every width."""

import ml_dtypes
import numpy as np
import pytest
from support.kernel import A2, REGISTERS, call

from ascend_sim import library

COUNT = 300


def result(routine, dtype, *operands, soc=REGISTERS, **options):
    def body(dst, *buffers):
        tensors = iter(buffers)
        routine(dst, *(next(tensors) if isinstance(each, np.ndarray) else each for each in operands), COUNT, **options)

    return call(soc, body, [(dtype, COUNT)], *(each for each in operands if isinstance(each, np.ndarray)))[0]


def check(routine, expected, *operands, **options):
    np.testing.assert_array_equal(result(routine, expected.dtype, *operands, **options), expected, routine.__name__)


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32, np.int64, np.uint64])
def test_bits_and_clamping(dtype):
    a, b = np.random.default_rng(0).integers(0, 2**64, (2, COUNT), np.uint64).astype(dtype)
    check(library.bitwise_and, a & b, a, b)
    check(library.bitwise_or, a | b, a, b)
    check(library.bitwise_xor, a ^ b, a, b)
    check(library.bitwise_not, ~a, a)
    check(library.clamp, np.minimum(np.maximum(a, 5), b), a, 5, b)
    if dtype is np.int64:
        check(library.sign, np.sign(a), a)


@pytest.mark.parametrize("soc", ["Ascend310B1", A2, REGISTERS])
def test_xor(soc):
    a, b = np.random.default_rng(0).integers(0, 2**16, (2, COUNT), np.uint16)
    check(library.xor, a ^ b, a, b, soc=soc)


@pytest.mark.parametrize("dtype", [np.bool_, np.int8, np.float16, ml_dtypes.bfloat16, np.float32, np.int64])
def test_truth_and_selection(dtype):
    picks = np.random.default_rng(1).integers(0, 3, (3, COUNT))
    a, b = np.array([0, -3, 2**40 if dtype is np.int64 else 4])[picks[:2]].astype(dtype)
    b[0], condition = a.max(), picks[2] > 0
    x, y = a != 0, b != 0
    check(library.logical_and, x & y, a, b)
    check(library.logical_or, x | y, a, b)
    check(library.logical_xor, x ^ y, a, b)
    check(library.logical_not, ~x, a)
    check(library.logical_ands, x, a, b)
    check(library.logical_ors, x, 0, a)
    check(library.logical_ors, x | True, b, a, scalar_tensor_index=0)
    check(library.where, np.where(condition, a, b), a, b, condition)
    check(library.where, np.where(condition, dtype(1), b), 1, b, condition)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_the_kinds_of_float(dtype):
    x = np.resize(np.array([0, -np.inf, np.nan, 7, np.inf, np.finfo(dtype).min, -np.nan], dtype), COUNT)
    for routine, reference in (
        (library.is_nan, np.isnan),
        (library.is_inf, np.isinf),
        (library.is_finite, np.isfinite),
    ):
        check(routine, reference(x), x)
        check(routine, reference(x).astype(dtype), x)
