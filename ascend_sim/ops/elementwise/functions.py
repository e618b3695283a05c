"""The maths of every elementwise operator, by its ONNX name. Attributes are keywords, with ONNX's defaults."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, field

from ascend_sim.dtypes import FLOAT32, UINT8
from ascend_sim.errors import invalid_argument
from ascend_sim.library._formulas import elementary, powers
from ascend_sim.library._formulas.elementary import MAX_EXP_ARGUMENT, NORMAL_TAIL_LIMIT, expm1, gated, sigmoid
from ascend_sim.library._formulas.expressions import (
    Expr,
    clip,
    compare,
    exp,
    in_float32,
    leaky_relu,
    ln,
    maximum,
    minimum,
    relu,
    round_to_integral,
    sqrt,
    where,
    with_sign_of,
)

Maths = Callable[..., Expr]

_BOOL, _FLOATS, _REALS = ("bool",), ("float",), ("float", "int", "uint")
_ANY = (*_BOOL, *_REALS, "complex")


@dataclass(frozen=True, eq=False)
class ElementwiseOp:
    maths: Maths
    kinds: tuple[str, ...] = _FLOATS
    """The kinds of dtype that the maths holds for."""
    same_dtype_operands: slice = field(default_factory=lambda: slice(None))
    """The operands that share the dtype used for placement."""
    on_bool: Maths | None = None
    """Replaces `maths` for bools, if that is wrong on the bytes 0 and 1."""
    joined_by: str | None = None
    """The operator that joins partial results, when there are too many inputs for one task."""


def _folded(pair: Maths) -> Maths:
    return lambda first, *others: functools.reduce(pair, others, first)


_total = _folded(operator.add)


def _sum(first: Expr, *others: Expr) -> Expr:
    rounds_twice = first.dtype.kind == "float" and len(others) > 1
    return (in_float32(_total) if rounds_twice else _total)(first, *others)


@in_float32
def _mean(first: Expr, *others: Expr, count: int | None = None) -> Expr:
    return _total(first, *others) / (count or 1 + len(others))


def _differ(a: Expr, b: Expr) -> Expr:
    return where(a.equals(b), 0, 1, UINT8)


def _sign(x: Expr) -> Expr:
    if x.dtype.kind == "float":
        return where(x > 0, 1, where(x < 0, -1, x))
    return clip(x, -1, 1) if x.dtype.kind == "int" else minimum(x, 1)


def _clip(x: Expr, low: Expr | None = None, high: Expr | None = None) -> Expr:
    x = x if low is None else maximum(x, low)
    return x if high is None else minimum(x, high)


def _rounding(mode: str) -> Maths:
    return lambda x: with_sign_of(round_to_integral(x, mode), x)


def _is_inf(x: Expr, *, detect_negative: int = 1, detect_positive: int = 1) -> Expr:
    below = where(x.equals(-math.inf), bool(detect_negative), 0, x.dtype)
    return where(x.equals(math.inf), bool(detect_positive), below) > 0


def _gelu(x: Expr, *, approximate: str = "none") -> Expr:
    if approximate == "tanh":
        return elementary.gelu_by_tanh(x)
    if approximate != "none":
        raise invalid_argument(f"Gelu's approximate must be 'none' or 'tanh', not {approximate!r}")
    size = minimum(abs(x), NORMAL_TAIL_LIMIT)
    return relu(x) - size * elementary.normal_tail(size)


def _swish(x: Expr, *, alpha: float = 1.0) -> Expr:
    gate = sigmoid(x if alpha == 1 else x * alpha)
    return gated(x, gate) if alpha > 0 else x * gate


def _mish(x: Expr) -> Expr:
    odds = exp(minimum(x, MAX_EXP_ARGUMENT))
    rise = odds * (odds + 2)
    return gated(x, rise / (rise + 2))


def _thresholded_relu(x: Expr, *, alpha: float = 1.0) -> Expr:
    return where(x > alpha, x, 0)


def _hard_sigmoid(x: Expr, *, alpha: float = 0.2, beta: float = 0.5) -> Expr:
    return clip(x * alpha + beta, 0, 1)


def _hard_swish(x: Expr) -> Expr:
    x = maximum(x, -3)
    return x * (minimum(x + 3, 6) * (1 / 6))


def _softsign(x: Expr) -> Expr:
    x = clip(x, -(2.0**30), 2.0**30)
    return x / (abs(x) + 1)


def _elu(x: Expr, *, alpha: float = 1.0) -> Expr:
    return relu(x) + expm1(minimum(x, 0)) * alpha


def _selu(x: Expr, *, alpha: float = 1.6732632423543772, gamma: float = 1.0507009873554805) -> Expr:
    return _elu(x, alpha=alpha) * gamma


def _celu(x: Expr, *, alpha: float = 1.0) -> Expr:
    if not alpha:
        raise invalid_argument("Celu's alpha must not be 0")
    return relu(x) + expm1(minimum(x, 0) / alpha) * alpha


def _normalised(x: Expr, mean: Expr, factor: Expr, bias: Expr) -> Expr:
    return (x - mean) * factor + bias


def _comparison(mode: str) -> ElementwiseOp:
    return ElementwiseOp(functools.partial(compare, mode), _BOOL + _REALS)


_COMPOSITES: dict[str, Maths] = {
    "Sigmoid": sigmoid,
    "Tanh": elementary.tanh,
    "Erf": elementary.erf,
    "Gelu": _gelu,
    "Swish": _swish,
    "Mish": _mish,
    "HardSigmoid": _hard_sigmoid,
    "HardSwish": _hard_swish,
    "Elu": _elu,
    "Selu": _selu,
    "Celu": _celu,
    "Softplus": lambda x: relu(x) + elementary.log1p(exp(-abs(x))),
    "Softsign": _softsign,
    "ThresholdedRelu": _thresholded_relu,
}

FUNCTIONS: dict[str, ElementwiseOp] = {
    "Add": ElementwiseOp(operator.add, _ANY, on_bool=maximum),
    "Sub": ElementwiseOp(operator.sub, _ANY, on_bool=_differ),
    "Mul": ElementwiseOp(operator.mul, _ANY, on_bool=minimum),
    "Div": ElementwiseOp(operator.truediv, _REALS),
    "Pow": ElementwiseOp(powers.power, _REALS, same_dtype_operands=slice(1)),
    "Sum": ElementwiseOp(_sum, _REALS, joined_by="Sum"),
    "Mean": ElementwiseOp(_mean, joined_by="Sum"),
    "Max": ElementwiseOp(_folded(maximum), _REALS, joined_by="Max"),
    "Min": ElementwiseOp(_folded(minimum), _REALS, joined_by="Min"),
    "Neg": ElementwiseOp(operator.neg, _REALS),
    "Abs": ElementwiseOp(abs, _REALS),
    "Sign": ElementwiseOp(_sign, _REALS),
    "Reciprocal": ElementwiseOp(lambda x: 1 / x),  # by Div, since Reciprocal is imprecise
    "Sqrt": ElementwiseOp(sqrt),
    "Exp": ElementwiseOp(exp),
    "Log": ElementwiseOp(ln),
    "Floor": ElementwiseOp(_rounding("FLOOR")),
    "Ceil": ElementwiseOp(_rounding("CEIL")),
    "Round": ElementwiseOp(_rounding("RINT")),
    "Equal": _comparison("EQ"),
    "Less": _comparison("LT"),
    "LessOrEqual": _comparison("LE"),
    "Greater": _comparison("GT"),
    "GreaterOrEqual": _comparison("GE"),
    "IsNaN": ElementwiseOp(lambda x: where(x.equals(x), 0, 1, x.dtype) > 0),
    "IsInf": ElementwiseOp(_is_inf),
    "And": ElementwiseOp(minimum, _BOOL),
    "Or": ElementwiseOp(maximum, _BOOL),
    "Xor": ElementwiseOp(_differ, _BOOL),
    "Not": ElementwiseOp(lambda x: x.equals(0), _BOOL),
    "Where": ElementwiseOp(
        lambda condition, yes, no: where(condition > 0, yes, no), _REALS, same_dtype_operands=slice(1, None)
    ),
    "Clip": ElementwiseOp(_clip, _REALS),
    "Relu": ElementwiseOp(relu, _REALS),
    "LeakyRelu": ElementwiseOp(lambda x, *, alpha=0.01: leaky_relu(x, alpha)),
    "PRelu": ElementwiseOp(leaky_relu),
    "BatchNormalization": ElementwiseOp(in_float32(_normalised), same_dtype_operands=slice(1)),
    "BatchNormalization/Folded": ElementwiseOp(
        in_float32(lambda x, factor, offset: x * factor + offset), same_dtype_operands=slice(1)
    ),
    "BatchNormalization/Factor": ElementwiseOp(
        lambda scale, variance, *, epsilon: scale.to(FLOAT32) / sqrt(variance.to(FLOAT32) + epsilon),
        same_dtype_operands=slice(1),
    ),
    **{name: ElementwiseOp(in_float32(maths)) for name, maths in _COMPOSITES.items()},
}
