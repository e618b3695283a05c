"""Splits a program's rows among the cores, and into tiles that fit UB."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from ascend_sim import dtypes, kernel
from ascend_sim.chips import Chip
from ascend_sim.dtypes import DType
from ascend_sim.integers import ceil_div, round_up
from ascend_sim.isa.instructions import REGISTER_BYTES
from ascend_sim.library._tiles.combiners import SUM, Combiner
from ascend_sim.library._tiles.grids import per_block, per_repeat
from ascend_sim.ops.casts.conversion import Conversions, conversions
from ascend_sim.ops.common import tiling, ub_broadcast
from ascend_sim.ops.common.placement import NotModelled
from ascend_sim.ops.reductions import folds
from ascend_sim.ops.reductions.panels import Panel
from ascend_sim.runtime.tensor import Shape

STATISTICS = 5  # three for a program, one for a piece of a long row, and one for a constant
MIN_COLUMNS = 32  # a block of any dtype
_BYTES_PER_CORE = 8192  # of the accumulator's type, padding included
_COLUMN_UNIT = 64
_STREAMED_COLUMNS = 256
_SMALL_TILE, _MAX_SMALL_TILES = 1024, 8  # elements; tiles per core, above which latency dominates
_NO_CASTS = Conversions(lambda capacity: kernel.data_copy, 1)

Parameter = Literal["element", "row"]
"""An input with one value per element of a row, or one block of equal values per row."""


def accumulator(dtype: DType) -> DType:
    return dtypes.FLOAT32 if dtype.kind == "float" else dtypes.INT64 if dtype.bits == 64 else dtypes.INT32


class RowProgram(NamedTuple):
    """An operator's computation on rows. Its tensors are the outputs, the input, the parameters and the addend."""

    body: Callable[..., None]
    """Takes a `schedule.Rows`, and then the `constants`."""
    source: DType
    constants: tuple[Any, ...] = ()
    stores: int = 0
    """How many outputs have the input's shape and dtype. They come first."""
    statistics: tuple[DType, ...] = ()
    """The dtypes of the other outputs, which have one element per row."""
    parameters: tuple[Parameter, ...] = ()
    combiner: Combiner = SUM
    broadcasts: bool = True
    """Whether it applies a statistic to the rows."""
    folds_copy: bool = False
    """Whether it reduces a function of the rows while keeping the rows."""
    addend: Literal["exact", "rounded"] | None = None
    """Whether a second input is added to the rows, and the sum rounded to their dtype. It needs `folds_copy`."""
    max_merged_length: float = math.inf
    """Longer rows go one at a time, even if several fit UB."""
    in_strips: bool = False
    """Whether a tile of columns may be as narrow as a block, with single buffers, so as to hold the whole axis."""

    @property
    def outputs(self) -> tuple[DType, ...]:
        return (self.source,) * self.stores + self.statistics


class Extent(NamedTuple):
    """A dense tensor's shape as three axes. The middle one is reduced."""

    outer: int
    length: int
    inner: int

    @classmethod
    def around(cls, shape: Shape, first: int, end: int) -> Extent:
        outer, length, inner = math.prod(shape[:first]), math.prod(shape[first:end]), math.prod(shape[end:])
        return cls(1, 1, outer * inner) if length == 1 and inner > 1 else cls(outer, length, inner)

    def needs_transposing(self, chip: Chip) -> bool:
        """Whether the reduced axis must be moved last to get tiles of a useful size."""
        has_tiny_tiles = self.length * self.inner < _SMALL_TILE and self.outer > _MAX_SMALL_TILES * chip.vector_cores
        return self.inner > 1 and (self.inner < MIN_COLUMNS or has_tiny_tiles)


def last_piece(count: int, step: int, minimum: int) -> int:
    """Return the remainder after whole steps. One shorter than `minimum` absorbs a step."""
    rest = count % step
    return rest + step if 0 < rest < minimum and count > step else rest


class Strides(NamedTuple):
    """A tensor's strides in elements: between groups, between rows and along a row."""

    group: int
    row: int
    element: int


class Tile(NamedTuple):
    rows: int
    length: int
    """Elements per row. With partial rows, each fold is a pass over global memory."""
    output_buffers: int = 2


