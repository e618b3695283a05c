"""Compiles a model for one chip, one set of options and one set of input shapes."""

from __future__ import annotations

import copy
import dataclasses
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeVar

from ascend_sim.graph import collector
from ascend_sim.graph.ir import Graph, Node, Value
from ascend_sim.graph.ir.inference import Mispredicted
from ascend_sim.graph.onnx.importer import Model
from ascend_sim.graph.onnx.options import Options
from ascend_sim.graph.onnx.rules.findings import Finding
from ascend_sim.graph.passes import PASSES, Target
from ascend_sim.graph.passes.precision_modes import Precision
from ascend_sim.graph.passes.prune import prune
from ascend_sim.ops.common.placement import NotModelled
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.tensor import Shape

_T = TypeVar("_T")
GRAPHS_KEPT = 8


def _steps(graph: Graph) -> list[tuple[Node, list[Value]]]:
    steps: list[tuple[Node, list[Value]]] = [(node, []) for node in graph.nodes]
    last = {value: dead for node, dead in steps for value in (*node.outputs, *node.reads) if value}
    for value, dead in last.items():
        if value.graph is graph and graph not in value.readers:
            dead.append(value)
    return steps


class CompiledGraph:
    """The graph after the passes."""

    def __init__(self, graph: Graph, target: Target, findings: list[Finding]) -> None:
        self.graph, self.target, self.findings = graph, target, findings
        self.steps = {part: _steps(part) for part in graph.with_bodies()}
        """Each graph's nodes, with the values that nothing reads after each."""
        self.unsimulated = [node for steps in self.steps.values() for node, _ in steps if not node.operator.can_run]

    @property
    def notes(self) -> list[str]:
        """What each profile of this graph says."""
        return [finding.note for finding in self.findings if finding.concerns_runs]


def _cannot_run(nodes: list[Node]) -> NotModelled:
    op_types = ", ".join(dict.fromkeys(node.op_type for node in nodes))
    return NotModelled(
        f"the simulator lacks {op_types} (first at node {nodes[0].name!r}), although the vendor's converter takes it. "
        "`check` and `estimate` go on past it, and `ascend_sim.register_operator` adds an operator"
    )


class Compiler:
    """A model with its device and options. Its compiled graphs share their weights."""

    def __init__(self, model: Model, device: Device, options: Options) -> None:
        self.model, self.device, self.options = model, device, options
        self.precision = Precision(model.graph, device.chip, options)
        self.target = Target(device.chip, options, self.precision)
        self.size, self.generation = len(model.graph.nodes), 0
        self._compiled: OrderedDict[Hashable, CompiledGraph] = OrderedDict()

    def with_options(self, **changes: Any) -> Compiler:
        return Compiler(self.model, self.device, dataclasses.replace(self.options, **changes))

    def with_target(self, **changes: Any) -> Compiler:
        other = copy.copy(self)
        vars(other).update(target=self.target._replace(**changes), _compiled=OrderedDict())
        return other

    def copy_for(self, shapes: Mapping[str, Shape]) -> Graph:
        """The graph that the first pass gets, for inputs of these shapes."""
        graph = self.model.graph.copy()
        for value in graph.inputs:
            if value.name in shapes and not value.type.container:
                value.retype(value.type._replace(shape=shapes[value.name]))
        for node in graph.all_nodes() if self.precision.kept else ():
            node.is_kept = not self.precision.kept.isdisjoint(node.origins)
        return graph

    def compile(self, shapes: Mapping[str, Shape], *, until: str | None = None) -> CompiledGraph:
        """Run the passes for inputs of these shapes, stopping after the pass named `until`."""
        graph, inspection = self.copy_for(shapes), self.model.inspection
        subjects, findings = inspection.subjects(graph), []
        for each in PASSES:
            each(graph, self.target)
            if each is prune:  # the nodes have their shapes, and are still as the parser sees them
                findings = inspection.findings(graph, self.target.chip.family.name, subjects)
            if each.name == until:
                break
        return CompiledGraph(graph, self.target, findings)

    def forget(self) -> None:
        """Drop the compiled graphs, as when an operator has learnt that its results have other types."""
        self._compiled.clear()
        self.generation += 1

    def using(self, shapes: Mapping[str, Shape], work: Callable[[CompiledGraph], _T], *, is_dry: bool = False) -> _T:
        """Compile, and call `work`. Start again if it finds that a result has another type than was inferred."""

        def attempts() -> _T:
            key = tuple(shapes.items())
            while True:
                compiled = self._compiled.pop(key) if key in self._compiled else self.compile(shapes)
                self._compiled[key] = compiled
                if len(self._compiled) > GRAPHS_KEPT:
                    self._compiled.popitem(last=False)
                if compiled.unsimulated and not is_dry:
                    raise _cannot_run(compiled.unsimulated)
                try:
                    return work(compiled)
                except Mispredicted:
                    self.forget()

        return collector.paced(self.size, attempts)
