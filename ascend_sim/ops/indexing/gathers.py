"""The gathers. They follow these kernels of CANN 8.1: gather_v2, gather_elements, index and repeat_interleave."""

from __future__ import annotations

import math

from ascend_sim.chips import Chip
from ascend_sim.integers import ceil_div
from ascend_sim.isa.instructions import BLOCK_BYTES
from ascend_sim.ops.common import tiling
from ascend_sim.ops.common.steps import (
    TILE_BYTES,
    TILE_INDICES,
    TILE_ROWS,
    Loop,
    Read,
    Scalar,
    Schedule,
    Steps,
    Vector,
    Wait,
    Write,
    cut,
    each_row,
    tiled,
)
from ascend_sim.runtime.tensor import Shape

OFFSET_DIVISIONS = 3
"""To wrap an element's index, and find its place before and after the axis."""
MOVE_ACCESSES = 2
"""To load an element and store it."""

_MIN_PIECE_BYTES = 4 << 10  # of a row that several cores share
_MAX_SLICED_BYTES = 3000 << 10  # the largest input that GatherElements takes through UB
_INDEX_PASSES = 5  # to narrow indices, wrap the negative ones and turn them into bytes
_INDEX_TASK_ROWS = 128  # Index gives a core this many at a time


def table_room(chip: Chip) -> int:
    """The part of UB that can hold a table, beside the indices and the results."""
    return tiling.usable_ub(chip) * 3 // 4


