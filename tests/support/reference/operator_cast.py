"""What the AI Core's Cast operator must give, from its documented results and not from its routes.

Floats are rounded by searching the list of a format's values, and integers are Python's.
"""

import functools
import math

import en_dtypes
import ml_dtypes
import numpy as np

FP8 = ["float8_e4m3fn", "float8_e5m2", "hifloat8"]
FP4 = ["float4_e2m1", "float4_e1m2"]
PARTS = {"complex32": "float16", "complex64": "float32"}
SMALL_FLOATS = {
    "float16": np.float16, "bfloat16": ml_dtypes.bfloat16, "float8_e4m3fn": ml_dtypes.float8_e4m3fn,
    "float8_e5m2": ml_dtypes.float8_e5m2, "hifloat8": en_dtypes.hifloat8, "float4_e2m1": ml_dtypes.float4_e2m1fn,
    "float4_e1m2": None,
}  # fmt: skip

_SHORT = {"bf16": ["bfloat16"], "fp8": FP8, "fp4": FP4, "bool": ["bool"]}
_EVERY_FAMILY = """f32: f16 i32 bool; f16: f32 i8 u8 i32 bool; bool: f16 f32 i8 u8 i32 i64; i8: f16 f32 i32 bool;
    u8: f16 f32 i32 i64; i32: f16 f32 i8 u8 i64 bool; i64: f16 u8 i32 bool"""
_310P = "f32: i8 i16; i16: f32"
_A2 = """f32: bf16 i8 u8 i16 i64; f16: bf16 i16 i64; bf16: f16 f32 i8 u8 i32 i64 bool; bool: bf16;
    i8: bf16 u8 i16 u16 u32 i64; u8: bf16 i8 i16 u16 u32; i16: f16 f32 i8 u8 u16 i32 u32 i64;
    u16 u32: i8 u8 i16 u16 i32 u32 i64; i32: bf16 i16 u16 u32; i64: bf16 f32 i8 i16 u16 u32"""
_950 = """f32: c64 fp8 fp4; f16: c32 fp8 fp4; bf16: i16 c64 fp8 fp4; bool: i16; u8: bool; i16: bf16 bool;
    u16 u32: f16 bf16 f32 bool; i32: i4; i64: f64; f64: bf16 f32 i32 i64; fp8 fp4: f16 bf16 f32; fp8: fp4; fp4: fp8;
    c64: bf16 f32 c32; c32: f16 c64"""
_LISTS = {"910": [], "310B": [], "310P": [_310P], "910B": [_A2], "910_93": [_A2], "950": [_A2, _950]}


def _names(text):
    kinds = {"f": "float", "i": "int", "u": "uint", "c": "complex"}
    return [name for short in text.split() for name in _SHORT.get(short) or [kinds[short[0]] + short[1:]]]


def aicore_pairs(family):
    entries = [entry.split(":") for text in (_EVERY_FAMILY, *_LISTS[family]) for entry in text.split(";")]
    return [(src, dst) for left, right in entries for src in _names(left) for dst in _names(right) if src != dst]


def width(name):
    return 8 if name == "bool" else int("".join(filter(str.isdigit, name.partition("_")[0])))


def is_integer(name):
    return name == "bool" or "int" in name


def decode(name, raw):
    """Bits, as unsigned integers, to int64 or float64. A complex number is a row of two."""
    if name in PARTS:
        return decode(PARTS[name], raw.view(f"u{raw.itemsize // 2}")).reshape(-1, 2)
    if name == "int4":
        return (raw.astype(np.int64) ^ 8) - 8
    if name == "float4_e1m2":
        return np.where(raw & 8, -1.0, 1.0) * (raw & 7) / 4
    if is_integer(name):
        return raw.view(np.uint8 if name == "bool" else name).astype(np.int64)
    with np.errstate(invalid="ignore"):
        values = raw.view(SMALL_FLOATS.get(name, name))
        return (values.astype(np.float32) if name in SMALL_FLOATS else values).astype(np.float64)


