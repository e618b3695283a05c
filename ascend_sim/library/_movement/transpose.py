"""Transpose, which is also called ConfusionTranspose."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ascend_sim.chips import Chip
from ascend_sim.dtypes import dtype_of
from ascend_sim.integers import ceil_div, round_up
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import Scratch, TmpSize, helper, ordered, refusal, require, routine
from ascend_sim.library._tiles import elements, grids, registers
from ascend_sim.library._tiles.grids import Grid
from ascend_sim.library._tiles.transposes import SIDE, lines_to_columns, transpose_square

__all__ = ["get_transpose_max_min_tmp_size", "transpose"]

_BY_BLOCKS = {"310P A2 950": "int16 uint16 int32 uint32 float16 float32"}
_BY_REGISTERS = {"950": "int8 uint8 int16 uint16 int32 uint32 float16 bfloat16 float32"}
_ORDERS = {"ND2ND_021": (0, 2, 1), "ND2ND_102": (1, 0, 2), "ND2ND_210": (2, 1, 0)}
_SWAPS = ("NZ2ND_0213", "NZ2NZ_0213")
_SPLITS = ("NZ2ND_012_WITH_N", "NZ2NZ_012_WITH_N")
_JOINS = ("NZ2ND_012_WITHOUT_N", "NZ2NZ_012_WITHOUT_N")
_FRACTAL = SIDE * SIDE


class _Strip(NamedTuple):
    """Sixteen columns of the result, down all S rows."""

    start: int
    pitch: int
    sources: list[tuple[int, int]]
    """For each column but the padding, the source's strip and the column in it."""


def _strips(kind: str, heads: int, rows: int, depth: int) -> Iterator[_Strip]:
    """The strips of one batch. `rows` is S, padded, and `depth` is H / N."""
    per_head, is_nd, area = ceil_div(depth, SIDE), kind.startswith("NZ2ND"), rows * SIDE
    if kind in _JOINS:
        columns = [(head * per_head + at // SIDE, at % SIDE) for head in range(heads) for at in range(depth)]
        pitch = round_up(len(columns), SIDE) if is_nd else SIDE
        for at in range(0, len(columns), SIDE):
            yield _Strip(at if is_nd else at * rows, pitch, columns[at : at + SIDE])
        return
    for number in range(heads * per_head):
        head, part = divmod(number, per_head)
        if kind in _SWAPS:
            start = (number if is_nd else part * heads + head) * SIDE
            yield _Strip(start, heads * per_head * SIDE, [(number, column) for column in range(SIDE)])
            continue
        columns = [divmod(head * depth + at, SIDE) for at in range(part * SIDE, min((part + 1) * SIDE, depth))]
        if is_nd:
            yield _Strip(head * per_head * area + part * SIDE, per_head * SIDE, columns)
        else:
            yield _Strip(number * area, SIDE, columns)


def _regroup(
    dst: Grid, src: LocalTensor, rows: int, sources: list[tuple[int, int]], scratch: LocalTensor | None
) -> None:
    """Transposed, the wanted columns of each source are lines that can go anywhere. The rest go to a dump."""
    space = Scratch(scratch)
    wanted, dump = (Grid(space.take(dtype_of(src), _FRACTAL), SIDE) for _ in range(2))
    if len(sources) < SIDE:
        ordered.duplicate(wanted.at(len(sources), 0), 0, (SIDE - len(sources)) * SIDE)
    place = {source: wanted.at(line, 0) for line, source in enumerate(sources)}
    for first in range(0, rows, SIDE):
        for strip in dict.fromkeys(strip for strip, _ in sources):
            lines = [src[(strip * rows + first + line) * SIDE :] for line in range(SIDE)]
            transpose_square([place.get((strip, column), dump.at(column, 0)) for column in range(SIDE)], lines)
        transpose_square([dst.at(first + line, 0) for line in range(SIDE)], [wanted.at(n, 0) for n in range(SIDE)])


def _from_fractals(
    dst: LocalTensor, src: LocalTensor, kind: str, shape: Sequence[int], scratch: LocalTensor | None
) -> None:
    batches, heads, rows, depth = shape
    rows = round_up(rows, SIDE)
    strips = list(_strips(kind, heads, rows, depth))
    src_strips = ceil_div(heads * depth, SIDE) if kind in _SPLITS else heads * ceil_div(depth, SIDE)
    for batch in range(batches * (rows > 0)):
        x = src[batch * src_strips * rows * SIDE :]
        for start, pitch, sources in strips:
            out, strip = Grid(dst[batch * len(strips) * rows * SIDE + start :], pitch), sources[0][0]
            if sources == [(strip, column) for column in range(SIDE)]:
                grids.copy(out, Grid(x[strip * rows * SIDE :], SIDE), rows, SIDE)
            else:
                _regroup(out, x, rows, sources, scratch)


@routine()
def transpose(
    dst: LocalTensor, src: LocalTensor, kind: str, shape: Sequence[int], scratch: LocalTensor | None = None
) -> None:
    """`kind` is a TransposeType. `shape` is [B, N, S, H / N] for a source in NZ, and otherwise the source's."""
    name, shape = str(kind).removeprefix("TRANSPOSE_"), elements.extents(shape)
    if name not in (*_ORDERS, *_SWAPS, *_SPLITS, *_JOINS, "ND2ND_ONLY"):
        lacking = "the simulator" if name == "ND2NZ_WITH_INTLV" else "the library's Transpose"
        raise refusal(f"{lacking} lacks the transpose type {kind}", "unsupported")
    require(_BY_REGISTERS if name in _ORDERS else _BY_BLOCKS, dst, name)
    elements.common_type(dst, src)
    shape = (1, *shape) if name == "ND2ND_021" and len(shape) == 2 else shape
    if len(shape) != (rank := 3 if name in _ORDERS else 2 if name == "ND2ND_ONLY" else 4):
        raise refusal(f"{kind} takes a shape of {rank} sizes, not {shape}")
    if name in _ORDERS:
        registers.copy_strided(dst, src, [(shape[axis], math.prod(shape[axis + 1 :])) for axis in _ORDERS[name]])
    elif name == "ND2ND_ONLY":
        rows, width = shape
        elements.require_blocks(dtype_of(src), width, "a row")
        if rows % SIDE:
            raise refusal(f"{kind} takes a multiple of {SIDE} rows, not {rows}", "misaligned")
        for first in range(0, rows, SIDE):
            lines_to_columns(Grid(dst[first:], rows), [src[(first + n) * width :] for n in range(SIDE)], width)
    else:
        _from_fractals(dst, src, name, shape, scratch)


@helper
def get_transpose_max_min_tmp_size(chip: Chip, shape: Sequence[int], type_size: int, kind: str) -> TmpSize:
    name, fractal = kind.removeprefix("TRANSPOSE_"), _FRACTAL * type_size
    if name in _SWAPS:
        return TmpSize(ceil_div(shape[2], SIDE) * fractal, fractal)
    return TmpSize(*[2 * fractal * (name in _SPLITS + _JOINS)] * 2)
