"""The NumPy implementation of each expression primitive."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ascend_sim.dtypes import Array, DType
from ascend_sim.library._formulas import host_cast


def _multiply(a: Array, b: Array) -> Array:
    if a.dtype.kind != "c":
        return np.asarray(a * b)
    # NumPy's own complex product is fused on some hosts and not on others.
    out = np.empty(np.broadcast_shapes(a.shape, b.shape), a.dtype)
    out.real[...], out.imag[...] = a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real
    return out


def _divide(a: Array, b: Array) -> Array:
    if a.dtype.kind not in "iu":
        return np.asarray(a / b)
    return np.where(b == 0, ~np.zeros((), a.dtype), (a - np.fmod(a, b)) // b)


def _on_bits(function: np.ufunc) -> Callable[[Array, Array], Array]:
    return lambda a, b: np.asarray(function(a.view(f"u{a.itemsize}"), b.view(f"u{a.itemsize}"))).view(a.dtype)


def _in_double(function: np.ufunc) -> Callable[[Array], Array]:
    """NumPy's float32 routines differ in the last place from host to host."""
    return lambda x: function(x.astype(np.float64))


PRIMITIVES: dict[str, Callable[..., Any]] = {
    "add": np.add, "sub": np.subtract, "mul": _multiply, "div": _divide, "max": np.maximum, "min": np.minimum,
    "abs": np.abs, "sqrt": np.sqrt, "exp": _in_double(np.exp), "ln": _in_double(np.log),
    "relu": lambda x: np.maximum(x, 0), "leaky_relu": lambda x, slope: np.where(x < 0, x * slope, x),
    "and": _on_bits(np.bitwise_and), "or": _on_bits(np.bitwise_or), "xor": _on_bits(np.bitwise_xor),
    "select": np.where,
    "compare.EQ": np.equal, "compare.LT": np.less, "compare.LE": np.less_equal, "compare.GT": np.greater,
    "compare.GE": np.greater_equal,
    "whole.RINT": np.rint, "whole.FLOOR": np.floor, "whole.CEIL": np.ceil, "whole.TRUNC": np.trunc,
}  # fmt: skip


def compute(op: str, dtype: DType, mode: str | None, args: Sequence[Array]) -> Array:
    if op == "view":
        return args[0].view(dtype.numpy)
    if op == "cast":
        out = np.empty(args[0].shape, dtype.numpy)
        host_cast.convert(out.reshape(-1), args[0].reshape(-1), saturates=False)
        return out
    return np.asarray(PRIMITIVES[f"{op}.{mode}" if mode else op](*args)).astype(dtype.numpy, copy=False)
