"""Values, nodes and graphs, and the edits that passes make to them."""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, final

from ascend_sim.dtypes import DType
from ascend_sim.errors import SimError, invalid_argument
from ascend_sim.graph.ir import text
from ascend_sim.graph.ir.constants import Constant
from ascend_sim.graph.ir.operators import Operator, Role
from ascend_sim.graph.ir.types import Dims, Type
from ascend_sim.ops.common.placement import Placement

Fate = Literal["folded", "free", "control", "unused"]
"""Why one of the model's nodes is no longer in the graph."""

_COMMUTATIVE = ("Add", "Mul")


@final
class Value:
    """An input, a constant or a node's result. A body may read the values of the graphs around it."""

    __slots__ = ("constant", "dtype", "graph", "name", "producer", "readers", "type")

    def __init__(self, name: str, type_: Type = Type(), constant: Constant | None = None) -> None:  # noqa: B008
        self.name, self.constant = name, constant
        self.type = type_ if constant is None else constant.type
        """The type that the model gives it."""
        self.dtype = self.type.dtype
        """The type in which the chip holds it, which the precision mode may change."""
        self.producer: Node | None = None
        self.graph: Graph | None = None
        """The graph that defines it. Constants belong to none."""
        self.readers: dict[Node | Graph, set[int]] = {}
        """The positions at which each node reads it. A graph reads its outputs."""

    def retype(self, type_: Type) -> None:
        self.type, self.dtype = type_, type_.dtype

    @property
    def shape(self) -> Dims | None:
        return self.type.shape

    @property
    def number(self) -> float:
        """The value of a real constant of one element. Otherwise NaN, which equals nothing."""
        dtype = self.type.dtype
        if self.constant is None or dtype is None or dtype.kind == "complex" or self.constant.size != 1:
            return math.nan
        return math.nan if (array := self.constant.read_if_known()) is None else float(array.item())

    @property
    def sole_reader(self) -> Node | None:
        """The one node that reads it, if that node is in the same graph and reads it once."""
        if len(self.readers) != 1:
            return None
        ((reader, ports),) = self.readers.items()
        return reader if isinstance(reader, Node) and len(ports) == 1 and reader.graph is self.graph else None

    def replace_with(self, other: Value) -> None:
        """Make all its readers read `other`."""
        for reader, ports in list(self.readers.items()):
            for index in list(ports):
                reader.set_read(index, other)

    def __repr__(self) -> str:
        return text.of_value(self)


def _link(reader: Node | Graph, values: Iterable[Value | None], first: int = 0) -> None:
    for index, value in enumerate(values, first):
        if value is not None:
            value.readers.setdefault(reader, set()).add(index)


def _unlink(reader: Node | Graph, values: Iterable[Value | None], first: int = 0) -> None:
    for index, value in enumerate(values, first):
        if value is not None:
            value.readers[reader].remove(index)
            if not value.readers[reader]:
                del value.readers[reader]


@final
class Node:
    """An omitted input or output is None."""

    __slots__ = (
        "bodies", "failure", "graph", "inputs", "is_kept", "is_malformed", "is_on_host", "name", "next", "operator",
        "origins", "outputs", "placement", "previous", "replaced", "retyping",
    )  # fmt: skip

    def __init__(
        self, name: str, operator: Operator, inputs: Iterable[Value | None], outputs: Iterable[Value | None], *,
        bodies: Mapping[str, Graph] | None = None, origins: tuple[Node, ...] = (),
    ) -> None:  # fmt: skip
        self.name, self.operator, self.inputs, self.outputs = name, operator, list(inputs), list(outputs)
        self.bodies = dict(bodies or {})
        self.origins = origins
        """The model's nodes whose work it does: itself, for one of those. A Cast that the converter adds has none."""
        self.replaced: tuple[Node, ...] = ()
        """The nodes that were fused into it, as they were."""
        self.is_kept = False
        """Whether `keep_dtype` names it."""
        self.is_malformed = False
        """Whether inference found that its inputs do not fit it."""
        self.is_on_host = False
        """Whether it is arithmetic on shapes, which needs no task."""
        self.failure: SimError | None = None
        """Why it could not be folded. A run that reaches it fails."""
        self.retyping: Mapping[DType, DType] = {}
        """Maps a declared type to the node's working type, where they differ."""
        self.placement: Placement | None = None
        self.graph: Graph | None = None
        self.previous: Node | None = None
        self.next: Node | None = None

    @property
    def op_type(self) -> str:
        return self.operator.op_type

    @property
    def attributes(self) -> Mapping[str, Any]:
        return self.operator.attributes

    @property
    def role(self) -> Role:
        return self.operator.role

    @property
    def result(self) -> Value:
        """Its first output."""
        assert self.outputs[0] is not None
        return self.outputs[0]

    @property
    def main(self) -> Value | None:
        """The input or output whose type decides where it runs."""
        index = self.operator.main_input
        return next(iter(self.outputs), None) if index is None else self.inputs[index]

    def input(self, index: int) -> Value | None:
        return self.inputs[index] if index < len(self.inputs) else None

    @property
    def reads(self) -> list[Value]:
        """Its inputs, and what its bodies take from the graphs around them."""
        found = [value for value in self.inputs if value is not None]
        for body in self.bodies.values():
            found += body.captures()
        return found

    @property
    def is_fusable(self) -> bool:
        """Whether it is a sound node of a built-in operator, with one result, that the user has not asked to keep."""
        if self.graph is None or self.is_kept or self.is_malformed or self.is_on_host or any(self.outputs[1:]):
            return False
        operator = self.operator
        return operator.can_run and not operator.is_user_defined and bool(self.outputs and self.outputs[0])

    def set_read(self, index: int, value: Value | None) -> None:
        """Change an input."""
        _unlink(self, self.inputs[index : index + 1], index)
        _link(self, [value], index)
        self.inputs[index] = value

    def __repr__(self) -> str:
        return "\n".join(text.of_node(self))


