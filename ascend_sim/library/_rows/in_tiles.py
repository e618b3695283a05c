"""A program's rows as tensor-level calls, on as many rows at a time as the scratch space holds.

Each row has a block for each statistic, whose lanes are equal, and a part of the `spare` lines, in which folds add up
and narrow operands are widened.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ascend_sim import kernel
from ascend_sim.dtypes import FLOAT32, dtype_of
from ascend_sim.integers import ceil_div, pieces, round_up
from ascend_sim.isa import catalogue
from ascend_sim.launch.block import current_block
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import Scratch, discard, has_registers, ordered
from ascend_sim.library._math.running import convert
from ascend_sim.library._rows.layout import NZ_WIDTH, Columns, Layout, Lines, PerRow
from ascend_sim.library._rows.steps import square
from ascend_sim.library._tiles import grids
from ascend_sim.library._tiles.combiners import MAX, Combiner
from ascend_sim.library._tiles.grids import MAX_REPEATS, MAX_STRIDE, Call, Grid, per_block, per_repeat

_BLOCK, _LANES = per_block(FLOAT32), per_repeat(FLOAT32)
_BYTES = FLOAT32.nbytes(1)
_MAX_ROWS = MAX_REPEATS // _BLOCK * _BLOCK
_WITH_SCALAR = {"add": ordered.adds, "mul": ordered.muls}
Ranges = Sequence[tuple[int, int]]
"""The first column and the width of each part of a row. The first is the widest."""


class Room(NamedTuple):
    """How the scratch space is divided."""

    rows: int
    spare_width: int
    has_brcb: bool


def _divide(elements: int, layout: Layout, fixed: int, unit: int) -> Room:
    """`fixed` elements of each row hold its tiles and its statistics."""
    widest = NZ_WIDTH if layout.nz_rows else layout.pitch
    spare = min(widest, _LANES)
    instructions = catalogue.tensor_instructions(current_block().host.chip.family.instruction_set)
    has_brcb = FLOAT32 in instructions["brcb"] and elements >= _BLOCK * (fixed + spare + 1)
    fixed += has_brcb
    rows = max(min(elements // (fixed + spare), _MAX_ROWS), 1)
    rows = min(rows - rows % _BLOCK, round_up(layout.rows, _BLOCK)) if has_brcb else min(rows, layout.rows)
    left = elements // rows - fixed
    return Room(rows, min(widest, left - left % (_LANES if left > _LANES else unit)), has_brcb)


def _cast(dst: Grid, src: Grid, lines: int, width: int) -> None:
    if lines == 1 or dst.pitch == src.pitch == width:
        convert(dst.tensor, src.tensor, lines * width)
    elif width <= _LANES and max(dst.stride, src.stride) <= MAX_STRIDE:
        convert(dst.tensor, src.tensor, width, lines, kernel.UnaryRepeatParams(1, 1, dst.stride, src.stride))
    else:
        for line in range(lines):
            convert(dst.at(line, 0), src.at(line, 0), width)


def _assign(dst: Grid, src: Grid, lines: int, width: int) -> None:
    if dtype_of(dst.tensor) is dtype_of(src.tensor):
        grids.combine(ordered.max, dst, src, src, lines, width)
    else:
        _cast(dst, src, lines, width)


def spread(block: LocalTensor, source: LocalTensor, index: int, spare: LocalTensor) -> None:
    """Fill a block of float32 with one element. A reduction can read any lane, and here does so for each result."""
    lane, is_wide = index % per_block(dtype_of(source)), dtype_of(source) is FLOAT32
    assert MAX.reduce_repeat is not None
    copies = block if is_wide else spare.view(source.dtype)
    MAX.reduce_repeat(copies, source[index - lane :], (1 << lane, 0), _BLOCK, 1, 1, 0)
    if not is_wide:
        convert(block, copies, _BLOCK)


class Statistic:
    def __init__(self, rows: Rows) -> None:
        self._rows, self.tensor, self._count = rows, rows.free_blocks.pop(), rows.count * _BLOCK

    def map(self, call: Call) -> Statistic:
        call(self.tensor, self.tensor, self._count)
        return self

    def apply(self, call: Call, other: Statistic | float) -> Statistic:
        if isinstance(other, Statistic):
            call(self.tensor, self.tensor, other.tensor, self._count)
        elif call.__name__ in _WITH_SCALAR:
            _WITH_SCALAR[call.__name__](self.tensor, self.tensor, other, self._count)
        else:
            call(self.tensor, self.tensor, self._constant(other), self._count)
        return self

    def invert(self) -> Statistic:
        ordered.div(self.tensor, self._constant(1), self.tensor, self._count)
        return self

    def copy(self) -> Statistic:
        twin = Statistic(self._rows)
        ordered.muls(twin.tensor, self.tensor, 1, self._count)
        return twin

    def release(self) -> None:
        self._rows.free_blocks.append(self.tensor)

    def _constant(self, value: float) -> LocalTensor:
        ordered.duplicate(self._rows.spare.tensor, value, self._count)
        return self._rows.spare.tensor


class _Place(NamedTuple):
    """The current rows of a tile."""

    tensor: LocalTensor
    nz_rows: int = 0


class Tile:
    """Its values stay in the source until the first step, which writes them to `work`."""

    def __init__(self, rows: Rows, source: _Place, work: _Place, into: Lines | None) -> None:
        self._rows, self.place, self._work, self._into = rows, source, work, into
        self.length = rows.layout.length

    def is_in(self, target: Lines) -> bool:
        return target is self._into and self.place is self._work

    def move(self, target: _Place) -> None:
        for column, width in self._rows.split():
            _assign(self._rows.grid(target, column), self._rows.grid(self.place, column), self._rows.count, width)
        self.place = target

    def map(self, call: Call, *scalar: float) -> None:
        rows = self._rows
        for column, width in rows.split():
            call(
                rows.grid(self._work, column).tensor, rows.grid(self.place, column).tensor, *scalar, rows.count * width
            )
        self.place = self._work

    def apply(self, call: Call, other: Any, ranges: Ranges | None = None) -> None:
        rows = self._rows
        if not isinstance(other, Statistic | Tile | Lines | Columns):
            self.map(_WITH_SCALAR[call.__name__], other)
            return
        ranges = ranges or ([(0, self.length)] if isinstance(other, Columns) else None)
        if ranges and self.place is not self._work and sum(width for _, width in ranges) < rows.layout.pitch:
            self.move(self._work)
        is_narrow = isinstance(other, Lines | Columns) and dtype_of(other.tensor) is not FLOAT32
        at_once = rows.spare.pitch * (rows.room.rows if isinstance(other, Columns) else 1) // 16 * 16
        for column, width in rows.split(ranges, at_once if is_narrow else 0):
            second = rows.widened(other, column, width)
            grids.combine(call, rows.grid(self._work, column), rows.grid(self.place, column), second, rows.count, width)
        self.place = self._work

    def fold(
        self, combiner: Combiner, of: Call | None = None, *, times: Any = None, length: int = 0,
        ranges: Ranges | None = None,
    ) -> Statistic:  # fmt: skip
        """`times` must be float32."""
        assert of in (None, square)
        rows, spare, times = self._rows, self._rows.spare, self if of else times
        parts = rows.split(ranges or [(0, length or self.length)], spare.pitch)
        total, full = rows.grid(self.place, parts[0][0]), parts[0][1]
        for at, (column, width) in enumerate(parts):
            values = rows.grid(self.place, column)
            if times is not None:
                call = ordered.mul_add_dst if at else ordered.mul
                grids.combine(call, spare, values, rows.widened(times, column, width), rows.count, width)
                total = spare
            elif at:
                if total is not spare and width < full:
                    _assign(spare, total, rows.count, full)
                grids.combine(combiner.call, spare, total, values, rows.count, width)
                total = spare
        if full > _LANES and total is not spare:
            _assign(spare, total, rows.count, full)
            total = spare
        total = grids.halve(combiner.call, spare.tensor, total, rows.count, full, _LANES)
        return rows.reduced(combiner, total, min(full, _LANES))


class Rows:
    def __init__(self, layout: Layout, space: Scratch, limit: int, tiles: int, statistics: int, unit: int) -> None:
        """Use at most `limit` bytes if that is enough for a row. `unit` is the narrowest that `spare` may be."""
        fixed = tiles * layout.pitch + statistics * _BLOCK
        space.require(_BYTES * (fixed + unit))
        self.layout, self.first, self.count = layout, 0, 0
        self.room = _divide(max(min(space.size, limit) // _BYTES, fixed + unit), layout, fixed, unit)
        rows = self.room.rows
        self._tiles = [_Place(space.take(FLOAT32, rows * layout.pitch), rows) for _ in range(tiles)]
        self._blocks = [space.take(FLOAT32, rows * _BLOCK) for _ in range(statistics)]
        self.spare = Grid(space.take(FLOAT32, rows * self.room.spare_width), self.room.spare_width)
        self._dense = space.take(FLOAT32, rows) if self.room.has_brcb else None
        space.discard_taken()
        self._free_tiles: list[_Place] = []
        self.free_blocks: list[LocalTensor] = []

    def batches(self) -> Iterator[None]:
        for first, count in pieces(self.layout.rows, self.room.rows):
            self.first, self.count = first, count
            self._free_tiles, self.free_blocks = list(self._tiles), list(self._blocks)
            yield

    def split(self, ranges: Ranges | None = None, most: int = 0) -> list[tuple[int, int]]:
        """Cut the ranges, by default the padded row, into parts that lie together and have at most `most` elements."""
        together = NZ_WIDTH if self.layout.nz_rows else self.layout.pitch
        ranges, step = ranges or [(0, self.layout.pitch)], min(together, most or together)
        return [(start + at, width) for start, length in ranges for at, width in pieces(length, step)]

    def grid(self, place: _Place, column: int) -> Grid:
        return Grid(place.tensor[self.layout.offset(column, place.nz_rows) :], self.layout.row_step)

    def _place(self, lines: Lines) -> _Place:
        return _Place(lines.tensor[self.first * self.layout.row_step :])

    def widened(self, operand: Statistic | Tile | Lines | Columns, column: int, width: int) -> Grid:
        """Return a part of an operand as float32. A narrower one passes through `spare`."""
        if isinstance(operand, Statistic):
            return Grid(operand.tensor, _BLOCK, 0)
        if isinstance(operand, Columns):
            part, room, lines = Grid(operand.tensor[column:], 0), Grid(self.spare.tensor, 0), 1
        else:
            place = operand.place if isinstance(operand, Tile) else self._place(operand)
            part, room, lines = self.grid(place, column), self.spare, self.count
        if dtype_of(part.tensor) is FLOAT32:
            return part
        _cast(room, part, lines, width)
        return room

    def tile(self, source: Lines, into: Lines | None = None, *, discards: bool = False) -> Tile:
        """Work in `into` if that is float32. If it `discards`, the source loses its values."""
        into = into if into is not None and dtype_of(into.tensor) is FLOAT32 and not discards else None
        work = self._free_tiles.pop() if into is None else self._place(into)
        tile = Tile(self, self._place(source), work, into)
        if discards or dtype_of(source.tensor) is not FLOAT32:
            tile.move(work)
        if discards and not has_registers():
            discard(self._place(source).tensor, self.count * self.layout.pitch)
        return tile

    def reduced(self, combiner: Combiner, lines: Grid, width: int) -> Statistic:
        assert combiner.reduce_repeat is not None
        result = Statistic(self)
        if self._dense is not None:
            combiner.reduce_repeat(self._dense, lines.tensor, width, self.count, 1, 1, lines.stride)
            ordered.brcb(result.tensor, self._dense, ceil_div(self.count, _BLOCK))
        else:  # reduce each line eight times
            for row in range(self.count):
                combiner.reduce_repeat(result.tensor[row * _BLOCK :], lines.at(row, 0), width, _BLOCK, 1, 1, 0)
        return result

    def gathered(self, tensor: LocalTensor, indices: Sequence[int]) -> Statistic:
        result = Statistic(self)
        for row, index in enumerate(indices):
            spread(result.tensor[row * _BLOCK :], tensor, index, self.spare.tensor)
        return result

    def statistic(self, source: PerRow) -> Statistic:
        first = source.tensor[self.first * source.step :]
        if not source.fills_block and (self._dense is None or dtype_of(first) is not FLOAT32):
            return self.gathered(source.tensor, range(self.first, self.first + self.count))
        result = Statistic(self)
        if source.fills_block:
            _assign(Grid(result.tensor, _BLOCK), Grid(first, source.step), self.count, _BLOCK)
        else:
            ordered.brcb(result.tensor, first, ceil_div(self.count, _BLOCK))
        return result

    def emit(self, target: PerRow | None, statistic: Statistic) -> None:
        if target is None:
            return
        first, blocks = target.tensor[self.first * target.step :], statistic.tensor
        if dtype_of(first) is not FLOAT32:
            blocks = first if target.fills_block else self.spare.tensor.view(first.dtype)
            convert(blocks, statistic.tensor, 2 * _BLOCK, self.count, kernel.UnaryRepeatParams(1, 0, 1, 1))
        elif target.fills_block:
            ordered.muls(first, blocks, 1, self.count * _BLOCK)
        if not target.fills_block:
            assert MAX.reduce_repeat is not None
            MAX.reduce_repeat(first, blocks, 1, self.count, 1, 1, 1)  # only a reduction writes at any address

    def store(self, *results: tuple[Lines, Tile]) -> None:
        for target, tile in results:
            if not tile.is_in(target):
                tile.move(self._place(target))
