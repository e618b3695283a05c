"""The scratch space of the elementwise routines, and the host helpers that report it.

The sizes are those that the vendor's helpers give (impl/adv_api/tiling in cannmirror/asc-devkit), so that an operator
is tiled as it is for a card. Our routines work in the same space.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

from ascend_sim import chips
from ascend_sim.chips import Chip, Family
from ascend_sim.errors import invalid_argument
from ascend_sim.isa.instructions import REGISTER_BYTES
from ascend_sim.library._common import TmpBufferFactor, TmpSize, helper

__all__ = ["get_max_min_tmp_size", "get_tmp_buffer_factor_size"]


class Need(NamedTuple):
    factor: int
    """How many times the source's bytes a call can use."""
    least: int
    extra: int = 0
    is_fixed: bool = False
    """Whether the helper asks for the largest size."""

    def sizes(self, source_bytes: int) -> TmpSize:
        largest = max(self.factor * source_bytes + self.extra, self.least)
        return TmpSize(largest, largest if self.is_fixed else self.least)


NO_SCRATCH = Need(0, 0)


@functools.cache
def _rows() -> dict[str, list[dict[str, str]]]:
    found: dict[str, list[dict[str, str]]] = {}
    for row in chips.read_table("scratch.csv", "ascend_sim.library._math"):
        for name in row["routines"].split():
            found.setdefault(name.replace("_", ""), []).append(row)
    return found


def need_of(family: Family, routine: str, type_size: int, is_reuse_source: bool = False) -> Need:
    rows = _rows().get(routine.replace("_", "").lower())
    if rows is None:
        raise invalid_argument(f"the library has no elementwise routine {routine!r}")
    row = next(row for row in rows if not row["on"] or family.instruction_set in row["on"].split())
    cell = row["narrow"] if type_size < 4 else (is_reuse_source and row["reused"]) or row["wide"]
    factor, _, least = cell.partition("/")
    extra = int(row["extra"] or 0)
    if least == "all":
        return Need(int(factor), 0, extra, is_fixed=True)
    return Need(int(factor), int(least or int(factor) * REGISTER_BYTES + extra), extra)


@helper
def get_max_min_tmp_size(
    chip: Chip, routine: str, shape: Sequence[int], type_size: int, is_reuse_source: bool = False
) -> TmpSize:
    """The vendor's Get...MaxMinTmpSize, for the elementwise routine of this name."""
    return need_of(chip.family, routine, type_size, is_reuse_source).sizes(math.prod(shape) * type_size)


@helper
def get_tmp_buffer_factor_size(chip: Chip, routine: str, type_size: int) -> TmpBufferFactor:
    """The vendor's Get...TmpBufferFactorSize, for the elementwise routine of this name."""
    need = need_of(chip.family, routine, type_size)
    return TmpBufferFactor(need.factor, need.extra)
