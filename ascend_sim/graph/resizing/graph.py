"""A compiled graph whose types and constants follow the shapes of its inputs."""

from __future__ import annotations

from collections.abc import Mapping

from ascend_sim.graph.compiler import CompiledGraph, Compiler
from ascend_sim.graph.ir import Graph, Node, Type, Value
from ascend_sim.graph.passes import AFTER_SHAPES
from ascend_sim.graph.resizing.shapes import Changes, NotResizable, TypedGraph
from ascend_sim.graph.resizing.tracing import Trace, is_hidden, now
from ascend_sim.runtime.tensor import Shape


class _Traced:
    """One compilation, in which the `varying` values of `typed` were hidden from the passes."""

    def __init__(self, compiler: Compiler, shapes: Mapping[str, Shape], typed: TypedGraph, varying: Changes) -> None:
        own = TypedGraph(compiler, shapes)
        self.trace = Trace(graph := own.graph)
        for value, source in zip(own.values, typed.values, strict=True):
            if source in varying:
                self.trace.hide(value, source, varying[source])
        try:
            for each in AFTER_SHAPES:
                each(graph, compiler.target)
        except (AttributeError, TypeError):
            raise NotResizable from None
        self.trace.close()
        self.compiled = CompiledGraph(graph, compiler.target, [])
        parts: list[Graph | Node] = [*graph.with_bodies()]
        parts += (part for node in graph.all_nodes() for part in (node, *node.replaced))
        values = {value for part in parts for value in (*part.inputs, *part.outputs) if value}
        self._hidden = [(value, value.type, value.constant) for value in values if is_hidden(value)]
        self.reveal()

    def reveal(self) -> set[Value]:
        """Give the hidden values their present types and constants. Return those that have a new constant."""
        constants = {hidden: now(hidden) for _, _, hidden in self._hidden}
        renewed = set()
        for value, (element, dims, container), hidden in self._hidden:
            value.type = Type(element, tuple(map(now, dims or ())), container)
            if value.constant is not constants[hidden]:
                if value.constant and value.constant is not hidden:
                    value.constant.tensors.clear()  # a cycle, which would hold device memory until a collection
                value.constant = constants[hidden]
                renewed.add(value)
        return renewed


class ResizableGraph:
    """It starts from the shapes of an earlier run. After an exception it is of no more use."""

    def __init__(self, compiler: Compiler, shapes: Mapping[str, Shape]) -> None:
        self._compiler, self._typed = compiler, TypedGraph(compiler, shapes)
        self._varying: Changes = {}
        self._traced: _Traced | None = None

    def resize(self, shapes: Mapping[str, Shape]) -> tuple[CompiledGraph, set[Value]]:
        """The graph for these shapes, and its values that have a new constant. If it can, it changes the last one."""
        for value, axes in self._typed.resize(shapes).items():
            if (known := self._varying.get(value)) is None or not axes <= known:
                self._varying[value], self._traced = axes.union(known or ()), None
        if self._traced and self._traced.trace.holds():
            renewed = self._traced.reveal()
        else:
            self._traced, renewed = _Traced(self._compiler, shapes, self._typed, self._varying), set()
        self._traced.compiled.findings = self._typed.findings()
        return self._traced.compiled, renewed
