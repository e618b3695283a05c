"""Model runs that report every node's values, and reuse the same random numbers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from ascend_sim.dtypes import Array
from ascend_sim.graph.compiler import CompiledGraph, Compiler
from ascend_sim.graph.execute import host_data
from ascend_sim.graph.execute.lowering import Lowering
from ascend_sim.graph.execute.runner import run_once
from ascend_sim.graph.ir import Node, Value
from ascend_sim.graph.ir.operators import RANDOM
from ascend_sim.graph.onnx.builder import Data
from ascend_sim.graph.passes.insert_casts import source_of
from ascend_sim.graph.reference.typing_rules import HALVES
from ascend_sim.host import memory
from ascend_sim.profiling.profile import Profile
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.tensor import Tensor

Tracer = Callable[[Node, Hashable, Array, tuple[Node, ...]], None]
"""Takes one of the model's nodes, an (output index, trip) key, the values, and the nodes of its fusion."""


class _Run(Lowering):
    """With a tracer, it launches each node alone. That prevents UB fusion, which changes no bit."""

    def __init__(
        self, compiled: CompiledGraph, device: Device, state: dict[Node, Tensor], draws: dict[Hashable, list[Any]],
        tracer: Tracer | None,
    ) -> None:  # fmt: skip
        super().__init__(compiled, device, dict(state))
        self._draws, self._tracer = draws, tracer
        self._calls, self._trips = Counter[Node](), Counter[Node]()

    def evaluate(self, node: Node, operands: list[Any]) -> list[Any]:
        results = super().evaluate(node, operands)
        if node.op_type not in RANDOM:
            return results
        self._calls[node] += 1
        drawn = self._draws.setdefault((node.origins, self._calls[node], results[0].shape), results)
        return [own if own is None else first.astype(own.dtype) for first, own in zip(drawn, results, strict=True)]

    def _arrays(self, values: Sequence[Value | None], held: Sequence[Data | None]) -> dict[Value, Array]:
        pairs = zip(values, held, strict=False)
        return {value: host_data.host_array(data) for value, data in pairs if value and isinstance(data, Tensor)}

    def _inside(self, node: Node, inputs: Sequence[Data | None]) -> dict[Value, Array]:
        """The values inside a fusion as its kernel computes them: in the model's type, from rounded operands."""
        known = {source_of(value): array for value, array in self._arrays(node.inputs, inputs).items()}
        for member in node.replaced[:-1]:
            reads = [value for value in member.inputs if value]
            if member.operator.evaluator and all(value.constant or value in known for value in reads):
                operands = [
                    value and (value.constant.read() if value.constant else known[value].astype(value.type.element))
                    for value in member.inputs
                ]
                known |= {v: a for v, a in zip(member.outputs, self.evaluate(member, operands), strict=True) if v}
        return known

    def lower(self, node: Node, inputs: Sequence[Data | None]) -> list[Data | None]:
        results = super().lower(node, inputs)
        if self._tracer is None or node.graph is None or not node.origins or node.is_on_host:
            return results
        self.wait(results)
        arrays = (self._inside(node, inputs) if node.replaced else {}) | self._arrays(node.outputs, results)
        for member in node.replaced or (node,):
            origin = member.origins[0]
            self._trips[origin] += 1
            for index, value in enumerate(member.outputs):
                if value in arrays:
                    fusion = node.origins if len(node.origins) > 1 else ()
                    self._tracer(origin, (index, self._trips[origin]), arrays[value], fusion)
        return results


def _widened(given: Any) -> Any:
    if isinstance(given, list):
        return list(map(_widened, given))
    return given.astype(np.float32) if isinstance(given, np.ndarray) and given.dtype in HALVES else given


def repeatable_run(
    compiler: Compiler, given: Mapping[str, Any], draws: dict[Hashable, list[Any]], tracer: Tracer | None = None,
    on_start: Callable[[], None] = lambda: None, state: dict[Node, Tensor] | None = None,
) -> tuple[list[Any], Profile]:  # fmt: skip
    """Run a model, sharing the results of random nodes with other runs through `draws`.

    A run may start again, so `on_start` must clear what the tracer has collected in it. What the nodes keep between
    runs is read from `state`, and written back.
    """
    kept = {} if state is None else state
    feeds = {name: _widened(value) for name, value in given.items()} if compiler.target.widens else given

    def start(compiled: CompiledGraph) -> Lowering:
        on_start()
        return _Run(compiled, compiler.device, kept, draws, tracer)

    def run() -> tuple[list[Any], Profile]:
        finished = run_once(compiler, feeds, start)
        kept.update(finished.lowering.state)
        return list(map(host_data.to_host, finished.outputs)), finished.profile.get()

    return memory.call_checking_memory("the run", run)
