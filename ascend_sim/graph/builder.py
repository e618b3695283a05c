"""The builder to which parsers append operators. It launches them when the host needs a value."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np

from ascend_sim import dtypes, ops
from ascend_sim.dtypes import Array, DType
from ascend_sim.errors import SimError, invalid_argument
from ascend_sim.graph import layouts
from ascend_sim.graph.liveness import Liveness
from ascend_sim.graph.node import Node, error_context
from ascend_sim.graph.precision import Retyping, converted_weight
from ascend_sim.graph.values import Edge, Edges, Foreign, Value, uploaded
from ascend_sim.ops.common import host_routines, ub_fusion
from ascend_sim.ops.sequences import TensorSequence
from ascend_sim.profiling.task import Task
from ascend_sim.runtime._storage import Storage
from ascend_sim.runtime.device import Device, allocate
from ascend_sim.runtime.executor import MAX_RANK, Executor, launcher_list
from ascend_sim.runtime.launcher import Launcher
from ascend_sim.runtime.launcher_list import LauncherList
from ascend_sim.runtime.tensor import Tensor, host_view, storage_of

if TYPE_CHECKING:
    from ascend_sim.graph.program import CompiledGraph


class Launch(TypedDict):
    executor: Executor
    name: str


class _OwnedLaunchers(LauncherList):
    """Records the nodes that each launcher belongs to. A Cast or TransData that the converter adds has none."""

    def __init__(self, device: Device, members: tuple[Node, ...]) -> None:
        super().__init__(device, repeatable=True)
        self.members = members
        self.owners: dict[Launcher, tuple[Node, ...]] = {}

    def append(self, launcher: Launcher) -> None:
        super().append(launcher)
        self.owners.setdefault(launcher, self.members)


class _Executor(Executor):
    def __init__(self, device: Device, members: tuple[Node, ...]) -> None:
        super().__init__(device)
        self._list = self.owned = _OwnedLaunchers(device, members)


def launch_with_context(executor: Executor) -> list[Task]:
    launchers = launcher_list(executor)
    launchers.l2_start = "steady"
    try:
        return executor.launch()
    except SimError:
        waiting = executor.launchers[len(launchers.finished_tasks) :]
        with error_context(lambda: f"node {waiting[0].name!r}" if waiting else "the launch"):
            raise


class GraphBuilder:
    """Builds and launches the tasks of one run. `state` holds what nodes keep between runs."""

    computes_values = keeps_declared_types = True

    def __init__(self, program: CompiledGraph, state: dict[Node, Tensor]) -> None:
        self.program, self.state = program, state
        self.device, self.allows_hf32 = program.device, program.allows_hf32
        self.scope: Mapping[str, Edge] = {}
        """The values of the graph being run, by name."""
        self.tasks: list[Task] = []
        self.launched: Executor | None = None
        self.is_replayable = True
        """Whether the run so far is one launch that depends only on the shapes of the inputs."""
        self.weights: set[Storage] = set()
        self.peak_activation_bytes = 0
        self.live_bytes: dict[int, int] = {}
        self.nodes_run = 0
        self._current: list[tuple[Node, Retyping]] = []
        self._executor = _Executor(self.device, ())
        self._held = Liveness()
        self._unlaunched: list[Value] = []

    @property
    def node(self) -> Node:
        return self._current[-1][0]

    @property
    def launch(self) -> Launch:
        """Keywords that make an operator this node's task. Read them last: getting an operand may launch."""
        return {"executor": self._executor, "name": self.node.name}

    def subtask(self, suffix: str) -> Launch:
        """Like `launch`, for an extra task of this node."""
        return {"executor": self._executor, "name": f"{self.node.name}/{suffix}"}

    @contextlib.contextmanager
    def _working_for(self, members: tuple[Node, ...]) -> Iterator[None]:
        before, self._executor.owned.members = self._executor.owned.members, members
        try:
            yield
        finally:
            self._executor.owned.members = before

    @contextlib.contextmanager
    def at(self, node: Node, retyping: Retyping, members: tuple[Node, ...]) -> Iterator[None]:
        """Make `node` the current node. `members` are the model's nodes that it replaces, or just itself."""
        self._current.append((node, retyping))
        self.nodes_run += 1
        try:
            with self._working_for(members), error_context(lambda: f"node {node.name!r} ({node.op_type})"):
                yield
        finally:
            self._current.pop()

    def attempt(self, node: Node, inputs: Edges, run: Callable[[], Edges]) -> Edges:
        """Run a node that is not fused. A subclass overrides this to observe it or to catch its errors."""
        return run()

    def fused(self, members: tuple[Node, ...], node: Node, inputs: Edges, outputs: Edges) -> None:
        """Hook: `node` has run in place of `members`, whose inputs are still in the scope."""

    def count_trip(self, done: int) -> None:
        """Hook: called before each trip of a loop."""

    def hold(self, edges: Iterable[Edge | None]) -> None:
        """Keep values alive across launches. Each hold needs its own release."""
        for edge in edges:
            if isinstance(edge, Value) and not edge.is_constant:
                self._held.hold(edge)
                self._unlaunched.append(edge)

    def release(self, edges: Iterable[Edge | None]) -> None:
        for edge in edges:
            if isinstance(edge, Value) and not edge.is_constant:
                self._held.release(edge)

    def flush(self) -> None:
        executor, unlaunched, self._unlaunched = self._executor, self._unlaunched, []
        if not executor.owned.launchers:
            return
        self._executor = _Executor(self.device, executor.owned.members)
        for value in unlaunched:
            for tensor in value.tensors.values() if value in self._held else ():
                executor.keep(tensor.reshape(tensor.size))  # flat, since only operators limit the rank
        self._fuse(executor)
        executor.owned.owners |= dict.fromkeys(layouts.convert(executor, self.weights), ())
        self._count_memory(executor)
        self.is_replayable &= self.launched is None
        self.launched = executor
        self.tasks += self._perform(executor, executor.owned.owners)

    def _fuse(self, executor: _Executor) -> None:
        owners, kept = executor.owned.owners, self.program.precision.kept
        if self.program.fuses and self.device.chip.family.has_ub_fusion:
            allowed = {launcher for launcher, nodes in owners.items() if nodes and kept.isdisjoint(nodes)}
            for launcher, parts in ub_fusion.fuse(executor, allowed).items():
                owners[launcher] = tuple(dict.fromkeys(node for part in parts for node in owners[part]))
        for launcher in executor.owned.launchers:
            if len(owners[launcher]) > 1:
                launcher.attributes = {**launcher.attributes, "fused": {n.name: n.op_type for n in owners[launcher]}}

    def _count_memory(self, executor: _Executor) -> None:
        held, owned = self._held, executor.owned
        held.recount(self.weights)
        inside = (
            slot for slot, lifetime in owned.lifetimes.items() if slot in held.storages and not lifetime.is_repointed
        )
        others = (each for each in owned.last_use if each not in held.storages and each not in self.weights)
        outside = (
            held.reserved_bytes
            - sum(slot.reserved_bytes for slot in inside)
            + sum(each.reserved_bytes for each in others)
        )
        self.peak_activation_bytes = max(self.peak_activation_bytes, executor.workspace_size + outside)
        changes = [outside] + [0] * len(owned.launchers)
        for slot, lifetime in owned.lifetimes.items():
            if lifetime.first_write is not None and not lifetime.is_repointed:
                changes[lifetime.first_write] += slot.reserved_bytes
                changes[-1 if lifetime.is_kept or lifetime.last_read is None else lifetime.last_read + 1] -= (
                    slot.reserved_bytes
                )
        self.live_bytes.update(enumerate(itertools.accumulate(changes[:-1]), len(self.tasks)))

    def _perform(self, executor: Executor, owners: Mapping[Launcher, tuple[Node, ...]]) -> list[Task]:
        return launch_with_context(executor)

    def _weight(self, value: Value, dtype: DType) -> Tensor:
        if dtype not in value.tensors:
            host = self.read(value)
            value.tensors[dtype] = self.device.tensor(host if dtype is value.dtype else converted_weight(host, dtype))
        return value.tensors[dtype]

    def converted(self, value: Value, dtype: DType, name: str) -> Tensor:
        """Return `value` on the device as `dtype`. Any Cast task that this needs is called `name`."""
        if value.is_constant:
            weight = self._weight(value, dtype)
            self.weights.add(storage_of(weight))
            return weight
        if dtype not in value.tensors:
            if value.host is not None and dtype is value.own_type:
                value.tensors[dtype] = self.device.tensor(value.host)
            else:
                source = self.converted(value, value.own_type, name)
                operand = source.reshape(source.size) if source.ndim > MAX_RANK else source
                with self._working_for(()):
                    cast = ops.cast(operand, dtype, executor=self._executor, name=name)
                value.tensors[dtype] = cast if operand is source else cast.reshape(source.shape)
                self._unlaunched.append(value)
            self._held.note_new_tensor(value)
        return value.tensors[dtype]

    def working_type(self, declared: DType) -> DType:
        """The type that this node uses for `declared` in the precision mode."""
        _, retyping = self._current[-1]
        return retyping.get(declared, declared)

    def tensor(self, value: Value) -> Tensor:
        """`value` on the device, in this node's working type."""
        return self.converted(value, self.working_type(value.dtype), f"{self.node.name}/Cast")

    def tensor_as_is(self, value: Value) -> Tensor:
        """`value` on the device, in the type that it was computed in."""
        return self.converted(value, value.own_type, self.node.name)

    def scalar(self, value: Value) -> float | int | None:
        """The value of a one-element constant, rounded to this node's working type. Otherwise None."""
        if not value.is_constant or value.host is None or value.host.size != 1 or value.dtype.kind == "complex":
            return None
        working = self.working_type(value.dtype)
        held = value.host if working is value.dtype else converted_weight(value.host, working)
        return float(held.item()) if value.dtype.kind == "float" else int(held.item())

    def read(self, value: Value) -> Array:
        """`value` on the host, in the model's type. If only the device has it, this waits for everything so far."""
        self.is_replayable &= value.is_constant
        if value.host is not None:
            return value.host
        return self.fetch([value.tensors[value.own_type]])[0].astype(value.dtype.numpy)

    def settle(self, tensors: list[Tensor]) -> None:
        """Launch the pending operators, keeping `tensors` alive."""
        self.is_replayable = False
        for tensor in tensors:
            self._executor.keep(tensor.reshape(tensor.size))
        self.flush()

    def fetch(self, tensors: list[Tensor]) -> list[Array]:
        """Launch the pending operators and return host views of `tensors`."""
        self.settle(tensors)
        return [host_view(tensor) for tensor in tensors]

    def evaluate(self, node: Node, inputs: Edges, tensors: Mapping[int, Tensor]) -> list[Any]:
        """Evaluate `node` on the host. `tensors` gives the device tensor of each `Value` input, by position."""
        assert node.evaluator is not None
        fetched = dict(zip(tensors, self.fetch(list(tensors.values())), strict=True))

        def on_host(index: int, edge: Edge | None) -> Any:
            if isinstance(edge, Value):
                return fetched[index].astype(edge.dtype.numpy, copy=False)
            if isinstance(edge, TensorSequence):
                return self.fetch(list(edge.tensors))
            return edge.payload if isinstance(edge, Foreign) else None

        return node.evaluator([on_host(index, edge) for index, edge in enumerate(inputs)])

    def result(self, payload: object, dtype: DType | None = None) -> Edge:
        """Upload a result of `evaluate`, if the device can hold it. Floats are rounded to `dtype`, if given."""
        if dtype is None or not isinstance(payload, np.ndarray):
            return uploaded(self.device, payload)
        tensor = allocate(self.device, payload.shape, dtype)
        host_routines.store(tensor, payload.astype(np.float32, copy=False))
        return Value.on_device(tensor, dtypes.of(payload.dtype))

    def integers(self, value: Value, what: str) -> Array:
        if value.dtype.kind not in ("int", "uint"):
            raise invalid_argument(f"its {what} must be integers, not {value.dtype}")
        return self.read(value)

    def listed(self, value: Value, what: str) -> list[int]:
        if len(value.shape) > 1:
            raise invalid_argument(f"its {what} must be a list, not a tensor of the shape {list(value.shape)}")
        listed: list[int] = self.integers(value, what).reshape(-1).tolist()
        return listed

    def remember(self, tensor: Tensor) -> None:
        """Make `tensor` this node's state, if the run succeeds."""
        self.is_replayable = False
        self.state[self.node] = self._executor.keep(tensor)
