"""A slow model of the number formats in exact arithmetic. It shares no code with the simulator."""

import functools
import math
from dataclasses import dataclass
from fractions import Fraction

TWO, HALF = Fraction(2), Fraction(1, 2)


@dataclass(frozen=True)
class Value:
    """A number: `kind` is finite, inf or nan, and zero has a sign."""

    kind: str = "finite"
    negative: bool = False
    magnitude: Fraction = Fraction(0)

    @property
    def is_nan(self):
        return self.kind == "nan"

    @property
    def is_inf(self):
        return self.kind == "inf"

    @property
    def is_finite(self):
        return self.kind == "finite"

    @property
    def fraction(self):
        assert self.is_finite
        return -self.magnitude if self.negative else self.magnitude

    def __float__(self):
        return math.copysign(float(self.magnitude if self.is_finite else self.kind), -1 if self.negative else 1)


NAN = Value("nan")


def value_of(number):
    """The exact Value of an int, Fraction or float."""
    if isinstance(number, Value):
        return number
    if not isinstance(number, float):
        return Value("finite", number < 0, abs(Fraction(number)))
    if math.isnan(number):
        return NAN
    negative = math.copysign(1, number) < 0
    return Value("inf", negative) if math.isinf(number) else Value("finite", negative, abs(Fraction(number)))


@dataclass(frozen=True)
class Binary:
    """A sign, an exponent field and a mantissa, with gradual underflow. The last three fields are codes."""

    mantissa_bits: int
    bias: int
    largest: int
    inf: int | None
    nan: int | None


BINARY = {
    "float64": Binary(52, 1023, 0x7FEF_FFFF_FFFF_FFFF, 0x7FF0_0000_0000_0000, 0x7FFF_FFFF_FFFF_FFFF),
    "float32": Binary(23, 127, 0x7F7F_FFFF, 0x7F80_0000, 0x7FFF_FFFF),
    "float16": Binary(10, 15, 0x7BFF, 0x7C00, 0x7FFF),
    "bfloat16": Binary(7, 127, 0x7F7F, 0x7F80, 0x7FFF),
    "float8_e5m2": Binary(2, 15, 0x7B, 0x7C, 0x7F),
    "float8_e4m3fn": Binary(3, 7, 0x7E, None, 0x7F),
    "float4_e2m1": Binary(1, 1, 7, None, None),
    "float4_e1m2": Binary(2, 1, 7, None, None),
}
INTEGERS = {"int4": (-8, 7)}
INTEGERS |= {f"int{n}": (-(2 ** (n - 1)), 2 ** (n - 1) - 1) for n in (8, 16, 32, 64)}
INTEGERS |= {f"uint{n}": (0, 2**n - 1) for n in (8, 16, 32, 64)}
BITS = {name: (high - low).bit_length() for name, (low, high) in INTEGERS.items()}
BITS |= {name: form.largest.bit_length() + 1 for name, form in BINARY.items()} | {"hifloat8": 8, "float8_e8m0": 8}
HIFLOAT8_PREFIXES = {"11": 4, "10": 3, "01": 2, "001": 1, "0001": 0}  # the width of the exponent that follows


def decode(bits, dtype_name):
    bits, width = int(bits), BITS[dtype_name]
    if dtype_name in INTEGERS:
        return value_of(bits - 2**width if bits > INTEGERS[dtype_name][1] else bits)
    if dtype_name == "float8_e8m0":
        return NAN if bits == 0xFF else value_of(TWO ** (bits - 127))
    negative, code = bits >= 2 ** (width - 1), bits % 2 ** (width - 1)
    if dtype_name == "hifloat8":
        return _decode_hifloat8(negative, code)
    form = BINARY[dtype_name]
    if code > form.largest:
        return Value("inf", negative) if code == form.inf else NAN
    field, mantissa = divmod(code, 2**form.mantissa_bits)
    significand = Fraction(mantissa, 2**form.mantissa_bits) + (field > 0)
    return Value("finite", negative, significand * TWO ** (max(field, 1) - form.bias))


def _decode_hifloat8(negative, code):
    if code == 0:
        return NAN if negative else Value()
    if code == 0x6F:
        return Value("inf", negative)
    if code < 8:
        return Value("finite", negative, TWO ** (code - 23))
    text = f"{code:07b}"
    prefix, width = next(item for item in HIFLOAT8_PREFIXES.items() if text.startswith(item[0]))
    field, mantissa = text[len(prefix) :][:width], text[len(prefix) + width :]
    exponent = int("1" + field[1:], 2) * (-1 if field[0] == "1" else 1) if field else 0
    return Value("finite", negative, TWO**exponent * Fraction(int("1" + mantissa, 2), 2 ** len(mantissa)))


