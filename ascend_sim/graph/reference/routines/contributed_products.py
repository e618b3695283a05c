"""onnxruntime's fused and quantised forms of Conv, MatMul, Gemm and LSTM."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ascend_sim.dtypes import Array
from ascend_sim.graph.reference.arguments import choice, require
from ascend_sim.graph.reference.routines.arithmetic import gemm
from ascend_sim.graph.reference.routines.convolution import conv, kernel_sliding
from ascend_sim.graph.reference.routines.quantization import dequantize, quantize_dynamically
from ascend_sim.graph.reference.routines.recurrent import ACTIVATIONS, rnn
from ascend_sim.graph.reference.table import routine, shape_rule
from ascend_sim.runtime.tensor import Shape

_FUSED: dict[str, tuple[Callable[..., Any], tuple[float, ...]]] = ACTIVATIONS | {
    "clip": (lambda low, high, x: np.clip(x, low, high), (-np.inf, np.inf)),
    "hardswish": (lambda x: x * np.clip(x / 6 + 0.5, 0, 1), ()),
    "selu": (lambda alpha, gamma, x: gamma * np.where(x < 0, alpha * np.expm1(x), x), (1.6732632, 1.050701)),
    "parametricsoftplus": (lambda alpha, beta, x: alpha * np.logaddexp(beta * x, 0), (1, 1)),
}


def _activated(y: Array, activation: str, parameters: Sequence[float | None]) -> Any:
    if not activation:
        return y
    function, defaults = choice("the activation", activation.lower(), _FUSED)
    pairs = zip(defaults, itertools.chain(parameters, itertools.repeat(None)), strict=False)
    return function(*(default if given is None else given for default, given in pairs), y)


@routine("com.microsoft.FusedConv")
def fused_conv(
    x: Array, w: Array, bias: Array | None = None, addend: Array | None = None, *, activation: str = "",
    activation_params: Sequence[float] = (), **attributes: Any,
) -> Any:  # fmt: skip
    y = conv(x, w, bias, **attributes)
    require(addend is None or addend.shape == y.shape, f"Z must have the shape of the result, {list(y.shape)}")
    return _activated(y if addend is None else y + addend, activation, activation_params)


@shape_rule("com.microsoft.FusedConv")
def fused_conv_shape(
    x: Array, w: Array, *_: Array | None, activation: str = "", activation_params: Sequence[float] = (),
    **attributes: Any,
) -> list[Shape]:  # fmt: skip
    return [(len(x), len(w), *kernel_sliding(x, w, **attributes).counts)]


def _matrices(x: Array, transposed: int, rows_first: int = 0) -> Array:
    """Apply FusedMatMul's transposes. A vector is unchanged."""
    x = np.moveaxis(x, 0, -2) if rows_first and x.ndim > 2 else x
    return x.mT if transposed and x.ndim > 1 else x


@routine("com.microsoft.FusedMatMul")
def fused_matmul(
    a: Array, b: Array, *, alpha: float, transA: int, transB: int, transBatchA: int, transBatchB: int
) -> Any:
    return alpha * (_matrices(a, transA, transBatchA) @ _matrices(b, transB, transBatchB))


@routine("com.microsoft.FusedGemm")
def fused_gemm(
    a: Array, b: Array, c: Array | None = None, *, activation: str = "", activation_alpha: float | None = None,
    activation_beta: float | None = None, activation_gamma: float | None = None, **attributes: Any,
) -> Any:  # fmt: skip
    second = activation_gamma if activation == "Selu" else activation_beta
    return _activated(gemm(a, b, c, **attributes), activation, (activation_alpha, second))


@shape_rule("com.microsoft.FusedMatMul", "com.microsoft.FusedGemm")
def product_shape(
    a: Array, b: Array, *_: Array | None, transA: int, transB: int, transBatchA: int = 0, transBatchB: int = 0
) -> list[Shape]:
    left, right = _matrices(a, transA, transBatchA).shape, _matrices(b, transB, transBatchB).shape
    require(left and right and left[-1] == right[-2:][0], f"it cannot multiply {list(left)} by {list(right)}")
    return [(*np.broadcast_shapes(left[:-2], right[:-2]), *left[-2:-1], *right[-2:][1:])]


def _weights(name: str, steps: Array, scale: Array, zero: Array) -> Array:
    """Dequantise [direction, input, gate] weights to LSTM's layout. Scales are per direction, or also per gate."""
    fits = steps.ndim == 3 and scale.shape == zero.shape and scale.shape in (steps.shape[:1], steps.shape[::2])
    require(fits, f"a scale of shape {list(scale.shape)} and its zero point do not fit {name}, {list(steps.shape)}")
    return np.stack([dequantize(*each).T for each in zip(steps, scale, zero, strict=True)])


@routine("com.microsoft.DynamicQuantizeLSTM")
def quantised_lstm(x: Array, w: Array, r: Array, *rest: Any, **attributes: Any) -> tuple[Array, ...]:
    """An LSTM that quantises its whole input, and each step's state, to 8 bits over their own range."""
    *optional, w_scale, w_zero, r_scale, r_zero = rest
    return rnn(
        x, _weights("W", w, w_scale, w_zero), _weights("R", r, r_scale, r_zero), *optional, op_type="LSTM",
        rounded=lambda values: dequantize(*quantize_dynamically(values)), **attributes,
    )  # fmt: skip


@shape_rule("com.microsoft.DynamicQuantizeLSTM")
def quantised_lstm_shapes(x: Array, w: Array, r: Array, *_: Array | None) -> list[Shape]:
    fits = x.ndim == r.ndim == 3 and w.shape == (len(r), x.shape[2], 4 * r.shape[1])
    require(fits, f"W, {list(w.shape)}, does not fit X, {list(x.shape)}, and R, {list(r.shape)}")
    state = len(r), x.shape[1], r.shape[1]
    return [(len(x), *state), state, state]
