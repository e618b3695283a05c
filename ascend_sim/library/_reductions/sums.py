"""Sum, Mean and ReduceXorSum. They add neighbours in a binary tree, as the vendor documents."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ascend_sim import dtypes
from ascend_sim.dtypes import DType, DTypeLike, dtype_of
from ascend_sim.integers import ceil_div, round_up
from ascend_sim.isa import catalogue
from ascend_sim.launch.block import current_block
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import Scratch, discard, ordered, refusal, routine
from ascend_sim.library._reductions.by_repeats import reduce_repeats
from ascend_sim.library._tiles import elements
from ascend_sim.library._tiles.combiners import SUM
from ascend_sim.library._tiles.grids import Grid, per_block, per_repeat

__all__ = ["mean", "reduce_xor_sum", "sum"]

_FLOATS = {"310P A2 950": "float16 float32"}


def _layout(src: LocalTensor, shape: Sequence[int], pitch: int | None) -> tuple[Grid, int, int]:
    rows, width = elements.matrix(shape)
    if pitch is None or rows == 1:
        pitch = round_up(width, per_block(dtype_of(src)))
    _, pitch = elements.extents((rows, pitch))
    if not 1 <= width <= pitch:
        raise refusal(f"a row has from 1 to its pitch of {pitch} elements, not {width}", "out-of-range")
    elements.require_blocks(dtype_of(src), pitch, "a padded row")
    return Grid(src, pitch), rows, width


def _add_up(dst: LocalTensor, src: LocalTensor, count: int, work: LocalTensor) -> None:
    while count > (lanes := per_repeat(dtype_of(src))):
        ordered.whole_reduce_sum(work, src, count)
        src, count = work, ceil_div(count, lanes)
    ordered.whole_reduce_sum(dst, src, count)


@routine(_FLOATS)
def sum(
    dst: LocalTensor, src: LocalTensor, shape: Sequence[int], scratch: LocalTensor | None = None, *,
    pitch: int | None = None,
) -> None:  # fmt: skip
    """The sum of each row. Rows are `pitch` elements apart, by default the next whole blocks."""
    dtype, (x, rows, width) = elements.common_type(dst, src), _layout(src, shape, pitch)
    if width <= per_repeat(dtype):
        reduce_repeats(SUM, dst, x, rows, width)
        return
    work = Scratch.exactly(scratch, dtype, ceil_div(width, per_repeat(dtype)))
    for row in range(rows):
        _add_up(dst[row:], x.at(row, 0), width, work)


@routine(_FLOATS)
def mean(
    dst: LocalTensor, src: LocalTensor, shape: Sequence[int], scratch: LocalTensor | None = None, *,
    pitch: int | None = None, acc_type: DTypeLike | None = None,
) -> None:  # fmt: skip
    """`sum`, times the reciprocal of a row's length. float16 may be added up in an `acc_type` of float32."""
    dtype, (x, rows, width) = elements.common_type(dst, src), _layout(src, shape, pitch)
    wide, factor = dtype if acc_type is None else dtypes.of(acc_type), np.float32(1) / np.float32(width)
    if wide is dtype:
        sum(dst, src, shape, scratch, pitch=pitch)
        ordered.muls(dst, dst, factor, rows)
        return
    if wide is not dtypes.FLOAT32:
        raise refusal(f"{dtype} is added up in its own type or in float32, not in {wide}", "unsupported")
    work = Scratch.exactly(scratch, wide, width)
    for row in range(rows):
        ordered.cast(work, x.at(row, 0), "NONE", width)
        _add_up(work, work, width, work)
        ordered.muls(work, work, factor, 1)
        ordered.cast(work.view(dtype), work, "NONE", 1)
        elements.copy_first(dst[row:], work.view(dtype))


def _widest_float() -> DType:
    """The 310P converts int16 only to float16."""
    casts = catalogue.tensor_casts(current_block().host.chip.family)
    return dtypes.FLOAT32 if (dtypes.INT16, dtypes.FLOAT32) in casts else dtypes.FLOAT16


@routine({"310P A2 950": "int16"})
def reduce_xor_sum(
    dst: LocalTensor, a: LocalTensor, b: LocalTensor, count: int, scratch: LocalTensor | None = None, *,
    is_reuse_source: bool = False,
) -> None:  # fmt: skip
    """dst[0] = the sum of a ^ b, saturated."""
    dtype, (count,), space = elements.common_type(dst, a, b), elements.extents((count,), "the count"), Scratch(scratch)
    floats = space.take(_widest_float(), count)
    either, different = floats.view(dtype), a if is_reuse_source else space.take(dtype, count)
    ordered.or_(either, a, b, count)
    ordered.and_(different, a, b, count)
    ordered.sub(different, either, different, count)
    ordered.cast(floats, different, "NONE", count)
    _add_up(floats, floats, count, floats)
    ordered.cast(dst, floats, "RINT", min(count, 1))
    if is_reuse_source:
        discard(b, count)
