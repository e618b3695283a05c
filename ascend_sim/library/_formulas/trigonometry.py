"""The circular and hyperbolic functions and their inverses, in float32.

The coefficients, lowest power of x * x first, are minimax fits of f(x) / x.
"""

from __future__ import annotations

import math

from ascend_sim.dtypes import FLOAT32, INT32, UINT32
from ascend_sim.library._formulas.elementary import nearest_integer, polynomial
from ascend_sim.library._formulas.expressions import Expr, exp, ln, minimum, node, sqrt, where, with_sign_of

_SIN = (1.0, -0.1666666, 0.008333065, -0.00019809222, 2.6045336e-06)  # to pi / 2
_TAN = (1.0, 0.33333123, 0.13339688, 0.0533373, 0.0246956, 0.0026920193, 0.0096397735)  # to pi / 4
_ASIN = (1.0, 0.16666752, 0.074953094, 0.04546915, 0.02418478, 0.0421583)  # to 1 / 2
_ATAN = (1.0, -0.33333153, 0.19993769, -0.14211024, 0.10665893, -0.075519934, 0.043209426, -0.01636652, 0.0029203598)
_SINH = (1.0, 0.16666716, 0.008330274, 0.00020372833)  # to 1
# Pi as a sum. All but the last term have 8 bits, so their products with a count of 16 bits are exact.
_PI = (201 / 2**6, 254 / 2**18, -172 / 2**27, 136 / 2**36, 5.126688303189038e-12)
# The bits of 2 ** 216 / (2 pi), from the top.
_TURNS_PER_RADIAN = (0x0028BE60, 0xDB939105, 0x4A7F09D5, 0xF47D4D37, 0x7036D8A5, 0x664F10E4, 0x107F9458)
_FAR_EXPONENT = 127 + 15
_SQUARE_IS_ALL = 2.0**13  # from here on, adding 1 to the square changes nothing


def _odd(x: Expr, coefficients: tuple[float, ...]) -> Expr:
    return x * polynomial(x * x, coefficients)


def _less_half_turns(x: Expr, count: Expr) -> Expr:
    for part in _PI:
        x = x + count * -part
    return x


def _is_odd(whole: Expr) -> Expr:
    """One half if an integer is odd, and otherwise 0."""
    half = whole * 0.5
    return abs(half - nearest_integer(half))


def _near_angle(x: Expr, is_cosine: bool) -> Expr:
    """An angle within pi / 2 of 0, whose sine is that of `x` or its cosine. For |x| up to 65504."""
    count = nearest_integer(x * (1 / math.pi) + 0.5 if is_cosine else x * (1 / math.pi))
    return _less_half_turns(x, count - 0.5 if is_cosine else count) * (_is_odd(count) * -4 + 1)


def _far_angle(x: Expr, is_cosine: bool) -> Expr:
    """Like `_near_angle`, from 2 ** 15 on. It multiplies by the 96 bits of 1 / (2 pi) that matter (Payne and Hanek)."""
    bits = abs(x).view(UINT32)
    start, mantissa = (bits >> 23) - _FAR_EXPONENT, bits.masked(2**23 - 1) | 2**23
    words: list[Expr | float] = [*_TURNS_PER_RADIAN[:4]]
    for index in (1, 2, 3):
        chosen = zip(_TURNS_PER_RADIAN[index:], words, strict=False)
        words = [where(start >= 32 * index, later, word, UINT32) for later, word in chosen]
    shift = start.masked(31)
    top, middle, bottom = ((words[at] << shift) | (words[at + 1] >> (32 - shift)) for at in range(3))  # type: ignore[operator]
    carried = node("mul_high", UINT32, mantissa, bottom)
    low = mantissa * middle + carried
    turns = mantissa * top + node("mul_high", UINT32, mantissa, middle) + where(low < carried, 1, 0, UINT32)
    turns = turns + 2**30 if is_cosine else turns
    flip = (turns + 2**30).masked(2**31)
    rest = (turns - flip).view(INT32).to(FLOAT32) + (low >> 16).view(INT32).to(FLOAT32) * 2.0**-16
    angle = (rest + low.masked(2**16 - 1).view(INT32).to(FLOAT32) * 2.0**-32) * (math.pi / 2**31)
    return (angle ^ (flip if is_cosine else flip ^ x.view(UINT32).masked(2**31)).view(FLOAT32)) + x * 0