class Graph:
    """Nodes in an order in which they can run. Iterating skips the nodes that are removed or added meanwhile."""

    def __init__(self, inputs: Iterable[Value], outputs: Iterable[Value]) -> None:
        self.inputs, self.outputs = list(inputs), list(outputs)
        self.owner: Node | None = None
        """The node whose body it is."""
        self.fates: dict[Node, Fate] = {}
        """What became of the model's nodes that have left this graph."""
        self.skipped: list[Graph] = []
        """The branches that constant conditions rule out. Only `check` keeps them."""
        self._first: Node | None = None
        self._last: Node | None = None
        for value in self.inputs:
            value.graph = self
        _link(self, self.outputs)

    @property
    def nodes(self) -> list[Node]:
        found, node = [], self._first
        while node is not None:
            found.append(node)
            node = node.next
        return found

    def __iter__(self) -> Iterator[Node]:
        return (node for node in self.nodes if node.graph is self)

    def __str__(self) -> str:
        return "\n".join(text.of_graph(self))

    def set_read(self, index: int, value: Value) -> None:
        """Change an output."""
        _unlink(self, self.outputs[index : index + 1], index)
        _link(self, [value], index)
        self.outputs[index] = value

    def set_outputs(self, outputs: Iterable[Value]) -> None:
        _unlink(self, self.outputs)
        self.outputs = list(outputs)
        _link(self, self.outputs)

    def _join(self, first: Node | None, second: Node | None) -> None:
        if first is None:
            self._first = second
        else:
            first.next = second
        if second is None:
            self._last = first
        else:
            second.previous = first

    def add(self, node: Node, before: Node | None = None) -> Node:
        """Put a node before another, or at the end."""
        self._join(self._last if before is None else before.previous, node)
        self._join(node, before)
        node.graph = self
        _link(node, node.inputs)
        for value in node.outputs:
            if value is not None:
                value.producer, value.graph = node, self
        for body in node.bodies.values():
            body.owner = node
        return node

    def take(self, node: Node) -> Node:
        """Take a node out with its bodies, to put it elsewhere."""
        self._join(node.previous, node.next)
        node.graph = node.previous = node.next = None
        _unlink(node, node.inputs)
        return node

    def remove(self, node: Node, fate: Fate | None = None) -> None:
        """Drop a node for good. Without a `fate`, another node must have taken over its origins."""
        self.take(node)
        for body in node.bodies.values():
            body.clear("unused")
            self.fates |= body.fates
        if fate is not None:
            self.fates.update(dict.fromkeys(node.origins, fate))

    def clear(self, fate: Fate | None = None) -> None:
        self.set_outputs([])
        for node in self.nodes:
            self.remove(node, fate)

    def bypass(self, node: Node, fate: Fate | None = "free") -> None:
        """Remove a node, and give its readers its first input."""
        assert node.inputs[0] is not None
        node.result.replace_with(node.inputs[0])
        self.remove(node, fate)

    def fold(self, node: Node, constants: Iterable[Constant | None]) -> None:
        """Remove a node, and make its results these constants."""
        for value, constant in zip(node.outputs, constants, strict=True):
            if value is not None and constant is not None:
                value.retype(constant.type)
                value.constant, value.producer, value.graph = constant, None, None
        self.remove(node, "folded")

    def fuse(
        self, nodes: Sequence[Node], operator: Operator, inputs: Iterable[Value | None],
        outputs: Iterable[Value | None] | None = None, *, name: str | None = None,
    ) -> Node:  # fmt: skip
        """Replace `nodes` with one, in the place of the last. By default it has their last result and first name.

        If another node reads one of its `outputs` earlier than that, call `sort` afterwards.
        """
        origins = tuple(dict.fromkeys(origin for node in nodes for origin in node.origins))
        outputs = nodes[-1].outputs[:1] if outputs is None else outputs
        fused = Node(name or nodes[0].name, operator, inputs, outputs, origins=origins)
        fused.replaced = tuple(part for node in nodes for part in node.replaced or (node,))
        fused.is_kept = any(node.is_kept for node in nodes)
        self.add(fused, before=nodes[-1])
        for node in nodes:
            self.remove(node)
        return fused

    def chain(self, node: Node, *op_types: str) -> tuple[Node, ...]:
        """The longest run of fusable `op_types` after `node`, in which each is the only reader of the one before.

        Except for Add and Mul, it must read that result as its first input.
        """
        reader = node.result.sole_reader
        if not op_types or reader is None or reader.op_type != op_types[0] or not reader.is_fusable:
            return ()
        if reader.op_type not in _COMMUTATIVE and reader.inputs[0] is not node.result:
            return ()
        return reader, *self.chain(reader, *op_types[1:])

    def find(self, *op_types: str) -> Iterator[Node]:
        """Yield the fusable nodes of these types."""
        return (node for node in self.nodes if node.operator.op_type in op_types and node.is_fusable)

    def chains(self, first: str, *rest: str) -> Iterator[tuple[Node, ...]]:
        """Yield each whole `chain` of these types."""
        for node in self.find(first):
            if len(found := self.chain(node, *rest)) == len(rest):
                yield node, *found

    def sort(self) -> None:
        """Put each node after those that it reads, keeping the present order where possible."""
        nodes, waiting, readers = self.nodes, [], defaultdict(list)
        for index, node in enumerate(nodes):
            needed = {value.producer for value in node.reads if value.producer and value.graph is self}
            waiting.append(len(needed))
            for producer in needed:
                readers[producer].append(index)
        ready, ordered = [index for index, count in enumerate(waiting) if not count], []
        while ready:
            ordered.append(nodes[heapq.heappop(ready)])
            for reader in readers[ordered[-1]]:
                waiting[reader] -= 1
                if not waiting[reader]:
                    heapq.heappush(ready, reader)
        if len(ordered) < len(nodes):
            stuck = [repr(node.name) for node, count in zip(nodes, waiting, strict=True) if count]
            raise invalid_argument(f"the graph has a cycle, which holds up the nodes {', '.join(stuck[:8])}")
        for first, second in zip([None, *ordered], [*ordered, None], strict=True):
            self._join(first, second)

    def captures(self) -> list[Value]:
        """The values, other than constants, that it takes from the graphs around it."""
        read = (value for values in (*(node.reads for node in self.nodes), self.outputs) for value in values)
        return list(dict.fromkeys(value for value in read if value.graph not in (self, None)))

    def with_bodies(self) -> Iterator[Graph]:
        """Yield the graph, and then every graph inside it."""
        yield self
        for body in (*(body for node in self.nodes if node.bodies for body in node.bodies.values()), *self.skipped):
            yield from body.with_bodies()

    def all_nodes(self) -> Iterator[Node]:
        """Yield each node, followed by the nodes of its bodies."""
        for node in self.nodes:
            yield node
            for body in node.bodies.values():
                yield from body.all_nodes()

    def ancestors(self, values: Iterable[Value], is_followed: Callable[[Node], bool] = lambda _: True) -> list[Node]:
        """The nodes of this graph that `values` depend on, in order. The search stops where `is_followed` fails."""
        wanted, nodes = set(values), []
        for node in reversed(self.nodes):
            if not wanted.isdisjoint(node.outputs) and is_followed(node):
                wanted.update(node.reads)
                nodes.append(node)
        return nodes[::-1]

    def copy(self, twins: dict[Value, Value] | None = None) -> Graph:
        """A copy to rewrite. `twins` maps values to their copies, and captured values to what replaces them."""
        known = {} if twins is None else twins

        def twin(value: Value) -> Value:
            if value not in known:
                known[value] = Value(value.name, value.type, value.constant)
            return known[value]

        copied = Graph(map(twin, self.inputs), ())
        for node in self.nodes:
            bodies = {name: body.copy(known) for name, body in node.bodies.items()}
            inputs, outputs = ([value and twin(value) for value in values] for values in (node.inputs, node.outputs))
            made = Node(node.name, node.operator, inputs, outputs, bodies=bodies, origins=node.origins)
            made.is_kept = node.is_kept
            copied.add(made)
        copied.set_outputs(map(twin, self.outputs))
        return copied
