"""Nodes whose values the host's reference gives. A task is at `tile` fidelity if a schedule gives its time."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ascend_sim import dtypes
from ascend_sim.dtypes import Array, DType, dtype_of
from ascend_sim.errors import SimError
from ascend_sim.graph import reference
from ascend_sim.graph.execute import host_data, result_types, workloads
from ascend_sim.graph.execute.stages import staged_cost
from ascend_sim.graph.ir import Node, Type, Value, inference
from ascend_sim.graph.ir.constants import NeedsData
from ascend_sim.graph.ir.types import chip_type
from ascend_sim.graph.onnx import schedules, transformer_schedules
from ascend_sim.graph.onnx.builder import Data, Foreign
from ascend_sim.graph.passes.place_nodes import lacks_type, working_dtype
from ascend_sim.graph.reference.routines import resize
from ascend_sim.host._routines import Routine
from ascend_sim.ops.common import host_routines
from ascend_sim.ops.common.data_movement import copy_cost
from ascend_sim.ops.common.placement import Placement, place
from ascend_sim.ops.resampling.values import resampler
from ascend_sim.ops.sequences import TensorSequence
from ascend_sim.runtime import aicpu
from ascend_sim.runtime._storage import Slot
from ascend_sim.runtime._work import Work
from ascend_sim.runtime.context import context_of
from ascend_sim.runtime.launcher import Cost, Launcher, no_work
from ascend_sim.runtime.tensor import Tensor, as_shape, assign, storage_of

if TYPE_CHECKING:
    from ascend_sim.graph.execute.lowering import Lowering

_Ports = Sequence[Data | None]
_REPORTED = ("axis", "mode", "kernel_shape", "is_causal", "num_heads")
"""Attributes that a schedule depends on and the shapes do not show, so `replay` needs them in an export."""


def _operand(value: Value | None, data: Data | None) -> Any:
    """The data on the host: rounded as the chip holds them, but in the model's type."""
    if isinstance(data, Tensor):
        declared, array = (value and value.type.dtype) or dtype_of(data), host_data.host_array(data)
        if declared is dtypes.FLOAT32 and dtype_of(data) in dtypes.WORKING_FLOATS:
            return host_routines.as_float32(array)
        return array.astype(declared.numpy, copy=False)
    if isinstance(data, TensorSequence):
        return list(map(host_data.host_array, data.tensors))
    return data.payload if isinstance(data, Foreign) else None


def _evaluate(g: Lowering, node: Node, inputs: _Ports) -> list[Any]:
    return g.evaluate(node, list(map(_operand, node.inputs, inputs)))


def on_host(g: Lowering, node: Node, inputs: _Ports) -> list[Data | None]:
    """Evaluate shape arithmetic, which needs no task."""
    if not g.computes_values and any(isinstance(data, Tensor) and not host_data.host_slot(data) for data in inputs):
        raise NeedsData("the shapes that it works on depend on data")
    results = _evaluate(g, node, inputs)
    return [g.constant(result) if Type.of(result).dtype else Foreign(result) for result in results]


def _known_values(node: Node, value: Value | None, data: Data | None) -> Array | None:
    slot = host_data.host_slot(data) if isinstance(data, Tensor) else None
    is_useful = slot and not slot.is_fed and inference.may_size_results(node.operator, result_types.type_of(data))
    return _operand(value, data) if is_useful else None


def _declared(value: Value, data: Data | None) -> Type:
    if isinstance(data, Tensor) and value.dtype:
        return value.type._replace(shape=data.shape)
    return value.type if value.type.container else result_types.type_of(data)


def _result_types(node: Node, inputs: _Ports) -> list[Type | None]:
    """The types of the results, by the shapes that the inputs have in this run."""
    if not node.is_malformed and all(value is None or value.type.static_shape is not None for value in node.outputs):
        return [value and value.type for value in node.outputs]
    types = [value and _declared(value, data) for value, data in zip(node.inputs, inputs, strict=True)]
    found = inference.infer(
        node.operator, types, [_known_values(node, *pair) for pair in zip(node.inputs, inputs, strict=True)]
    )
    return [value and value.type._replace(shape=each.shape) for value, each in zip(node.outputs, found, strict=True)]


