"""Broadcast."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ascend_sim import dtypes, kernel
from ascend_sim.chips import Chip
from ascend_sim.dtypes import dtype_of
from ascend_sim.errors import invalid_argument
from ascend_sim.integers import ceil_div, pieces, round_up
from ascend_sim.isa.instructions import BLOCK_BYTES, REGISTER_BYTES
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import Scratch, TmpSize, has_registers, helper, ordered, refusal, routine
from ascend_sim.library._tiles import elements, grids, registers
from ascend_sim.library._tiles.grids import BLOCKS_PER_REPEAT, MAX_REPEATS, Grid, per_block
from ascend_sim.library._tiles.registers import Axis

__all__ = ["broadcast", "get_broad_cast_max_min_tmp_size"]

# The vendor lists fewer before the 950, but its routine moves any type of these widths, and operators rely on that.
_MOVED = "int8 uint8 int16 uint16 int32 uint32 float16 bfloat16 float32"
_TYPES = {
    "310P A2": _MOVED,
    "950": f"{_MOVED} bool int64 uint64 float8_e4m3fn float8_e5m2 float8_e8m0 hifloat8 complex32 complex64",
}


def _axes(dst_shape: Sequence[int], src_shape: Sequence[int]) -> tuple[Axis, ...] | None:
    if len(dst_shape) != len(src_shape) or any(
        size not in (1, to) for to, size in zip(dst_shape, src_shape, strict=True)
    ):
        return None
    strides = [math.prod(src_shape[axis + 1 :]) * (size > 1) for axis, size in enumerate(src_shape)]
    return registers.merged_axes(list(zip(dst_shape, strides, strict=True)))


def _values_to_blocks(dst: LocalTensor, src: LocalTensor, count: int, pitch: int = 1) -> None:
    """Fill every `pitch`th block with one value."""
    params, unit = kernel.BrcbRepeatParams(pitch, BLOCKS_PER_REPEAT * pitch), per_block(dtype_of(src))
    for first, number in pieces(count, (MAX_REPEATS - 1) * BLOCKS_PER_REPEAT):
        ordered.brcb(dst[first * pitch * unit :], src[first:], ceil_div(number, BLOCKS_PER_REPEAT), params)


def _widen_column(dst: LocalTensor, src: LocalTensor, rows: int, width: int, space: Scratch) -> None:
    dtype = dtype_of(src)
    unit = per_block(dtype)
    pitch = round_up(width, unit)
    row_bytes = BLOCK_BYTES + (dtype.nbytes(pitch) if width % unit else 0)
    if space.size < unit * row_bytes and width == pitch and not rows % BLOCKS_PER_REPEAT:
        for at in range(0, width, unit):  # a 310P's least scratch space is too small for the blocks
            _values_to_blocks(dst[at:], src, rows, pitch // unit)
        return
    step = min(max(space.size // row_bytes // unit, 1) * unit, rows)
    blocks = space.take(dtype, round_up(step, BLOCKS_PER_REPEAT) * unit)
    padded = space.take(dtype, step * pitch) if width % unit else None
    for first, count in pieces(rows, step):
        out = dst[first * width :]
        _values_to_blocks(blocks, src[first:], count)
        grids.broadcast(out if padded is None else padded, blocks, count, pitch // unit, row_step=1, block_step=0)
        if padded is not None:
            elements.pack(out, Grid(padded, pitch), count, width)


def _by_blocks(dst: LocalTensor, src: LocalTensor, axes: tuple[Axis, ...], scratch: LocalTensor | None) -> None:
    dst, src = elements.as_bits(dst), elements.as_bits(src)
    match axes:
        case [(count, 1)]:
            elements.copy(dst, src, count)
        case [(count, _)]:
            elements.hand_over("V_S")
            value = src.get_value(0)
            elements.hand_over("S_V")
            ordered.duplicate(dst, value, count)
        case [(rows, 0), (width, _)]:
            elements.require_blocks(dtype_of(src), width, "a repeated row")
            grids.broadcast(dst, src, rows, width // per_block(dtype_of(src)), row_step=0, block_step=1)
        case [(rows, _), (width, _)]:
            _widen_column(dst, src, rows, width, Scratch(scratch))
        case _:
            raise refusal("before the 950, a broadcast has at most two axes", "unsupported")


@routine(_TYPES)
def broadcast(
    dst: LocalTensor, src: LocalTensor, dst_shape: Sequence[int], src_shape: Sequence[int],
    scratch: LocalTensor | None = None, *, axis: int | None = None,
) -> None:  # fmt: skip
    """Repeat `src` along its axes of size 1. Both are dense.

    `axis` is the template argument of C++. It overrules the source's shape, but on a 950 only one that does not fit.
    """
    dtype = elements.common_type(dst, src)
    dst_shape, src_shape = elements.extents(dst_shape), elements.extents(src_shape)
    count, src_count = math.prod(dst_shape), math.prod(src_shape)
    if not count:
        return
    if src_count == count:
        src_shape = dst_shape
    elif (
        axis is not None
        and len(dst_shape) == 2
        and src_count > 1
        and not (has_registers() and _axes(dst_shape, src_shape))
    ):
        src_shape = (dst_shape[0], 1) if axis else (1, dst_shape[1])
        src_count = math.prod(src_shape)
    if (axes := _axes(dst_shape, src_shape)) is None:
        raise refusal(f"the shape {src_shape} does not broadcast to {dst_shape}")
    if has_registers() and src_count == count:
        ordered.data_copy(dst, src, round_up(count, per_block(dtype)))
    elif has_registers():
        registers.copy_strided(dst, src, axes)
    elif dtype.bits > 8:
        _by_blocks(dst, src, axes, scratch)
    else:
        space = Scratch(scratch)
        narrow, wide = space.take(dtypes.FLOAT16, src_count), space.take(dtypes.FLOAT16, count)
        ordered.cast(narrow, src, "NONE", src_count)
        _by_blocks(wide, narrow, axes, space.rest())
        ordered.cast(dst, wide, "NONE", count)


@helper
def get_broad_cast_max_min_tmp_size(
    chip: Chip, src_shape: Sequence[int], dst_shape: Sequence[int], type_size: int, is_reuse_source: bool = False
) -> TmpSize:
    if type_size < 1 or (axes := _axes(dst_shape, src_shape)) is None:
        raise invalid_argument(f"{type_size}-byte elements of shape {src_shape} do not broadcast to {dst_shape}")
    if chip.family.has_micro_api:
        return TmpSize(0, 0)
    halves = sum(round_up(2 * math.prod(shape), BLOCK_BYTES) for shape in (src_shape, dst_shape)) * (type_size == 1)
    if len(axes) == 1 or axes[-1][1]:
        size = halves + BLOCK_BYTES * (len(axes) > 1 or type_size == 1)
        return TmpSize(size, size)
    (rows, _), (width, _) = axes[-2:]
    size = max(type_size, 2)
    padded = round_up(width * size, BLOCK_BYTES) if width * size % BLOCK_BYTES else 0
    most = ceil_div(rows, BLOCKS_PER_REPEAT) * REGISTER_BYTES + rows * padded
    return TmpSize(halves + most, halves + BLOCK_BYTES // size * (BLOCK_BYTES + padded))
