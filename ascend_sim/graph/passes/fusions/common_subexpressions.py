"""Computes equal nodes once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

from ascend_sim.graph.ir import Graph, Node, Role, Value, inference
from ascend_sim.graph.passes.base import Target, graph_pass


def _identity(node: Node, value: Value | None) -> Hashable:
    """Exporters repeat scalars and lists of axes for each node, so those count by their values."""
    if value is None or value.constant is None or value.dtype is None or value.constant.is_missing:
        return value
    is_small = value.constant.size == 1 or inference.may_size_results(node.operator, value.type)
    return value.constant.fingerprint if is_small else value.constant


def _may_repeat(node: Node) -> bool:
    operator = node.operator
    if node.bodies or node.failure or node.is_kept or node.is_malformed or node.is_on_host or not node.origins:
        return False
    is_plain = operator.can_run and operator.is_pure and node.role is not Role.CHOOSES_TYPE
    return is_plain and all(value.dtype for value in node.outputs if value)


@graph_pass(vendor_name="CommonSubexpressionEliminationPass")
def share_common_subexpressions(graph: Graph, target: Target) -> None:
    """Remove a node that has the operator, the attributes and the inputs of an earlier one.

    1. It is not random, has no state and no body, and gives only tensors.
    2. It is not the result of a fusion, whose inner values `compare` reports.
    3. It is no Cast, whose readers decide its working type.
    """
    seen: dict[Hashable, Node] = {}
    taken_over: defaultdict[Node, list[Node]] = defaultdict(list)
    for node in graph:
        if node.replaced or not _may_repeat(node):
            continue
        first = seen.setdefault((node.operator, *(_identity(node, value) for value in node.inputs)), node)
        if first is not node:
            for repeated, kept in zip(node.outputs, first.outputs, strict=True):
                if repeated and kept:
                    repeated.replace_with(kept)
            taken_over[first] += node.origins
            graph.remove(node)
    for first, origins in taken_over.items():
        first.origins += tuple(origins)
