"""Recipes for matrix products and convolutions."""

from __future__ import annotations

import dataclasses
import inspect
import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from ascend_sim import dtypes
from ascend_sim.analysis.replay import attribute_inference, operators
from ascend_sim.analysis.replay.formulas import FORMULAS
from ascend_sim.analysis.replay.job import ROW_LOOP, Job, plain_shape, size
from ascend_sim.dtypes import dtype_of
from ascend_sim.errors import invalid_argument
from ascend_sim.integers import ceil_div, round_up
from ascend_sim.ops import cube, elementwise
from ascend_sim.ops.common import elementwise_schedule, host_routines
from ascend_sim.ops.common.arguments import with_axis_length
from ascend_sim.ops.cube.formats import FRACTAL_ROWS, SMALL_C0, drain_operators, format_of
from ascend_sim.profiling.reading.profiler_csv import TensorDesc
from ascend_sim.runtime.executor import Executor, launcher_list
from ascend_sim.runtime.tensor import Shape, Tensor

_MAX_PADDING = 32  # the depths of two blocked operands differ by less
_MAX_FUSED = 32
_BINARY_VARIADIC = {"Sum", "Mean", "Max", "Min", "And", "Or", "PRelu", "Fused"}


def _epilogue_cycles(job: Job, out: Tensor, operands: int) -> int:
    """The work on each vector core of the operators in the row's `fused`. Any further operand is added."""
    names = re.findall(r"\w+", job.attributes.get("fused", ""))[:_MAX_FUSED]
    known = (each for each in map(operators.find, names) if not (each and each.is_on_cube))  # not the product itself
    found = [each.argument if each and each.recipe == "formula" else "Mul" for each in known]
    found += ["Add"] * (operands - sum(map(_operands, found)) + len(found))
    if drain_operators(job.device.chip.family.name).issuperset(found):
        return 0
    ex, cycles = Executor(job.device), 0
    x = job.tensor(job.y, (out.size,), dtypes.FLOAT32 if dtype_of(out) is dtypes.FLOAT32 else dtypes.FLOAT16)
    for name in found:
        elementwise.apply(name, *[x] * _operands(name), function=FORMULAS[name], placed=job.placement, executor=ex)
        cycles += elementwise_schedule.epilogue_cycles(ex.launchers[-1])
    return cycles


def _operands(formula: str) -> int:
    """The tensors that a formula needs. A wrapper hides the one operand of some behind `*terms`."""
    parameters = inspect.signature(FORMULAS[formula].maths).parameters.values()
    needed = sum(each.kind <= each.POSITIONAL_OR_KEYWORD and each.default is each.empty for each in parameters)
    return needed or 1 + (formula in _BINARY_VARIADIC)


def _finish(job: Job, result: TensorDesc, rest: Sequence[TensorDesc], *, hf32: bool, **changes: Any) -> None:
    """Adapt our task to the row's layouts, output type and epilogue. `rest` are the inputs after the two operands."""
    (task,) = (launcher for launcher in job.executor.launchers if launcher.op_type != "TransData")
    if isinstance(task.schedule, cube.CubeSchedule):
        out = job.tensor(result, task.outputs[0].shape)
        form = format_of(job.device.chip, dtype_of(task.inputs[0]), hf32=hf32)
        schedule = task.schedule._replace(format=form, result_element_bytes=dtype_of(out).nbytes(1), **changes)
        residuals = tuple(job.tensor(x) for x in rest if size(x) == size(result) and len(x.shape) > 1)
        cycles = _epilogue_cycles(job, out, len(residuals))
        cost = schedule.cost(job.device, extra_read_bytes=host_routines.nbytes(*residuals), vector_cycles=cycles)
        task = dataclasses.replace(task, inputs=task.inputs + residuals, outputs=(out,), schedule=schedule, cost=cost)
    launcher_list(job.executor).replace([task])


def _matrix_shape(stored: TensorDesc) -> Shape:
    """A FullyConnection takes each image as a row, and weights in a convolution's layout."""
    shape = stored.shape
    if stored.format == "NC1HWC0" and shape:
        return shape[0], math.prod(shape[1:])
    if stored.format.startswith("FRACTAL_Z") and len(shape) >= 4:
        return *shape[:-4], shape[-4] * shape[-1], shape[-3] * shape[-2]
    return plain_shape(stored)


