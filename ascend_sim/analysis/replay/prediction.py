"""Builds the launchers for a profiler row's kernel, and predicts its time."""

from __future__ import annotations

import math
import re
from typing import NamedTuple

from ascend_sim import dtypes
from ascend_sim.analysis.replay import (
    operators,
    row_forms,
)
from ascend_sim.analysis.replay.l2_state import Footprint, footprints
from ascend_sim.analysis.replay.overheads import HAND_WRITTEN, Overheads
from ascend_sim.analysis.replay.placing import placed
from ascend_sim.analysis.replay.recipes import SHAPE_ERRORS, modelled
from ascend_sim.chips import Chip
from ascend_sim.profiling.reading.profiler_csv import OperatorCall
from ascend_sim.profiling.task import Engine, Fidelity
from ascend_sim.runtime.context import context_of
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.executor import Executor, launcher_list
from ascend_sim.runtime.l2_residency import L2Start

_COMMUNICATION = ("HCCL", "COMMUNICATION")
_COLLECTIVE = re.compile(r"^hc(?:om|cl)|all_?(?:reduce|gather|to_?all)|reduce_?scatter|^MoeDistribute", re.IGNORECASE)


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


def prepare(device: Device, call: OperatorCall, *, is_own_chip: bool = True) -> RowKernel:
    """`is_own_chip` says whether the row was recorded on a chip of this device's family."""
    call = row_forms.usual_form(call)
    operator = operators.find(call.op_type, on_aicpu=call.core == "AI_CPU")
    if call.core in _COMMUNICATION or _COLLECTIVE.search(call.op_type):
        return RowKernel(reason="communication between chips is not modelled")
    if call.core.startswith("DSA") and is_own_chip:
        return RowKernel(reason="the unit that makes random numbers (DSA) is not modelled")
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
        call, placement, note = placed(device.chip, operator, call, is_own_chip)
        job = modelled(device, operator, call, placement)
        stand_in = f"timed as the nearest operator, {operator.like}" if operator.like else None
        stalls = operator.operator_class == "normalisation"
        overheads = None
        if job.is_dynamic or (operator.setup == HAND_WRITTEN and placement.engine != "AI_CPU"):
            overheads = Overheads("rows" if operator.setup == HAND_WRITTEN else operator.setup, job.loops, stalls)
        start = call.l2_state or footprints(job, operator)
        return RowKernel(job.executor, start, overheads, note=note or job.note or stand_in)
    except SHAPE_ERRORS as error:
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
