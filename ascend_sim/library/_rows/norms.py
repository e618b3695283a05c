"""The norms over the last axis, and LayerNorm's gradient.

`shape` is (rows, padded length), and then optionally the true length. The rows' statistics lie side by side.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ascend_sim.dtypes import FLOAT32, dtype_of
from ascend_sim.integers import round_up
from ascend_sim.launch._arguments import whole
from ascend_sim.launch.block import current_block
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import has_registers, ordered, refusal, require, routine
from ascend_sim.library._math.definitions import FLOATS
from ascend_sim.library._math.running import same_dtype
from ascend_sim.library._rows import steps
from ascend_sim.library._rows.layout import Columns, Layout, Lines, PerRow
from ascend_sim.library._rows.norm_sizes import get_norm_max_min_tmp_size
from ascend_sim.library._rows.programs import Program, Rows, layout_of, optional, program, run
from ascend_sim.library._tiles.combiners import SUM
from ascend_sim.library._tiles.grids import per_block

__all__ = ["deep_norm", "group_norm", "layer_norm", "layer_norm_grad", "layer_norm_rstd", "normalize", "rms_norm"]

_Local = LocalTensor
WITH_BFLOAT16 = {**FLOATS, "950": "bfloat16"}
FLOAT32_ONLY = {"310P A2 950": "float32"}


def norm_layout(src: _Local, shape: Sequence[int]) -> Layout:
    if not isinstance(shape, tuple | list) or len(shape) not in (2, 3):
        raise refusal(f"the shape is (rows, padded length), and then optionally the true length; not {shape!r}")
    return layout_of(src, shape[0], shape[1], shape[-1])


def scratch_limit(form: str, layout: Layout, src: _Local, reuses: bool = False) -> int:
    chip, size = current_block().host.chip, dtype_of(src).nbytes(1)
    return get_norm_max_min_tmp_size(chip, form, (layout.rows, layout.pitch), size, reuses).max_value


def _run(
    form: str, body: Program, layout: Layout, operands: Sequence[Any], *constants: Any, scratch: _Local | None,
    reuses: bool = False, tiles: int | None = None,
) -> None:  # fmt: skip
    """The program's last constant is whether its source is destroyed, which is so only for float32."""
    reuses = bool(reuses) and dtype_of(operands[0].tensor) is FLOAT32
    limit, tiles = scratch_limit(form, layout, operands[0].tensor, reuses), tiles or (1 if reuses else None)
    run(body, layout, operands, *constants, reuses, scratch=scratch, limit=limit, tiles=tiles)


def _store_scaled(rows: Rows, dst: Lines, x: Any, factor: Any, gamma: Columns | None, beta: Columns | None) -> None:
    x.apply(ordered.mul, factor)
    for call, parameter in ((ordered.mul, gamma), (ordered.add, beta)):
        if parameter is not None:
            x.apply(call, parameter)
    rows.store((dst, x))


@program(statistics=1)
def _layer_norm(
    rows: Rows, dst: Lines, src: Lines, addend: Lines | None, gamma: Columns | None, beta: Columns | None,
    means: PerRow | None, variances: PerRow | None, rstds: PerRow | None, alpha: float | None, epsilon: float,
    reuses: bool,
) -> None:  # fmt: skip
    """`alpha` scales the source before an addend. With None, the rows are not centred."""
    x = rows.tile(src, None if addend else dst, discards=reuses)
    if addend:
        x.apply(ordered.mul, alpha)
        x.apply(ordered.add, addend)
    if alpha is not None:
        mean = steps.centre(x)
        rows.emit(means, mean)
        mean.release()
    variance = steps.mean_square(x)
    rows.emit(variances, variance)
    factor = steps.inverse_deviation(variance, epsilon)
    rows.emit(rstds, factor)
    _store_scaled(rows, dst, x, factor, gamma, beta)


@routine(FLOATS)
def layer_norm(
    dst: _Local, means: _Local, variances: _Local, src: _Local, gamma: _Local, beta: _Local, epsilon: float,
    shape: Sequence[int], scratch: _Local | None = None, *, is_reuse_source: bool = False,
) -> None:  # fmt: skip
    """dst = (src - mean) / sqrt(variance + epsilon) * gamma + beta. All the tensors have one dtype."""
    same_dtype(dst, means, variances, src, gamma, beta)
    operands = Lines(dst), Lines(src), None, Columns(gamma), Columns(beta), PerRow(means), PerRow(variances), None
    layout = norm_layout(src, shape)
    _run("layer_norm", _layer_norm, layout, operands, 1, float(epsilon), scratch=scratch, reuses=is_reuse_source)


