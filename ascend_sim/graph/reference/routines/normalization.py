"""Softmax, LogSoftmax, Hardmax and the norms."""

from __future__ import annotations

from typing import Any

import numpy as np

from ascend_sim.dtypes import Array
from ascend_sim.graph.reference.arguments import along, axis_of, require
from ascend_sim.graph.reference.table import routine, shape_rule
from ascend_sim.runtime.tensor import Shape


def _log_softmax(x: Array, axis: int) -> Any:
    shifted = x - x.max(axis, keepdims=True)
    others = np.exp(shifted)
    np.put_along_axis(others, shifted.argmax(axis, keepdims=True), 0, axis)  # the peak's 1 would swamp small terms
    return shifted - np.log1p(others.sum(axis, keepdims=True))


def _softmax(x: Array, axis: int) -> Any:
    weights = np.exp(x - x.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def _hardmax(x: Array, axis: int) -> Any:
    return along(np.arange(x.shape[axis]), axis, x.ndim) == x.argmax(axis, keepdims=True)


_OVER_AN_AXIS = {"Softmax": _softmax, "LogSoftmax": _log_softmax, "Hardmax": _hardmax}


@routine(*_OVER_AN_AXIS)
def over_an_axis(x: Array, *, axis: int, op_type: str, version: int) -> Any:
    axis = axis_of(axis, x.ndim)
    if not x.size:
        return x
    rows = x if version >= 13 else x.reshape(*x.shape[:axis], -1)
    return _OVER_AN_AXIS[op_type](rows, axis).reshape(x.shape)


@routine("BatchNormalization")
def batch_normalization(
    x: Array,
    *statistics: Array,
    epsilon: float,
    momentum: float,
    outputs: int,
    spatial: int = 1,
    training_mode: int = 0,
) -> tuple[Array, ...]:
    """Before version 14, a node trains if it asks for more than one output."""
    data = x.reshape(-1, 1) if x.ndim == 1 else x
    shape = data.shape[1:2] if spatial else data.shape[1:]
    require(all(given.shape == shape for given in statistics), f"scale, bias, mean and var need shape {list(shape)}")
    scale, bias, mean, variance = statistics
    extras: tuple[Array, ...] = ()
    if training_mode or outputs > 1:
        axes = (0, *range(1 + len(shape), data.ndim))
        seen = data.mean(axes), data.var(axes)
        running = (old * momentum + new * (1 - momentum) for old, new in zip((mean, variance), seen, strict=True))
        extras, (mean, variance) = (*running, *seen), seen
    spread = (..., *[None] * (data.ndim - 1 - len(shape)))
    y = (data - mean[spread]) * (scale / np.sqrt(variance + epsilon))[spread] + bias[spread]
    return y.reshape(x.shape), *extras


@routine("LayerNormalization")
def layer_normalization(
    x: Array, scale: Array, bias: Array | None = None, *, axis: int, epsilon: float
) -> tuple[Array, Array, Array]:
    mean = x.mean(tuple(range(axis_of(axis, x.ndim), x.ndim)), keepdims=True)
    y, inverse = rms_norm(x - mean, scale, axis=axis, epsilon=epsilon)
    return y if bias is None else y + np.broadcast_to(bias, x.shape), mean, inverse


@routine("RMSNormalization", "SimplifiedLayerNormalization")
def rms_norm(x: Array, scale: Array, *, axis: int, epsilon: float) -> tuple[Array, Array]:
    inverse = 1 / np.sqrt(np.square(x).mean(tuple(range(axis_of(axis, x.ndim), x.ndim)), keepdims=True) + epsilon)
    return x * inverse * np.broadcast_to(scale, x.shape), inverse


@shape_rule("GroupNormalization")
def group_normalization_shape(x: Array, scale: Array, bias: Array, *, num_groups: int, version: int) -> list[Shape]:
    """The scale and bias may have any rank, since the function body flattens them."""
    fits = x.ndim > 1 and num_groups > 0 and x.shape[1] % num_groups == 0
    require(fits, f"an input of shape {list(x.shape)} does not split into {num_groups} groups of channels")
    count = x.shape[1] if version >= 21 else num_groups
    require({scale.size, bias.size} <= {1, count}, f"the scale and the bias must have {count} elements")
    return [x.shape]
