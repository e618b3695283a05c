"""Runs a model, and keeps what it compiled and planned for the last few input shapes."""

from __future__ import annotations

import functools
import gc
import warnings
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ascend_sim.errors import OverflowWarning, SimError, Status
from ascend_sim.graph import batch_axis, collector
from ascend_sim.graph.compiler import CompiledGraph, Compiler
from ascend_sim.graph.execute import feeds, host_data, result_types
from ascend_sim.graph.execute.dry_run import dry_run
from ascend_sim.graph.execute.launching import Segment
from ascend_sim.graph.execute.lowering import MAX_STEERING_ELEMENTS, Lowering
from ascend_sim.graph.execute.overflow import Watch, WatchedLowering
from ascend_sim.graph.execute.replay.head import Head
from ascend_sim.graph.execute.replay.resized import Resizer
from ascend_sim.graph.onnx.builder import Data
from ascend_sim.host import fork, memory
from ascend_sim.profiling.profile import Profile, with_tasks
from ascend_sim.runtime.context import context_of
from ascend_sim.runtime.tensor import Shape, Tensor, storage_of

PLANS_KEPT = 8  # each holds on to its inputs and outputs


class LazyProfile:
    """A profile that is made when it is first read. Timing takes a third as long as planning, and many never ask."""

    def __init__(self, make: Callable[[], Profile]) -> None:
        self._profile: Profile | Callable[[], Profile] = make

    def get(self) -> Profile:
        if not isinstance(profile := self._profile, Profile):
            self._profile = profile = profile()
        return profile


_Outcome: TypeAlias = tuple[list[Any], LazyProfile, dict[int, Tensor], str | None]
"""The outputs, the profile, the nodes' new state and the warning."""


class Run(NamedTuple):
    """A finished run."""

    lowering: Lowering
    inputs: list[Data]
    last_segment: Segment
    outputs: list[Data]
    profile: LazyProfile
    head: Head | None = None


def _shapes(given: Mapping[str, Any]) -> dict[str, Shape]:
    return {name: value.shape for name, value in given.items() if isinstance(value, np.ndarray)}


def _launch(compiler: Compiler, shapes: dict[str, Shape], g: Lowering, inputs: list[Data], outputs: list[Data]) -> Run:
    """Run the last tasks of a lowering."""
    model, scheduler, notes = compiler.model, g.scheduler(inputs, outputs), g.compiled.notes
    for port, data in zip(model.outputs, outputs, strict=True) if not g.compiled.target.widens else ():
        result_types.check_output(port, data)

    def timed() -> Profile:
        batch_axis.describe_inputs(profile := scheduler().profile(notes), model, shapes)
        return profile

    segment = g.queue.last_segment()
    segment.run()
    return Run(g, inputs, segment, outputs, LazyProfile(lambda: collector.paced(compiler.size, timed)))


def run_once(
    compiler: Compiler, given: Mapping[str, Any], start: Callable[[CompiledGraph], Lowering], head: Head | None = None
) -> Run:
    """Run the model on checked feeds, with the lowering that `start` makes, or from an earlier run's `head`."""

    def attempt(compiled: CompiledGraph) -> Run:
        heads = [head if head and head.compiled is compiled else None]
        if heads[0]:
            (g, outputs), inputs = heads[0].run(given.values()), heads[0].inputs
        else:
            g, inputs = start(compiled), feeds.as_data(compiler.device, compiler.model.inputs, given)
            g.after_head = lambda segment: heads.append(Head.of(g, inputs, segment))
            g.queue.hold(inputs)
            outputs = g.call(compiled.graph, inputs)
            g.after_head = None
        return _launch(compiler, shapes, g, inputs, outputs)._replace(head=heads[-1])

    return compiler.using(shapes := _shapes(given), attempt)


class _Replay(NamedTuple):
    """A run that needed no data, so that its tasks hold for any inputs of the same shapes."""

    inputs: list[Tensor]
    segment: Segment
    outputs: list[Data]
    profile: LazyProfile
    watch: Watch

    @classmethod
    def of(cls, run: Run, watch: Watch) -> _Replay | None:
        inputs = [data for data in run.inputs if isinstance(data, Tensor)]
        if not run.lowering.is_replayable or len(inputs) < len(run.inputs):
            return None
        for tensor in inputs:
            if slot := host_data.host_slot(tensor):
                slot.upload(tensor.device)
                slot.source = None  # the caller's own array
        return cls(inputs, run.last_segment, run.outputs, run.profile, watch)

    def run(self, given: Mapping[str, Any]) -> None:
        for tensor, array in zip(self.inputs, given.values(), strict=True):
            tensor.copy_from(array)
        self.watch.start()
        self.segment.run()


def _own_copy(shared: LazyProfile, warning: str | None) -> Profile:
    profile = with_tasks(shared.get(), list(shared.get().tasks))
    profile.notes += filter(None, [warning])
    return profile


def _warn(message: str) -> None:
    warnings.warn(message, OverflowWarning, stacklevel=4)  # the caller of `InferenceSession.run`


