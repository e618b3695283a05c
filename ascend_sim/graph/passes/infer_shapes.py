"""Shape inference, with the folding that it depends on."""

from __future__ import annotations

import functools
import math

import numpy as np

from ascend_sim.dtypes import DType
from ascend_sim.graph.ir import Constant, Graph, Node, Role, Type, Value, bodies, inference
from ascend_sim.graph.passes.base import Target, graph_pass
from ascend_sim.graph.passes.fold_constants import can_fold, fold

_MAX_OPTIMISTIC_DEPTH = 4  # each level of loops may be typed three times
_LEFT_FOR_QUANTISATION = ("QuantizeLinear", "DequantizeLinear")


def from_shape(node: Node) -> Constant | None:
    """The result of a Shape or a Size, if it is known."""
    if node.role is not Role.READS_SHAPE or (x := node.input(0)) is None or x.shape is None or x.type.container:
        return None
    dims = x.shape[node.attributes.get("start") : node.attributes.get("end")]
    known = [dim for dim in dims if dim is not None]
    if len(known) < len(dims) or math.prod(known) >= 2**63:
        return None
    return Constant.of(np.array(known if node.op_type == "Shape" else math.prod(known), np.int64))


def _simplify(graph: Graph, node: Node) -> None:
    """Remove a node that is known at conversion, or does nothing. Type any other."""
    x, result = node.input(0), next(iter(node.outputs), None)
    if node.role is Role.CONSTANT:
        return graph.fold(node, [value and value.constant for value in node.outputs])
    if constant := from_shape(node):
        return graph.fold(node, [constant])
    if node.role is Role.FREE and node.op_type == "Identity" and x and result:
        return graph.bypass(node, "folded" if x.constant else "free")
    if node.operator.is_cast and x and x.constant and (like := node.input(1)) and like.type.dtype:
        node.set_read(1, Value(like.name, constant=_empty(like.type.dtype)))  # only its type matters
    if node.op_type not in _LEFT_FOR_QUANTISATION and can_fold(node) and fold(graph, node):
        return None
    inference.set_output_types(node)
    if (
        node.operator.is_cast
        and not node.is_malformed
        and x
        and result
        and x.type.dtype
        and x.type.dtype is result.type.dtype
    ):
        graph.bypass(node)
    return None


@functools.cache
def _empty(dtype: DType) -> Constant:
    return Constant.of(np.empty(0, dtype.numpy), is_invariant=True)


def _without_axis(type_: Type, axis: int) -> Type:
    if type_.shape is None or not -len(type_.shape) <= axis < len(type_.shape):
        return Type(type_.element)
    return Type(type_.element, tuple(n for at, n in enumerate(type_.shape) if at != axis % len(type_.shape)))


def _with_axis(type_: Type, axis: int) -> Type:
    if type_.shape is None or not -len(type_.shape) - 1 <= axis <= len(type_.shape):
        return Type(type_.element)
    at = axis % (len(type_.shape) + 1)
    return Type(type_.element, (*type_.shape[:at], None, *type_.shape[at:]))


