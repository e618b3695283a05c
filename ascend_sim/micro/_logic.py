"""Bitwise logic, shifts, comparison and selection. Logic and selection also work on predicates."""

from __future__ import annotations

from typing import TypeVar

from ascend_sim import dtypes
from ascend_sim.dtypes import dtype_of
from ascend_sim.isa.enums import CmpMode, parse
from ascend_sim.isa.instructions import OPCODES, PAIR
from ascend_sim.isa.scalars import Bits, Scalar, to_bits
from ascend_sim.micro._calls import Merge, alike, lanewise, merge_flag, on_masks, typed, with_scalar
from ascend_sim.micro._registers import MaskReg, RegTensor, in_function, integer, number, set_lane_bytes

__all__ = [
    "and_",
    "compare",
    "compares",
    "not_",
    "or_",
    "select",
    "shift_left",
    "shift_lefts",
    "shift_right",
    "shift_rights",
    "xor",
]

_Either = TypeVar("_Either", RegTensor, MaskReg)


def _bitwise(name: str, dst: _Either, *sources: _Either, mask: MaskReg, mode: Merge = "ZEROING") -> None:
    if isinstance(dst, MaskReg):
        block = in_function()
        number(block, mask, MaskReg)
        if merge_flag(block, mode):
            raise block.misuse("predicate logic has no MERGING; use micro.select", "merge-mode")
        on_masks(f"mask_{name}", dst, *sources, mask=mask)
    else:
        lanewise(name, dst, *sources, mask=mask, mode=mode)


def and_(dst: _Either, a: _Either, b: _Either, mask: MaskReg, mode: Merge = "ZEROING") -> None:
    """dst = a & b."""
    _bitwise("and", dst, a, b, mask=mask, mode=mode)


def or_(dst: _Either, a: _Either, b: _Either, mask: MaskReg, mode: Merge = "ZEROING") -> None:
    """dst = a | b."""
    _bitwise("or", dst, a, b, mask=mask, mode=mode)


def xor(dst: _Either, a: _Either, b: _Either, mask: MaskReg, mode: Merge = "ZEROING") -> None:
    """dst = a ^ b."""
    _bitwise("xor", dst, a, b, mask=mask, mode=mode)


def not_(dst: _Either, src: _Either, mask: MaskReg, mode: Merge = "ZEROING") -> None:
    """dst = ~src."""
    _bitwise("not", dst, src, mask=mask, mode=mode)


def select(dst: _Either, a: _Either, b: _Either, mask: MaskReg) -> None:
    """`a` where the mask is active, and `b` elsewhere."""
    _bitwise("select", dst, a, b, mask=mask)


def _shift(name: str, dst: RegTensor, src: RegTensor, amounts: RegTensor, mask: MaskReg, mode: Merge) -> None:
    block = in_function()
    number(block, dst, RegTensor)
    if dtype_of(dst).kind in ("int", "uint"):
        typed(block, "the shift amounts", amounts, dtypes.of(f"int{dtype_of(dst).bits}"))
        amounts = amounts.view(dtype_of(dst))
    lanewise(name, dst, src, amounts, mask=mask, mode=mode)


def shift_left(dst: RegTensor, src: RegTensor, amounts: RegTensor, mask: MaskReg, mode: Merge = "ZEROING") -> None:
    """Shift by signed amounts as wide as the lanes. The width or more gives 0; a negative amount goes right."""
    _shift("shift_left", dst, src, amounts, mask, mode)


def shift_right(dst: RegTensor, src: RegTensor, amounts: RegTensor, mask: MaskReg, mode: Merge = "ZEROING") -> None:
    """Like `shift_left`, to the right. Signed lanes keep their sign."""
    _shift("shift_right", dst, src, amounts, mask, mode)


def _amount(dst: RegTensor, amount: int) -> Bits:
    """A shift amount is signed even for unsigned lanes. It is clamped to a byte: all amounts beyond 64 act alike."""
    number(in_function(), dst, RegTensor)
    return Bits(to_bits(max(-127, min(integer("a shift amount", amount), 127)), dtype_of(dst)))


def shift_lefts(dst: RegTensor, src: RegTensor, amount: int, mask: MaskReg, mode: Merge = "ZEROING") -> None:
    """`shift_left` by one amount."""
    with_scalar("shift_lefts", dst, src, _amount(dst, amount), mask, mode)


def shift_rights(dst: RegTensor, src: RegTensor, amount: int, mask: MaskReg, mode: Merge = "ZEROING") -> None:
    """`shift_right` by one amount."""
    with_scalar("shift_rights", dst, src, _amount(dst, amount), mask, mode)


def _compare(
    name: str, dst: MaskReg, sources: tuple[RegTensor, ...], mask: MaskReg, mode: CmpMode | str, scalar: Scalar
) -> None:
    block = in_function()
    registers = number(block, dst, MaskReg), *alike(block, name, *sources)
    dtype = dtype_of(sources[0])
    block.register(
        OPCODES[f"{name}.{parse(CmpMode, mode).name}"], dtype.code, *registers, mask=number(block, mask, MaskReg),
        scalar=block.scalar(scalar, dtype),
    )  # fmt: skip
    set_lane_bytes(dst, max(dtype.bits // (16 if registers[1] & PAIR else 8), 1))


def compare(dst: MaskReg, a: RegTensor, b: RegTensor, mask: MaskReg, mode: CmpMode | str = "EQ") -> None:
    """Activate the lanes where `a mode b` holds: EQ, NE, LT, LE, GT or GE. Only NE holds for a NaN."""
    _compare("compare", dst, (a, b), mask, mode, 0)


def compares(dst: MaskReg, src: RegTensor, scalar: Scalar, mask: MaskReg, mode: CmpMode | str = "EQ") -> None:
    """`compare` against a scalar."""
    _compare("compares", dst, (src,), mask, mode, scalar)
