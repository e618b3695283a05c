"""Chip-independent lazy expressions over a tile's elements, with constant folding."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ascend_sim import dtypes
from ascend_sim.dtypes import Array, DType
from ascend_sim.library._formulas import numpy_semantics

Term: TypeAlias = "Expr | float"
"""A Python number takes the dtype of the other operand."""


@dataclass(frozen=True, eq=False, repr=False)
class Expr:
    op: str
    """A key of `numpy_semantics.PRIMITIVES`, "input" or "constant"."""
    dtype: DType
    """Only a comparison is bool, and only `where` reads one. A bool in memory is a uint8."""
    args: tuple[Expr, ...] = ()
    detail: Any = None
    """An input's position, a constant as a NumPy scalar, or the mode of a comparison or a rounding."""

    @property
    def number(self) -> Any:
        """The constant as a Python number, or None if this is not a constant."""
        return self.detail.item() if self.op == "constant" else None

    def to(self, dtype: DType) -> Expr:
        """Convert as the Cast operator does."""
        return self if dtype is self.dtype else node("cast", dtype, self)

    def view(self, dtype: DType) -> Expr:
        return self if dtype is self.dtype else node("view", dtype, self)

    def masked(self, bits: int) -> Expr:
        """Keep only these bits of each element."""
        return _same_type("and", self, constant(bits, dtypes.UNSIGNED_OF_BITS[self.dtype.bits]).view(self.dtype))

    def equals(self, other: Term) -> Expr:
        return compare("EQ", self, other)

    def __lt__(self, other: Term) -> Expr:
        return compare("LT", self, other)

    def __le__(self, other: Term) -> Expr:
        return compare("LE", self, other)

    def __gt__(self, other: Term) -> Expr:
        return compare("GT", self, other)

    def __ge__(self, other: Term) -> Expr:
        return compare("GE", self, other)

    def __add__(self, other: Term) -> Expr:
        return _same_type("add", self, other)

    def __sub__(self, other: Term) -> Expr:
        return _same_type("sub", self, other)

    def __mul__(self, other: Term) -> Expr:
        return _same_type("mul", self, other)

    def __truediv__(self, other: Term) -> Expr:
        """Integers truncate."""
        return _same_type("div", self, other)

    def __or__(self, other: Term) -> Expr:
        return _same_type("or", self, other)

    def __and__(self, other: Term) -> Expr:
        return _same_type("and", self, other)

    def __xor__(self, other: Term) -> Expr:
        return _same_type("xor", self, other)

    def __lshift__(self, other: Term) -> Expr:
        """Shifts are only for registers."""
        return _same_type("shift_left", self, other)

    def __rshift__(self, other: Term) -> Expr:
        return _same_type("shift_right", self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: Term) -> Expr:
        return _same_type("sub", other, self)

    def __rtruediv__(self, other: Term) -> Expr:
        return _same_type("div", other, self)

    def __neg__(self) -> Expr:
        return self * -1

    def __abs__(self) -> Expr:
        return _same_type("abs", self)

    def __bool__(self) -> bool:
        raise TypeError("a lazy value has no truth; use `where`")


def constant(value: Any, dtype: DType) -> Expr:
    """Floats round to nearest, and integers wrap."""
    if dtype.kind in ("int", "uint"):
        value = np.uint64(int(value) % 2**64)
    with np.errstate(all="ignore"):
        return Expr("constant", dtype, detail=np.asarray(value).astype(dtype.numpy)[()])


def node(op: str, dtype: DType, *args: Expr, detail: Any = None) -> Expr:
    result = Expr(op, dtype, args, detail)
    if all(arg.op == "constant" for arg in args):
        return Expr("constant", dtype, detail=evaluate(result, ())[()])
    return result


def _typed(terms: Sequence[Term], dtype: DType | None = None) -> list[Expr]:
    dtype = dtype or next(term.dtype for term in terms if isinstance(term, Expr))
    typed = [term if isinstance(term, Expr) else constant(term, dtype) for term in terms]
    assert all(term.dtype is dtype for term in typed), [term.dtype for term in typed]
    return typed


def _same_type(op: str, *terms: Term) -> Expr:
    args = _typed(terms)
    return node(op, args[0].dtype, *args)


maximum = functools.partial(_same_type, "max")
minimum = functools.partial(_same_type, "min")
exp = functools.partial(_same_type, "exp")
ln = functools.partial(_same_type, "ln")
sqrt = functools.partial(_same_type, "sqrt")
relu = functools.partial(_same_type, "relu")
leaky_relu = functools.partial(_same_type, "leaky_relu")
fused_multiply_add = functools.partial(_same_type, "fma")
"""Only for registers."""


def in_float32(maths: Callable[..., Expr]) -> Callable[..., Expr]:
    """Wrap `maths` to compute in float32 and round the result once."""

    @functools.wraps(maths)
    def widened(*operands: Any, **attributes: Any) -> Expr:
        wide = (operand.to(dtypes.FLOAT32) if isinstance(operand, Expr) else operand for operand in operands)
        return maths(*wide, **attributes).to(operands[0].dtype)

    return widened


def clip(x: Expr, low: Term, high: Term) -> Expr:
    return minimum(maximum(x, low), high)


def round_to_integral(x: Expr, mode: str) -> Expr:
    """Round to an integral float by RINT, FLOOR, CEIL or TRUNC. A zero result is +0."""
    return node("whole", x.dtype, x, detail=mode)


def with_sign_of(x: Expr, other: Expr) -> Expr:
    """Set the sign bit of `x` where `other` is negative. `x` must not be negative elsewhere."""
    return x | other.masked(1 << other.dtype.bits - 1)


def compare(mode: str, a: Term, b: Term) -> Expr:
    return node("compare", dtypes.BOOL, *_typed((a, b)), detail=mode)


def where(condition: Expr, yes: Term, no: Term, dtype: DType | None = None) -> Expr:
    """`dtype` is needed if both choices are Python numbers."""
    choices = _typed((yes, no), dtype)
    if condition.number is not None:
        return choices[0 if condition.number else 1]
    return Expr("select", choices[0].dtype, (condition, *choices))


def topological_order(root: Expr) -> list[Expr]:
    """Return `root` and its dependencies in topological order."""
    found: dict[Expr, None] = {}

    def visit(value: Expr) -> None:
        if value not in found:
            # Constants go last, so that their tiles are live only briefly.
            for arg in sorted(value.args, key=lambda arg: arg.op == "constant"):
                visit(arg)
            found[value] = None

    visit(root)
    return list(found)


def evaluate(root: Expr, inputs: Sequence[Array]) -> Array:
    """Evaluate on the host: for constants, and for dtypes with no published instructions."""
    values: dict[Expr, Array] = {}
    with np.errstate(all="ignore"):
        for value in topological_order(root):
            if value.op == "input":
                values[value] = inputs[value.detail].view(value.dtype.numpy)
            elif value.op == "constant":
                values[value] = np.asarray(value.detail)
            else:
                args = [values[arg] for arg in value.args]
                values[value] = numpy_semantics.compute(value.op, value.dtype, value.detail, args)
    return values[root]
