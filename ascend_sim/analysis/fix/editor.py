"""Applies rules to every node of a draft, and builds the nodes that replace one."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from onnx import helper

from ascend_sim.analysis.fix.draft import Body, Draft, Node, attribute
from ascend_sim.dtypes import Array
from ascend_sim.errors import SimError
from ascend_sim.graph.ir import DEFAULT_DOMAIN, Operator, Type, inference
from ascend_sim.graph.onnx import operators, registry

OPSET = 18
"""The opset in which rules write new nodes."""
TO_THE_END = 2**31 - 1
FOLDED = "Folded what is constant, or does nothing"
_OPEN = "its equal form needs a fixed shape or a constant input. --input-shape may give that"

Results: TypeAlias = str | Sequence[str] | None
"""The values that replace a node's outputs, or None to leave the node."""
Operand: TypeAlias = str | Sequence[int] | Array
"""A value's name, or a constant. A list is of int64."""


class Unknown(Exception):
    """A rule needs a type, a size or a constant that is not known, which an argument may name. The node stays."""


class Rule(NamedTuple):
    op_types: Collection[str]
    """Empty for every operator."""
    change: str
    """What the report says. `{op}` stands for the node's type."""
    function: Callable[[Editor, Node], Results]


def rule(op_types: str, change: str) -> Callable[[Callable[[Editor, Node], Results]], Rule]:
    return lambda function: Rule(op_types.split(), change, function)


def refined(found: Type, known: Type | None) -> Type:
    """What follows from two statements about one value. The first wins if they disagree."""
    if known is None or found.container or (found.element is not None and found.element != known.element):
        return found
    if found.shape is None or known.shape is None or len(found.shape) != len(known.shape):
        shape = known.shape if found.shape is None else found.shape
    else:
        shape = tuple(other if own is None else own for own, other in zip(found.shape, known.shape, strict=True))
    return Type(known.element, shape, known.container)


