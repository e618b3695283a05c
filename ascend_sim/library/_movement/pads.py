"""Pad and UnPad, which change the length of a matrix's rows by less than a block."""

from __future__ import annotations

from collections.abc import Sequence

from ascend_sim import dtypes
from ascend_sim.chips import Chip
from ascend_sim.dtypes import dtype_of
from ascend_sim.integers import pieces, round_up
from ascend_sim.isa.instructions import BLOCK_BYTES
from ascend_sim.isa.scalars import Scalar
from ascend_sim.launch._arguments import whole
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import Scratch, TmpSize, helper, ordered, refusal, routine
from ascend_sim.library._tiles import elements
from ascend_sim.library._tiles.grids import Grid, per_block, per_repeat
from ascend_sim.library._tiles.transposes import SIDE

__all__ = ["get_pad_max_min_tmp_size", "get_un_pad_max_min_tmp_size", "pad", "un_pad"]

_TYPES = {"310P A2 950": "int16 uint16 int32 uint32 float16 float32"}


def _spread_rows(dst: Grid, src: LocalTensor, rows: int, width: int, left: int, space: Scratch) -> None:
    """Only a gather moves elements within a block. A pad's lane fetches the nearest element of its row."""
    size = dtype_of(src).nbytes(1)
    step = min(max(space.size // 4 // SIDE, 1) * SIDE, dst.pitch)
    offsets = space.take(dtypes.INT32, step)
    for at, count in pieces(dst.pitch, step):
        for lane, lanes in pieces(count, per_repeat(dtypes.INT32)):
            ordered.create_vec_index(offsets[lane:], at + lane - left, lanes)
        ordered.maxs(offsets, offsets, 0, count)
        ordered.mins(offsets, offsets, width - 1, count)
        ordered.muls(offsets, offsets, size, count)
        for row in range(rows):
            ordered.gather(dst.at(row, at), src, offsets.view(dtypes.UINT32), row * width * size, count)


@routine(_TYPES)
def pad(
    dst: LocalTensor, src: LocalTensor, shape: Sequence[int], left: int, right: int, value: Scalar,
    scratch: LocalTensor | None = None, *, used: int | None = None,
) -> None:  # fmt: skip
    """Widen dense rows to whole blocks, with `left` and `right` copies of `value`.

    Rows that are whole blocks already keep their width. There, `right` columns after the first `used` are set.
    """
    dtype, (rows, width) = elements.common_type(dst, src), elements.matrix(shape)
    unit = per_block(dtype)
    left, right, out = (
        whole(left, "the left pad", unit),
        whole(right, "the right pad", unit),
        Grid(dst, round_up(width, unit)),
    )
    start = left + width if width % unit else width - right if used is None else whole(used, "the used columns")
    if start < 0 or start + right > out.pitch or (left and not width % unit):
        raise refusal(f"pads of {left} and {right} do not fit in a row of {out.pitch}", "out-of-range")
    if width % unit:
        _spread_rows(out, src, rows, width, left, Scratch(scratch))
    else:
        elements.copy(dst, src, rows * width)
    elements.fill_columns(out, rows, 0, left, value)
    elements.fill_columns(out, rows, start, start + right, value)


@routine(_TYPES)
def un_pad(dst: LocalTensor, src: LocalTensor, shape: Sequence[int], right: int) -> None:
    """Drop the last `right` columns of rows that are whole blocks. The result is dense."""
    dtype, (rows, width) = elements.common_type(dst, src), elements.matrix(shape)
    elements.require_blocks(dtype, width, "a row")
    elements.pack(dst, Grid(src, width), rows, width - whole(right, "the right pad", width))


@helper
def get_pad_max_min_tmp_size(chip: Chip, shape: Sequence[int], type_size: int) -> TmpSize:
    rows, width = shape
    return TmpSize(2 * BLOCK_BYTES * round_up(rows * width, SIDE), 2 * BLOCK_BYTES * SIDE)


@helper
def get_un_pad_max_min_tmp_size(chip: Chip, shape: Sequence[int], type_size: int) -> TmpSize:
    return TmpSize(0, 0)
