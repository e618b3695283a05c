"""The operators whose results follow from positions: Cumsum, Trilu, OneHot, Range, selections and random numbers.

Cumsum and Trilu follow the vendor's kernels in CANN 8.1. The instruction counts of the others are assumed.
"""

from __future__ import annotations

import math

from ascend_sim.chips import Chip
from ascend_sim.integers import ceil_div
from ascend_sim.isa.instructions import BLOCK_BYTES, REGISTER_BYTES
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
    streamed,
    tiled,
)
from ascend_sim.runtime.tensor import Shape

_LINES = 16  # that one transposition turns into lanes
_SCAN_PASSES = 6  # log2 of a register's lanes
_TRANSPOSE_PASSES = 4
_SELECT_PASSES = 4  # to cast, compare and compact
_COORDINATE_PASSES = 6  # to divide a position by an axis, and widen it
_PHILOX_PASSES = 30  # ten rounds of about three instructions for each number


def _scan_rows(chip: Chip, rows: int, length: int, width: int) -> Schedule:
    """Whole squares of a row are transposed and summed 16 lines at once. What is left takes one add per element."""
    squares, rest = divmod(length, _LINES**2)
    trips = ceil_div(squares * _LINES**2 * 4, TILE_BYTES)
    part = ceil_div(squares, max(trips, 1)) * _LINES**2
    turning = Vector(4 * part, _TRANSPOSE_PASSES)
    adds = turning, Vector(4 * _LINES, part // _LINES), turning, Vector(4 * part // _LINES, _LINES)
    whole = Loop(trips, (Read(part * width), *adds, Write(part * width), Wait()))
    left = Read(rest * width), Vector(4, rest), Write(rest * width), Wait()
    return tiled(chip, rows, 1, lambda _: (Vector(TILE_BYTES, 2), whole, *left))


def cumulative(chip: Chip, x: Shape, axis: int, width: int) -> Schedule:
    """A running sum or product. Along an outer axis, each step reads a row, adds it, writes it and waits."""
    outer, row, size = math.prod(x[:axis]), math.prod(x[axis + 1 :]) * width, math.prod(x)
    pieces, piece = cut(row)
    if tiling.has_registers(chip):
        found = streamed(chip, size * width, size * width, Vector(4 * size, _SCAN_PASSES if row == width else 1))
    elif row == width:
        found = _scan_rows(chip, outer, x[axis], width)
    else:
        scan = Loop(x[axis], (Read(piece), Vector(piece), Write(piece), Wait()))
        found = tiled(chip, outer * pieces, 1, lambda _: [scan])
    return found._replace(visits=size)


def triangle(chip: Chip, x: Shape, width: int) -> Schedule:
    """Zero a tile, and read the kept half of each row into it, waiting for each. The scalar unit zeroes short rows."""
    size, row = math.prod(x), x[-1] * width
    if tiling.has_registers(chip) or row > TILE_BYTES:
        return streamed(chip, size * width // 2, size * width, Vector(size * width))
    ragged_end = 0 if chip.family.copy_pad_bits else BLOCK_BYTES // width // 2

    def tile(rows: int) -> Steps:
        if row < BLOCK_BYTES:
            return Read(rows * row), Wait(), Scalar(rows * (1 + x[-1] // 2)), Write(rows * row), Wait()
        reads = Loop(rows, (Read(row // 2), Wait(), Scalar(ragged_end)))
        return Vector(rows * row), Wait(), reads, Write(rows * row), Wait()

    count, limit = size // x[-1], min(TILE_BYTES // row, TILE_ROWS)
    return tiled(chip, count, limit, tile, least=BLOCK_BYTES // row)._replace(visits=count, divisions=count)


def one_hot(chip: Chip, count: int, depth: int, width: int, index_bytes: int) -> Schedule:
    """Fill a tile with the off value, and let the scalar unit set one element for each index."""
    pieces, piece = cut(depth * width)

    def tile(rows: int) -> Steps:
        return Read(rows * index_bytes), Vector(rows * piece), Wait(), Scalar(2 * rows), Write(rows * piece)

    limit = min(TILE_BYTES // piece, TILE_INDICES)
    return tiled(chip, count * pieces, limit, tile, least=BLOCK_BYTES // piece)._replace(visits=count)


def arange(chip: Chip, count: int, width: int) -> Schedule:
    """The scalar unit writes one repeat, and the vector unit adds to it. Without 64-bit lanes, it writes them all."""
    is_scalar = width > 4 and not tiling.has_registers(chip)

    def tile(elements: int) -> Steps:
        first = elements if is_scalar else min(elements, REGISTER_BYTES // width)
        return Scalar(first), Vector(REGISTER_BYTES, ceil_div(elements - first, first)), Write(elements * width)

    found = tiled(chip, count, TILE_INDICES, tile, least=REGISTER_BYTES // width)
    return found._replace(steps=(Read(width, 3), Wait(), *found.steps))


def selection(chip: Chip, count: int, read: int, written: int, coordinates: int = 0) -> Schedule:
    """Keep those of `count` elements that pass a test, or their `coordinates`.

    A core knows where its results go only when the others have counted theirs, so they pass through UB twice.
    """
    work = Vector(4 * count, _SELECT_PASSES), Vector(written // 2, _COORDINATE_PASSES * bool(coordinates))
    found = streamed(chip, read + written, 2 * written, *work)
    return found._replace(steps=(*found.steps, Wait(), Read(BLOCK_BYTES, found.cores), Wait()), visits=count)


def random(chip: Chip, numbers: int, read: int, written: int) -> Schedule:
    """Draw 32-bit numbers with Philox. One call gives four."""
    return streamed(chip, read, written, Vector(4 * numbers, _PHILOX_PASSES))._replace(visits=ceil_div(numbers, 4))
