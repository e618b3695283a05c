"""The element types of the chips, and how each is held in a NumPy array."""

from __future__ import annotations

import functools
import importlib
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import numpy.typing as npt

from ascend_sim.errors import invalid_argument

Array: TypeAlias = npt.NDArray[Any]
DTypeLike: TypeAlias = "npt.DTypeLike | DType"
Kind: TypeAlias = Literal["bool", "int", "uint", "float", "complex"]


@dataclass(frozen=True, eq=False, repr=False)
class DType:
    """An element type. There is one instance of each, so compare with `is`."""

    name: str
    kind: Kind
    bits: int
    host_type: str | list[tuple[str, str]]  # its name in NumPy or ml_dtypes, or the fields of a record
    code: int  # its `asim_dtype` in csrc/formats.h

    @functools.cached_property
    def numpy(self) -> np.dtype[Any]:
        """The NumPy dtype. A 4-bit element takes a whole byte on the host."""
        if isinstance(self.host_type, str) and not hasattr(np, self.host_type):
            # Importing ml_dtypes can take a second, so it waits until one of its types is used.
            scalar: type[np.generic] = getattr(importlib.import_module("ml_dtypes"), self.host_type)
            return np.dtype(scalar)
        return np.dtype(self.host_type)

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return of, (self.name,)

    def nbytes(self, count: int) -> int:
        """Bytes that `count` elements take on the device."""
        return (count * self.bits + 7) // 8


ALL: list[DType] = []


def _define(name: str, kind: Kind, bits: int, host_type: str | list[tuple[str, str]] = "") -> DType:
    ALL.append(DType(name, kind, bits, host_type or name, len(ALL)))
    return ALL[-1]


BOOL = _define("bool", "bool", 8)
INT4 = _define("int4", "int", 4)
INT8 = _define("int8", "int", 8)
INT16 = _define("int16", "int", 16)
INT32 = _define("int32", "int", 32)
INT64 = _define("int64", "int", 64)
UINT8 = _define("uint8", "uint", 8)
UINT16 = _define("uint16", "uint", 16)
UINT32 = _define("uint32", "uint", 32)
UINT64 = _define("uint64", "uint", 64)
FLOAT4_E2M1 = _define("float4_e2m1", "float", 4, "float4_e2m1fn")
# Types that neither NumPy nor ml_dtypes has are records of their raw bits, named after the type.
FLOAT4_E1M2 = _define("float4_e1m2", "float", 4, [("float4_e1m2", "uint8")])
FLOAT8_E4M3FN = _define("float8_e4m3fn", "float", 8)
FLOAT8_E5M2 = _define("float8_e5m2", "float", 8)
FLOAT8_E8M0 = _define("float8_e8m0", "float", 8, "float8_e8m0fnu")
HIFLOAT8 = _define("hifloat8", "float", 8, [("hifloat8", "uint8")])
FLOAT16 = _define("float16", "float", 16)
BFLOAT16 = _define("bfloat16", "float", 16)
FLOAT32 = _define("float32", "float", 32)
FLOAT64 = _define("float64", "float", 64)
COMPLEX32 = _define("complex32", "complex", 32, [("real", "float16"), ("imag", "float16")])
COMPLEX64 = _define("complex64", "complex", 64)
COMPLEX128 = _define("complex128", "complex", 128)

WORKING_FLOATS = (FLOAT16, BFLOAT16, FLOAT32)  # a precision mode chooses among these
COMPLEX_PART = {COMPLEX32: FLOAT16, COMPLEX64: FLOAT32, COMPLEX128: FLOAT64}
UNSIGNED_OF_BITS = {4: UINT8, 8: UINT8, 16: UINT16, 32: UINT32, 64: UINT64}

_BY_SPELLING: dict[object, DType] = {
    key: t for t in ALL for key in (t, t.name, t.host_type if isinstance(t.host_type, str) else t.numpy)
}


def of(spelling: DTypeLike) -> DType:
    """The element type that `spelling` names: anything NumPy or ml_dtypes takes, or one of our names."""
    try:
        return _BY_SPELLING[spelling]
    except (KeyError, TypeError):
        pass
    try:
        numpy = None if spelling is None else np.dtype(spelling)  # type: ignore[arg-type]
    except (TypeError, ValueError, SyntaxError):
        numpy = None
    # The name also finds byte-swapped types, and those of other packages such as en_dtypes.
    found = None if numpy is None else _BY_SPELLING.get(numpy) or _BY_SPELLING.get(numpy.name)
    if found is None:
        shown = spelling if numpy is None else str(numpy)
        raise invalid_argument(f"{shown!r} is not an Ascend dtype; the dtypes are {', '.join(t.name for t in ALL)}")
    if isinstance(spelling, type | np.dtype):
        _BY_SPELLING[spelling] = found
    return found


def named(names: str) -> tuple[DType, ...]:
    """Parse a list of type names. `ints` means 8- to 64-bit integers, and `b8` etc. all types of a width."""
    found: list[DType] = []
    for name in names.split():
        if name == "ints":
            found += [t for t in ALL if t.kind in ("int", "uint") and t.bits >= 8]
        elif name[0] == "b" and name[1:].isdigit():
            found += [t for t in ALL if max(t.bits, 8) == int(name[1:]) and t is not FLOAT64]
        else:
            found.append(of(name))
    return tuple(found)


def to_bytes(array: Array) -> Array:
    """The array's elements as the device holds them: dense, little-endian, 4-bit ones two to a byte."""
    dtype = of(array.dtype)
    raw = np.ascontiguousarray(array, array.dtype.newbyteorder("=")).reshape(-1).view(np.uint8)
    if dtype.bits != 4:
        return raw
    packed: Array = raw[::2] & 0x0F
    packed[: raw.size // 2] |= raw[1::2] << 4
    return packed


def from_bytes(raw: Array, dtype: DType, count: int) -> Array:
    """View device bytes as a flat array of `count` elements. 4-bit elements are copied."""
    raw = raw[: dtype.nbytes(count)]
    if dtype.bits == 4:
        raw = np.stack([raw & 0x0F, raw >> 4], axis=1).reshape(-1)[:count]
    return raw.view(dtype.numpy)


class Typed:
    """Base class of tensors and registers. Users see NumPy's dtype, and our code gets the chip's from `dtype_of`."""

    __slots__ = ()
    _type: DType

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._type.numpy


dtype_of: Callable[[Typed], DType] = operator.attrgetter("_type")
