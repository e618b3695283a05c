"""A pass over a model that makes its tasks but runs none, for `check` and `estimate`.

Where a node's shapes depend on data, it and what follows are placed by their types alone.
"""

from __future__ import annotations

import contextlib
import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import TypeProto, helper

from ascend_sim.dtypes import Array, DType
from ascend_sim.errors import SimError, invalid_argument
from ascend_sim.graph import dimensions, fallback, feeds, protos, values, walk
from ascend_sim.graph.builder import GraphBuilder
from ascend_sim.graph.node import Graph, Node
from ascend_sim.graph.program import CompiledGraph
from ascend_sim.graph.protos import Port
from ascend_sim.graph.registry import Role
from ascend_sim.graph.values import Edge, Edges, Foreign, NeedsData, Unknown, Value
from ascend_sim.ops.casts.operator import place_cast
from ascend_sim.ops.common.placement import Placement
from ascend_sim.ops.sequences import TensorSequence
from ascend_sim.profiling.profile import Profile
from ascend_sim.profiling.reporting.terminal import counted
from ascend_sim.profiling.task import Task
from ascend_sim.runtime._storage import Slot
from ascend_sim.runtime.executor import Executor, launcher_list
from ascend_sim.runtime.launcher import Launcher
from ascend_sim.runtime.tensor import Shape, Tensor, as_shape

_MAX_TRIPS, _MAX_TRIPS_IN_ALL = 1000, 10_000
_MAX_NAMED = 5
_MAX_ELEMENTS_TO_INFER_FROM = 1024


class Outcome(NamedTuple):
    """The result of the dry run's first visit to a node."""

    dtype: DType | None
    """The working type of its main input."""
    is_folded: bool = False
    placement: Placement | None = None
    """The placement by types alone, if the node needs a task but none could be built."""
    error: SimError | None = None
    """Why no task could be built. None if an input was already unknown."""
    cast: tuple[DType, DType] | None = None
    """The source and destination of a Cast that was placed by types alone."""

    @property
    def is_failure(self) -> bool:
        """Whether a run would fail here."""
        return self.error is not None and not isinstance(self.error, NeedsData)


def _type_proto(edge: Edge | None) -> TypeProto | None:
    if not isinstance(edge, Value | Unknown | TensorSequence) or edge.dtype is None:
        return None
    shape = edge.shape if isinstance(edge, Value) else None
    tensor = helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(edge.dtype.numpy), shape)
    return helper.make_sequence_type_proto(tensor) if isinstance(edge, TensorSequence) else tensor


def _inferred(node: Node, inputs: Edges) -> list[Port | None]:
    def data(edge: Edge | None) -> Array | None:
        is_small = isinstance(edge, Value) and math.prod(edge.shape) <= _MAX_ELEMENTS_TO_INFER_FROM
        return edge.host if isinstance(edge, Value) and is_small else None

    if node.evaluator is None:
        return [None] * len(node.outputs)
    types = node.evaluator.infer(list(map(_type_proto, inputs)), list(map(data, inputs)))
    return [None if t is None else protos.port(helper.make_value_info("", t), must_be_typed=False) for t in types]


def _cast_pair(node: Node, source: Edge | None, outputs: Edges) -> tuple[DType, DType] | None:
    if node.op_type not in ("Cast", "CastLike") or node.role is not Role.CHOOSES_TYPE:
        return None
    result = outputs[0]
    if not (
        isinstance(source, Value | Unknown) and source.own_type and isinstance(result, Unknown) and result.own_type
    ):
        return None
    return source.own_type, source.own_type if result.dtype is source.dtype else result.own_type