def _sine(x: Expr, is_cosine: bool, full_range: bool) -> Expr:
    angle = _near_angle(x, is_cosine)
    return _odd(where(abs(x) < 2.0**15, angle, _far_angle(x, is_cosine)) if full_range else angle, _SIN)


def sin(x: Expr, full_range: bool = False) -> Expr:
    """`full_range` is for |x| above 65504, and needs registers."""
    return _sine(x, False, full_range)


def cos(x: Expr, full_range: bool = False) -> Expr:
    return _sine(x, True, full_range)


def sin_of_half_turns(x: Expr) -> Expr:
    """sin(pi x), for |x| up to 1 / 2."""
    return _odd(x * math.pi, _SIN)


def tan(x: Expr) -> Expr:
    quarters = nearest_integer(x * (2 / math.pi))
    near = _odd(_less_half_turns(x, quarters * 0.5), _TAN)
    return where(_is_odd(quarters) > 0, -1 / near, near)


def _half_angle(x: Expr) -> tuple[Expr, Expr]:
    """Return whether |x| is over 1 / 2, and half of acos |x| if so, or else asin |x|."""
    is_steep = abs(x) > 0.5
    square = where(is_steep, abs(x) * -0.5 + 0.5, x * x)
    return is_steep, polynomial(square, _ASIN) * where(is_steep, sqrt(square), abs(x))


def asin(x: Expr) -> Expr:
    is_steep, angle = _half_angle(x)
    return with_sign_of(where(is_steep, angle * -2 + math.pi / 2, angle), x)


def acos(x: Expr) -> Expr:
    is_steep, angle = _half_angle(x)
    signed = with_sign_of(angle, x)
    return where(is_steep, signed * 2 + where(x < 0, math.pi, 0, FLOAT32), -signed + math.pi / 2)


def atan(x: Expr) -> Expr:
    size = abs(x)
    angle = _odd(minimum(size, 1 / size), _ATAN)
    return with_sign_of(where(size > 1, -angle + math.pi / 2, angle), x)


def _half_exponentials(x: Expr) -> tuple[Expr, Expr]:
    """e ** |x| / 2 and e ** -|x| / 2. The first overflows no sooner than it must."""
    root = exp(abs(x) * 0.5)
    rising = root * 0.5 * root
    return rising, 0.25 / rising


def sinh(x: Expr) -> Expr:
    rising, falling = _half_exponentials(x)
    return where(abs(x) < 1, _odd(x, _SINH), with_sign_of(rising - falling, x))


def cosh(x: Expr) -> Expr:
    rising, falling = _half_exponentials(x)
    return rising + falling


def _log1p(x: Expr) -> Expr:
    """For any `x` from 0 on, even an infinite one."""
    bounded = minimum(x, 2.0**24)
    return ln(x + 1) + (bounded - (bounded + 1 - 1)) / (bounded + 1)


def asinh(x: Expr) -> Expr:
    size = abs(x)
    near = minimum(size, _SQUARE_IS_ALL)
    excess = near * near / (sqrt(near * near + 1) + 1) + near
    return with_sign_of(where(size < _SQUARE_IS_ALL, _log1p(excess), ln(size) + math.log(2)), x)


def acosh(x: Expr) -> Expr:
    rise = minimum(x, _SQUARE_IS_ALL) - 1
    return where(x < _SQUARE_IS_ALL, _log1p(sqrt(rise) * sqrt(rise + 2) + rise), ln(x) + math.log(2))


def atanh(x: Expr) -> Expr:
    size = abs(x)
    return with_sign_of(_log1p(size * 2 / (1 - size)) * 0.5, x)
