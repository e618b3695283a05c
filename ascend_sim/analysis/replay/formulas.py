"""Formulas for the vendor's element-wise operators that ONNX lacks. Only their cycles are used."""

from __future__ import annotations

import functools
import operator

from ascend_sim.dtypes import FLOAT32, INT32
from ascend_sim.library._formulas import elementary
from ascend_sim.library._formulas.elementary import sigmoid
from ascend_sim.library._formulas.expressions import Expr, exp, in_float32, ln, relu, round_to_integral, sqrt, where
from ascend_sim.ops.elementwise.functions import FUNCTIONS, ElementwiseOp, Maths
from ascend_sim.ops.elementwise.sine import SINE

_REALS = ("float", "int", "uint")


def _floor_div(a: Expr, b: Expr) -> Expr:
    if a.dtype.kind == "float":
        return round_to_integral(a.to(FLOAT32) / b.to(FLOAT32), "FLOOR").to(a.dtype)
    x, y = a.to(INT32), b.to(INT32)
    quotient = x / y
    return where((x - quotient * y).to(FLOAT32) * y.to(FLOAT32) < 0, quotient - 1, quotient).to(a.dtype)


def _swish_grad(dy: Expr, x: Expr) -> Expr:
    gate = sigmoid(x)
    return dy * gate * (x * (1 - gate) + 1)


def _mish_ratios(x: Expr) -> tuple[Expr, Expr]:
    """A ratio for each sign, so that no power overflows, as in impl/dynamic/mish.py of CANN 8.1."""
    falling, rising = exp(x * -1) * 2, exp(x) * 2 + exp(x * 2)
    return (falling + 1) / (falling + exp(x * -2) * 2 + 1), rising / (rising + 2)


def _mish_by_masks(x: Expr) -> Expr:
    positive, negative = _mish_ratios(x)
    return x * (where(x > 0, positive, 0) + where(x <= 0, negative, 0))


@in_float32
def _power_by_log(x: Expr, power: Expr) -> Expr:
    """The definition, with a negative base's sign from the parity. Our own Pow is more exact, and far longer."""
    size, parity = exp(ln(abs(x)) * power), power - elementary.nearest_integer(power * 0.5) * 2
    return where(x.equals(0), 0, where(x < 0, size * (1 - abs(parity) * 2), size))


def _gated(activation: Maths) -> Maths:
    return in_float32(lambda a, b: activation(a) * b)


_EXACT: dict[str, Maths] = {
    "Square": lambda x: x * x,
    "SquaredDifference": lambda a, b: (a - b) * (a - b),
    "Axpy": lambda a, b, alpha: a + b * alpha,
    "MulAdd": lambda a, b, c: a * b + c,
    "Addcmul": lambda x, a, b, value: x + a * b * value,
    "Addcdiv": lambda x, a, b, value: x + a / b * value,
    "FloorDiv": _floor_div,
    "FloorMod": lambda a, b: a - _floor_div(a, b) * b,
    "ReluGrad": lambda dy, x: where(x > 0, dy, 0),
    "Fused": lambda *operands: relu(functools.reduce(operator.add, operands) * 2),
}
_WIDENED: dict[str, Maths] = {
    "Rsqrt": lambda x: 1 / sqrt(x),
    "Log1p": elementary.log1p,
    "Expm1": elementary.expm1,
    "MishByMasks": _mish_by_masks,
    "MishBySelect": lambda x: x * where(x > 0, *_mish_ratios(x)),
    "SigmoidGrad": lambda y, dy: dy * y * (1 - y),
    "SwishGrad": _swish_grad,
}

FORMULAS: dict[str, ElementwiseOp] = {
    **FUNCTIONS,
    **{name: ElementwiseOp(maths, _REALS) for name, maths in _EXACT.items()},
    **{name: ElementwiseOp(in_float32(maths)) for name, maths in _WIDENED.items()},
    **{f"{name}Gate": ElementwiseOp(_gated(FUNCTIONS[name].maths)) for name in ("Swish", "Gelu", "Sigmoid")},
    "Sin": SINE,
    "PowByLog": ElementwiseOp(_power_by_log),
    "MaskedFill": ElementwiseOp(
        lambda x, mask, value: where(mask > 0, value, x), _REALS, same_dtype_operands=slice(None, None, 2)
    ),
}
