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
from ascend_sim.integers import ceil_div, round_up
from ascend_sim.isa.instructions import BLOCK_BYTES, REGISTER_BYTES
from ascend_sim.library._tiles.grids import per_repeat
from ascend_sim.ops import elementwise
from ascend_sim.ops.common import tiling
from ascend_sim.ops.common.arguments import distinct_axes
from ascend_sim.ops.elementwise.impl_modes import unwidened
from ascend_sim.ops.layout import formats
from ascend_sim.ops.reductions import norms, softmax
from ascend_sim.ops.reductions.reduce import reduce
from ascend_sim.ops.reductions.row_tiling import Extent
from ascend_sim.profiling.reading.profiler_csv import TensorDesc
from ascend_sim.runtime.tensor import Shape, Tensor

_SHARDED_ON_AICPU = {"Add": ops.add, "Mul": ops.mul}
_SCALAR_ATTRIBUTE = 3  # stands in for an attribute that the row omits
_USUAL_GROUPS = 32
_DIVISIONS, _DIVISION_STEPS = ("Div", "Mod", "FloorDiv", "FloorMod"), 9  # relative to other 64-bit operations
_SHORT_ROW = 128  # assumed: up to this length, one call fills many rows with their values
_MIN_PART_BYTES = 4096  # of a reduced row, to start another core
_QUANTISING_PASSES = 4  # a scale, an offset and two casts
_FUSED_PASSES = 2
_ATTRIBUTE = inspect.Parameter.KEYWORD_ONLY


def _apply(job: Job, name: str, *operands: elementwise.Operand) -> None:
    attributes: dict[str, Any] = {}
    if name.startswith("Gelu") and "approximate" in inspect.signature(FORMULAS[name].maths).parameters:
        attributes["approximate"] = "tanh"  # the vendor's Gelu has no other form
    function = unwidened(job.device.chip.family, name, dtypes.of(job.x.dtype)) or FORMULAS[name]
    any_layout = not job.is_dynamic or job.y.format in formats.FORMATS
    elementwise.apply(
        name, *operands, function=function, placed=job.placement, any_layout=any_layout, **attributes, **job.launch
    )


def _unblocked(stored: TensorDesc) -> TensorDesc:
    """Return a tensor as our operators see it in a model: plain, but with its padding."""
    return stored._replace(shape=formats.plain_shape(stored.format, stored.shape), format="ND")


def _broadcast_trips(y: TensorDesc, operands: Sequence[Tensor]) -> float:
    """Count the row loop's trips in a broadcast. Rows need one if they are ragged, or long with a value each."""
    shapes = [(1,) * (len(y.shape) - x.ndim) + x.shape for x in operands if x.size > 1]
    axes = [(n, [shape[axis] == n for shape in shapes]) for axis, n in enumerate(y.shape) if n > 1]
    present, inner = next(itertools.groupby(axes[::-1], key=lambda axis: axis[1]))
    length = math.prod(n for n, _ in inner)
    row_bytes = dtypes.of(y.dtype).nbytes(length)
    trips_each = 1 if row_bytes % BLOCK_BYTES else 0 if all(present) or length <= _SHORT_ROW else ONE_CALL
    return trips_each * size(y) / length if row_bytes >= REGISTER_BYTES else 0


def formula(job: Job, name: str) -> None:
    if name == "Fused" and max(map(size, job.inputs)) > size(job.y):  # it ends in a reduction
        job.stream(job.inputs, job.outputs, _FUSED_PASSES)
        return
    function = FORMULAS[name]
    kinds = [parameter.kind for parameter in inspect.signature(function.maths).parameters.values()]
    count = len(job.inputs) if inspect.Parameter.VAR_POSITIONAL in kinds else len(kinds) - kinds.count(_ATTRIBUTE)
    given, y, shared = job.inputs[:count], job.y, range(count)[function.same_dtype_operands]
    if all(x.format == y.format or len(x.shape) < 2 for x in given) and any(1 < size(x) < size(y) for x in given):
        given, y = tuple(map(_unblocked, given)), _unblocked(y)
    dtype = dtypes.of(max((x for at, x in enumerate(given) if at in shared), key=size, default=job.y).dtype)
    tensors = [
        job.tensor(x, attribute_inference.broadcasting_to(x.shape, y.shape), dtype if at in shared else None)
        for at, x in enumerate(given)
    ]
    if job.placement.engine == "AI_CPU" and name in _SHARDED_ON_AICPU and len(tensors) == 2:
        _SHARDED_ON_AICPU[name](*tensors, **job.launch)
        return
    chip, operands = job.device.chip, list[elementwise.Operand](tensors)
    if job.is_dynamic and size(job.y) > 1:  # the scalar unit reads a single value, with no broadcast
        operands = [_SCALAR_ATTRIBUTE if x.size == 1 and at in shared else x for at, x in enumerate(tensors)]
        operands = operands if any(x.size > 1 for x in tensors[function.same_dtype_operands]) else list(tensors)
    if job.is_dynamic and any(1 < x.size < size(y) for x in tensors):
        job.loops[ROW_LOOP] = _broadcast_trips(y, tensors)
    if name == "Pow" and dtype.kind == "float":
        name = "PowByLog"
    if name == "Mish" and job.is_dynamic:
        name = "MishBySelect" if tiling.has_registers(chip) else "MishByMasks"
    _apply(job, name, *operands, *[_SCALAR_ATTRIBUTE] * (count - len(tensors)))
    if dtype.bits == 64 and not tiling.has_registers(chip) and job.placement.engine != "AI_CPU":
        job.is_dynamic = True  # a static kernel has no such lanes either
        job.loops[WIDE_INTEGERS] = size(y) * (_DIVISION_STEPS if name in _DIVISIONS else 1)
        job.loops["wide_integer_start_cycles"] = job.executor.launchers[-1].cost.block_dim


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


