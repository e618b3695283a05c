"""Erfc, the gamma functions, remainders and lengths, in float32."""

from __future__ import annotations

import functools
import math

from ascend_sim.dtypes import FLOAT32
from ascend_sim.library._formulas.elementary import FLOAT32_MAX, HIGH_HALF, normal_tail_ratio, polynomial
from ascend_sim.library._formulas.expressions import (
    Expr,
    clip,
    exp,
    fused_multiply_add,
    ln,
    maximum,
    minimum,
    round_to_integral,
    sqrt,
    where,
    with_sign_of,
)
from ascend_sim.library._formulas.trigonometry import sin_of_half_turns

_ERFC_LIMIT = 10.25  # from here on, erfc is 0
# A minimax fit of lgamma(2 + t) / t, for |t| up to 1 / 2.
_LGAMMA = (0.42278433, 0.322467, -0.067352705, 0.020582918, -0.00737133, 0.0028661028, -0.0013007628, 0.00060255034)
_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188)
_DIGAMMA_SERIES = (1 / 12, -1 / 120, 1 / 252)
_DIGAMMA_SHIFT = 6
_EXPONENT, _MANTISSA = 0x7F800000, 0x007FFFFF
REMAINDER_BITS = {True: 21, False: 10}
"""The bits of the quotient that a round of `remainder` removes, by whether it is fused."""


def erfc(x: Expr) -> Expr:
    size = minimum(abs(x), _ERFC_LIMIT)
    high = size.masked(HIGH_HALF)  # its square is exact
    tail = normal_tail_ratio(size * math.sqrt(2)) * 2 * exp((high - size) * (high + size)) * exp(high * -high)
    return where(x < 0, 2 - tail, tail)


def exp_by_series(x: Expr, terms: int) -> Expr:
    """e ** floor(x), times Taylor's series of the fraction up to the power `terms`."""
    x = clip(x, -200, 200)
    whole = round_to_integral(x, "FLOOR")
    powers = range(min(terms, 12) + 1)  # later terms are below the last place
    return polynomial(x - whole, [1 / math.factorial(power) for power in powers]) * exp(whole)


def _from_nearest_integer(x: Expr) -> Expr:
    return x - round_to_integral(x, "RINT")


def lgamma(x: Expr) -> Expr:
    size = abs(x)
    # Below 2.5, the recurrence leads to 2 + t.
    t = size - where(size < 0.5, 0, where(size < 1.5, 1, 2, FLOAT32))
    near = t * polynomial(t, _LGAMMA) - ln(where(size < 0.5, size * (size + 1), where(size < 1.5, size, 1)))
    inverse = 1 / size
    series = inverse * polynomial(inverse * inverse, _STIRLING) + (math.log(2 * math.pi) - 1) / 2
    positive = where(size < 2.5, near, series + (size - 0.5) * (ln(size) - 1))
    reflected = -(positive + ln(size) + ln(sin_of_half_turns(abs(_from_nearest_integer(x))) * (1 / math.pi)))
    return where(x < 0, where(x < -(2.0**23), math.inf, reflected), positive)


def digamma(x: Expr) -> Expr:
    start = where(x < 0, 1 - x, x)
    shifted = start + _DIGAMMA_SHIFT
    inverse = 1 / shifted
    series = ln(shifted) - inverse * (inverse * polynomial(inverse * inverse, _DIGAMMA_SERIES) + 0.5)
    positive = functools.reduce(lambda total, at: total - 1 / (start + at), range(_DIGAMMA_SHIFT - 1, 0, -1), series)
    positive = positive - 1 / start
    rest = _from_nearest_integer(x)
    reflected = positive - sin_of_half_turns(0.5 - abs(rest)) * math.pi / sin_of_half_turns(rest)
    return where(x < 0, where(rest.equals(0), math.nan, reflected), positive)


def hypot(a: Expr, b: Expr) -> Expr:
    largest = maximum(abs(a), abs(b))
    scale = where(largest > 2.0**60, 2.0**-70, where(largest < 2.0**-60, 2.0**100, 1, FLOAT32))
    inverse = where(largest > 2.0**60, 2.0**70, where(largest < 2.0**-60, 2.0**-100, 1, FLOAT32))
    length = sqrt(a * scale * (a * scale) + b * scale * (b * scale)) * inverse
    return where(abs(a).equals(math.inf), math.inf, where(abs(b).equals(math.inf), math.inf, length))


def remainder(a: Expr, b: Expr, rounds: int, is_fused: bool) -> Expr:
    """C's fmod. It is exact if the quotient has at most two bits more than the rounds remove."""
    rest, divisor = abs(a), minimum(abs(b), FLOAT32_MAX)
    for later in reversed(range(rounds)):
        multiple = divisor
        if later:
            exponent = (rest * 2.0 ** -(REMAINDER_BITS[is_fused] + 1)).masked(_EXPONENT)
            multiple = maximum(exponent | divisor.masked(_MANTISSA), divisor)
        quotient = round_to_integral(rest / multiple, "TRUNC")
        if is_fused:
            rest = fused_multiply_add(-quotient, multiple, rest)
        else:
            high = multiple.masked(HIGH_HALF)
            rest = rest - quotient * high - quotient * (multiple - high)
    return with_sign_of(where(rest < 0, rest + divisor, rest), a)  # a quotient may have rounded up
