"""An ONNX model in a form that passes can edit. Every value has one name, which no other graph of the model uses."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from onnx import AttributeProto, ModelProto, NodeProto, TensorProto, TypeProto, helper, numpy_helper
from onnx.defs import OpSchema

from ascend_sim.chips import Chip
from ascend_sim.dtypes import Array
from ascend_sim.graph import reference
from ascend_sim.graph.ir import Type
from ascend_sim.graph.onnx import operators, protos

MAX_SMALL = 1 << 14
"""The most elements of a constant that is not taken for a weight."""


def type_name(dtype: np.dtype[Any]) -> str:
    """As a schema spells it."""
    return f"tensor({TensorProto.DataType.Name(helper.np_dtype_to_tensor_dtype(dtype)).lower()})"


def attribute(name: str, value: Any) -> AttributeProto:
    if isinstance(value, list | tuple) and not value:
        return helper.make_attribute(name, value, attr_type=AttributeProto.INTS)
    return helper.make_attribute(name, numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value)


@dataclass(frozen=True, eq=False)
class Node:
    """Each node has its own opset until the last pass chooses one for all. An omitted input or output is ""."""

    name: str
    op_type: str
    opset: int
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: Mapping[str, AttributeProto]
    origin: str
    """The name of the model's node whose work it does."""
    domain: str = ""
    bodies: Mapping[str, Body] = field(default_factory=dict)
    is_new: bool = False

    @property
    def schema(self) -> OpSchema | None:
        return reference.find_schema(self.domain, self.op_type, self.opset)

    def input(self, index: int) -> str:
        return self.inputs[index] if index < len(self.inputs) else ""

    def get(self, name: str, otherwise: Any = None) -> Any:
        """An attribute's value, or else the schema's default."""
        if name in self.attributes:
            return operators.attribute_value(self.attributes[name])
        formal = self.schema.attributes.get(name) if self.schema else None
        return operators.attribute_value(formal.default_value) if formal and formal.default_value.type else otherwise

    def changed(self, inputs: Sequence[str] | None = None, **attributes: Any) -> Node:
        """A copy with other inputs or attributes. None removes an attribute."""
        kept = {name: each for name, each in self.attributes.items() if name not in attributes}
        given = {name: attribute(name, value) for name, value in attributes.items() if value is not None}
        ports = list(self.inputs if inputs is None else inputs)
        while ports and not ports[-1]:
            ports.pop()
        return dataclasses.replace(self, inputs=tuple(ports), attributes=kept | given)

    def at(self, opset: int) -> Node:
        return dataclasses.replace(self, opset=opset)

    def to_proto(self) -> NodeProto:
        """Without its bodies."""
        return NodeProto(
            name=self.name, op_type=self.op_type, domain=self.domain or None, input=self.inputs, output=self.outputs,
            attribute=self.attributes.values(),
        )  # fmt: skip

    def reads(self) -> Iterator[str]:
        """Its inputs, and everything that its bodies read."""
        yield from filter(None, self.inputs)
        for body in self.bodies.values():
            yield from body.reads()


@dataclass(frozen=True)
class Body:
    """A graph, with its nodes in an order in which they can run."""

    name: str
    inputs: tuple[str, ...]
    nodes: tuple[Node, ...]
    outputs: tuple[str, ...]
    output_types: tuple[TypeProto, ...] = ()
    """As the model declares them."""

    def all_nodes(self) -> Iterator[Node]:
        for node in self.nodes:
            yield node
            for body in node.bodies.values():
                yield from body.all_nodes()

    def reads(self) -> Iterator[str]:
        yield from (name for node in self.nodes for name in node.reads())
        yield from self.outputs


class Names:
    """Hands out names that are not yet taken."""

    def __init__(self) -> None:
        self._taken: dict[str, int] = {}

    def take(self, wanted: str) -> str:
        name = wanted
        while name in self._taken:
            self._taken[wanted] += 1
            name = f"{wanted}_{self._taken[wanted]}"
        self._taken[name] = 0
        return name


@dataclass
class Draft:
    source: ModelProto
    """The model as it was read, for what passes leave alone. Its external data stay in their files."""
    load: Callable[[TensorProto], TensorProto]
    """Gives a tensor with its data."""
    chip: Chip
    opsets: dict[str, int]
    """By domain, with "" for ONNX's own."""
    graph: Body = Body("", (), (), ())
    output_names: tuple[str, ...] = ()
    """What the graph's outputs are called in the file. Those beyond the model's own only have to keep their names."""
    output_nodes: Mapping[str, str] = field(default_factory=dict)
    """The model's node that makes each of those, since ATC's flags may name it."""
    sizes: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """The shapes to freeze, with -1 for a dimension that stays open."""
    flagged: frozenset[str] = frozenset()
    """The model's nodes that meet a rule of the parser, or that run on the AICPU."""
    not_binary: frozenset[str] = frozenset()
    """The inputs that are known to hold other values than 0 and 1, whatever their names suggest."""
    constants: dict[str, TensorProto | Array] = field(default_factory=dict)
    types: dict[str, Type] = field(default_factory=dict)
    """What holds in every run. A size that the model declares is not trusted, except for its inputs."""
    declared: dict[str, TypeProto] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    """The name in the file of a value that has replaced another."""
    value_names: Names = field(default_factory=Names)
    node_names: Names = field(default_factory=Names)
    changes: dict[str, list[str]] = field(default_factory=dict)
    """Each kind of change, with the model's nodes that it was made to."""
    assumptions: list[str] = field(default_factory=list)
    """What must hold for the result to equal the model."""
    obstacles: dict[str, list[str]] = field(default_factory=dict)
    """The nodes that keep the model from an opset that the parser takes, by cause."""
    declined: dict[str, str] = field(default_factory=dict)
    """Why a rule left one of the model's nodes as it was."""
    operators: dict[Any, Any] = field(default_factory=dict)
    """The editor's cache."""

    def record(self, change: str, *nodes: str) -> None:
        self.changes.setdefault(change, []).extend(nodes)

    def assume(self, sentence: str) -> None:
        if sentence not in self.assumptions:
            self.assumptions.append(sentence)

    def array(self, name: str, limit: int = MAX_SMALL) -> Array | None:
        """The values of a constant of at most `limit` elements."""
        stored = self.constants.get(name)
        if stored is None or (size := math.prod(self.types[name].static_shape or ())) > limit:
            return None
        if isinstance(stored, TensorProto):
            stored = protos.to_array(self.load(stored))
            if size <= MAX_SMALL:
                self.constants[name] = stored
        return stored
