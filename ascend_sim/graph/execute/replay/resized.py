"""Plans a run on new shapes from the run before it, as when a decoder's cache has grown by a token.

Only the nodes whose inputs have changed are lowered again. The others keep their tasks and tensors.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from ascend_sim.dtypes import dtype_of
from ascend_sim.graph import collector
from ascend_sim.graph.compiler import CompiledGraph, Compiler
from ascend_sim.graph.execute import host_data
from ascend_sim.graph.execute.overflow import Watch, WatchedLowering
from ascend_sim.graph.execute.overflow.steps import Step
from ascend_sim.graph.ir import Constant, Graph, Node, Value
from ascend_sim.graph.ir.inference import Mispredicted
from ascend_sim.graph.onnx.builder import Data
from ascend_sim.graph.resizing import NotResizable, ResizableGraph
from ascend_sim.runtime._storage import Storage
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.launcher import Launcher
from ascend_sim.runtime.tensor import Shape, Tensor, storage_of

_T = TypeVar("_T")
_MIN_RUNS = 2  # a model with one or two sets of shapes gains nothing
_MAX_FAILURES = 3  # in a row
_OBJECTS_PER_NODE = 8  # that a run makes. The next frees them, so they should not reach Python's oldest generation


class _Lowered(NamedTuple):
    """What a node has added to a run."""

    step: Step
    launchers: list[Launcher]
    allocated: list[Tensor]
    weights: list[Storage]
    watched: dict[Value, Constant]


class _Memo:
    """The results of the task passes' functions, for this run and the last. Their first argument is the key."""

    def __init__(self, earlier: dict[Hashable, Any]) -> None:
        self._earlier, self.made = earlier, dict[Hashable, Any]()

    def call(self, function: Callable[..., Any], first: Hashable, *others: object) -> Any:
        key = function, first
        self.made[key] = found = self._earlier[key] if key in self._earlier else function(first, *others)
        return found


def _is_same(old: Data | None, new: Data | None) -> bool:
    if not (isinstance(old, Tensor) and isinstance(new, Tensor) and storage_of(old) is storage_of(new)):
        return False
    return (old.shape, old.strides, old.offset, dtype_of(old)) == (new.shape, new.strides, new.offset, dtype_of(new))


def _live_across_bodies(steps: list[tuple[Node, list[Value]]]) -> Iterator[tuple[Node, list[Value]]]:
    """Yield each node that has bodies, with the results that are still needed when it starts."""
    live: set[Value] = set()
    for node, dead in steps:
        if node.bodies:
            yield node, list(live)
        live.update(filter(None, node.outputs))
        live.difference_update(dead)


