"""Builds the launchers for a profiler row's kernel, and predicts its time."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ascend_sim import dtypes
from ascend_sim.analysis.replay import (
    cube_recipes,
    image_recipes,
    indexing_recipes,
    layout_recipes,
    operators,
    row_forms,
    transformer_recipes,
    vector_recipes,
)
from ascend_sim.analysis.replay.job import Job, plain_shape, size
from ascend_sim.analysis.replay.l2_state import Footprint, footprints
from ascend_sim.analysis.replay.operators import VendorOp
from ascend_sim.analysis.replay.overheads import HAND_WRITTEN, Overheads
from ascend_sim.chips import Chip
from ascend_sim.errors import SimError, invalid_argument
from ascend_sim.ops.casts.operator import aicore_pairs
from ascend_sim.ops.common.placement import Placement, kernels, place
from ascend_sim.profiling.reading.profiler_csv import OperatorCall, TensorDesc
from ascend_sim.profiling.task import Engine, Fidelity
from ascend_sim.runtime import aicpu
from ascend_sim.runtime.context import context_of
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.executor import Executor, launcher_list
from ascend_sim.runtime.l2_residency import L2Start
from ascend_sim.runtime.launcher import no_work

RECIPES: dict[str, Callable[[Job, str], None]] = {
    "formula": vector_recipes.formula, "gate": vector_recipes.gate, "cast": vector_recipes.cast,
    "fill": vector_recipes.fill, "reduce": vector_recipes.reduction, "softmax": vector_recipes.along_axis,
    "norm": vector_recipes.norm, "group_norm": vector_recipes.group_norm,
    "stream": vector_recipes.stream,
    "copy": layout_recipes.copy,
    "transpose": layout_recipes.transpose, "blocks": layout_recipes.blocks, "trans_data": layout_recipes.trans_data,
    "slice": layout_recipes.strided_slice, "concat": layout_recipes.concat, "split": layout_recipes.split,
    "expand": layout_recipes.expand, "pad": layout_recipes.pad,
    "matmul": cube_recipes.matmul, "conv": cube_recipes.conv,
    "attention": transformer_recipes.fused_attention, "quant_matmul": transformer_recipes.quantised_matmul,
    "grouped": transformer_recipes.grouped_matmul, "chain": transformer_recipes.chain,
    "tokens": transformer_recipes.by_token,
    **image_recipes.RECIPES, **indexing_recipes.RECIPES,
}  # fmt: skip
_ON_CUBE = ("matmul", "conv", "attention", "quant_matmul", "grouped", "chain")
_ON_CUBE_CLASSES = ("matmul", "convolution")
_AI_CPU = ("AI_CPU",)
_AI_CORE = ("AI_CORE", "AI_VECTOR_CORE", "MIX_AIC", "MIX_AIV")
_COMMUNICATION = ("HCCL", "COMMUNICATION")
_COLLECTIVE = re.compile(r"^hc(?:om|cl)|all_?(?:reduce|gather|to_?all)|reduce_?scatter|^MoeDistribute", re.IGNORECASE)
_FLOAT_OF_BITS = {16: "float16", 32: "float32"}
_SHAPE_ERRORS = (SimError, ArithmeticError, LookupError, ValueError)
"""Raised by a recipe when the shapes do not fit the operator."""


class RowKernel(NamedTuple):
    """The launchers of one kernel, or the reason why it is not modelled."""

    executor: Executor | None = None
    start: L2Start | tuple[Footprint, ...] = "cold"
    """The state of L2, or inside a model what each launcher touches."""
    overheads: Overheads | None = None
    reason: str | None = None
    note: str | None = None
    """How the model departs from the row."""


class Prediction(NamedTuple):
    predicted_us: float | None = None
    engine: Engine | None = None
    fidelity: Fidelity | None = None
    bound: str | None = None
    reason: str | None = None
    note: str | None = None


def _retyped(call: OperatorCall, choose: Callable[[dtypes.DType], str | None]) -> OperatorCall:
    def changed(side: tuple[TensorDesc, ...]) -> tuple[TensorDesc, ...]:
        return tuple(each._replace(dtype=choose(dtypes.of(each.dtype)) or each.dtype) for each in side)

    return call._replace(inputs=changed(call.inputs), outputs=changed(call.outputs))


def _by_table(chip: Chip, operator: VendorOp, call: OperatorCall) -> Placement | None:
    found = kernels(chip, operator.onnx_op)
    if found is None or found.is_free:
        return None
    by_output = operator.recipe == "fill" or operator.onnx_op == "Where" or not call.inputs
    main = call.outputs[0] if by_output and call.outputs else max((call.inputs or call.outputs)[:2], key=size)
    dtype, onnx_op = dtypes.of(main.dtype), operator.onnx_op
    if operator.recipe == "cast" and call.outputs:
        pair = dtype, dtypes.of(call.outputs[0].dtype)
        if pair[0] is not pair[1] and pair not in aicore_pairs(chip.family.name):
            return Placement("AI_CPU", f"the {chip.family.name} has no AI Core Cast from {dtype} to {pair[1]}", "Cast")
    if operator.recipe in _ON_CUBE and dtype.bits == 8:
        dtype, onnx_op = dtypes.INT8, "MatMulInteger" if operator.recipe == "matmul" else "ConvInteger"
    return place(chip, onnx_op, dtype)


def _placed(
    chip: Chip, operator: VendorOp, call: OperatorCall, is_own_chip: bool
) -> tuple[OperatorCall, Placement, str | None]:
    """Place a row as recorded if it comes from this chip, and otherwise by the placement table."""
    as_row = Placement("AI_CPU" if call.core in _AI_CPU else "AI_VECTOR_CORE", "as in the profile", call.op_type)
    placement = None if is_own_chip and call.core in _AI_CPU + _AI_CORE else _by_table(chip, operator, call)
    if placement is None:
        return call, as_row, None
    has_bfloat16 = place(chip, "Add", dtypes.BFLOAT16).engine != "AI_CPU"
    if placement.engine == "AI_CPU" and not (placement.has_kernel and has_bfloat16):
        floats = (dtypes.BFLOAT16,) if placement.has_kernel else (dtypes.BFLOAT16, dtypes.FLOAT32)
        for count in range(1, len(floats) + 1):
            narrow = _retyped(call, lambda dtype, some=floats[:count]: "float16" if dtype in some else None)  # type: ignore[misc]
            if narrow != call and (other := _by_table(chip, operator, narrow)) and other.engine != "AI_CPU":
                return narrow, other, f"timed in float16, since the {chip.family.name} has no kernel for its type"
    return call, placement, f"on the AICPU: {placement.reason}" if placement.engine == "AI_CPU" else None


def _by_recipe(device: Device, operator: VendorOp, call: OperatorCall, placement: Placement) -> Job | None:
    """Run the recipe. Return None if it makes no task, or uses the other engine."""
    job = Job(device, call, placement)
    RECIPES[operator.recipe](job, operator.argument)
    launchers, on_aicpu = job.executor.launchers, placement.engine == "AI_CPU"
    return job if {each.engine == "AI_CPU" for each in launchers} == {on_aicpu} else None


def _estimated(device: Device, call: OperatorCall, placement: Placement) -> Job:
    """Estimate from the bytes alone, as for a node at `reference` fidelity."""
    job = Job(device, call, placement)
    if placement.engine != "AI_CPU":
        job.stream(job.inputs, job.outputs)
        return job
    inputs, outputs = (tuple(map(job.tensor, side)) for side in (call.inputs, call.outputs))
    launcher_list(job.executor).append(
        aicpu.task_space(call.op_type).launcher(
            device, no_work, name=call.op_type, reason=placement.reason, attributes={}, inputs=inputs, outputs=outputs
        )
    )
    return job


def _modelled(device: Device, operator: VendorOp, call: OperatorCall, placement: Placement) -> Job:
    """Model a row. If our operator lacks the vendor's dtype, one of the same width stands in."""
    on_cube = operator.recipe in _ON_CUBE and placement.engine != "AI_CPU"
    attempts = [call, _retyped(call, lambda dtype: _FLOAT_OF_BITS.get(dtype.bits))]
    attempts += [_retyped(call, lambda dtype: "float16")] * on_cube
    is_empty = not all(map(size, call.outputs[:1] + call.inputs[:1]))
    errors = []
    for attempt in () if is_empty else dict.fromkeys(attempts):
        try:
            if job := _by_recipe(device, operator, attempt, placement):
                return job
        except _SHAPE_ERRORS as error:
            errors.append(error)
    if on_cube and errors:  # the bytes say little about a product
        detail = f": {errors[0]}" if isinstance(errors[0], SimError) else ""
        raise invalid_argument(f"its shapes are not those of a {call.op_type}{detail}")
    return _estimated(device, call, placement)


