"""Chooses a row's engine, and guesses whether a profile is from this chip or from another."""

from __future__ import annotations

from collections.abc import Sequence

from ascend_sim import dtypes
from ascend_sim.analysis.replay import operators, row_forms
from ascend_sim.analysis.replay.job import size
from ascend_sim.analysis.replay.operators import VendorOp
from ascend_sim.analysis.replay.row_forms import retyped
from ascend_sim.chips import Chip
from ascend_sim.ops.casts.operator import aicore_pairs
from ascend_sim.ops.common.placement import Placement, kernels, place
from ascend_sim.profiling.reading.profiler_csv import OperatorCall

_AI_CORE = ("AI_CORE", "AI_VECTOR_CORE", "MIX_AIC", "MIX_AIV")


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
    if operator.is_on_cube and dtype.bits == 8:
        dtype, onnx_op = dtypes.INT8, "MatMulInteger" if operator.recipe == "matmul" else "ConvInteger"
    return place(chip, onnx_op, dtype)


def placed(
    chip: Chip, operator: VendorOp, call: OperatorCall, is_own_chip: bool
) -> tuple[OperatorCall, Placement, str | None]:
    """Place a row as recorded if it comes from this chip, and otherwise by the placement table."""
    as_row = Placement("AI_CPU" if call.core == "AI_CPU" else "AI_VECTOR_CORE", "as in the profile", call.op_type)
    placement = None if is_own_chip and call.core in ("AI_CPU", *_AI_CORE) else _by_table(chip, operator, call)
    if placement is None:
        return call, as_row, None
    has_bfloat16 = place(chip, "Add", dtypes.BFLOAT16).engine != "AI_CPU"
    if placement.engine == "AI_CPU" and not (placement.has_kernel and has_bfloat16):
        floats = (dtypes.BFLOAT16,) if placement.has_kernel else (dtypes.BFLOAT16, dtypes.FLOAT32)
        for count in range(1, len(floats) + 1):
            narrow = retyped(call, lambda dtype, some=floats[:count]: "float16" if dtype in some else None)  # type: ignore[misc]
            if narrow != call and (other := _by_table(chip, operator, narrow)) and other.engine != "AI_CPU":
                return narrow, other, f"timed in float16, since the {chip.family.name} has no kernel for its type"
    return call, placement, f"on the AICPU: {placement.reason}" if placement.engine == "AI_CPU" else None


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
