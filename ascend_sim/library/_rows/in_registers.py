"""A program's rows on a 950: one row at a time, in a vector function that needs no scratch space.

A tile's steps are kept, and redone on each register whenever the row is read.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ascend_sim import micro
from ascend_sim.dtypes import FLOAT32, UINT16, UINT32, dtype_of
from ascend_sim.integers import ceil_div, pieces
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._formulas import registers
from ascend_sim.library._rows.layout import NZ_WIDTH, Columns, Layout, Lines, PerRow
from ascend_sim.library._rows.steps import square
from ascend_sim.library._tiles.combiners import Combiner
from ascend_sim.library._tiles.grids import Call, per_repeat

_LANES = per_repeat(FLOAT32)
_Register = micro.RegTensor
_Reader = Callable[[int], _Register]
"""Gives the register that starts at a column."""


class Statistic:
    """The row's value, in every lane."""

    def __init__(self, rows: Rows, register: _Register) -> None:
        self._rows, self.register = rows, register

    def map(self, call: Call) -> Statistic:
        self.register = self._rows.computed(call.__name__, self.register)
        return self

    def apply(self, call: Call, other: Statistic | float) -> Statistic:
        value = other.register if isinstance(other, Statistic) else self._rows.constant(other)
        self.register = self._rows.computed(call.__name__, self.register, value)
        return self

    def invert(self) -> Statistic:
        self.register = self._rows.computed("div", self._rows.constant(1), self.register)
        return self

    def copy(self) -> Statistic:
        return Statistic(self._rows, self.register)

    def release(self) -> None:
        pass


class Tile:
    def __init__(self, rows: Rows, read: _Reader) -> None:
        self._rows, self.read, self.length = rows, read, rows.layout.length

    def map(self, call: Call) -> None:
        rows, earlier = self._rows, self.read
        self.read = lambda column: rows.computed(call.__name__, earlier(column))

    def apply(self, call: Call, other: Any) -> None:
        rows, earlier, second = self._rows, self.read, self._rows.reader(other)
        self.read = lambda column: rows.computed(call.__name__, earlier(column), second(column))

    def fold(self, combiner: Combiner, of: Call | None = None, *, times: Any = None, length: int = 0) -> Statistic:
        assert of in (None, square)
        rows, total = self._rows, micro.RegTensor(FLOAT32)
        micro.duplicate(total, combiner.neutral)
        for column, lanes in rows.pieces(length or self.length):
            value = self.read(column)
            if of or times is not None:
                value = rows.computed("mul", value, value if of else rows.reader(times)(column))
            getattr(micro, combiner.register_op)(total, total, value, rows.masks[lanes], "MERGING")
        first, spread = micro.RegTensor(FLOAT32), micro.RegTensor(FLOAT32)
        micro.reduce(first, total, rows.every, combiner.instruction.partition(".")[2])
        micro.duplicate(spread, first, rows.every)
        return Statistic(rows, spread)


class Rows:
    def __init__(self, layout: Layout, lengths: tuple[int, ...]) -> None:
        """The masks are made here, since one made in a loop counts down. `lengths` are those of partial folds."""
        self.layout, self.row = layout, 0
        self._stored = layout.length if layout.keeps_padding else layout.pitch
        counts = {lanes for length in (layout.length, self._stored, *lengths) for _, lanes in self.pieces(length)}
        counts |= {ceil_div(lanes, 2) for lanes in counts}
        self.masks = {lanes: micro.update_mask(FLOAT32, lanes) for lanes in sorted({_LANES, 1, 8, 16, *counts})}
        self.every = self.masks[_LANES]

    def pieces(self, length: int) -> list[tuple[int, int]]:
        return pieces(length, NZ_WIDTH if self.layout.nz_rows else _LANES)

    def computed(self, op: str, *sources: _Register) -> _Register:
        result = micro.RegTensor(FLOAT32)
        getattr(micro, op)(result, *sources, self.every)
        return result

    def constant(self, value: float) -> _Register:
        result = micro.RegTensor(FLOAT32)
        micro.duplicate(result, value)
        return result

    def _at(self, operand: Lines | Columns, column: int) -> LocalTensor:
        is_tile = isinstance(operand, Lines)
        return operand.tensor[self.row * self.layout.row_step + self.layout.offset(column) if is_tile else column :]

    def _load(self, source: LocalTensor, column: int) -> _Register:
        """Fetch only the blocks of this row. What follows them may be a result that is being stored."""
        lanes = min(NZ_WIDTH if self.layout.nz_rows else _LANES, self._stored - column)
        if lanes == _LANES:
            return registers.load(source, FLOAT32, self.every)
        value, is_wide = micro.RegTensor(source.dtype), dtype_of(source).bits == FLOAT32.bits
        micro.load_align(value, source, self.masks[lanes if is_wide else ceil_div(lanes, 2)], block_stride=1)
        if not is_wide:
            micro.unpack(value.view(UINT32), value.view(UINT16))
        return registers.converted(value, FLOAT32, self.every)

    def reader(self, operand: Any) -> _Reader:
        if isinstance(operand, Tile):
            return operand.read
        if isinstance(operand, Lines | Columns):
            return lambda column: self._load(self._at(operand, column), column)
        register = operand.register if isinstance(operand, Statistic) else self.constant(operand)
        return lambda column: register

    def tile(self, source: Lines, into: Lines | None = None, *, discards: bool = False) -> Tile:
        return Tile(self, self.reader(source))

    def statistic(self, source: PerRow) -> Statistic:
        first = source.tensor[self.row * source.step :]
        return Statistic(self, registers.load(first, FLOAT32, self.every, is_single=True))

    def emit(self, target: PerRow | None, statistic: Statistic) -> None:
        if target is None:
            return
        first, dtype = target.tensor[self.row * target.step :], dtype_of(target.tensor)
        if target.fills_block:
            registers.store(first, statistic.register, self.every, self.masks[target.step])
        else:
            value = registers.converted(statistic.register, dtype, self.every)
            micro.store_align(first, value, self.masks[1], dist=f"FIRST_ELEMENT_B{dtype.bits}")

    def store(self, *results: tuple[Lines, Tile]) -> None:
        for column, lanes in self.pieces(self._stored):
            values = [tile.read(column) for _, tile in results]
            if len(results) > 1:  # a destination may be a source of the other result
                micro.local_mem_bar("VEC_LOAD", "VEC_STORE")
            for (target, _), value in zip(results, values, strict=True):
                registers.store(self._at(target, column), value, self.every, self.masks[lanes])
