"""Pow, for every kind of base and exponent."""

from __future__ import annotations

import math

from ascend_sim.dtypes import FLOAT32, INT32
from ascend_sim.library._formulas.elementary import HIGH_HALF, polynomial
from ascend_sim.library._formulas.expressions import (
    Expr,
    constant,
    exp,
    ln,
    minimum,
    round_to_integral,
    sqrt,
    where,
    with_sign_of,
)

_MAX_MULTIPLIED = 8  # the error grows with the exponent
_ROOT_HALF_BITS, _EXPONENT_BITS = 0x3F3504F3, 0xFF800000
_LN2_HIGH = 0.693145751953125  # short enough for its product with an exponent to be exact
_ATANH = (2 / 3, 2 / 5, 2 / 7, 2 / 9, 2 / 11)
_EXP_OVERFLOW = 110.0  # e to this power overflows, and its inverse is 0


def _multiplied(x: Expr, times: int) -> Expr:
    if times <= 1:
        return x if times else constant(1, x.dtype)
    half = _multiplied(x, times // 2)
    return half * half * x if times % 2 else half * half


def _integer_power(x: Expr, y: Expr) -> Expr:
    """Raise an int32 by squaring. Beyond the 31st power only -1, 0 and 1 fit, so only parity matters."""
    if y.number is not None and y.number >= 0:
        return _multiplied(x, y.number)
    y_float, parity = y.to(FLOAT32), y.to(INT32).masked(1)
    short = where(abs(y_float - 16) > 15, parity + 30, y.to(INT32))
    power, square = where(parity.to(FLOAT32) > 0, x, 1), x
    for bit in (2, 4, 8, 16):
        square = square * square
        power = power * where(short.masked(bit).to(FLOAT32) > 0, square, 1)
    return where(y_float > 0, power, where(y_float.equals(0), 1, where(abs(x.to(FLOAT32)).equals(1), power, 0)))


def _split_ln(x: Expr) -> tuple[Expr, Expr]:
    """Return ln of a positive, finite `x` as high + low. `high` has only the bits of `HIGH_HALF`."""
    is_subnormal = x < 2.0**-126
    bits = where(is_subnormal, x * 2.0**24, x).view(INT32)
    scale = (bits - _ROOT_HALF_BITS).masked(_EXPONENT_BITS)
    twos = scale.to(FLOAT32) * 2.0**-23 + where(is_subnormal, -24, 0, FLOAT32)
    # x = 2 ** twos * (1 + f), and ln(1 + f) = 2 atanh(s) = f - f * f / 2 + tail.
    f = (bits - scale).view(FLOAT32) - 1
    s, f_high = f / (f + 2), f.masked(HIGH_HALF)
    tail = s * (f * f * 0.5 + s * s * polynomial(s * s, _ATANH))
    small = tail - (f - f_high) * (f + f_high) * 0.5 + twos * (math.log(2) - _LN2_HIGH)
    large, half_square = twos * _LN2_HIGH, f_high * f_high * 0.5
    high = (large + f - half_square + small).masked(HIGH_HALF)
    return high, large - high + f - half_square + small


def _precise_power(x: Expr, y: Expr) -> Expr:
    """Use extended precision: plain float32 loses an ulp for each unit of y ln x."""
    (high, low), y_high = _split_ln(x), y.masked(HIGH_HALF)
    large, small = y_high * high, (y - y_high) * high + y * low
    total = large + small
    return exp(total) * (large - total + small + 1)


def _float_power(x: Expr, y: Expr, is_precise: bool) -> Expr:
    """In float32, with the special cases of C's `pow`."""
    if y.number in (0.5, -0.5):
        return sqrt(x) if y.number > 0 else 1 / sqrt(x)
    if y.number in range(-_MAX_MULTIPLIED, _MAX_MULTIPLIED + 1):
        return _multiplied(x if y.number >= 0 else 1 / x, abs(int(y.number)))
    size = abs(x)
    logarithm = y * ln(size)
    power = exp(logarithm)
    if is_precise:
        power = where(abs(logarithm) < _EXP_OVERFLOW, _precise_power(size, y), power)
    power = where(y.equals(0), 1, where(size.equals(1), 1, power))
    if x.number is not None and x.number > 0:
        return power
    half = minimum(abs(y), 2.0**24) * 0.5
    fraction = half - round_to_integral(half, "FLOOR")
    # A finite negative base has no fractional power. Its square root gives the chip's own invalid value.
    of_fractional = where(x < 0, where(x.equals(-math.inf), power, sqrt(x)), power)
    return where(fraction.equals(0), power, where(fraction.equals(0.5), with_sign_of(power, x), of_fractional))


def power(x: Expr, y: Expr) -> Expr:
    """The result has the base's dtype. An integer result is truncated, and undefined on overflow."""
    if x.dtype.kind == "float":
        if y.number == 2:  # one rounding in any type
            return x * x
        return _float_power(x.to(FLOAT32), y.to(FLOAT32), x.dtype.bits > 16).to(x.dtype)
    base = x.to(INT32)
    if y.dtype.kind != "float":
        return _integer_power(base, y).to(x.dtype)
    y = y.to(FLOAT32)
    of_whole = _integer_power(base, minimum(y, 2.0**24).to(INT32))
    of_fractional = _float_power(base.to(FLOAT32), y, True).to(INT32)
    return where(round_to_integral(y, "FLOOR").equals(y), of_whole, of_fractional).to(x.dtype)


def plain_power(x: Expr, y: Expr) -> Expr:
    """Raise a float as exp(y ln x), in float32."""
    return power(x, y) if y.number == 2 else _float_power(x.to(FLOAT32), y.to(FLOAT32), False).to(x.dtype)


def wrapping_power(x: Expr, y: Expr) -> Expr:
    """Raise an integer by squaring, with all the bits of the exponent. A negative power is truncated."""
    base, exponent = (each.view(INT32) if each.dtype.bits == INT32.bits else each.to(INT32) for each in (x, y))
    is_signed = y.dtype.kind == "int"
    if y.number is not None and y.number >= 0:
        result = _multiplied(base, y.number)
    else:
        result = _by_squaring(base, exponent, range(y.dtype.bits - is_signed))
    if is_signed and (y.number is None or y.number < 0):
        result = where(exponent.to(FLOAT32) < 0, where(abs(base.to(FLOAT32)).equals(1), result, 0), result)
    return result.view(x.dtype) if x.dtype.bits == INT32.bits else result.to(x.dtype)


def _by_squaring(base: Expr, exponent: Expr, bits: range) -> Expr:
    result = constant(1, INT32)
    for bit in bits:
        base = base * base if bit else base
        factor = where(exponent.masked(1 << bit).to(FLOAT32).equals(0), 1, base)
        result = result * factor if bit else factor
    return result