def _reduced(job: Job) -> tuple[Shape, list[int]]:
    """Return a reduction's input shape and axes. Recorded axes are those of the plain tensor."""
    given = job.integers("axes", "axis", "dim", "dims", "dimension")
    for x, y in (_unblocked(job.x).shape, _unblocked(job.y).shape), (job.x.shape, job.y.shape):
        if (axes := given or attribute_inference.reduced_axes(x, y)) is not None:
            return x, axes
    return (max(size(job.x) // size(job.y), 1), size(job.y)), [0]  # padding hides which axis is kept


def _shared_among_cores(job: Job, shape: Shape, axes: list[int]) -> tuple[Shape, list[int]]:
    """Cut a few long rows into equal parts, whatever their length's factors. Atomic writes combine the results."""
    first, *_, last = sorted([*distinct_axes(axes, len(shape))] * 2)
    outer, length, inner = Extent.around(shape, first, last + 1)
    dtype, cores = dtypes.of(job.x.dtype), job.device.chip.vector_cores
    parts = min(cores // (outer * ceil_div(inner, per_repeat(dtype))), dtype.nbytes(length * inner) // _MIN_PART_BYTES)
    if last - first >= len(axes) or min(parts, length // 2) < 2:
        return shape, axes
    return (outer * parts, round_up(ceil_div(length, parts), per_repeat(dtype) if inner == 1 else 1), inner), [1]


def reduction(job: Job, onnx_op: str) -> None:
    shape, axes = _reduced(job)
    if job.is_dynamic and axes:
        shape, axes = _shared_among_cores(job, shape, axes)
    job.is_dynamic &= size(job.x) > size(job.y)  # with nothing to reduce, a small kernel copies
    reduce(onnx_op, job.tensor(job.x, shape), axes=axes, **job.launch)


def along_axis(job: Job, onnx_op: str) -> None:
    x = job.tensor(job.x, _unblocked(job.x).shape or (1,))
    usual = 1 if job.x.format in ("NC1HWC0", "NDC1HWC0") else -1  # the converter chooses those for the channels
    axis, *_ = job.integers("axes", "axis", "dim") or [usual]
    operator = softmax.softmax if onnx_op == "Softmax" else softmax.log_softmax
    operator(x, axis=axis, in_strips=job.is_dynamic and not tiling.has_registers(job.device.chip), **job.launch)


def norm(job: Job, onnx_op: str) -> None:
    """Normalise rows as long as the scale. A second input of the same size is added first."""
    shape = plain_shape(job.x) or (1,)
    floats = (each for each in job.inputs if dtypes.of(each.dtype).kind == "float")  # a shape is an input too
    lengths = [size(each) for each in floats if 1 < size(each) < size(job.x)]
    length, is_rms = min(lengths, default=shape[-1]), onnx_op == "RMSNormalization"
    x, addend = (job.tensor(job.x, (size(job.x) // length, length)) for _ in range(2))
    scale, bias = (job.tensor(job.x, (length,)) for _ in range(2))
    inputs, outputs = ([each for each in side if size(each) == size(job.x)] for side in (job.inputs, job.outputs))
    adds = len(inputs) > 1 and ("add" in job.launch["name"].lower() or x.shape[0] > 1)
    if adds and is_rms:
        norms.add_rms_norm(x, addend, scale, **job.launch)
    elif adds:
        norms.add_layer_norm(x, addend, scale, bias, gives_sum=len(outputs) > 1, **job.launch)
    elif is_rms:
        norms.rms_norm(x, scale, **job.launch)
    else:
        (norms.layer_norm_with_statistics if len(job.outputs) > 1 else norms.layer_norm)(x, scale, bias, **job.launch)
    rest = tuple(inputs[2:] if x.shape[0] > 1 else ()), tuple(outputs[1 + adds :])
    if dtypes.of(job.y.dtype).bits <= 8:
        job.stream(rest[0], (job.y,), passes=_QUANTISING_PASSES)
    elif any(rest):
        job.stream(*rest)


def group_norm(job: Job, _: str) -> None:
    """Infer the number of groups from the statistics outputs."""
    batch, channels, *_rest = plain_shape(job.x)
    is_instance = "group" not in job.launch["name"].lower()
    counted = [max(size(each) // batch, 1) for each in job.outputs[1:] if "batch" not in job.launch["name"].lower()]
    groups, *_rest = job.integers("num_groups") or counted or [channels if is_instance else _USUAL_GROUPS]
    x = job.tensor(job.x, (batch, groups, size(job.x) // (batch * groups)))
    norms.instance_norm(x, job.tensor(job.x, (groups,)), job.tensor(job.x, (groups,)), **job.launch)


def stream(job: Job, passes: str) -> None:
    job.stream(job.inputs, job.outputs, int(passes))


def update(job: Job, passes: str) -> None:
    """An optimiser rewrites all that it reads but the gradient, even if the row does not list those as outputs."""
    count = max(map(size, job.inputs))
    state = tuple(each for each in job.inputs if size(each) == count)[:-1]
    job.stream(job.inputs, max(job.outputs, state, key=lambda side: sum(map(size, side))), int(passes))
