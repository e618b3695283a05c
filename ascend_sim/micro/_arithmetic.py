"""Arithmetic. Inactive lanes become 0; `mode="MERGING"`, where the chip has it, leaves them as they were."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from ascend_sim import dtypes
from ascend_sim.dtypes import dtype_of
from ascend_sim.isa.enums import RegLayout, parse
from ascend_sim.isa.instructions import KEEP_SUBNORMALS, OPCODES
from ascend_sim.isa.scalars import Scalar
from ascend_sim.micro._calls import Merge, alike, lanewise, merge_flag, typed, with_scalar
from ascend_sim.micro._registers import MaskReg, RegTensor, in_function, number

_F = TypeVar("_F", bound=Callable[..., None])


class Algo(enum.Enum):
    """The variants of Exp, Ln, Sqrt and Div. All are correctly rounded here; FTZ_FALSE ones keep subnormals."""

    INTRINSIC = enum.auto()
    PRECISION_1ULP_FTZ_TRUE = enum.auto()
    PRECISION_1ULP_FTZ_FALSE = enum.auto()
    PRECISION_0ULP_FTZ_TRUE = enum.auto()
    PRECISION_0ULP_FTZ_FALSE = enum.auto()
    DIFF_COMPENSATION = enum.auto()
    FAST_INVERSE = enum.auto()


_ONLY_FOR = {
    Algo.PRECISION_1ULP_FTZ_FALSE: tuple(
        f"{name} of float{bits}" for name in ("exp", "ln", "log2", "log10", "sqrt", "div") for bits in (16, 32)
    ),
    Algo.PRECISION_0ULP_FTZ_TRUE: ("div of float32", "div of complex64"),
    Algo.PRECISION_0ULP_FTZ_FALSE: ("div of float32", "sqrt of float32"),
    Algo.DIFF_COMPENSATION: ("div of float32", "div of float16"),
    Algo.FAST_INVERSE: ("sqrt of float32", "sqrt of float16"),
}


class _Unary(Protocol):
    def __call__(self, dst: RegTensor, src: RegTensor, mask: MaskReg, mode: Merge = ...) -> None: ...


class _Binary(Protocol):
    def __call__(self, dst: RegTensor, a: RegTensor, b: RegTensor, mask: MaskReg, mode: Merge = ...) -> None: ...


class _WithScalar(Protocol):
    def __call__(self, dst: RegTensor, src: RegTensor, scalar: Scalar, mask: MaskReg, mode: Merge = ...) -> None: ...


class _Elementary(Protocol):
    def __call__(
        self, dst: RegTensor, src: RegTensor, mask: MaskReg, mode: Merge = ..., *, algo: Algo | str = ...
    ) -> None: ...


def _named(call: _F, name: str, doc: str) -> _F:
    call.__name__ = call.__qualname__ = name
    call.__doc__ = doc
    return call


def _unary(name: str, doc: str) -> _Unary:
    def call(dst: RegTensor, src: RegTensor, mask: MaskReg, mode: Merge = "ZEROING") -> None:
        lanewise(name, dst, src, mask=mask, mode=mode)

    return _named(call, name, doc)


def _binary(name: str, doc: str) -> _Binary:
    def call(dst: RegTensor, a: RegTensor, b: RegTensor, mask: MaskReg, mode: Merge = "ZEROING") -> None:
        lanewise(name, dst, a, b, mask=mask, mode=mode)

    return _named(call, name, doc)


def _scalar(name: str, doc: str) -> _WithScalar:
    def call(dst: RegTensor, src: RegTensor, scalar: Scalar, mask: MaskReg, mode: Merge = "ZEROING") -> None:
        with_scalar(name, dst, src, scalar, mask, mode)

    return _named(call, name, doc)


def _algo_flag(name: str, dst: RegTensor, algo: Algo | str) -> int:
    block, chosen = in_function(), parse(Algo, algo)
    number(block, dst, RegTensor)
    if chosen in _ONLY_FOR and f"{name} of {dtype_of(dst)}" not in _ONLY_FOR[chosen]:
        raise block.misuse(f"{chosen.name} is only for {', '.join(_ONLY_FOR[chosen])}", "unsupported")
    return KEEP_SUBNORMALS if chosen.name.endswith("FTZ_FALSE") else 0


def _elementary(name: str, doc: str) -> _Elementary:
    def call(
        dst: RegTensor, src: RegTensor, mask: MaskReg, mode: Merge = "ZEROING", *, algo: Algo | str = "INTRINSIC"
    ) -> None:
        lanewise(name, dst, src, mask=mask, mode=mode, flags=_algo_flag(name, dst, algo))

    return _named(call, name, doc + " Subnormal inputs and results count as zero, unless `algo` ends in FTZ_FALSE.")


def _add_or_sub(name: str, doc: str) -> Callable[..., None]:
    def call(dst: Any, a: RegTensor, b: RegTensor, mask: Any, mode: Any = "ZEROING") -> None:
        if isinstance(dst, MaskReg):
            _with_carry(f"{name}_carry_out", dst, a, b, mask, mode)
        else:
            lanewise(name, dst, a, b, mask=mask, mode=mode)

    return _named(call, name, f"{doc} As in C++, {name}(carry, dst, a, b, mask) is `{name}_carry_out`.")


add = _add_or_sub("add", "dst = a + b.")
sub = _add_or_sub("sub", "dst = a - b.")
mul = _binary("mul", "dst = a * b.")
maximum = _binary("max", "The larger of a and b. NaN wins, and -0 is below +0.")
minimum = _binary("min", "The smaller of a and b. NaN wins, and -0 is below +0.")
prelu = _binary("prelu", "a * b where a's sign bit is set, else a.")
abs_sub = _binary("abs_sub", "dst = |a - b|.")
mul_add_dst = _binary("mul_add_dst", "dst = a * b + dst, rounded once.")
mul_dst_add = _binary("mul_dst_add", "dst = dst * a + b, rounded once.")
adds = _scalar("adds", "dst = src + scalar.")
muls = _scalar("muls", "dst = src * scalar.")
maxs = _scalar("maxs", "The larger of src and scalar.")
mins = _scalar("mins", "The smaller of src and scalar.")
leaky_relu = _scalar("leaky_relu", "src * scalar where src's sign bit is set, else src.")
axpy = _scalar("axpy", "dst = src * scalar + dst, rounded once.")
neg = _unary("neg", "dst = -src.")
relu = _unary("relu", "src where it is positive or NaN, else +0.")
exp = _elementary("exp", "dst = e ** src.")
ln = log = _elementary("ln", "The natural logarithm.")
log2 = _elementary("log2", "Ln, times the float nearest to 1 / ln 2.")
log10 = _elementary("log10", "Ln, times the float nearest to 1 / ln 10.")
sqrt = _elementary("sqrt", "The square root.")


def div(
    dst: RegTensor,
    a: RegTensor,
    b: RegTensor,
    mask: MaskReg,
    mode: Merge = "ZEROING",
    *,
    algo: Algo | str = "INTRINSIC",
) -> None:
    """dst = a / b. Integers round toward zero, and give all ones for b = 0. Floats treat subnormals as `exp` does."""
    lanewise("div", dst, a, b, mask=mask, mode=mode, flags=_algo_flag("div", dst, algo))


def absolute(dst: RegTensor, src: RegTensor, mask: MaskReg, mode: Merge = "ZEROING") -> None:
    """dst = |src|. The magnitudes of complex lanes go densely into a register of their real type."""
    block = in_function()
    source = number(block, src, RegTensor)
    if dtype_of(src).kind != "complex":
        lanewise("abs", dst, src, mask=mask, mode=mode)
        return
    real = typed(block, "the magnitude's register", dst, dtypes.COMPLEX_PART[dtype_of(src)])
    governing = number(block, mask, MaskReg)
    block.register(OPCODES["abs"], dtype_of(src).code, real, source, mask=governing, flags=merge_flag(block, mode))


def mull(low: RegTensor, high: RegTensor, a: RegTensor, b: RegTensor, mask: MaskReg) -> None:
    """The two words of the 64-bit product of 32-bit lanes."""
    block = in_function()
    second, first = alike(block, "mull", high, low)
    if first == second:
        raise block.misuse("the two destinations of mull must differ", "overlap")
    lanewise("mull", low, a, b, mask=mask, dst2=second)


def _with_carry(
    name: str, carry: MaskReg, dst: RegTensor, a: RegTensor, b: RegTensor, mask: MaskReg, carry_in: int = 0
) -> None:
    lanewise(name, dst, a, b, mask=mask, dst2=number(in_function(), carry, MaskReg), src2=carry_in)
    carry._width = 4


def add_carry_out(carry: MaskReg, dst: RegTensor, a: RegTensor, b: RegTensor, mask: MaskReg) -> None:
    """dst = a + b, with the carry in a predicate: the vendor's five-operand Add."""
    _with_carry("add_carry_out", carry, dst, a, b, mask)


