"""Runs the recipe of a row's operator, or falls back on its bytes."""

from __future__ import annotations

from collections.abc import Callable

from ascend_sim.analysis.replay import (
    cube_recipes,
    image_recipes,
    indexing_recipes,
    layout_recipes,
    transformer_recipes,
    vector_recipes,
)
from ascend_sim.analysis.replay.job import Job, size
from ascend_sim.analysis.replay.operators import VendorOp
from ascend_sim.analysis.replay.row_forms import retyped
from ascend_sim.errors import SimError, invalid_argument
from ascend_sim.ops.common.placement import Placement
from ascend_sim.profiling.reading.profiler_csv import OperatorCall
from ascend_sim.runtime import aicpu
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.executor import launcher_list
from ascend_sim.runtime.launcher import no_work

RECIPES: dict[str, Callable[[Job, str], None]] = {
    "formula": vector_recipes.formula, "gate": vector_recipes.gate, "cast": vector_recipes.cast,
    "fill": vector_recipes.fill, "reduce": vector_recipes.reduction, "softmax": vector_recipes.along_axis,
    "norm": vector_recipes.norm, "group_norm": vector_recipes.group_norm,
    "stream": vector_recipes.stream, "update": vector_recipes.update,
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
_FLOAT_OF_BITS = {16: "float16", 32: "float32"}
SHAPE_ERRORS = (SimError, ArithmeticError, LookupError, ValueError)
"""Raised by a recipe when the shapes do not fit the operator."""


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


def modelled(device: Device, operator: VendorOp, call: OperatorCall, placement: Placement) -> Job:
    """Model a row. If our operator lacks the vendor's dtype, one of the same width stands in."""
    on_cube = operator.is_on_cube and placement.engine != "AI_CPU"
    attempts = [call, retyped(call, lambda dtype: _FLOAT_OF_BITS.get(dtype.bits))]
    attempts += [retyped(call, lambda dtype: "float16")] * on_cube
    is_empty = not all(map(size, call.outputs[:1] + call.inputs[:1]))
    errors = []
    for attempt in () if is_empty else dict.fromkeys(attempts):
        try:
            if job := _by_recipe(device, operator, attempt, placement):
                return job
        except SHAPE_ERRORS as error:
            errors.append(error)
    if on_cube and errors:  # the bytes say little about a product
        detail = f": {errors[0]}" if isinstance(errors[0], SimError) else ""
        raise invalid_argument(f"its shapes are not those of a {call.op_type}{detail}")
    return _estimated(device, call, placement)
