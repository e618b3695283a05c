"""Each family's cube operand formats, from `chips/data/cube_formats.csv`."""

from __future__ import annotations

import functools
from typing import NamedTuple

from ascend_sim import chips, dtypes
from ascend_sim.chips import Chip
from ascend_sim.dtypes import DType

FRACTAL_ROWS = 16
FRACTAL_ROW_BYTES = 32
SMALL_C0 = 4
"""The channels in a block of the small-channel layout, NC1HWC0_C04."""


class Format(NamedTuple):
    element_bytes: int
    macs_per_cycle: int
    mantissa_bits: int
    """The mantissa width that float32 operands are rounded to, or 0 for no rounding."""

    @property
    def fractal_depth(self) -> int:
        return FRACTAL_ROW_BYTES // self.element_bytes


@functools.cache
def _table() -> dict[tuple[str, str], Format]:
    return {
        (family, row["format"]): Format(*(int(row[column] or 0) for column in Format._fields))
        for row in chips.read_table("cube_formats.csv")
        for family in row["families"].split()
    }


def format_of(chip: Chip, dtype: DType, *, hf32: bool = False) -> Format:
    """Look up a dtype that runs on the cube. uint8 is int8 with another zero point."""
    name = "hf32" if hf32 and dtype is dtypes.FLOAT32 else "int8" if dtype is dtypes.UINT8 else dtype.name
    return _table()[chip.family.name, name]


@functools.cache
def drain_operators(family: str) -> frozenset[str]:
    """The operator types that the copy out of L0C applies on its way, so that they need no vector work."""
    rows = chips.read_table("cube_drains.csv")
    return frozenset(name for row in rows if family in row["families"].split() for name in row["applies"].split())