class State:
    """What a model's nodes keep between runs, by each one's position among those that do. Its gears share it."""

    def __init__(self) -> None:
        self.lock = fork.Lock()
        self.tensors: dict[int, Tensor] = {}
        self.caches: list[Callable[[], None]] = []
        """Functions that drop what each gear keeps only for speed."""
        self.profile: LazyProfile | None = None
        """The last run's, which has its tensors until it is made."""

    def make_room(self) -> None:
        if self.profile:
            self.profile.get()
        for drop in self.caches:
            drop()
        gc.collect()

    def reset(self) -> None:
        with self.lock:
            self.tensors = {}


class Runner:
    """Its runs take turns. One that fails leaves the state as it was."""

    def __init__(self, compiler: Compiler, state: State | None = None) -> None:
        self._compiler, self._state = compiler, state or State()
        self._plans: OrderedDict[Hashable, _Replay | Head | None] = OrderedDict()
        """None stands for a plan that the resizer has made the next one from."""
        self._steering: dict[str, None] = {}
        """The inputs whose values a plan has depended on."""
        self._resizer = Resizer(compiler)
        self._resized: Hashable = None
        """The key of its last plan."""
        self._state.caches += self._plans.clear, self._resizer.forget, compiler.forget
        nodes = compiler.model.graph.all_nodes()
        self._stateful = [node for node in nodes if node.operator.parser and node.operator.parser.has_state]

    def run(self, input_feed: Mapping[str, Any], warn: Callable[[str], None] = _warn) -> tuple[list[Any], LazyProfile]:
        """The outputs and the profile. If the run leaves float16's range, the note about that also goes to `warn`."""
        given = feeds.checked(self._compiler.model.inputs, input_feed)
        with self._state.lock:
            self._compiler.model.weights.require()
            results, shared, state, warning = self._run_with_room(given)
            if warning:
                warn(warning)  # before the state changes, since a filter may make it an error
            self._state.tensors, self._state.profile = state, shared
            if (context := context_of(self._compiler.device)).is_profiled:
                context.add_to_profiles(shared.get().tasks)
        return results, LazyProfile(functools.partial(_own_copy, shared, warning))

    def estimate(self, shapes: Mapping[str, Sequence[int]]) -> Profile:
        """It takes its turn too, since it shares the folded constants."""
        with self._state.lock:
            return dry_run(self._compiler, shapes).profile

    def _key(self, given: Mapping[str, Any]) -> Hashable:
        """What a plan depends on."""
        shapes = [value.shape if isinstance(value, np.ndarray) else None for value in given.values()]
        arrays = [given[name] for name in self._steering if isinstance(given[name], np.ndarray)]
        return *shapes, *[array.tobytes() for array in arrays if array.size <= MAX_STEERING_ELEMENTS]

    def _plan_and_run(self, given: Mapping[str, Any], head: Head | None) -> Run:
        compiler, shapes, run = self._compiler, _shapes(given), None
        if self._key(given) not in self._plans:  # what comes a second time gets a plan of its own, which lasts
            if self._resized in self._plans:
                self._plans[self._resized], self._resized = None, None
            run = self._resizer.run(given, shapes, functools.partial(_launch, compiler, shapes))
        state, is_resized = {self._stateful[at]: tensor for at, tensor in self._state.tensors.items()}, run is not None
        run = run or run_once(compiler, given, lambda graph: WatchedLowering(graph, compiler.device, dict(state)), head)
        fed = {storage_of(x): name for name, x in zip(given, run.inputs, strict=True) if isinstance(x, Tensor)}
        self._steering.update(dict.fromkeys(fed[slot] for slot in run.lowering.steering if slot in fed))
        if is_resized:
            self._resized = self._key(given)
        return run

    def _run_with_room(self, given: Mapping[str, Any]) -> _Outcome:
        """A run that fits in a new session must not fail for what earlier runs have left."""
        try:
            return memory.call_checking_memory("the run", self._run, given)
        except SimError as error:
            if error.status != Status.OUT_OF_MEMORY or self._state.profile is None:
                raise
        self._state.make_room()
        return memory.call_checking_memory("the run", self._run, given)

    def _run(self, given: Mapping[str, Any]) -> _Outcome:
        key, state = self._key(given), self._state.tensors
        if isinstance(plan := self._plans.get(key), _Replay):
            plan.run(given)
            outputs, profile, watch = plan.outputs, plan.profile, plan.watch
        else:
            run = self._plan_and_run(given, plan)
            assert isinstance(run.lowering, WatchedLowering)
            outputs, profile, after, watch = run.outputs, run.profile, run.lowering.state, run.lowering.watch
            state = {at: after[node] for at, node in enumerate(self._stateful) if node in after}
            key, plan = self._key(given), _Replay.of(run, watch) or (None if self._stateful else run.head)
            if isinstance(plan, _Replay):
                self._resizer.note(_shapes(given))
        if plan:
            self._plans[key] = plan
            self._plans.move_to_end(key)
            if len(self._plans) > PLANS_KEPT:
                self._plans.popitem(last=False)
        results = list(map(host_data.to_host, outputs))  # before the message, since it may read a constant
        warning = watch.message(given.values(), results)
        if not isinstance(plan, _Replay):  # its profile still has the tasks, and so their tensors
            run.lowering.queue.free([*run.inputs, *outputs])
        if isinstance(plan, Head):
            plan.release()
        return results, profile, state, warning