def matmul(job: Job, _: str) -> None:
    if len(job.inputs) < 2:
        raise invalid_argument("a product needs two inputs")
    left, right = job.inputs[:2]
    a, b, y = map(_matrix_shape, (left, right, job.y))
    a, b = (1,) * (2 - len(a)) + a, b + (1,) * (2 - len(b))
    given = job.integers("transpose_a", "transpose_x1", "adj_x1"), job.integers("transpose_b", "transpose_x2", "adj_x2")
    flags = (any(given[0]), any(given[1])) if any(given) else attribute_inference.transposes(a, b, y)
    k, depth = a[-2 if flags[0] else -1], b[-1 if flags[1] else -2]
    plain = tuple(not each.format.startswith(("FRACTAL", "NC1HWC0")) for each in (left, right))
    if abs(k - depth) >= (1 if all(plain) else _MAX_PADDING):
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
    _finish(job, job.y, job.inputs[2:], hf32=any(job.integers("hf32")), plain=plain)


class _Filters(NamedTuple):
    """A convolution's weights, as the cube sees them. Merged groups count as one, with their padding."""

    groups: int
    channels: int
    filters: int
    kernel: Shape


def _kernel(taps: int, image: Shape) -> Shape:
    """An axis of length 1, such as the height that the vendor adds to a Conv1D, has one tap."""
    long_axes = [axis for axis, length in enumerate(image) if length > 1] or range(len(image))
    sides = dict(zip(long_axes, attribute_inference.kernel(taps, len(long_axes)), strict=True))
    return tuple(sides.get(axis, 1) for axis in range(len(image)))


def _filters(weights: TensorDesc, channels: int, filters: int, image: Shape) -> _Filters:
    """Read the weights of a forward convolution from `channels` to `filters`, over an image of these lengths."""
    shape = weights.shape
    if weights.format.endswith("C04"):  # the taps of 4 channels are padded to a whole fractal
        taps = size(weights) // round_up(filters, FRACTAL_ROWS) // SMALL_C0
        return _Filters(1, SMALL_C0, filters, (math.isqrt(taps),) * 2)
    if weights.format.startswith("FRACTAL_Z") or weights.format == "C1HWNCOC0":
        # A channel block meets only the filters of its group, or of the few groups merged with it.
        c0, width = shape[-1], shape[-2] if weights.format == "C1HWNCOC0" else shape[-3] * shape[-2]
        groups = ceil_div(filters, width)
        depth = round_up(ceil_div(channels, groups), c0)
        taps = max(round(size(weights) / (groups * depth * width)), 1)
        if groups == 1:
            depth, width = channels, filters
        return _Filters(groups, groups * depth, groups * width, _kernel(taps, image))
    shape = (shape[-1], shape[-2], *shape[:-2]) if weights.format in ("HWCN", "DHWCN") else plain_shape(weights)
    groups = max(channels * filters * math.prod(shape[2:]) // size(weights), 1)
    return _Filters(math.gcd(groups, channels, filters), channels, filters, shape[2:])


def conv(job: Job, kind: str) -> None:
    """The gradient of the weights is timed as the forward convolution, which has the same products."""
    operands = [each for each in job.inputs if len(each.shape) > 2]
    if len(operands) < 2:
        raise invalid_argument("a convolution needs two inputs of three or more axes")
    image, weights, result = *operands[:2], job.y
    if kind == "filter":
        weights, result = result, weights
    elif "Backprop" in job.launch["name"]:
        image, weights = weights, image
    x, y = plain_shape(image._replace(format=image.format.removesuffix("_C04"))), plain_shape(result)
    wide, narrow = (y, x) if kind == "transposed" else (x, y)
    groups, channels, filters, taps = _filters(weights, wide[1], narrow[1], wide[2:])
    if "kernel_shape" in job.attributes and len(given := job.integers("kernel_shape")) == len(taps):
        taps = tuple(given)
    has_aipp = image.dtype == "uint8" and weights.dtype != "uint8"
    dtype = dtypes.of(weights.dtype if has_aipp else image.dtype)
    data = job.tensor(image, (x[0], filters if kind == "transposed" else channels, *x[2:]), dtype)
    w = job.tensor(weights, (filters, channels // groups, *taps), dtype)
    options = {"window": attribute_inference.window(wide[2:], taps, narrow[2:]), "groups": groups, **job.launch}
    if kind == "transposed":
        options["output_shape"] = y[2:]
    else:
        options["small_channel"] = weights.format.endswith("C04")
    if dtype.kind == "float":
        (cube.conv_transpose if kind == "transposed" else cube.conv)(data, w, **options)
    else:
        quantised = cube.quantised_conv_transpose if kind == "transposed" else cube.quantised_conv
        quantised(data, w, cube.Quantisation(), **options)
    changes = {"a_bytes": size(image)} if has_aipp else {}
    _finish(job, result, operands[2:], hf32=job.integers("hf32") != [0], **changes)
