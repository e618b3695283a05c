"""Every quantisation call converts a matrix to a working type, takes steps on it, and converts the result."""

from __future__ import annotations

from typing import NamedTuple

from ascend_sim.isa.scalars import Bits
from ascend_sim.launch.tensors import LocalTensor


class Sharing(NamedTuple):
    """Which elements share a scale or an offset. 0 stands for all the rows, or all the columns."""

    rows: int
    columns: int
    pitch: int
    """The values for one group of rows."""

    def start(self, row: int) -> int:
        return row // self.rows * self.pitch if self.rows else 0


class Step(NamedTuple):
    op: str
    """"add" or "mul"."""
    operand: LocalTensor | Bits
    """A scalar is of the working type."""
