"""Vector calls on all the lines of a tile at once, in as few instructions as the strides allow."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ascend_sim import kernel
from ascend_sim.dtypes import DType, dtype_of
from ascend_sim.integers import ceil_div, round_up
from ascend_sim.isa.instructions import BLOCK_BYTES
from ascend_sim.isa.scalars import Scalar
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.ops.common import tiling, ub_broadcast
from ascend_sim.ops.common.ub_broadcast import BLOCKS_PER_REPEAT, MAX_STRIDE
from ascend_sim.ops.reductions.panels import Panel

Call = Callable[..., None]
"""A call of `kernel`, or a function with the same arguments."""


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
        for column, mask in tiling.pieces(width, lanes):  # repeats run down the lines
            for line, repeats in ub_broadcast.repeat_batches(lines):
                issue(line, column, repeats, mask, [grid.stride for grid in grids])
        return
    whole, rest = divmod(width, lanes)
    along = [BLOCKS_PER_REPEAT * grid.block_step for grid in grids]
    for line in range(lines):
        if b.block_step:
            call(*(grid.at(line, 0) for grid in grids), width)
            continue
        for first, repeats in ub_broadcast.repeat_batches(whole):
            issue(line, first * lanes, repeats, lanes, along)
        if rest:
            issue(line, whole * lanes, 1, rest, along)


def copy(dst: Grid, src: Grid, lines: int, width: int) -> None:
    """`width` must be whole blocks."""
    blocks = width // per_block(dtype_of(dst.tensor))
    if lines == 1 or dst.pitch == src.pitch == width:
        kernel.data_copy(dst.tensor, src.tensor, lines * width)
    else:
        params = kernel.DataCopyParams(lines, blocks, src.stride - blocks, dst.stride - blocks)
        kernel.data_copy(dst.tensor, src.tensor, params)


def fill_padding(x: LocalTensor, panel: Panel, value: Scalar) -> None:
    if not panel.padding_mask:
        return
    ends = Grid(x[panel.pitch - panel.unit :], panel.pitch)
    near = ends.stride <= MAX_STRIDE
    for line, repeats in ub_broadcast.repeat_batches(panel.lines) if near else tiling.pieces(panel.lines, 1):
        kernel.duplicate(ends.at(line, 0), value, (panel.padding_mask, 0), repeats, 1, ends.stride if near else 0)


def halve(call: Call, spare: LocalTensor, x: Grid, lines: int, width: int, granule: int) -> Grid:
    """Fold each line onto its first half until at most `granule` elements are left. Only `spare` is written."""
    while width > granule:
        half = round_up(ceil_div(width, 2), granule)
        dst, pairs = x if x.tensor is spare else Grid(spare, half), width - half
        combine(call, dst, x, x.from_column(half), lines, pairs)
        if dst is not x and pairs < half:
            copy(dst.from_column(pairs), x.from_column(pairs), lines, half - pairs)
        x, width = dst, half
    return x
