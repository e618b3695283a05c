"""Element-wise operators, and Gemm."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ascend_sim.dtypes import Array
from ascend_sim.graph.reference.arguments import axis_of, per_channel, require
from ascend_sim.graph.reference.routines.casts import truncated
from ascend_sim.graph.reference.table import routine

_ERF_STEPS = 64
_ERF_LIMIT = 6


@routine("Div", since=7)
def divide(a: Array, b: Array) -> Any:
    if a.dtype.kind not in "iu":
        return a / b
    return (a - modulo(a, b, fmod=1)) // b  # exact, and so towards zero


@routine("Mod")
def modulo(a: Array, b: Array, *, fmod: int) -> Any:
    require(b.dtype.kind not in "iu" or b.all() or not a.size, "an integer is divided by zero")
    return np.fmod(a, b) if fmod else np.mod(a, b)


@routine("Pow", since=7)
def power(a: Array, b: Array) -> Any:
    if a.dtype.kind == "f":
        return np.power(a, b)
    if b.dtype.kind == "f":
        return truncated(np.power(a, b, dtype=np.float64), a.dtype)
    # Of the powers with a negative exponent, only those of 1 and -1 are not truncated to zero.
    return np.where((b < 0) & (np.abs(a) != 1), 0, np.power(a, np.abs(b.astype(np.int64))))


_BINARY: dict[str, Callable[[Array, Array], Any]] = {
    "Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": divide, "Pow": power, "Equal": np.equal,
    "Less": np.less, "Greater": np.greater, "And": np.logical_and, "Or": np.logical_or, "Xor": np.logical_xor,
}  # fmt: skip


@routine(*_BINARY, before=7)
def legacy_broadcast(a: Array, b: Array, *, op_type: str, broadcast: int, axis: int | None = None) -> Any:
    require(broadcast or a.shape == b.shape, f"shapes {list(a.shape)} and {list(b.shape)} differ, with broadcast = 0")
    if broadcast and axis is not None:
        b = b.reshape(b.shape + (1,) * (a.ndim - axis_of(axis, a.ndim) - b.ndim))
    return _BINARY[op_type](a, np.broadcast_to(b, a.shape))


@routine("PRelu")
def prelu(x: Array, slope: Array, *, version: int) -> Array:
    if version < 7 and slope.ndim == 1 and x.ndim > 1:
        slope = per_channel("slope", slope, x)
    return np.where(x < 0, x * np.broadcast_to(slope, x.shape), x)


@functools.cache
def _erf_series() -> Array:
    """Taylor coefficients of erf at evenly spaced points, as [term, point], from Hermite polynomials."""
    points = np.arange(_ERF_LIMIT * _ERF_STEPS + 1) / _ERF_STEPS
    slope = 2 / math.sqrt(math.pi) * np.exp(-(points**2))
    hermite = np.polynomial.hermite.hermvander(-points, 7).T
    return np.array([[*map(math.erf, points)], *(slope * row / math.factorial(n + 1) for n, row in enumerate(hermite))])


@routine("Erf")
def erf(x: Array) -> Any:
    size = np.minimum(np.abs(x, dtype=np.float64), _ERF_LIMIT)
    point = np.rint(np.fmin(size, _ERF_LIMIT) * _ERF_STEPS).astype(np.intp)
    offset, total = size - point / _ERF_STEPS, np.zeros(x.shape)
    for term in _erf_series()[: 4 if x.dtype == np.float32 else None][::-1]:
        total *= offset
        total += term.take(point)
    return np.copysign(total, x).astype(x.dtype)


@routine("Softsign")
def softsign(x: Array) -> Any:
    return x / (1 + np.abs(x))


@routine("Gemm", before=29)
def gemm(a: Array, b: Array, c: Array | None = None, *, alpha: float, beta: float, transA: int, transB: int) -> Any:
    require(a.ndim == b.ndim == 2, f"A and B must be matrices, not of shapes {list(a.shape)} and {list(b.shape)}")
    y = (a.T if transA else a) @ (b.T if transB else b)
    y = y if alpha == 1 else y * alpha  # so that integers stay exact
    return y if c is None or not beta else y + np.broadcast_to(c if beta == 1 else c * beta, y.shape)


@routine("Clip", before=6)
def clip(x: Array, *, min: float = -math.inf, max: float = math.inf) -> Array:
    return x.clip(min, max)
