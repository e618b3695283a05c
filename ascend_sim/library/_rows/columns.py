"""Routines that reduce over the first axis: BatchNorm, and the gradients of LayerNorm's parameters."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ascend_sim.dtypes import FLOAT32, dtype_of
from ascend_sim.integers import pieces
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import Scratch, ordered, routine
from ascend_sim.library._math.definitions import FLOATS
from ascend_sim.library._math.running import convert, same_dtype
from ascend_sim.library._rows.in_tiles import spread
from ascend_sim.library._rows.layout import Layout
from ascend_sim.library._rows.norms import norm_layout, scratch_limit
from ascend_sim.library._tiles import grids
from ascend_sim.library._tiles.grids import Grid, per_block

__all__ = ["batch_norm", "layer_norm_grad_beta"]

_Local = LocalTensor


def _strips(
    form: str, layout: Layout, src: _Local, space: Scratch, lines: int
) -> Iterator[tuple[int, int, list[_Local]]]:
    """Yield the first column and the width of each strip that fits, with that many float32 `lines`."""
    unit = per_block(dtype_of(src))
    space.require(FLOAT32.nbytes(lines * unit))
    fitting = min(space.size, scratch_limit(form, layout, src)) // FLOAT32.nbytes(lines * unit)
    width = min(max(fitting, 1) * unit, layout.pitch)
    work = [space.take(FLOAT32, width) for _ in range(lines)]
    for column, count in pieces(layout.pitch if layout.rows else 0, width or 1):
        yield column, count, work


def _widened(room: _Local, src: _Local, count: int) -> _Local:
    if dtype_of(src) is FLOAT32:
        return src
    convert(room, src, count)
    return room


def _store(dst: _Local, line: _Local, count: int) -> None:
    if dtype_of(dst) is FLOAT32:
        ordered.muls(dst, line, 1, count)
    else:
        convert(dst, line, count)


@routine(FLOATS)
def batch_norm(
    dst: _Local, means: _Local, variances: _Local, src: _Local, gamma: _Local, beta: _Local, epsilon: float,
    shape: Sequence[int], scratch: _Local | None = None,
) -> None:  # fmt: skip
    """Normalise each column of (rows, columns). As the vendor defines it, `gamma` and `beta` are for the rows."""
    same_dtype(dst, means, variances, src, gamma, beta)
    layout, space = norm_layout(src, shape), Scratch(scratch)
    block, spare = (space.take(FLOAT32, per_block(FLOAT32)) for _ in range(2))
    for column, count, (mean, deviation, line) in _strips("batch_norm", layout, src, space, 3):
        starts = range(column, layout.rows * layout.pitch, layout.pitch)
        for total, target in ((mean, means), (deviation, variances)):
            ordered.duplicate(total, 0, count)
            for start in starts:
                values = _widened(line, src[start:], count)
                if total is deviation:
                    ordered.sub(line, values, mean, count)
                    ordered.mul(line, line, line, count)
                ordered.add(total, total, line if total is deviation else values, count)
            ordered.muls(total, total, 1 / layout.rows, count)
            _store(target[column:], total, count)
        ordered.adds(deviation, deviation, float(epsilon), count)
        ordered.sqrt(deviation, deviation, count)
        for row, start in enumerate(starts):
            ordered.sub(line, _widened(line, src[start:], count), mean, count)
            ordered.div(line, line, deviation, count)
            for call, parameter in ((ordered.mul, gamma), (ordered.add, beta)):
                spread(block, parameter, row, spare)
                grids.combine(call, Grid(line, count), Grid(line, count), Grid(block, 0, 0), 1, count)
            _store(dst[start:], line, count)


@routine(FLOATS)
def layer_norm_grad_beta(
    d_gamma: _Local, d_beta: _Local, normalised: _Local, dy: _Local, shape: Sequence[int], scratch: _Local | None = None
) -> None:
    """The sums over the rows of dy * normalised, and of dy."""
    is_wide, layout = same_dtype(d_gamma, d_beta, normalised, dy) is FLOAT32, norm_layout(dy, shape)
    for column, count, work in _strips("layer_norm_grad_beta", layout, dy, Scratch(scratch), 1 if is_wide else 4):
        products, gradients = (d_gamma[column:], d_beta[column:]) if is_wide else work[2:]
        for total in (products, gradients):
            ordered.duplicate(total, 0, count)
        for start in range(column, layout.rows * layout.pitch, layout.pitch):
            values = _widened(work[not is_wide], dy[start:], count)
            ordered.add(gradients, gradients, values, count)
            ordered.mul(work[0], _widened(work[0], normalised[start:], count), values, count)
            ordered.add(products, products, work[0], count)
        if not is_wide:
            convert(d_gamma[column:], products, count)
            convert(d_beta[column:], gradients, count)
