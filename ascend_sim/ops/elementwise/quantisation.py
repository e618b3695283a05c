"""Conversions between floats and quantised integers, on the vector cores.

A scale or an offset is a number, or a tensor that broadcasts. With float16 on the float side and numbers that float16
holds, the arithmetic is in float16, as in the vendor's kernels. Otherwise it is in float32.
"""

from __future__ import annotations

import numpy as np

from ascend_sim.dtypes import FLOAT16, FLOAT32, DType
from ascend_sim.library._formulas.expressions import Expr, clip, relu, round_to_integral
from ascend_sim.ops.common.placement import on_aicore
from ascend_sim.ops.elementwise.functions import ElementwiseOp
from ascend_sim.ops.elementwise.operator import apply
from ascend_sim.runtime.executor import Executor
from ascend_sim.runtime.tensor import Tensor

_HALF = np.finfo(np.float16)
_ROUNDER = 1.5 * 2**23  # a float32 sum with this has no fraction
_BEYOND_8_BITS = 512


def _working_type(dtype: DType, scale: Expr, offset: Expr) -> DType:
    """A subnormal scale would lose its digits in float16."""
    if dtype is not FLOAT16 or scale.number is None or offset.number is None:
        return FLOAT32
    return FLOAT16 if float(_HALF.smallest_normal) <= abs(scale.number) <= 1 / float(_HALF.smallest_normal) else FLOAT32


def _as_float(x: Expr, dtype: DType) -> Expr:
    return (x.to(FLOAT16) if x.dtype.bits == 8 else x).to(dtype)


def _plus(x: Expr, offset: Expr) -> Expr:
    return x if offset.number == 0 else x + _as_float(offset, x.dtype)


def _saturated(x: Expr, dtype: DType) -> Expr:
    """Round to nearest even. The instruction saturates, unlike the Cast operator."""
    return Expr("convert", dtype, (x.to(FLOAT16),), "NONE")


def _rint(x: Expr) -> Expr:
    """Round a float32. A value too large to round exactly stays far outside 8 bits."""
    return x + _ROUNDER - _ROUNDER


def _quantise(x: Expr, scale: Expr, offset: Expr, *, to: DType, mode: str) -> Expr:
    working = _working_type(x.dtype, scale, offset)
    steps = _plus(x.to(working) * scale.to(working), offset)
    if mode != "RINT":
        steps = round_to_integral(clip(steps.to(FLOAT32), -_BEYOND_8_BITS, _BEYOND_8_BITS), mode)
    return _saturated(_rint(steps) if steps.dtype is FLOAT32 and mode == "RINT" else steps, to)


def _quantise_linear(x: Expr, scale: Expr, zero: Expr, *, to: DType, working: DType) -> Expr:
    steps = x.to(working) / scale.to(working)
    return _saturated(_plus(_rint(steps.to(FLOAT32)), zero), to)


def _dequantise(x: Expr, scale: Expr, zero: Expr, *, to: DType, rectifies: bool) -> Expr:
    working = _working_type(to, scale, zero) if x.dtype.bits == 8 else FLOAT32
    wide = _as_float(x, working)
    result = (wide if zero.number == 0 else wide - _as_float(zero, working)) * scale.to(working)
    return (relu(result) if rectifies else result).to(to)


def _requantise(x: Expr, scale: Expr, offset: Expr, *, to: DType, rectifies: bool) -> Expr:
    sums = relu(x.to(FLOAT32)) if rectifies else x.to(FLOAT32)
    return _saturated(_plus(_rint(sums * scale), offset), to)


_QUANTISE, _QUANTISE_LINEAR, _DEQUANTISE, _REQUANTISE = (
    ElementwiseOp(maths, ("float", "int", "uint"), slice(1))
    for maths in (_quantise, _quantise_linear, _dequantise, _requantise)
)


def quantise(
    x: Tensor, scale: float, offset: float, dtype: DType, *, mode: str = "RINT", executor: Executor | None = None,
    name: str | None = None,
) -> Tensor:  # fmt: skip
    """`x * scale + offset`, rounded by RINT, FLOOR, CEIL or TRUNC and saturated to 8 bits."""
    return apply(
        "AscendQuant", x, float(scale), float(offset), function=_QUANTISE, to=dtype, mode=mode, executor=executor,
        name=name,
    )  # fmt: skip


def quantise_linear(
    x: Tensor, scale: Tensor | float, zero: Tensor | float, dtype: DType, *, working: DType,
    executor: Executor | None = None, name: str | None = None,
) -> Tensor:  # fmt: skip
    """`rint(x / scale) + zero`, saturated to 8 bits. The division is in the type `working`."""
    return apply(
        "QuantizeLinear", x, scale, zero, function=_QUANTISE_LINEAR, to=dtype, working=working, any_layout=True,
        executor=executor, name=name,
    )  # fmt: skip


def dequantise(
    x: Tensor, scale: Tensor | float, zero: Tensor | float, dtype: DType, *, onnx_op: str, rectifies: bool = False,
    executor: Executor | None = None, name: str | None = None,
) -> Tensor:  # fmt: skip
    """`(x - zero) * scale` as the float type `dtype`. `onnx_op` and `dtype` decide the placement."""
    return apply(
        onnx_op, x, scale, zero, function=_DEQUANTISE, placed=on_aicore(x.device.chip, onnx_op, dtype), to=dtype,
        rectifies=rectifies, any_layout=True, executor=executor, name=name,
    )  # fmt: skip


def requantise(
    x: Tensor, scale: Tensor | float, offset: Tensor | float, dtype: DType, *, rectifies: bool = False,
    executor: Executor | None = None, name: str | None = None,
) -> Tensor:  # fmt: skip
    """`rint(x * scale) + offset` of int32 sums, saturated to 8 bits."""
    return apply(
        "AscendRequant", x, scale, offset, function=_REQUANTISE, to=dtype, rectifies=rectifies, any_layout=True,
        executor=executor, name=name,
    )  # fmt: skip
