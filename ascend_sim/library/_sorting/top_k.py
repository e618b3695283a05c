"""TopK."""

from __future__ import annotations

import enum
import math
from collections.abc import Sequence
from typing import NamedTuple

from ascend_sim import dtypes
from ascend_sim.dtypes import dtype_of
from ascend_sim.integers import round_up
from ascend_sim.isa.enums import parse
from ascend_sim.launch._arguments import whole
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import Scratch, ordered, refusal, require, routine
from ascend_sim.library._movement.arange import arange
from ascend_sim.library._sorting import radix
from ascend_sim.library._sorting.records import RUN, Records, pack_indices, pack_scores
from ascend_sim.library._tiles import elements, grids
from ascend_sim.library._tiles.grids import Grid, per_block

__all__ = ["TopKAlgo", "TopKMode", "top_k"]

_MAX_PITCH = 4096


class TopKMode(enum.Enum):
    TOPK_NORMAL = 0
    TOPK_NSMALL = 1


class TopKAlgo(enum.Enum):
    RADIX_SELECT = 0
    MERGE_SORT = 1


class _Problem(NamedTuple):
    values: Grid
    indices: Grid
    src: Grid
    src_indices: Grid | None
    rows: int
    width: int
    k: int
    is_largest: bool

    def sort_runs(self, records: LocalTensor, staged: LocalTensor, row: int, rows: int, labels: LocalTensor) -> None:
        """The sort puts the highest first. So the smallest are negated, and the padding becomes the lowest."""
        scores, count = self.src.at(row, 0), rows * self.src.pitch
        if not self.is_largest:
            ordered.muls(staged, scores, -1, count)
            scores = staged
        elif self.width < self.src.pitch:
            ordered.data_copy(staged, scores, count)
            scores = staged
        for start in range(self.width - self.width % RUN, self.src.pitch, RUN):
            elements.fill_columns(Grid(staged, self.src.pitch), rows, max(start, self.width), start + RUN, -math.inf)
        size = Records.of(dtype_of(records)).size
        for first, repeats in grids.repeat_batches(count // RUN):
            at = first * RUN
            ordered.sort32(records[at * size :], scores[at:], labels[at:].view(dtypes.UINT32), repeats)

    def write(self, records: Grid, row: int, rows: int) -> None:
        values = self.values.at(row, 0)
        pack_scores(values, records, rows, self.k)
        pack_indices(self.indices.at(row, 0), records, rows, self.k)
        if not self.is_largest:
            ordered.muls(values, values, -1, rows * self.k)

    def labels(self, rows: int, space: Scratch) -> LocalTensor:
        if self.src_indices is not None:
            return self.src_indices.tensor
        pitch = self.src.pitch
        labels = space.take(dtypes.INT32, rows * pitch)
        arange(labels, 0, 1, pitch)
        grids.broadcast(labels[pitch:], labels, rows - 1, pitch // per_block(dtypes.INT32), row_step=0, block_step=1)
        return labels


def _merge_each_row(problem: _Problem, space: Scratch) -> None:
    dtype, pitch = dtype_of(problem.src.tensor), problem.src.pitch
    layout = Records.of(dtype)
    records, other = (space.take(dtype, pitch * layout.size) for _ in range(2))
    labels = problem.labels(1, space)
    for row in range(problem.rows):
        problem.sort_runs(records, other, row, 1, labels)
        problem.write(Grid(layout.merge_runs(records, other, pitch), 0), row, 1)


def _sort_small_rows(problem: _Problem, space: Scratch) -> None:
    """The scores are staged at the end of their records, which the sort reaches only after it has read them."""
    dtype, count = dtype_of(problem.src.tensor), problem.rows * RUN
    size = Records.of(dtype).size
    records = space.take(dtype, count * size)
    problem.sort_runs(records, records[count * (size - 1) :], 0, problem.rows, problem.labels(problem.rows, space))
    problem.write(Grid(records, RUN * size), 0, problem.rows)


def _by_radix(problem: _Problem, space: Scratch) -> None:
    buffers = radix.position_buffers(space, problem.width)
    for row in range(problem.rows):
        keys, labels = problem.src.at(row, 0), problem.src_indices and problem.src_indices.at(row, 0)
        order = radix.sorted_positions(keys, problem.width, problem.is_largest, *buffers)
        radix.take(problem.values.tensor, row * problem.values.pitch, keys, order, problem.k)
        radix.take(problem.indices.tensor, row * problem.indices.pitch, labels, order, problem.k)


def _mark_finished(problem: _Problem, finished: LocalTensor) -> None:
    elements.hand_over("V_S")
    rows = [row for row in range(problem.rows) if finished.view(dtypes.UINT8).get_value(row)]
    elements.hand_over("S_V")
    for row in rows:
        ordered.duplicate(problem.indices.at(row, 0), problem.width, problem.k)


@routine({"310P A2": "float16 float32"} | radix.KEYS, name="TopK")
def top_k(
    values: LocalTensor, indices: LocalTensor, src: LocalTensor, shape: Sequence[int], k: int,
    scratch: LocalTensor | None = None, *, pitch: int | None = None, is_largest: bool = True,
    src_indices: LocalTensor | None = None, finished: LocalTensor | None = None, mode: TopKMode | str = "TOPK_NORMAL",
    algo: TopKAlgo | str = "MERGE_SORT",
) -> None:  # fmt: skip
    """The `k` largest or smallest of each row, in order, and their int32 indices. Rows are `pitch` elements apart.

    A row of each result starts on a block, and `src_indices` has one row. In TOPK_NSMALL, the results are dense and
    `src_indices` has every row. A row whose byte of `finished` is set gets its width for every index.
    """
    dtype, (rows, width) = elements.common_type(values, src), elements.matrix(shape)
    is_small, merges = parse(TopKMode, mode) is TopKMode.TOPK_NSMALL, parse(TopKAlgo, algo) is TopKAlgo.MERGE_SORT
    require({"310P A2 950": "float16 float32"} if merges else radix.KEYS, dtype, parse(TopKAlgo, algo).name)
    require({"310P A2 950": "int32"}, indices, "the indices")
    if Records.of(dtype).are_proposals:
        raise refusal("the simulator lacks TopK on region proposals; use Concat, Sort and Extract", "unsupported")
    _, pitch = elements.extents((rows, round_up(width, RUN) if pitch is None else pitch))
    if pitch % RUN or (is_small and pitch != RUN) or (merges and pitch > _MAX_PITCH):
        limit = RUN if is_small else f"a multiple of {RUN}" + f" up to {_MAX_PITCH}" * merges
        raise refusal(f"the padded rows of TopK must be {limit} elements long, not {pitch}", "out-of-range")
    if not 1 <= whole(k, "k") <= width <= pitch:
        raise refusal(f"TopK needs 1 <= k <= n <= inner, but they are {k}, {width} and {pitch}", "out-of-range")
    if is_small and finished is not None:
        raise refusal("TOPK_NSMALL cannot skip finished rows", "unsupported")
    if src_indices is not None:
        elements.common_type(indices, src_indices)
    results = (Grid(out, k if is_small else round_up(k, per_block(dtype_of(out)))) for out in (values, indices))
    labels = None if src_indices is None else Grid(src_indices, pitch * is_small)
    problem = _Problem(*results, Grid(src, pitch), labels, rows, width, k, bool(is_largest))  # type: ignore[call-arg,arg-type]
    if rows:
        (_by_radix if not merges else _sort_small_rows if is_small else _merge_each_row)(problem, Scratch(scratch))
    if finished is not None:
        _mark_finished(problem, finished)
