"""Repeats shape inference and folding for only those nodes whose inputs have changed."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ascend_sim.errors import SimError
from ascend_sim.graph.compiler import Compiler
from ascend_sim.graph.ir import Constant, Graph, Node, Type, Value, inference
from ascend_sim.graph.onnx.rules.findings import Finding
from ascend_sim.graph.passes import BEFORE_SHAPES
from ascend_sim.graph.passes.fold_constants import can_fold, results_of
from ascend_sim.graph.passes.infer_shapes import from_shape, infer_shapes
from ascend_sim.graph.passes.prune import prune
from ascend_sim.runtime.tensor import Shape

Changes = dict[Value, frozenset[int]]
"""The values that have changed, each with the axes that have another length. A constant may have none."""


class NotResizable(Exception):
    """The new shapes need a compilation of their own."""


class _Facts(NamedTuple):
    """All that the readers of a value can know of it."""

    type: Type
    constant: Constant | None
    key: Hashable

    @classmethod
    def of(cls, type_: Type, constant: Constant | None = None) -> _Facts:
        if constant is None:
            return cls(type_, None, type_)
        return cls(constant.type, constant, constant.fingerprint if constant.is_small else constant)


def _is_folded(node: Node) -> bool:
    return any(value and value.constant for value in node.outputs)


def _folded_again(node: Node) -> Sequence[Constant | None]:
    if constant := from_shape(node):
        return [constant]
    try:
        if can_fold(node) and (results := results_of(node)):
            return results
    except SimError:
        pass  # a compilation words the error
    raise NotResizable


def _results(node: Node, reads: Sequence[Value | None]) -> list[_Facts | None]:
    if node.failure or (node.bodies and reads is node.inputs):
        raise NotResizable
    if node.bodies:
        types, count = [value.type for value in reads if value], len(node.outputs)
        return [_Facts.of(first.merged(second)) for first, second in zip(types[:count], types[count:], strict=True)]
    was_malformed, node.is_malformed = node.is_malformed, False
    if _is_folded(node):
        found = [constant and _Facts.of(constant.type, constant) for constant in _folded_again(node)]
    else:
        inference.set_output_types(node)
        found = [value and _Facts.of(value.type) for value in node.outputs]
    if node.is_malformed != was_malformed:  # in a branch that does not run, it may stay so
        raise NotResizable
    return found


def _bodies_first(graph: Graph) -> Iterator[Node]:
    for node in graph.nodes:
        for body in node.bodies.values():
            yield from _bodies_first(body)
        yield node


def _reads(node: Node) -> Sequence[Value | None]:
    """What the types of its results follow from. For an If that has stayed, those are its branches' outputs."""
    if not (node.bodies and node.graph):
        return node.inputs
    if node.op_type != "If" or any(value and value.constant for value in node.inputs):
        raise NotResizable
    branches = node.bodies["then_branch"], node.bodies["else_branch"]
    if any(body.inputs or len(body.outputs) != len(node.outputs) for body in branches):
        raise NotResizable
    return [value for body in branches for value in body.outputs]


@functools.lru_cache(maxsize=256)
def _changed_axes(old: Type, new: Type) -> frozenset[int]:
    a, b = old.shape, new.shape
    if a is None or b is None or [n is None for n in a] != [n is None for n in b] or old._replace(shape=b) != new:
        raise NotResizable
    return frozenset(axis for axis in range(len(a)) if a[axis] != b[axis])


class TypedGraph:
    """A model's graph after `infer_shapes` and `prune`."""

    def __init__(self, compiler: Compiler, shapes: Mapping[str, Shape]) -> None:
        self._inspection, self._family = compiler.model.inspection, compiler.target.chip.family.name
        self.graph = graph = compiler.copy_for(shapes)
        self._subjects = self._inspection.subjects(graph)
        for each in BEFORE_SHAPES:
            each(graph, compiler.target)
        nodes = list(_bodies_first(graph))
        infer_shapes(graph, compiler.target)
        self._nodes = [(node, _reads(node)) for node in nodes if node.graph or node.bodies or _is_folded(node)]
        """Those that were typed or folded, and each If that gave way to a branch."""
        self.values = [*graph.inputs, *(value for node, _ in self._nodes for value in node.outputs if value)]
        self._facts: dict[Value, _Facts] = {}
        prune(graph, compiler.target)

    def findings(self) -> list[Finding]:
        return self._inspection.findings(self.graph, self._family, self._subjects)

    def _known(self, value: Value) -> _Facts:
        return self._facts.get(value) or self._facts.setdefault(value, _Facts.of(value.type, value.constant))

    def _update(self, value: Value, old: _Facts, new: _Facts, changes: Changes) -> None:
        if new.key != old.key:
            changes[value], self._facts[value] = _changed_axes(old.type, new.type), new
            value.type, value.constant = new.type, new.constant

    def resize(self, shapes: Mapping[str, Shape]) -> Changes:
        """Give the inputs these shapes. After an exception the graph is of no more use."""
        changes: Changes = {}
        for fed in self.graph.inputs:
            self._update(fed, self._known(fed), _Facts.of(fed.type._replace(shape=shapes[fed.name])), changes)
        changed, known, results = changes.keys(), self._known, dict[Hashable, list[_Facts | None]]()
        for node, reads in self._nodes:
            if changed.isdisjoint(reads):
                continue
            before = [value and known(value) for value in node.outputs]
            key = node.operator, node.is_malformed, *[value and known(value).key for value in reads]
            if key not in results:  # every layer asks for the same
                results[key] = _results(node, reads)
            for value, old, new in zip(node.outputs, before, results[key], strict=True):
                if value and old and new:
                    self._update(value, old, new, changes)
        return changes