def _parameters(dst: _Local, src: _Local, statistics: Sequence[_Local | None], *parameters: _Local | None) -> list[Any]:
    dtype = same_dtype(dst, src)
    for tensor in (each for each in statistics if each is not None):
        require(FLOAT32_ONLY, tensor, "the statistics")
    for tensor in (each for each in parameters if each is not None):
        require({"310P A2 950": " ".join({dtype.name: 0, "float32": 0})}, tensor, "gamma and beta")
    return [optional(Columns, tensor) for tensor in parameters]


@routine(WITH_BFLOAT16, name="LayerNorm")
def layer_norm_rstd(
    dst: _Local, means: _Local | None, rstds: _Local | None, src: _Local, gamma: _Local | None,
    beta: _Local | None, epsilon: float, shape: Sequence[int], scratch: _Local | None = None, *,
    gives_variance: bool = False,
) -> None:  # fmt: skip
    """`layer_norm` with float32 statistics, of which the second is 1 / sqrt(variance + epsilon)."""
    if gives_variance and not has_registers():
        raise refusal("only on a 950 can this LayerNorm give the variance (isOutputRstd = false)", "unsupported")
    second = (optional(PerRow, rstds), None)[:: 1 if gives_variance else -1]
    parameters = _parameters(dst, src, (means, rstds), gamma, beta)
    operands = Lines(dst), Lines(src), None, *parameters, optional(PerRow, means), *second
    layout = norm_layout(src, shape)._replace(keeps_padding=True)
    _run("layer_norm_rstd", _layer_norm, layout, operands, 1, float(epsilon), scratch=scratch)


@routine(FLOATS)
def rms_norm(
    dst: _Local, src: _Local, gamma: _Local, epsilon: float, shape: Sequence[int], scratch: _Local | None = None
) -> None:
    """dst = src / sqrt(mean(src * src) + epsilon) * gamma."""
    same_dtype(dst, src, gamma)
    operands = Lines(dst), Lines(src), None, Columns(gamma), None, None, None, None
    _run("rms_norm", _layer_norm, norm_layout(src, shape), operands, None, float(epsilon), scratch=scratch)


@routine(FLOATS)
def deep_norm(
    dst: _Local, means: _Local, variances: _Local, src: _Local, addend: _Local, beta: _Local, gamma: _Local,
    alpha: float, epsilon: float, shape: Sequence[int], scratch: _Local | None = None, *, is_reuse_source: bool = False,
) -> None:  # fmt: skip
    """The `layer_norm` of alpha * src + addend."""
    same_dtype(dst, means, variances, src, addend, beta, gamma)
    operands = Lines(dst), Lines(src), Lines(addend), Columns(gamma), Columns(beta), PerRow(means), PerRow(variances)
    _run(
        "deep_norm", _layer_norm, norm_layout(src, shape), (*operands, None), float(alpha), float(epsilon),
        scratch=scratch, reuses=is_reuse_source, tiles=1,
    )  # fmt: skip


@program(statistics=1)
def _normalize(
    rows: Rows, dst: Lines, src: Lines, gamma: Columns | None, beta: Columns | None, rstds: PerRow | None,
    means: PerRow,    variances: PerRow, epsilon: float, reuses: bool,
) -> None:  # fmt: skip
    x, mean = rows.tile(src, dst), rows.statistic(means)
    x.apply(ordered.sub, mean)
    mean.release()
    factor = steps.inverse_deviation(rows.statistic(variances), epsilon)
    rows.emit(rstds, factor)
    _store_scaled(rows, dst, x, factor, gamma, beta)


@routine(WITH_BFLOAT16)
def normalize(
    dst: _Local, rstds: _Local | None, means: _Local, variances: _Local, src: _Local, gamma: _Local | None,
    beta: _Local | None, epsilon: float, shape: Sequence[int], scratch: _Local | None = None,
) -> None:  # fmt: skip
    """`layer_norm_rstd`, with means and variances that are given."""
    parameters = _parameters(dst, src, (rstds, means, variances), gamma, beta)
    operands = Lines(dst), Lines(src), *parameters, optional(PerRow, rstds), PerRow(means), PerRow(variances)
    layout = norm_layout(src, shape)._replace(keeps_padding=True)
    _run("normalize", _normalize, layout, operands, float(epsilon), scratch=scratch)


