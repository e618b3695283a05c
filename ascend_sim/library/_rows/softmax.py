"""Softmax over the last axis, its running forms for attention, and its gradient.

`shape` is (rows, padded length), and then optionally the true rows and length. A row's sum or maximum fills a block.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ascend_sim import dtypes, kernel
from ascend_sim.dtypes import FLOAT32, dtype_of
from ascend_sim.isa.scalars import Scalar
from ascend_sim.launch._arguments import whole
from ascend_sim.launch.block import current_block
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import ordered, refusal, require, routine
from ascend_sim.library._math.definitions import FLOATS
from ascend_sim.library._math.running import same_dtype
from ascend_sim.library._rows import steps
from ascend_sim.library._rows.layout import Layout, Lines, PerRow
from ascend_sim.library._rows.programs import Program, Rows, layout_of, optional, program, run
from ascend_sim.library._rows.softmax_sizes import get_softmax_max_min_tmp_size
from ascend_sim.library._tiles.combiners import MAX, SUM

__all__ = [
    "adjust_softmax_res", "log_softmax", "simple_softmax", "softmax", "softmax_flash", "softmax_flash_v2",
    "softmax_flash_v3", "softmax_grad", "softmax_grad_front",
]  # fmt: skip

_Local = LocalTensor
_ALSO_310B = {**FLOATS, "310B": "float16 float32"}
_V3_PARTS, _V3_RUN = 8, 64


def _layout(src: _Local, shape: Sequence[int], is_nz: bool) -> Layout:
    if not isinstance(shape, tuple | list) or len(shape) not in (2, 4):
        raise refusal(f"the shape is (rows, padded length), and then optionally the true ones; not {shape!r}")
    rows, pitch, true_rows, length = (*shape, *shape)[:4]
    if is_nz:
        require(FLOATS, src, "the NZ format")
    return layout_of(src, true_rows or rows if is_nz else rows, pitch, length or pitch, nz_rows=rows * bool(is_nz))


def _run(
    form: str, body: Program, layout: Layout, operands: Sequence[Any], *constants: Any, scratch: _Local | None,
    tiles: int | None = None,
) -> None:  # fmt: skip
    same_dtype(*(each.tensor for each in operands if isinstance(each, Lines)))
    for each in operands:
        if isinstance(each, PerRow):
            require(_ALSO_310B, each.tensor, "a row's statistics")
    size = next(dtype_of(each.tensor).nbytes(1) for each in operands if isinstance(each, Lines))
    limit = get_softmax_max_min_tmp_size(
        current_block().host.chip, form, (layout.rows, layout.pitch), size, 4
    ).max_value
    run(body, layout, operands, *constants, scratch=scratch, limit=limit, tiles=tiles)


def _blocks(*tensors: _Local | None, fills_block: bool = True) -> list[Any]:
    return [optional(PerRow, tensor, fills_block) for tensor in tensors]


@program(statistics=2)
def _softmax(rows: Rows, dst: Lines, src: Lines, sums: PerRow | None, maxima: PerRow | None, is_log: bool) -> None:
    def report(largest: Any, total: Any) -> None:
        rows.emit(maxima, largest)
        rows.emit(sums, total)

    x = rows.tile(src, dst)
    steps.softmax(x, report)
    if is_log:
        x.map(ordered.ln)
        x.apply(ordered.mul, 1 / math.log(10))
    rows.store((dst, x))


@routine(_ALSO_310B, name="SoftMax")
def softmax(
    dst: _Local, src: _Local, shape: Sequence[int], scratch: _Local | None = None, *, sums: _Local | None = None,
    maxima: _Local | None = None, is_nz: bool = False,
) -> None:  # fmt: skip
    """dst = exp(src - maximum) / sum."""
    operands = Lines(dst), Lines(src), *_blocks(sums, maxima)
    _run("softmax", _softmax, _layout(src, shape, is_nz), operands, False, scratch=scratch)


@routine(FLOATS, name="LogSoftMax")
def log_softmax(
    dst: _Local, src: _Local, shape: Sequence[int], scratch: _Local | None = None, *, sums: _Local | None = None,
    maxima: _Local | None = None, is_nz: bool = False,
) -> None:  # fmt: skip
    """The logarithm of `softmax` to base 10, as the vendor defines it."""
    operands = Lines(dst), Lines(src), *_blocks(sums, maxima)
    _run("softmax", _softmax, _layout(src, shape, is_nz), operands, True, scratch=scratch)


@program(statistics=2)
def _simple(rows: Rows, dst: Lines, src: Lines, sums: PerRow, maxima: PerRow) -> None:
    x = rows.tile(src, dst)
    x.apply(ordered.sub, rows.statistic(maxima))
    x.map(ordered.exp)
    x.apply(ordered.div, rows.statistic(sums))
    rows.store((dst, x))


@routine(_ALSO_310B, name="SimpleSoftMax")
def simple_softmax(
    dst: _Local, sums: _Local, maxima: _Local, src: _Local, shape: Sequence[int], scratch: _Local | None = None, *,
    is_nz: bool = False,
) -> None:  # fmt: skip
    """`softmax`, with sums and maxima that are given."""
    operands = Lines(dst), Lines(src), PerRow(sums, True), PerRow(maxima, True)
    _run("softmax", _simple, _layout(src, shape, is_nz), operands, scratch=scratch)


@program(statistics=4)
def _flash(
    rows: Rows, dst: Lines, src: Lines, sums: PerRow, maxima: PerRow, scales: PerRow | None, in_sums: PerRow | None,
    in_maxima: PerRow | None, own_maxima: PerRow | None, divides: bool,
) -> None:  # fmt: skip
    earlier, scale = (rows.statistic(in_sums), rows.statistic(in_maxima)) if in_sums else (None, None)
    x = rows.tile(src, dst)
    largest = x.fold(MAX)
    if scale:
        rows.emit(own_maxima, largest)
        scale.apply(ordered.sub, largest.apply(ordered.max, scale)).map(ordered.exp)
    x.apply(ordered.sub, largest)
    x.map(ordered.exp)
    total = x.fold(SUM)
    if earlier:
        total.apply(ordered.add, earlier.apply(ordered.mul, scale))
        rows.emit(scales, earlier.apply(ordered.div, total) if divides else scale)
    rows.emit(maxima, largest)
    rows.emit(sums, total)
    if divides:
        x.apply(ordered.div, total)
    rows.store((dst, x))


def _is_update(*tensors: _Local | None) -> bool:
    if len({tensor is None for tensor in tensors}) > 1:
        raise refusal("an update takes the scales and all the earlier statistics, and a first call none of them")
    return tensors[0] is not None


@routine(FLOATS)
def softmax_flash(
    dst: _Local, sums: _Local, maxima: _Local, src: _Local, shape: Sequence[int], scratch: _Local | None = None, *,
    scales: _Local | None = None, in_sums: _Local | None = None, in_maxima: _Local | None = None,
) -> None:  # fmt: skip
    """`softmax` of rows that continue earlier ones, whose results are to be multiplied by `scales`."""
    form = "softmax_flash_update" if _is_update(scales, in_sums, in_maxima) else "softmax"
    operands = Lines(dst), Lines(src), *_blocks(sums, maxima, scales, in_sums, in_maxima, None)
    _run(form, _flash, _layout(src, shape, False), operands, True, scratch=scratch)


@routine(_ALSO_310B)
def softmax_flash_v2(
    dst: _Local, sums: _Local, maxima: _Local, src: _Local, shape: Sequence[int], scratch: _Local | None = None, *,
    scales: _Local | None = None, in_sums: _Local | None = None, in_maxima: _Local | None = None,
    own_maxima: _Local | None = None, is_nz: bool = False, without_brc: bool = False,
) -> None:  # fmt: skip
    """Like `softmax_flash`, but nothing is divided by the sums. `without_brc` puts the statistics side by side."""
    _is_update(scales, in_sums, in_maxima)
    if without_brc:
        require({"A2 950": "float16 float32"}, src, "SOFTMAX_OUTPUT_WITHOUT_BRC")
    statistics = _blocks(sums, maxima, scales, in_sums, in_maxima, own_maxima, fills_block=not without_brc)
    operands = Lines(dst), Lines(src), *statistics
    _run("softmax_flash_v2", _flash, _layout(src, shape, is_nz), operands, False, scratch=scratch)


@program(statistics=1 + _V3_PARTS, is_for_tiles=True)
def _flash_v3(
    rows: Rows, dst: Lines, src: Lines, means: PerRow, sums: PerRow, maxima: PerRow, scales: PerRow | None,
    in_means: PerRow | None, in_sums: PerRow | None, in_maxima: PerRow | None, loop_count: int, gain: float,
) -> None:  # fmt: skip
    x, part = rows.tile(src), rows.layout.length // _V3_PARTS
    mean, offsets = x.fold(SUM).apply(ordered.div, x.length), []
    for at in range(_V3_PARTS):
        # A part's mean is taken over a run of the first 512 elements, and a block of each later run.
        later = [(run + at * _V3_PARTS, _V3_PARTS) for run in range(_V3_PARTS * _V3_RUN, x.length, _V3_RUN)]
        offsets.append(x.fold(SUM, ranges=[(at * _V3_RUN, _V3_RUN), *later]).apply(ordered.div, part))
    for at, offset in enumerate(offsets):
        x.apply(ordered.add, offset.apply(ordered.sub, mean).apply(ordered.mul, gain), [(at * part, part)])
        offset.release()
    largest = x.fold(MAX)
    if in_means:
        earlier = rows.statistic(in_means)
        running = (
            earlier.copy().apply(ordered.mul, loop_count - 1).apply(ordered.add, mean).apply(ordered.div, loop_count)
        )
        shift = mean.apply(ordered.sub, running).apply(ordered.mul, gain)
        scale = (
            earlier.apply(ordered.sub, running).apply(ordered.mul, gain).apply(ordered.add, rows.statistic(in_maxima))
        )
        rows.emit(means, running)
        running.release()
        rows.emit(maxima, largest.apply(ordered.add, shift).apply(ordered.max, scale))
        rows.emit(scales, scale.apply(ordered.sub, largest).map(ordered.exp))
        largest.apply(ordered.sub, shift)
        shift.release()
    else:
        rows.emit(means, mean)
        rows.emit(maxima, largest)
    x.apply(ordered.sub, largest)
    x.map(ordered.exp)
    total = x.fold(SUM)
    rows.emit(sums, total.apply(ordered.add, scale.apply(ordered.mul, rows.statistic(in_sums))) if in_sums else total)
    rows.store((dst, x))


@routine({"A2 950": "float16"})
def softmax_flash_v3(
    dst: _Local, means: _Local, sums: _Local, maxima: _Local, src: _Local, shape: Sequence[int],
    scratch: _Local | None = None, *, scales: _Local | None = None, in_means: _Local | None = None,
    in_sums: _Local | None = None, in_maxima: _Local | None = None, loop_count: int = 1, alpha: float = 0.9375,
    split_mean_count: int = _V3_PARTS,
) -> None:  # fmt: skip
    """`softmax_flash_v2`, with each eighth of a row first shifted toward the row's mean (PASA)."""
    _is_update(scales, in_means, in_sums, in_maxima)
    layout = _layout(src, shape, False)
    if layout.length != layout.pitch or layout.length % _V3_RUN or layout.length < _V3_PARTS * _V3_RUN:
        raise refusal(f"a row must be a multiple of 64 elements, from 512 on, not {layout.length}", "out-of-range")
    if not whole(loop_count, "loop_count") or alpha == 1 or split_mean_count != _V3_PARTS:
        raise refusal("the loop count must be at least 1, alpha not 1, and the split mean count 8", "out-of-range")
    operands = Lines(dst), Lines(src), *_blocks(means, sums, maxima, scales, in_means, in_sums, in_maxima)
    gain = float(alpha) / (1 - float(alpha))
    _run("softmax_flash_v3", _flash_v3, layout, operands, loop_count, gain, scratch=scratch)


