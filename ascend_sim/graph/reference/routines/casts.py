"""Cast and CastLike."""

from __future__ import annotations

import functools
from typing import Any

import ml_dtypes
import numpy as np
from onnx import TensorProto, numpy_helper

from ascend_sim.dtypes import Array
from ascend_sim.graph.reference.arguments import one_of
from ascend_sim.graph.reference.table import routine
from ascend_sim.graph.reference.typing_rules import HostType, host_type


@routine("Cast")
def cast(x: Array, *, to: int | str, saturate: int = 1, round_mode: str = "up") -> Array:
    dtype = host_type(TensorProto.DataType.Value(to) if isinstance(to, str) else to)
    return cast_like(x, np.empty(0, dtype), saturate=saturate, round_mode=round_mode)


@routine("CastLike")
def cast_like(x: Array, like: Array, *, saturate: int = 1, round_mode: str = "up") -> Array:
    dtype = like.dtype
    if dtype.kind in "OU":
        return x if x.dtype.kind in "OU" else _to_strings(x)
    if x.dtype.kind in "OU":
        x = _from_strings(x, dtype)
    if x.dtype.type.__module__ == "ml_dtypes":  # which cannot convert between every two of its own types
        x = x.astype(np.int32 if "int" in x.dtype.name else np.float32)
    if dtype == ml_dtypes.float8_e8m0fnu:
        one_of("round_mode", round_mode, "up", "down", "nearest")
        return numpy_helper.to_float8e8m0(x, bool(saturate), round_mode)
    if saturate and dtype.name.startswith("float8"):
        return saturated(x.astype(np.result_type(x, np.float32)), dtype)
    if x.dtype.kind == "f" and dtype.kind in "iu":
        return truncated(x, dtype)
    return x.astype(dtype, copy=False)


@functools.cache
def _range(dtype: HostType) -> tuple[bool, float, float]:
    """Whether the type is an integer, and its least and greatest finite values."""
    integral = "int" in dtype.name
    describe: Any = ml_dtypes.iinfo if integral else ml_dtypes.finfo
    return integral, float(describe(dtype).min), float(describe(dtype).max)


def saturated(x: Array, dtype: HostType) -> Array:
    """Round floats to the nearest finite value of a narrow type. NaN becomes 0 in an integer type."""
    integral, low, high = _range(dtype)
    if integral:
        x = np.rint(x if np.isfinite(x).all() else np.nan_to_num(x))
    return np.asarray(x.clip(low, high)).astype(dtype)


def truncated(x: Array, dtype: HostType) -> Array:
    """Truncate floats to integers. Out of range, ONNX is undefined and NumPy depends on the host.

    Here NaN gives 0 and other values saturate. A type below 32 bits saturates as int32, then wraps.
    """
    limits = np.iinfo(dtype if dtype.itemsize >= 4 else np.dtype(np.int32))
    x = np.asarray(x, np.float64)
    above = x >= float(limits.max)
    inside = np.where(above | np.isnan(x), 0, np.maximum(x, limits.min)).astype(limits.dtype)
    return np.where(above, limits.dtype.type(limits.max), inside).astype(dtype)


def _to_strings(x: Array) -> Array:
    numbers = x.astype(np.uint8) if x.dtype == bool else x
    specials = {"nan": "NaN", "inf": "INF", "-inf": "-INF"}
    return np.array([specials.get(text, text) for text in map(str, numbers.flat)], object).reshape(x.shape)


def _from_strings(x: Array, dtype: HostType) -> Array:
    if dtype.kind in "iu" and all(text.strip().lstrip("+-").isdigit() for text in x.flat):
        return np.array([int(text) % 2**64 for text in x.flat], np.uint64).reshape(x.shape)  # float64 is too short
    return np.array([float(text) for text in x.flat]).reshape(x.shape)
