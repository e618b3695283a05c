"""Imports a `ModelProto` as a graph whose nodes are checked, wired and sorted.

ONNX's checker is not used on the whole model, since it rejects the vendor's operators in the default domain.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np
from onnx import (
    AttributeProto,
    GraphProto,
    ModelProto,
    NodeProto,
    SparseTensorProto,
    TensorProto,
    ValueInfoProto,
    helper,
)

from ascend_sim.dtypes import Array
from ascend_sim.errors import SimError, Status, invalid_argument
from ascend_sim.graph import collector
from ascend_sim.graph.ir import DEFAULT_DOMAIN, Constant, Graph, Node, Operator, Role, Type, Value, inference
from ascend_sim.graph.ir.operators import RANDOM
from ascend_sim.graph.onnx import external, operators, protos, registry, structure
from ascend_sim.graph.onnx.protos import Port
from ascend_sim.graph.onnx.rules import table
from ascend_sim.graph.onnx.rules.findings import Inspection
from ascend_sim.graph.onnx.weights import Weights
from ascend_sim.profiling.reporting.terminal import counted

_T = TypeVar("_T")
_CONSTANT_FORMS = {
    "value": (AttributeProto.TENSOR, None), "sparse_value": (AttributeProto.SPARSE_TENSOR, None),
    "value_float": (AttributeProto.FLOAT, np.float32), "value_floats": (AttributeProto.FLOATS, np.float32),
    "value_int": (AttributeProto.INT, np.int64), "value_ints": (AttributeProto.INTS, np.int64),
}  # fmt: skip


class Problem(NamedTuple):
    """Something that keeps a model from running here."""

    what: str
    error: SimError
    node: Node | None = None
    converts: bool = False
    """Whether the vendor's converter does not mind it."""


class Model(NamedTuple):
    graph: Graph
    """Its values have the types that the model declares, if any. The compiler rewrites only copies of it."""
    inputs: list[Port]
    outputs: list[Port]
    opset: int | None
    """The opset of the default domain."""
    problems: list[Problem]
    """Without the operators that the converter parses and only the simulator lacks. Those nodes just cannot run."""
    inspection: Inspection
    weights: Weights
    """Those that are stored outside the model's file."""


def _stored_form(proto: NodeProto) -> Any:
    """The tensor or array of a Constant node in a usual form. Otherwise None, and the reference evaluates it."""
    if len(proto.attribute) != 1:
        raise invalid_argument(f"it must have exactly one value attribute, but has {len(proto.attribute)}")
    (attribute,) = proto.attribute
    kind, dtype = _CONSTANT_FORMS.get(attribute.name, (None, None))
    is_usual = attribute.type == kind and not (attribute.ref_attr_name or proto.input) and len(proto.output) == 1
    if not is_usual:
        return None
    value = helper.get_attribute_value(attribute)
    return value if dtype is None else np.asarray(value, dtype)


def _is_text(proto: NodeProto) -> bool:
    """protobuf gives bytes for a string that is not UTF-8."""
    words = proto.name, proto.domain, proto.op_type, *proto.input, *proto.output, *(a.name for a in proto.attribute)
    return all(isinstance(word, str) for word in words)


