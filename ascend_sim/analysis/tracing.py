"""Model runs that report every node's values, and reuse the same random numbers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np

from ascend_sim.dtypes import BFLOAT16, FLOAT16, FLOAT32, Array
from ascend_sim.graph import fallback, feeds, values, walk
from ascend_sim.graph.builder import GraphBuilder
from ascend_sim.graph.node import Node
from ascend_sim.graph.program import CompiledGraph
from ascend_sim.graph.values import Edge, Edges, Value
from ascend_sim.host import memory
from ascend_sim.ops.sequences import TensorSequence
from ascend_sim.runtime.tensor import Tensor

Tracer = Callable[[Node, Hashable, Array, tuple[Node, ...]], None]
"""Takes a node, an (output index, trip) key, the values, and the nodes of its fusion."""


class RepeatableRun(GraphBuilder):
    """A run that shares the results of random nodes with other runs, through `draws`."""

    def __init__(self, program: CompiledGraph, draws: dict[Hashable, list[Any]]) -> None:
        super().__init__(program, {})
        self._draws, self._calls = draws, Counter[Node]()

    def evaluate(self, node: Node, inputs: Edges, tensors: Mapping[int, Tensor]) -> list[Any]:
        results = super().evaluate(node, inputs, tensors)
        if node.op_type not in fallback.RANDOM:
            return results
        self._calls[node] += 1
        drawn = self._draws.setdefault((node, self._calls[node], results[0].shape), results)
        return [own if own is None else first.astype(own.dtype) for first, own in zip(drawn, results, strict=True)]

    def run(self, given: Mapping[str, Any]) -> list[Any]:
        edges = feeds.edges(self.device, self.program.model.graph.inputs, given)
        return memory.call_checking_memory("the run", lambda: list(map(values.downloaded, walk.run_model(self, edges))))


class TracedRun(RepeatableRun):
    """Launches each node alone, to trace its outputs. That prevents UB fusion, which changes no bit."""

    def __init__(self, program: CompiledGraph, draws: dict[Hashable, list[Any]], tracer: Tracer) -> None:
        super().__init__(program, draws)
        self._tracer, self._trips = tracer, Counter[Node]()

    def _trace(self, node: Node, outputs: Edges, members: tuple[Node, ...] = ()) -> None:
        self._trips[node] += 1
        self.hold(outputs)
        for index, (name, edge) in enumerate(zip(node.outputs, outputs, strict=False)):
            if name and isinstance(edge, Value) and not edge.is_constant:
                (array,) = self.fetch([self.tensor_as_is(edge)])
                self._tracer(node, (index, self._trips[node]), array, members)
        self.release(outputs)

    def attempt(self, node: Node, inputs: Edges, run: Callable[[], Edges]) -> Edges:
        outputs = run()
        with self.at(node, {}, (node,)):
            self._trace(node, outputs)
        return outputs

    def fused(self, members: tuple[Node, ...], node: Node, inputs: Edges, outputs: Edges) -> None:
        """Trace the values inside a fusion as its kernel computes them: in float32, from operands of its type."""
        with self.at(node, self.program.precision.retyping(node, inputs), members):
            operands = [edge for edge in inputs if isinstance(edge, Value)]
            rounded: dict[Edge, Edge] = {edge: Value.on_device(self.tensor(edge), edge.dtype) for edge in operands}
            self.hold(rounded.values())
            inside: dict[str, Edge | None] = {"": None}

            def operand(name: str) -> Edge | None:
                if name in inside:
                    return inside[name]
                edge = self.scope[name]
                return rounded.get(edge, edge) if isinstance(edge, Value) else edge

            for member in members[:-1]:
                results = walk.run_node(self, member, list(map(operand, member.inputs)), {})[:1]
                inside[member.outputs[0]] = results[0]
                self.hold(results)
                self._trace(member, results, members)
            self._trace(members[-1], outputs, members)
            self.release([*rounded.values(), *inside.values()])


class Float32Run(TracedRun):
    """The baseline run. Nodes get float32 operands even in a float16 or bfloat16 model."""

    keeps_declared_types = False

    def _widened(self, edge: Edge | None) -> Edge | None:
        if isinstance(edge, Value) and edge.dtype in (FLOAT16, BFLOAT16):
            return Value.on_host(self.read(edge).astype(np.float32), is_constant=edge.is_constant)
        if isinstance(edge, TensorSequence) and edge.dtype in (FLOAT16, BFLOAT16):
            arrays = self.fetch(list(edge.tensors))
            return TensorSequence(FLOAT32, tuple(self.device.tensor(array.astype(np.float32)) for array in arrays))
        return edge

    def attempt(self, node: Node, inputs: Edges, run: Callable[[], Edges]) -> Edges:
        if all(map(values.is_constant, inputs)) or node.op_type == "BitCast":
            return super().attempt(node, inputs, run)
        widened = list(map(self._widened, inputs))
        return super().attempt(node, widened, lambda: walk.run_node(self, node, widened))
