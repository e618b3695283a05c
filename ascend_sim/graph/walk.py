"""Walks a graph in order. Each node is folded, parsed into tasks or evaluated on the host.

A value is dropped after its last reader.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping

from ascend_sim.errors import SimError, Status, invalid_argument
from ascend_sim.graph import collector, fallback, folding
from ascend_sim.graph.builder import GraphBuilder
from ascend_sim.graph.fusions import Fusion
from ascend_sim.graph.node import Graph, Node, is_blamed
from ascend_sim.graph.precision import Retyping
from ascend_sim.graph.protos import Port
from ascend_sim.graph.registry import Role
from ascend_sim.graph.values import Edge, Edges, Foreign, Unknown, Value, is_constant
from ascend_sim.ops.common.placement import NotModelled, unconvertible
from ascend_sim.ops.sequences import TensorSequence
from ascend_sim.runtime.executor import MAX_RANK

_NO_TASK = (Role.FREE, Role.READS_SHAPE)


def _parse(g: GraphBuilder, node: Node, inputs: Edges) -> Edges:
    assert node.parser is not None
    node.parser.check_edges(node.inputs, inputs)
    results = node.parser.function(g, *inputs, **node.attributes)
    return list(results) if isinstance(results, tuple | list) else [results]


def _dispatch(g: GraphBuilder, node: Node, inputs: Edges) -> Edges:
    if node.evaluator is None:
        return _parse(g, node, inputs)
    is_parsed = node.parser is not None and node.parser.takes(inputs)
    if not (is_parsed and node.role in _NO_TASK):
        if folding.can_fold(node, inputs):
            return folding.fold(node, inputs)
        if any(isinstance(edge, Value) and len(edge.shape) > MAX_RANK for edge in inputs):
            return fallback.run(g, node, inputs, unconvertible(node.op_type, f"it has over {MAX_RANK} dimensions"))
    placement = None
    try:
        if is_parsed:
            return _parse(g, node, inputs)
    except SimError as error:
        if is_blamed(error) or error.status not in (Status.NO_KERNEL, Status.OPERATOR_FAILED):
            raise
        placement = None if isinstance(error, NotModelled) else unconvertible(node.op_type, str(error))
    return fallback.run(g, node, inputs, placement)


def run_node(
    g: GraphBuilder, node: Node, inputs: Edges, retyping: Retyping | None = None, members: tuple[Node, ...] = ()
) -> Edges:
    """The node's outputs, by default in the types that the precision mode gives it."""
    precision = g.program.precision
    with g.at(node, precision.retyping(node, inputs) if retyping is None else retyping, members or (node,)):
        return _dispatch(g, node, inputs)


def _run_cached(g: GraphBuilder, node: Node, inputs: Edges) -> Edges:
    """Run a node, caching its results if it reads only invariant constants."""
    program = g.program
    if not all(edge is None or (isinstance(edge, Value | Foreign) and edge in program.invariants) for edge in inputs):
        return run_node(g, node, inputs)
    key = node, *inputs  # an If may hand on one constant or another
    if key not in program.folded:
        outputs = run_node(g, node, inputs)
        if node.bodies or not all(map(is_constant, outputs)):
            return outputs
        program.folded[key] = outputs
        program.invariants.update(edge for edge in outputs if isinstance(edge, Value | Foreign))
    return program.folded[key]


def _run_fusion(g: GraphBuilder, fusion: Fusion, live: dict[str, Edge]) -> int:
    """Try a fusion, and return how many of its nodes it replaced."""
    given = [live[name] for member in fusion.nodes for name in member.reads if name in live]
    is_plain = all(isinstance(edge, Value) for edge in given) and not all(map(is_constant, given))
    rewrite = fusion.rewrite(g, live) if is_plain else None
    if rewrite is None:
        return 0
    node, inputs, members = rewrite.node, rewrite.inputs, fusion.nodes[: rewrite.count]
    try:
        with g.at(node, g.program.precision.retyping(node, inputs), members):
            outputs = _parse(g, node, inputs)
    except SimError:
        return 0  # run one by one, the nodes fall back or fail under their own names
    _define(g, live, members[-1], outputs[:1])
    g.fused(members, node, inputs, outputs[:1])
    return len(members)


def _define(g: GraphBuilder, live: dict[str, Edge], node: Node, outputs: Edges) -> None:
    named = {name: edge for name, edge in zip(node.outputs, outputs, strict=False) if name and edge is not None}
    live.update(named)
    g.hold(named.values())


def run_graph(g: GraphBuilder, graph: Graph, given: Mapping[str, Edge]) -> list[Edge]:
    """Run a graph and return its outputs, which the caller must release. Captures come from `g.scope`."""
    outer, live = g.scope, {name: g.scope[name] for name in graph.captures} | graph.constants | dict(given)
    g.scope = live
    g.hold(live.values())
    try:
        for step in g.program.steps(graph):
            for node in step.nodes[_run_fusion(g, step.fusion, live) if step.fusion else 0 :]:
                inputs: Edges = [live[name] if name else None for name in node.inputs]
                outputs = g.attempt(node, inputs, functools.partial(_run_cached, g, node, inputs))
                if g.program.precision.dequantises(node, inputs) and node.role is Role.CHOOSES_TYPE:
                    result = outputs[0]
                    if isinstance(result, Value | Unknown) and not is_constant(result):
                        result.is_dequantising = True
                _define(g, live, node, outputs)
            g.release([live.pop(name) for name in step.dead if name in live])
        results = [live[port.description.name] for port in graph.outputs]
        g.hold(results)
        return results
    finally:
        g.release(live.values())
        g.scope = outer


def _check_type(port: Port, edge: Edge) -> None:
    if port.element is None or not isinstance(edge, Value | TensorSequence):
        return
    is_sequence = isinstance(edge, TensorSequence)
    if edge.dtype is not port.dtype or is_sequence != port.is_sequence:
        raise invalid_argument(
            f"the model declares its output {port.description.name!r} as {port.description.type}, "
            f"but its nodes make a {'sequence' if is_sequence else 'tensor'} of {edge.dtype}"
        )


def run_model(g: GraphBuilder, given: Mapping[str, Edge]) -> list[Edge]:
    """Run the whole model and return its outputs in their declared types."""
    graph = g.program.model.graph
    return collector.paced(len(graph.nodes), lambda: _run_to_the_end(g, graph, given))


def _run_to_the_end(g: GraphBuilder, graph: Graph, given: Mapping[str, Edge]) -> list[Edge]:
    outputs = run_graph(g, graph, given)
    for port, edge in zip(graph.outputs, outputs, strict=True):
        if g.keeps_declared_types:
            _check_type(port, edge)
        if isinstance(edge, Value) and edge.host is None:
            g.converted(edge, edge.dtype, f"{port.description.name}/Cast")
    g.flush()
    return outputs