class _Importer:
    """Collects every problem, to report them together."""

    def __init__(self, opsets: Mapping[str, int], weights: Weights) -> None:
        self._opsets, self._weights = opsets, weights
        self._operators: dict[Hashable, Operator] = {}
        self._constant = Operator(NodeProto(op_type="Constant"), opsets, role=Role.CONSTANT)
        self.problems: list[Problem] = []
        self.weight_bytes = 0

    def _stored(self, given: TensorProto | SparseTensorProto | Array, name: str) -> Constant:
        if isinstance(given, TensorProto) and given.data_location == TensorProto.EXTERNAL:
            return self._weights.constant(given, name)
        if isinstance(given, SparseTensorProto):
            self._weights.inline(external.parts([given]), name)
        array = given if isinstance(given, np.ndarray) else protos.to_array(given)
        self.weight_bytes += array.nbytes
        return Constant.of(array, is_invariant=True)

    def _attempt(self, what: str, step: Callable[..., _T], *args: Any, **keywords: Any) -> _T | None:
        try:
            return step(*args, **keywords)
        except SimError as error:
            self.problems.append(Problem(what, error))
            return None

    def _operator(self, proto: NodeProto, name: str, outputs: list[Value | None]) -> Operator:
        domain, op_type = proto.domain or DEFAULT_DOMAIN, proto.op_type
        if not _is_text(proto):
            raise invalid_argument("one of its names is not UTF-8 text")
        known = registry.versions(domain, op_type)
        is_constant = op_type == "Constant" and domain == DEFAULT_DOMAIN and domain in self._opsets and not known
        if is_constant and (stored := _stored_form(proto)) is not None:
            for value in filter(None, outputs):
                value.constant = self._stored(stored, value.name)
                value.retype(value.constant.type)
            return self._constant
        self._weights.inline(external.in_attributes(proto.attribute, enters_bodies=False), name)
        if op_type in RANDOM or any(a.type == a.GRAPH for a in proto.attribute):
            return operators.make(proto, name, known, self._opsets)
        ports = tuple(map(bool, proto.input)), tuple(map(bool, proto.output))
        key = domain, op_type, ports, *(a.SerializeToString() for a in proto.attribute)
        if key not in self._operators:
            self._operators[key] = operators.make(proto, op_type, known, self._opsets)
        return self._operators[key]

    def _node(self, proto: NodeProto, name: str, scope: ChainMap[str, Value]) -> Node:
        inputs = [_find(scope, each, f"node {name!r} reads") if each else None for each in proto.input]
        outputs = [scope.maps[0][each] if each else None for each in proto.output]
        try:
            node = Node(name, self._operator(proto, name, outputs), inputs, outputs)
        except SimError as error:
            op_type, domain = (repr(word).removeprefix("b")[1:-1] for word in (proto.op_type, proto.domain))
            unusable = NodeProto(op_type=op_type, domain=domain, input=["input"] * len(inputs))
            node = Node(name, Operator(unusable, self._opsets), inputs, outputs)
            domain, opset = node.operator.domain, node.operator.opset
            is_parsed = table.is_parsed(domain, op_type, opset)
            if not (is_parsed and error.status == Status.NO_KERNEL):
                converts = is_parsed and _is_text(proto) and operators.is_beyond_us(proto, self._opsets)
                what = f"node {name!r} ({op_type}, domain {domain}, opset {opset or 'none'})"
                self.problems.append(Problem(what, error, node, converts))
        if node.role is Role.CONTROL_FLOW:
            graphs = (a for a in proto.attribute if a.type == a.GRAPH)
            node.bodies = {a.name: self.graph(a.g, scope, f"{name}/{a.name}/")[0] for a in graphs}
        node.origins = (node,)
        return node

    def _port(self, role: str, info: ValueInfoProto, *, must_be_typed: bool = False) -> Port:
        found = self._attempt(f"{role} {info.name!r}", protos.port, info, must_be_typed=must_be_typed)
        return found or protos.untyped(info)

    def _needs_declared_type(self, value: Value, producer: Node) -> bool:
        if producer.operator.evaluator is None or not self._weights.missing:
            return producer.operator.evaluator is None
        return any(isinstance(node, Node) and inference.lacks_sizes(node) for node in (producer, *value.readers))

    def graph(
        self, proto: GraphProto, outer: ChainMap[str, Value], prefix: str = ""
    ) -> tuple[Graph, list[Port], list[Port]]:
        """Import a graph with its ports. Only a body has a `prefix`, which starts the made-up names of its nodes."""
        stored: list[tuple[str, TensorProto | SparseTensorProto]] = [(t.name, t) for t in proto.initializer]
        stored += [(tensor.values.name, tensor) for tensor in proto.sparse_initializer]
        own: dict[str, Value] = {}
        for name, tensor in stored:
            own[name] = Value(name, constant=self._attempt(f"initializer {name!r}", self._stored, tensor, name))
        fed = [info for info in proto.input if info.name not in own]  # one with an initializer is a constant
        inputs = [self._port("input", info, must_be_typed=not prefix) for info in fed]
        outputs = [self._port("output", info) for info in proto.output]
        made = [name for node in proto.node for name in node.output if name]
        names = [*(name for name, _ in stored), *(info.name for info in fed), *made]
        structure.refuse_repeats(names, "the graph defines {} more than once")
        own |= {port.description.name: Value(port.description.name, port.type) for port in inputs}
        declared = {port.description.name: port.type for port in outputs}
        own |= {name: Value(name, declared.get(name, Type())) for name in made}
        scope = outer.new_child(own)
        graph = Graph((own[info.name] for info in fed), ())
        for at, node in enumerate(proto.node):
            graph.add(self._node(node, node.name or f"{prefix}{node.op_type}_{at}", scope))
        graph.set_outputs(_find(scope, info.name, "the graph outputs") for info in proto.output)
        for info in proto.value_info:  # needed only where nothing can be inferred
            value = own.get(info.name)
            if value and value.producer and not value.constant and self._needs_declared_type(value, value.producer):
                value.retype(protos.declared_type(info))
        return graph, inputs, outputs


def _find(scope: Mapping[str, Value], name: str, user: str) -> Value:
    try:
        return scope[name]
    except KeyError:
        raise invalid_argument(f"{user} {name!r}, which is not an input, an initializer or any node's output") from None


def import_model(original: ModelProto, path: str | None = None) -> Model:
    """Import a model. Broken wiring raises; every other fault is listed in `Model.problems`.

    External data are looked for beside `path`.
    """
    proto = structure.flattened(original)  # first, since it limits the nesting
    weights = Weights(original, path)
    opsets = {entry.domain or DEFAULT_DOMAIN: entry.version for entry in proto.opset_import}
    importer = _Importer(opsets, weights)

    def imported() -> Model:
        graph, inputs, outputs = importer.graph(proto.graph, ChainMap())
        collector.note_weights(importer.weight_bytes)
        for part in graph.with_bodies():
            part.sort()
        inspection = Inspection(original, proto)
        return Model(graph, inputs, outputs, opsets.get(DEFAULT_DOMAIN), importer.problems, inspection, weights)

    return collector.paced(len(proto.graph.node), imported)


def require_runnable(model: Model) -> Model:
    if not model.problems:
        return model
    lines = [f"the model cannot be imported, because of {counted(len(model.problems), 'problem')}:"]
    lines += [f"  {problem.what}: {problem.error}" for problem in model.problems]
    if all(problem.error.status != Status.NO_KERNEL for problem in model.problems):
        raise invalid_argument("\n".join(lines))
    lines.append("ONNX's standard operators are supported, and `ascend_sim.register_operator` adds others.")
    raise SimError("\n".join(lines), Status.NO_KERNEL)
