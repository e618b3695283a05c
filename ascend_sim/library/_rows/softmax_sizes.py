"""The host helpers of the softmax routines.

The sizes are at most those that the vendor's helpers give (impl/adv_api/tiling in cannmirror/asc-devkit), and our
routines work in the least of them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from ascend_sim.chips import Chip
from ascend_sim.errors import invalid_argument
from ascend_sim.integers import round_up
from ascend_sim.isa.instructions import BLOCK_BYTES
from ascend_sim.library._common import TmpSize, helper

__all__ = ["get_softmax_max_min_tmp_size", "get_softmax_rows_at_once"]

_FLOAT, _REPEAT, _GROUP = 4, 64, 8
_MAX_BASIC_BLOCK = 16384


class _Row(NamedTuple):
    """What a row takes of the scratch space, in floats."""

    lines: int
    blocks: int
    repeats: int = 1


# For a float16 source, and for a float32 one.
_ROWS = {
    "softmax": (_Row(1, 1), _Row(1, 1)),
    "softmax_flash_update": (_Row(2, 4, 0), _Row(2, 4, 0)),
    "softmax_flash_v2": (_Row(1, 2), _Row(0, 1)),
    "softmax_flash_v2_basic_block": (_Row(1, 1), _Row(0, 1)),
    "softmax_flash_v3": (_Row(2, 5), _Row(2, 5)),
    "softmax_grad": (_Row(3, 2), _Row(1, 2)),
    "softmax_grad_front": (_Row(3, 2), _Row(1, 1)),
}


def _row_bytes(form: str, shape: Sequence[int], type_size: int, statistic_size: int | None) -> tuple[int, int]:
    """Return the number of rows, and the bytes for each."""
    if form not in _ROWS:
        raise invalid_argument(f"a softmax's form is one of {', '.join(_ROWS)}, not {form!r}")
    if not len(shape) or min(shape) < 1 or not {type_size, statistic_size or type_size} <= {2, 4}:
        return 0, 0  # as the vendor's helpers, which only log the mistake
    row = _ROWS[form][type_size == _FLOAT]
    floats = row.lines * shape[-1] + row.blocks * BLOCK_BYTES // (statistic_size or type_size) + row.repeats * _REPEAT
    return math.prod(shape[:-1]), _FLOAT * floats


@helper
def get_softmax_max_min_tmp_size(
    chip: Chip, form: str, shape: Sequence[int], type_size: int, statistic_size: int | None = None
) -> TmpSize:
    """The vendor's GetSoftMax...MaxTmpSize and MinTmpSize. `form` is a routine's name; `softmax` stands for the rest.

    The forms `softmax_flash_update` and `softmax_flash_v2_basic_block` are for those options.
    """
    rows, size = _row_bytes(form, shape, type_size, statistic_size)
    if size and chip.family.has_micro_api:  # the vendor takes all the rows at once
        if form.startswith("softmax_grad"):
            return TmpSize(rows * size, _FLOAT * _REPEAT)
        line = shape[-1] if _ROWS[form][type_size == _FLOAT].lines else 0
        size = _FLOAT * rows * (line + (_REPEAT if form == "softmax_flash_v3" else _GROUP))
        return TmpSize(size, size)
    if size and form == "softmax_flash_v2_basic_block":
        most = min(rows, max(_MAX_BASIC_BLOCK // 2 // shape[-1], _GROUP))
        return TmpSize(most * size, min(rows, _GROUP) * size)
    return TmpSize(rows * size, size)


@helper
def get_softmax_rows_at_once(
    chip: Chip, form: str, shape: Sequence[int], type_size: int, statistic_size: int | None, scratch_bytes: int
) -> int:
    """The `splitM` of a SoftMaxTiling. Where it can, it divides the rows into equal groups of eights."""
    rows, size = _row_bytes(form, shape, type_size, statistic_size)
    if chip.family.has_micro_api or not size:
        return rows
    fitting = min(scratch_bytes // size, rows)
    if fitting > _GROUP and rows % _GROUP == 0 and shape[-1] % _REPEAT == 0:
        groups = range(_GROUP, min(fitting, round_up(_MAX_BASIC_BLOCK // shape[-1], _GROUP)) + 1, _GROUP)
        return max((group for group in groups if rows % group == 0), default=_GROUP)
    return fitting - fitting % _GROUP if _GROUP < fitting < rows else fitting
