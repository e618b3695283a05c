"""Copies that change the layout. With UB, each runs, and is timed, as a series of plain copies."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from typing import NamedTuple

from ascend_sim.dtypes import dtype_of
from ascend_sim.isa.enums import Memory
from ascend_sim.isa.instructions import BLOCK_BYTES
from ascend_sim.isa.scalars import Scalar
from ascend_sim.kernel._buffers import pop_stack_buffer
from ascend_sim.kernel._copies import (
    OVERLOADS,
    DataCopyExtParams,
    DataCopyPadExtParams,
    copy_operands,
    data_copy,
    data_copy_pad,
)
from ascend_sim.kernel._cube.copies import Nd2NzParams, to_fractals
from ascend_sim.kernel._sync import pipe_barrier
from ascend_sim.kernel._vector import duplicate
from ascend_sim.launch._arguments import checked, checked_methods, switch, whole
from ascend_sim.launch.block import current_block
from ascend_sim.launch.tensors import GlobalTensor, KernelTensor, LocalTensor, memory_of

__all__ = [
    "Nd2NzParams",
    "NdDmaLoop",
    "Nz2NdParams",
    "SliceInfo",
    "data_copy_nd",
    "data_copy_nd2nz",
    "data_copy_nz2nd",
    "data_copy_slice",
    "init_global_memory",
]

_FRACTAL_SIDE, _MAX_BURSTS, _MAX_AXES, _FILLER_BYTES = 16, 4095, 5, 8192


@checked_methods
@dataclass(frozen=True)
class Nz2NdParams:
    """The source's strides count 256 and 16 elements. The destination's count elements."""

    nd_num: int
    n_value: int
    d_value: int
    src_nd_matrix_stride: int
    src_n_stride: int
    dst_d_stride: int
    dst_nd_matrix_stride: int


def _fields(params: object, kind: type[Nd2NzParams | Nz2NdParams]) -> list[int]:
    if not isinstance(params, kind):
        raise current_block().misuse(f"the params of this call are {kind.__name__}, not {params!r}")
    return [whole(value, f"a field of {kind.__name__}", 0xFFFF) for value in astuple(params)]


def _row_batches(rows: int) -> Iterator[tuple[int, int]]:
    return ((first, min(_MAX_BURSTS, rows - first)) for first in range(0, rows, _MAX_BURSTS))


@checked
def data_copy_nd2nz(dst: LocalTensor, src: KernelTensor, params: Nd2NzParams, *, small_c0: bool = False) -> None:
    """Cut rows into blocks, and store each column of blocks together. A row's last block is padded with zeros.

    To L1 it is one instruction. There a 950's `small_c0` pads rows to 4 elements and packs them.
    """
    if memory_of(current_block().operand(dst, KernelTensor)) not in (Memory.UB, Memory.GM) or small_c0:
        to_fractals(Nd2NzParams, dst, src, params, small_c0)
        return
    matrices, rows, columns, src_matrix, src_row, dst_column, dst_row, dst_matrix = _fields(params, Nd2NzParams)
    size = dtype_of(copy_operands(current_block(), dst, src)[0]).nbytes(1)
    wide = BLOCK_BYTES // size
    for matrix, column, (row, count) in itertools.product(range(matrices), range(0, columns, wide), _row_batches(rows)):
        length = min(wide, columns - column)
        data_copy_pad(
            dst[matrix * dst_matrix + column * dst_column + row * dst_row * wide :],
            src[matrix * src_matrix + row * src_row + column :],
            DataCopyExtParams(count, length * size, (src_row - length) * size, dst_row - 1),
            DataCopyPadExtParams(True, 0, wide - length, 0),
        )


@checked
def data_copy_nz2nd(dst: GlobalTensor, src: LocalTensor, params: Nz2NdParams) -> None:
    """Join columns of 16 elements into rows again."""
    matrices, rows, columns, src_matrix, src_column, dst_row, dst_matrix = _fields(params, Nz2NdParams)
    size, wide = dtype_of(copy_operands(current_block(), dst, src)[0]).nbytes(1), _FRACTAL_SIDE
    for matrix, column, (row, count) in itertools.product(range(matrices), range(0, columns, wide), _row_batches(rows)):
        data_copy_pad(
            dst[matrix * dst_matrix + row * dst_row + column :],
            src[matrix * src_matrix * wide * wide + column * src_column + row * wide :],
            DataCopyExtParams(count, wide * size, 0, (dst_row - wide) * size),
        )


OVERLOADS.update({Nd2NzParams: data_copy_nd2nz, Nz2NdParams: data_copy_nz2nd})


class SliceInfo(NamedTuple):
    """One axis, innermost first: runs from `start_index` to `end_index`, with gaps of `stride` elements between.

    A run is `burst_len` blocks on the innermost axis, and one index on the others.
    """

    start_index: int
    end_index: int
    stride: int
    burst_len: int
    shape_value: int


def _run_starts(axes: Sequence[SliceInfo], run: int) -> list[int]:
    starts, pitch = [0], 1
    for axis, (first, last, gap, _, size) in enumerate(axes):
        length = 1 if axis else run
        if not whole(first, "start_index") <= whole(last, "end_index") < size or not length:
            raise current_block().misuse(f"{axes[axis]} selects nothing, or leaves its axis", "out-of-range")
        indices = range(first, last + 2 - length, length + whole(gap, "a stride"))
        starts, pitch = [index * pitch + start for index in indices for start in starts], pitch * size
    return starts


@checked
def data_copy_slice(
    dst: KernelTensor, src: KernelTensor, dst_axes: Sequence[SliceInfo], src_axes: Sequence[SliceInfo]
) -> None:
    """Copy the runs that `src_axes` select to the runs that `dst_axes` select, in order."""
    block = current_block()
    if not src_axes or not dst_axes or not all(isinstance(axis, SliceInfo) for axis in (*dst_axes, *src_axes)):
        raise block.misuse("data_copy_slice takes a SliceInfo for each axis of each tensor")
    run_bytes = whole(src_axes[0].burst_len, "burst_len") * BLOCK_BYTES
    run = run_bytes // dtype_of(copy_operands(block, dst, src)[0]).nbytes(1)
    targets, sources = _run_starts(dst_axes, run), _run_starts(src_axes, run)
    if len(targets) != len(sources) or dst_axes[0].burst_len != src_axes[0].burst_len:
        raise block.misuse(f"the two slices must have the same runs, but have {len(targets)} and {len(sources)}")
    for to, source in zip(targets, sources, strict=True):
        data_copy(dst[to:], src[source:], run)


class NdDmaLoop(NamedTuple):
    """One axis of `data_copy_nd`, in elements."""

    src_stride: int
    dst_stride: int
    size: int
    left_padding: int = 0
    right_padding: int = 0


class _Segment(NamedTuple):
    """Part of an axis: its data, or its padding on one side."""

    size: int
    dst_start: int
    dst_stride: int
    src_start: int
    src_stride: int
    is_padding: bool


def _segments(loop: NdDmaLoop, element: int) -> list[_Segment]:
    size, left, right = whole(loop.size, "a size", 2**20 - 1), *(whole(side, "a padding", 255) for side in loop[3:])
    if left + size + right <= 1 and not (0 <= loop.src_stride < 2**40 and 0 <= loop.dst_stride < 2**20):
        loop = NdDmaLoop(0, 0, size)  # a stride that is never taken may hold anything
    src = whole(loop.src_stride, "src_stride", 2**40 - 1) * element
    dst = whole(loop.dst_stride, "dst_stride", 2**20 - 1) * element
    parts = (
        _Segment(left, 0, dst, 0, 0, True),
        _Segment(size, left * dst, dst, 0, src, False),
        _Segment(right, (left + size) * dst, dst, (size - 1) * src, 0, True),
    )
    return [part for part in parts if part.size and size]


@checked
def data_copy_nd(dst: LocalTensor, src: GlobalTensor, loops: Sequence[NdDmaLoop], padding: Scalar | None = 0) -> None:
    """A 950's NDDMA: up to five strided axes, innermost first. With `padding=None` the nearest element pads."""
    block = current_block()
    copy_operands(block, block.operand(dst, LocalTensor), block.operand(src, GlobalTensor))
    if memory_of(dst) is not Memory.UB:
        raise block.misuse(f"data_copy_nd copies to UB, not {memory_of(dst).name}", "wrong-memory")
    if not block.host.chip.family.has_compact_copy:
        raise block.misuse(f"{block.host.chip.name} has no NDDMA; use data_copy_pad for each row", "unsupported")
    if not 1 <= len(loops) <= _MAX_AXES or not all(isinstance(loop, NdDmaLoop) for loop in loops):
        raise block.misuse(f"data_copy_nd takes 1 to {_MAX_AXES} of NdDmaLoop, not {loops!r}")
    element, value = dtype_of(dst).nbytes(1), 0 if padding is None else block.scalar(padding, dtype_of(dst))
    if math.prod(sum(part.size for part in _segments(loop, 1)) for loop in loops) * element > block.host.chip.ub_bytes:
        raise block.misuse("this copy moves more elements than UB holds", "out-of-bounds")
    for box in itertools.product(*(_segments(loop, element) for loop in loops)):
        fills, axes, length = padding is not None and any(axis.is_padding for axis in box), list(box), element
        while axes and axes[0].dst_stride == length and (fills or axes[0].src_stride == length):
            length *= axes.pop(0).size
        bursts, *outer = sorted(axes, reverse=True) or [_Segment(1, 0, 0, 0, 0, False)]
        for indices in itertools.product(*(range(axis.size) for axis in outer)):
            steps = list(zip(indices, outer, strict=True))
            to = sum(axis.dst_start for axis in box) + sum(index * axis.dst_stride for index, axis in steps)
            at = sum(axis.src_start for axis in box) + sum(index * axis.src_stride for index, axis in steps)
            ends = dst.view("uint8")[to:], src.view("uint8")[0 if fills else at :]
            args = bursts.size, length, bursts.src_stride, bursts.dst_stride, switch(fills, "fills")
            block.command("copy_strided", ends, args=args, scalar=value, dtype=dtype_of(dst).code)


@checked
def init_global_memory(dst: GlobalTensor, count: int, value: Scalar) -> None:
    """Fill `count` elements through the free part of UB, with a barrier on all pipes before and after."""
    filler = pop_stack_buffer(dtype_of(current_block().operand(dst, GlobalTensor)))
    step = min(filler.size, _FILLER_BYTES // dtype_of(dst).nbytes(1), whole(count, "the count"))
    if count and not step:
        raise current_block().misuse("init_global_memory needs some free UB, but there is none", "ub-overflow")
    pipe_barrier("ALL")
    duplicate(filler, value, step)
    pipe_barrier("ALL")
    copy = data_copy_pad if current_block().host.chip.family.copy_pad_bits else data_copy
    for start in range(0, count, step or 1):
        copy(dst[start:], filler, min(step, count - start))
    pipe_barrier("ALL")
