"""A NumPy model of the memory-based vector API: which elements a call covers, and what it computes there."""

import operator
from dataclasses import dataclass

import ml_dtypes
import numpy as np
from support.reference import estimates

HALF_AND_FLOAT = "float16 float32"
SIGNED = HALF_AND_FLOAT + " int16 int32"
WORDS = "int16 uint16 int32 uint32"
INTS = WORDS + " int8 uint8 int64 uint64"
FLOATS = HALF_AND_FLOAT + " bfloat16"
DTYPES = f"{INTS} {FLOATS}".split()
COLUMNS = ("910", "310P", "310B", "A2", "950")

# The calls, and their real dtypes on each of COLUMNS. "=" repeats the cell before it.
_TABLE = {
    "add sub max min": ("float16 float32 int32", SIGNED, "=", "=", f"{INTS} {FLOATS}"),
    "mul": ("float16 float32 int32", SIGNED, "=", "=", f"{WORDS} int64 uint64 {FLOATS}"),
    "adds": (HALF_AND_FLOAT, SIGNED, "=", "=", SIGNED + " int8 uint8 int64 uint64 bfloat16"),
    "muls": (HALF_AND_FLOAT, SIGNED, "=", "=", SIGNED + " int64 uint64 bfloat16"),
    "maxs mins": ("", SIGNED, "=", "=", SIGNED + " int8 uint8 int64 uint64 bfloat16"),
    "div": (HALF_AND_FLOAT, "=", "=", "=", f"{HALF_AND_FLOAT} {WORDS} int64 uint64"),
    "exp ln sqrt rsqrt reciprocal": (HALF_AND_FLOAT, "=", "=", "=", "="),
    "abs": (HALF_AND_FLOAT, "=", "float16 float32 int16", HALF_AND_FLOAT, SIGNED + " int8 int64"),
    "relu": ("float16", "float16 float32 int32", "=", "=", "float16 float32 int32 int64"),
    "leaky_relu": ("", HALF_AND_FLOAT, "=", "=", "="),
    "axpy": (HALF_AND_FLOAT, "=", "=", "=", FLOATS + " int64 uint64"),
    "fused_mul_add": ("", HALF_AND_FLOAT, "=", "=", FLOATS + " int64 uint64"),
    "mul_add_dst": ("", HALF_AND_FLOAT, "=", "=", HALF_AND_FLOAT + " int64 uint64"),
    "and_ or_": ("int16 uint16", "=", "=", "=", INTS),
    "not_": ("int16 uint16", "=", "=", "=", f"{INTS} {HALF_AND_FLOAT}"),
    "shift_left shift_right": ("", "", WORDS, "=", INTS),
    "copy": ("", "", f"{WORDS} {FLOATS}", "=", f"{INTS} {FLOATS}"),
    "duplicate": (f"{WORDS} {HALF_AND_FLOAT}", "=", f"{WORDS} {FLOATS}", "=", f"{INTS} {FLOATS}"),
    "compare.EQ": (HALF_AND_FLOAT, "=", "=", "float16 float32 int32", f"{INTS} {FLOATS}"),
    "compare select.VSEL_CMPMASK_SPR": (HALF_AND_FLOAT, "=", "=", "=", f"{INTS} {FLOATS}"),
    "compares.EQ": ("", HALF_AND_FLOAT, f"{WORDS} {HALF_AND_FLOAT}", "float16 float32 int32", f"{INTS} {FLOATS}"),
    "compares": ("", HALF_AND_FLOAT, f"{WORDS} {HALF_AND_FLOAT}", HALF_AND_FLOAT, f"{INTS} {FLOATS}"),
    "select": ("", HALF_AND_FLOAT, "=", "=", f"{INTS} {FLOATS}"),
    "brcb": ("", f"{WORDS} {HALF_AND_FLOAT}", "", f"{WORDS} {FLOATS}", f"{INTS} {FLOATS}"),
    "gather": ("", f"{WORDS} {HALF_AND_FLOAT}", f"int8 uint8 {WORDS} {HALF_AND_FLOAT}", f"{WORDS} {FLOATS}",
               f"{INTS} {FLOATS}"),
    "reduce_sum whole_reduce_sum": ("float16", HALF_AND_FLOAT, "=", "=", "float16 float32 int32 uint32 int64 uint64"),
    "reduce_max reduce_min whole_reduce_max whole_reduce_min": (
        "float16", HALF_AND_FLOAT, "=", "=", f"{HALF_AND_FLOAT} {WORDS} int64 uint64"),
    "block_reduce_sum block_reduce_max block_reduce_min pair_reduce_sum": ("float16", HALF_AND_FLOAT, "=", "=", "="),
}  # fmt: skip
_CELLS = {call: cells for calls, cells in _TABLE.items() for call in calls.split()}


def dtype_of(name):
    return np.dtype(getattr(ml_dtypes, name, name))


def is_float(dtype):
    return dtype.kind not in "iu"


