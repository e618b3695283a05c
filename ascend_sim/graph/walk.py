"""One run of a graph: each node goes to its parser in order, and a value is dropped after its last reader."""

from __future__ import annotations

from collections.abc import Mapping

from ascend_sim.dtypes import Array
from ascend_sim.graph.builder import GraphBuilder
from ascend_sim.graph.importer import Graph
from ascend_sim.graph.node import Node, blaming
from ascend_sim.graph.values import Edge, Value
from ascend_sim.ops.sequences import TensorSequence


def _parse(g: GraphBuilder, node: Node, live: Mapping[str, Edge]) -> dict[str, Edge]:
    g.node, inputs = node, [live[name] if name else None for name in node.inputs]
    with blaming(lambda: f"node {node.name!r} ({node.op_type})"):
        node.parser.check_edges(node.inputs, inputs)
        results = node.parser.function(g, *inputs, **node.attributes)
    named = zip(node.outputs, results if isinstance(results, tuple) else (results,), strict=False)
    return {name: edge for name, edge in named if name}


def _on_host(edge: Edge) -> Array | list[Array]:
    if isinstance(edge, TensorSequence):
        return [tensor.numpy() for tensor in edge.tensors]
    return edge.tensors[edge.dtype].numpy() if edge.host is None else edge.host.astype(edge.dtype.numpy)


def run_graph(g: GraphBuilder, graph: Graph, given: Mapping[str, Edge]) -> dict[str, Array | list[Array]]:
    """The outputs by name, in the types that the model gives them."""
    outputs = [port.description.name for port in graph.outputs]
    last_use: dict[str, Node | None] = {name: node for node in graph.nodes for name in (*node.outputs, *node.inputs)}
    last_use |= dict.fromkeys(outputs)
    live: dict[str, Edge] = {}

    def define(edges: Mapping[str, Edge], *, are_constant: bool = False) -> None:
        live.update(edges)
        for edge in edges.values():
            if isinstance(edge, Value):
                edge.is_constant |= are_constant
                g.hold(edge)

    define(given)
    for node in graph.nodes:
        define(_parse(g, node, live), are_constant=node in g.precision.foldable)
        for name in (*node.inputs, *node.outputs):
            if last_use[name] is node and isinstance(dead := live.pop(name, None), Value):
                g.release(dead)
    for name in outputs:
        if isinstance(value := live[name], Value) and value.host is None:
            g.converted(value, value.dtype, f"{name}/Cast")
    g.flush()
    return {name: _on_host(live[name]) for name in outputs}
