"""The scatters, which update a tensor in place. They follow the vendor's kernels in CANN 8.1 and hicann/ops-nn."""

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
    Wait,
    Write,
    cut,
    each_row,
    streamed,
    tiled,
)
from ascend_sim.ops.indexing.gathers import MOVE_ACCESSES, OFFSET_DIVISIONS, table_room
from ascend_sim.runtime.tensor import Shape


def after_copy(chip: Chip, schedule: Schedule, nbytes: int) -> Schedule:
    """Copy `nbytes` of the tensor first, on all cores, since an ONNX scatter leaves its input as it was."""
    if nbytes <= 0:
        return schedule
    copy = streamed(chip, nbytes, nbytes)
    cores = max(copy.cores, schedule.cores)
    return schedule._replace(
        cores=cores, steps=(*copy.steps, Wait(), *schedule.steps), touched=None,
        divisions=schedule.divisions * cores // schedule.cores,  # as many as before on each
    )  # fmt: skip


def scatter_rows(chip: Chip, rows: int, row: int, width: int, index_bytes: int, indices: int = 1) -> Schedule:
    """Write rows of `row` bytes, each to the place that `indices` numbers name, and wait for each.

    Without DataCopyPad, one core reads, changes and writes back the block around each short row.
    """
    is_merged = row < BLOCK_BYTES and not chip.family.copy_pad_bits
    merging = (Wait(), Scalar(MOVE_ACCESSES * row // width)) * is_merged
    pieces, piece = cut(row)

    def tile(count: int) -> Steps:
        loop = each_row(chip, count, Scalar(2 * indices), Read(piece), *merging, Write(piece), Wait())
        return Read(count * indices * index_bytes), Wait(), *loop

    found = tiled(chip, rows * pieces, TILE_ROWS, tile, least=rows if is_merged else 1)
    return found._replace(visits=rows * indices, touched=rows * (row + indices * index_bytes), scattered=rows)


def add_rows(chip: Chip, rows: int, row: int, index_bytes: int) -> Schedule:
    """Read rows in tiles, and add each to its place by an atomic write, which also has to read that place."""
    pieces, piece = cut(row)

    def tile(count: int) -> Steps:
        adding = each_row(chip, count, Scalar(1), Write(piece))
        return Read(count * index_bytes), Read(count * piece), Wait(), Read(piece, count), *adding

    found = tiled(chip, rows * pieces, min(TILE_BYTES // piece, TILE_ROWS), tile)
    return found._replace(visits=rows, touched=rows * (2 * row + index_bytes), scattered=rows)


def scatter_elements(
    chip: Chip, x: Shape, picks: Shape, axis: int, width: int, index_bytes: int, *, in_place: bool = True
) -> Schedule:
    """A core takes parts of the tensor into UB, and its scalar unit goes over every update that may fall into each.

    Along the last axis those are the updates of the same rows, and otherwise all.
    """
    count, size = math.prod(picks), math.prod(x) * width
    is_last = math.prod(x[axis + 1 :]) == 1
    rows, row = (count // picks[axis], x[axis] * width) if is_last else (1, size)
    parts = 1 if tiling.has_registers(chip) else ceil_div(row, table_room(chip))
    updates, part = count // rows, ceil_div(row, parts)
    accesses, divisions = 1 + MOVE_ACCESSES, 0 if is_last else count * parts * OFFSET_DIVISIONS
    turns = ceil_div(updates, TILE_INDICES)

    def tile(units: int) -> Steps:
        each = ceil_div(units * updates, turns)
        turn = Read(each * index_bytes), Read(each * width), Wait(), Scalar(each * accesses)
        return Read(units * part), Loop(turns, turn), Write(units * part), Wait()

    def by_threads(elements: int) -> Steps:
        return Read(elements * (index_bytes + width)), *each_row(chip, elements, Scalar(accesses), Write(width))

    if tiling.has_registers(chip):
        found, untouched = tiled(chip, count, TILE_INDICES, by_threads), size
    else:
        found = tiled(chip, rows * parts, min(TILE_BYTES // part, TILE_INDICES // updates), tile)
        untouched = size - rows * row
    return after_copy(chip, found._replace(visits=count, divisions=divisions), 0 if in_place else untouched)