def round_magnitude(magnitude, negative, round_mode):
    """The magnitude of the whole number that a signed number rounds to."""
    whole, rest = divmod(magnitude, 1)
    nearest_even = rest > HALF or (rest == HALF and whole % 2 == 1)
    up = {
        "CAST_NONE": nearest_even,
        "CAST_RINT": nearest_even,
        "CAST_ROUND": rest >= HALF,
        "CAST_FLOOR": negative,
        "CAST_CEIL": not negative,
        "CAST_TRUNC": False,
        "CAST_ODD": whole % 2 == 0,
    }[round_mode]
    return whole + (up and rest > 0)


def _floor_log2(magnitude):
    guess = magnitude.numerator.bit_length() - magnitude.denominator.bit_length()
    return guess if TWO**guess <= magnitude else guess - 1


def encode(value, dtype_name, round_mode="CAST_RINT", saturate=False, keep_nan=False):
    """The bits of `value`, a Value or a Python number, rounded once. `keep_nan` is bit 50 of CTRL."""
    value = value_of(value)
    if dtype_name in INTEGERS:
        return _encode_integer(value, dtype_name, round_mode, saturate)
    if dtype_name == "hifloat8":
        return _encode_hifloat8(value, round_mode, saturate)
    if dtype_name == "float8_e8m0":
        if not value.is_finite:
            return 0xFF
        return min(max(_floor_log2(value.magnitude) + 127, 0), 0xFE) if value.magnitude else 0
    form, sign = BINARY[dtype_name], value.negative << BITS[dtype_name] - 1
    saturate = saturate or form.nan is None
    if value.is_nan:
        return form.nan if not saturate or (keep_nan and dtype_name.startswith("float8")) else 0
    if value.is_finite:
        lowest = 1 - form.bias
        exponent = max(_floor_log2(value.magnitude), lowest) if value.magnitude else lowest
        steps = round_magnitude(value.magnitude / TWO ** (exponent - form.mantissa_bits), value.negative, round_mode)
        code = (exponent - lowest) * 2**form.mantissa_bits + steps
        if code <= form.largest:
            return sign | code
        saturate = saturate or round_mode in ("CAST_TRUNC", "CAST_ODD", "CAST_CEIL" if sign else "CAST_FLOOR")
    if saturate:
        return sign | form.largest
    return form.nan if form.inf is None else sign | form.inf


def _encode_integer(value, dtype_name, round_mode, saturate):
    low, high = INTEGERS[dtype_name]
    if value.is_nan:
        return 0
    if value.is_inf:
        whole = low if value.negative else high
    else:
        whole = round_magnitude(value.magnitude, value.negative, round_mode) * (-1 if value.negative else 1)
    return (min(max(whole, low), high) if saturate else whole) % 2 ** BITS[dtype_name]


@functools.cache
def _hifloat8_codes():
    return {decode(code, "hifloat8").magnitude: code for code in range(0x80) if code != 0x6F}


def _encode_hifloat8(value, round_mode, saturate, hybrid_threshold=None):
    if value.is_nan:
        return 0 if saturate else 0x80
    sign = value.negative << 7
    if value.is_finite:
        if value.magnitude < TWO**-23:
            return 0
        exponent = _floor_log2(value.magnitude)
        mantissa_bits = sum(abs(exponent) <= limit for limit in (3, 7, 15))
        step = TWO ** max(exponent - mantissa_bits, -22)
        steps, rest = divmod(value.magnitude / step, 1)
        if round_mode == "CAST_HYBRID" and abs(exponent) > 3:
            steps += rest >= hybrid_threshold
        else:
            assert round_mode in ("CAST_ROUND", "CAST_HYBRID")
            steps += rest >= HALF
        if steps * step <= 32768:
            return sign | _hifloat8_codes()[steps * step] if steps else 0
    return sign | (0x6E if saturate else 0x6F)


def saturates(src, dst, saturate):
    """Whether a cast saturates. A few pairs ignore `saturate`."""
    if dst == "float32" or (src, dst) in (("float16", "bfloat16"), ("hifloat8", "float16")):
        return False
    return saturate or (src, dst) == ("int16", "uint32")


def convert(bits, src, dst, round_mode="CAST_RINT", saturate=False, keep_nan=False):
    """Cast one element."""
    bits = int(bits)
    if (src, dst) == ("float8_e8m0", "bfloat16"):
        return 0x7FC0 if bits == 0xFF else bits << 7
    value, saturate = decode(bits, src), saturates(src, dst, saturate)
    if round_mode == "CAST_HYBRID":
        last_bit = bits & 1 if bits & 0x7C00 else 0  # normalising a float16 subnormal shifts in a zero
        threshold = Fraction(bits % 2**14, 2**14) if src == "float32" else Fraction(2 * last_bit + 1, 4)
        return _encode_hifloat8(value, round_mode, saturate, threshold)
    return encode(value, dst, round_mode, saturate, keep_nan)
