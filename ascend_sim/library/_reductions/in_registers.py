"""Reduces a dense matrix along either axis in a 950's registers, with no scratch space."""

from __future__ import annotations

import functools

from ascend_sim import micro
from ascend_sim.dtypes import dtype_of
from ascend_sim.integers import ceil_div, pieces
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._tiles import registers
from ascend_sim.library._tiles.combiners import RegisterFold
from ascend_sim.library._tiles.elements import as_bits
from ascend_sim.library._tiles.grids import per_repeat
from ascend_sim.library._tiles.registers import Masks


def _load(src: LocalTensor, width: int, step: int, register: micro.RegTensor, index: int) -> None:
    registers.load(register, src[index * step :], width)


@micro.vector_function
def reduce_rows(dst: LocalTensor, src: LocalTensor, op: str, kind: str, identity: float, rows: int, width: int) -> None:
    """`kind` is that of `micro.reduce`. If it is empty, neighbouring lanes are combined until one is left."""
    dtype = dtype_of(src)
    lanes, masks = per_repeat(dtype), Masks(dtype)
    used, every = masks[min(width, lanes)], masks[lanes]
    fold = RegisterFold(op, dtype, ceil_div(width, lanes), every, masks[width % lanes] if width % lanes else None)
    result, other, padding = (micro.RegTensor(dtype) for _ in range(3))
    if not kind:
        micro.duplicate(padding, identity)
    out, buffer = micro.Pointer(dst), micro.UnalignRegForStore()
    for row in range(rows):
        folded = fold(functools.partial(_load, src[row * width :], width, lanes))
        if kind:
            micro.reduce(result, folded, used, kind)
        else:
            micro.select(result, folded, padding, used)
            for _ in range((min(width, lanes) - 1).bit_length()):
                micro.de_interleave(result, other, result, padding)
                getattr(micro, op)(result, result, other, every)
        micro.store_unalign(out, result, buffer, 1)
    micro.store_unalign_post(out, buffer, 0)


@micro.vector_function
def reduce_short_rows(dst: LocalTensor, src: LocalTensor, op: str, rows: int, width: int) -> None:
    """Gathers each column, so that every lane works on a row. For 16- and 32-bit elements."""
    dtype = dtype_of(src)
    lanes, masks = per_repeat(dtype), Masks(dtype)
    starts, fold = registers.lane_numbers(dtype.bits), RegisterFold(op, dtype, width, masks[lanes], None)
    index = micro.RegTensor(starts.dtype)
    micro.muls(starts, starts, width, masks[lanes])

    def gather(first: int, mask: micro.MaskReg, register: micro.RegTensor, column: int) -> None:
        micro.adds(index, starts, column, mask)
        micro.gather(register.view(starts.dtype), as_bits(src[first * width :]), index, mask)

    for first, count in pieces(rows, lanes):
        micro.store(dst[first:], fold(functools.partial(gather, first, masks[count])), count)


@micro.vector_function
def reduce_columns(dst: LocalTensor, src: LocalTensor, op: str, rows: int, width: int) -> None:
    """A register holds several short rows, whose results are combined at the end."""
    dtype = dtype_of(src)
    lanes, masks, other = per_repeat(dtype), Masks(dtype), micro.RegTensor(dtype)
    together = 1 << max(min(lanes // width, rows).bit_length() - 1, 0) if dtype.bits < 64 else 1
    tail = masks[rows % together * width] if rows % together else None
    for at, count in pieces(width, lanes):
        fold = RegisterFold(op, dtype, ceil_div(rows, together), masks[together * count], tail)
        result = fold(functools.partial(_load, src[at:], width, together * width))
        for level in range(1, together.bit_length()):
            half = (together >> level) * width
            micro.gather(other, result, registers.lane_numbers(dtype.bits, half))
            getattr(micro, op)(result, result, other, masks[half])
        registers.store(dst[at:], result, width, count, masks)
