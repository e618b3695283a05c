"""Calls that fill and move lanes."""

from __future__ import annotations

import enum
from typing import TypeVar

from ascend_sim import dtypes
from ascend_sim.dtypes import DTypeLike, dtype_of
from ascend_sim.isa.enums import parse
from ascend_sim.isa.instructions import OPCODES, PAIR, WITH_AR
from ascend_sim.isa.scalars import Scalar
from ascend_sim.micro._calls import Merge, alike, lanewise, merge_flag, on_masks, typed, warn
from ascend_sim.micro._logic import shift_rights
from ascend_sim.micro._masks import create_mask
from ascend_sim.micro._registers import MaskReg, RegTensor, in_function, lane_bytes, number, set_lane_bytes

__all__ = [
    "GatherMaskMode",
    "HighLowPart",
    "IndexOrder",
    "arange",
    "de_interleave",
    "duplicate",
    "interleave",
    "move",
    "pack",
    "squeeze",
    "unpack",
    "unsqueeze",
]

_Either = TypeVar("_Either", RegTensor, MaskReg)


class HighLowPart(enum.Enum):
    LOWEST = 0
    HIGHEST = 1


class IndexOrder(enum.Enum):
    INCREASE_ORDER = 0
    DECREASE_ORDER = 1


class GatherMaskMode(enum.Enum):
    NO_STORE_REG = 0
    STORE_REG = WITH_AR


def duplicate(
    dst: RegTensor, value: Scalar | RegTensor, mask: MaskReg | None = None, mode: Merge = "ZEROING",
    pos: HighLowPart | str = "LOWEST",
) -> None:  # fmt: skip
    """Fill the active lanes, or all, with a scalar, or with the lowest or highest lane of a register."""
    block = in_function()
    target, flags = number(block, dst, RegTensor), merge_flag(block, mode)
    governing = 0 if mask is None else number(block, mask, MaskReg)
    if flags and governing and dtype_of(dst).kind == "complex":
        message = "the vendor's header zeroes inactive complex lanes even under MERGING, as is done here"
        warn(block, "mode-ignored", message)
    flags = flags if governing and dtype_of(dst).kind != "complex" else 0
    if isinstance(value, RegTensor):
        name = f"duplicate_lane.{parse(HighLowPart, pos).name}"
        block.register(
            OPCODES[name], dtype_of(dst).code, *alike(block, "duplicate", dst, value), mask=governing, flags=flags
        )
    else:
        scalar = block.scalar(value, dtype_of(dst))
        block.register(OPCODES["duplicate"], dtype_of(dst).code, target, mask=governing, flags=flags, scalar=scalar)


def arange(dst: RegTensor, start: Scalar, order: IndexOrder | str = "INCREASE_ORDER") -> None:
    """dst[i] = start + i, or the same values from the last lane back."""
    block, part = in_function(), parse(IndexOrder, order).value
    target = number(block, dst, RegTensor)
    if part and dtype_of(dst) is dtypes.INT64 and not target & PAIR:
        warn(
            block, "mode-ignored", "the vendor's header ignores DECREASE_ORDER for one-register int64, as is done here"
        )
        part = 0
    block.register(OPCODES["arange"], dtype_of(dst).code, target, scalar=block.scalar(start, dtype_of(dst)), part=part)


def move(dst: _Either, src: _Either, mask: MaskReg | None = None, mode: Merge = "MERGING") -> None:
    """Copy. Under a mask, a vector keeps its inactive lanes, and a predicate clears them."""
    block = in_function()
    if not merge_flag(block, mode):
        raise block.misuse("move has only MERGING; to zero inactive lanes, use micro.select", "merge-mode")
    if isinstance(dst, MaskReg):
        on_masks("mask_move", dst, src, mask=mask)
    elif mask is None:
        registers = alike(block, "move", dst, src)
        block.register(OPCODES["move.ALL"], dtype_of(dst).code, *registers)
    else:
        lanewise("move", dst, src, mask=mask)


