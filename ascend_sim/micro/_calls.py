"""Checks and issues the common shapes of register instruction."""

from __future__ import annotations

from typing import Any

from ascend_sim import dtypes
from ascend_sim.dtypes import DType, dtype_of
from ascend_sim.isa.enums import MaskMergeMode, parse
from ascend_sim.isa.instructions import MERGING, OPCODES, PAIR
from ascend_sim.isa.scalars import Scalar
from ascend_sim.launch.block import Block
from ascend_sim.micro._registers import MaskReg, RegTensor, in_function, lane_bytes, number, number_of, set_lane_bytes

Merge = MaskMergeMode | str


def merge_flag(block: Block, mode: Merge) -> int:
    parsed = parse(MaskMergeMode, mode)
    if parsed is MaskMergeMode.UNKNOWN:
        raise block.misuse("the merge mode cannot be UNKNOWN; use ZEROING or MERGING", "unsupported")
    return MERGING if parsed is MaskMergeMode.MERGING else 0


def warn(block: Block, kind: str, message: str) -> None:
    """Issue a warning. Recording stops first, since a replayed recording would not warn again."""
    block.catch_up()
    block.warn(kind, message)


def alike(block: Block, name: str, *registers: RegTensor) -> list[int]:
    """Check that the registers have one type, and return their numbers."""
    numbers = [number(block, register, RegTensor) for register in registers]
    dtype, first = dtype_of(registers[0]), numbers[0]
    for register in registers[1:]:
        if dtype_of(register) is not dtype or (number_of(register) ^ first) & PAIR:
            shown = ", ".join(f"{dtype_of(r)}{' (2 registers)' if number_of(r) & PAIR else ''}" for r in registers)
            raise block.misuse(
                f"the registers of {name} must have one type, but they are {shown}; use micro.cast or view"
            )
    return numbers


def typed(block: Block, role: str, register: RegTensor, *allowed: DType) -> int:
    """Check that the register has an allowed type, and return its number."""
    found = number(block, register, RegTensor)
    if dtype_of(register) not in allowed:
        raise block.misuse(f"{role} must be {' or '.join(map(str, allowed))}, not {dtype_of(register)}")
    return found


def lanewise(
    name: str,
    dst: RegTensor,
    *sources: RegTensor,
    mask: MaskReg,
    mode: Merge = "ZEROING",
    flags: int = 0,
    **fields: Any,
) -> None:
    """Issue an instruction whose sources have the type of `dst`, under a mask."""
    block = in_function()
    numbers = alike(block, name, dst, *sources)
    flags |= merge_flag(block, mode)
    block.register(
        OPCODES[name], dtype_of(dst).code, *numbers, mask=number(block, mask, MaskReg), flags=flags, **fields
    )


def with_scalar(name: str, dst: RegTensor, src: RegTensor, scalar: Scalar, mask: MaskReg, mode: Merge) -> None:
    block = in_function()
    number(block, dst, RegTensor)
    lanewise(name, dst, src, mask=mask, mode=mode, scalar=block.scalar(scalar, dtype_of(dst)))


def on_masks(name: str, dst: MaskReg, *sources: Any, mask: Any = None, **fields: Any) -> None:
    """Issue the predicate form of a call, over all 256 bits."""
    block = in_function()
    numbers = [number(block, operand, MaskReg) for operand in (dst, *sources)]
    governing = 0 if mask is None else number(block, mask, MaskReg)
    set_lane_bytes(dst, min(map(lane_bytes, sources)))
    block.register(OPCODES[name], dtypes.UINT8.code, *numbers, mask=governing, **fields)
