"""A run that makes a model's tasks but computes no value, for `check` and `estimate`.

Where a node's shapes depend on data, it and what follows are placed by their types alone.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from ascend_sim.errors import SimError, invalid_argument
from ascend_sim.graph import batch_axis
from ascend_sim.graph.compiler import CompiledGraph, Compiler
from ascend_sim.graph.execute import feeds, host_data, result_types
from ascend_sim.graph.execute.lowering import Lowering
from ascend_sim.graph.execute.schedule import Schedule
from ascend_sim.graph.ir import Constant, Graph, Node, Role, Value, inference
from ascend_sim.graph.ir.constants import NeedsData
from ascend_sim.graph.onnx import dimensions
from ascend_sim.graph.onnx.builder import Data, Foreign, Unknown
from ascend_sim.graph.onnx.importer import Model
from ascend_sim.graph.onnx.protos import Port
from ascend_sim.graph.onnx.weights import Weights
from ascend_sim.ops.common.placement import NotModelled
from ascend_sim.profiling.profile import Profile
from ascend_sim.profiling.reporting.terminal import counted
from ascend_sim.profiling.task import Task
from ascend_sim.runtime._storage import Slot
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.tensor import Tensor, as_shape

_MAX_TRIPS, _MAX_TRIPS_IN_ALL = 1000, 10_000
_MAX_NAMED = 5


class DryRun(Lowering):
    computes_values = False
    timed: Schedule
    profile: Profile

    def __init__(self, compiled: CompiledGraph, device: Device, *, goes_on: bool, visits_all: bool) -> None:
        """`goes_on` continues after an error. `visits_all` adds the tasks of the bodies that a run might skip."""
        super().__init__(compiled, device, {})
        self.visited: dict[Node, SimError | None] = {}
        """The nodes that were reached, each with the error of its first visit."""
        self.unplanned: dict[Node, None] = {}
        """Those for which no task could be built."""
        self.has_extra_tasks = False
        self._goes_on, self._visits_all, self._trips = goes_on, visits_all, 0

    def _stand_in(self, value: Value) -> Data:
        """Data with no memory, if the value's shape is known."""
        if (shape := value.type.static_shape) is None or value.type.element is None:
            return Unknown()
        if value.dtype is None:
            return Foreign(np.broadcast_to(np.zeros((), value.type.element), as_shape(shape)))
        return Tensor(self.device, Slot(value.dtype.nbytes(math.prod(as_shape(shape)))), value.dtype, shape)

    def _weight(self, constant: Constant) -> Tensor | Foreign:
        if constant.type.dtype is None and constant.is_on_disk:
            return Foreign(np.broadcast_to(np.zeros((), constant.type.element), constant.shape))
        return super()._weight(constant)

    def _dispatch(self, node: Node, inputs: Sequence[Data | None]) -> list[Data | None]:
        if node.role is Role.FREE and inference.lacks_sizes(node) and isinstance(x := inputs[0], Tensor):
            shape = node.result.type.static_shape
            if shape is not None and math.prod(shape) == x.size:  # the model declares it
                return [x.reshape(shape)]
        return super()._dispatch(node, inputs)

    def count_trip(self, done: int) -> None:
        self._trips += 1
        if done >= _MAX_TRIPS or (done and self._trips > _MAX_TRIPS_IN_ALL):
            raise NeedsData(f"it is followed for only {counted(done, 'trip')}")

    def wait(self, needed: Sequence[Data | None]) -> None:
        parser = self.node.operator.parser
        if self.node.operator.is_user_defined and not (parser and parser.infer_from_values):
            raise NeedsData("it runs a registered kernel")
        raise NeedsData("what it does depends on the values of its inputs")

    def lower(self, node: Node, inputs: Sequence[Data | None]) -> list[Data | None]:
        is_known = node.role is Role.CONTROL_FLOW or not any(isinstance(data, Unknown) for data in inputs)
        if node.is_on_host:  # it needs values, which a stand-in lacks
            is_known &= all(host_data.host_slot(data) for data in inputs if isinstance(data, Tensor))
        try:
            if not node.operator.can_run:
                raise NotModelled(f"node {node.name!r} ({node.op_type}): the simulator cannot run it")
            results = super().lower(node, inputs) if is_known else None
            self.visited.setdefault(node, None)
        except SimError as error:
            if not (self._goes_on or isinstance(error, NeedsData | NotModelled)):
                raise
            results = None
            self.visited.setdefault(node, error)
        for body in node.bodies.values() if self._visits_all else ():
            self._visit(body, is_skipped=results is not None)
        if results is not None:
            return results
        self.unplanned[node] = None
        return [value and self._stand_in(value) for value in node.outputs]

    def _visit(self, body: Graph, *, is_skipped: bool) -> None:
        """Visit a body that has not run. A skipped one often cannot take these shapes, so its errors do not count."""
        if unseen := [node for node in body.all_nodes() if node not in self.visited]:
            self.has_extra_tasks = True
            self.queue.release(self.call(body, list(map(self._stand_in, body.inputs))))
            self.visited.update(dict.fromkeys(unseen if is_skipped else ()))

    @property
    def failures(self) -> dict[Node, SimError]:
        """The nodes at which a run would fail."""
        return {node: e for node, e in self.visited.items() if e and not isinstance(e, NeedsData | NotModelled)}

    @property
    def untimed(self) -> list[Node]:
        """The model's nodes that need a task, but have none."""
        needy = (n for n in self.unplanned if n.placement or self.visited[n])
        return [origin for node in needy for origin in node.origins]

    def tasks_by_origin(self) -> dict[Node | None, list[Task]]:
        """The tasks of each of the model's nodes. Those that the converter adds are under None."""
        found: dict[Node | None, list[Task]] = defaultdict(list)
        tasks = self.timed.tasks
        for launcher, task in zip(tasks.launchers, self.profile.tasks, strict=True):
            origins: list[Node | None] = [each for node in tasks.nodes.get(launcher, ()) for each in node.origins]
            for origin in origins or [None]:
                found[origin].append(task)
        return dict(found)

    def _notes(self, weights: Weights) -> list[str]:
        notes = [*self.compiled.notes, *filter(None, [weights.note])]
        if not (untimed := self.untimed):
            return notes
        first: dict[tuple[str, str], str] = {}  # one node stands for all that have the same cause
        for node in self.unplanned:
            if error := self.visited[node]:
                cause = "" if inference.lacks_sizes(node) else str(error).replace(repr(node.name), "")
                first.setdefault((node.op_type, cause), str(error))
        causes = list(first.values())
        more = [f"and {len(causes) - _MAX_NAMED:,} more"] * (len(causes) > _MAX_NAMED)
        because = f", because of {'; '.join(causes[:_MAX_NAMED] + more)}" if causes else ""
        return [*notes, f"the time and memory leave out {counted(len(untimed), 'node')}{because}"]

    def run(self, model: Model) -> DryRun:
        graph = self.compiled.graph
        inputs = list(map(self._stand_in, graph.inputs))
        outputs = self.call(graph, inputs)
        for port, data in zip(model.outputs, outputs, strict=True) if not self.unplanned else ():
            result_types.check_output(port, data)
        self.timed = self.scheduler(inputs, outputs)()
        self.profile = self.timed.profile(self._notes(model.weights))
        return self


