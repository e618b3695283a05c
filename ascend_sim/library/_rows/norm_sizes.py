"""The host helper of the norms.

The sizes are at most those that the vendor's helpers give (impl/adv_api/tiling in cannmirror/asc-devkit), and our
routines work in the least of them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from ascend_sim.chips import Chip
from ascend_sim.errors import invalid_argument
from ascend_sim.integers import ceil_div, round_up
from ascend_sim.isa.instructions import BLOCK_BYTES
from ascend_sim.library._common import TmpSize, helper

__all__ = ["get_norm_max_min_tmp_size"]

_FLOAT, _BLOCK, _REPEAT = 4, 8, 64
_IN_REGISTERS = ("normalize", "welford_update")  # the vendor too needs nothing for these on a 950
_FORMS = (
    "layer_norm", "layer_norm_rstd", "normalize", "rms_norm", "deep_norm", "group_norm", "batch_norm",
    "layer_norm_grad", "layer_norm_grad_beta", "welford_update", "welford_finalize",
)  # fmt: skip


def _floats(form: str, rows: int, pitch: int, is_half: bool, reuses: bool, has_registers: bool) -> tuple[int, int]:
    """Return the floats for all the rows, and for one."""
    statistics = round_up(rows, _BLOCK)
    match form:
        case "layer_norm" | "deep_norm" | "group_norm":
            lines, fixed = 3 - reuses, 2 * statistics
        case "layer_norm_rstd" if has_registers:
            return (round_up(ceil_div(pitch, _REPEAT), 2 * _REPEAT) + rows,) * 2
        case "layer_norm_rstd" | "normalize":
            fixed = statistics * (form != "normalize")
            return 2 * pitch * (statistics + 1) + fixed, (4 if is_half else 2) * pitch + fixed
        case "rms_norm":
            return (1 + is_half) * rows * pitch + statistics, (1 + is_half) * pitch + _BLOCK
        case "batch_norm":
            return 3 * rows * pitch + 2 * pitch, 3 * rows * _BLOCK * (1 + is_half) + 2 * pitch
        case "layer_norm_grad" if has_registers:
            return (2 * pitch * (not reuses),) * 2
        case "layer_norm_grad":
            return tuple((4 if reuses or is_half else 6) * pitch * pick(rows, pitch) for pick in (max, min))  # type: ignore[return-value]
        case "layer_norm_grad_beta":
            lines, fixed = 2 + 2 * is_half, 0
        case "welford_update":
            lines = 3 if is_half else 2 - reuses
            return lines * round_up(rows * pitch, _REPEAT), lines * _REPEAT
        case _ if has_registers:
            return pitch, pitch
        case _:
            return 2 * (_REPEAT + max(pitch, _REPEAT)), 4 * _REPEAT
    return lines * rows * pitch + fixed, lines * pitch + fixed


@helper
def get_norm_max_min_tmp_size(
    chip: Chip, form: str, shape: Sequence[int], type_size: int, is_reuse_source: bool = False
) -> TmpSize:
    """The vendor's Get...MaxMinTmpSize, for the norm of this name. All but the last axis of `shape` count its rows.

    For `group_norm`, a row is a group.
    """
    if form not in _FORMS:
        raise invalid_argument(f"a norm's form is one of {', '.join(_FORMS)}, not {form!r}")
    has_registers, is_half = chip.family.has_micro_api, type_size < _FLOAT
    if not len(shape) or type_size not in (2, 4) or (has_registers and form in _IN_REGISTERS):
        return TmpSize(0, 0)
    pitch, reuses = round_up(shape[-1], BLOCK_BYTES // type_size), bool(is_reuse_source) and not is_half
    most, least = _floats(form, math.prod(shape[:-1]), pitch, is_half, reuses, has_registers)
    return TmpSize(_FLOAT * max(most, least), _FLOAT * least)
