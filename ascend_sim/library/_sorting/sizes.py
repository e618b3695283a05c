"""The scratch space of the sorts. These are the vendor's figures, and ours work within them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from ascend_sim.chips import Chip
from ascend_sim.errors import invalid_argument
from ascend_sim.integers import round_up
from ascend_sim.library._common import TmpSize, helper
from ascend_sim.library._sorting.records import PROPOSAL_FIELDS, RECORD_BYTES, RUN, sorts_proposals

__all__ = [
    "get_concat_tmp_size",
    "get_sort_max_min_tmp_size",
    "get_sort_tmp_size",
    "get_top_k_max_min_tmp_size",
    "top_k_tiling_func",
]

_INDEX_BYTES, _BUCKET_BYTES, _MASK_BYTES = 4, 512, 64


def _record_bytes(chip: Chip, type_size: int) -> int:
    if type_size not in (2, 4):
        raise invalid_argument(f"a score takes 2 or 4 bytes, not {type_size}")
    return PROPOSAL_FIELDS * type_size if sorts_proposals(chip) else RECORD_BYTES


@helper
def get_concat_tmp_size(chip: Chip, count: int, type_size: int) -> int:
    return count * _record_bytes(chip, type_size) if sorts_proposals(chip) else 0


@helper
def get_sort_tmp_size(chip: Chip, count: int, type_size: int) -> int:
    return count * _record_bytes(chip, type_size)


@helper
def get_sort_max_min_tmp_size(
    chip: Chip, shape: Sequence[int], type_size: int, index_size: int = 4, is_reuse_source: bool = False,
    merges: bool = False, has_src_index: bool = False, has_dst_index: bool = False,
) -> TmpSize:  # fmt: skip
    """For `sort_values`."""
    if merges:
        return TmpSize(*[RECORD_BYTES * math.prod(shape)] * 2)
    makes_index = has_dst_index and not has_src_index
    copied = 0 if is_reuse_source else type_size + index_size * has_src_index
    per_element = 7 + (-2 * makes_index if type_size == 1 else copied + _INDEX_BYTES * makes_index)
    return TmpSize(*[round_up(math.prod(shape), RUN) * per_element + _BUCKET_BYTES] * 2)


@helper
def get_top_k_max_min_tmp_size(
    chip: Chip, inner: int, outter: int, type_size: int, is_init_index: bool = False, is_small: bool = False,
    is_largest: bool = True, merges: bool = True,
) -> TmpSize:  # fmt: skip
    """The figure for RADIX_SELECT is ours."""
    count, index_bytes = inner * (outter if is_small else 1), 0 if is_init_index else _INDEX_BYTES
    if not merges:
        size = type_size * inner + max(4 * inner, _BUCKET_BYTES) + count * index_bytes
    elif sorts_proposals(chip):
        size = count * (2 * _record_bytes(chip, type_size) + _INDEX_BYTES * (not is_small))
    else:
        size = count * ((1 if is_small else 2) * _record_bytes(chip, type_size) + index_bytes)
        if is_small and not chip.family.has_micro_api:
            size += _MASK_BYTES + 4 * count * (not is_largest)
    return TmpSize(size, size)


class TopkSizes(NamedTuple):
    """The fields of TopkTiling that describe the problem. The first three count elements."""

    tmp_local_size: int
    all_data_size: int
    inner_data_size: int
    sort_repeat: int
    k_align_four_bytes: int
    k_align_two_bytes: int


@helper
def top_k_tiling_func(
    chip: Chip, inner: int, outter: int, k: int, type_size: int, is_init_index: bool = False, is_small: bool = False,
    is_largest: bool = True,
) -> TopkSizes:  # fmt: skip
    if type_size < 1:
        raise invalid_argument(f"an element takes at least a byte, not {type_size}")
    merges = type_size in (2, 4)
    size = get_top_k_max_min_tmp_size(chip, inner, outter, type_size, is_init_index, is_small, is_largest, merges)
    records = inner * (outter if is_small else 1) * RECORD_BYTES // type_size
    return TopkSizes(
        size.min_value // type_size, inner * outter, records, inner // RUN, round_up(k, 8), round_up(k, 16)
    )
