"""TopK, Sort, ArgMax and NonMaxSuppression. They follow the vendor's kernels in CANN 8.1."""

from __future__ import annotations

import math

from ascend_sim.chips import Chip
from ascend_sim.integers import ceil_div, round_up
from ascend_sim.isa.instructions import BLOCK_BYTES, REGISTER_BYTES
from ascend_sim.ops.common.steps import (
    RECORD_BYTES,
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
    cut,
    has_instruction,
    tiled,
)
from ascend_sim.runtime.tensor import Shape

_PART = TILE_BYTES // RECORD_BYTES  # the records that are sorted in UB at once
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
    return Vector(records * RECORD_BYTES, 1 if has_instruction(chip, "sort32") else _PROPOSAL_PASSES)


def _merged(records: int) -> Loop:
    """Merge runs that lie in global memory."""
    turns = ceil_div(records, _PART)
    size = ceil_div(records, max(turns, 1)) * RECORD_BYTES
    return Loop(turns, (Read(size), Vector(size, 1, "merge"), Write(size), Wait()))


def _sorted_rows(chip: Chip, rows: int, length: int, k: int, width: int, sharing: int = 1) -> Steps:
    """Sort parts in UB. A short list of the best stays there, and longer ones are merged through global memory.

    If `sharing` cores have a piece of the row each, ever fewer of them then merge the pieces.
    """
    piece = ceil_div(length, sharing)
    parts, turns = ceil_div(piece, _PART), ceil_div(k, _PART)
    part, count = round_up(ceil_div(piece, parts), _run(chip)), rows * ceil_div(k, turns)
    size, is_kept = part * RECORD_BYTES, turns == 1
    merges = Vector(size, _levels(part // _run(chip)), "merge")
    best = Vector((min(k, part) + k) * RECORD_BYTES, parts > 1 and is_kept, "merge")
    sorting = _packing(chip, rows * part), Vector(rows * size, 1, "sort"), Loop(rows, (merges,)), best
    first = Loop(parts, (Read(rows * part * width), *sorting, Write(0 if is_kept else size), Wait()))
    joining = [_merged(min(_WAYS * min(k, piece * _WAYS**level), length)) for level in range(_levels(sharing))]
    parting = Read(0 if is_kept else size), _packing(chip, count), Write(count * width), Write(count * 4)
    return first, _merged(0 if is_kept else piece * _levels(parts)), *joining, Loop(turns, parting)


def top_k(chip: Chip, rows: int, length: int, k: int, width: int) -> Schedule:
    """The best `k` of each row, in order. A sort takes them all. With Sort32, cores share long rows that are few."""
    sharing = max(min(length // _PART, chip.vector_cores // rows), 1) if has_instruction(chip, "sort32") else 1
    limit = min(_PART // round_up(length, _run(chip)), TILE_ROWS)
    found = tiled(chip, rows, limit, lambda count: _sorted_rows(chip, count, length, k, width, sharing))
    return found._replace(cores=found.cores * sharing, visits=rows * length * k.bit_length())


def arg_extreme(chip: Chip, x: Shape, axis: int, width: int) -> Schedule:
    """Along the last axis, a reduction of each repeat gives its best lane. Along another, each row is compared."""
    outer, length, row = math.prod(x[:axis]), x[axis], math.prod(x[axis + 1 :]) * width
    pieces, piece = cut(length * width if row == width else row)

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
        least = 1 if chip.family.copy_pad_bits else BLOCK_BYTES // 4  # a core writes whole blocks
        found = tiled(chip, outer, min(TILE_BYTES // piece, TILE_ROWS), along_rows, least=least)
    else:
        found = tiled(chip, outer * pieces, 1, across_rows)
    return found._replace(visits=math.prod(x))


def suppression(chip: Chip, classes: int, boxes: int, kept: int, width: int) -> Schedule:
    """Sort each class's boxes. Then each of the `kept`, in turn, meets the best part of them."""
    rivals = min(boxes, _PART)
    turn = Scalar(_BOX_BYTES // 4), Vector(rivals * width, _OVERLAP_PASSES), Write(BLOCK_BYTES), Wait()
    steps = *_sorted_rows(chip, 1, boxes, rivals, width), Read(boxes * 4 * width), Loop(ceil_div(kept, classes), turn)
    return tiled(chip, classes, 1, lambda _: steps)._replace(visits=boxes * (classes * boxes.bit_length() + kept))
