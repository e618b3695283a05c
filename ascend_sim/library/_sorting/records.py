"""The records that the sorting instructions work on, and the merge sort over them."""

from __future__ import annotations

from typing import NamedTuple

from ascend_sim import dtypes
from ascend_sim.chips import Chip
from ascend_sim.dtypes import DType, dtype_of
from ascend_sim.integers import pieces
from ascend_sim.isa import catalogue
from ascend_sim.launch.block import current_block
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import ordered
from ascend_sim.library._tiles import elements
from ascend_sim.library._tiles.grids import Grid

RECORD_BYTES, RUN = 8, 32
"""A score and its index. Sort32 sorts a run of them."""
PROPOSAL_FIELDS, PROPOSAL_RUN = 8, 16
_WAYS = 4


def sorts_proposals(chip: Chip) -> bool:
    return not catalogue.tensor_instructions(chip.family.instruction_set)["sort32"]


class Records(NamedTuple):
    size: int
    """The elements that a record takes."""
    run: int
    are_proposals: bool

    @classmethod
    def of(cls, dtype: DType) -> Records:
        if sorts_proposals(current_block().host.chip):
            return cls(PROPOSAL_FIELDS, PROPOSAL_RUN, True)
        return cls(RECORD_BYTES // dtype.nbytes(1), RUN, False)

    def merge_runs(self, x: LocalTensor, other: LocalTensor, count: int) -> LocalTensor:
        """Merge the sorted runs of `x`, to and fro between the two tensors. Return the one with the result."""
        merge, length = ordered.mrg_sort4 if self.are_proposals else ordered.mrg_sort, self.run
        while length < count:
            groups, rest = divmod(count, _WAYS * length)
            if groups:
                merge(other, [x[way * length * self.size :] for way in range(_WAYS)], [length] * _WAYS, False, groups)
            done, lists = (count - rest) * self.size, pieces(rest, length)
            if len(lists) > 1:
                merge(other[done:], [x[done + at * self.size :] for at, _ in lists], [size for _, size in lists])
            elif lists:
                ordered.data_copy(other[done:], x[done:], rest * self.size)
            x, other, length = other, x, _WAYS * length
        return x


def pack_scores(dst: LocalTensor, records: Grid, lines: int, count: int) -> None:
    """Write densely the scores of the first `count` records of each line."""
    size = RECORD_BYTES // dtype_of(dst).nbytes(1)
    elements.pack(dst, records, lines, count * size, elements.EVEN if size == 2 else elements.FIRST_OF_FOUR)


def pack_indices(dst: LocalTensor, records: Grid, lines: int, count: int) -> None:
    words = Grid(records.tensor.view(dtypes.UINT32), dtype_of(records.tensor).nbytes(records.pitch) // 4)
    elements.pack(dst.view(dtypes.UINT32), words, lines, 2 * count, elements.ODD)
