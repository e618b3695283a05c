"""Rewrites an expression until each step is one of a family's instructions.

A step uses an instruction's scalar form if there is one. A missing instruction is replaced by an exact equivalent:
other instructions, or the same one on a wider type. Besides the primitives and their scalar forms, the result can hold

    duplicate    a constant as a tile
    convert      one Cast instruction, in the rounding mode of its detail; "cast" may take several
    choose       Compare and Select alternately, a repeat at a time; it has Compare's operands, then Select's
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence

from ascend_sim import dtypes
from ascend_sim.chips import Family
from ascend_sim.dtypes import FLOAT16, FLOAT32, INT32, DType
from ascend_sim.isa import catalogue
from ascend_sim.isa.enums import RoundMode
from ascend_sim.isa.instructions import RECORDS
from ascend_sim.library._formulas.expressions import Expr, compare, maximum, minimum, node, where

_WITH_SCALAR = {"add": "adds", "mul": "muls", "max": "maxs", "min": "mins", "compare": "compares"}
_MIRRORED = {"LT": "GT", "LE": "GE", "GT": "LT", "GE": "LE"}
_SELECTING_OPS = ("max", "min", "relu", "select", "compare")  # these create no new values
_ON_REGISTERS = ("xor", "shift_left", "shift_right", "fma", "mul_high")  # only `registers` issues these
_8_BIT_INTS = dtypes.named("int8 uint8")
_FLOAT_OF_BITS = {16: FLOAT16, 32: FLOAT32}
_MIN_INTEGRAL = 2.0**23  # every larger float32 is an integer
_SLIGHTLY_LESS = 1 - 2.0**-21  # outweighs the roundings of a float32 quotient of integers


class NoInstructions(Exception):
    """The family has no exact way to compute the expression."""


def _wider(op: str, dtype: DType) -> DType:
    """A type in which `op` gives the same result once that is cast back."""
    if dtype in _8_BIT_INTS:
        return FLOAT16 if op in _SELECTING_OPS else INT32
    if dtype.bits == 16:
        return FLOAT32 if dtype.kind == "float" else INT32
    raise NoInstructions


def _widened(value: Expr) -> Expr:
    wide = _wider(value.op, value.args[-1].dtype)
    args = [arg if arg.dtype is dtypes.BOOL else arg.to(wide) for arg in value.args]
    if value.op == "compare":
        return node("compare", value.dtype, *args, detail=value.detail)
    result = Expr(value.op, wide, tuple(args), value.detail)
    return Expr("fit" if value.op in _SELECTING_OPS else "cast", value.dtype, (result,))


def _compared_as_floats(mode: str, a: Expr, b: Expr) -> Expr:
    """Compare int32 by their difference. It may overflow or round, but never to zero."""
    if mode in ("LT", "GE"):
        a, b = b, a
    excess = (a - b if mode == "EQ" else maximum(a, b) - b).to(FLOAT32)
    return abs(excess) > 0 if mode in ("LT", "GT") else excess.equals(0)


def _long_division(a: Expr, b: Expr) -> Expr:
    """Divide int32. Two estimates that err toward zero leave under twice the divisor, without overflow."""
    divisor = b.to(FLOAT32)
    first = (a.to(FLOAT32) / divisor * _SLIGHTLY_LESS).to(INT32)
    rest = a - first * b
    second = (rest.to(FLOAT32) / divisor * _SLIGHTLY_LESS).to(INT32)
    rest = rest - second * b
    last = where(minimum(rest, -rest) <= minimum(b, -b), (rest.to(FLOAT32) / divisor).to(INT32), 0)
    return where(divisor.equals(0), -1, first + second + last)  # -1 as in the Div instruction


def _scalar_form(value: Expr) -> Expr | None:
    """Return an equivalent whose primitive has a scalar form, or None."""
    match value.op, value.args:
        case "sub", (a, b) if b.number is not None and (value.dtype.kind == "float" or (-b).number == -b.number):
            return a + -b
        case "div", (a, b) if b.number is not None and value.dtype.kind == "float":
            inverse = 1 / b
            if abs(math.frexp(b.number)[0]) == 0.5 and inverse.number * b.number == 1:
                return a * inverse
        case op, (a, b) if op in _WITH_SCALAR and a.number is not None:
            return node(op, value.dtype, b, a, detail=_MIRRORED.get(value.detail, value.detail))
    return None


class _Lowering:
    def __init__(self, family: Family, can_cast: Callable[[DType, DType], bool]) -> None:
        self._family, self._can_cast = family, can_cast
        self._instructions = catalogue.tensor_instructions(family.instruction_set)
        self._done: dict[Expr, Expr] = {}
        self._steps: dict[Hashable, Expr] = {}

    def _has(self, instruction: str, dtype: DType) -> bool:
        if dtype not in self._instructions.get(instruction, ()):
            return False
        # Registers flush subnormals here, and those of float16 are too large to lose.
        return not (dtype is FLOAT16 and self._family.vector_unit == "register" and RECORDS[instruction].flushes)

    def _has_cast(self, src: DType, dst: DType, mode: str) -> bool:
        modes = catalogue.tensor_casts(self._family).get((src, dst))
        return modes is not None and RoundMode[f"CAST_{mode}"] in modes.rounds

    def _step(self, op: str, dtype: DType, *args: Expr, detail: object = None) -> Expr:
        """Create a step, or reuse an equal one."""
        key = op, dtype, args, repr(detail)
        return self._steps.setdefault(key, Expr(op, dtype, args, detail))

    def _scalar(self, value: Expr) -> Expr:
        return self._steps.setdefault((value.dtype, value.detail.tobytes()), value)

    def tile(self, value: Expr) -> Expr:
        if value not in self._done:
            found = _scalar_form(value)
            self._done[value] = self.tile(found) if found is not None else self._lowered(value)
        return self._done[value]

    def _lowered(self, value: Expr) -> Expr:
        op, dtype, args = value.op, value.dtype, value.args
        if op == "input":
            return value
        if op == "constant":
            if not self._has("duplicate", dtypes.UNSIGNED_OF_BITS.get(dtype.bits, dtype)):
                return self.tile(Expr("fit", dtype, (value.to(_wider("select", dtype)),)))
            return self._step("duplicate", dtype, self._scalar(value))
        if op in ("view", "and", "or", "convert"):  # every family has these, for bits of any type
            return self._step(op, dtype, *map(self.tile, args), detail=value.detail)
        if op in _ON_REGISTERS and self._family.has_micro_api:
            return self._step(op, dtype, *map(self.tile, args))
        if op in ("cast", "fit"):
            return self._cast(op, dtype, self.tile(args[0]))
        if op == "select":
            return self._select(value)
        variant = f".{value.detail}" if op == "compare" else ""
        source, with_scalar = args[0].dtype, _WITH_SCALAR.get(op, op if op == "leaky_relu" else "")
        if args[-1].number is not None and self._has(with_scalar + variant, source):
            return self._step(with_scalar, dtype, self.tile(args[0]), self._scalar(args[1]), detail=value.detail)
        if op != "leaky_relu" and self._has(op + variant, source):
            return self._step(op, dtype, *map(self.tile, args), detail=value.detail)
        return self.tile(self._equivalent(value))

    def _cast(self, op: str, dtype: DType, source: Expr) -> Expr:
        """Lower a cast. A "fit" narrows without loss, so widening it again cancels it."""
        if source.detail == "fits" and source.args[0].dtype is dtype:
            return source.args[0]
        if op == "fit" and self._has_cast(source.dtype, dtype, "NONE"):
            return self._step("convert", dtype, source, detail="fits")
        if not self._can_cast(source.dtype, dtype):
            raise NoInstructions
        return self._step("cast", dtype, source, detail="fits" if op == "fit" else None)

    def _select(self, value: Expr) -> Expr:
        dtype, (condition, yes, no) = value.dtype, value.args
        if not self._has("select.MASK", dtype):
            floats = _FLOAT_OF_BITS.get(dtype.bits)  # Select only moves bits
            return self.tile(
                where(condition, yes.view(floats), no.view(floats)).view(dtype) if floats else _widened(value)
            )
        if no.number is not None and self._has("select.SCALAR", dtype):
            return self._step("select", dtype, self.tile(condition), self.tile(yes), self._scalar(no))
        if self._has("select.TENSOR", dtype):
            return self._step("select", dtype, *map(self.tile, value.args))
        bits = self.tile(condition)
        # One Compare must cover no more elements than one Select.
        compared = [self._cast("cast", dtype, x) if x.dtype.bits < dtype.bits else x for x in bits.args]
        return self._step("choose", dtype, *compared, self.tile(yes), self.tile(no), detail=bits.detail)

    def _equivalent(self, value: Expr) -> Expr:
        x, mode = value.args[0], value.detail
        match value.op:
            case "relu":
                return maximum(x, 0)
            case "abs" if x.dtype.kind != "complex" and self._has("mul", x.dtype):
                return maximum(x, -x)
            case "leaky_relu":
                return where(x < 0, x * value.args[1], x)
            case "compare" if x.dtype is INT32:
                return _compared_as_floats(mode, *value.args)
            case "compare" if x.dtype is dtypes.UINT32 and mode == "EQ":
                return compare(mode, *(arg.view(INT32) for arg in value.args))
            case "div" if x.dtype is INT32:
                return _long_division(*value.args)
            case "xor":
                a, b = (arg.view(dtypes.INT16) for arg in value.args)
                return ((a | b) - (a & b)).view(x.dtype)
            case "whole" | "small_whole" if self._has_cast(x.dtype, x.dtype, mode):
                return Expr("convert", x.dtype, (x,), mode)
            case "small_whole":  # in the range of int32
                return Expr("convert", FLOAT32, (Expr("convert", INT32, (x,), mode),), "NONE")
            case "whole" if x.dtype is FLOAT32:
                return where(abs(x) < _MIN_INTEGRAL, Expr("convert", INT32, (x,), mode).to(FLOAT32), x)
        return _widened(value)


def lower(
    family: Family, roots: Sequence[Expr], can_cast: Callable[[DType, DType], bool] = lambda src, dst: True
) -> list[Expr]:
    """Rewrite `roots` into the family's instructions, or raise `NoInstructions`."""
    return list(map(_Lowering(family, can_cast).tile, roots))
