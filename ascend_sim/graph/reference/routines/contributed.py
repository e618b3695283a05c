"""onnxruntime's contrib activations and norms."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ascend_sim.dtypes import Array
from ascend_sim.graph.reference.arguments import axis_of
from ascend_sim.graph.reference.routines.arithmetic import erf
from ascend_sim.graph.reference.routines.normalization import layer_normalization, rms_norm
from ascend_sim.graph.reference.table import routine, shape_rule
from ascend_sim.runtime.tensor import Shape


@routine("com.microsoft.Gelu", "com.microsoft.BiasGelu")
def gelu(x: Array, bias: Array | None = None) -> Any:
    x = _plus(x, bias)
    return x / 2 * (1 + erf(x / math.sqrt(2)))


@routine("com.microsoft.FastGelu")
def fast_gelu(x: Array, bias: Array | None = None) -> Any:
    x = _plus(x, bias)
    return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


@routine("com.microsoft.QuickGelu")
def quick_gelu(x: Array, *, alpha: float) -> Any:
    return x / (1 + np.exp(-alpha * x))


@routine("com.microsoft.SkipLayerNormalization")
def skip_layer_normalization(
    x: Array, skip: Array, gamma: Array, beta: Array | None = None, bias: Array | None = None, *, epsilon: float
) -> tuple[Array, ...]:
    total = _plus(_plus(x, skip), bias)
    return *layer_normalization(total, gamma, beta, axis=-1, epsilon=epsilon), total


@routine("com.microsoft.SkipSimplifiedLayerNormalization")
def skip_rms_normalization(
    x: Array, skip: Array, gamma: Array, bias: Array | None = None, *, epsilon: float
) -> tuple[Array, ...]:
    total = _plus(_plus(x, skip), bias)
    y, inverse = rms_norm(total, gamma, axis=-1, epsilon=epsilon)
    return y, np.zeros_like(inverse), inverse, total


@shape_rule("com.microsoft.Gelu", "com.microsoft.BiasGelu", "com.microsoft.FastGelu", "com.microsoft.QuickGelu")
def activation_shape(x: Array, *_: Array | None) -> list[Shape]:
    return [x.shape]


@shape_rule("SimplifiedLayerNormalization")
def norm_shapes(x: Array, *_: Array | None, axis: int) -> list[Shape]:
    kept = axis_of(axis, x.ndim)
    return [x.shape, x.shape[:kept] + (1,) * (x.ndim - kept)]


@shape_rule("com.microsoft.SkipLayerNormalization", "com.microsoft.SkipSimplifiedLayerNormalization")
def skip_norm_shapes(x: Array, *_: Array | None) -> list[Shape]:
    whole, statistic = norm_shapes(x, axis=-1)
    return [whole, statistic, statistic, whole]


def _plus(x: Array, term: Array | None) -> Array:
    return x if term is None else x + np.broadcast_to(term, x.shape)
