"""Converts between Python numbers and element bits, and builds the mode word of csrc/formats.h."""

from __future__ import annotations

import numbers
import struct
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
        return to_bits(complex(value).real, part) | to_bits(complex(value).imag, part) << part.bits
    bits = _real_bits(value, dtype)
    return bits * 0x11 if dtype.bits == 4 else bits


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
