"""Loads, stores and strided copies at any element's address, for a 950's vector functions."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Sequence

from ascend_sim import dtypes, micro
from ascend_sim.dtypes import DType, dtype_of
from ascend_sim.integers import pieces
from ascend_sim.isa.scalars import Bits
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import refusal
from ascend_sim.library._tiles.elements import as_bits
from ascend_sim.library._tiles.grids import per_block, per_repeat

Axis = tuple[int, int]
"""A size, and the source's stride along it."""


class Masks(dict[int, micro.MaskReg]):
    """The masks of the first n lanes, each made once."""

    def __init__(self, dtype: DType) -> None:
        self._type = dtype

    def __missing__(self, count: int) -> micro.MaskReg:
        self[count] = micro.update_mask(self._type, count)
        return self[count]


def load(register: micro.RegTensor, src: LocalTensor, pitch: int) -> None:
    """Load from a matrix. Unless its rows are whole blocks, it may start at any element."""
    (micro.load if pitch % per_block(dtype_of(src)) else micro.load_align)(register, src)


def store(dst: LocalTensor, register: micro.RegTensor, pitch: int, count: int, masks: Masks) -> None:
    if pitch % per_block(dtype_of(dst)):
        micro.store(dst, register, count)
    else:
        micro.store_align(dst, register, masks[count])


def load_widened(register: micro.RegTensor, src: LocalTensor, at: int) -> None:
    """Load each element into the low end of a lane, which may be wider. `src` is unsigned."""
    bits = dtype_of(src).bits
    dist = {1: "NORM", 2: f"UNPACK_B{bits}", 4: "UNPACK4_B8"}[dtype_of(register).bits // bits]
    micro.load_align(register.view(src.dtype), src[at:], dist=dist)


def store_narrowed(dst: LocalTensor, register: micro.RegTensor, mask: micro.MaskReg) -> None:
    """The inverse of `load_widened`."""
    bits = dtype_of(register).bits
    dist = {1: "NORM", 2: f"PACK_B{bits}", 4: "PACK4_B32"}[bits // dtype_of(dst).bits]
    micro.store_align(dst, register.view(dst.dtype), mask, dist=dist)


def lane_numbers(bits: int, first: int = 0) -> micro.RegTensor:
    """Unsigned lanes that count up from `first`."""
    numbers = micro.RegTensor(f"int{bits}")
    micro.arange(numbers, Bits(first))
    return numbers.view(dtypes.UNSIGNED_OF_BITS[bits])


def divided(numbers: micro.RegTensor, divisor: int, mask: micro.MaskReg) -> tuple[micro.RegTensor, micro.RegTensor]:
    quotient, remainder = micro.RegTensor(numbers.dtype), micro.RegTensor(numbers.dtype)
    micro.duplicate(remainder, divisor)
    micro.div(quotient, numbers, remainder, mask)
    micro.mul(remainder, quotient, remainder, mask)
    micro.sub(remainder, numbers, remainder, mask)
    return quotient, remainder


def gather_densely(register: micro.RegTensor, src: LocalTensor, index: micro.RegTensor, mask: micro.MaskReg) -> None:
    """`micro.gather`, but bytes too end up side by side. `src` is unsigned."""
    if dtype_of(src).bits > 8:
        micro.gather(register, src, index, mask)
    else:
        micro.gather(register.view(dtypes.UINT16), src, index, mask)
        micro.pack(register, register.view(dtypes.UINT16))


def merged_axes(axes: Sequence[Axis]) -> tuple[Axis, ...]:
    """Drop the axes of size 1, and join neighbours that step as one."""
    kept: list[Axis] = []
    for size, stride in axes:
        if kept and kept[-1][1] == size * stride:
            kept[-1] = kept[-1][0] * size, stride
        elif size != 1:
            kept.append((size, stride))
    return tuple(kept) or ((1, 1),)


def _starts(axes: Sequence[Axis]) -> list[int]:
    strides = [stride for _, stride in axes]
    return [sum(map(operator.mul, at, strides)) for at in itertools.product(*(range(size) for size, _ in axes))]


@micro.vector_function
def _copy_lines(dst: LocalTensor, src: LocalTensor, axes: tuple[Axis, ...]) -> None:
    """For a long last axis that is dense or repeats one element. Lines with the same source share their loads."""
    dtype, (width, step) = dtype_of(src), axes[-1]
    register, masks = micro.RegTensor(dtype), Masks(dtype)
    lines_from: dict[int, list[int]] = {}
    for line, start in enumerate(_starts(axes[:-1])):
        lines_from.setdefault(start, []).append(line)
    for start, lines in lines_from.items():
        if not step:
            micro.load_align(register, src[start:], dist=f"BRC_B{dtype.bits}")
        for at, count in pieces(width, per_repeat(dtype)):
            if step:
                load(register, src[start + at :], math.gcd(width, start))
            for line in lines:
                store(dst[line * width + at :], register, width, count, masks)


@micro.vector_function
def _copy_by_index(dst: LocalTensor, src: LocalTensor, axes: tuple[Axis, ...]) -> None:
    """Each gather covers the innermost axes that fit a register, and part of the next."""
    index_type = dtypes.UNSIGNED_OF_BITS[max(dtype_of(src).bits, 16)]
    lanes, index_masks = per_repeat(index_type), Masks(index_type)
    index, moved, register = micro.RegTensor(index_type), micro.RegTensor(index_type), micro.RegTensor(src.dtype)
    outer, covered, rest, every = list(axes), 1, lane_numbers(index_type.bits), index_masks[lanes]
    micro.duplicate(index, 0)

    def advance(steps: micro.RegTensor, stride: int) -> None:
        if stride:
            micro.muls(moved, steps, stride, every)
            micro.add(index, index, moved, every)

    while len(outer) > 1 and covered * outer[-1][0] <= lanes:
        size, stride = outer.pop()
        rest, steps = divided(rest, size, every)
        advance(steps, stride)
        covered *= size
    size, stride = outer.pop()
    advance(rest, stride)
    out, buffer = micro.Pointer(dst), micro.UnalignRegForStore()
    for start, (at, count) in itertools.product(_starts(outer), pieces(size, lanes // covered)):
        first = start + at * stride
        skipped = first % per_block(dtype_of(src))
        if skipped:
            micro.adds(moved, index, skipped, every)
        gather_densely(register, src[first - skipped :], moved if skipped else index, index_masks[count * covered])
        micro.store_unalign(out, register, buffer, count * covered)
    micro.store_unalign_post(out, buffer, 0)


def copy_strided(dst: LocalTensor, src: LocalTensor, axes: Sequence[Axis]) -> None:
    """Fill `dst` densely, walking `src` along `axes`, of which the last is the innermost."""
    dst, src = as_bits(dst), as_bits(src)
    if dtype_of(src) is dtypes.UINT64:
        dst, src = dst.view(dtypes.UINT32), src.view(dtypes.UINT32)
        axes = [*((size, 2 * stride) for size, stride in axes), (2, 1)]
    if not all(size for size, _ in axes):
        return
    axes = merged_axes(axes)
    (width, step), lanes = axes[-1], min(per_repeat(dtype_of(src)), 128)
    if step <= 1 and (2 * width > lanes or len(axes) == 1):
        _copy_lines(dst, src, axes)
    elif dtype_of(src).bits < 32 and sum((size - 1) * stride for size, stride in axes) > 0xFFFF:
        raise refusal(f"a gather's 16-bit indices reach only 65536 {dtype_of(src).bits}-bit elements", "out-of-range")
    else:
        _copy_by_index(dst, src, axes)
