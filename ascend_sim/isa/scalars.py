"""Converts between Python numbers and element bits, and builds the mode word of csrc/formats.h."""

from __future__ import annotations

import functools
import math
import numbers
import struct
import sys
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ascend_sim import dtypes
from ascend_sim.dtypes import DType
from ascend_sim.errors import KernelError
from ascend_sim.isa import _lane_loops
from ascend_sim.isa.enums import RoundMode


class Bits(NamedTuple):
    """A scalar that is already an element of the right type."""

    bits: int


Scalar: TypeAlias = "complex | np.generic | Bits"

SATURATE, KEEP_NAN, FLUSH = 1, 2, 4


def conversion(src: DType, dst: DType, round_mode: RoundMode = RoundMode.CAST_NONE) -> int:
    """The mode word that converts `src` to `dst`. Add SATURATE to clamp."""
    return round_mode.value << 4 | src.code << 16 | dst.code << 24


def to_bits(value: Scalar, dtype: DType) -> int:
    """Convert `value` as C++ would: floats round to nearest, or truncate to an integer type; integers wrap.

    A NumPy scalar of the same dtype keeps its bits, as does a `uint8` given for an 8-bit float or a 4-bit pair.
    Any other value for a 4-bit type goes into both halves of the byte.
    """
    return _element_bits(value, dtype, _real_bits)


def checked_bits(value: Scalar, dtype: DType) -> int:
    """Like `to_bits`, but refuse a number that `dtype` cannot hold. Rounding to a nearby float is allowed."""
    return _element_bits(value, dtype, _held_bits)


def bit_pattern(value: Scalar, dtype: DType) -> Scalar:
    """The operand of a bitwise call. An integer that fits the width, signed or not, stands for its bits."""
    if isinstance(value, int | np.integer) and dtype.kind in ("int", "uint"):
        return Bits(to_bits(value, dtype)) if -(1 << dtype.bits) <= int(value) < 1 << dtype.bits else value
    return value


def _element_bits(value: Any, dtype: DType, real_bits: Callable[[Any, DType], int]) -> int:
    if isinstance(value, Bits):
        return value.bits
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.reshape(())[()]
    if isinstance(value, np.generic) and value.dtype.kind not in "SUOmM":
        own = dtypes.of(value.dtype)
        if own is dtypes.UINT8 and (dtype.bits == 4 or (dtype.kind, dtype.bits) == ("float", 8)):
            return int(value)
        if own is dtype:
            bits = int.from_bytes(value.tobytes(), "little")
            return (bits & 0xF) * 0x11 if dtype.bits == 4 else bits
        value = value.item()
    if not isinstance(value, numbers.Complex) or (dtype.kind != "complex" and not isinstance(value, numbers.Real)):
        raise KernelError(f"expected a number for a {dtype} scalar, not {value!r}")
    if dtype.kind == "complex":
        part = dtypes.COMPLEX_PART[dtype]
        return real_bits(value.real, part) | real_bits(value.imag, part) << part.bits
    bits = real_bits(value, dtype)
    return bits * 0x11 if dtype.bits == 4 else bits


def _held_bits(value: Any, dtype: DType) -> int:
    if dtype.kind != "float":
        return _real_bits(_whole(value, dtype), dtype)
    smallest, largest, step = _float_range(dtype)
    size = abs(value)
    if dtype is dtypes.FLOAT8_E8M0 and value < 0:
        raise _cannot_hold(value, dtype, "it has no sign")
    if smallest <= size <= largest or size == 0:
        return _real_bits(value, dtype)
    bits = _real_bits(math.inf if size > sys.float_info.max and size != math.inf else value, dtype)
    held = _as_float(bits, dtype)
    if size < smallest:
        if held == 0:
            raise _cannot_hold(value, dtype, f"its smallest magnitude is {smallest:g}. Compute in a wider type")
    elif size < math.inf:
        if not math.isfinite(held) or (dtype.bits == 4 and size > largest + step / 2):  # 4-bit floats saturate
            raise _cannot_hold(value, dtype, f"its largest magnitude is {largest!r}. Compute in a wider type")
    elif held != value and not (math.isnan(held) and math.isnan(value)):
        raise _cannot_hold(value, dtype, f"it has no such value, and its largest magnitude is {largest!r}")
    return bits


def _whole(value: Any, dtype: DType) -> int:
    low = -(1 << dtype.bits - 1) if dtype.kind == "int" else 0
    high = 1 if dtype.kind == "bool" else low + (1 << dtype.bits) - 1
    if not low <= value <= high:
        advice = "Use a type that holds it"
        if isinstance(value, int) and dtype.kind != "bool" and -(1 << dtype.bits - 1) <= value < 1 << dtype.bits:
            advice += f", or write {(value - low) % (1 << dtype.bits) + low} for the same bits"
        raise _cannot_hold(value, dtype, f"its values are from {low} to {high}. {advice}")
    if value != int(value):
        raise _cannot_hold(value, dtype, "it is not a whole number. Cast the data to a float type, or round the scalar")
    return int(value)


def _cannot_hold(value: Any, dtype: DType, reason: str) -> KernelError:
    return KernelError(f"{dtype} cannot hold the scalar {value!r}: {reason}", "out-of-range")


def _as_float(bits: int, dtype: DType) -> float:
    wide = _lane_loops.convert(bits, conversion(dtype, dtypes.FLOAT64))
    return float(struct.unpack("<d", struct.pack("<Q", wide))[0])


@functools.cache
def _float_range(dtype: DType) -> tuple[float, float, float]:
    """The smallest and the largest magnitude, and the spacing below the largest."""
    infinity = _real_bits(math.inf, dtype)
    codes = range(1 << dtype.bits) if dtype.bits <= 8 else (1, infinity - 2, infinity - 1)
    smallest, *_, second, largest = sorted(x for code in codes if 0 < (x := _as_float(code, dtype)) < math.inf)
    # The lane loops decode E8M0's lowest code, 2**-127, as zero.
    return smallest / 2 if dtype is dtypes.FLOAT8_E8M0 else smallest, largest, largest - second


def _real_bits(value: Any, dtype: DType) -> int:
    if isinstance(value, int) and dtype.kind in ("int", "uint"):
        return value & ((1 << dtype.bits) - 1)
    if isinstance(value, int) and -(2**63) <= value < 2**63:
        return _lane_loops.convert(value & (2**64 - 1), conversion(dtypes.INT64, dtype))
    (bits,) = struct.unpack("<Q", struct.pack("<d", value))
    to_integer = dtype.kind in ("int", "uint")
    return _lane_loops.convert(
        bits, conversion(dtypes.FLOAT64, dtype, RoundMode.CAST_TRUNC if to_integer else RoundMode.CAST_NONE)
    )


def from_bits(bits: int, dtype: DType) -> Any:
    """Return one element as a NumPy scalar."""
    return np.frombuffer(bits.to_bytes(8, "little"), dtype.numpy, 1)[0]
