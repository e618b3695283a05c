"""Functions that no chip has an instruction for, accurate to a few float32 ulps.

No result depends on an intermediate that is infinite or NaN, since some chips turn those into finite numbers.
The coefficients, lowest power first, are minimax fits over the ranges in which they are used.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

from ascend_sim.library._formulas.expressions import Expr, clip, exp, ln, maximum, minimum, where, with_sign_of

FLOAT32_MAX = 3.4028234663852886e38
HIGH_HALF = 0xFFFFF000
"""The product of two floats with only these bits is exact."""
MAX_EXP_ARGUMENT = 20.0
"""From here on, adding 1 to e ** x changes nothing."""
NORMAL_TAIL_LIMIT = 14.5
"""From here on, `normal_tail` is 0."""

_ROUNDER = 1.5 * 2**23
_EXPM1 = (1.0, 0.50000006, 0.16666664, 0.04166536, 0.008333579, 0.0013996176, 0.0001984981)
_TANH = (1.0, -0.33332947, 0.13320725, -0.052671812, 0.01643758)
_ERF = (1.1283791, -0.37612325, 0.112801805, -0.026711319, 0.0049175597, -0.00056314515)
_ERF_ABOVE = (29484.773, 4956.0166, 1376.2251, 97.682945, 7.448695, 0.05399723)
_ERF_BELOW = (26130.201, 13102.208, 2974.1055, 389.71152, 30.242243)  # and 1
_ERF_LIMIT = 3.9  # where their ratio is exactly 1
_LN_ERFC = (-0.001202674, -1.1236224, -0.6438265, -0.09826409, 0.019578742, -0.002401825, 0.00013316271)
_TAIL_ABOVE = (0.5, 0.43759444, 0.18268965, 0.040441617, 0.004085566)
_TAIL_BELOW = (1.0, 1.6730736, 1.2002951, 0.46802363, 0.10137869, 0.010240872)


def polynomial(x: Expr, coefficients: Sequence[float]) -> Expr:
    *lower, second, highest = coefficients
    return functools.reduce(lambda total, next_lower: total * x + next_lower, reversed(lower), x * highest + second)


def nearest_integer(x: Expr) -> Expr:
    """For |x| up to 2 ** 22. Adding a large number rounds it, on every chip."""
    return x + _ROUNDER - _ROUNDER


def expm1(x: Expr) -> Expr:
    return where(abs(x) < 0.5, x * polynomial(x, _EXPM1), exp(x) - 1)


def log1p(x: Expr) -> Expr:
    """For `x` from 0 to 1. The second term corrects the sum's rounding."""
    total = x + 1
    return ln(total) + (x - (total - 1)) / total


def sigmoid(x: Expr) -> Expr:
    odds = exp(minimum(x, MAX_EXP_ARGUMENT))
    return odds / (odds + 1)


def gated(x: Expr, gate: Expr) -> Expr:
    """`x * gate`, but 0 instead of NaN for minus infinity times 0."""
    return maximum(x, -FLOAT32_MAX) * gate


def gelu_log_odds(x: Expr) -> Expr:
    """Twice the argument u of GELU's tanh. (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel."""
    scale = 2 * math.sqrt(2 / math.pi)
    return x * (x * x * (0.044715 * scale) + scale)


def gelu_by_tanh(x: Expr) -> Expr:
    return gated(x, sigmoid(gelu_log_odds(x)))


def tanh(x: Expr) -> Expr:
    square, odds = x * x, exp(minimum(x * 2, MAX_EXP_ARGUMENT))
    return where(square < 0.55**2, x * polynomial(square, _TANH), (odds - 1) / (odds + 1))


def plain_tanh(x: Expr) -> Expr:
    """The definition, whose error near 0 is absolute."""
    odds = exp(minimum(x * 2, MAX_EXP_ARGUMENT))
    return (odds - 1) / (odds + 1)


def rational_erf(x: Expr) -> Expr:
    x = clip(x, -_ERF_LIMIT, _ERF_LIMIT)
    square = x * x
    *lower, highest = _ERF_BELOW
    below = functools.reduce(lambda total, next_lower: total * square + next_lower, reversed(lower), square + highest)
    return x * polynomial(square, _ERF_ABOVE) / below


def erf(x: Expr) -> Expr:
    size = minimum(abs(x), 4)
    far = with_sign_of(1 - exp(polynomial(size, _LN_ERFC)), x)
    return where(size < 1, x * polynomial(x * x, _ERF), far)


def normal_tail_ratio(x: Expr) -> Expr:
    """`normal_tail(x) / exp(-x * x / 2)`."""
    return polynomial(x, _TAIL_ABOVE) / polynomial(x, _TAIL_BELOW)


def normal_tail(x: Expr) -> Expr:
    """The chance that a standard normal variable exceeds `x`, which is from 0 to `NORMAL_TAIL_LIMIT`."""
    return exp(x * x * -0.5) * normal_tail_ratio(x)