@program(statistics=1)
def _grad(rows: Rows, dst: Lines | PerRow, grad: Lines, src: Lines) -> None:
    x, y = rows.tile(grad), src if dtype_of(src.tensor) is FLOAT32 else rows.tile(src)
    total = x.fold(SUM, times=y)
    if isinstance(dst, PerRow):
        rows.emit(dst, total)
        return
    x.apply(ordered.sub, total)
    x.apply(ordered.mul, y)
    rows.store((dst, x))


@routine(_ALSO_310B)
def softmax_grad(
    dst: _Local, grad: _Local, src: _Local, shape: Sequence[int], scratch: _Local | None = None, *, is_nz: bool = False,
    is_front: bool = False,
) -> None:  # fmt: skip
    """dst = (grad - sum(grad * src)) * src. With `is_front`, it is `softmax_grad_front`."""
    if is_front:
        softmax_grad_front(dst, grad, src, shape, scratch, is_nz=is_nz)
        return
    operands, tiles = (Lines(dst), Lines(grad), Lines(src)), 1 if dtype_of(dst) is FLOAT32 else 2
    _run("softmax_grad", _grad, _layout(src, shape, is_nz), operands, scratch=scratch, tiles=tiles)


@routine(_ALSO_310B)
def softmax_grad_front(
    dst: _Local, grad: _Local, src: _Local, shape: Sequence[int], scratch: _Local | None = None, *, is_nz: bool = False
) -> None:
    """Fill a block of `dst` for each row with sum(grad * src)."""
    operands, tiles = (PerRow(dst, True), Lines(grad), Lines(src)), 1 if same_dtype(dst, src) is FLOAT32 else 2
    _run("softmax_grad_front", _grad, _layout(src, shape, is_nz), operands, scratch=scratch, tiles=tiles)


@routine(FLOATS, name="AdjustSoftMaxRes")
def adjust_softmax_res(
    result: _Local, maxima: _Local, bits: int, value: Scalar, shape: Sequence[int], *, is_nz: bool = False,
    without_brc: bool = False,
) -> bool:  # fmt: skip
    """Fill with `value` each row whose maximum has these `bits`. Return whether there was one."""
    require(FLOATS, maxima, "the maxima")
    layout, words = _layout(result, shape[:2], is_nz), maxima.view(dtypes.UNSIGNED_OF_BITS[dtype_of(maxima).bits])
    wanted, step = whole(bits, "the bits") % 2 ** dtype_of(words).bits, PerRow(maxima, not without_brc).step
    event_id = kernel.TPipe().fetch_event_id("V_S")
    kernel.set_flag("V_S", event_id)
    kernel.wait_flag("V_S", event_id)
    found = [row for row in range(layout.rows) if words.get_value(row * step) == wanted]
    for row in found:
        for column in range(0, layout.pitch, layout.row_step or 1):
            ordered.duplicate(result[row * layout.row_step + layout.offset(column) :], value, layout.row_step)
    return bool(found)
