"""The two ways to say what a vector call covers, and the sticky mask.

With `count`, a call covers the first `count` elements. Otherwise it runs `repeat` times over 256 bytes of each
operand, at the strides of `params`, on the lanes of `mask`; with no `mask`, on those of the last one that was set.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from ascend_sim.core import isa
from ascend_sim.core.block import Block, current_block
from ascend_sim.core.tensors import LocalTensor

Mask = int | Sequence[int]
"""The first n lanes, or a bit for each lane in two 64-bit words, the low one first."""

_ALL_BITS = 2**64 - 1


@dataclass(frozen=True)
class UnaryRepeatParams:
    """Strides in 32-byte blocks, start to start: between the blocks of a repeat, and between repeats."""

    dst_blk_stride: int = 1
    src_blk_stride: int = 1
    dst_rep_stride: int = 8
    src_rep_stride: int = 8

    def _strides(self) -> tuple[tuple[int, int], ...]:
        return (self.dst_blk_stride, self.dst_rep_stride), (self.src_blk_stride, self.src_rep_stride)


@dataclass(frozen=True)
class BinaryRepeatParams:
    """As `UnaryRepeatParams`, for two sources."""

    dst_blk_stride: int = 1
    src0_blk_stride: int = 1
    src1_blk_stride: int = 1
    dst_rep_stride: int = 8
    src0_rep_stride: int = 8
    src1_rep_stride: int = 8

    def _strides(self) -> tuple[tuple[int, int], ...]:
        return (
            (self.dst_blk_stride, self.dst_rep_stride),
            (self.src0_blk_stride, self.src0_rep_stride),
            (self.src1_blk_stride, self.src1_rep_stride),
        )


class Repeats(TypedDict, total=False):
    """The keywords of the mask form."""

    mask: Mask | None
    repeat: int | None
    params: UnaryRepeatParams | BinaryRepeatParams | None


def set_vector_mask(mask: Mask) -> None:
    """Set the sticky mask. In counter mode it is the number of elements."""
    block = current_block()
    if not isinstance(mask, Sequence):
        if not hasattr(mask, "__index__") or mask < 0:
            raise block.misuse(f"a mask is a number of lanes or two 64-bit words, not {mask!r}", "out-of-range")
        block.command("set_vector_mask", count=mask)
    elif len(mask) == 2 and all(hasattr(word, "__index__") and 0 <= word <= _ALL_BITS for word in mask):
        block.command("set_vector_mask", count=-1, args=tuple((int(word) ^ 2**63) - 2**63 for word in mask))
    else:
        raise block.misuse(f"a bit mask is two 64-bit words, the low one first, not {mask!r}", "out-of-range")


def reset_mask() -> None:
    """Activate every lane of the sticky mask."""
    set_vector_mask((_ALL_BITS, _ALL_BITS))


def set_mask_count() -> None:
    """Counter mode: the sticky mask is a number of elements, and `repeat` is ignored."""
    current_block().command("set_mask_mode", args=(True,))


def set_mask_norm() -> None:
    """Normal mode: the sticky mask picks the lanes of every repeat."""
    current_block().command("set_mask_mode", args=(False,))


def same_type(block: Block, name: str, *tensors: LocalTensor) -> None:
    first = block.operand(tensors[0], LocalTensor)._type
    for tensor in tensors[1:]:
        if block.operand(tensor, LocalTensor)._type is not first:
            shown = ", ".join(str(block.operand(each, LocalTensor)._type) for each in tensors)
            raise block.misuse(
                f"the tensors of {name} must have one dtype, but they are {shown}; use kernel.cast or view"
            )


def issue(
    block: Block, name: str, dtype: int, memory: tuple[LocalTensor | None, ...], count: int | None, repeats: Repeats,
    strides: tuple[tuple[int | None, int | None], ...] = (), **fields: Any,
) -> None:  # fmt: skip
    """Issue one instruction in whichever form the caller used."""
    if count is not None and not repeats:
        block.tensor(isa.OPCODES[name], dtype, memory, count=count, flags=isa.COUNTED, **fields)
        return
    mask, repeat, params = repeats.get("mask"), repeats.get("repeat"), repeats.get("params")
    if count is not None or repeat is None or repeats.keys() - Repeats.__annotations__.keys():
        raise block.misuse(
            f"give {name.partition('.')[0]} either a count, or repeat= with an optional mask= and params="
        )
    if params is not None:
        wanted = BinaryRepeatParams if len(memory) > 2 else UnaryRepeatParams
        if not isinstance(params, wanted):
            raise block.misuse(f"the params of {name.partition('.')[0]} are {wanted.__name__}, not {params!r}")
        strides = params._strides()
    if mask is not None:
        set_vector_mask(mask)
    block.tensor(isa.OPCODES[name], dtype, memory, count=repeat, flags=0, strides=strides, **fields)
