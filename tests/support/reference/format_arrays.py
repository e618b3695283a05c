"""`formats.convert` over arrays of raw bits. It rounds by finding a value's neighbours in the destination."""

import functools

import numpy as np
from support.reference import formats
from support.reference.formats import BINARY, BITS, INTEGERS


def unsigned(dtype_name):
    return np.dtype(f"uint{max(BITS[dtype_name], 8)}")


@functools.cache
def _every_value(name):
    if name == "float16":
        return np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float64)
    if name == "bfloat16":
        return values(np.arange(2**16, dtype=np.uint32) << 16, "float32")
    return np.array([float(formats.decode(bits, name)) for bits in range(2 ** BITS[name])])


def _integers(bits, name):
    unused = 64 - BITS[name] if INTEGERS[name][0] else 0
    return bits.astype(np.int64) << unused >> unused


@np.errstate(invalid="ignore")
def values(bits, name):
    """As float64: exact, except that the low bits of a huge int64 become one sticky bit."""
    if name in INTEGERS:
        whole = _integers(bits, name)
        sticky = whole & ~0xFFF | np.where(whole & 0xFFF, 0x800, 0)
        return np.where((whole > 2**53) | (whole < -(2**53)), sticky, whole).astype(np.float64)
    return bits.view(np.float32).astype(np.float64) if name == "float32" else _every_value(name)[bits]


def _rounds_up(rest, odd, negative, round_mode):
    nearest_even = (rest > 0.5) | (rest == 0.5) & odd
    rules = {"NONE": nearest_even, "RINT": nearest_even, "ROUND": rest >= 0.5, "HYBRID": rest >= 0.5}
    rules |= {"FLOOR": negative, "CEIL": ~negative, "TRUNC": False, "ODD": ~odd}
    return (rest > 0) & rules[round_mode.removeprefix("CAST_")]


@np.errstate(invalid="ignore")
def to_whole(x, round_mode):
    whole = np.floor(abs(x))
    return np.copysign(whole + _rounds_up(abs(x) - whole, whole % 2 == 1, np.signbit(x), round_mode), x)


def _to_integer(x, dst, round_mode, saturate):
    low, high = INTEGERS[dst]
    whole = to_whole(np.where(np.isnan(x), 0, x), round_mode)
    low_bits = np.fmod(abs(np.where(np.isinf(x), 0, whole)), 2.0**64).astype(np.uint64)
    result, clamp = np.where(whole < 0, -low_bits, low_bits), np.isinf(x) | saturate
    result[clamp & (whole >= float(high))] = high
    result[clamp & (whole <= float(low))] = low % 2**64
    return result


def _to_float32(x, round_mode):
    step = np.ldexp(1.0, np.frexp(x)[1] - 24)  # no source reaches past float32's range at either end
    rounded = (to_whole(x / step, round_mode) * step).astype(np.float32)
    return np.where(np.isnan(x), 0x7FFF_FFFF, rounded.view(np.uint32))


@functools.cache
def _ladder(name):
    """The finite magnitudes in order, then the one that would come next; and the codes of the finite ones."""
    positive = _every_value(name)[: 2 ** (BITS[name] - 1)]
    codes = np.argsort(positive)[: np.isfinite(positive).sum()]
    rungs = positive[codes]
    return np.append(rungs, 49152 if name == "hifloat8" else 2 * rungs[-1] - rungs[-2]), codes


def _to_narrow_float(bits, x, src, dst, round_mode, saturate, keep_nan):
    rungs, codes = _ladder(dst)
    negative, magnitude = np.signbit(x), np.where(np.isfinite(x), abs(x), 0)
    below = np.minimum(np.searchsorted(rungs, magnitude, side="right") - 1, codes.size - 1)
    rest = (magnitude - rungs[below]) / (rungs[below + 1] - rungs[below])
    up = _rounds_up(rest, below % 2 == 1, negative, round_mode)
    if round_mode == "CAST_HYBRID":
        last_bit = np.where(magnitude < 2.0**-14, 0, bits % 2)
        coin = np.floor(rest * 2**14) >= bits % 2**14 if src == "float32" else np.floor(rest * 4) >= 2 * last_bit + 1
        up = np.where((magnitude >= 16) | (magnitude < 2.0**-3), coin & (magnitude >= 2.0**-23), up)
    result = np.append(codes, 0)[below + up] | negative.astype(np.int64) << BITS[dst] - 1
    if dst == "hifloat8":
        result[result == 0x80] = 0
    overflow = (below + up == codes.size) | np.isinf(x)
    for where, special in ((overflow & ~negative, np.inf), (overflow & negative, -np.inf), (np.isnan(x), np.nan)):
        result[where] = formats.encode(special, dst, round_mode, saturate, keep_nan)
    return result


@np.errstate(invalid="ignore")
def convert(bits, src, dst, round_mode="CAST_RINT", saturate=False, keep_nan=False):
    saturate = formats.saturates(src, dst, saturate)
    if dst == "float8_e8m0":
        result = bits >> BINARY[src].mantissa_bits
    elif src == "float8_e8m0":
        result = np.where(bits == 0xFF, 0x7FC0, bits.astype(np.uint16) << 7)
    elif src in INTEGERS and dst in INTEGERS:
        result = np.clip(_integers(bits, src), *INTEGERS[dst]) if saturate else _integers(bits, src)
    elif dst in INTEGERS:
        result = _to_integer(values(bits, src), dst, round_mode, saturate)
    elif dst == "float32":
        result = _to_float32(values(bits, src), round_mode)
    else:
        result = _to_narrow_float(bits, values(bits, src), src, dst, round_mode, saturate, keep_nan)
    return result.astype(unsigned(dst)) & 2 ** BITS[dst] - 1
