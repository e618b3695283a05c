"""What one lane computes, in exact arithmetic. Operands and results are bit patterns."""

import decimal
import functools
import math
import operator
from fractions import Fraction

from support.reference import formats

PARTS = {"complex32": "float16", "complex64": "float32"}
BITS = formats.BITS | {"bool": 8, "complex32": 32, "complex64": 64}
SMALLEST_NORMAL = {"float16": 2.0**-14, "float32": 2.0**-126}
WIDE = decimal.Context(prec=60)


def width(dtype):
    return max(BITS[dtype] // 8, 1)


@functools.lru_cache(maxsize=1 << 16)
def number(bits, dtype):
    """An int, or a double, which holds every value of the narrower floats exactly."""
    if dtype == "bool":
        return bits
    value = formats.decode(bits, dtype)
    return int(value.fraction) if dtype in formats.INTEGERS else float(value)


def exactly(function, *values):
    """The result as a Fraction. Infinities, NaNs and signed zeros follow IEEE 754."""
    return (all(map(math.isfinite, values)) and function(*map(Fraction, values))) or function(*values)


def quotient(a, b):
    if b != 0:
        return exactly(operator.truediv, a, b)
    return math.nan if a == 0 or math.isnan(a) else math.copysign(math.inf, a) * math.copysign(1, b)


def exponential(a):
    if math.isnan(a) or abs(a) > 200:
        return math.inf if a > 0 else 0.0 if a < 0 else a
    return Fraction(WIDE.exp(decimal.Decimal(a)))


def logarithm(a):
    if not 0 < a < math.inf:
        return -math.inf if a == 0 else a if a > 0 else math.nan
    return Fraction(WIDE.ln(decimal.Decimal(a)))


def square_root(a):
    return Fraction(WIDE.sqrt(decimal.Decimal(a))) if 0 < a < math.inf else math.nan if a < 0 else a


def extreme(choose, a, b):
    return math.nan if a != a or b != b else choose(a, b, key=lambda x: (x, math.copysign(1, x)))


def rounded(value, dtype):
    return number(formats.encode(value, dtype), dtype)


def scaled_logarithm(base):
    factor = rounded(1 / logarithm(base), "float32")
    return lambda a: rounded(rounded(logarithm(a), "float32") * factor, "float32")


FLOAT = {
    "add": lambda a, b: exactly(operator.add, a, b),
    "sub": lambda a, b: exactly(operator.sub, a, b),
    "mul": lambda a, b: exactly(operator.mul, a, b),
    "div": quotient,
    "fma": lambda a, b, c: exactly(lambda x, y, z: x * y + z, a, b, c),
    "max": lambda a, b: extreme(max, a, b),
    "min": lambda a, b: extreme(min, a, b),
    "abs": abs,
    "neg": operator.neg,
    "relu": lambda a: 0.0 if a <= 0 else a,
    "prelu": lambda a, b: exactly(operator.mul, a, b) if math.copysign(1, a) < 0 else a,
    "exp": exponential,
    "ln": logarithm,
    "log2": scaled_logarithm(2),
    "log10": scaled_logarithm(10),
    "sqrt": square_root,
}
FLUSHING = {"div", "exp", "ln", "log2", "log10", "sqrt"}
INTEGER = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": lambda a, b: math.trunc(Fraction(a, b)) if b else -1,
    "fma": lambda a, b, c: a * b + c,
    "max": max,
    "min": min,
    "abs": abs,
    "neg": operator.neg,
    "relu": lambda a: max(a, 0),
}
BITWISE = {"and_": operator.and_, "or_": operator.or_, "xor": operator.xor, "not_": operator.invert}


class Arithmetic:
    """The lane operations under one value of CTRL."""

    def __init__(self, ctrl):
        self.saturates_halves, self.saturates_integers = not ctrl >> 48 & 1, bool(ctrl >> 53 & 1)

    def __call__(self, name, dtype, *lanes, flush=True):
        if name in BITWISE:
            return BITWISE[name](*lanes) % 2 ** BITS[dtype]
        if name == "abs_sub":  # int64 wraps in either mode
            steps = Arithmetic(0) if dtype in formats.INTEGERS else self
            return steps("abs", dtype, steps("sub", dtype, *lanes))
        if dtype in PARTS:
            return self.complex(name, PARTS[dtype], *lanes)
        if dtype in formats.INTEGERS:
            clamps = self.saturates_integers and name in ("add", "sub", "mul")
            return formats.encode(INTEGER[name](*(number(x, dtype) for x in lanes)), dtype, saturate=clamps)
        return self.real(name, dtype, lanes, flush)

    def real(self, name, dtype, lanes, flush):
        saturate, sign = self.saturates_halves and dtype == "float16", 1 << BITS[dtype] - 1
        if name in ("abs", "neg") and not saturate:
            return lanes[0] ^ sign if name == "neg" else lanes[0] & ~sign
        flush = flush and name in FLUSHING and not (name.startswith("log") and dtype == "float16")

        def flushed(bits):
            return bits & sign if flush and abs(number(bits, dtype)) < SMALLEST_NORMAL[dtype] else bits

        result = FLOAT[name](*(number(flushed(bits), dtype) for bits in lanes))
        return flushed(formats.encode(result, dtype, saturate=saturate))

    def complex(self, name, part, *lanes):
        add, sub, mul, div = (functools.partial(self, op, part) for op in ("add", "sub", "mul", "div"))
        (b, a), (d, c) = (divmod(lane, 2 ** BITS[part]) for lane in (lanes[0], lanes[-1]))
        if name == "abs":
            return self("sqrt", part, add(mul(a, a), mul(b, b)))
        if name == "mul":
            real, imaginary = sub(mul(a, c), mul(b, d)), add(mul(b, c), mul(a, d))
        elif name != "div":
            real, imaginary = self(name, part, a, c), self(name, part, b, d)
        else:  # Smith's method, step for step as the vendor's header has it
            size_c, size_d = (number(self("abs", part, x), part) for x in (c, d))
            one = formats.encode(1, part)
            if size_c == size_d == 0:
                real, imaginary = div(a, 0), div(b, 0)
            elif size_c >= size_d:
                ratio = div(d, c)
                scale = div(one, add(c, mul(d, ratio)))
                real, imaginary = mul(add(a, mul(b, ratio)), scale), mul(sub(b, mul(a, ratio)), scale)
            else:
                ratio = div(c, d)
                scale = div(one, add(d, mul(c, ratio)))
                real, imaginary = mul(add(mul(a, ratio), b), scale), mul(sub(mul(b, ratio), a), scale)
        return real | imaginary << BITS[part]


def shifted_left(bits, dtype, amount):
    value = number(bits, dtype)
    return value << min(amount, 64) if amount >= 0 else value >> min(-amount, 64)


def whole(bits, dtype, round_mode):
    value = formats.decode(bits, dtype)
    if value.is_finite:
        magnitude = formats.round_magnitude(value.magnitude, value.negative, round_mode)
        value = formats.Value("finite", value.negative and magnitude != 0, Fraction(magnitude))
    return formats.encode(value, dtype)


def scalar_bits(value, dtype):
    if dtype in PARTS:
        part = PARTS[dtype]
        return scalar_bits(value.real, part) | scalar_bits(value.imag, part) << BITS[part]
    if dtype == "bool":
        return int(bool(value))
    return formats.encode(value, dtype, "CAST_ROUND" if dtype == "hifloat8" else "CAST_RINT") * (
        0x11 if BITS[dtype] == 4 else 1
    )
