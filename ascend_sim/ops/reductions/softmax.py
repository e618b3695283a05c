"""Softmax and LogSoftmax."""

from __future__ import annotations

from collections.abc import Callable

from ascend_sim import dtypes, kernel
from ascend_sim.dtypes import dtype_of
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._rows import steps
from ascend_sim.library._tiles.combiners import MAX, SUM
from ascend_sim.ops.common.arguments import resolve_axis
from ascend_sim.ops.common.placement import on_aicore
from ascend_sim.ops.reductions.row_tiling import Extent, RowProgram
from ascend_sim.ops.reductions.schedule import Rows
from ascend_sim.ops.reductions.tasks import TaskBuilder
from ascend_sim.runtime.executor import Executor, phase_one
from ascend_sim.runtime.tensor import Tensor

_ROUNDER = 2.0**23  # adding this rounds a float32 to an integer


def _softmax(rows: Rows) -> None:
    steps.softmax(rows)
    rows.store()


def _log_softmax(rows: Rows) -> None:
    rows.apply(kernel.sub, rows.fold(MAX))
    rows.apply(kernel.sub, rows.fold(SUM, of=kernel.exp).map(kernel.ln))
    rows.store()


def _exp_below_zero(dst: LocalTensor, src: LocalTensor, count: int) -> None:
    """`exp(src)` where `src` is negative, and 0 where it is 0."""
    kernel.muls(dst, src, -1e30, count)
    kernel.adds(dst, dst, -1e3, count)
    kernel.min(dst, dst, src, count)
    kernel.exp(dst, dst, count)


def _precise_log_softmax(rows: Rows) -> None:
    """Take `log1p`, with the terms below the maximum summed separately so that its 1 does not swamp them."""
    rows.apply(kernel.sub, rows.fold(MAX))
    total, others = rows.fold(SUM, of=kernel.exp), rows.fold(SUM, of=_exp_below_zero)
    ties = total.apply(kernel.sub, others).apply(kernel.add, _ROUNDER).apply(kernel.sub, _ROUNDER + 1)
    excess = ties.apply(kernel.add, others)
    rounded = others.assign(excess).apply(kernel.add, 1).apply(kernel.sub, 1)
    lost = excess.apply(kernel.sub, rounded)
    total = rounded.apply(kernel.add, 1)
    correction = lost.apply(kernel.div, total)
    rows.apply(kernel.sub, total.map(kernel.ln).apply(kernel.add, correction))
    rows.store()


def _along(
    onnx_op: str, body: Callable[[Rows], None], x: Tensor, axis: int, in_strips: bool, executor: Executor | None,
    name: str | None,
) -> Tensor:  # fmt: skip
    ex = phase_one(executor, x)
    axis = resolve_axis(axis, x.ndim, onnx_op)
    if not x.size:
        return ex.alloc_tensor(x.shape, dtype_of(x))
    placement = on_aicore(x.device.chip, onnx_op, dtype_of(x))
    program = RowProgram(body, dtype_of(x), stores=1, folds_copy=body is not _softmax, in_strips=in_strips)
    tasks = TaskBuilder(placement, executor, name or placement.vendor_op)
    return tasks.run(program, x, Extent.around(x.shape, axis, axis + 1))[0]


def softmax(
    x: Tensor, *, axis: int = -1, in_strips: bool = False, executor: Executor | None = None, name: str | None = None
) -> Tensor:
    """`exp(x)`, scaled so that it sums to 1 along `axis`. `in_strips` tiles an inner axis as for dynamic shapes."""
    return _along("Softmax", _softmax, x, axis, in_strips, executor, name)


def log_softmax(
    x: Tensor, *, axis: int = -1, in_strips: bool = False, executor: Executor | None = None, name: str | None = None
) -> Tensor:
    """The logarithm of `softmax`, which stays finite where that underflows."""
    phase_one(executor, x)
    body = _precise_log_softmax if dtype_of(x) is dtypes.FLOAT32 else _log_softmax
    return _along("LogSoftmax", body, x, axis, in_strips, executor, name)