def sub_carry_out(carry: MaskReg, dst: RegTensor, a: RegTensor, b: RegTensor, mask: MaskReg) -> None:
    """dst = a + ~b + 1, so a carry means no borrow: the vendor's five-operand Sub."""
    _with_carry("sub_carry_out", carry, dst, a, b, mask)


def add_c(carry: MaskReg, dst: RegTensor, a: RegTensor, b: RegTensor, carry_in: MaskReg, mask: MaskReg) -> None:
    """dst = a + b + carry_in."""
    _with_carry("add_c", carry, dst, a, b, mask, number(in_function(), carry_in, MaskReg))


def sub_c(carry: MaskReg, dst: RegTensor, a: RegTensor, b: RegTensor, carry_in: MaskReg, mask: MaskReg) -> None:
    """dst = a + ~b + carry_in. A carry means no borrow."""
    _with_carry("sub_c", carry, dst, a, b, mask, number(in_function(), carry_in, MaskReg))


def exp_sub(dst: RegTensor, a: RegTensor, b: RegTensor, mask: MaskReg, layout: RegLayout | str = "ZERO") -> None:
    """dst = exp(a - b) in float32. `layout` picks the even or the odd lanes of float16 sources."""
    block = in_function()
    registers = typed(block, "exp_sub's result", dst, dtypes.FLOAT32), *alike(block, "exp_sub", a, b)
    part = parse(RegLayout, layout).value
    block.register(OPCODES["exp_sub"], dtype_of(a).code, *registers, mask=number(block, mask, MaskReg), part=part)


def muls_cast(dst: RegTensor, src: RegTensor, scalar: Scalar, mask: MaskReg, layout: RegLayout | str = "ZERO") -> None:
    """float32 src * scalar, narrowed to nearest even into the even or the odd float16 lanes of another register."""
    block = in_function()
    registers = typed(block, "muls_cast's result", dst, dtypes.FLOAT16), number(block, src, RegTensor)
    if registers[0] == registers[1]:
        raise block.misuse("muls_cast cannot write the register that it reads", "overlap")
    block.register(
        OPCODES["muls_cast"], dtype_of(src).code, *registers, mask=number(block, mask, MaskReg),
        scalar=block.scalar(scalar, dtype_of(src)), part=parse(RegLayout, layout).value,
    )  # fmt: skip
