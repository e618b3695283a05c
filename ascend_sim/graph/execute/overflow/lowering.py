"""A lowering whose tasks report to a `Watch`."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from ascend_sim.dtypes import FLOAT16
from ascend_sim.graph.compiler import CompiledGraph
from ascend_sim.graph.execute.launching import Segment
from ascend_sim.graph.execute.lowering import Lowering
from ascend_sim.graph.execute.overflow.steps import Step, Steps
from ascend_sim.graph.execute.overflow.watch import Watch
from ascend_sim.graph.execute.task_queue import TaskQueue
from ascend_sim.graph.ir import Constant, Node, Value
from ascend_sim.graph.onnx.builder import Data
from ascend_sim.graph.passes import Target
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.tensor import Tensor


class _Queue(TaskQueue):
    def __init__(self, device: Device, target: Target, watch: Watch) -> None:
        super().__init__(device, target)
        self._watch, self._steps = watch, Steps()
        self.step: Step | None = None
        """That of the node which is being lowered."""

    def claim(self, node: Node, results: Sequence[Data | None]) -> None:
        for launcher in self.appended:
            self._steps.of[launcher] = self.step or Step(node, ())
        super().claim(node, results)

    def last_segment(self) -> Segment:
        segment = super().last_segment()
        segment.suspects = Watch.suspects(self._steps)
        segment.after_task, self._steps = functools.partial(self._watch.after_task, self._steps), Steps()
        return segment


class WatchedLowering(Lowering):
    queue: _Queue

    def __init__(self, compiled: CompiledGraph, device: Device, state: dict[Node, Tensor]) -> None:
        self.watch = Watch(device)
        super().__init__(compiled, device, state)

    def make_queue(self) -> _Queue:
        return _Queue(self.device, self.compiled.target, self.watch)

    def data_of(self, value: Value) -> Data:
        if value.constant and value.dtype is FLOAT16:
            self.watch.constants[value] = value.constant
        return super().data_of(value)

    def lower(self, node: Node, inputs: Sequence[Data | None]) -> list[Data | None]:
        outer = self.queue.step
        self.queue.step = step = Step(node, inputs)
        step.results = results = super().lower(node, inputs)
        self.queue.step = outer
        is_fill = node.op_type == "ConstantOfShape" and node.result.dtype is FLOAT16 and "value" in node.attributes
        if is_fill and node.result not in self.watch.constants:
            self.watch.constants[node.result] = filler = Constant.of(node.attributes["value"]).converted(FLOAT16)
            filler.read()
        return results
