"""Hand-written arithmetic. Inactive lanes become 0, or with `mode="MERGING"` keep their values, if the chip has it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ascend_sim import dtypes
from ascend_sim.dtypes import dtype_of
from ascend_sim.isa.enums import RegLayout, parse
from ascend_sim.isa.instructions import OPCODES, RECORDS
from ascend_sim.isa.scalars import Scalar
from ascend_sim.micro._calls import Merge, alike, lanewise, merge_flag, typed
from ascend_sim.micro._derived import CALLS, Algo, Elementary, algo_flag
from ascend_sim.micro._registers import MaskReg, RegTensor, in_function, number, set_lane_bytes

__all__ = [
    "Algo",
    "abs",
    "add",
    "add_c",
    "add_carry_out",
    "div",
    "exp_sub",
    "log",
    "mull",
    "muls_cast",
    "sub",
    "sub_c",
    "sub_carry_out",
]


def _add_or_sub(name: str) -> Callable[..., None]:
    def call(dst: Any, a: RegTensor, b: RegTensor, mask: Any, mode: Any = "ZEROING") -> None:
        if isinstance(dst, MaskReg):
            _with_carry(f"{name}_carry_out", dst, a, b, mask, mode)
        else:
            lanewise(name, dst, a, b, mask=mask, mode=mode)

    call.__doc__ = f"{RECORDS[name].doc} As in C++, {name}(carry, dst, a, b, mask) is `{name}_carry_out`."
    return call


add = _add_or_sub("add")
sub = _add_or_sub("sub")
log: Elementary = CALLS["ln"]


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
    lanewise("div", dst, a, b, mask=mask, mode=mode, flags=algo_flag("div", dst, algo))


def abs(dst: RegTensor, src: RegTensor, mask: MaskReg, mode: Merge = "ZEROING") -> None:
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
    set_lane_bytes(carry, 4)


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