def _short_rows(chip: Chip, tables: int, table: int, picks: int, row: int, width: int, index_bytes: int) -> Schedule:
    """The scalar unit picks rows of less than a block from a table in UB."""
    accesses, is_shared = 1 + MOVE_ACCESSES * row // width, tables < chip.vector_cores

    def tile(rows: int) -> Steps:
        reads = Read(rows * index_bytes), Read(0 if is_shared else ceil_div(rows * table, picks))
        return *reads, Wait(), Scalar(rows * accesses), Write(rows * row)

    found = tiled(chip, tables * picks, TILE_INDICES, tile, least=BLOCK_BYTES // row)
    return found._replace(steps=(Read(table * is_shared), *found.steps))


def gather(chip: Chip, x: Shape, axis: int, picks: int, width: int, index_bytes: int) -> Schedule:
    """Gather `picks` slices along `axis`, of elements of `width` bytes. Each row is a copy, and they overlap."""
    tables, row = math.prod(x[:axis]), math.prod(x[axis + 1 :]) * width
    rows, table = tables * picks, x[axis] * row
    pieces = ceil_div(row, min(max(rows * row // chip.vector_cores, _MIN_PIECE_BYTES), TILE_BYTES))
    piece, fits = ceil_div(row, pieces), table <= table_room(chip)
    is_held = fits and tables == 1 and picks > x[axis] * chip.vector_cores

    def tile(count: int) -> Steps:
        if is_held:
            return each_row(chip, count, Scalar(1), Write(piece))
        packing = Vector(count * BLOCK_BYTES, 2 * (piece < BLOCK_BYTES))
        return *each_row(chip, count, Scalar(1), Read(piece)), packing, Write(count * piece)

    if row < BLOCK_BYTES and fits:
        found = _short_rows(chip, tables, table, picks, row, width, index_bytes)
    else:
        found = tiled(chip, rows * pieces, min(TILE_BYTES // piece, TILE_ROWS), tile, least=BLOCK_BYTES // piece)
        indices = Read(ceil_div(picks, found.cores) * index_bytes)
        found = found._replace(
            steps=(indices, Read(table * is_held), Wait(), *found.steps), scattered=rows * (not fits)
        )
    return found._replace(visits=rows, touched=rows * row + picks * index_bytes)


def index(chip: Chip, rows: int, row: int, width: int, index_bytes: int, indices: int = 1) -> Schedule:
    """Index by `indices` tensors. Each row of `row` bytes goes through one buffer, so it waits for the row before."""
    is_short = row < BLOCK_BYTES
    moves = (Wait(), Scalar(MOVE_ACCESSES * row // width)) if is_short else (Write(row), Wait())

    def tile(count: int) -> Steps:
        loop = each_row(chip, count, Scalar(indices), Read(row), *moves)
        return Read(count * index_bytes, indices), Wait(), *loop, Write(count * row * is_short)

    found = tiled(chip, rows, _INDEX_TASK_ROWS, tile, least=1 if tiling.has_registers(chip) else _INDEX_TASK_ROWS)
    touched = rows * (row + indices * index_bytes)
    return found._replace(visits=rows * indices, touched=touched, scattered=rows, divisions=rows * indices)


def _along_rows(chip: Chip, rows: int, row: int, picks: int, width: int, index_bytes: int) -> Schedule:
    """Gather within rows that fit UB. With DataCopyPad for any index, the vector unit's Gather does it."""
    by_vectors = chip.family.copy_pad_bits >= 8 * index_bytes and width in (2, 4) and picks * width >= BLOCK_BYTES
    accesses = 1 + MOVE_ACCESSES
    parts = ceil_div(picks, TILE_INDICES)
    part = ceil_div(picks, parts)

    def tile(count: int) -> Steps:
        size = count * part
        vectors = Vector(4 * size, _INDEX_PASSES), Vector(4 * size, 1, "gather")
        work: Steps = vectors if by_vectors else (Scalar(size * accesses),)
        return Read(count * row), Loop(parts, (Read(size * index_bytes), Wait(), *work, Write(size * width)))

    found = tiled(chip, rows, min(TILE_BYTES // row, TILE_INDICES // picks), tile)
    return found._replace(divisions=0 if by_vectors else rows * picks)


def gather_elements(chip: Chip, x: Shape, picks: Shape, axis: int, width: int, index_bytes: int) -> Schedule:
    """The scalar unit goes over every index for each slice of the input that fits UB, or else reads each element."""
    size, count, room = math.prod(x) * width, math.prod(picks), table_room(chip)
    is_sliced = size <= room or (size <= _MAX_SLICED_BYTES and not tiling.has_registers(chip))
    slices = ceil_div(size, room) if is_sliced else 1
    accesses = slices + MOVE_ACCESSES

    def tile(elements: int) -> Steps:
        one_by_one = each_row(chip, elements, Scalar(accesses), Read(width), Wait())
        moves = (Scalar(elements * accesses),) if is_sliced else one_by_one
        return Read(elements * index_bytes), Wait(), *moves, Write(elements * width)

    if axis == len(x) - 1 and x[axis] * width <= room:
        found = _along_rows(chip, count // picks[axis], x[axis] * width, picks[axis], width, index_bytes)
    else:
        found = tiled(chip, count, TILE_INDICES, tile, least=BLOCK_BYTES // width)
        found = found._replace(
            steps=(Read(size * is_sliced), *found.steps), divisions=count * slices * OFFSET_DIVISIONS
        )
    return found._replace(visits=count * len(x), touched=count * (width + index_bytes))


def repeat_interleave(chip: Chip, rows: int, row: int, repeats: int) -> Schedule:
    """Read a row, write it `repeats` times, and wait."""
    pieces, piece = cut(row)
    found = tiled(
        chip, rows * pieces, TILE_ROWS, lambda count: each_row(chip, count, Read(piece), Write(piece, repeats), Wait())
    )
    return found._replace(visits=rows * repeats)


def gather_nd(chip: Chip, size: int, picks: Shape, results: int, width: int, index_bytes: int) -> Schedule:
    """Gather `results` of `size` elements, in rows whose coordinates lie along the last axis of `picks`."""
    rows = math.prod(picks[:-1])
    return gather(chip, (max(size * rows // results, 1), results // rows), 0, rows, width, index_bytes * picks[-1])
