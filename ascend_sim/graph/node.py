"""An imported model's graphs and nodes, and errors that name them."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ascend_sim.errors import SimError
from ascend_sim.graph.protos import Port
from ascend_sim.graph.reference import Evaluator
from ascend_sim.graph.registry import Parser, Role
from ascend_sim.graph.values import Edge


@dataclass(frozen=True, eq=False)
class Node:
    name: str
    """The model's name for it, or its type and position."""
    op_type: str
    domain: str
    opset: int
    inputs: tuple[str, ...]
    """An empty name is an optional input that is left out."""
    outputs: tuple[str, ...]
    attributes: Mapping[str, Any]
    """The parser's keyword arguments."""
    parser: Parser | None
    evaluator: Evaluator | None
    """The host's reference, which only a standard operator has."""
    bodies: tuple[Graph, ...] = ()

    @property
    def can_run(self) -> bool:
        """False if the model lists a `Problem` for this node."""
        return self.parser is not None or self.evaluator is not None

    @property
    def is_user_defined(self) -> bool:
        """Whether it runs a function that was given to `register_operator`."""
        return self.parser is not None and self.parser.is_user_defined

    @property
    def role(self) -> Role:
        return Role.COMPUTES if self.parser is None else self.parser.role

    @property
    def reads(self) -> tuple[str, ...]:
        """Its inputs, and what its bodies take from the graphs around them."""
        return *filter(None, self.inputs), *(name for body in self.bodies for name in body.captures)


@dataclass(frozen=True, eq=False)
class Graph:
    inputs: list[Port]
    outputs: list[Port]
    constants: dict[str, Edge]
    nodes: list[Node]
    """In topological order."""
    captures: tuple[str, ...]
    """For a body, the names that it takes from the graphs around it."""

    def with_bodies(self) -> Iterator[Graph]:
        yield self
        for node in self.nodes:
            for body in node.bodies:
                yield from body.with_bodies()

    def ancestors(self, names: Iterable[str], is_followed: Callable[[Node], bool] = lambda node: True) -> list[Node]:
        """The ancestors of `names` in this graph, in order. The search stops at a node that fails `is_followed`."""
        wanted, nodes = set(names), []
        for node in reversed(self.nodes):
            if wanted.intersection(node.outputs) and is_followed(node):
                wanted.update(node.reads)
                nodes.append(node)
        return nodes[::-1]

    def all_nodes(self) -> Iterator[Node]:
        """Yield each node, followed by the nodes of its bodies."""
        for node in self.nodes:
            yield node
            for body in node.bodies:
                yield from body.all_nodes()


class Problem(NamedTuple):
    """Something that keeps a model from running here."""

    what: str
    error: SimError
    node: Node | None = None


class Model(NamedTuple):
    graph: Graph
    opset: int | None
    """The opset of the default domain."""
    problems: list[Problem]


def is_blamed(error: SimError) -> bool:
    return hasattr(error, "is_blamed")


@contextlib.contextmanager
def error_context(what: Callable[[], str]) -> Iterator[None]:
    """Prefix the message of a `SimError` with `what()`, unless an inner context already has."""
    try:
        yield
    except SimError as error:
        if not is_blamed(error):
            error.args, vars(error)["is_blamed"] = (f"{what()}: {error}",), True
        raise