def open_inputs(inputs: list[Port]) -> dimensions.Declared:
    """The tensor inputs whose shapes the model does not fix."""
    return {
        port.description.name: port.description.shape
        for port in inputs
        if port.dtype is not None and not (port.is_sequence or port.is_optional) and port.fixed_shape is None
    }


def dry_run(compiler: Compiler, shapes: Mapping[str, Sequence[int]], *, is_thorough: bool = False) -> DryRun:
    """Dry-run the model. Unless `is_thorough`, `shapes` must determine the shape of every open input."""
    if not isinstance(shapes, Mapping):
        raise invalid_argument(f"the input shapes are a dict of shapes by input name, not a {type(shapes).__name__}")
    ports = compiler.model.inputs
    declared, given = open_inputs(ports), {name: as_shape(shape) for name, shape in shapes.items()}
    needed = set() if is_thorough else set(dimensions.still_needed(declared, given))
    feeds.check_names(ports, given, [port for port in ports if port.description.name in needed])
    given = dimensions.completed(declared, given)
    for port in ports:
        if port.description.name in given:
            feeds.check_shape(port, given[port.description.name])

    def attempt(compiled: CompiledGraph) -> DryRun:
        g = DryRun(compiled, compiler.device, goes_on=is_thorough, visits_all=is_thorough)
        batch_axis.describe_inputs(g.run(compiler.model).profile, compiler.model, given)
        return g

    return (compiler.with_target(keeps_skipped=True) if is_thorough else compiler).using(given, attempt, is_dry=True)


def without_extra_tasks(g: DryRun, compiler: Compiler) -> DryRun:
    """The plan that `estimate` would make, from a thorough one."""
    if not g.has_extra_tasks:
        return g
    plain = DryRun(g.compiled, g.device, goes_on=True, visits_all=False).run(compiler.model)
    batch_axis.describe_inputs(plain.profile, compiler.model, g.profile.input_shapes)
    return plain
