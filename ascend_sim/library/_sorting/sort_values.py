"""The 950's Sort with a SortConfig, which sorts plain values."""

from __future__ import annotations

import enum

from ascend_sim import dtypes
from ascend_sim.dtypes import dtype_of
from ascend_sim.isa.enums import parse
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import Scratch, discard, ordered, refusal, require, routine
from ascend_sim.library._sorting import radix
from ascend_sim.library._sorting.records import RUN, Records, pack_indices, pack_scores
from ascend_sim.library._tiles import elements
from ascend_sim.library._tiles.grids import Grid

__all__ = ["SortType", "sort_values"]


class SortType(enum.Enum):
    RADIX_SORT = 0
    MERGE_SORT = 1


def _by_merging(
    dst: LocalTensor, dst_indices: LocalTensor | None, src: LocalTensor, src_indices: LocalTensor | None, count: int,
    space: Scratch, descending: bool,
) -> None:  # fmt: skip
    dtype = dtype_of(src)
    require({"950": "float16 float32"}, dtype, "MERGE_SORT")
    if count % RUN:
        raise refusal(f"MERGE_SORT takes a multiple of {RUN} elements, not {count}", "misaligned")
    records = Records.of(dtype)
    other = space.take(dtype, count * records.size)
    if src_indices is None:
        src_indices = other.view(dtypes.UINT32)
        ordered.create_vec_index(other.view(dtypes.INT32), 0, count)
    if not descending:
        negated = other[count * records.size // 2 :]
        ordered.neg(negated, src, count)
        src = negated
    ordered.sort32(dst, src, src_indices, count // RUN)
    merged = Grid(records.merge_runs(dst, other, count), 0)
    if dst_indices is not None:
        pack_indices(dst_indices, merged, 1, count)
    pack_scores(dst, merged, 1, count)
    if not descending:
        ordered.neg(dst, dst, count)


@routine(radix.KEYS, name="Sort")
def sort_values(
    dst: LocalTensor, dst_indices: LocalTensor | None, src: LocalTensor, src_indices: LocalTensor | None, count: int,
    scratch: LocalTensor | None = None, *, kind: SortType | str = "RADIX_SORT", is_descend: bool = False,
    is_reuse_source: bool = False,
) -> None:  # fmt: skip
    """A stable sort. `dst_indices` gets the values' `src_indices`, or without those, their positions.

    MERGE_SORT works in `dst`, which then needs 8 bytes for each element.
    """
    dtype, (count,) = elements.common_type(dst, src), elements.extents((count,), "the count")
    merges = parse(SortType, kind) is SortType.MERGE_SORT
    if dst_indices is not None:
        any_index = src_indices is not None and not merges
        require({"950": "int32 uint32 int64 uint64" if any_index else "uint32"}, dst_indices, "the indices")
        elements.common_type(dst_indices, dst_indices if src_indices is None else src_indices)
    if not count:
        return
    if merges:
        _by_merging(dst, dst_indices, src, src_indices, count, Scratch(scratch), is_descend)
        return
    order = radix.sorted_positions(src, count, bool(is_descend), *radix.position_buffers(Scratch(scratch), count))
    radix.take(dst, 0, src, order, count)
    if dst_indices is not None:
        radix.take(dst_indices, 0, src_indices, order, count)
    if is_reuse_source and dtype.bits > 8:  # one pass sorts bytes, so the vendor's routine leaves them
        for source in (src, src_indices):
            if source is not None:
                discard(source, count)
