"""Stops a runaway Loop. The limits count work, not time, so they are the same on every host."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable

from ascend_sim.errors import invalid_argument
from ascend_sim.graph.builder import GraphBuilder
from ascend_sim.graph.fallback import RANDOM
from ascend_sim.graph.node import Graph, Node
from ascend_sim.graph.registry import Role
from ascend_sim.graph.values import Edge, Value
from ascend_sim.ops.sequences import TensorSequence

_VARIABLE = "ASCEND_SIM_LOOP_LIMIT"
_STEPS = 15_000
_BYTES_PER_STEP = 1 << 20  # that a task reads or writes
_OPERATIONS_PER_STEP = 1 << 24
_HELD_BYTES_PER_STEP = 64 << 10
_TRUSTED_TRIPS = 1_000_000  # exporters write "no limit" as a vast count
_UNREPEATABLE = {*RANDOM, "FillWindowCache"}


def _limit() -> int:
    given = os.environ.get(_VARIABLE) or str(_STEPS)
    if not (given.isdecimal() and len(given) < 20 and int(given)):
        raise invalid_argument(f"{_VARIABLE} must be a whole number from 1, not {given!r}")
    return int(given)


def _may_differ(node: Node) -> bool:
    """Whether a node may give different results for the same inputs."""
    inner = (each for body in node.bodies for each in body.nodes)
    return node.is_user_defined or node.op_type in _UNREPEATABLE or any(map(_may_differ, inner))


def _has_fixed_condition(body: Graph) -> bool:
    """Whether the body outputs the same condition on every trip. Its input condition is always true."""
    inputs, outputs = ([port.description.name for port in ports] for ports in (body.inputs, body.outputs))
    copies: dict[str, str] = {}
    for node in body.nodes:
        if node.op_type == "Identity" and node.role is Role.FREE:
            copies[node.outputs[0]] = copies.get(node.inputs[0], node.inputs[0])
    carried = zip(inputs[2:], outputs[1:], strict=False)
    varying = {inputs[0], *(before for before, after in carried if copies.get(after, after) != before)}
    for node in body.nodes:
        if _may_differ(node) or not varying.isdisjoint(node.reads):
            varying.update(node.outputs)
    return outputs[0] not in varying


def _bytes(edges: Iterable[Edge]) -> int:
    return sum(
        edge.own_type.nbytes(math.prod(edge.shape)) if isinstance(edge, Value) else sum(t.nbytes for t in edge.tensors)
        for edge in edges
        if isinstance(edge, Value | TensorSequence)
    )


class Watchdog:
    """Enforces the limits on one run of a Loop. `count` is its trip count, if any."""

    def __init__(self, g: GraphBuilder, body: Graph, count: int | None, initial: Iterable[Edge]) -> None:
        self._g, self._body, self._count, self._limit = g, body, count, _limit()
        self._is_trusted = count is not None and count <= max(_TRUSTED_TRIPS, self._limit)
        self._scanned_bytes, self._initial_bytes = 0, _bytes(initial)
        self._first_node, self._tasks_seen, self._task_steps = g.nodes_run, len(g.tasks), 0.0

    def _steps(self) -> float:
        """The work done so far. Tasks count once they are launched."""
        for task in self._g.tasks[self._tasks_seen :]:
            moved = task.read_bytes + task.written_bytes
            self._task_steps += moved / _BYTES_PER_STEP + task.operations / _OPERATIONS_PER_STEP
        self._tasks_seen = len(self._g.tasks)
        return self._g.nodes_run - self._first_node + self._task_steps

    def check(self, trips: int, carried: Iterable[Edge], scanned: Iterable[Edge]) -> None:
        """Raise if the loop is over a limit. Call this between trips, with the last trip's outputs."""
        if self._is_trusted:
            return
        if trips == 1 and _has_fixed_condition(self._body):
            if self._count is None:
                raise invalid_argument("it can never end: it has no trip count, and its condition is always true")
            self._refuse(f"its condition is always true, so it would make {self._count:,} trips", " to that count")
        self._scanned_bytes += _bytes(scanned)
        unended = f"it has not ended after {trips:,} trips"
        if self._steps() + trips > self._limit:
            self._refuse(f"{unended}, which took over {self._limit:,} steps")
        if (grown := self._scanned_bytes + _bytes(carried) - self._initial_bytes) > self._limit * _HELD_BYTES_PER_STEP:
            self._refuse(f"{unended}, and its values have grown by {grown:,} bytes")

    def _refuse(self, cause: str, target: str = "") -> None:
        raise invalid_argument(
            f"{cause}. To go beyond this limit, give it a trip count of at most {_TRUSTED_TRIPS:,}, "
            f"or raise {_VARIABLE} from {self._limit}{target}"
        )
