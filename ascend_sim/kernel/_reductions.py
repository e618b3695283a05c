"""Reductions: over a whole tensor, over each repeat, over each block and over each pair.

Sums add neighbours as a binary tree. Ties in a maximum or minimum go to the lowest index, which is stored as raw
integer bits in an element of the same width.
"""

from __future__ import annotations

import enum
from typing import Protocol, TypedDict, Unpack

from ascend_sim.core.block import current_block
from ascend_sim.core.modes import parse
from ascend_sim.core.tensors import LocalTensor
from ascend_sim.kernel._repeats import Mask, Repeats, issue, same_type


class ReduceOrder(enum.Enum):
    ORDER_VALUE_INDEX = 0
    ORDER_INDEX_VALUE = 1
    ORDER_ONLY_VALUE = 2
    ORDER_ONLY_INDEX = 3


class Strided(TypedDict, total=False):
    """The keywords of a reduction's mask form. `dst_rep_stride` counts one repeat's results; the others, blocks."""

    mask: Mask | None
    repeat: int | None
    dst_rep_stride: int
    src_blk_stride: int
    src_rep_stride: int


class _Partial(Protocol):
    def __call__(
        self, dst: LocalTensor, src: LocalTensor, count: int | None = ..., **strided: Unpack[Strided]
    ) -> None: ...


def _reduce(
    name: str, dst: LocalTensor, src: LocalTensor, count: int | None, strided: Strided,
    order: ReduceOrder | str = ReduceOrder.ORDER_ONLY_VALUE, *, total: bool = False,
) -> None:  # fmt: skip
    block = current_block()
    same_type(block, name.partition(".")[0], dst, src)
    if unknown := strided.keys() - Strided.__annotations__.keys():
        raise block.misuse(f"a reduction has no keyword {min(unknown)}; it has {', '.join(Strided.__annotations__)}")
    repeats: Repeats = {"mask": strided.get("mask"), "repeat": strided.get("repeat")} if strided else {}
    strides = (None, strided.get("dst_rep_stride")), (strided.get("src_blk_stride"), strided.get("src_rep_stride"))
    issue(
        block,
        name,
        src._type.code,
        (dst, src),
        count,
        repeats,
        strides,
        args=(0, 0, parse(ReduceOrder, order).value, total),
    )


def _total(
    kind: str, dst: LocalTensor, src: LocalTensor, work: LocalTensor, count: int | None, strided: Strided, index: bool
) -> None:
    current_block().operand(work, LocalTensor)
    _reduce(f"reduce.{kind}", dst, src, count, strided, "VALUE_INDEX" if index else "ONLY_VALUE", total=True)


def reduce_sum(
    dst: LocalTensor, src: LocalTensor, work: LocalTensor, count: int | None = None, **strided: Unpack[Strided]
) -> None:
    """dst[0] = the sum. `work` is the chip's scratch space. An A2's count form adds the repeats' sums in sequence."""
    _total("SUM", dst, src, work, count, strided, False)


def reduce_max(
    dst: LocalTensor, src: LocalTensor, work: LocalTensor, count: int | None = None, cal_index: bool = False,
    **strided: Unpack[Strided],
) -> None:  # fmt: skip
    """dst[0] = the largest element; with `cal_index`, dst[1] = its index."""
    _total("MAX", dst, src, work, count, strided, cal_index)


def reduce_min(
    dst: LocalTensor, src: LocalTensor, work: LocalTensor, count: int | None = None, cal_index: bool = False,
    **strided: Unpack[Strided],
) -> None:  # fmt: skip
    """dst[0] = the smallest element; with `cal_index`, dst[1] = its index."""
    _total("MIN", dst, src, work, count, strided, cal_index)


def whole_reduce_max(
    dst: LocalTensor, src: LocalTensor, count: int | None = None, order: ReduceOrder | str = "ORDER_VALUE_INDEX",
    **strided: Unpack[Strided],
) -> None:  # fmt: skip
    """The largest element of each repeat, and its index within the repeat, as `order` says."""
    _reduce("reduce.MAX", dst, src, count, strided, order)


def whole_reduce_min(
    dst: LocalTensor, src: LocalTensor, count: int | None = None, order: ReduceOrder | str = "ORDER_VALUE_INDEX",
    **strided: Unpack[Strided],
) -> None:  # fmt: skip
    """The smallest element of each repeat, and its index within the repeat, as `order` says."""
    _reduce("reduce.MIN", dst, src, count, strided, order)


def _partial(public_name: str, name: str, doc: str) -> _Partial:
    def call(dst: LocalTensor, src: LocalTensor, count: int | None = None, **strided: Unpack[Strided]) -> None:
        _reduce(name, dst, src, count, strided)

    call.__name__ = call.__qualname__ = public_name
    call.__doc__ = doc
    return call


whole_reduce_sum = _partial("whole_reduce_sum", "reduce.SUM", "The sum of each repeat.")
block_reduce_sum = _partial("block_reduce_sum", "reduce_data_block.SUM", "The sum of each block.")
block_reduce_max = _partial("block_reduce_max", "reduce_data_block.MAX", "The largest element of each block.")
block_reduce_min = _partial("block_reduce_min", "reduce_data_block.MIN", "The smallest element of each block.")
pair_reduce_sum = _partial("pair_reduce_sum", "pair_reduce_elem", "The sum of each pair of neighbours.")
