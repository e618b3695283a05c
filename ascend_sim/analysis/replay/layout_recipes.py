"""Recipes for the operators that move data. If one adds no launcher, the row is timed as a plain copy."""

from __future__ import annotations

import itertools
import math

from ascend_sim import dtypes
from ascend_sim.analysis.replay import attribute_inference
from ascend_sim.analysis.replay.job import ONE_CALL, ROW_LOOP, Job, plain_shape, size
from ascend_sim.isa.instructions import BLOCK_BYTES
from ascend_sim.ops import layout
from ascend_sim.ops.common import tiling
from ascend_sim.ops.layout import formats, views
from ascend_sim.profiling.reading.profiler_csv import TensorDesc
from ascend_sim.runtime import aicpu
from ascend_sim.runtime.executor import launcher_list
from ascend_sim.runtime.tensor import Shape

_VIEW_INPUTS = 4  # ViewCopy describes each side by its storage, sizes, strides and offset
_BLOCKED_ALIKE = {
    "NDC1HWC0": "NC1HWC0",
    "NC1HWC0_C04": "NC1HWC0",
    "FRACTAL_Z_3D": "FRACTAL_Z",
    "FRACTAL_Z_C04": "FRACTAL_Z",
}


def _copy_ragged_rows(job: Job, run: int) -> None:
    """One strided copy takes many rows of whole blocks. Any other row has its own, and without registers waits."""
    if (rows := size(job.x) / run) > 1 and dtypes.of(job.x.dtype).nbytes(run) % BLOCK_BYTES:
        if tiling.has_registers(job.device.chip):
            job.loops[ROW_LOOP] = ONE_CALL * rows
        else:
            job.loops |= dict.fromkeys((ROW_LOOP, "read_latency", "dram_latency", "write_latency"), rows)


def transpose(job: Job, _: str) -> None:
    if order := job.integers("perm") or attribute_inference.permutation(job.x.shape, job.y.shape):
        layout.transpose(job.tensor(job.x), perm=order, **job.launch)
        kept = itertools.takewhile(lambda axis: order[axis] % len(order) == axis, reversed(range(len(order))))
        if (run := math.prod(job.x.shape[axis] for axis in kept)) >= BLOCK_BYTES:
            _copy_ragged_rows(job, run)


def copy(job: Job, _: str) -> None:
    """Copy the data once. An operator that writes into a part of its first input has the data among the others."""
    others = [each for each in job.inputs[1:] if each.dtype == job.y.dtype and len(each.shape) > (each.dtype[0] == "i")]
    is_view = len(job.inputs) == 2 * _VIEW_INPUTS
    count = size(job.inputs[_VIEW_INPUTS] if is_view else max(others, key=size, default=job.y))
    if job.placement.engine == "AI_CPU":  # it takes the views that the AI Core cannot, element by element
        moved = dtypes.of(job.y.dtype).nbytes(count)
        job.add_task(aicpu.loop_cost(job.device, moved, moved, count * is_view), "AI_CPU")
        return
    views.view_copy(*(job.tensor(job.y, (min(count, size(job.y)),)) for _ in range(2)), **job.launch)


