"""TopK, Sort, ArgMax and NonMaxSuppression. As in the vendor's kernels, a row or a class stays on one core."""

from __future__ import annotations

import math

from ascend_sim.chips import Chip
from ascend_sim.integers import ceil_div, round_up
from ascend_sim.isa.instructions import BLOCK_BYTES, REGISTER_BYTES
from ascend_sim.ops.common.steps import (
    TILE_BYTES,
    TILE_ROWS,
    Loop,
    Read,
    Scalar,
    Schedule,
    Steps,
    Vector,
    Wait,
    Write,
    has_instruction,
    tiled,
)
from ascend_sim.runtime.tensor import Shape

_RECORD_BYTES = 8  # a score and its index
_PART = TILE_BYTES // _RECORD_BYTES  # the records that are sorted in UB at once
_WAYS = 4  # of one merge
_PROPOSAL_PASSES = 8  # to put one field into region proposals, or take it out, in passes over 8-byte records
_OVERLAP_PASSES = 13  # 4 for the shared corners, 4 for the sides, 1 for the area, 2 for the union, divide, compare
_BOX_BYTES = 16


def _levels(runs: int) -> int:
    """The rounds of merges that leave one run."""
    return ceil_div((runs - 1).bit_length(), 2)


def _run(chip: Chip) -> int:
    """The records that the first instruction sorts."""
    return 32 if has_instruction(chip, "sort32") else 16


def _packing(chip: Chip, records: int) -> Vector:
    """Join scores and indices into records, or part them."""
    return Vector(records * _RECORD_BYTES, 1 if has_instruction(chip, "sort32") else _PROPOSAL_PASSES)


def _sorted_rows(chip: Chip, rows: int, length: int, k: int, width: int) -> Steps:
    """Sort parts in UB. A short list of the best stays there, and longer ones are merged through global memory."""
    parts = ceil_div(length, _PART)
    part = round_up(ceil_div(length, parts), _run(chip))
    size, is_kept = part * _RECORD_BYTES, k <= _PART
    merges = Vector(size, _levels(part // _run(chip)), "merge")
    best = Vector((min(k, part) + k) * _RECORD_BYTES, parts > 1 and is_kept, "merge")
    sorting = _packing(chip, rows * part), Vector(rows * size, 1, "sort"), Loop(rows, (merges,)), best
    first = Loop(parts, (Read(rows * part * width), *sorting, Write(0 if is_kept else size), Wait()))
    later = Loop(0 if is_kept else parts * _levels(parts), (Read(size), Vector(size, 1, "merge"), Write(size), Wait()))
    turns = ceil_div(k, _PART)
    count = rows * ceil_div(k, turns)
    return (
        first,
        later,
        Loop(turns, (Read(0 if is_kept else size), _packing(chip, count), Write(count * width), Write(count * 4))),
    )


def top_k(chip: Chip, rows: int, length: int, k: int, width: int) -> Schedule:
    """The best `k` of each row, in order. A sort takes them all."""
    limit = min(_PART // round_up(length, _run(chip)), TILE_ROWS)
    found = tiled(chip, rows, limit, lambda count: _sorted_rows(chip, count, length, k, width))
    return found._replace(visits=rows * length * k.bit_length())


def arg_extreme(chip: Chip, x: Shape, axis: int, width: int) -> Schedule:
    """Along the last axis, a reduction of each repeat gives its best lane. Along another, each row is compared."""
    outer, length, row = math.prod(x[:axis]), x[axis], math.prod(x[axis + 1 :]) * width
    pieces = ceil_div(length * width if row == width else row, TILE_BYTES)
    piece = ceil_div(length * width if row == width else row, pieces)

    def along_rows(rows: int) -> Steps:
        repeats = rows * ceil_div(piece, REGISTER_BYTES)
        second = Vector(max(rows * REGISTER_BYTES, repeats * 2 * width), piece > REGISTER_BYTES, "reduce")
        reducing = Read(rows * piece), Vector(repeats * REGISTER_BYTES, 1, "reduce"), second, Wait(), Scalar(3 * rows)
        return Loop(pieces, reducing), Write(4 * rows)

    def across_rows(_: int) -> Steps:
        turns = ceil_div(length, min(TILE_BYTES // piece, TILE_ROWS))
        rows = ceil_div(length, turns)
        return Loop(turns, (Read(piece, rows), Vector(piece, 3 * rows))), Write(4 * piece // width)

    if row == width:
        found = tiled(chip, outer, min(TILE_BYTES // piece, TILE_ROWS), along_rows, least=BLOCK_BYTES // 4)
    else:
        found = tiled(chip, outer * pieces, 1, across_rows)
    return found._replace(visits=math.prod(x))


def suppression(chip: Chip, classes: int, boxes: int, kept: int, width: int) -> Schedule:
    """Sort each class's boxes. Then each of the `kept`, in turn, meets the best part of them."""
    rivals = min(boxes, _PART)
    turn = Scalar(_BOX_BYTES // 4), Vector(rivals * width, _OVERLAP_PASSES), Write(BLOCK_BYTES), Wait()
    steps = *_sorted_rows(chip, 1, boxes, rivals, width), Read(boxes * 4 * width), Loop(ceil_div(kept, classes), turn)
    return tiled(chip, classes, 1, lambda _: steps)._replace(visits=boxes * (classes * boxes.bit_length() + kept))
