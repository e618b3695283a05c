"""Recipes for the operators that compute on the vector unit."""

from __future__ import annotations

import inspect
import itertools
import math
from collections.abc import Sequence
from typing import Any

from ascend_sim import dtypes, ops
from ascend_sim.analysis.replay import attribute_inference
from ascend_sim.analysis.replay.formulas import FORMULAS
from ascend_sim.analysis.replay.job import ONE_CALL, ROW_LOOP, WIDE_INTEGERS, Job, plain_shape, size
from ascend_sim.isa.instructions import BLOCK_BYTES, REGISTER_BYTES
from ascend_sim.ops import elementwise, layout, pooling
from ascend_sim.ops.common import tiling
from ascend_sim.ops.reductions import norms, softmax
from ascend_sim.ops.reductions.reduce import reduce
from ascend_sim.profiling.reading.profiler_csv import TensorDesc
from ascend_sim.runtime.tensor import Tensor

_SHARDED_ON_AICPU = {"Add": ops.add, "Mul": ops.mul}
_SCALAR_ATTRIBUTE = 3  # stands in for an attribute that the row omits
_USUAL_GROUPS = 32
_MASK_PASSES = 4  # for a tap: a copy, a Compare, and two logical steps that leave only the first maximum
_DIVISIONS, _DIVISION_STEPS = ("Div", "Mod", "FloorDiv", "FloorMod"), 9  # relative to other 64-bit operations
_ATTRIBUTE = inspect.Parameter.KEYWORD_ONLY


def _apply(job: Job, name: str, *operands: elementwise.Operand) -> None:
    attributes: dict[str, Any] = {}
    if name.startswith("Gelu") and "approximate" in inspect.signature(FORMULAS[name].maths).parameters:
        attributes["approximate"] = "tanh"  # the vendor's Gelu has no other form
    elementwise.apply(name, *operands, function=FORMULAS[name], placed=job.placement, **attributes, **job.launch)


def _broadcast_trips(y: TensorDesc, operands: Sequence[Tensor]) -> float:
    """Count the row loop's trips in a broadcast. Rows need one if they are not whole blocks, or have a value each."""
    shapes = [(1,) * (len(y.shape) - x.ndim) + x.shape for x in operands if x.size > 1]
    axes = [(n, [shape[axis] == n for shape in shapes]) for axis, n in enumerate(y.shape) if n > 1]
    present, inner = next(itertools.groupby(axes[::-1], key=lambda axis: axis[1]))
    length = math.prod(n for n, _ in inner)
    row_bytes = dtypes.of(y.dtype).nbytes(length)
    trips_each = 1 if row_bytes % BLOCK_BYTES else 0 if all(present) else ONE_CALL
    return trips_each * size(y) / length if row_bytes >= REGISTER_BYTES else 0


def formula(job: Job, name: str) -> None:
    function = FORMULAS[name]
    kinds = [parameter.kind for parameter in inspect.signature(function.maths).parameters.values()]
    count = len(job.inputs) if inspect.Parameter.VAR_POSITIONAL in kinds else len(kinds) - kinds.count(_ATTRIBUTE)
    given, shared = job.inputs[:count], range(count)[function.same_dtype_operands]
    dtype = dtypes.of(max((x for at, x in enumerate(given) if at in shared), key=size, default=job.y).dtype)
    tensors = [
        job.tensor(x, attribute_inference.broadcasting_to(x.shape, job.y.shape), dtype if at in shared else None)
        for at, x in enumerate(given)
    ]
    if job.placement.engine == "AI_CPU" and name in _SHARDED_ON_AICPU and len(tensors) == 2:
        _SHARDED_ON_AICPU[name](*tensors, **job.launch)
        return
    chip, operands = job.device.chip, list[elementwise.Operand](tensors)
    if job.is_dynamic and size(job.y) > 1:  # the scalar unit reads a single value, with no broadcast
        operands = [_SCALAR_ATTRIBUTE if x.size == 1 and at in shared else x for at, x in enumerate(tensors)]
        operands = operands if any(x.size > 1 for x in tensors[function.same_dtype_operands]) else list(tensors)
    if dtype.bits == 64 and not tiling.has_registers(chip):
        job.loops[WIDE_INTEGERS] = size(job.y) * (_DIVISION_STEPS if name in _DIVISIONS else 1)
    if any(1 < x.size < size(job.y) for x in tensors):
        job.loops[ROW_LOOP] = _broadcast_trips(job.y, tensors)
    name = "MishByDefinition" if name == "Mish" and job.is_dynamic and not tiling.has_registers(chip) else name
    _apply(job, name, *operands, *[_SCALAR_ATTRIBUTE] * (count - len(tensors)))


