"""Finds the values whose rows a TopK or a non-maximum suppression has chosen and ordered."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ascend_sim.graph.ir import Graph, Node, Value

_SELECTS = re.compile(r"^TopK|NonMaxSuppression|NMS|DetectionOutput")
_FORGETS_ORDER = {"Shape", "Size", "ReduceSum", "ReduceMean", "Einsum"}  # as where experts' results are added up
_MOVES_NO_ROWS = {"Reshape", "Expand", "Slice", "Tile", "Resize"}  # their other inputs are sizes


def selections(graph: Graph) -> dict[Value, Node]:
    """Map each such value to the last node that chose. Values with the same node share an order."""
    found: dict[Value, Node] = {}
    positions = {node: at for at, node in enumerate(graph.all_nodes()) if _SELECTS.search(node.op_type)}

    def follow(targets: Iterable[Value | None], sources: Iterable[Value | None]) -> None:
        if nodes := [found[value] for value in sources if value in found]:
            found.update((value, max(nodes, key=positions.__getitem__)) for value in targets if value)

    def visit(node: Node) -> None:
        if node in positions:
            found.update((value, node) for value in node.outputs if value)
        elif node.bodies:
            for body in node.bodies.values():
                follow(body.inputs, node.inputs)
                for inner in body.nodes:
                    visit(inner)
            for at, value in enumerate(node.outputs, -len(node.outputs)):  # a loop's body gives its condition first
                follow([value], (output for body in node.bodies.values() for output in body.outputs[at:][:1]))
        elif node.op_type not in _FORGETS_ORDER:
            puts_back = node.op_type.startswith("Scatter") and node.input(1) in found
            follow(node.outputs, node.inputs[:1] if puts_back or node.op_type in _MOVES_NO_ROWS else node.inputs)

    for node in graph.nodes if positions else ():
        visit(node)
    return found
