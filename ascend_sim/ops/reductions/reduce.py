"""The Reduce operators."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from ascend_sim import dtypes, kernel
from ascend_sim.chips import Chip
from ascend_sim.dtypes import DType, dtype_of
from ascend_sim.errors import invalid_argument
from ascend_sim.isa import catalogue
from ascend_sim.library._rows.steps import square
from ascend_sim.library._tiles.combiners import MAX, MIN, PRODUCT, SUM, Combiner
from ascend_sim.library._tiles.grids import Call
from ascend_sim.ops.common import tiling
from ascend_sim.ops.common.arguments import checked_int, distinct_axes
from ascend_sim.ops.common.placement import NotModelled, on_aicore
from ascend_sim.ops.elementwise import fill
from ascend_sim.ops.reductions import schedule
from ascend_sim.ops.reductions.row_tiling import Extent, RowProgram, RowTiling, accumulator
from ascend_sim.ops.reductions.schedule import Rows
from ascend_sim.ops.reductions.tasks import TaskBuilder
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.executor import Executor, phase_one
from ascend_sim.runtime.tensor import Shape, Tensor, assign, host_view

_FLOAT32_MAX = float(np.finfo(np.float32).max)
_MIN_SPLIT_BYTES = 1 << 18  # in one core's share
_PARTIALS_PER_CORE = 256
_MIN_SHRINK_FACTOR = 8


class Reduction(NamedTuple):
    combiner: Combiner
    before: Call | None = None
    after: Call | Literal["mean"] | None = None
    is_log_sum_exp: bool = False
    """Whether this is log-sum-exp, which can also be done in stages."""
    empty_result: float | None = None
    """The result for an empty row, if not the combiner's identity."""

    @property
    def only_combines(self) -> bool:
        return self == Reduction(self.combiner)

    @property
    def is_identity_on_one_element(self) -> bool:
        return self.before is None and self.after in (None, "mean")


REDUCTIONS = {
    "ReduceSum": Reduction(SUM),
    "ReduceProd": Reduction(PRODUCT),
    "ReduceMax": Reduction(MAX),
    "ReduceMin": Reduction(MIN),
    "ReduceMean": Reduction(SUM, after="mean", empty_result=math.nan),
    "ReduceSumSquare": Reduction(SUM, before=square),
    "ReduceL1": Reduction(SUM, before=kernel.abs),
    "ReduceL2": Reduction(SUM, before=square, after=kernel.sqrt),
    "ReduceLogSum": Reduction(SUM, after=kernel.ln, empty_result=-math.inf),
    "ReduceLogSumExp": Reduction(SUM, is_log_sum_exp=True, empty_result=-math.inf),
}
_POOLS = {"GlobalAveragePool": REDUCTIONS["ReduceMean"], "GlobalMaxPool": REDUCTIONS["ReduceMax"]}


def _reduce(rows: Rows, reduction: Reduction, count: int) -> None:
    if reduction.before is not None:
        rows.map(reduction.before)
    result = rows.fold(reduction.combiner)
    if reduction.after is not None:
        result = result.apply(kernel.div, count) if isinstance(reduction.after, str) else result.map(reduction.after)
    rows.emit(result)


def _log_sum_exp(rows: Rows) -> None:
    shift = rows.fold(MAX).apply(kernel.max, -_FLOAT32_MAX).apply(kernel.min, _FLOAT32_MAX)  # inf - inf would be NaN
    rows.apply(kernel.sub, shift)
    rows.map(kernel.exp)
    rows.emit(rows.fold(SUM).map(kernel.ln).apply(kernel.add, shift))


def _program(reduction: Reduction, source: DType, result: DType, count: int = 0) -> RowProgram:
    if reduction.is_log_sum_exp:
        return RowProgram(_log_sum_exp, source, statistics=(result,))
    return RowProgram(
        _reduce, source, (reduction, count), statistics=(result,), combiner=reduction.combiner, broadcasts=False
    )


def _runs(shape: Shape, axes: frozenset[int]) -> list[Extent]:
    """Return a stage for each run of reduced axes, last run first."""
    sized = [(dim, axis in axes) for axis, dim in enumerate(shape) if dim > 1]
    runs = [
        (math.prod(dim for dim, _ in run), is_reduced) for is_reduced, run in itertools.groupby(sized, lambda d: d[1])
    ]
    dims, stages = [dim for dim, _ in runs], []
    for at in reversed([at for at, (_, is_reduced) in enumerate(runs) if is_reduced]):
        stages.append(Extent.around(tuple(dims), at, at + 1))
        dims[at] = 1
    return stages or [Extent(1, 1, math.prod(shape))]