def _weight_bytes(operator: VendorOp, call: OperatorCall) -> int:
    """A product's or convolution's second operand is a weight, unless both have the same batch. So is a table."""
    if operator.recipe == "gather":
        weights = call.inputs[:1]
    elif operator.operator_class in _ON_CUBE_CLASSES and len(call.inputs) > 1:
        left, right = (plain_shape(each)[:-2] for each in call.inputs[:2])
        weights = (
            () if operator.operator_class == "matmul" and math.prod(right) > 1 and left == right else call.inputs[1:2]
        )
    else:
        weights = ()
    return sum(dtypes.of(each.dtype).nbytes(size(each)) for each in weights)


def _is_stale(job: Job) -> bool:
    """Training's flat float32 buffers, the casts of its master weights, and what a TensorMove sets aside."""
    x, y = job.x, job.y
    is_flat = len(x.shape) == 1 and x.shape == y.shape and "float32" in (x.dtype, y.dtype)
    is_master = len(x.shape) == 2 and x.shape == y.shape and x.dtype == "float32" and y.dtype.endswith("float16")
    return is_flat or is_master or (job.is_dynamic and job.launch["name"] == "TensorMove")


def prepare(device: Device, call: OperatorCall, *, is_own_chip: bool = True) -> RowKernel:
    """`is_own_chip` says whether the row was recorded on a chip of this device's family."""
    call = row_forms.usual_form(call)
    operator = operators.find(call.op_type, on_aicpu=call.core in _AI_CPU)
    if call.core in _COMMUNICATION or _COLLECTIVE.search(call.op_type):
        return RowKernel(reason="communication between chips is not modelled")
    if call.op_type.upper() == "N/A":
        return RowKernel(reason="the row has no operator type or shapes; profile at level 1, with shapes recorded")
    if operator is None:
        return RowKernel(reason=f"there is no model of the operator type {call.op_type}")
    if call.parse_error or not (call.inputs or call.outputs):
        return RowKernel(reason=call.parse_error or "the row has no shapes; profile at level 1, with shapes recorded")
    if not (call.inputs or operator.recipe in ("fill", "stream", "random")):
        return RowKernel(reason="the row has no input shapes")
    try:
        for each in call.inputs + call.outputs:
            context_of(device).allocator.check_fits(dtypes.of(each.dtype).nbytes(math.prod(each.shape)))
        call, placement, note = _placed(device.chip, operator, call, is_own_chip)
        job = _modelled(device, operator, call, placement)
        stand_in = f"timed as the nearest operator, {operator.like}" if operator.like else None
        stalls = operator.operator_class == "normalisation"
        overheads = None
        if job.is_dynamic or (operator.setup == HAND_WRITTEN and placement.engine != "AI_CPU"):
            overheads = Overheads("rows" if operator.setup == HAND_WRITTEN else operator.setup, job.loops, stalls)
        weight_bytes = _weight_bytes(operator, call) if job.weight_bytes is None else job.weight_bytes
        start = call.l2_state or footprints(job.executor.launchers, weight_bytes, _is_stale(job))
        return RowKernel(job.executor, start, overheads, note=note or job.note or stand_in)
    except _SHAPE_ERRORS as error:
        return RowKernel(reason=str(error))


