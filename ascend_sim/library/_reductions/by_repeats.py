"""Reduces a matrix with padded rows along either axis, by tensor-level calls."""

from __future__ import annotations

from collections.abc import Callable

from ascend_sim import dtypes
from ascend_sim.dtypes import dtype_of
from ascend_sim.integers import ceil_div, pieces, round_up
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import Scratch, ordered
from ascend_sim.library._tiles import elements, grids
from ascend_sim.library._tiles.combiners import SUM, Combiner
from ascend_sim.library._tiles.grids import (
    BLOCKS_PER_REPEAT,
    MAX_REPEATS,
    MAX_STRIDE,
    Call,
    Grid,
    per_block,
    per_repeat,
)

Spare = Callable[[int], LocalTensor]
"""Gives a place to work in, for so many elements. It is the source itself where that may be overwritten."""


def _half(width: int, granule: int) -> int:
    return round_up(ceil_div(width, 2), granule)


def reduce_columns(call: Call, dst: LocalTensor, x: Grid, rows: int, width: int, spare: Spare) -> None:
    size = rows * x.pitch
    if rows > 1:
        x = grids.halve(call, spare(_half(size, x.pitch)), Grid(x.tensor, size), 1, size, x.pitch)
    elements.copy(dst, x.tensor, width)


def reduce_repeats(combiner: Combiner, dst: LocalTensor, x: Grid, rows: int, width: int) -> None:
    """Reduce rows of at most one repeat."""
    assert combiner.reduce_repeat is not None
    near = x.stride <= MAX_STRIDE
    for row, repeats in pieces(rows, MAX_REPEATS if near else 1):
        combiner.reduce_repeat(dst[row:], x.at(row, 0), width, repeats, 1, 1, x.stride * near)


def reduce_rows(combiner: Combiner, dst: LocalTensor, x: Grid, rows: int, width: int, spare: Spare) -> None:
    lanes = per_repeat(dtype_of(dst))
    if width > lanes and combiner is SUM:
        x = grids.halve(combiner.call, spare(rows * _half(width, lanes)), x, rows, width, lanes)
    elif width > lanes and (work := spare(rows * lanes)) is x.tensor:
        x = grids.halve(combiner.call, work, x, rows, width, lanes)
    elif width > lanes:  # the vendor's scratch space for an extreme is a repeat for each row
        best = Grid(work, lanes)
        grids.copy(best, x, rows, lanes)
        for at, count in pieces(width, lanes)[1:]:
            grids.combine(combiner.call, best, best, x.from_column(at), rows, count)
        x = best
    reduce_repeats(combiner, dst, x, rows, min(width, lanes))


def multiply_rows(dst: LocalTensor, x: Grid, rows: int, width: int, space: Scratch, in_place: bool) -> None:
    """No instruction multiplies across lanes. So a row is folded to a block, whose lanes then become blocks."""
    dtype = dtype_of(dst)
    unit = per_block(dtype)
    blocks = space.take(dtype, BLOCKS_PER_REPEAT * unit)
    work = None if in_place or width <= unit else space.take(dtype, _half(width, unit))
    for row in range(rows):
        line, size = x.at(row, 0), min(width, unit) * unit
        folded = grids.halve(ordered.mul, line if work is None else work, Grid(line, x.pitch), 1, width, unit)
        ordered.brcb(blocks, folded.tensor, 1)
        grids.halve(ordered.mul, blocks, Grid(blocks, size), 1, size, unit)
        elements.copy_first(dst[row:], blocks)


def reduce_byte_rows(combiner: Combiner, dst: LocalTensor, x: Grid, rows: int, width: int, space: Scratch) -> None:
    """Bytes are compared as float16."""
    line, results = space.take(dtypes.FLOAT16, x.pitch), space.take(dtypes.FLOAT16, rows)
    for row in range(rows):
        ordered.cast(line, x.at(row, 0), "NONE", width)
        reduce_rows(combiner, results[row:], Grid(line, x.pitch), 1, width, lambda _: line)
    ordered.cast(dst, results, "NONE", rows)