@functools.cache
def inputs(name):
    """Every pattern of up to 16 bits; for wider types, the edges of all the others and seeded ones."""
    bits = width(name)
    if bits <= 16:
        return np.arange(2 if name == "bool" else 1 << bits).astype(np.uint8 if bits <= 8 else np.uint16)
    random, unsigned = np.random.default_rng(bits), np.dtype(f"u{bits // 8}")
    if name in PARTS:
        parts = inputs(PARTS[name])
        return np.stack([parts, random.permutation(parts)], axis=1).view(unsigned).reshape(-1)
    noise = random.integers(0, 2**bits, 3000, unsigned)
    # A power of two plus a smaller one is a tie in some format, and a step to either side tells double rounding.
    ties = [2**high + odd * 2**low for high in range(bits) for low in (high - 8, high - 11, high - 24)
            for odd in (0, 1, 3) if low >= 0]  # fmt: skip
    edges = {
        sign * (edge + step) for edge in [*ties, *range(300), 65504, 65520] for step in (-1, 0, 1) for sign in (1, -1)
    }
    if is_integer(name):
        small = noise >> random.integers(0, bits, noise.size).astype(unsigned)
        return np.concatenate([np.array(sorted({edge % 2**bits for edge in edges}), unsigned), noise, small, ~small])
    grids = [_magnitudes(small)[:: 37 if width(small) == 16 else 1] for small in SMALL_FLOATS]
    points = [np.concatenate([grid, (grid[1:] + grid[:-1]) / 2]) for grid in grids]
    halves = [_magnitudes(small) for small in ("float16", "bfloat16")]
    points += [((grid[1:] + grid[:-1]) / 2)[::-41] for grid in halves]
    points += [
        np.array([*map(float, sorted(edges)), 2.0**63, 2.0**64, 300.7, np.inf, np.nan]),
        random.normal(0, 200, 2000),
    ]
    with np.errstate(over="ignore"):
        exact = np.concatenate(points).astype(name).view(unsigned)
    near = np.concatenate([exact, exact - 1, exact + 1])
    return np.concatenate([near, near ^ unsigned.type(1 << (bits - 1)), noise])


@functools.cache
def _magnitudes(name):
    """The finite magnitudes in order, then the first that overflows."""
    values = decode(name, inputs(name))
    finite = np.unique(np.abs(values[np.isfinite(values)]))
    return np.append(finite, 49152 if name == "hifloat8" else 2 * finite[-1] - finite[-2])


def _rounded(values, name, saturates=False):
    if name not in SMALL_FLOATS:
        with np.errstate(over="ignore", invalid="ignore"):
            return values.astype(name).astype(np.float64)
    grid, size = _magnitudes(name), np.abs(values.astype(np.float64))
    above = np.clip(np.searchsorted(grid, size), 1, grid.size - 1)
    middle = (grid[above - 1] + grid[above]) / 2
    index = above - ((size < middle) | ((size == middle) & (above % 2 == 1) & (name != "hifloat8")))
    clamps = saturates or name in FP4
    overflow = grid[-2] if clamps else np.nan if name == "float8_e4m3fn" else np.inf
    result = np.copysign(np.where(index == grid.size - 1, overflow, grid[index]), values)
    result[np.isnan(size)] = 0 if clamps else np.nan
    return result + 0.0 if name == "hifloat8" else result  # which has no -0


@functools.cache
def _truncated(src, bits):
    top = 2 ** (bits - 1)
    values = decode(src, inputs(src)).tolist()
    return np.array([0 if math.isnan(x) else max(-top, min(top - 1, int(max(-1e30, min(x, 1e30))))) for x in values])


def _integer(src, dst, family):
    if is_integer(src):
        whole = decode(src, inputs(src))
    elif (src, dst) == ("float16", "int16") and family != "950":
        whole = _truncated(src, 16)
    else:
        by_int64 = dst == "uint8" and (src == "float32" or (src == "bfloat16" and family == "950"))
        whole = _truncated(src, 64 if by_int64 or dst == "int64" else 32)
    if dst == "int64":
        return whole
    offset = 0 if dst[0] == "u" else 2 ** (width(dst) - 1)
    return (whole % 2 ** width(dst) + offset) % 2 ** width(dst) - offset


def _from_float64(values, dst):
    """Rounds once. Below the smallest normal number, the leading one is lost, and then the sign too."""
    if dst == "float32":  # a NaN is told by the bits that are kept
        values = np.where(np.isnan(values), (values.view(np.uint64) >> 29 << 29).view(np.float64), values)
    size, half = np.abs(values), 2.0**-127
    with np.errstate(over="ignore", invalid="ignore"):
        result = _rounded(np.where(size < 2 * half, np.copysign(2 * (size - half), values), values), dst)
    return np.where(size < half, 0.0, result)


def expected(src, dst, family, float_mode):
    """The results for `inputs(src)`, as `decode` gives them."""
    values = decode(src, inputs(src))
    if dst == "bool":
        nan_is_false = src == "float32" and family in ("910", "310P")
        return ((values != 0) & ~(np.isnan(values) & nan_is_false)).astype(np.int64)
    if is_integer(dst):
        return _integer(src, dst, family)
    if src == "float64":
        return _from_float64(values, dst)
    if src in PARTS and dst not in PARTS:
        values = values[:, 0]
    if dst in PARTS and src not in PARTS:
        values = np.stack([values, np.zeros_like(values)], axis=1)
    if dst in ("float16", "bfloat16"):
        return _rounded(_rounded(values, "float32"), dst, float_mode == "saturate")
    return _rounded(_rounded(values, "bfloat16") if dst in FP4 else values, PARTS.get(dst, dst))


def mismatches(got, wanted):
    """Where two arrays differ, in the sign of a zero too. All NaNs are alike."""
    same = ((got == wanted) & (np.signbit(got) == np.signbit(wanted))) | (np.isnan(got) & np.isnan(wanted))
    return np.flatnonzero(~same.reshape(len(got), -1).all(axis=1))