class Editor:
    """One walk over a draft, into every body. The nodes that a rule adds meet the rules too."""

    def __init__(self, draft: Draft, rules: Iterable[Rule]) -> None:
        self.draft, self._rules = draft, tuple(rules)
        self.producers: dict[str, Node] = {}
        self.from_data = set(draft.graph.inputs)
        """The values that depend on the values of the model's inputs, and not only on their shapes."""
        self._read = set(draft.graph.reads())
        self._aliases: dict[str, str] = {}
        self._nodes: list[Node] = []
        self._subjects: list[Node] = []
        self._fresh: set[str] = set()

    def type(self, name: str) -> Type:
        return self.draft.types.get(name, Type())

    def element(self, name: str) -> np.dtype[Any]:
        if (found := self.type(name).element) is None:
            raise Unknown
        return found

    def shape(self, name: str) -> tuple[int | None, ...]:
        if (found := self.type(name).shape) is None:
            raise Unknown
        return found

    def rank(self, name: str) -> int:
        return len(self.shape(name))

    def size(self, name: str, axis: int) -> int:
        shape = self.shape(name)
        if not -len(shape) <= axis < len(shape) or (found := shape[axis]) is None:
            raise Unknown
        return found

    def array(self, name: str) -> Array:
        if (found := self.draft.array(name)) is None:
            raise Unknown
        return found

    def needs_task(self, node: Node) -> bool:
        """Arithmetic on shapes needs none, unless the check has found that those depend on data."""
        return not self.from_data.isdisjoint(node.inputs) or (not node.is_new and node.origin in self.draft.flagged)

    def is_read(self, name: str) -> bool:
        return name in self._read or name in self._fresh

    def operator(self, node: Node) -> Operator | None:
        """None if the node is malformed, or of a type that we do not know."""
        ports = tuple(map(bool, node.inputs)), tuple(map(bool, node.outputs))
        key = node.domain, node.op_type, node.opset, ports, *(a.SerializeToString() for a in node.attributes.values())
        if key not in self.draft.operators:
            domain, found = node.domain or DEFAULT_DOMAIN, None
            opsets = {DEFAULT_DOMAIN: self.draft.opsets.get("", OPSET), domain: node.opset}
            with contextlib.suppress(SimError):
                found = operators.make(node.to_proto(), node.op_type, registry.versions(domain, node.op_type), opsets)
            self.draft.operators[key] = found
        operator: Operator | None = self.draft.operators[key]
        return operator

    def _value(self, hint: str) -> str:
        name = self.draft.value_names.take(f"{self._subjects[0].name}/{hint}_output")
        self._fresh.add(name)
        return name

    def constant(self, values: Any, dtype: Any = None) -> str:
        name, array = self._value("Constant"), np.asarray(values, dtype)
        self.draft.constants[name], self.draft.types[name] = array, Type.of(array)
        return name

    def like(self, number: float, other: str) -> str:
        """A scalar of another value's type."""
        return self.constant(number, self.element(other))

    def _name(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return operand
        return self.constant(operand, None if isinstance(operand, np.ndarray) else np.int64)

    def add(self, node: Node) -> list[str]:
        """Add a node like this one, with results of its own. Return those."""
        outputs = tuple(name and self._value(node.op_type) for name in node.outputs)
        name = self.draft.node_names.take(f"{self._subjects[0].name}/{node.op_type}")
        self._visit(dataclasses.replace(node, name=name, outputs=outputs, origin=self._subjects[0].origin))
        return [self._aliases.get(name, name) for name in outputs]

    def several(self, op_type: str, count: int, *inputs: Operand, **attributes: Any) -> list[str]:
        given = {name: attribute(name, value) for name, value in attributes.items()}
        ports = tuple(map(self._name, inputs))
        return self.add(Node("", op_type, OPSET, ports, (op_type,) * count, given, "", is_new=True))

    def __call__(self, op_type: str, *inputs: Operand, **attributes: Any) -> str:
        """Add a node, and return its result."""
        return self.several(op_type, 1, *inputs, **attributes)[0]

    def cast(self, name: str, dtype: Any) -> str:
        return self("Cast", name, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def length(self, name: str, axis: int) -> str:
        """The length of an axis, as a vector of one element."""
        return self("Gather", self("Shape", name), [axis])

    def inline(self, body: Body, arguments: Sequence[str] = ()) -> list[str]:
        """Add a copy of a body's nodes, and return its outputs."""
        names = dict(zip(body.inputs, [*arguments, *[""] * len(body.inputs)], strict=False))
        for node in body.nodes:
            bodies = {key: self._copy(each, names) for key, each in node.bodies.items()}
            inputs = tuple(names.get(name, name) for name in node.inputs)
            results = self.add(dataclasses.replace(node, inputs=inputs, bodies=bodies, is_new=True))
            for old, new in zip(node.outputs, results, strict=True):
                if old:
                    names[old], self.draft.types[new] = new, refined(self.type(new), self.draft.types.get(old))
        return [names.get(name, name) for name in body.outputs]

    def _copy(self, body: Body, outer: dict[str, str]) -> Body:
        draft, names = self.draft, dict(outer)
        for old in filter(None, (*body.inputs, *(name for node in body.nodes for name in node.outputs))):
            new = names[old] = draft.value_names.take(old)
            draft.types[new] = self.type(old)
            self._read.add(new)
            if old in draft.declared:
                draft.declared[new] = draft.declared[old]

        def renamed(values: Sequence[str]) -> tuple[str, ...]:
            return tuple(names.get(name, name) for name in values)

        nodes = (
            dataclasses.replace(
                node, name=draft.node_names.take(node.name), inputs=renamed(node.inputs), outputs=renamed(node.outputs),
                bodies={key: self._copy(each, names) for key, each in node.bodies.items()},
            )
            for node in body.nodes
        )  # fmt: skip
        return Body(body.name, renamed(body.inputs), tuple(nodes), renamed(body.outputs), body.output_types)

    def _infer(self, node: Node) -> bool:
        """Type its results. Return whether it is a sound node of an operator that we know."""
        found, is_sound = [Type()] * len(node.outputs), bool(node.bodies)
        if node.op_type == "If" and len(node.bodies) == 2:
            pairs = zip(*(body.outputs for body in node.bodies.values()), strict=False)
            found = [self.type(one).merged(self.type(other)) for one, other in pairs]
        elif not node.bodies and (operator := self.operator(node)):
            types = [self.type(name) if name else None for name in node.inputs]
            sizing = (name if inference.may_size_results(operator, self.type(name)) else "" for name in node.inputs)
            with contextlib.suppress(SimError):
                found = inference.infer(operator, types, [self.draft.array(name) for name in sizing])
                is_sound = True
        for name, each in zip(node.outputs, found, strict=False):
            if name:
                self.draft.types[name] = refined(each, self.draft.types.get(name))
        return is_sound

    def _replace(self, node: Node, results: Sequence[str], first: int) -> None:
        """The values and the node that take its place also take its names. `first` is where its new nodes start."""
        draft, made = self.draft, {name for each in self._nodes[first:] for name in each.outputs}
        for old, new in zip(node.outputs, results, strict=False):
            if old and new:
                self._aliases[old] = new
                draft.types[new] = refined(self.type(new), draft.types.get(old))
                if new in made and new not in draft.labels and len(self._subjects) == 0:
                    draft.labels[new] = draft.labels.pop(old, old)
                    if old in draft.declared:
                        draft.declared[new] = draft.declared[old]
        for at in range(first, len(self._nodes)) if results and not self._subjects else ():
            if results[0] in (last := self._nodes[at]).outputs:
                self._nodes[at] = dataclasses.replace(last, name=node.name)

    def _visit(self, node: Node) -> None:
        inputs = tuple(self._aliases.get(name, name) for name in node.inputs)
        if inputs != node.inputs or node.bodies:
            bodies = {key: self.walk(body) for key, body in node.bodies.items()}
            node = dataclasses.replace(node, inputs=inputs, bodies=bodies)
        is_builtin = self._infer(node) and not node.domain and not registry.is_users(DEFAULT_DOMAIN, node.op_type)
        for each in self._rules:
            is_subject = is_builtin and node.op_type in each.op_types
            if (is_subject or not each.op_types) and self._applies(each, node):
                return
        self._nodes.append(node)
        self.producers.update(dict.fromkeys(node.outputs, node))
        if node.op_type not in ("Shape", "Size") and not self.from_data.isdisjoint(node.reads()):
            self.from_data.update(filter(None, node.outputs))

    def _applies(self, each: Rule, node: Node) -> bool:
        first = len(self._nodes)
        self._subjects.append(node)
        try:
            results = each.function(self, node)
        except (IndexError, ValueError):  # it or a node before it is malformed, which the check reports
            results = None
        except Unknown as reason:
            results = None
            if each.op_types and each.change not in ("", FOLDED):
                self.draft.declined.setdefault(node.origin, f"{node.op_type}: {str(reason) or _OPEN}")
        self._subjects.pop()
        if results is None:
            del self._nodes[first:]
            return False
        self._replace(node, [results] if isinstance(results, str) else results, first)
        if each.change and not (node.is_new or self._subjects):
            self.draft.record(each.change.format(op=node.op_type), node.origin)
        return True

    def walk(self, body: Body) -> Body:
        outer, self._nodes = self._nodes, []
        self.from_data.update(body.inputs)
        for node in body.nodes:
            self._visit(node)
        nodes, self._nodes = self._nodes, outer
        outputs = tuple(self._aliases.get(name, name) for name in body.outputs)
        needed, kept = set(outputs), []
        for node in reversed(nodes):
            if not needed.isdisjoint(node.outputs):
                needed.update(node.reads())
                kept.append(node)
        return dataclasses.replace(body, nodes=tuple(reversed(kept)), outputs=outputs)
