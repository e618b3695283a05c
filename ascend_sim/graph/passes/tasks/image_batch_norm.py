"""Times a BatchNormalization that follows no convolution as the vendor's kernel for blocked images runs it."""

from __future__ import annotations

import dataclasses

from ascend_sim import kernel
from ascend_sim.dtypes import FLOAT16, dtype_of
from ascend_sim.graph.passes.base import Target
from ascend_sim.graph.passes.tasks.task_list import TaskList
from ascend_sim.ops.common.data_movement import Flow, Traffic, VectorPasses, traffic_cost
from ascend_sim.ops.common.elementwise_schedule import Formula
from ascend_sim.runtime.tensor import storage_of

_PASSES = {"BatchNormalization": 2, "Relu": 1, "LeakyRelu": 2, "PRelu": 4, "Clip": 2, "Add": 1, "Mul": 1}
_REASON = "the vendor's BNInferenceD takes two float16 passes over blocked images, and its cycles are those"


def time_batch_norms_in_blocks(tasks: TaskList, target: Target) -> None:
    """BNInferenceD (bninference_d.py in CANN 8.1) does not widen, and repeats one block of parameters over the pixels.

    1. The task works on float16 images in NC1HWC0.
    2. Any nodes that are fused with the norm are simple ones, such as its activation.
    """
    for launcher, layout in tasks.layouts.items():
        if layout != "NC1HWC0" or not isinstance(launcher.schedule, Formula):
            continue
        out, types = launcher.outputs[0], [node.op_type for node in tasks.nodes[launcher]]
        if "BatchNormalization" in types and dtype_of(out) is FLOAT16 and _PASSES.keys() >= set(types):
            size, images = tasks.size_of(storage_of(out)), sum(x.size == out.size for x in launcher.inputs)
            work = VectorPasses(kernel.add, FLOAT16, size, sum(_PASSES[each] for each in types))
            cost = traffic_cost(out.device, Traffic(Flow(images * size), Flow(size), passes=(work,)))
            tasks.retimed[launcher] = dataclasses.replace(launcher, cost=cost, fidelity="tile", reason=_REASON)
