"""Recipes for matrix products and convolutions."""

from __future__ import annotations

import dataclasses
import math

from ascend_sim import dtypes
from ascend_sim.analysis.replay import attribute_inference
from ascend_sim.analysis.replay.job import ROW_LOOP, Job, plain_shape, size
from ascend_sim.dtypes import dtype_of
from ascend_sim.errors import invalid_argument
from ascend_sim.integers import ceil_div
from ascend_sim.ops import cube
from ascend_sim.ops.common import host_routines
from ascend_sim.ops.common.arguments import with_axis_length
from ascend_sim.ops.cube.formats import format_of
from ascend_sim.profiling.reading.profiler_csv import TensorDesc
from ascend_sim.runtime.executor import launcher_list
from ascend_sim.runtime.tensor import Shape

_MAX_PADDING = 32  # the depths of two blocked operands differ by less


def _finish(job: Job, *, hf32: bool) -> None:
    """Adapt our task to the row's layouts, output type and residual, which the vendor's kernels support."""
    (task,) = (launcher for launcher in job.executor.launchers if launcher.op_type != "TransData")
    if isinstance(task.schedule, cube.CubeSchedule):
        out = job.tensor(job.y, task.outputs[0].shape)
        schedule = task.schedule._replace(
            format=format_of(job.device.chip, dtype_of(task.inputs[0]), hf32=hf32),
            result_element_bytes=dtype_of(out).nbytes(1),
            transposed=None if all(x.format == "FRACTAL_NZ" for x in job.inputs[:2]) else task.schedule.transposed,
        )
        residuals = tuple(job.tensor(x) for x in job.inputs[2:] if x.shape == job.y.shape and x.dtype == job.y.dtype)
        cost = schedule.cost(job.device, extra_read_bytes=host_routines.nbytes(*residuals))
        task = dataclasses.replace(task, inputs=task.inputs + residuals, outputs=(out,), schedule=schedule, cost=cost)
    launcher_list(job.executor).replace([task])


def matmul(job: Job, _: str) -> None:
    if len(job.inputs) < 2:
        raise invalid_argument("a product needs two inputs")
    left, right = job.inputs[:2]
    a, b = plain_shape(left), plain_shape(right)
    a, b = (1,) * (2 - len(a)) + a, b + (1,) * (2 - len(b))
    given = job.integers("transpose_a", "transpose_x1", "adj_x1"), job.integers("transpose_b", "transpose_x2", "adj_x2")
    flags = (any(given[0]), any(given[1])) if any(given) else attribute_inference.transposes(a, b, plain_shape(job.y))
    k, depth = a[-2 if flags[0] else -1], b[-1 if flags[1] else -2]
    if abs(k - depth) >= (_MAX_PADDING if "FRACTAL_NZ" in (left.format, right.format) else 1):
        raise invalid_argument(f"the matrices {list(a)} and {list(b)} have no common depth")
    x = job.tensor(left, a)
    job.loops[ROW_LOOP] = max(math.prod(a[:-2]), math.prod(b[:-2]))
    w = job.tensor(right, with_axis_length(b, len(b) - (1 if flags[1] else 2), k), dtype_of(x))
    if dtype_of(x).kind == "float" or dtype_of(x).bits > 8:
        cube.matmul(x, w, transpose_a=flags[0], transpose_b=flags[1], **job.launch)
    else:
        shapes = [
            (*shape[:-2], *shape[-2:][:: -1 if flag else 1]) for shape, flag in zip((a, w.shape), flags, strict=True)
        ]
        x, w = (job.tensor(left, shape, dtypes.INT8) for shape in shapes)
        cube.quantised_matmul(x, w, cube.Quantisation(), **job.launch)
    _finish(job, hf32=any(job.integers("hf32")))


def _kernel_and_groups(weights: TensorDesc, x: Shape, filters: int) -> tuple[Shape, int]:
    if weights.format.startswith("FRACTAL_Z") or weights.format == "C1HWNCOC0":
        # A channel block meets only the filters of its group, or of the few groups merged with it.
        blocks, width = ceil_div(x[1], weights.shape[-1]), weights.shape[-3] * weights.shape[-2]
        width = weights.shape[-2] if len(weights.shape) > 4 else width
        taps = size(weights) // (blocks * weights.shape[-1] * width)
        return attribute_inference.kernel(max(taps, 1), len(x) - 2), math.gcd(max(filters // width, 1), x[1], filters)
    shape = plain_shape(weights)
    if weights.format == "HWCN" and len(shape) == 4:
        shape = shape[3], shape[2], *shape[:2]
    taps = math.prod(shape[2:])
    groups = max(x[1] * filters * taps // size(weights), 1)
    return shape[2:], math.gcd(groups, x[1], filters)


def conv(job: Job, kind: str) -> None:
    """Time a gradient or transposed convolution as the plain one with the same products."""
    operands = [each for each in job.inputs if len(each.shape) > 2]
    if len(operands) < 2:
        raise invalid_argument("a convolution needs two inputs of three or more axes")
    image, weights, result = *operands[:2], job.y
    if kind == "filter":
        weights, result = result, weights
    elif "Backprop" in job.launch["name"]:
        image, weights = weights, image
    x, y = plain_shape(image), plain_shape(result)
    taps, groups = _kernel_and_groups(weights, x, y[1])
    data = job.tensor(image, x)
    w = job.tensor(weights, (y[1], x[1] // groups, *taps), dtype_of(data))
    window, hf32 = attribute_inference.window(x[2:], taps, y[2:]), job.integers("hf32") != [0]
    if dtype_of(data).kind == "float":
        cube.conv(data, w, window=window, groups=groups, **job.launch)
    else:
        cube.quantised_conv(data, w, cube.Quantisation(), window=window, groups=groups, **job.launch)
    _finish(job, hf32=hf32)