def predict(prepared: RowKernel, chip: Chip | None = None) -> Prediction:
    """Time the launchers in sequence, as one launch. This is cheap, even for a `chip` with other constants."""
    if (executor := prepared.executor) is None:
        return Prediction(reason=prepared.reason)
    chip = chip or executor.device.chip
    if isinstance(prepared.start, str):
        timings = launcher_list(executor).timings(prepared.start, chip)
    else:
        tasks = zip(executor.launchers, prepared.start, strict=True)
        code = not (prepared.overheads and prepared.overheads.setup == "transpose")  # else its setup is that fetch
        timings = [each.cost.demand.timing(chip, touched.misses(chip)._replace(code=code)) for each, touched in tasks]
    launch_us = max(each.duration_us - each.cycles / chip.mhz for each in timings)
    main, longest = max(zip(executor.launchers, timings, strict=True), key=lambda pair: pair[1].cycles)
    extra_us = prepared.overheads.duration_us(chip, longest) if prepared.overheads else 0
    total_us = launch_us + extra_us + sum(each.cycles for each in timings) / chip.mhz
    return Prediction(total_us, main.engine, main.fidelity, longest.bound, note=prepared.note)


def could_be_from(chip: Chip, calls: Sequence[OperatorCall]) -> bool:
    """Whether these rows could have been recorded on this chip. Profiler files do not name theirs."""
    cores = {row_forms.core_of(call) for call in calls}
    if chip.family.has_split_cores or cores.isdisjoint(_AI_CORE[1:]):
        return True
    if any(each.dtype == "bfloat16" for call in calls for each in call.inputs):
        return False
    if chip.family.has_fixpipe:  # its one kind of core is listed as a vector core whenever the cube is idle
        return cores.isdisjoint(_AI_CORE[2:])
    on_ai_core = {call.op_type for call in calls if row_forms.core_of(call) == "AI_CORE"}
    return "element-wise" in map(operators.operator_class, on_ai_core)