def _held_type(g: Lowering, value: Value, result: Array) -> DType | None:
    """The type to store a result in. It differs from the value's if inference was wrong."""
    found = chip_type(result.dtype)
    is_widened = g.compiled.target.widens and found in dtypes.WORKING_FLOATS and value.dtype is dtypes.FLOAT32
    return value.dtype if found is value.type.dtype or is_widened else found


def _store(out: Tensor, result: Array) -> None:
    if dtype_of(out) in dtypes.WORKING_FLOATS:
        host_routines.store(out, result.astype(np.float32, copy=False))
    else:
        assign(out, result)


def _as_data(g: Lowering, value: Value, result: Any) -> Data:
    if isinstance(result, np.ndarray) and (dtype := _held_type(g, value, result)):
        out = g.queue.alloc_tensor(result.shape, dtype)
        if isinstance(slot := storage_of(out), Slot):
            slot.borrow(context_of(g.device).allocator)
            _store(out, result)
        return out
    if isinstance(result, list) and not result and (dtype := chip_type(value.type.element)):
        return TensorSequence(dtype, ())
    # A sequence may hold views of memory that is about to be reused.
    return host_data.from_host(g.device, copy.deepcopy(result) if isinstance(result, list) else result, is_fed=True)


def _at_once(g: Lowering, node: Node, inputs: _Ports) -> list[Data | None]:
    """Wait for the inputs and compute the results, whose shapes may then depend on data."""
    g.wait(inputs)
    results = zip(node.outputs, _evaluate(g, node, inputs), strict=True)
    return [value and _as_data(g, value, result) for value, result in results]


def _resampler(node: Node, x: Tensor, given: _Ports, out: Tensor) -> Routine | None:
    """A routine with the reference's bits for a Resize whose parameters are constants, if there is one."""
    (source, *parameters), evaluator = node.inputs, node.operator.evaluator
    if not (source and evaluator) or node.is_malformed or any(value and not value.constant for value in parameters):
        return None
    try:
        with np.errstate(all="ignore"):
            operands = list(map(_operand, parameters, given))
            passes = resize.passes_of(x.shape, operands, evaluator.attributes) or []
    except (SimError, ValueError, TypeError):  # the reference words the error
        return None
    # The reference interpolates a model's half floats in their own type.
    is_copied = source.type.dtype is dtype_of(x) is dtype_of(out) and all(each.weights is None for each in passes)
    return resampler(out, x, passes) if is_copied or source.type.dtype is dtypes.FLOAT32 else None


def _later(g: Lowering, node: Node, inputs: _Ports, outputs: _Ports) -> Callable[[], None]:
    def work() -> None:
        for value, out, result in zip(node.outputs, outputs, _evaluate(g, node, inputs), strict=True):
            if value and isinstance(out, Tensor):
                is_as_inferred = isinstance(result, np.ndarray) and result.shape == out.shape
                if not (is_as_inferred and _held_type(g, value, result) is value.dtype):
                    inference.distrust_shapes(node)  # so that it is evaluated at once
                _store(out, result)

    if node.op_type in ("Resize", "Upsample") and isinstance(y := outputs[0], Tensor):
        x, *given = inputs
        return Work(lambda: _resampler(node, x, given, y), (y, x), work) if isinstance(x, Tensor) else work
    return work


def _stand_in(g: Lowering, value: Value | None, type_: Type | None) -> Data | None:
    if value is None or type_ is None:
        return None
    if type_.static_shape is None or type_.element is None:
        raise NeedsData("the shape of its result depends on data")
    if value.dtype is None:
        return Foreign(np.broadcast_to(np.zeros((), type_.element), as_shape(type_.static_shape)))
    return g.queue.alloc_tensor(type_.static_shape, value.dtype)


