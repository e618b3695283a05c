"""Vector calls on all the lines of a tile at once, in as few instructions as the strides allow."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ascend_sim import dtypes, kernel
from ascend_sim.dtypes import DType, dtype_of
from ascend_sim.integers import ceil_div, pieces, round_up
from ascend_sim.isa.instructions import BLOCK_BYTES, REGISTER_BYTES
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import ordered

MAX_REPEATS = MAX_STRIDE = 255
BLOCKS_PER_REPEAT = REGISTER_BYTES // BLOCK_BYTES
WORDS_PER_BLOCK = BLOCK_BYTES // 2

Call = Callable[..., None]
"""A call of `kernel`, or a function with the same arguments."""


def repeat_batches(repeats: int) -> list[tuple[int, int]]:
    """Split `repeats` into instructions. Return each one's first repeat and count."""
    return pieces(repeats, MAX_REPEATS)


def per_block(dtype: DType) -> int:
    return 8 * BLOCK_BYTES // dtype.bits


def per_repeat(dtype: DType) -> int:
    return BLOCKS_PER_REPEAT * per_block(dtype)


class Grid(NamedTuple):
    """Lines in UB, `pitch` elements apart. With a pitch of 0, one line stands for all."""

    tensor: LocalTensor
    pitch: int
    block_step: int = 1
    """With 0, a line's first block stands for all its blocks."""

    def at(self, line: int, column: int) -> LocalTensor:
        return self.tensor[line * self.pitch + column * self.block_step :]

    def from_column(self, column: int) -> Grid:
        return self._replace(tensor=self.at(0, column))

    @property
    def stride(self) -> int:
        """The pitch in blocks."""
        return self.pitch // per_block(dtype_of(self.tensor))


def combine(call: Call, dst: Grid, a: Grid, b: Grid, lines: int, width: int) -> None:
    """Issue a two-source call on the first `width` elements of each line."""
    grids, lanes = (dst, a, b), per_repeat(dtype_of(dst.tensor))

    def issue(line: int, column: int, repeats: int, mask: int, strides: list[int]) -> None:
        params = kernel.BinaryRepeatParams(*(grid.block_step for grid in grids), *strides)
        call(*(grid.at(line, column) for grid in grids), repeat=repeats, mask=mask, params=params)

    if b.block_step and all(grid.pitch == width for grid in grids):
        lines, width = 1, lines * width
    if max(grid.stride for grid in grids) <= MAX_STRIDE and ceil_div(width, lanes) < lines:
        for column, mask in pieces(width, lanes):  # repeats run down the lines
            for line, repeats in repeat_batches(lines):
                issue(line, column, repeats, mask, [grid.stride for grid in grids])
        return
    whole, rest = divmod(width, lanes)
    along = [BLOCKS_PER_REPEAT * grid.block_step for grid in grids]
    for line in range(lines):
        if b.block_step:
            call(*(grid.at(line, 0) for grid in grids), width)
            continue
        for first, repeats in repeat_batches(whole):
            issue(line, first * lanes, repeats, lanes, along)
        if rest:
            issue(line, whole * lanes, 1, rest, along)


def copy(dst: Grid, src: Grid, lines: int, width: int) -> None:
    """`width` must be whole blocks."""
    blocks = width // per_block(dtype_of(dst.tensor))
    if lines == 1 or dst.pitch == src.pitch == width:
        ordered.data_copy(dst.tensor, src.tensor, lines * width)
    else:
        params = kernel.DataCopyParams(lines, blocks, src.stride - blocks, dst.stride - blocks)
        ordered.data_copy(dst.tensor, src.tensor, params)


def halve(call: Call, spare: LocalTensor, x: Grid, lines: int, width: int, granule: int) -> Grid:
    """Fold each line onto its first half until at most `granule` elements are left. Only `spare` is written."""
    while width > granule:
        half = round_up(ceil_div(width, 2), granule)
        dst, pairs = x if x.tensor is spare else Grid(spare, half), width - half
        ragged = pairs % per_block(dtype_of(spare))
        if dst is not x and ragged:  # a copy starts on a block, so the pairs then overwrite part of it
            copy(dst.from_column(pairs - ragged), x.from_column(pairs - ragged), lines, half - pairs + ragged)
        combine(call, dst, x, x.from_column(half), lines, pairs)
        if dst is not x and pairs < half and not ragged:
            copy(dst.from_column(pairs), x.from_column(pairs), lines, half - pairs)
        x, width = dst, half
    return x


def broadcast(dst: LocalTensor, src: LocalTensor, rows: int, blocks: int, *, row_step: int, block_step: int) -> None:
    """Block b of each row r of `dst` becomes block `r * row_step + b * block_step` of `src`."""
    dst, src = dst.view(dtypes.UINT16), src.view(dtypes.UINT16)

    def copy(to: int, source: int, repeats: int, width: int, dst_stride: int, src_stride: int) -> None:
        params = kernel.BinaryRepeatParams(1, block_step, block_step, dst_stride, src_stride, src_stride)
        for first, number in repeat_batches(repeats):
            out = dst[(to + first * dst_stride) * WORDS_PER_BLOCK :]
            part = src[(source + first * src_stride) * WORDS_PER_BLOCK :]
            # x | x is the one strided copy that every family has.
            ordered.or_(out, part, part, repeat=number, mask=width * WORDS_PER_BLOCK, params=params)

    whole, rest = divmod(blocks, BLOCKS_PER_REPEAT)
    if blocks <= MAX_STRIDE and whole < rows:  # repeats run down the rows
        for at, width in pieces(blocks, BLOCKS_PER_REPEAT):
            copy(at, at * block_step, rows, width, blocks, row_step)
        return
    for row in range(rows):
        copy(row * blocks, row * row_step, whole, BLOCKS_PER_REPEAT, BLOCKS_PER_REPEAT, BLOCKS_PER_REPEAT * block_step)
        if rest:
            copy((row + 1) * blocks - rest, row * row_step + (blocks - rest) * block_step, 1, rest, 0, 0)
