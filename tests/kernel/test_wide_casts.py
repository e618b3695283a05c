"""kernel.cast of float64 and complex elements on a 950."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from support.ops import device

import ascend_sim as sim
from ascend_sim import kernel

ROUNDINGS = {
    "CAST_RINT": round,
    "CAST_FLOOR": math.floor,
    "CAST_CEIL": math.ceil,
    "CAST_TRUNC": math.trunc,
    "CAST_ROUND": lambda x: math.trunc(x + Fraction(1 if x > 0 else -1, 2)),
}


def convert(y, x, mode, extent):
    src, dst = kernel.alloc(x.dtype, x.size), kernel.alloc(y.dtype, y.size)
    kernel.data_copy_pad(src.view("uint8"), x.view("uint8"), x.size * np.dtype(x.dtype).itemsize)
    kernel.pipe_barrier("ALL")
    kernel.cast(dst, src, mode, *extent)
    kernel.pipe_barrier("ALL")
    kernel.data_copy_pad(y.view("uint8"), dst.view("uint8"), y.size * np.dtype(y.dtype).itemsize)


def cast(values, dtype, mode, family="950", extent=None):
    dev = device(family)
    y = dev.empty(values.size, dtype)
    dev.launch(convert, 1, y, dev.tensor(values), mode, extent or (values.size,))
    return y.numpy()


@pytest.mark.parametrize("mode", ROUNDINGS)
@pytest.mark.parametrize(
    ("src", "dst", "digits"), [("float64", "float32", 24), ("float64", ml_dtypes.bfloat16, 8), ("int64", "float64", 53)]
)
def test_rounding_at_and_beside_ties(src, dst, digits, mode):
    top = 62 if src == "int64" else 52
    unit = 2 ** (top + 1 - digits)
    halves = [2**top + count * unit // 2 for count in (0, 1, 2, 3, 2**digits - 1)]
    numbers = [sign * (half + step) for half in halves for step in (0, 1, 2) for sign in (1, -1)]
    numbers += [half - 1 for half in halves[1:]]
    wanted = [float(ROUNDINGS[mode](Fraction(number, unit)) * unit) for number in numbers]
    assert cast(np.array(numbers, src), dst, mode).astype(np.float64).tolist() == wanted


def test_special_float64_values():
    values = np.array([-0.0, -(2.0**-128), -1.5 * 2.0**-127, 2.0**-126, 1e39, -1e39, -np.inf, -np.nan])
    wanted = [0, 0, 0x80400000, 0x00800000, 0x7F800000, 0xFF800000, 0xFF800000, 0x7F800001]
    assert cast(values, np.float32, "CAST_TRUNC").view(np.uint32).tolist() == wanted
    narrow = [0, 0, 0x8040, 0x0080, 0x7F80, 0xFF80, 0xFF80, 0x7F81]
    assert cast(values, ml_dtypes.bfloat16, "CAST_RINT").view(np.uint16).tolist() == narrow


def test_complex_parts_are_cast_alike():
    values = np.array([1.5 - 2.5j, 2049 + 0.25j, -3j], np.complex64)
    assert cast(values, np.complex64, "CAST_FLOOR").tolist() == [1 - 3j, 2049, -3j]
    narrow = cast(values, "complex32", "CAST_CEIL")
    assert narrow.tolist() == [(1.5, -2.5), (2050, 0.25), (0, -3)]
    assert cast(narrow, np.complex64, "CAST_NONE").tolist() == [1.5 - 2.5j, 2050 + 0.25j, -3j]


@pytest.mark.parametrize(
    ("mode", "options", "message"),
    [
        ("CAST_RINT", {}, "takes CAST_TRUNC, not CAST_RINT"),
        ("CAST_TRUNC", {"extent": (32, 1)}, "only the count form"),
        ("CAST_TRUNC", {"family": "910B"}, "float64"),
    ],
)
def test_refusals(mode, options, message):
    with pytest.raises(sim.KernelError, match=message) as caught:
        cast(np.ones(32), np.int32, mode, **options)
    assert caught.value.kind == "unsupported"
