"""Arange, which is also called ArithProgression."""

from __future__ import annotations

from typing import Any

import numpy as np

from ascend_sim import micro
from ascend_sim.chips import Chip
from ascend_sim.dtypes import DType, dtype_of
from ascend_sim.integers import ceil_div, pieces, round_up
from ascend_sim.isa import scalars
from ascend_sim.isa.scalars import Bits, Scalar
from ascend_sim.launch.block import current_block
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import TmpSize, has_registers, helper, ordered, routine, vector_loop
from ascend_sim.library._tiles import elements
from ascend_sim.library._tiles.grids import per_block, per_repeat

__all__ = ["arange", "get_arange_max_min_tmp_size"]


def _term(dtype: DType, first: Any, step: Any, index: int) -> Bits:
    """`first + step * index` as the scalar unit has it: integers wrap, and floats are computed in float32."""
    if dtype.kind != "float":
        return Bits(scalars.to_bits(int(first) + int(step) * index, dtype))
    with np.errstate(all="ignore"):
        return Bits(scalars.to_bits(np.float32(first) + np.float32(step) * np.float32(index), dtype))


@micro.vector_function
def _in_registers(dst: LocalTensor, first: Bits, step: Bits, leap: Bits, count: int) -> None:
    terms, every, lanes = micro.RegTensor(dst.dtype), micro.create_mask(dst.dtype), per_repeat(dtype_of(dst))
    micro.arange(terms, 0)
    micro.muls(terms, terms, step, every)
    micro.adds(terms, terms, first, every)
    for trip in vector_loop(ceil_div(count, lanes), (dst, lanes)):
        micro.store_align(dst[trip * lanes :], terms, micro.update_mask(dst.dtype, count - trip * lanes))
        micro.adds(terms, terms, leap, every)


@routine({"310P A2": "int16 int32 float16 float32", "950": "int16 int32 int64 float16 float32"})
def arange(dst: LocalTensor, first: Scalar, step: Scalar, count: int) -> None:
    """dst[i] = first + i * step. Later terms are sums of earlier ones, so a float's rounding errors add up.

    Before the 950, the scalar unit writes the first block, and more than a block is rounded up to whole blocks.
    """
    dtype, (count,) = dtype_of(dst), elements.extents((count,), "the count")
    first, step = (scalars.from_bits(current_block().scalar(number, dtype), dtype) for number in (first, step))
    unit, lanes = per_block(dtype), per_repeat(dtype)
    if has_registers():
        _in_registers(dst, _term(dtype, first, 0, 0), _term(dtype, 0, step, 1), _term(dtype, 0, step, lanes), count)
        return
    if count <= unit:
        elements.hand_over("V_S")
    for index in range(min(count, unit)):
        dst.set_value(index, _term(dtype, first, step, index))
    elements.hand_over("S_V")
    for size, end in ((unit, min(count, lanes)), (lanes, count)):
        leap = _term(dtype, 0, step, size)
        for at, length in pieces(round_up(end, unit), size)[1:]:
            ordered.adds(dst[at:], dst[at - size :], leap, length)


@helper
def get_arange_max_min_tmp_size(chip: Chip) -> TmpSize:
    return TmpSize(0, 0)