def gate(job: Job, activation: str) -> None:
    """Activate one half of the input, and multiply by the other."""
    run = math.prod(job.y.shape[attribute_inference.differing_axis(job.x.shape, job.y.shape) :])
    job.loop_over_rows(job.y, run)
    if dtypes.of(job.x.dtype).nbytes(run) < REGISTER_BYTES and (rows := size(job.y) // run) > 1:
        job.stream((job.x,), (job.y,), runs=(2 * rows, rows))  # a burst for each half of a row outweighs the maths
    else:
        _apply(job, f"{activation}Gate", *(job.tensor(job.x, job.y.shape) for _ in range(2)))


def cast(job: Job, _: str) -> None:
    ops.cast(job.tensor(job.x), job.y.dtype, **job.launch)


def fill(job: Job, _: str) -> None:
    ops.fill(job.y.shape, job.tensor(job.y, ()), **job.launch)


def reduction(job: Job, onnx_op: str) -> None:
    x, y = job.x.shape, job.y.shape
    given = job.integers("axes", "axis", "dim", "dims", "dimension")
    axes = given or attribute_inference.reduced_axes(x, y)
    if axes is None:
        x = plain_shape(job.x)
        axes = attribute_inference.reduced_axes(x, plain_shape(job.y))
    if axes is None:  # padding hides which axis is kept
        x, axes = (max(size(job.x) // size(job.y), 1), size(job.y)), [0]
    reduce(onnx_op, job.tensor(job.x, x), axes=axes, **job.launch)


def along_axis(job: Job, onnx_op: str) -> None:
    axis, *_ = job.integers("axes", "axis", "dim") or [-1]
    operator = softmax.softmax if onnx_op == "Softmax" else softmax.log_softmax
    x = job.tensor(job.x, plain_shape(job.x) or (1,))
    outer, inner = math.prod(x.shape[:axis]), math.prod(x.shape[axis:][1:])
    if inner == 1 or not job.is_dynamic or tiling.has_registers(job.device.chip):
        operator(x, axis=axis, **job.launch)
    else:  # the vendor's kernel moves the axis last, and then back
        rows = layout.transpose(job.tensor(job.x, (outer, x.shape[axis], inner)), perm=(0, 2, 1), **job.launch)
        layout.transpose(operator(rows, axis=-1, **job.launch), perm=(0, 2, 1), **job.launch)


def norm(job: Job, onnx_op: str) -> None:
    """Normalise rows as long as the scale."""
    shape = plain_shape(job.x) or (1,)
    lengths = [size(each) for each in job.inputs[1:] if 1 < size(each) < size(job.x)]
    length = min(lengths, default=shape[-1])
    x, scale = job.tensor(job.x, (size(job.x) // length, length)), job.tensor(job.x, (length,))
    job.loop_over_rows(job.x, length)
    if onnx_op == "RMSNormalization":
        norms.rms_norm(x, scale, **job.launch)
    else:
        operator = norms.layer_norm_with_statistics if len(job.outputs) > 1 else norms.layer_norm
        operator(x, scale, job.tensor(job.x, (length,)), **job.launch)
    job.stream_rest()


def group_norm(job: Job, _: str) -> None:
    """Infer the number of groups from the statistics outputs."""
    batch, channels, *_rest = plain_shape(job.x)
    is_instance = "instance" in job.launch["name"].lower()
    counted = [max(size(each) // batch, 1) for each in job.outputs[1:]]
    groups, *_rest = job.integers("num_groups") or counted or [channels if is_instance else _USUAL_GROUPS]
    x = job.tensor(job.x, (batch, groups, size(job.x) // (batch * groups)))
    norms.instance_norm(x, job.tensor(job.x, (groups,)), job.tensor(job.x, (groups,)), **job.launch)


def pool(job: Job, onnx_op: str) -> None:
    x: Tensor = job.tensor(job.x, plain_shape(job.x))
    image, result = x.shape[2:], plain_shape(job.y)[2:]
    taps = tuple(job.integers("kernel_shape", "kernel_size", "ksize"))
    masks = [each.shape for each in job.outputs[1:] if each.format == "NC1HWC0" and each.shape != job.y.shape]
    if len(taps) == 1:
        taps *= len(image)
    if len(taps) != len(image) and masks:  # a mask has a plane of bits for each tap
        taps = attribute_inference.kernel(masks[0][2], len(image))
    elif len(taps) != len(image):
        taps = attribute_inference.pool_kernel(image, result)
    operator = pooling.max_pool if onnx_op == "MaxPool" else pooling.average_pool
    operator(x, kernel_shape=taps, window=attribute_inference.window(image, taps, result), **job.launch)
    if len(job.outputs) > 1:
        job.stream((job.y,), job.outputs[1:], passes=_MASK_PASSES * math.prod(taps))
        job.loops[ROW_LOOP] = math.prod(job.y.shape[: len(image) + 1]) * math.prod(taps)  # a trip per row and tap


def stream(job: Job, passes: str) -> None:
    job.stream(job.inputs, job.outputs, int(passes))
