"""Adds the Casts between values and the readers that want another type."""

from __future__ import annotations

from ascend_sim.dtypes import DType
from ascend_sim.graph.ir import Graph, Node, Role, Value, bodies
from ascend_sim.graph.onnx import operators
from ascend_sim.graph.onnx.registry import INTERNAL_DOMAIN
from ascend_sim.graph.passes.base import Target, graph_pass
from ascend_sim.graph.passes.narrow import narrowed_inputs, takes_any_type


def cast_node(name: str, source: Value, result: Value) -> Node:
    """A Cast that the converter adds, to the type in which `result` is held."""
    return Node(name, operators.built_in("Cast", 1, domain=INTERNAL_DOMAIN), [source], [result])


def source_of(value: Value) -> Value:
    """The value that this one is a converted copy of, or else itself."""
    added = value.producer
    return added.inputs[0] or value if added and added.op_type == "Cast" and not added.origins else value


class _Casts:
    def __init__(self) -> None:
        self._made: dict[tuple[Value, DType, Graph | None], Value] = {}

    def _converted(self, value: Value, dtype: DType, graph: Graph, before: Node | None, name: str) -> Value:
        if value.constant is not None:
            if (value, dtype, None) not in self._made:
                made = self._made[value, dtype, None] = Value(value.name, constant=value.constant.converted(dtype))
                made.type = value.type
            return self._made[value, dtype, None]
        # A Cast of something from outside a loop is done once, before the loop.
        while graph is not value.graph and (owner := graph.owner) and owner.graph and owner.op_type != "If":
            graph, before = owner.graph, owner
        if (value, dtype, graph) not in self._made:
            made = self._made[value, dtype, graph] = Value(f"{value.name}:{dtype}", value.type)
            made.dtype = dtype
            graph.add(cast_node(f"{name}/Cast", value, made), before)
        return self._made[value, dtype, graph]

    def _input(self, graph: Graph, node: Node, at: int, dtype: DType | None) -> None:
        if (value := node.inputs[at]) and value.dtype and dtype and value.dtype is not dtype:
            node.set_read(at, self._converted(value, dtype, graph, node, node.name))

    def output(self, graph: Graph, at: int, like: Value | None, name: str) -> None:
        """Make an output of `graph` have the type in which `like` is held, or else its declared type."""
        value = graph.outputs[at]
        dtype = like.dtype if like and like.type.dtype is value.type.dtype else value.type.dtype
        if value.dtype and dtype and value.dtype is not dtype:
            graph.set_read(at, self._converted(value, dtype, graph, None, name))

    def _control_flow(self, graph: Graph, node: Node) -> None:
        wiring = None if node.op_type == "If" else bodies.wiring(node)
        for outer, inner in wiring.passed if wiring else ():
            self._input(graph, node, outer, node.bodies["body"].inputs[inner].dtype)
        for body in node.bodies.values():
            self.visit(body)
            wanted = dict(enumerate(node.outputs, wiring.first_result if wiring else 0))
            wanted |= {out: body.inputs[inner] for inner, out in (wiring.carried if wiring else ())}
            for at in range(len(body.outputs)):
                self.output(body, at, wanted.get(at), f"{node.name}/{body.outputs[at].name}")

    def _operands(self, graph: Graph, node: Node) -> None:
        narrowed = set(narrowed_inputs(node) if node.retyping else ())  # a Concat may have thousands
        for at, value in enumerate(node.inputs):
            if value is not None and (declared := value.type.dtype):
                self._input(graph, node, at, node.retyping.get(declared, declared) if at in narrowed else declared)

    def visit(self, graph: Graph) -> None:
        for node in graph.nodes:
            if node.role is Role.CONTROL_FLOW:
                self._control_flow(graph, node)
            elif not takes_any_type(node.operator):
                self._operands(graph, node)


@graph_pass(enters_bodies=True)
def insert_casts(graph: Graph, target: Target) -> None:
    """Give every reader its inputs in the types that it works in, and every output its declared type.

    1. A constant is converted now, with no task.
    2. Readers share one Cast, which stands before the first of them.
    """
    casts = _Casts()
    casts.visit(graph)
    for at, value in enumerate(graph.outputs):
        casts.output(graph, at, None, value.name)
