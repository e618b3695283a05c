"""From a model to a graph that can run: every node has its parser, and comes after those that it reads.

ONNX's checker is not used, since it rejects the vendor's operators in the default domain.
"""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from onnx import AttributeProto, ModelProto, NodeProto, SparseTensorProto, TensorProto, helper

from ascend_sim.dtypes import Array
from ascend_sim.errors import SimError, Status, invalid_argument
from ascend_sim.graph import protos, registry
from ascend_sim.graph.node import Node
from ascend_sim.graph.protos import Port

_T = TypeVar("_T")


@dataclass(frozen=True)
class Graph:
    inputs: list[Port]
    outputs: list[Port]
    constants: dict[str, Array]
    nodes: list[Node]


class _Blockers:
    """Collects everything that stops the import, so that it can be reported at once."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._is_unsupported = False

    def attempt(self, what: str, step: Callable[..., _T], *args: Any, **keywords: Any) -> list[_T]:
        try:
            return [step(*args, **keywords)]
        except SimError as error:
            self._lines.append(f"  {what}: {error}")
            self._is_unsupported |= error.status == Status.NO_KERNEL
            return []

    def raise_any(self) -> None:
        if self._lines:
            count = f"{len(self._lines)} problem{'s' * (len(self._lines) > 1)}"
            supported = [f"The supported operators are {', '.join(registry.operators())}."] * self._is_unsupported
            message = "\n".join([f"the model cannot be imported, because of {count}:", *self._lines, *supported])
            raise SimError(message, Status.NO_KERNEL if self._is_unsupported else Status.INVALID_ARGUMENT)


def _attribute(attribute: AttributeProto) -> Any:
    value = helper.get_attribute_value(attribute)
    if isinstance(value, TensorProto | SparseTensorProto):
        return protos.to_array(value)
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _node(proto: NodeProto, name: str, domain: str, opset: int | None) -> Node:
    if opset is None:
        raise SimError("the model does not import that domain", Status.NO_KERNEL)
    known = registry.versions(domain, proto.op_type)
    usable = [parser for parser in known if parser.since <= opset]
    if not usable:
        raise SimError(f"it is supported from opset {known[0].since}" if known else "unsupported", Status.NO_KERNEL)
    parser, inputs, outputs = usable[-1], tuple(proto.input), tuple(proto.output)
    parser.check_call(inputs, outputs, {attribute.name: attribute.type for attribute in proto.attribute})
    if any(attribute.ref_attr_name for attribute in proto.attribute):
        raise invalid_argument("only a node in a function can refer to another attribute")
    attributes = {attribute.name: _attribute(attribute) for attribute in proto.attribute}
    if parser.check is not None:
        parser.check(attributes)
    return Node(name, proto.op_type, parser, inputs, outputs, attributes)


def _in_order(nodes: list[Node], given: set[str]) -> list[Node]:
    """The model's own order wherever that is possible."""
    readers, waiting = defaultdict(list), []
    for index, node in enumerate(nodes):
        needed = set(node.inputs) - given - {""}
        waiting.append(len(needed))
        for name in needed:
            readers[name].append(index)
    ready, ordered = [index for index, count in enumerate(waiting) if not count], []
    while ready:
        ordered.append(nodes[heapq.heappop(ready)])
        for reader in (reader for name in ordered[-1].outputs for reader in readers[name]):
            waiting[reader] -= 1
            if not waiting[reader]:
                heapq.heappush(ready, reader)
    if len(ordered) < len(nodes):
        stuck = [repr(node.name) for node, count in zip(nodes, waiting, strict=True) if count]
        raise invalid_argument(f"the graph has a cycle, which holds up the nodes {', '.join(stuck[:8])}")
    return ordered


def _check_names(given: Iterable[str], nodes: list[Node], outputs: list[str]) -> None:
    defined = Counter([*given, *(name for node in nodes for name in node.outputs if name)])
    if twice := [name for name, count in defined.items() if count > 1]:
        raise invalid_argument(f"the graph defines {', '.join(map(repr, twice))} more than once")
    uses = [(f"node {node.name!r} reads", name) for node in nodes for name in node.inputs if name]
    for user, name in uses + [("the graph outputs", name) for name in outputs]:
        if name not in defined:
            raise invalid_argument(f"{user} {name!r}, which is not an input, an initializer or any node's output")


def import_graph(model: ModelProto) -> Graph:
    graph, blockers = model.graph, _Blockers()
    opsets = {entry.domain or registry.DEFAULT_DOMAIN: entry.version for entry in model.opset_import}
    stored: list[tuple[str, TensorProto | SparseTensorProto]] = [(tensor.name, tensor) for tensor in graph.initializer]
    stored += [(tensor.values.name, tensor) for tensor in graph.sparse_initializer]
    constants = {
        name: array
        for name, tensor in stored
        for array in blockers.attempt(f"initializer {name!r}", protos.to_array, tensor)
    }
    stored_names, nodes = {name for name, _ in stored}, []
    fed = [info for info in graph.input if info.name not in stored_names]  # an input with an initializer is a constant
    inputs, outputs = (
        [
            port
            for info in infos
            for port in blockers.attempt(f"{role} {info.name!r}", protos.port, info, must_be_typed=typed)
        ]
        for role, infos, typed in (("input", fed, True), ("output", list(graph.output), False))
    )
    for index, proto in enumerate(graph.node):
        name, domain = proto.name or f"{proto.op_type}_{index}", proto.domain or registry.DEFAULT_DOMAIN
        opset = opsets.get(domain)
        kind = ", ".join(repr(word)[1:-1] for word in (proto.op_type, f"domain {domain}", f"opset {opset or 'none'}"))
        nodes += blockers.attempt(f"node {name!r} ({kind})", _node, proto, name, domain, opset)
    blockers.raise_any()

    given = [name for name, _ in stored] + [info.name for info in fed]
    _check_names(given, nodes, [info.name for info in graph.output])
    return Graph(inputs, outputs, constants, _in_order(nodes, set(given)))
