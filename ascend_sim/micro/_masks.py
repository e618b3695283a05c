"""Creates predicates. Logic and rearrangement of predicates are with the vector calls of the same names."""

from __future__ import annotations

import enum

from ascend_sim import dtypes
from ascend_sim.dtypes import DType, DTypeLike, dtype_of
from ascend_sim.isa.enums import parse
from ascend_sim.isa.instructions import OPCODES, REGISTER_BYTES
from ascend_sim.micro._registers import MaskReg, RegTensor, in_function, integer, new_mask, number, number_of, word_type

__all__ = ["MaskPattern", "create_mask", "mask_gen_with_reg_tensor", "move_mask", "update_mask"]

_ALL_LANES = 2**31 - 1


class MaskPattern(enum.Enum):
    """The lanes that `create_mask` activates, as (count, stride). A count of -n means 1/n of the lanes."""

    ALL = (_ALL_LANES, 1)
    ALLF = (0, 1)
    VL1 = (1, 1)
    VL2 = (2, 1)
    VL3 = (3, 1)
    VL4 = (4, 1)
    VL8 = (8, 1)
    VL16 = (16, 1)
    VL32 = (32, 1)
    VL64 = (64, 1)
    VL128 = (128, 1)
    M3 = (_ALL_LANES, 3)
    M4 = (_ALL_LANES, 4)
    H = (-2, 1)
    Q = (-4, 1)


def _first_lanes(dtype: DType, count: int, every: int = 1) -> MaskReg:
    block = in_function()
    mask = new_mask(block, dtype)
    block.register(OPCODES["create_mask"], dtype.code, number_of(mask), count=count, scalar=every)
    return mask


def create_mask(dtype: DTypeLike, pattern: MaskPattern | str = "ALL", registers: int = 1) -> MaskReg:
    """A predicate for lanes of `dtype`: ALL, ALLF (none), VLn (the first n), M3, M4, H (half) or Q (quarter)."""
    lane = word_type(dtypes.of(dtype), registers)
    count, every = parse(MaskPattern, pattern).value
    return _first_lanes(lane, count if count >= 0 else 8 * REGISTER_BYTES // max(lane.bits, 8) // -count, every)


def update_mask(dtype: DTypeLike, count: int, registers: int = 1) -> MaskReg:
    """A predicate for the first `count` lanes of `dtype`; none if `count` is not positive. `count` is left alone."""
    return _first_lanes(word_type(dtypes.of(dtype), registers), max(0, min(integer("a count", count), _ALL_LANES)))


def move_mask(dtype: DTypeLike) -> MaskReg:
    """The sticky mask of the tensor-level calls, as a predicate for 16- or 32-bit lanes."""
    block, lane = in_function(), dtypes.of(dtype)
    if lane.bits not in (16, 32):
        raise block.misuse(f"move_mask is for 16- and 32-bit lanes, not {lane}", "unsupported")
    mask = new_mask(block, lane)
    block.register(OPCODES["move_mask"], lane.code, number_of(mask))
    return mask


def mask_gen_with_reg_tensor(dst: MaskReg, src: RegTensor, part: int = 0, dtype: DTypeLike | None = None) -> None:
    """A predicate for lanes of `dtype` (by default `src`'s) from the `part`-th run of packed bits in `src`."""
    block = in_function()
    registers = number(block, dst, MaskReg), number(block, src, RegTensor)
    lane = dtype_of(src) if dtype is None else dtypes.of(dtype)
    if len(src.reg) == 2:
        raise block.misuse("mask_gen_with_reg_tensor takes no two-register type", "unsupported")
    part = max(-1, min(integer("part", part), REGISTER_BYTES))
    block.register(OPCODES["mask_gen_with_reg_tensor"], lane.code, *registers, part=part)
