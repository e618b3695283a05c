"""Bitwise and logical routines, tests of floats, and selection. All but `xor` are only for the 950."""

from __future__ import annotations

import math
import operator
from typing import Any, Protocol

from ascend_sim import dtypes
from ascend_sim.dtypes import BOOL, UINT8, UNSIGNED_OF_BITS, DType, dtype_of
from ascend_sim.isa.scalars import Scalar
from ascend_sim.launch._arguments import whole
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import require, routine
from ascend_sim.library._formulas import expressions
from ascend_sim.library._formulas.expressions import Expr, constant
from ascend_sim.library._math.definitions import Binary, Unary, binary, named, unary
from ascend_sim.library._math.running import Maths, Single, run, same_dtype, typed_scalar

__all__ = [
    "bitwise_and", "bitwise_not", "bitwise_or", "bitwise_xor", "is_finite", "is_inf", "is_nan", "logical_and",
    "logical_ands", "logical_not", "logical_or", "logical_ors", "logical_xor", "where", "xor",
]  # fmt: skip

_Local = LocalTensor
_INTEGERS, _BOOLS = {"950": "ints"}, {"950": "bool"}
_ANY = {"950": "bool ints float16 bfloat16 float32"}

xor = binary("xor", operator.xor, "dst = a ^ b.", {"310B 310P A2 950": "int16 uint16"})
bitwise_and = binary("bitwise_and", operator.and_, "dst = a & b.", _INTEGERS)
bitwise_or = binary("bitwise_or", operator.or_, "dst = a | b.", _INTEGERS)
bitwise_xor = binary("bitwise_xor", operator.xor, "dst = a ^ b.", _INTEGERS)
bitwise_not = unary("bitwise_not", lambda x: x ^ constant(-1, x.dtype), "dst = ~src.", _INTEGERS)


def _lane(dtype: DType) -> DType:
    return UNSIGNED_OF_BITS[min(dtype.bits, 32)]


def _truth(x: Expr, of_zero: int = 0) -> Expr:
    return expressions.where(x.equals(0), of_zero, 1 - of_zero, _lane(x.dtype))


def _of_truths(combine: Maths) -> Maths:
    """A third operand is the high word of the second, a single 64-bit element."""

    def maths(a: Expr, b: Expr, *high: Expr) -> Expr:
        result: Expr = combine(_truth(a), _truth(b | high[0] if high else b))
        return result.to(UINT8)

    return maths


def _logical(name: str, combine: Maths, doc: str) -> Binary:
    maths = _of_truths(combine)

    def call(dst: _Local, a: _Local, b: _Local, count: int | None = None) -> None:
        require(_ANY, same_dtype(a, b), "the sources")
        run(maths, (dst,), (a, b), count)

    return named(call, name, doc, _BOOLS)


class _WithScalar(Protocol):
    def __call__(
        self, dst: _Local, a: _Local | Scalar, b: _Local | Scalar, count: int | None = None, *,
        scalar_tensor_index: int = 1,
    ) -> None: ...  # fmt: skip


def _logical_with_scalar(name: str, combine: Maths, doc: str) -> _WithScalar:
    maths = _of_truths(combine)

    def call(dst: _Local, a: Any, b: Any, count: int | None = None, *, scalar_tensor_index: int = 1) -> None:
        is_first = whole(scalar_tensor_index, "scalar_tensor_index", 1) == 0 and isinstance(b, LocalTensor)
        vector, scalar = (b, a) if is_first or not isinstance(a, LocalTensor) else (a, b)
        dtype = same_dtype(vector, scalar)
        require(_ANY, dtype, "the sources")
        if not isinstance(scalar, LocalTensor):
            others = [typed_scalar(bool(scalar), dtype)]
        elif dtype.bits > 32:
            others = [Single(scalar.view(dtypes.UINT32)[word:]) for word in range(2)]
        else:
            others = [Single(scalar)]
        run(maths, (dst,), (vector, *others), count)

    return named(call, name, f"{doc} Of two tensors, `scalar_tensor_index` gives only its first element.", _BOOLS)


logical_and = _logical("logical_and", operator.and_, "Whether both are not 0.")
logical_or = _logical("logical_or", operator.or_, "Whether either is not 0.")
logical_xor = _logical("logical_xor", operator.xor, "Whether exactly one is not 0.")
logical_ands = _logical_with_scalar("logical_ands", operator.and_, "`logical_and` with a scalar.")
logical_ors = _logical_with_scalar("logical_ors", operator.or_, "`logical_or` with a scalar.")


def _is_zero(x: Expr) -> Expr:
    return _truth(x, of_zero=1).to(UINT8)


@routine(_BOOLS)
def logical_not(dst: _Local, src: _Local, count: int | None = None) -> None:
    """Whether `src` is 0."""
    require(_ANY, src, "the source")
    run(_is_zero, (dst,), (src,), count)


def _test(name: str, condition: Maths, holds: int, doc: str, sources: str) -> Unary:
    def maths(x: Expr, as_bool: bool) -> Expr:
        result = expressions.where(condition(x), holds, 1 - holds, _lane(x.dtype) if as_bool else x.dtype)
        return result.to(UINT8) if as_bool else result

    def call(dst: _Local, src: _Local, count: int | None = None, scratch: _Local | None = None) -> None:
        require({"950": f"bool {dtype_of(src)}"}, dst, "the destination")
        run(maths, (dst,), (src,), count, dtype_of(dst) is BOOL)

    return named(call, name, f"{doc} `dst` is bool, or has the type of `src`.", {"950": sources}, of="src")


def _magnitude(x: Expr) -> Expr:
    return x.masked(2 ** (x.dtype.bits - 1) - 1)


is_nan = _test("is_nan", lambda x: x.equals(x), 0, "Whether `src` is NaN.", "float16 float32")
is_inf = _test("is_inf", lambda x: _magnitude(x).equals(math.inf), 1, "Whether `src` is infinite.", "float16 float32")
is_finite = _test(
    "is_finite", lambda x: _magnitude(x) < math.inf, 1, "Whether `src` is finite.", "float16 bfloat16 float32"
)


def _where(condition: Expr, a: Expr, b: Expr) -> Expr:
    return expressions.where(condition.to(_lane(a.dtype)) > 0, a, b)


@routine(_ANY)
def where(dst: _Local, a: _Local | Scalar, b: _Local | Scalar, condition: _Local, count: int | None = None) -> None:
    """`a` where the bool `condition` holds, and `b` elsewhere. Each is a tensor or a scalar."""
    dtype = same_dtype(dst, a, b)
    require(_BOOLS, condition, "the condition")
    run(_where, (dst,), (condition, typed_scalar(a, dtype), typed_scalar(b, dtype)), count)
