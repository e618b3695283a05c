"""The scratch space of the reductions. These are the vendor's figures, and ours work within them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Protocol

from ascend_sim.chips import Chip
from ascend_sim.errors import invalid_argument
from ascend_sim.integers import ceil_div, round_up
from ascend_sim.isa.instructions import BLOCK_BYTES, REGISTER_BYTES
from ascend_sim.library._common import TmpBufferFactor, TmpSize, helper
from ascend_sim.library._tiles.transposes import SIDE

__all__ = [
    "get_cum_sum_max_min_tmp_size",
    "get_mean_max_min_tmp_size",
    "get_mean_tmp_buffer_factor_size",
    "get_reduce_all_max_min_tmp_size",
    "get_reduce_any_max_min_tmp_size",
    "get_reduce_max_max_min_tmp_size",
    "get_reduce_mean_max_min_tmp_size",
    "get_reduce_min_max_min_tmp_size",
    "get_reduce_prod_max_min_tmp_size",
    "get_reduce_sum_max_min_tmp_size",
    "get_reduce_xor_sum_max_min_tmp_size",
    "get_sum_max_min_tmp_size",
]


def _blocks(size: int) -> int:
    return round_up(size, BLOCK_BYTES)


def _power_below(count: int, *, or_equal: bool = False) -> int:
    return 1 << max((count - (not or_equal)).bit_length() - 1, 0)


def _row_bytes(kind: str, rows: int, width: int, size: int, reuses: bool) -> int:
    if kind in ("any", "all") and size == 1:
        return 2 * _blocks(width) + rows * BLOCK_BYTES
    half = _power_below(width, or_equal=rows == 1) * size
    if kind == "prod":
        return REGISTER_BYTES + (0 if reuses else max(half, BLOCK_BYTES) + rows * BLOCK_BYTES)
    if reuses or width * size <= (REGISTER_BYTES if kind in ("sum", "mean") else BLOCK_BYTES):
        return 0
    if kind in ("sum", "mean"):
        return rows * half
    return rows * (BLOCK_BYTES if width * size < REGISTER_BYTES else REGISTER_BYTES)


class _PatternHelper(Protocol):
    def __call__(
        self, chip: Chip | str, /, shape: Sequence[int], type_size: int, pattern: str, is_reuse_source: bool = False
    ) -> TmpSize: ...


def _pattern_helper(kind: str) -> _PatternHelper:
    def sizes(chip: Chip, shape: Sequence[int], type_size: int, pattern: str, is_reuse_source: bool = False) -> TmpSize:
        if pattern == "R":  # the vendor logs an error and goes on, and operators size the basic ReduceSum's space so
            shape, pattern = (1, math.prod(shape)), "AR"
        if len(shape) != 2 or pattern not in ("AR", "RA"):
            raise invalid_argument(f"a reduction takes two sizes and the pattern AR or RA, not {shape} and {pattern}")
        rows, width = shape
        if pattern == "AR":
            size = _row_bytes(kind, rows, width, type_size, is_reuse_source)
        else:
            size = 0 if is_reuse_source else _power_below(rows) * _blocks(width * type_size)
        return TmpSize(size, size)

    sizes.__name__ = sizes.__qualname__ = f"get_reduce_{kind}_max_min_tmp_size"
    return helper(sizes)


get_reduce_sum_max_min_tmp_size = _pattern_helper("sum")
get_reduce_mean_max_min_tmp_size = _pattern_helper("mean")
get_reduce_prod_max_min_tmp_size = _pattern_helper("prod")
get_reduce_max_max_min_tmp_size = _pattern_helper("max")
get_reduce_min_max_min_tmp_size = _pattern_helper("min")
get_reduce_any_max_min_tmp_size = _pattern_helper("any")
get_reduce_all_max_min_tmp_size = _pattern_helper("all")


@helper
def get_sum_max_min_tmp_size(chip: Chip, n: int, type_size: int, is_reuse_source: bool = False) -> TmpSize:
    size = _blocks(ceil_div(n * type_size, REGISTER_BYTES) * type_size)
    return TmpSize(size, size)


@helper
def get_mean_max_min_tmp_size(
    chip: Chip, n: int, type_size: int, acc_type_size: int, is_reuse_source: bool = False
) -> TmpSize:
    """The vendor counts a byte for each repeat's sum. This counts an element."""
    size = get_sum_max_min_tmp_size(chip, n, acc_type_size).min_value
    size += 2 * _blocks(n * type_size) if acc_type_size > type_size else 0
    return TmpSize(size, size)


@helper
def get_mean_tmp_buffer_factor_size(chip: Chip, type_size: int) -> TmpBufferFactor:
    return TmpBufferFactor(1)


@helper
def get_reduce_xor_sum_max_min_tmp_size(
    chip: Chip, shape: Sequence[int], type_size: int, is_reuse_source: bool = False
) -> TmpSize:
    size = (2 if is_reuse_source else 3) * max(_blocks(math.prod(shape) * type_size), REGISTER_BYTES)
    return TmpSize(size, size)


@helper
def get_cum_sum_max_min_tmp_size(
    chip: Chip, shape: Sequence[int], type_size: int, is_last_axis: bool, is_reuse_source: bool = False
) -> TmpSize:
    if len(shape) != 2:
        raise invalid_argument(f"CumSum takes a shape of two sizes, not {shape}")
    rows, width = shape
    if not is_last_axis:
        size = rows * width * 4 * (type_size == 2)
        return TmpSize(size, size)
    row_bytes = width * (6 if type_size == 2 else 8)
    return TmpSize(round_up(rows, SIDE) * row_bytes, SIDE * row_bytes)
