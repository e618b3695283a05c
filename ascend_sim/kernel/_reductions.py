"""Reductions: over a whole tensor, over each repeat, over each block and over each pair.

Sums add neighbours as a binary tree. Ties in a maximum or minimum go to the lowest index, which is stored as raw
integer bits in an element of the same width. With ORDER_ONLY_INDEX, the index of a 16-bit element takes 32 bits.
"""

from __future__ import annotations

import enum
from typing import Any, Protocol

from ascend_sim.dtypes import dtype_of
from ascend_sim.isa.catalogue import call_name
from ascend_sim.isa.enums import parse
from ascend_sim.kernel._repeats import arguments, issue, named_call, same_type
from ascend_sim.launch._arguments import switch
from ascend_sim.launch.block import current_block
from ascend_sim.launch.tensors import LocalTensor

__all__ = [
    "ReduceOrder",
    "block_reduce_max",
    "block_reduce_min",
    "block_reduce_sum",
    "pair_reduce_sum",
    "reduce_max",
    "reduce_min",
    "reduce_sum",
    "whole_reduce_max",
    "whole_reduce_min",
    "whole_reduce_sum",
]


class ReduceOrder(enum.Enum):
    ORDER_VALUE_INDEX = 0
    ORDER_INDEX_VALUE = 1
    ORDER_ONLY_VALUE = 2
    ORDER_ONLY_INDEX = 3


_STRIDES = ("dst_rep_stride", "src_blk_stride", "src_rep_stride")


class _Total(Protocol):
    def __call__(self, dst: LocalTensor, src: LocalTensor, work: LocalTensor, *extent: Any, **named: Any) -> None: ...


class _Partial(Protocol):
    def __call__(self, dst: LocalTensor, src: LocalTensor, *extent: Any, **named: Any) -> None: ...


def _reduce(
    name: str, dst: LocalTensor, src: LocalTensor, extent: dict[str, Any], order: ReduceOrder | str,
    work: LocalTensor | None = None,
) -> None:  # fmt: skip
    """Issue a reduction. With `work`, all the repeats give one result."""
    block = current_block()
    same_type(block, "a reduction", dst, src)
    strides = (None, extent.get("dst_rep_stride")), (extent.get("src_blk_stride"), extent.get("src_rep_stride"))
    args = 0, 0, parse(ReduceOrder, order).value, work is not None
    issue(block, name, dtype_of(src).code, (dst, src, work), extent, strides, args=args)


def _total(kind: str, doc: str, *options: str) -> _Total:
    def call(dst: LocalTensor, src: LocalTensor, work: LocalTensor, *extent: Any, **named: Any) -> None:
        current_block().operand(work, LocalTensor)
        if options and not named and len(extent) == 2 and isinstance(extent[1], int) and extent[1] in (0, 1):
            extent = extent[0], bool(extent[1])  # as in C++, where the mask form has a third argument
        mask_form = ("mask", "repeat", "src_rep_stride", *options)
        found = arguments(call.__name__, extent, named, mask_form, ("count", *options))
        order = "VALUE_INDEX" if switch(found.get("cal_index", False), "cal_index") else "ONLY_VALUE"
        _reduce(f"reduce.{kind.upper()}", dst, src, found, order, work)

    return named_call(call, f"reduce_{kind}", doc)


def _partial(public_name: str, name: str, doc: str, leading: tuple[str, str], *options: str) -> _Partial:
    def call(dst: LocalTensor, src: LocalTensor, *extent: Any, **named: Any) -> None:
        found = arguments(public_name, extent, named, (*leading, *_STRIDES, *options), ("count", *options))
        _reduce(name, dst, src, found, found.get("order", "VALUE_INDEX" if options else "ONLY_VALUE"))

    return named_call(call, public_name, doc)


def _per_repeat(kind: str, doc: str, *options: str) -> _Partial:
    return _partial(f"whole_reduce_{kind}", f"reduce.{kind.upper()}", doc, ("mask", "repeat"), *options)


def _within_repeat(name: str, doc: str) -> _Partial:
    """In these calls the vendor puts the repeat before the mask."""
    return _partial(call_name(name), name, doc, ("repeat", "mask"))


reduce_sum = _total("sum", "dst[0] = the sum. `work` needs room for a result per repeat, and loses what it held there.")
reduce_max = _total("max", "dst[0] = the largest element; with `cal_index`, dst[1] = its index.", "cal_index")
reduce_min = _total("min", "dst[0] = the smallest element; with `cal_index`, dst[1] = its index.", "cal_index")
whole_reduce_sum = _per_repeat("sum", "The sum of each repeat.")
whole_reduce_max = _per_repeat("max", "The largest element of each repeat and its lane, as `order` says.", "order")
whole_reduce_min = _per_repeat("min", "The smallest element of each repeat and its lane, as `order` says.", "order")
block_reduce_sum = _within_repeat("reduce_data_block.SUM", "The sum of each block.")
block_reduce_max = _within_repeat("reduce_data_block.MAX", "The largest element of each block.")
block_reduce_min = _within_repeat("reduce_data_block.MIN", "The smallest element of each block.")
pair_reduce_sum = _within_repeat("pair_reduce_elem", "The sum of each pair of neighbours.")