def blocks(job: Job, _: str) -> None:
    x, y = plain_shape(job.x), plain_shape(job.y)
    operator = layout.depth_to_space if x[1] > y[1] else layout.space_to_depth
    operator(job.tensor(job.x, x), blocksize=max(x[2], y[2]) // min(x[2], y[2]), **job.launch)


def trans_data(job: Job, _: str) -> None:
    source, target = (each._replace(format=_BLOCKED_ALIKE.get(each.format, each.format)) for each in (job.x, job.y))
    to_blocks = target.format in formats.FORMATS
    plain, blocked = (job.x, target) if to_blocks else (job.y, source)
    if blocked.format not in formats.FORMATS or not blocked.shape:
        # Our own exports give plain shapes, and the formats as attributes.
        for side in ("src", "dst"):
            if (form := job.attributes.get(f"{side}_format", "")) in formats.FORMATS and size(job.x):
                task = formats.timing_only_launcher(
                    job.tensor(job.x), form, to_blocks=side == "dst", name=job.launch["name"]
                )
                launcher_list(job.executor).append(task)
        return
    shape, c0 = plain_shape(plain), blocked.shape[-1]
    x = job.tensor(plain, (1,) * (2 - len(shape)) + shape)
    if blocked.format.startswith("FRACTAL_Z") and blocked.format != "FRACTAL_ZN":
        job.loops[ROW_LOOP] = math.prod(shape[:2]) / c0  # a filter's taps are gathered for each block of channels
    if to_blocks:
        layout.to_format(x, blocked.format, c0=c0, **job.launch)
    else:
        stored = formats.blocking(blocked.format, x.shape, c0).stored
        layout.from_format(job.tensor(blocked, stored), blocked.format, x.shape, **job.launch)


def _nested(small: TensorDesc, large: TensorDesc) -> tuple[Shape, Shape]:
    """Return both shapes at one rank, with the first no longer than the second on any axis."""
    part = attribute_inference.with_rank(small.shape, large.shape)
    if len(part) == len(large.shape) and all(map(int.__le__, part, large.shape)):
        return part, large.shape
    return (size(small),), (max(size(small), size(large)),)


def strided_slice(job: Job, _: str) -> None:
    if job.inputs[0].shape != job.y.shape and sorted(job.inputs[0].shape) == sorted(job.y.shape):  # an AsStrided
        transpose(job, "")
        return
    part, whole = _nested(job.y, job.inputs[0])
    x = job.tensor(job.inputs[0], whole)
    cut = max((axis for axis in range(len(part)) if part[axis] < whole[axis]), default=0)
    if dtypes.of(job.y.dtype).nbytes(math.prod(whole[cut:])) > job.device.chip.timing("request_bytes"):
        job.loop_over_rows(job.y, math.prod(part[cut:]), ONE_CALL)  # closer rows are read whole, and packed in UB
    steps = [1] * len(part)
    if job.is_dynamic and job.launch["name"] == "StridedSlice" and part[cut] > 1 and whole[cut] % part[cut] == 0:
        steps[cut] = whole[cut] // part[cut]  # with steps of 1, the framework would have run a Slice
    ends = [length * step for length, step in zip(part, steps, strict=True)]
    layout.strided_slice(x, starts=[0] * len(part), ends=ends, steps=steps, **job.launch)


def _parts(pieces: tuple[TensorDesc, ...], whole: TensorDesc) -> tuple[int, list[Shape]]:
    """Return the axis along which `whole` is cut, and each piece's shape at that rank."""
    shapes = [attribute_inference.with_rank(piece.shape, whole.shape) for piece in pieces]
    return attribute_inference.differing_axis(shapes[0], whole.shape), shapes


def concat(job: Job, _: str) -> None:
    pieces = tuple(x for x in job.inputs if x.dtype == job.y.dtype and len(x.shape) >= len(job.y.shape) - 1)
    if sum(map(size, pieces)) > size(job.y):  # the axis is an input too
        pieces = tuple(x for x in pieces if len(x.shape) == len(job.y.shape))
    axis, shapes = _parts(pieces, job.y)
    layout.concat(*(job.tensor(job.y, shape) for shape in shapes), axis=axis, **job.launch)


def split(job: Job, _: str) -> None:
    axis, shapes = _parts(job.outputs, job.x)
    layout.split(job.tensor(job.x), lengths=[shape[axis] for shape in shapes], axis=axis, **job.launch)


def expand(job: Job, _: str) -> None:
    x, y = job.inputs[0].shape, job.y.shape
    x = (1,) * (len(y) - len(x)) + x
    layout.tile(job.tensor(job.y, x), repeats=[m // n for n, m in zip(x, y, strict=True)], **job.launch)


def pad(job: Job, _: str) -> None:
    part, whole = _nested(max((x for x in job.inputs if x.dtype == job.y.dtype), key=size), job.y)
    margins = [m - n for n, m in zip(part, whole, strict=True)]
    layout.pad(job.tensor(job.y, part), pads=[0] * len(part) + margins, **job.launch)
