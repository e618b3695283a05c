"""Nodes that run at `reference` fidelity: the host gives their values, and a task accounts for their time."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from onnx.defs import OpSchema

from ascend_sim import dtypes
from ascend_sim.dtypes import DType, dtype_of
from ascend_sim.graph import reference, values, workloads
from ascend_sim.graph.builder import GraphBuilder
from ascend_sim.graph.node import Node
from ascend_sim.graph.stages import staged_cost
from ascend_sim.graph.values import Edge, Edges, Foreign, Unknown, Value
from ascend_sim.ops.common import host_routines
from ascend_sim.ops.common.data_movement import copy_cost
from ascend_sim.ops.common.placement import Placement, place, unconvertible
from ascend_sim.ops.sequences import TensorSequence
from ascend_sim.runtime import aicpu
from ascend_sim.runtime.executor import launcher_list
from ascend_sim.runtime.launcher import Launcher, no_work
from ascend_sim.runtime.tensor import Shape, Tensor

_GENERATORS = {"RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}
RANDOM = {*_GENERATORS, "Bernoulli", "Multinomial", "Dropout"}
_PLACED_BY_OUTPUT = {*_GENERATORS, "ConstantOfShape"}
_MAIN_INPUT = {"Where": 1}


def main_dtype(node: Node, inputs: Edges, outputs: Edges) -> DType | None:
    """The declared type of the input or output that decides where the node runs."""
    index = _MAIN_INPUT.get(node.op_type, 0)
    is_by_output = node.op_type in _PLACED_BY_OUTPUT or index >= len(inputs)
    main = next(iter(outputs), None) if is_by_output else inputs[index]
    return main.dtype if isinstance(main, Value | TensorSequence | Unknown) else None


def placement_of(g: GraphBuilder, node: Node, inputs: Edges, outputs: Edges) -> Placement:
    if any(isinstance(edge, Foreign) for edge in (*inputs, *outputs)):
        return unconvertible(node.op_type, "the chips have no type for one of its values")
    return place(g.device.chip, node.op_type, g.working_type(main_dtype(node, inputs, outputs) or dtypes.FLOAT32))


def _shares_main_type(node: Node, side: str, index: int) -> bool:
    """Whether an input or output has the main one's type. Others, such as Resize's scales, are never narrowed."""
    schema = reference.find_schema(node.domain, node.op_type, node.opset)
    assert schema is not None

    def type_name(formal: Sequence[OpSchema.FormalParameter], at: int) -> str:
        return formal[min(at, len(formal) - 1)].type_str if formal else ""

    main = schema.outputs if node.op_type in _PLACED_BY_OUTPUT else schema.inputs
    return type_name(getattr(schema, side), index) == type_name(main, _MAIN_INPUT.get(node.op_type, 0))


def _result_type(g: GraphBuilder, node: Node, index: int, payload: object) -> DType | None:
    declared = values.chip_type(payload)
    if declared is None or declared not in dtypes.WORKING_FLOATS:
        return None
    return g.working_type(declared) if _shares_main_type(node, "outputs", index) else declared


def _tensors(edges: Edges) -> tuple[Tensor, ...]:
    return tuple(edge.tensors[edge.own_type] for edge in edges if isinstance(edge, Value))


def _shape(edge: Edge | None) -> Shape:
    held = edge.payload if isinstance(edge, Foreign) else edge
    return held.shape if isinstance(held, Value | np.ndarray) else ()


def _call(node: Node, inputs: Edges, outputs: Edges) -> workloads.Call:
    """Collect shapes and attributes. Scalar constants count too, since newer opsets turn attributes into inputs."""
    schema = reference.find_schema(node.domain, node.op_type, node.opset)
    assert schema is not None and node.evaluator is not None
    scalars = {
        formal.name: edge.host.item()
        for formal, edge in zip(schema.inputs, inputs, strict=False)
        if isinstance(edge, Value) and edge.is_constant and edge.host is not None and edge.host.size == 1
    }
    return workloads.Call(list(map(_shape, inputs)), _shape(outputs[0]), scalars | node.evaluator.attributes)


def run(g: GraphBuilder, node: Node, inputs: Edges, placement: Placement | None = None) -> Edges:
    """Compute the results on the host at once, so shapes may depend on data, and append a task for the time.

    The operands are rounded as the chip would hold them.
    """
    operands = {
        index: g.tensor(edge)
        if _shares_main_type(node, "inputs", index)
        else g.converted(edge, edge.dtype, f"{node.name}/Cast")
        for index, edge in enumerate(inputs)
        if isinstance(edge, Value)
    }
    results = zip(node.outputs, g.evaluate(node, inputs, operands), strict=True)
    outputs: Edges = [
        g.result(payload, _result_type(g, node, index, payload)) if name else None
        for index, (name, payload) in enumerate(results)
    ]
    placement = placement or placement_of(g, node, inputs, outputs)
    read, written = tuple(operands.values()), _tensors(outputs)
    stages = workloads.stages_of(node.op_type, lambda: _call(node, inputs, outputs))
    if placement.engine == "AI_CPU":
        launcher = aicpu.task_space(placement.vendor_op).launcher(
            g.device, no_work, name=node.name, reason=placement.reason, attributes={}, inputs=read, outputs=written,
            multiply_adds=sum(map(math.prod, stages)),
        )  # fmt: skip
    else:
        moving = copy_cost(g.device, host_routines.nbytes(*read), host_routines.nbytes(*written))
        launcher = Launcher(
            name=node.name, op_type=placement.vendor_op, engine=placement.engine, fidelity="reference",
            reason=placement.reason, inputs=read, outputs=written, work=no_work,
            cost=staged_cost(g.device, moving, stages, dtype_of(read[0])) if stages else moving,
        )  # fmt: skip
    launcher_list(g.launch["executor"]).append(launcher)
    return outputs