class _Inference:
    def __init__(self, *, keeps_skipped: bool) -> None:
        self._keeps_skipped, self._loops_deep = keeps_skipped, 0

    def visit(self, graph: Graph, nodes: list[Node]) -> None:
        for node in nodes:
            if node.role is not Role.CONTROL_FLOW:
                _simplify(graph, node)
            elif node.op_type == "If":
                self._branch(graph, node)
            else:
                self._loop(node)

    def _branch(self, graph: Graph, node: Node) -> None:
        condition, branches = node.inputs[0], [node.bodies["then_branch"], node.bodies["else_branch"]]
        fitting = [body for body in branches if not body.inputs and len(body.outputs) >= len(node.outputs)]
        if condition and condition.number in (0, 1) and condition.type.dtype and condition.type.dtype.kind != "float":
            taken, skipped = branches if condition.number else branches[::-1]
            if taken in fitting:
                return self._inline(graph, node, taken, skipped)
        for body in branches:
            self.visit(body, body.nodes)
        for index, value in enumerate(node.outputs):
            if value is not None and fitting:
                value.retype(fitting[0].outputs[index].type.merged(fitting[-1].outputs[index].type))
        return None

    def _inline(self, graph: Graph, node: Node, taken: Graph, skipped: Graph) -> None:
        if self._keeps_skipped:
            graph.skipped.append(detached := skipped.copy())
            self.visit(detached, detached.nodes)
        moved = [graph.add(taken.take(inner), before=node) for inner in taken.nodes]
        for value, result in zip(node.outputs, taken.outputs, strict=False):
            if value is not None:
                value.replace_with(result)
        graph.remove(node, "control")
        self.visit(graph, moved)

    def _first_trip(self, node: Node, wiring: bodies.Wiring) -> list[Type]:
        """The types of the body's inputs on the first trip."""
        types = [Type(np.dtype(np.int64), ()), Type(np.dtype(np.bool_), ())] * (node.op_type == "Loop")
        types += [Type()] * (len(node.bodies["body"].inputs) - len(types))
        axes = [0] * len(wiring.carried) + node.attributes.get("scan_input_axes", []) + [0] * len(types)
        for outer, inner in wiring.passed:
            value = node.inputs[outer]
            assert value is not None
            types[inner] = _without_axis(value.type, 0) if bodies.has_batch_axis(node) else value.type
            if node.op_type == "Scan" and inner >= len(wiring.carried):
                types[inner] = _without_axis(types[inner], axes[inner])
            elif node.op_type == "SequenceMap" and value.type.container:
                types[inner] = Type(value.type.element)
        return types

    def _typed_body(self, body: Graph, types: list[Type], carried: list[tuple[int, int]]) -> Graph:
        """Type a copy of a body, assuming that carried values keep their shapes. If they do not, assume less."""
        tries = 2 if self._loops_deep < _MAX_OPTIMISTIC_DEPTH else 0
        while True:
            for inner, _ in carried if not tries else ():
                types[inner] = types[inner]._replace(shape=None)
            trial = body.copy({value: value for value in body.captures()})
            for value, type_ in zip(trial.inputs, types, strict=True):
                value.retype(type_)
            self.visit(trial, trial.nodes)
            merged = {inner: types[inner].merged(trial.outputs[out].type) for inner, out in carried}
            if not tries or all(types[inner] == type_ for inner, type_ in merged.items()):
                body.clear()
                return trial
            trial.clear()
            types, tries = [merged.get(at, type_) for at, type_ in enumerate(types)], tries - 1

    def _loop(self, node: Node) -> None:
        if (wiring := bodies.wiring(node)) is None:
            node.is_malformed = True
            return self.visit(node.bodies["body"], node.bodies["body"].nodes)
        self._loops_deep += 1
        body = self._typed_body(node.bodies["body"], self._first_trip(node, wiring), wiring.carried)
        self._loops_deep -= 1
        node.bodies["body"], body.owner = body, node
        carried = {out: body.inputs[inner].type for inner, out in wiring.carried}
        axes = [0] * len(carried) + node.attributes.get("scan_output_axes", []) + [0] * len(body.outputs)
        for out, value in enumerate(node.outputs, wiring.first_result):
            type_ = body.outputs[out].type
            if node.op_type == "SequenceMap":
                type_ = Type(type_.element, None, "sequence")
            else:
                type_ = type_.merged(carried[out]) if out in carried else _with_axis(type_, axes[out])
            if value is not None:
                value.retype(_with_axis(type_, 0) if bodies.has_batch_axis(node) else type_)
        return None


def set_types(graph: Graph, *, keeps_skipped: bool = False) -> None:
    _Inference(keeps_skipped=keeps_skipped).visit(graph, graph.nodes)


@graph_pass(enters_bodies=True)
def infer_shapes(graph: Graph, target: Target) -> None:
    """Give every value its type and as much of its shape as follows from the inputs' shapes.

    Shapes depend on the values of constants, so this also does the following as it goes:

    1. It folds constants, and the Shape and Size of known shapes.
    2. It removes Identity, and a Cast to the same type.
    3. It replaces an If whose condition is constant with the branch that runs.
    """
    set_types(graph, keeps_skipped=target.keeps_skipped)
