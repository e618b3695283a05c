"""Formats the lanes of registers and buffers. An uninitialised lane shows as `?`."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ascend_sim import dtypes
from ascend_sim.dtypes import Array, DType
from ascend_sim.errors import KernelError
from ascend_sim.isa import _lane_loops, scalars

_MAX_SHOWN = 256


def elements(data: bytes, shadow: bytes, dtype: DType) -> tuple[Array, Array]:
    """Decode device bytes. Return the values, and which of them are invalid."""
    count = len(data) * 8 // dtype.bits
    bad = np.frombuffer(shadow, np.uint8)[: dtype.nbytes(count)] != 0
    invalid = bad.repeat(2) if dtype.bits == 4 else bad.reshape(count, dtype.bits // 8).any(axis=1)
    return dtypes.from_bytes(np.frombuffer(data, np.uint8), dtype, count).copy(), np.asarray(invalid)


def register_elements(words: list[tuple[bytes, bytes]], dtype: DType) -> tuple[Array, Array]:
    """Decode one register, or a pair that holds the low and the high words."""
    word = np.dtype((np.void, max(dtype.bits // 8 // len(words), 1)))
    data, shadow = (np.stack([np.frombuffer(w[part], word) for w in words], axis=1).tobytes() for part in (0, 1))
    return elements(data, shadow, dtype)


def _readable(values: Array, dtype: DType) -> Array:
    if dtype.kind != "float" or not dtype.numpy.names:
        return values
    mode = scalars.conversion(dtype, dtypes.FLOAT32)
    return np.array([_lane_loops.convert(code, mode) for code in values.view(np.uint8)], np.uint32).view(np.float32)


def lanes(values: Array, invalid: Array, dtype: DType) -> str:
    shown = _readable(values[:_MAX_SHOWN], dtype)
    words = ["?" if bad else str(value) for value, bad in zip(shown, invalid, strict=False)]
    return "[" + " ".join(words) + (f" ... {values.size} in all]" if values.size > _MAX_SHOWN else "]")


def describe(kind: str, dtype: DType, peek: Callable[[], tuple[Array, Array]]) -> str:
    """Return a repr that also works after the kernel has ended, as in a traceback."""
    try:
        return f"{kind}<{dtype}>{lanes(*peek(), dtype)}"
    except KernelError:
        return f"{kind}<{dtype}>[no longer live]"