def _zip(name: str, dst0: _Either, dst1: _Either, a: _Either, b: _Either, dtype: DTypeLike | None) -> None:
    block = in_function()
    if isinstance(dst0, MaskReg):
        if dtype is None:
            raise block.misuse(f"{name} of predicates needs the dtype of the lanes")
        first, second, *sources = (number(block, operand, MaskReg) for operand in (dst0, dst1, a, b))
        name, lane = f"mask_{name}", dtypes.of(dtype)
        set_lane_bytes(dst0, lane.nbytes(1))
        set_lane_bytes(dst1, lane.nbytes(1))
    else:
        first, second, *sources = alike(block, name, dst0, dst1, a, b)
        lane = dtype_of(dst0)
    if first == second:
        raise block.misuse(f"the two destinations of {name} must differ", "overlap")
    block.register(OPCODES[name], lane.code, first, *sources, dst2=second)


def interleave(dst0: _Either, dst1: _Either, a: _Either, b: _Either, dtype: DTypeLike | None = None) -> None:
    """`dst0` and then `dst1` hold a[0], b[0], a[1], b[1]... Predicates need the `dtype` of their lanes."""
    _zip("interleave", dst0, dst1, a, b, dtype)


def de_interleave(dst0: _Either, dst1: _Either, a: _Either, b: _Either, dtype: DTypeLike | None = None) -> None:
    """Of `a` followed by `b`, `dst0` gets the even lanes and `dst1` the odd ones."""
    _zip("de_interleave", dst0, dst1, a, b, dtype)


def _resize(name: str, dst: _Either, src: _Either, part: HighLowPart | str) -> None:
    block, half = in_function(), parse(HighLowPart, part).value
    if isinstance(dst, MaskReg):
        on_masks(f"mask_{name}", dst, src, part=half)
        set_lane_bytes(dst, max(lane_bytes(dst) // 2, 1) if name == "pack" else min(lane_bytes(dst) * 2, 8))
        return
    registers = number(block, dst, RegTensor), number(block, src, RegTensor)
    bits = dtype_of(src).bits // 2 if name == "pack" else dtype_of(src).bits * 2
    kind = "uint" if name == "pack" else dtype_of(src).kind
    if dtype_of(src).kind in ("int", "uint") and 8 <= bits <= 64:  # the engine refuses the rest
        typed(block, f"the result of {name} of {dtype_of(src)}", dst, dtypes.of(f"{kind}{bits}"))
        if (registers[0] | registers[1]) & PAIR:
            _resize_pair(dst, src)
            return
    block.register(OPCODES[name], dtype_of(src).code, *registers, part=half)


def _resize_pair(dst: RegTensor, src: RegTensor) -> None:
    """Pack or unpack a two-register type. It has as many lanes as the narrow type, so no half is chosen."""
    move(dst.reg[0], src.reg[0].view(dtypes.UINT32))
    if len(dst.reg) == 2:
        low, high = (word.view(dtype_of(src)) for word in dst.reg)
        shift_rights(high, low, 32, create_mask(dtype_of(src)))


def pack(dst: _Either, src: _Either, part: HighLowPart | str = "LOWEST") -> None:
    """The low half of each lane (for a predicate, each even bit), densely, in one half of `dst`. The other is 0."""
    _resize("pack", dst, src, part)


def unpack(dst: _Either, src: _Either, part: HighLowPart | str = "LOWEST") -> None:
    """One half of `src`, each element extended by its own signedness (for a predicate, by a 0 bit)."""
    _resize("unpack", dst, src, part)


def squeeze(dst: RegTensor, src: RegTensor, mask: MaskReg, mode: GatherMaskMode | str = "NO_STORE_REG") -> None:
    """Move the active lanes to the front; the rest is 0. STORE_REG tells the next `store_unalign` how many."""
    lanewise("squeeze", dst, src, mask=mask, flags=parse(GatherMaskMode, mode).value)


def unsqueeze(dst: RegTensor, mask: MaskReg) -> None:
    """dst[i] = the number of active lanes below lane i. It is not the inverse of `squeeze`."""
    lanewise("unsqueeze", dst, mask=mask)