class _Relowering(WatchedLowering):
    """The lowerings of one resizable graph, each of which takes over from the last."""

    def __init__(self, compiled: CompiledGraph, device: Device) -> None:
        super().__init__(compiled, device, {})
        self._memo = _Memo({})
        self._earlier, self._lowered = dict[Node, _Lowered](), dict[Node, _Lowered]()
        self._changed: set[Value] = set()
        """The values whose tensors are not those of the last run."""
        self._weights: list[Storage] = []
        self._live = {node: live for steps in compiled.steps.values() for node, live in _live_across_bodies(steps)}

    def _weight(self, constant: Constant) -> Any:
        if isinstance(found := super()._weight(constant), Tensor):
            self._weights.append(storage_of(found))
        return found

    def wait(self, needed: Sequence[Data | None]) -> None:
        raise NotResizable

    def _feed(self, value: Value, array: Any) -> Data:
        old = self._data.get(value)
        if isinstance(old, Tensor) and isinstance(slot := storage_of(old), host_data.HostSlot):
            slot.source = slot.home = None
            if old.shape == array.shape:
                slot.source = Constant.of(array)
                return old
        self._changed.add(value)
        self._data[value] = host_data.from_host(self.device, array, is_fed=True)
        return self._data[value]

    def _lower_again(self, node: Node, before: _Lowered | None) -> None:
        queue, steered, self._weights = self.queue, len(self.steering), []
        queue.recycle(allocated := before.allocated if before else [])
        inputs = [value and self.data_of(value) for value in node.inputs]
        queue.hold(live := [self._data.get(value) for value in self._live.get(node, ())])
        results = self.lower(node, inputs)
        queue.release(live)
        is_plain = all(data is None or isinstance(data, Tensor) for data in (*inputs, *results))
        if is_plain and not node.bodies and len(self.steering) == steered:
            constants = self.watch.constants
            watched = {v: constants[v] for v in (*node.inputs, *node.outputs) if v and v in constants}
            step = Step(node, inputs, results)
            self._lowered[node] = _Lowered(step, queue.claimed, allocated, self._weights, watched)
        for value, data in zip(node.outputs, results, strict=False):
            if value and data is not None and not _is_same(self._data.get(value), data):
                self._data[value] = data
                self._changed.add(value)

    def finish(self, graph: Graph, position: int) -> list[Data]:
        queue = self.queue
        for node, _ in self.compiled.steps[graph][position:]:
            if (done := self._earlier.pop(node, None)) and self._changed.isdisjoint(node.inputs):
                self._lowered[node], queue.step = done, done.step
                queue.appended += done.launchers
                queue.weights.update(done.weights)
                self.watch.constants |= done.watched
                queue.claim(node, done.step.results)
            else:
                self._lower_again(node, done)
        self._weights = []
        queue.hold(outputs := list(map(self.data_of, graph.outputs)))
        queue.close_region()
        return outputs

    def _start(self) -> None:
        """Begin a new list of tasks."""
        if self.queue.segment:
            self.queue.segment.release()
        self._small_constants = {
            key: constant
            for key, constant in self._small_constants.items()
            if storage_of(constant.tensors[self.device]) in self.queue.weights
        }
        self._earlier, self._lowered, self.steering = self._lowered, {}, []
        self.watch, self._memo = Watch(self.device), _Memo(self._memo.made)
        self.queue = self.make_queue()
        self.queue.tasks.call = self._memo.call

    def plan(self, arrays: Iterable[Any], changed: set[Value]) -> tuple[list[Data], list[Data]]:
        """Queue the tasks of a run, where the `changed` values have new constants. Return its inputs and outputs."""
        self._start()
        graph, self._changed = self.compiled.graph, changed
        self.queue.hold(inputs := list(map(self._feed, graph.inputs, arrays)))
        outputs = self.finish(graph, 0)
        if not self.is_replayable:
            raise NotResizable
        return inputs, outputs


class _State(NamedTuple):
    graph: ResizableGraph
    lowering: _Relowering
    generation: int


class Resizer:
    """Gives the same tasks and values as a compilation for each set of shapes, or else declines."""

    def __init__(self, compiler: Compiler) -> None:
        self._compiler, self._runs, self._failures = compiler, 0, 0
        self._shapes: Mapping[str, Shape] = {}
        self._state: _State | None = None
        operators = {node.operator for node in compiler.model.graph.all_nodes()}
        self._is_pure = not any(each.is_user_defined or (each.parser and each.parser.has_state) for each in operators)

    def forget(self) -> None:
        self._state = None

    def note(self, shapes: Mapping[str, Shape]) -> None:
        """Note a run that needed no data from the device."""
        self._runs, self._shapes = self._runs + 1, shapes

    def run(
        self, given: Mapping[str, Any], shapes: Mapping[str, Shape],
        launch: Callable[[WatchedLowering, list[Data], list[Data]], _T],
    ) -> _T | None:  # fmt: skip
        """Plan a run, and `launch` it. The plan of the last call is then of no more use."""
        if not self._is_pure or self._runs < _MIN_RUNS or self._failures >= _MAX_FAILURES or len(shapes) < len(given):
            return None
        compiler, state, self._state = self._compiler, self._state, None

        def attempt() -> _T:
            is_fresh = state is not None and state.generation == compiler.generation
            graph = state.graph if state and is_fresh else ResizableGraph(compiler, self._shapes)
            compiled, changed = graph.resize(shapes)
            g = state.lowering if state and state.lowering.compiled is compiled else None
            g = g or _Relowering(compiled, compiler.device)
            inputs, outputs = g.plan(given.values(), changed)
            result = launch(g, inputs, outputs)
            self._state, self._failures = _State(graph, g, compiler.generation), 0
            return result

        try:
            return collector.paced(compiler.size, attempt, _OBJECTS_PER_NODE * compiler.size)
        except Mispredicted:
            compiler.forget()
        except NotResizable:
            self._failures += 1
        return None