@program(statistics=1, is_for_tiles=True)
def _group_norm(
    rows: Rows, dst: Lines, src: Lines, gamma: Columns, beta: Columns, means: PerRow, variances: PerRow, groups: int,
    channels: tuple[tuple[int, int], ...], epsilon: float, reuses: bool,
) -> None:  # fmt: skip
    x, size = rows.tile(src, dst, discards=reuses), sum(width for _, width in channels)
    mean = x.fold(SUM, ranges=channels).apply(ordered.div, size)
    x.apply(ordered.sub, mean)
    rows.emit(means, mean)
    mean.release()
    variance = x.fold(SUM, of=steps.square, ranges=channels).apply(ordered.div, size)
    rows.emit(variances, variance)
    x.apply(ordered.mul, steps.inverse_deviation(variance, epsilon))
    variance.release()
    firsts = [row % groups * len(channels) for row in range(rows.first, rows.first + rows.count)]
    for at, channel in enumerate(channels):
        for call, parameter in ((ordered.mul, gamma), (ordered.add, beta)):
            values = rows.gathered(parameter.tensor, [first + at for first in firsts])
            x.apply(call, values, [channel])
            values.release()
    rows.store((dst, x))


@routine({"A2 950": "float16 float32"})
def group_norm(
    dst: _Local, means: _Local, variances: _Local, src: _Local, gamma: _Local, beta: _Local, epsilon: float,
    shape: Sequence[int], groups: int, scratch: _Local | None = None, *, is_reuse_source: bool = False,
) -> None:  # fmt: skip
    """Normalise each group of channels. `shape` is (images, channels, pixels), and a channel is padded to 32 bytes."""
    dtype = same_dtype(dst, means, variances, src, gamma, beta)
    if not isinstance(shape, tuple | list) or len(shape) != 3 or not whole(groups, "groups") or shape[1] % groups:
        raise refusal(f"the shape is (images, channels, pixels), with whole groups; not {shape!r} in {groups} groups")
    pitch, members = round_up(whole(shape[2], "the pixels"), per_block(dtype)), shape[1] // groups
    layout = layout_of(src, shape[0] * groups, members * pitch, members * pitch)
    channels = tuple((at * pitch, shape[2]) for at in range(members))
    operands = Lines(dst), Lines(src), Columns(gamma), Columns(beta), PerRow(means), PerRow(variances)
    _run(
        "group_norm", _group_norm, layout, operands, groups, channels, float(epsilon), scratch=scratch,
        reuses=is_reuse_source,
    )  # fmt: skip


@program(statistics=3)
def _layer_norm_grad(
    rows: Rows, dx: Lines, normalised: Lines, dy: Lines, src: Lines, gamma: Columns, variances: PerRow, means: PerRow,
    epsilon: float, reuses: bool,
) -> None:  # fmt: skip
    """With z the normalised source and g = dy * gamma, dx = rstd * (g - mean(g) - mean(g * z) * (z - mean(z)))."""
    mean, factor = rows.statistic(means), steps.inverse_deviation(rows.statistic(variances), epsilon)
    z, centred, g = rows.tile(src), rows.tile(src), rows.tile(dy)
    for tile in (z, centred):
        tile.apply(ordered.sub, mean)
        tile.apply(ordered.mul, factor)
    g.apply(ordered.mul, gamma)
    mean.release()
    steps.centre(centred).release()
    centred.apply(ordered.mul, g.fold(SUM, times=z).apply(ordered.div, g.length))
    steps.centre(g)
    g.apply(ordered.sub, centred)
    g.apply(ordered.mul, factor)
    rows.store((dx, g), (normalised, z))


@routine(FLOATS)
def layer_norm_grad(
    dx: _Local, normalised: _Local, dy: _Local, src: _Local, variances: _Local, means: _Local, gamma: _Local,
    epsilon: float, shape: Sequence[int], scratch: _Local | None = None,
) -> None:  # fmt: skip
    """The gradient of `layer_norm`'s source, and the `normalised` source that `layer_norm_grad_beta` takes."""
    same_dtype(dx, normalised, dy, src, variances, means, gamma)
    operands = Lines(dx), Lines(normalised), Lines(dy), Lines(src), Columns(gamma), PerRow(variances), PerRow(means)
    _run(
        "layer_norm_grad", _layer_norm_grad, norm_layout(src, shape), operands, float(epsilon), scratch=scratch, tiles=3
    )
