"""The mean and the variance of a row that is too long for UB, by Welford's method."""

from __future__ import annotations

from typing import NamedTuple

from ascend_sim.dtypes import FLOAT32, dtype_of
from ascend_sim.integers import pieces
from ascend_sim.launch._arguments import whole
from ascend_sim.launch.block import current_block
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import Scratch, discard, has_registers, ordered, require, routine
from ascend_sim.library._formulas.expressions import Expr
from ascend_sim.library._math import running
from ascend_sim.library._math.sizes import Need
from ascend_sim.library._rows.layout import Lines, PerRow
from ascend_sim.library._rows.norm_sizes import get_norm_max_min_tmp_size
from ascend_sim.library._rows.norms import FLOAT32_ONLY, WITH_BFLOAT16
from ascend_sim.library._rows.programs import Rows, layout_of, optional, program, run
from ascend_sim.library._tiles.combiners import SUM
from ascend_sim.library._tiles.grids import per_block, per_repeat

__all__ = ["WelfordFinalizePara", "welford_finalize", "welford_update"]

_Local = LocalTensor
_BLOCK, _LANES = per_block(FLOAT32), per_repeat(FLOAT32)


def _update(x: Expr, mean: Expr, squares: Expr, share: Expr) -> tuple[Expr, Expr]:
    """The mean comes second, since both results read the old one and may replace it."""
    x = x.to(FLOAT32)
    distance = x - mean
    moved = distance * share + mean
    return distance * (x - moved) + squares, moved


@routine(WITH_BFLOAT16, of="src")
def welford_update(
    means: _Local, squares: _Local, in_means: _Local, in_squares: _Local, src: _Local, count: int, share: float,
    scratch: _Local | None = None, *, length: int = 0, is_reuse_source: bool = False,
) -> None:  # fmt: skip
    """Add `src` to `count` running means and sums of squared distances. For the nth call, `share` is 1 / n.

    The elements from `count` up to `length` are copied from the inputs.
    """
    require(FLOAT32_ONLY, running.same_dtype(means, squares, in_means, in_squares), "the means and the variances")
    if whole(length, "the length") > whole(count, "the count"):
        start = count - count % _BLOCK
        for dst, earlier in ((means, in_means), (squares, in_squares)):
            ordered.muls(dst[start:], earlier[start:], 1, length - start)
    chip, size = current_block().host.chip, dtype_of(src).nbytes(1)
    least = get_norm_max_min_tmp_size(chip, "welford_update", (_LANES,), size, is_reuse_source).min_value
    operands = src, in_means, in_squares, running.typed_scalar(share, FLOAT32)
    need = Need(least // FLOAT32.nbytes(_LANES), least)
    running.run(_update, (squares, means), operands, count, scratch=scratch, need=need)
    if is_reuse_source and dtype_of(src) is FLOAT32 and not has_registers():
        discard(src, count)


class WelfordFinalizePara(NamedTuple):
    """Without counts, the first `head_count_length` means cover `head_count` elements each, and so on."""

    rn_length: int
    ab_length: int
    head_count: int
    head_count_length: int
    tail_count: int
    tail_count_length: int
    ab_rec: float
    r_rec: float
    r_rec_with_correction: float = 0.0


@program(statistics=4)
def _finalize(
    rows: Rows, means: Lines, squares: Lines, counts: Lines | None, mean: PerRow, variance: PerRow,
    weights: tuple[tuple[int, float], ...], factor: float, is_variance: bool, is_first: bool, is_last: bool,
) -> None:  # fmt: skip
    """Add a part of the row to one of the two results. Each of the `weights` counts for that many first elements."""
    x, target = rows.tile(means), variance if is_variance else mean
    if is_variance:
        x.apply(ordered.sub, rows.statistic(mean))
        x.apply(ordered.mul, x)
    if counts:
        x.apply(ordered.mul, counts)
    total = None
    for length, weight in weights:
        part = x.fold(SUM, length=length).apply(ordered.mul, weight)
        if total:
            total.apply(ordered.add, part)
            part.release()
        total = total or part
    assert total is not None
    if is_variance:
        total.apply(ordered.add, rows.tile(squares, squares).fold(SUM))
    if not is_first:
        total.apply(ordered.add, rows.statistic(target))
    rows.emit(target, total.apply(ordered.mul, factor) if is_last else total)


@routine(FLOAT32_ONLY)
def welford_finalize(
    mean: _Local, variance: _Local, means: _Local, squares: _Local, para: WelfordFinalizePara,
    scratch: _Local | None = None, *, counts: _Local | None = None, is_correction: bool = False,
) -> None:  # fmt: skip
    """Combine the results of `welford_update` into one mean and one variance. `counts` is int32."""
    running.same_dtype(mean, variance, means, squares)
    para = WelfordFinalizePara(*para)
    head, factors = para.head_count_length, [para.r_rec, para.r_rec_with_correction if is_correction else para.r_rec]
    if counts is not None:
        require({"310P A2 950": "int32"}, counts, "the counts")
        length = head + para.tail_count_length or para.ab_length
        weights = [[(length, 1)]] * 2
    elif para.tail_count and para.tail_count_length:
        length = para.ab_length
        weights = [[(length, para.tail_count), (head, para.head_count - para.tail_count)]] * 2
    else:
        length, factors[0] = head or para.ab_length, para.ab_rec
        weights = [[(length, 1)], [(length, para.rn_length)]]
    step = length = layout_of(means, 1, length, length).length
    if not has_registers():  # a part of the row, and a repeat and the statistics beside it
        space = Scratch(scratch, FLOAT32.nbytes(3 * _LANES))
        step, scratch = (space.size // FLOAT32.nbytes(_LANES) - 2) * _LANES, space.rest()
    for is_variance in (False, True):
        for start, width in pieces(length, step or 1):
            own = tuple((min(count - start, width), weight) for count, weight in weights[is_variance] if count > start)
            parts = [optional(Lines, None if each is None else each[start:]) for each in (means, squares, counts)]
            layout = layout_of(means, 1, width, width)
            run(
                _finalize, layout, (*parts, PerRow(mean), PerRow(variance)),
                own, float(factors[is_variance]), is_variance, not start, start + width == length, scratch=scratch,
                limit=FLOAT32.nbytes(width + 2 * _LANES), tiles=1, lengths=tuple(count for count, _ in own),
            )  # fmt: skip