class DryRun(GraphBuilder):
    computes_values = False

    def __init__(self, program: CompiledGraph, *, is_thorough: bool) -> None:
        """A thorough dry run also visits the bodies that a run would skip, and continues after an error."""
        super().__init__(program, {})
        self.outcomes: dict[Node, Outcome] = {}
        self.tasks_of: dict[Node, list[Task]] = defaultdict(list)
        self.executors: list[Executor] = []
        """The executors that a run would launch."""
        self._is_thorough, self._trips = is_thorough, 0
        self._stand_ins: dict[tuple[Value, DType], Tensor] = {}

    def stand_in(self, shape: Shape, dtype: DType) -> Tensor:
        """A tensor with no memory."""
        return Tensor(self.device, Slot(dtype.nbytes(math.prod(shape))), dtype, shape)

    def _weight(self, value: Value, dtype: DType) -> Tensor:
        return self._stand_ins.setdefault((value, dtype), self.stand_in(value.shape, dtype))

    def _perform(self, executor: Executor, owners: Mapping[Launcher, tuple[Node, ...]]) -> list[Task]:
        tasks = launcher_list(executor).timed_tasks("steady")
        self.executors.append(executor)
        for launcher, task in zip(executor.launchers, tasks, strict=True):
            for node in owners[launcher]:
                self.tasks_of[node].append(task)
        return tasks

    def count_trip(self, done: int) -> None:
        self._trips += 1
        if done >= _MAX_TRIPS or (done and self._trips > _MAX_TRIPS_IN_ALL):
            raise NeedsData(f"it is followed for only {counted(done, 'trip')}")

    def fetch(self, tensors: list[Tensor]) -> list[Array]:
        if self.node.is_user_defined:
            raise NeedsData("it runs a registered kernel")
        raise NeedsData("what it does depends on the values of its inputs")

    def evaluate(self, node: Node, inputs: Edges, tensors: Mapping[int, Tensor]) -> list[Any]:
        results: list[Any] = []
        for name, port in zip(node.outputs, _inferred(node, inputs), strict=True):
            shape = None if port is None else port.fixed_shape
            if name and (port is None or port.element is None or shape is None):
                raise NeedsData("the shape of its result depends on data")
            results.append(
                np.broadcast_to(np.zeros((), port.element), as_shape(shape or ())) if name and port else None
            )
        self.settle(list(tensors.values()))  # as a run does, so that the tasks fuse alike
        return results

    def result(self, payload: object, dtype: DType | None = None) -> Edge:
        declared = values.chip_type(payload)
        if declared is None or not isinstance(payload, np.ndarray):
            return Foreign(payload)
        return Value.on_device(self.stand_in(as_shape(payload.shape), dtype or declared), declared)

    def _note(self, node: Node, inputs: Edges, outputs: Edges, **facts: Any) -> None:
        declared = fallback.main_dtype(node, inputs, outputs)
        working = declared and self.program.precision.retyping(node, inputs).get(declared, declared)
        self.outcomes.setdefault(node, Outcome(working, **facts))

    def fused(self, members: tuple[Node, ...], node: Node, inputs: Edges, outputs: Edges) -> None:
        self._note(node, inputs, outputs)
        outcome = self.outcomes.pop(node)
        for member in members:
            self.outcomes.setdefault(member, outcome)

    def attempt(self, node: Node, inputs: Edges, run: Callable[[], Edges]) -> Edges:
        has_unknown = any(isinstance(edge, Unknown) for edge in inputs)
        is_known = node.parser is not None and node.parser.takes(inputs) if has_unknown else node.can_run
        error = None
        try:
            if is_known:
                outputs = run()
                self._note(node, inputs, outputs, is_folded=all(map(values.is_constant, outputs)) and not node.bodies)
                self._visit_skipped_bodies(node)
                return outputs
        except SimError as caught:
            if not (self._is_thorough or isinstance(caught, NeedsData)):
                raise
            error = caught
        return self._by_types(node, inputs, error)

    def _visit_bodies(self, node: Node) -> None:
        for body in node.bodies if self._is_thorough else ():
            if not all(inner in self.outcomes for inner in body.nodes):
                self.release(walk.run_graph(self, body, _unknown_inputs(body)))

    def _visit_skipped_bodies(self, node: Node) -> None:
        """Ignore errors in skipped bodies: a branch is often skipped because it cannot take these shapes."""
        skipped = [inner for body in node.bodies for inner in body.all_nodes() if inner not in self.outcomes]
        self._visit_bodies(node)
        for inner in self.outcomes.keys() & skipped:
            self.outcomes[inner] = self.outcomes[inner]._replace(error=None)

    def _by_types(self, node: Node, inputs: Edges, error: SimError | None) -> Edges:
        ports: Sequence[Port | None] = [None] * len(node.outputs)
        with contextlib.suppress(SimError):
            ports = node.bodies[0].outputs[-len(node.outputs) :] if node.bodies else _inferred(node, inputs)
        first = next((edge.dtype for edge in inputs if isinstance(edge, Value | Unknown) and not node.bodies), None)
        declared = [(port and port.dtype) or first for port in ports] + [None] * (len(node.outputs) - len(ports))
        retyping = self.program.precision.retyping(node, inputs)
        outputs: Edges = [Unknown(dtype, dtype and retyping.get(dtype, dtype)) for dtype in declared]
        source, placement = inputs[0] if inputs else None, None
        cast = _cast_pair(node, source, outputs)
        is_free = node.role is Role.FREE or (cast is not None and cast[0] is cast[1])
        if is_free and isinstance(source, Value | Unknown):
            outputs[0] = Unknown(declared[0], source.own_type)
        elif cast is not None:
            placement = place_cast(self.device.chip.family, *cast)
        elif node.role in (Role.COMPUTES, Role.CHOOSES_TYPE) and node.can_run:
            with self.at(node, retyping, (node,)):
                placement = fallback.placement_of(self, node, inputs, outputs)
        self._note(node, inputs, outputs, placement=placement, error=error, cast=cast)
        self._visit_bodies(node)
        return outputs

    @property
    def untimed(self) -> list[Node]:
        return [node for node, outcome in self.outcomes.items() if outcome.placement or outcome.error]

    @property
    def profile(self) -> Profile:
        profile = self.program.profile(self)
        if untimed := self.untimed:
            causes = [str(error) for node in untimed if (error := self.outcomes[node].error)]
            more = [f"and {len(causes) - _MAX_NAMED:,} more"] * (len(causes) > _MAX_NAMED)
            because = f", because of {'; '.join(causes[:_MAX_NAMED] + more)}" if causes else ""
            profile.notes.append(f"the time and memory leave out {counted(len(untimed), 'node')}{because}")
        return profile


