"""Runs a model, and keeps what it compiled and planned for the last few input shapes."""

from __future__ import annotations

import functools
import gc
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ascend_sim.errors import OverflowWarning, SimError, Status
from ascend_sim.graph import batch_axis, collector
from ascend_sim.graph.compiler import CompiledGraph, Compiler
from ascend_sim.graph.execute import feeds, host_data, result_types
from ascend_sim.graph.execute.dry_run import dry_run
from ascend_sim.graph.execute.launching import Segment
from ascend_sim.graph.execute.lowering import Lowering
from ascend_sim.graph.execute.overflow import WatchedLowering
from ascend_sim.graph.execute.replay.head import Head
from ascend_sim.graph.execute.replay.plans import KeptPlans, Replay
from ascend_sim.graph.execute.replay.resized import Resizer
from ascend_sim.graph.execute.schedule import LazyProfile
from ascend_sim.graph.onnx.builder import Data
from ascend_sim.host import fork, memory
from ascend_sim.profiling.profile import Profile, with_tasks
from ascend_sim.runtime.context import context_of
from ascend_sim.runtime.tensor import Shape, Tensor, storage_of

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
        self._plans, self._resizer = KeptPlans(), Resizer(compiler)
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
        if not isinstance(plan := self._plans.find(given), Replay):
            return self._plan_and_run(given, plan)
        plan.run(given)
        results = list(map(host_data.to_host, plan.outputs))
        return results, plan.profile, self._state.tensors, plan.watch.message(given.values(), results)

    def _resized(self, given: Mapping[str, Any]) -> Run | None:
        if self._plans.has_seen(given):  # what comes a second time gets a plan of its own, which lasts
            return None
        self._plans.drop_resized()
        return self._resizer.run(given, shapes := _shapes(given), functools.partial(_launch, self._compiler, shapes))

    def _plan_and_run(self, given: Mapping[str, Any], head: Head | None) -> _Outcome:
        def start(compiled: CompiledGraph) -> Lowering:
            before = {self._stateful[at]: tensor for at, tensor in self._state.tensors.items()}
            return WatchedLowering(compiled, self._compiler.device, before)

        resized = self._resized(given)
        run = resized or run_once(self._compiler, given, start, head)
        g, inputs = run.lowering, [data for data in run.inputs if isinstance(data, Tensor)]
        assert isinstance(g, WatchedLowering)
        results = list(map(host_data.to_host, run.outputs))  # before the message, since it may read a constant
        warning, plan = g.watch.message(given.values(), results), None if self._stateful else run.head
        fed = zip(given, run.inputs, strict=True)
        steering = [name for name, data in fed if isinstance(data, Tensor) and storage_of(data) in g.steering]
        if g.is_replayable and len(inputs) == len(run.inputs):
            replay = Replay(inputs, run.last_segment, run.outputs, run.profile, g.watch)
            replay.upload_inputs()
            self._plans.add(given, replay, steering, is_resized=resized is not None)
            self._resizer.note(_shapes(given))
        else:  # its profile still has the tasks, and so their tensors
            g.queue.free([*run.inputs, *run.outputs])
            if not self._stateful:
                feeds.forget(run.inputs)
            if plan:
                plan.release()
                self._plans.add(given, plan, steering, is_resized=False)
        state = {at: g.state[node] for at, node in enumerate(self._stateful) if node in g.state}
        return results, run.profile, state, warning
