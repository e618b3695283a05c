"""Transposes between sixteen lines at any addresses and sixteen neighbouring columns, with TransDataTo5HD."""

from __future__ import annotations

from collections.abc import Sequence

from ascend_sim import kernel
from ascend_sim.dtypes import dtype_of
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import ordered
from ascend_sim.library._tiles.elements import as_bits
from ascend_sim.library._tiles.grids import Grid, per_block, repeat_batches

SIDE = 16


def _issue(dst: Sequence[LocalTensor], src: Sequence[LocalTensor], repeats: int, dst_step: int, src_step: int) -> None:
    """The steps count elements."""
    unit = per_block(dtype_of(dst[0]))
    for first, count in repeat_batches(repeats):
        strides = (dst_step // unit, src_step // unit) if count > 1 else (0, 0)
        ordered.trans_data_to_5hd(
            [as_bits(block[first * dst_step :]) for block in dst],
            [as_bits(block[first * src_step :]) for block in src],
            kernel.TransDataTo5HDParams(False, False, count, *strides),
        )


def _blocks(lines: Sequence[LocalTensor]) -> list[LocalTensor]:
    """The blocks that hold the first sixteen elements of each line."""
    return [line[at:] for line in lines for at in range(0, SIDE, per_block(dtype_of(line)))]


def transpose_square(dst: Sequence[LocalTensor], src: Sequence[LocalTensor]) -> None:
    """dst[i][j] = src[j][i], for sixteen lines of sixteen elements."""
    unit = per_block(dtype_of(src[0]))
    for at in range(0, SIDE, unit):
        _issue(_blocks(dst[at : at + unit]), [line[at:] for line in src], 1, 0, 0)


def lines_to_columns(dst: Grid, lines: Sequence[LocalTensor], width: int) -> None:
    """dst[i][j] = lines[j][i]. `width` is whole blocks."""
    unit = per_block(dtype_of(dst.tensor))
    _issue(_blocks([dst.at(line, 0) for line in range(unit)]), lines, width // unit, unit * dst.pitch, unit)


def columns_to_lines(lines: Sequence[LocalTensor], src: Grid, width: int) -> None:
    """The inverse of `lines_to_columns`."""
    unit = per_block(dtype_of(src.tensor))
    halves = range(0, SIDE, unit)
    dst = [lines[half + line] for line in range(unit) for half in halves]
    _issue(dst, [src.at(line, half) for half in halves for line in range(unit)], width // unit, unit, unit * src.pitch)