@dataclass(frozen=True)
class Model:
    soc: str
    column: str
    float_mode: str
    saturated: str
    """The dtypes whose results clamp."""

    def __str__(self):
        return f"{self.soc}-{self.float_mode}"

    def dtypes(self, call):
        cells = (_CELLS.get(call) or _CELLS[call.partition(".")[0]])[: COLUMNS.index(self.column) + 1]
        return next(cell for cell in reversed(cells) if cell != "=").split()

    def rounded(self, exact, dtype):
        """`exact` holds float64, or Python integers."""
        clamps = dtype.name in self.saturated.split()
        if is_float(dtype):
            result = exact.astype(dtype)
            largest = float(ml_dtypes.finfo(dtype).max)
            return np.nan_to_num(wide(result), posinf=largest, neginf=-largest).astype(dtype) if clamps else result
        if clamps:
            exact = np.clip(exact, int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))
        return (exact % 2 ** (8 * dtype.itemsize)).astype(f"u{dtype.itemsize}").view(dtype)

    def elementwise(self, call, old, a, b):
        """`b` is the second source, or the scalar in every lane."""
        dtype, bits = old.dtype, f"u{old.dtype.itemsize}"
        if call in _ON_BITS:
            return _ON_BITS[call](a.view(bits), b.view(bits)).view(dtype)
        if call.startswith("shift"):
            return Model("", "", "", "").rounded(_EXACT[call](wide(a), wide(b)), dtype)
        flushes = self.column == "950" and is_float(dtype) and call in _FLUSHING
        if flushes:
            a, b = _flushed(a), _flushed(b)
        with np.errstate(all="ignore"):
            if call in ("axpy", "mul_add_dst", "fused_mul_add"):
                factor, addend = (old, b) if call == "fused_mul_add" else (b, old)
                product = wide(a) * wide(factor)
                exact = (product if self.column == "950" else wide(self.rounded(product, dtype))) + wide(addend)
            elif call in ("reciprocal", "rsqrt") and self.column != "950":
                exact = estimates.estimated(call, wide(a))
            elif call == "rsqrt":
                exact = 1 / wide(self.rounded(np.sqrt(wide(a)), dtype))
            else:
                exact = _EXACT[call](wide(a), wide(b))
            result = self.rounded(exact, dtype)
        return _flushed(result) if flushes else result

    def compare(self, mode, a, b):
        a, b = wide(a), wide(b)
        if mode == "NE" and self.column == "A2":
            return (a < b) | (a > b)
        return getattr(operator, mode.lower())(a, b).astype(bool)

    def tree_sum(self, values):
        """Sum the last axis pairwise. Its length is a power of two."""
        with np.errstate(all="ignore"):
            while values.shape[-1] > 1:
                values = self.rounded(wide(values[..., ::2]) + wide(values[..., 1::2]), values.dtype)
        return values[..., 0]

    def total(self, sums, in_sequence):
        """The sum of the repeats' sums."""
        if not in_sequence:
            return self.tree_sum(np.pad(sums, (0, (1 << (len(sums) - 1).bit_length()) - len(sums))))
        total = sums[0]
        for value in sums[1:]:
            total = self.tree_sum(np.array([[total, value]], sums.dtype))[0]
        return total


MODELS = [
    Model("Ascend910A", "910", "saturate", HALF_AND_FLOAT),
    Model("Ascend310P3", "310P", "saturate", HALF_AND_FLOAT),
    Model("Ascend310B1", "310B", "saturate", HALF_AND_FLOAT),
    Model("Ascend910B4", "A2", "inf_nan", ""),
    Model("Ascend910B4", "A2", "saturate", "float16 int8 int16 int32"),
    Model("Ascend910_9382", "A2", "inf_nan", ""),
    Model("Ascend950PR_9589", "950", "inf_nan", ""),
]


def wide(values):
    with np.errstate(invalid="ignore"):
        return values.astype(np.float64 if is_float(values.dtype) else object)


def _flushed(values):
    exact = wide(values)
    tiny = np.abs(exact) < float(ml_dtypes.finfo(values.dtype).smallest_normal)
    return np.where(tiny, np.copysign(0, exact), exact).astype(values.dtype)


def _larger(a, b):
    if a.dtype == object:
        return np.maximum(a, b)
    return np.where(a == b, np.where(np.signbit(a), b, a), np.maximum(a, b))


def _smaller(a, b):
    return -_larger(-a, -b)


def _quotient(a, b):
    if a.dtype != object:
        return a / b
    return np.array(
        [(abs(x) // abs(y) * (-1 if x * y < 0 else 1)) if y else -1 for x, y in zip(a, b, strict=True)], object
    )


_FLUSHING = ("div", "exp", "ln", "sqrt", "rsqrt", "reciprocal")
_ON_BITS = {
    "and_": operator.and_, "or_": operator.or_, "not_": lambda a, _: ~a,
    "copy": lambda a, _: a, "duplicate": lambda _, b: b,
}  # fmt: skip
_EXACT = {
    "add": operator.add, "adds": operator.add, "sub": operator.sub, "mul": operator.mul, "muls": operator.mul,
    "div": _quotient, "max": _larger, "maxs": _larger, "min": _smaller, "mins": _smaller,
    "shift_left": operator.lshift, "shift_right": operator.rshift,
    "abs": lambda a, _: abs(a), "relu": lambda a, _: np.where(a <= 0, 0, a),
    "leaky_relu": lambda a, b: np.where(np.signbit(a), a * b, a),
    "exp": lambda a, _: np.exp(a), "ln": lambda a, _: np.log(a), "sqrt": lambda a, _: np.sqrt(a),
    "reciprocal": lambda a, _: 1 / a,
}  # fmt: skip


def active_lanes(mask, dtype):
    """The lanes of a repeat that a count, or two 64-bit words, turn on."""
    bits = (1 << mask) - 1 if isinstance(mask, int) else mask[0] | mask[1] << 64
    return np.array([lane for lane in range(256 // dtype.itemsize) if bits >> lane & 1], int)


def positions(lanes, repeat, block_stride, repeat_stride, dtype):
    """The elements that these lanes of one repeat stand for."""
    per_block = 32 // dtype.itemsize
    return (repeat * repeat_stride + lanes // per_block * block_stride) * per_block + lanes % per_block