def _results(g: Lowering, node: Node, inputs: _Ports) -> tuple[list[Data | None], Callable[[], None]]:
    """The results, and the work that is left to do on them."""
    if not g.computes_values:
        return [_stand_in(g, *pair) for pair in zip(node.outputs, _result_types(node, inputs), strict=True)], no_work
    try:
        types = _result_types(node, inputs)
    except SimError:  # the reference may know better, and words its errors better
        return _at_once(g, node, inputs), no_work
    is_plain = all(data is None or isinstance(data, Tensor) for data in inputs)
    if not is_plain or any(each and (each.static_shape is None or each.dtype is None) for each in types):
        return _at_once(g, node, inputs), no_work
    outputs = [_stand_in(g, *pair) for pair in zip(node.outputs, types, strict=True)]
    return outputs, _later(g, node, inputs, outputs)


def _call(g: Lowering, node: Node, inputs: _Ports, outputs: _Ports) -> workloads.Call:
    """Collect shapes and attributes. Scalar constants count too, since newer opsets turn attributes into inputs."""
    operator = node.operator
    schema = reference.find_schema(operator.domain, operator.op_type, operator.opset)
    assert schema is not None and operator.evaluator is not None
    scalars = {
        formal.name: number
        for formal, data in zip(schema.inputs, inputs, strict=False)
        if isinstance(data, Tensor) and (number := g.number(data)) is not None
    }
    *shapes, result = (result_types.type_of(data).static_shape or () for data in (*inputs, outputs[0]))
    return workloads.Call(shapes, result, scalars | operator.evaluator.attributes)


def lower(g: Lowering, node: Node, inputs: _Ports, placement: Placement | None) -> list[Data | None]:
    """Add the node's one task. `placement` overrides the node's."""
    outputs, work = _results(g, node, inputs)
    if placement is None and any(isinstance(data, Foreign) for data in (*inputs, *outputs)):
        placement = lacks_type(node.op_type)
    placement = placement or node.placement or place(g.device.chip, node.op_type, working_dtype(node) or dtypes.FLOAT32)
    read, written = (tuple(data for data in side if isinstance(data, Tensor)) for side in (inputs, outputs))
    stages = workloads.stages_of(node.op_type, lambda: _call(g, node, inputs, outputs))
    on_aicpu, multiply_adds = placement.engine == "AI_CPU", sum(map(math.prod, stages))
    scheduled: Cost | None = None
    attributes: Mapping[str, Any] = {}
    if transformer_schedules.has_schedule(node.op_type) and not (on_aicpu and stages):
        attributes = _call(g, node, inputs, outputs).attributes
        fused = transformer_schedules.cost(node.op_type, inputs, written, attributes)
        if not on_aicpu:
            scheduled = fused
        elif fused:
            multiply_adds = fused.uncached.operations // 2
    elif schedules.has_schedule(node.op_type) and not any(isinstance(data, Foreign) for data in (*inputs, *outputs)):
        attributes = _call(g, node, inputs, outputs).attributes
        scheduled = schedules.cost(schedules.Call(node.op_type, read, written, attributes), on_aicpu=on_aicpu)
    if scheduled:
        cost = scheduled
    elif on_aicpu:
        cost = aicpu.routine_cost(g.device, read, written, multiply_adds=multiply_adds)
    else:
        cost = copy_cost(g.device, host_routines.nbytes(*read), host_routines.nbytes(*written))
        cost = staged_cost(g.device, cost, stages, dtype_of(read[0])) if stages else cost
    scratch = workloads.scratch_elements(node.op_type, stages)
    launcher = Launcher(
        name=node.name, op_type=placement.vendor_op, engine=placement.engine,
        fidelity="tile" if scheduled and not on_aicpu else "reference", reason=placement.reason,
        inputs=read, outputs=written, work=work, cost=cost,
        attributes={name: value for name in _REPORTED if (value := attributes.get(name)) is not None},
        scratch_bytes=scratch and dtype_of(read[0]).nbytes(scratch),
    )  # fmt: skip
    g.queue.appended.append(launcher)
    return outputs
