"""Quantisation, and products of quantised tensors. Integer sums go through float64, which holds them exactly."""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import TensorProto

from ascend_sim.dtypes import Array
from ascend_sim.graph.reference.arguments import axis_of, per_channel, require
from ascend_sim.graph.reference.routines.casts import saturated
from ascend_sim.graph.reference.routines.convolution import conv
from ascend_sim.graph.reference.table import routine
from ascend_sim.graph.reference.typing_rules import HALVES, host_type
from ascend_sim.integers import ceil_div


@routine("QuantizeLinear")
def quantize(
    x: Array,
    scale: Array,
    zero: Array | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    saturate: int = 1,
    output_dtype: int = 0,
    precision: int = 0,
) -> Array:
    dtype = host_type(output_dtype or TensorProto.UINT8) if zero is None else zero.dtype
    require(not output_dtype or host_type(output_dtype) == dtype, "output_dtype is not the zero point's type")
    working = host_type(precision) if precision else scale.dtype
    if working not in HALVES and working.kind != "f":
        working = np.dtype(np.float64)
    steps = x.astype(working, copy=False) / _expand("the scale", scale, x, axis, block_size).astype(working)
    steps = steps.astype(np.float32) if working in HALVES else steps
    if "int" in dtype.name:
        steps = np.rint(steps)
    if zero is not None and (offset := zero.astype(np.float32)).any():  # adding 0 would lose the sign of -0
        steps = steps + _expand("the zero point", offset, x, axis, block_size)
    return saturated(steps, dtype) if saturate or not dtype.name.startswith("float8") else np.asarray(steps, dtype)


@routine("DequantizeLinear")
def dequantize(
    x: Array, scale: Array, zero: Array | None = None, *, axis: int = 1, block_size: int = 0, output_dtype: int = 0
) -> Array:
    steps = x.astype(np.float32)
    if zero is not None:
        steps -= _expand("the zero point", zero.astype(np.float32), x, axis, block_size)
    steps *= _expand("the scale", scale.astype(np.float32), x, axis, block_size)
    return steps.astype(host_type(output_dtype) if output_dtype else scale.dtype, copy=False)


def _expand(name: str, values: Array, x: Array, axis: int, block_size: int) -> Array:
    if not block_size or values.size == 1:
        return per_channel(name, values, x, axis)
    axis = axis_of(axis, x.ndim)
    shape = [ceil_div(size, block_size) if at == axis else size for at, size in enumerate(x.shape)]
    require(list(values.shape) == shape, f"{name} must have shape {shape}, not {list(values.shape)}")
    return values.take(np.arange(x.shape[axis]) // block_size, axis)


def _centred(x: Array, zero: Array | None, axis: int) -> Array:
    wide = x.astype(np.float64)
    return wide if zero is None else wide - _per_axis("a zero point", zero.astype(np.float64), x, axis)


def _per_axis(name: str, values: Array, x: Array, axis: int) -> Array:
    return values if values.ndim > 1 else per_channel(name, values, x, axis)


def _requantized(sums: Array, scale: Array, zero: Array) -> Array:
    steps = sums * scale
    return saturated((np.rint(steps) if zero.dtype.kind in "iu" else steps) + zero.astype(np.float64), zero.dtype)


@routine("MatMulInteger")
def matmul_integer(a: Array, b: Array, a_zero: Array | None = None, b_zero: Array | None = None) -> Any:
    return (_centred(a, a_zero, -2) @ _centred(b, b_zero, -1)).astype(np.int64)  # which wraps to 32 bits


@routine("QLinearMatMul")
def qlinear_matmul(
    a: Array, a_scale: Array, a_zero: Array, b: Array, b_scale: Array, b_zero: Array, y_scale: Array, y_zero: Array
) -> Array:
    sums = _centred(a, a_zero, -2) @ _centred(b, b_zero, -1)
    scale = _per_axis("a_scale", a_scale, a, -2) * _per_axis("b_scale", b_scale, b, -1)
    y_scale, y_zero = _per_axis("y_scale", y_scale, sums, -2), _per_axis("y_zero_point", y_zero, sums, -2)
    return _requantized(sums, scale / y_scale, y_zero)


@routine("ConvInteger")
def conv_integer(
    x: Array, w: Array, x_zero: Array | None = None, w_zero: Array | None = None, **attributes: Any
) -> Array:
    return conv(_centred(x, x_zero, 1), _centred(w, w_zero, 0), **attributes).astype(np.int64)


@routine("QLinearConv")
def qlinear_conv(
    x: Array,
    x_scale: Array,
    x_zero: Array,
    w: Array,
    w_scale: Array,
    w_zero: Array,
    y_scale: Array,
    y_zero: Array,
    bias: Array | None = None,
    **attributes: Any,
) -> Array:
    sums = conv(_centred(x, x_zero, 1), _centred(w, w_zero, 0), bias, **attributes)
    scale = x_scale.reshape(()) * per_channel("w_scale", w_scale, sums) / y_scale.reshape(())
    return _requantized(sums, scale, y_zero.reshape(()))


@routine("DynamicQuantizeLinear")
def quantize_dynamically(x: Array) -> tuple[Array, Array, Array]:
    low, high = x.min(initial=0), x.max(initial=0)
    scale = np.array((high - low) / 255 or 1, np.float32)
    zero = saturated(-low / scale, np.dtype(np.uint8))
    steps = np.asarray(x / scale)
    np.rint(steps, out=steps)
    steps += zero
    return saturated(steps, zero.dtype), scale, zero
