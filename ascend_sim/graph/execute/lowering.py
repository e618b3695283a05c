"""Turns a compiled graph into tasks, node by node. It is the `Builder` that parsers see."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from ascend_sim import ops
from ascend_sim.dtypes import Array, dtype_of
from ascend_sim.errors import SimError, Status, invalid_argument
from ascend_sim.graph.blame import blame, is_blamed
from ascend_sim.graph.compiler import CompiledGraph
from ascend_sim.graph.execute import control_flow, host_data, reference_tasks, result_types
from ascend_sim.graph.execute.launching import Segment
from ascend_sim.graph.execute.loop_limit import Meter
from ascend_sim.graph.execute.schedule import Schedule
from ascend_sim.graph.execute.task_queue import TaskQueue
from ascend_sim.graph.ir import Constant, Graph, Node, Parser, Role, Value
from ascend_sim.graph.onnx import registry
from ascend_sim.graph.onnx.builder import Data, Foreign, Launch
from ascend_sim.ops.common.placement import NotModelled, unconvertible
from ascend_sim.runtime._storage import Storage
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.executor import MAX_RANK
from ascend_sim.runtime.tensor import Tensor, storage_of

_MAX_SHARED_ELEMENTS = 64
MAX_STEERING_ELEMENTS = 64  # their bytes are in the key of every plan


def _check_kinds(parser: Parser, node: Node, inputs: Sequence[Data | None]) -> None:
    """Refuse a sequence where the parser takes a tensor, and the reverse."""
    for index, (value, data) in enumerate(zip(node.inputs, inputs, strict=True)):
        if value and registry.input_kind(parser, index) not in ("Data", type(data).__name__):
            if isinstance(data, Foreign):
                raise invalid_argument(f"the chips have no type for its input {value.name!r}")
            found, other = ("tensor", "sequence") if isinstance(data, Tensor) else ("sequence", "tensor")
            raise invalid_argument(f"its input {value.name!r} is a {found}, but must be a {other}")


class Lowering:
    """One run of a compiled graph. `state` holds what the model's nodes keep between runs."""

    computes_values = True
    node: Node

    def __init__(self, compiled: CompiledGraph, device: Device, state: dict[Node, Tensor]) -> None:
        self.compiled, self.device, self.options, self.state = compiled, device, compiled.target.options, state
        self.queue = self.make_queue()
        self.is_replayable = True
        """Whether the tasks so far depend only on the shapes of the inputs and on `steering`, and none has run."""
        self.steering: list[Storage] = []
        """The small inputs whose values the host has read, such as an If's condition."""
        self.after_head: Callable[[Segment], None] | None = None
        """Called with those tasks once they have run, if the node that waits for them can be lowered again."""
        self.nodes_run = self.waits = 0
        self.meter = Meter(self.queue.tasks.launchers)
        self._data: dict[Value, Data] = {}
        self._small_constants: dict[Hashable, Constant] = {}

    def make_queue(self) -> TaskQueue:
        return TaskQueue(self.device, self.compiled.target)

    @property
    def launch(self) -> Launch:
        return {"executor": self.queue, "name": self.node.name}

    def subtask(self, suffix: str) -> Launch:
        return {"executor": self.queue, "name": f"{self.node.name}/{suffix}"}

    def _weight(self, constant: Constant) -> Tensor | Foreign:
        if isinstance(found := host_data.weight(self.device, constant), Tensor):
            self.queue.weights.add(storage_of(found))
        return found

    def constant(self, array: Array) -> Tensor:
        constant = Constant.of(array)
        if array.size <= _MAX_SHARED_ELEMENTS:  # or each trip of a loop would add a weight
            constant = self._small_constants.setdefault((constant.type, array.tobytes()), constant)
        tensor = self._weight(constant)
        assert isinstance(tensor, Tensor)
        return tensor

    def number(self, tensor: Tensor) -> float | int | None:
        slot, kind = host_data.host_slot(tensor) if tensor.size == 1 else None, dtype_of(tensor).kind
        if slot is None or not slot.is_weight or kind == "complex":
            return None
        if slot.source and slot.source.is_missing and slot.source.read_if_known() is None:
            return None
        return (float if kind == "float" else int)(host_data.host_array(tensor).item())

    def read(self, tensor: Tensor) -> Array:
        if (slot := host_data.host_slot(tensor)) is None:
            self.wait([tensor])
        elif slot.is_fed and tensor.size > MAX_STEERING_ELEMENTS:
            self.is_replayable = False
        elif slot.is_fed and self.is_replayable:
            self.steering.append(slot)
        return host_data.host_array(tensor)

    def wait(self, needed: Sequence[Data | None]) -> None:
        """Run the tasks so far, so that the host can read `needed` until the next wait."""
        ends_head = self.is_replayable and not self.queue.appended and self.after_head
        self.is_replayable = False
        self.waits += 1
        if self.queue.is_idle:
            return
        self.queue.claim(self.node, list(needed))
        self.queue.hold(needed)
        segment = self.queue.wait()
        self.queue.release(needed)
        if ends_head and self.node.graph is self.compiled.graph and self.node.role is not Role.CONTROL_FLOW:
            ends_head(segment)

    def recall(self) -> Tensor | None:
        return self.state.get(self.node.origins[0])

    def remember(self, tensor: Tensor) -> None:
        self.is_replayable = False
        self.waits += 1  # its next task reads another tensor
        self.state[self.node.origins[0]] = self.queue.keep(tensor)

    def evaluate(self, node: Node, operands: list[Any]) -> list[Any]:
        """Compute a node's results with the host's reference."""
        assert node.operator.evaluator is not None
        return node.operator.evaluator(operands)

    def count_trip(self, done: int) -> None:
        """Hook: called before each trip of a loop."""

    def _parse(self, parser: Parser, node: Node, inputs: Sequence[Data | None]) -> list[Data | None]:
        _check_kinds(parser, node, inputs)
        results = parser.function(self, *inputs, **node.attributes)
        return list(results) if isinstance(results, tuple | list) else [results]

    def _dispatch(self, node: Node, inputs: Sequence[Data | None]) -> list[Data | None]:
        parser = node.operator.parser
        if node.failure:
            raise node.failure
        if node.role is Role.CONTROL_FLOW:
            return control_flow.lower(self, node, inputs)
        if node.is_on_host:
            return reference_tasks.on_host(self, node, inputs)
        if parser is not None and node.operator.evaluator is None:
            return self._parse(parser, node, inputs)
        is_parsed = not any(isinstance(data, Foreign) for data in inputs)
        has_no_task = is_parsed and node.role in (Role.FREE, Role.READS_SHAPE)
        placement = None
        if not has_no_task and any(isinstance(data, Tensor) and data.ndim > MAX_RANK for data in inputs):
            placement = unconvertible(node.op_type, f"it has over {MAX_RANK} dimensions")
        elif parser is not None and is_parsed:
            try:
                return self._parse(parser, node, inputs)
            except SimError as error:
                if is_blamed(error) or error.status not in (Status.NO_KERNEL, Status.OPERATOR_FAILED):
                    raise
                self.queue.appended.clear()
                placement = None if isinstance(error, NotModelled) else unconvertible(node.op_type, str(error))
        return reference_tasks.lower(self, node, inputs, placement)

    def lower(self, node: Node, inputs: Sequence[Data | None]) -> list[Data | None]:
        """Add a node's tasks, and return its results. A subclass may observe it, or catch its errors."""
        self.node = node
        self.nodes_run += 1
        try:
            results = self._dispatch(node, inputs)
            for at in result_types.check(node, results):
                result, value = results[at], node.outputs[at]
                assert isinstance(result, Tensor) and value and value.dtype
                results[at] = ops.cast(result, value.dtype, **self.subtask("Cast"))
        except SimError as error:
            self.queue.appended.clear()
            blame(error, f"node {node.name!r} ({node.op_type})")
            raise
        self.queue.claim(node, results)
        return results

    def data_of(self, value: Value) -> Data:
        return self._weight(value.constant) if value.constant else self._data[value]

    def _define(self, values: Sequence[Value | None], results: Sequence[Data | None]) -> None:
        defined = {value: data for value, data in zip(values, results, strict=False) if value and data is not None}
        self._data.update(defined)
        self.queue.hold(defined.values())

    def call(self, graph: Graph, inputs: Sequence[Data]) -> list[Data]:
        """Add the tasks of a graph, which fuse with no others. The caller must release the outputs."""
        self.queue.close_region()
        self._define(graph.inputs, inputs)
        return self.finish(graph, 0)

    def finish(self, graph: Graph, position: int) -> list[Data]:
        """Do the rest of `call`, from the node at this position."""
        queue = self.queue
        for node, dead in self.compiled.steps[graph][position:]:
            self._define(node.outputs, self.lower(node, [value and self.data_of(value) for value in node.inputs]))
            queue.release([self._data.pop(value, None) for value in dead])
        outputs = list(map(self.data_of, graph.outputs))
        queue.hold(outputs)
        queue.release([self._data.pop(v, None) for v in (*graph.inputs, *graph.outputs) if v.graph is graph])
        queue.close_region()
        return outputs

    def scheduler(self, inputs: Sequence[Data], outputs: Sequence[Data]) -> Callable[[], Schedule]:
        """A function that plans the memory and the time of the tasks so far."""
        results = [*outputs, *self.state.values()]
        return functools.partial(Schedule, self.queue.tasks, self.compiled.target, inputs, results, self.queue.repeats)
