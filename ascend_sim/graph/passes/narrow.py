"""Chooses the type in which the chip holds each value."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from onnx.defs import OpSchema

from ascend_sim import dtypes
from ascend_sim.graph import reference
from ascend_sim.graph.ir import Graph, Node, Operator, Role, Value, bodies
from ascend_sim.graph.passes.base import Target, graph_pass
from ascend_sim.graph.passes.precision_modes import PRODUCTS, Precision


@functools.lru_cache(maxsize=4096)
def _main_typed(schema: OpSchema | None, main: int | None, inputs: int, outputs: int) -> list[tuple[int, ...]]:
    """The inputs and the outputs that have the main one's type variable. Without a schema, all."""
    if schema is None:
        return [tuple(range(inputs)), tuple(range(outputs))]

    def variable(formals: Sequence[OpSchema.FormalParameter], at: int) -> str:
        return formals[min(at, len(formals) - 1)].type_str if formals else ""

    wanted = variable(schema.outputs, 0) if main is None else variable(schema.inputs, main)
    sides = (schema.inputs, inputs), (schema.outputs, outputs)
    return [tuple(at for at in range(count) if variable(formals, at) == wanted) for formals, count in sides]


def _ports(node: Node) -> list[tuple[int, ...]]:
    operator = node.operator
    schema = operator.evaluator and reference.find_schema(operator.domain, operator.op_type, operator.opset)
    return _main_typed(schema, operator.main_input, len(node.inputs), len(node.outputs))


def _gives_float32_sums(node: Node) -> bool:
    result = node.outputs[0]
    return bool(result and result.dtype is dtypes.FLOAT32 and node.retyping.get(dtypes.FLOAT32) is dtypes.FLOAT16)


def narrowed_inputs(node: Node) -> tuple[int, ...]:
    """The inputs that the node reads in its working type. Others, such as Resize's scales, keep their own."""
    parser = node.operator.parser
    if node.op_type in PRODUCTS and _gives_float32_sums(node):
        return 0, 1  # the bias is added to the sums
    return _ports(node)[0] if parser is None or parser.narrows is None else parser.narrows


def takes_any_type(operator: Operator) -> bool:
    """Whether it reads its inputs in whatever type they are held."""
    return operator.role in (Role.FREE, Role.READS_SHAPE, Role.CHOOSES_TYPE)


def _has_clashing_types(node: Node) -> bool:
    """Whether inputs that must have one type differ. Narrowing them would hide the mistake."""
    shared = set(narrowed_inputs(node)).intersection(_ports(node)[0])
    elements = {value.type.element for at in shared if (value := node.input(at))}
    return len(elements) > 1 and node.operator.evaluator is not None


def _is_dequantising_cast(node: Node | None) -> bool:
    if node is None or node.op_type != "Cast" or not (source := node.inputs[0]) or not (result := node.outputs[0]):
        return False
    return source.type.dtype is dtypes.INT32 and any(isinstance(n, Node) and n.op_type == "Mul" for n in result.readers)


def _dequantises(node: Node) -> bool:
    """Whether it is the Cast or the Mul of an int32 -> Cast -> Mul chain, whose sums would overflow float16."""
    if node.op_type == "Mul":
        return any(value and _is_dequantising_cast(value.producer) for value in node.inputs)
    return _is_dequantising_cast(node)


def _hold_like(value: Value | None, source: Value) -> None:
    if value is not None and value.type.dtype is not None:
        value.dtype = source.dtype if source.type.dtype is value.type.dtype else value.type.dtype


class _Narrowing:
    def __init__(self, precision: Precision) -> None:
        self._precision = precision
        self._exact: set[Value | None] = set()
        self._settled: set[Node] = set()

    def find_exact(self, graph: Graph) -> None:
        """Find the values that some reader needs in their declared type."""
        self._exact.update(graph.outputs)
        for node in reversed(graph.nodes):
            if node.role is Role.FREE:
                self._exact.update(node.inputs[:1] if node.outputs[0] in self._exact else ())
            elif node.role is Role.CHOOSES_TYPE or dtypes.FLOAT32 not in self._precision.retyping(node):
                self._exact.update(node.reads if node.role is not Role.READS_SHAPE else ())
            else:
                narrowed = set(narrowed_inputs(node))
                self._exact.update(value for at, value in enumerate(node.inputs) if at not in narrowed)

    def visit(self, graph: Graph) -> None:
        for node in graph.nodes:
            if node.role is Role.CONTROL_FLOW:
                self._branch(node) if node.op_type == "If" else self._loop(node)
            elif node.role is Role.FREE and (source := node.inputs[0]):
                for value in node.outputs:
                    _hold_like(value, source)
            elif not node.is_on_host:
                self._node(node)
        for skipped in graph.skipped:
            self.visit(skipped)

    def _node(self, node: Node) -> None:
        chooses = node.role is Role.CHOOSES_TYPE
        is_exempt = _dequantises(node) or (node.outputs[0] in self._exact if chooses else _has_clashing_types(node))
        node.retyping = self._precision.retyping(node, is_exempt=is_exempt)
        for at in (0,) if chooses else _ports(node)[1]:
            if (value := node.outputs[at]) and (declared := value.type.dtype) and at not in node.operator.exact_outputs:
                value.dtype = self._precision.result_type(node, declared)

    def _branch(self, node: Node) -> None:
        for body in node.bodies.values():
            self.visit(body)
        for at, value in enumerate(node.outputs):
            held = {result.dtype for body in node.bodies.values() for result in body.outputs[at : at + 1]}
            if value is not None and value.type.dtype is not None:
                value.dtype = held.pop() if len(held) == 1 else value.type.dtype

    def _loop(self, node: Node) -> None:
        """A carried value is held in the type that the body gives it."""
        body, wiring = node.bodies["body"], bodies.wiring(node)
        if wiring is None:
            return self.visit(body)
        settled = {inner for inner, _ in wiring.carried} if node in self._settled else ()
        for outer, inner in wiring.passed:
            if inner not in settled and (source := node.inputs[outer]):
                _hold_like(body.inputs[inner], source)
        self.visit(body)
        before = [value.dtype for value in body.inputs]
        for inner, out in wiring.carried if node not in self._settled else ():
            _hold_like(body.inputs[inner], body.outputs[out])
        self._settled.add(node)
        if before != [value.dtype for value in body.inputs]:
            self.visit(body)
        carried = {out: body.inputs[inner] for inner, out in wiring.carried}
        for out, value in enumerate(node.outputs, wiring.first_result):
            _hold_like(value, carried.get(out, body.outputs[out]))
        return None


@graph_pass(enters_bodies=True)
def narrow(graph: Graph, target: Target) -> None:
    """Give each node the working type of the precision mode, and hold its results in that type.

    1. Only the inputs and outputs that share the main input's type are narrowed.
    2. The result of a Cast or a ConstantOfShape narrows only if all its readers do, and it is not an output.
    3. A Cast from int32 and the Mul that reads it keep their types.
    """
    narrowing = _Narrowing(target.precision)
    for part in graph.with_bodies():
        if any(node.role is Role.CHOOSES_TYPE for node in part.nodes):
            narrowing.find_exact(part)
    narrowing.visit(graph)
