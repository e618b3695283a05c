"""CumSum. The running totals are float32, whatever the type of the elements."""

from __future__ import annotations

from collections.abc import Sequence

from ascend_sim import micro
from ascend_sim.dtypes import FLOAT32, dtype_of
from ascend_sim.integers import pieces, round_up
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import Scratch, has_registers, ordered, routine
from ascend_sim.library._tiles import elements, grids
from ascend_sim.library._tiles.grids import Grid
from ascend_sim.library._tiles.registers import Masks
from ascend_sim.library._tiles.transposes import SIDE, columns_to_lines, lines_to_columns

__all__ = ["cum_sum"]


@micro.vector_function
def _scan_in_registers(x: LocalTensor, lines: int, width: int) -> None:
    total, term, masks = micro.RegTensor(FLOAT32), micro.RegTensor(FLOAT32), Masks(FLOAT32)
    for at, count in pieces(width, grids.per_repeat(FLOAT32)):
        micro.load_align(total, x[at:])
        for line in range(1, lines):
            micro.load_align(term, x[line * width + at :])
            micro.add(total, total, term, masks[count])
            micro.store_align(x[line * width + at :], total, masks[count])


def _scan(x: Grid, lines: int, sklansky: bool) -> None:
    """Add to each line all those before it."""
    if not has_registers():
        for line in range(1, lines):
            ordered.add(x.at(line, 0), x.at(line, 0), x.at(line - 1, 0), x.pitch)
    elif not sklansky:
        _scan_in_registers(x.tensor, lines, x.pitch)
    else:
        for level in range((lines - 1).bit_length()):
            for first, count in pieces(lines, 1 << level)[1::2]:
                later = Grid(x.at(first, 0), x.pitch)
                grids.combine(ordered.add, later, later, Grid(x.at(first - 1, 0), 0), count, x.pitch)


def _scan_widened(dst: LocalTensor, src: LocalTensor, wide: Grid, lines: int, sklansky: bool) -> None:
    ordered.cast(wide.tensor, src, "NONE", lines * wide.pitch)
    _scan(wide, lines, sklansky)
    ordered.cast(dst, wide.tensor, "NONE", lines * wide.pitch)


def _along_rows(dst: Grid, src: Grid, rows: int, space: Scratch, sklansky: bool) -> None:
    """Rows become columns, sixteen at a time. The last row stands in for those that are missing."""
    dtype, width = dtype_of(src.tensor), src.pitch
    row_bytes = dtype.nbytes(width) + (0 if dtype is FLOAT32 else FLOAT32.nbytes(width))
    step = min(max(space.size // row_bytes // SIDE, 1) * SIDE, round_up(rows, SIDE))
    turned = space.take(dtype, step * width)
    wide = None if dtype is FLOAT32 else space.take(FLOAT32, step * width)
    for first, count in pieces(rows, step):
        columns = Grid(turned, round_up(count, SIDE))
        groups = {at: [min(first + at + line, rows - 1) for line in range(SIDE)] for at in range(0, count, SIDE)}
        for at, group in groups.items():
            lines_to_columns(columns.from_column(at), [src.at(row, 0) for row in group], width)
        if wide is None:
            _scan(columns, width, sklansky)
        else:
            _scan_widened(turned, turned, Grid(wide, columns.pitch), width, sklansky)
        for at, group in groups.items():
            columns_to_lines([dst.at(row, 0) for row in group], columns.from_column(at), width)


@routine({"310P A2 950": "float16 float32"})
def cum_sum(
    dst: LocalTensor, last_row: LocalTensor | None, src: LocalTensor, shape: Sequence[int],
    scratch: LocalTensor | None = None, *, is_last_axis: bool = True, sklansky: bool = False,
) -> None:  # fmt: skip
    """Running totals along each row, or else down each column. `last_row` gets a copy of the last row of `dst`.

    The terms are added in order. On a 950, `sklansky` adds them as a tree.
    """
    dtype, (rows, width) = elements.common_type(dst, src), elements.matrix(shape)
    elements.require_blocks(dtype, width, "a row")
    if not rows * width:
        return
    if is_last_axis:
        _along_rows(Grid(dst, width), Grid(src, width), rows, Scratch(scratch), sklansky)
    elif dtype is FLOAT32:
        elements.copy(dst, src, rows * width)
        _scan(Grid(dst, width), rows, sklansky)
    else:
        _scan_widened(dst, src, Grid(Scratch.exactly(scratch, FLOAT32, rows * width), width), rows, sklansky)
    if last_row is not None:
        elements.common_type(last_row, dst)
        elements.copy(last_row, dst[(rows - 1) * width :], width)
