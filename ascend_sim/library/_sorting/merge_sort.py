"""Sort on records of a score and an index, with Concat before it and Extract after it."""

from __future__ import annotations

from ascend_sim import dtypes, micro
from ascend_sim.dtypes import DTypeLike, dtype_of
from ascend_sim.integers import pieces
from ascend_sim.launch._arguments import whole
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import Scratch, has_registers, ordered, require, routine
from ascend_sim.library._sorting.records import PROPOSAL_RUN, RUN, Records, pack_indices, pack_scores
from ascend_sim.library._tiles import elements
from ascend_sim.library._tiles.grids import MAX_REPEATS, Grid
from ascend_sim.library._tiles.registers import Masks

__all__ = ["concat", "extract", "get_sort_len", "get_sort_offset", "sort"]

_EVERY_CHIP = "910 310P 310B A2 950"  # the vendor documents three, but these calls are in its basic headers
_SCORES, _INDICES = {_EVERY_CHIP: "float16 float32"}, {_EVERY_CHIP: "uint32"}
_SCORE_FIELD, _LABEL_FIELD, _LOW_HALF_FIELD = 4, 5, 1


@routine()
def get_sort_len(dtype: DTypeLike, count: int) -> int:
    """The elements of `dtype` that `count` records take."""
    require(_SCORES, dtypes.of(dtype))
    return Records.of(dtypes.of(dtype)).size * whole(count, "the number of records")


@routine()
def get_sort_offset(dtype: DTypeLike, index: int) -> int:
    """The element of `dtype` at which a record starts."""
    return get_sort_len(dtype, index)


@routine(_SCORES)
def concat(src: LocalTensor, tmp: LocalTensor, repeat: int) -> LocalTensor:
    """Return 16 scores per repeat as `sort` takes them: `src` itself, or on a 310P, region proposals in `tmp`."""
    if not Records.of(dtype_of(src)).are_proposals:
        return src
    ordered.proposal_concat(tmp, src, repeat, _SCORE_FIELD)
    return tmp


def _label(proposals: LocalTensor, indices: LocalTensor, work: LocalTensor, repeat: int) -> None:
    """An index that is wider than a field takes two."""
    parts = indices.view(dtype_of(proposals))
    if dtype_of(proposals).bits == 32:
        ordered.proposal_concat(proposals, parts, repeat, _LABEL_FIELD)
        return
    for pattern, field in ((elements.EVEN, _LOW_HALF_FIELD), (elements.ODD, _LABEL_FIELD)):
        elements.pack(work, Grid(parts, 0), 1, 2 * PROPOSAL_RUN * repeat, pattern)
        ordered.proposal_concat(proposals, work, repeat, field)


@routine(_SCORES)
def sort(
    dst: LocalTensor, scores: LocalTensor, indices: LocalTensor | None, repeat: int, scratch: LocalTensor | None = None,
    *, is_full_sort: bool = True,
) -> None:  # fmt: skip
    """Sort 32 scores per repeat, or 16 on a 310P, into records. The highest is first, and ties keep their order.

    Without `is_full_sort`, each repeat is sorted by itself. Only region proposals can do without `indices`.
    """
    dtype, repeat = elements.common_type(dst, scores), whole(repeat, "repeat", MAX_REPEATS)
    records = Records.of(dtype)
    if indices is not None or not records.are_proposals:
        require(_INDICES, indices, "the indices")  # type: ignore[arg-type]
    if records.are_proposals:
        if indices is not None:
            _label(scores, indices, dst, repeat)
        ordered.rp_sort16(dst, scores, repeat)
    elif indices is not None:
        ordered.sort32(dst, scores, indices, repeat)
    if is_full_sort and repeat > 1:
        count = repeat * records.run
        merged = records.merge_runs(dst, Scratch.exactly(scratch, dtype, count * records.size), count)
        if merged is not dst:
            ordered.data_copy(dst, merged, count * records.size)


@micro.vector_function
def _extract_in_registers(values: LocalTensor, indices: LocalTensor, words: LocalTensor, count: int) -> None:
    scores, labels, masks = micro.RegTensor(dtypes.UINT32), micro.RegTensor(dtypes.UINT32), Masks(dtypes.UINT32)
    dist = "PACK_B32" if dtype_of(values).bits == 16 else "NORM"
    for at, number in pieces(count, 2 * RUN):
        if number > RUN:
            micro.load_align(scores, labels, words[2 * at :], dist="DINTLV_B32")
        else:
            micro.load_align(scores, words[2 * at :])
            micro.de_interleave(scores, labels, scores, scores)
        micro.store_align(values[at:], scores.view(values.dtype), masks[number], dist=dist)
        micro.store_align(indices[at:], labels, masks[number])


@routine(_SCORES)
def extract(values: LocalTensor, indices: LocalTensor | None, records: LocalTensor, repeat: int) -> None:
    """Split 32 records per repeat, or 16 on a 310P, into their scores and indices."""
    dtype, (repeat, _) = elements.common_type(values, records), elements.extents((repeat, RUN), "the records")
    layout = Records.of(dtype)
    if layout.are_proposals:
        ordered.proposal_extract(values, records, repeat, _SCORE_FIELD)
        if indices is None:
            return
    require(_INDICES, indices, "the indices")  # type: ignore[arg-type]
    assert indices is not None
    count, line = repeat * layout.run, Grid(records, 0)
    if layout.are_proposals and dtype.bits == 32:
        ordered.proposal_extract(indices.view(dtype), records, repeat, _LABEL_FIELD)
    elif layout.are_proposals:
        elements.pack(indices.view(dtype), line, 1, count * layout.size, elements.SECOND_OF_FOUR)
    elif has_registers():
        _extract_in_registers(values, indices, records.view(dtypes.UINT32), count)
    else:
        pack_scores(values, line, 1, count)
        pack_indices(indices, line, 1, count)
