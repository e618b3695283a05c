"""Builds the task of a host-computed operator, on the engine that the vendor uses."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ascend_sim.dtypes import dtype_of
from ascend_sim.ops.common import steps
from ascend_sim.ops.common.data_movement import Traffic, traffic_cost
from ascend_sim.ops.common.placement import place
from ascend_sim.ops.common.steps import Schedule
from ascend_sim.runtime import aicpu
from ascend_sim.runtime.launcher import Launcher
from ascend_sim.runtime.tensor import Tensor


def launcher(
    onnx_op: str, name: str | None, attributes: Mapping[str, Any], inputs: tuple[Tensor, ...],
    outputs: tuple[Tensor, ...], traffic: Traffic | Schedule, work: Callable[[], None], *, is_assumed: bool = False,
) -> Launcher:  # fmt: skip
    """Place the task by its first input's dtype: on the AI Core at `tile` fidelity, or the AICPU."""
    device = inputs[0].device
    placement = place(device.chip, onnx_op, dtype_of(inputs[0]))
    op_type, reason = placement.vendor_op, f"assumed: {placement.reason}" if is_assumed else placement.reason
    on_aicpu = placement.engine == "AI_CPU"
    if isinstance(traffic, Schedule):
        cost = steps.cost(device, traffic, inputs, outputs, on_aicpu=on_aicpu)
    elif on_aicpu:
        cost = aicpu.loop_cost(device, traffic.read.nbytes, traffic.written.nbytes, 0)
    else:
        cost = traffic_cost(device, traffic)
    if on_aicpu:
        return aicpu.task_space(op_type).launcher(
            device, work, name=name or op_type, reason=reason, attributes=attributes, inputs=inputs, outputs=outputs,
            cost=cost,
        )  # fmt: skip
    return Launcher(
        name=name or op_type, op_type=op_type, engine=placement.engine, fidelity="tile", reason=reason,
        attributes=attributes, inputs=inputs, outputs=outputs, cost=cost, work=work,
    )  # fmt: skip