class Buffers(NamedTuple):
    """Each buffer's capacity in elements."""

    tile: int
    spare: int
    statistic: int
    emitted: int
    parameter: int


class RowTiling:
    """Tiles one program. Rows that are lines form one group. Columns form a group per outer index."""

    def __init__(self, chip: Chip, program: RowProgram, extent: Extent) -> None:
        self.chip, self.program, self.length = chip, program, extent.length
        self.in_lines = extent.inner == 1
        self.groups, self.rows = (1, extent.outer) if self.in_lines else (extent.outer, extent.inner)
        self.wide = wide = accumulator(program.source)
        self.unit = max(map(per_block, (program.source, *program.outputs)))
        pairs = [(program.source, wide), *((wide, dtype) for dtype in program.outputs)]
        pairs = [(src, dst) for src, dst in pairs if src is not dst]
        casts = conversions(chip.family, *pairs) if pairs else _NO_CASTS
        if casts is None:
            raise NotModelled(f"the {chip.family.name} has no instructions to convert {program.source} to {wide}")
        self.casts = casts
        self.fold: type[folds.Fold] = folds.Columns
        if self.in_lines:
            has_instructions = folds.Lines.is_supported(
                chip.family, program.combiner, wide, broadcasts=program.broadcasts
            )
            rotated = folds.GatheredLines if folds.GatheredLines.is_supported(chip.family, wide) else folds.RotatedLines
            self.fold = folds.Lines if has_instructions else rotated
        writes_blocks = self.in_lines and not chip.family.copy_pad_bits
        self._row_unit = 1 if self.in_lines else self.unit if program.in_strips else _COLUMN_UNIT
        if writes_blocks and program.statistics:  # so that a tile's statistics are whole blocks
            self._row_unit = self.unit
        self.stored_length = self.unit if writes_blocks and self.rows > 1 and self.length < self.unit else self.length
        """Row pitch of the stored outputs, in elements. It is one block if short rows are written as whole blocks."""
        is_ragged = writes_blocks and self.length > self.unit and self.length % self.unit > 0
        self.has_ragged_ends = is_ragged and program.stores > 0 and "row" not in program.parameters
        """Whether the vendor's kernel handles each row's last block apart. InstanceNorm's layout has no such ends."""

    def operands(self) -> list[tuple[DType, int, Strides]]:
        """The dtype, size and strides of each of the program's tensors."""
        source, rows = self.program.source, self.groups * self.rows

        def full(length: int) -> tuple[DType, int, Strides]:
            strides = Strides(0, length, 1) if self.in_lines else Strides(length * self.rows, 1, self.rows)
            return source, rows * length, strides

        parameters = {
            "element": (source, self.length, Strides(0, 0, 1)),
            "row": (source, rows * self.unit, Strides(0, self.unit, 0)),
        }
        return [
            *[full(self.stored_length)] * self.program.stores,
            *((dtype, rows, Strides(self.rows, 1, 0)) for dtype in self.program.statistics),
            full(self.length),
            *(parameters[kind] for kind in self.program.parameters),
            *[full(self.length)] * bool(self.program.addend),
        ]

    def shares(self) -> list[tuple[tuple[int, int], tuple[int, int]]]:
        """Return each block's (start, count) of groups and of rows."""
        size = self.wide.nbytes(self.groups * self.panel(self.rows, self.length).size)
        cores = min(self.chip.vector_cores, ceil_div(size, _BYTES_PER_CORE))
        groups = tiling.pieces(self.groups, ceil_div(self.groups, cores))
        step = round_up(ceil_div(self.rows, cores // len(groups)), self._row_unit)
        last = last_piece(self.rows, step, self.min_rows)
        pieces = tiling.pieces(self.rows - last, step) + [(self.rows - last, last)] * bool(last)
        return [(group, rows) for group in groups for rows in pieces]

    @property
    def min_rows(self) -> int:
        """Per tile. `Panel` cannot store a line that is cut shorter than a unit."""
        return 1 if self.in_lines else self.unit

    @property
    def min_length(self) -> int:
        return self.unit if self.in_lines else 1

    def panel(self, rows: int, length: int) -> Panel:
        return Panel(rows, length, self.unit) if self.in_lines else Panel(length, rows, self.unit)

    def buffers(self, tile: Tile) -> Buffers:
        program, lanes = self.program, per_repeat(self.wide)
        panel = self.panel(tile.rows, tile.length)
        pitch = panel.pitch + (0 if self.in_lines and tile.length == self.length else self.unit)
        if self.in_lines:
            half = panel.lines * min(pitch, round_up(ceil_div(pitch, 2), lanes))
            statistic = round_up(tile.rows, lanes if tile.rows > lanes else self.unit) * self.fold.lanes(self.wide)
        else:
            half, statistic = ceil_div(panel.lines, 2) * pitch, pitch
        size = panel.lines * pitch
        parameter = max(
            pitch * ("element" in program.parameters), tile.rows * self.unit * ("row" in program.parameters)
        )
        counts = size, size if program.folds_copy else half, statistic, tile.rows + self.unit, parameter
        return Buffers(*(round_up(count, max(lanes, self.casts.unit)) for count in counts))

    def _fits(self, tile: Tile) -> bool:
        program, sizes, casts = self.program, self.buffers(tile), self.casts
        wide = sizes.spare + STATISTICS * sizes.statistic + len(program.parameters) * sizes.parameter
        wide += 0 if program.source is self.wide else sizes.tile
        size = (
            self.wide.nbytes(wide)
            + 2 * program.source.nbytes(sizes.tile)
            + tile.output_buffers * self.result_bytes(sizes)
        )
        size += casts.fixed_bytes + casts.scratch_bits * sizes.tile // 8 + self.fold.ub_bytes_per_row * tile.rows
        return size + REGISTER_BYTES <= tiling.usable_ub(self.chip)

    def result_bytes(self, sizes: Buffers) -> int:
        statistics = (dtype.nbytes(sizes.emitted) for dtype in self.program.statistics)
        return max([self.program.source.nbytes(sizes.tile) * bool(self.program.stores), *statistics])

    def tile(self, rows: int) -> Tile:
        """Choose the tile for a block with `rows` rows per group: whole rows if enough fit, else pieces."""
        if self.in_lines:
            few = min(rows, self._row_unit)
            single = Tile(few, self.length, output_buffers=1)
            goes_alone = self.length > self.program.max_merged_length
            found = (
                self._of_whole_rows(rows, few if goes_alone else min(rows, ub_broadcast.MAX_VALUES))
                or (single if self._fits(single) else None)
                or self._of_pieces(few, self.length, per_repeat(self.wide))
                or self._of_pieces(few, self.length, self.unit)
            )
        else:
            max_length = min(self.length, ub_broadcast.MAX_VALUES)
            found = (
                (self._of_whole_rows(rows, rows) if max_length == self.length else None)
                or self._of_pieces(min(rows, self.unit if self.program.in_strips else _STREAMED_COLUMNS), max_length, 1)
                or self._of_pieces(min(rows, _COLUMN_UNIT), max_length, 1)
            )
        if found is None:
            raise NotModelled(f"a UB of {self.chip.ub_bytes} bytes is too small for one tile")
        return found

    def _of_whole_rows(self, rows: int, limit: int) -> Tile | None:
        limit = _largest(limit, self._row_unit, lambda count: self._fits(Tile(count, self.length)))
        if not limit:
            return None
        return Tile(rows if limit == rows else tiling.equal_tiles(rows, limit, self._row_unit), self.length)

    def _of_pieces(self, rows: int, max_length: int, step: int) -> Tile | None:
        limit = _largest(max_length, step, lambda length: self._fits(Tile(rows, length)))
        return Tile(rows, min(tiling.equal_tiles(self.length, limit, step), self.length)) if limit else None


def _largest(limit: int, unit: int, fits: Callable[[int], bool]) -> int:
    """Return `limit` if it fits, else the largest multiple of `unit` that does, or 0."""
    if fits(limit):
        return limit
    low, high = 0, ceil_div(limit, unit)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if fits(middle * unit) else (low, middle)
    return low * unit
