"""Where a program's rows and its other operands lie."""

from __future__ import annotations

from typing import NamedTuple

from ascend_sim.dtypes import dtype_of
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._tiles.grids import per_block

NZ_WIDTH = 16


class Layout(NamedTuple):
    rows: int
    length: int
    """The elements of a row that count."""
    pitch: int
    """Those with its padding."""
    nz_rows: int = 0
    """In the NZ format, the rows with their padding. Each group of 16 columns then lies by itself."""
    keeps_padding: bool = False
    """Whether a 950 leaves the result's padding alone."""

    @property
    def row_step(self) -> int:
        return NZ_WIDTH if self.nz_rows else self.pitch

    def offset(self, column: int, rows: int = 0) -> int:
        """Where a column of the first row lies. `rows` replaces `nz_rows`."""
        if not self.nz_rows:
            return column
        return column // NZ_WIDTH * (rows or self.nz_rows) * NZ_WIDTH + column % NZ_WIDTH


class Lines(NamedTuple):
    """A value for each element, as the layout says."""

    tensor: LocalTensor


class Columns(NamedTuple):
    """A value for each column."""

    tensor: LocalTensor


class PerRow(NamedTuple):
    """A value for each row: side by side, or each filling a block."""

    tensor: LocalTensor
    fills_block: bool = False

    @property
    def step(self) -> int:
        return per_block(dtype_of(self.tensor)) if self.fills_block else 1


Operand = Lines | Columns | PerRow