def _split_long_rows(chip: Chip, program: RowProgram, extent: Extent) -> list[Extent]:
    """Split the reduction of a few long rows into two stages, since it would leave most cores idle."""
    outer, length, inner = extent
    direct = Extent(outer * inner, length, 1) if extent.needs_transposing(chip) else extent
    blocks = len(RowTiling(chip, program, direct).shares())
    if 2 * blocks > chip.vector_cores or program.source.nbytes(math.prod(extent)) < blocks * _MIN_SPLIT_BYTES:
        return [extent]
    max_length = min(2 * _PARTIALS_PER_CORE * chip.vector_cores // (outer * inner), length // _MIN_SHRINK_FACTOR)
    short = next((short for short in range(max_length, 1, -1) if not length % short), 1)
    first = Extent(outer, length // short, short * inner)
    if first.needs_transposing(chip) or len(RowTiling(chip, program, first).shares()) < 2 * blocks:
        return [extent]
    return [first, Extent(outer, short, inner)]


@tiling.per_device
def _stages(
    device: Device, reduction: Reduction, dtype: DType, shape: Shape, axes: frozenset[int]
) -> list[tuple[RowProgram, Extent]]:
    """Plan the stages. Partial results have the accumulator's type, so the result is rounded once."""
    plain, wide = _program(reduction, dtype, dtype), accumulator(dtype)
    extents = [part for extent in _runs(shape, axes) for part in _split_long_rows(device.chip, plain, extent)]
    count, stages = math.prod(shape[axis] for axis in axes), []
    for index, extent in enumerate(extents):
        is_first, is_last = index == 0, index == len(extents) - 1
        part = reduction._replace(
            before=reduction.before if is_first else None, after=reduction.after if is_last else None
        )
        stages.append((_program(part, dtype if is_first else wide, dtype if is_last else wide, count), extent))
    return stages


def _on_host(tasks: TaskBuilder, combiner: Combiner, x: Tensor, axes: frozenset[int], shape: Shape) -> Tensor:
    """Reduce int64 on the host, for chips without the instructions. It is timed as twice as many int32."""
    ex, count = phase_one(tasks.executor, x), math.prod(x.shape[axis] for axis in axes)
    program = _program(Reduction(combiner), dtypes.INT32, dtypes.INT32)
    found = schedule.schedule(x.device, program, Extent(x.size // count, 2 * count, 1))
    out = ex.alloc_tensor(shape, dtype_of(x))

    def work() -> None:
        assign(out, combiner.on_host.reduce(host_view(x), tuple(axes)).reshape(shape))

    timed = schedule.launcher(found, (out,), (x,), tasks.placement, tasks.name)
    reason = f"{timed.reason}; its instructions are not published, so the values come from the host"
    ex.append(dataclasses.replace(timed, fidelity="tile", reason=reason, work=work))
    return out


def reduce(
    onnx_op: str, x: Tensor, *, axes: Sequence[int] | None = None, keepdims: bool = True,
    executor: Executor | None = None, name: str | None = None,
) -> Tensor:  # fmt: skip
    """Apply one of `REDUCTIONS`, or a global pool, over `axes`, by default all. With none, each element is a row."""
    ex, chip, dtype = phase_one(executor, x), x.device.chip, dtype_of(x)
    reduction = REDUCTIONS.get(onnx_op) or _POOLS.get(onnx_op)
    if reduction is None:
        raise invalid_argument(f"{onnx_op!r} is no reduction; they are {', '.join([*REDUCTIONS, *_POOLS])}")
    listed = range(x.ndim) if axes is None else axes
    chosen = frozenset(distinct_axes([checked_int(axis, f"an axis of {onnx_op}") for axis in listed], x.ndim))
    shape = tuple(1 if axis in chosen else dim for axis, dim in enumerate(x.shape) if keepdims or axis not in chosen)
    if 0 in shape:
        return ex.alloc_tensor(shape, dtype)
    placement = on_aicore(chip, onnx_op, dtype)
    if dtype is dtypes.BOOL or not (dtype.kind == "float" or reduction.only_combines):
        raise NotModelled(f"{onnx_op} of {dtype} has no kernel here")
    tasks = TaskBuilder(placement, executor, name or placement.vendor_op)
    if not x.size:
        value = reduction.combiner.identity(dtype) if reduction.empty_result is None else reduction.empty_result
        return fill.fill(shape, x.device.tensor(np.array(value, dtype.numpy)), executor=executor, name=tasks.name)
    if accumulator(dtype) not in catalogue.tensor_instructions(chip.family.instruction_set)["add"]:
        return _on_host(tasks, reduction.combiner, x, chosen, shape)
    *early, last = _stages(x.device, reduction, dtype, x.shape, chosen)
    for number, (program, extent) in enumerate(early, start=1):
        stage = tasks._replace(name=f"{tasks.name}/Partial{number}")
        (x,) = stage.run(program, x, extent, kept=(extent.outer, extent.inner))
    return tasks.run(last[0], x, last[1], kept=shape)[0]