def _unknown_inputs(graph: Graph) -> dict[str, Edge]:
    return {port.description.name: Unknown(port.dtype, port.dtype) for port in graph.inputs}


def open_inputs(graph: Graph) -> dimensions.Declared:
    """The tensor inputs whose shapes the model does not fix."""
    return {
        port.description.name: port.description.shape
        for port in graph.inputs
        if port.dtype is not None and not (port.is_sequence or port.is_optional) and port.fixed_shape is None
    }


def dry_run_model(program: CompiledGraph, shapes: Mapping[str, Sequence[int]], *, is_thorough: bool = False) -> DryRun:
    """Dry-run the model. Unless `is_thorough`, `shapes` must determine the shape of every open input."""
    graph, g = program.model.graph, DryRun(program, is_thorough=is_thorough)
    if not isinstance(shapes, Mapping):
        raise invalid_argument(f"the input shapes are a dict of shapes by input name, not a {type(shapes).__name__}")
    declared, shapes = open_inputs(graph), {name: as_shape(shape) for name, shape in shapes.items()}
    needed = set() if is_thorough else set(dimensions.still_needed(declared, shapes))
    feeds.check_names(graph.inputs, shapes, [port for port in graph.inputs if port.description.name in needed])
    shapes = dimensions.completed(declared, shapes)
    given = _unknown_inputs(graph)
    for port in graph.inputs:
        name = port.description.name
        shape = shapes.get(name, port.fixed_shape)
        if shape is not None and port.element is not None and not port.is_sequence:
            feeds.check_shape(port, shape)
            given[name] = g.result(np.broadcast_to(np.zeros((), port.element), as_shape(shape)))
    walk.run_model(g, given)
    return g
