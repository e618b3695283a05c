"""Runs a model, and keeps what it compiled and planned for the last few input shapes."""

from __future__ import annotations

import warnings
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ascend_sim.errors import OverflowWarning
from ascend_sim.graph import batch_axis
from ascend_sim.graph.compiler import CompiledGraph, Compiler
from ascend_sim.graph.execute import feeds, host_data, result_types
from ascend_sim.graph.execute.dry_run import dry_run
from ascend_sim.graph.execute.launching import Segment
from ascend_sim.graph.execute.lowering import Lowering
from ascend_sim.graph.execute.overflow import Watch, WatchedLowering
from ascend_sim.graph.execute.replay.head import Head
from ascend_sim.graph.onnx.builder import Data
from ascend_sim.host import fork, memory
from ascend_sim.profiling.profile import Profile, with_tasks
from ascend_sim.runtime.context import context_of
from ascend_sim.runtime.tensor import Tensor

PLANS_KEPT = 8  # each holds on to its inputs and outputs


class Run(NamedTuple):
    """A finished run."""

    lowering: Lowering
    inputs: list[Data]
    last_segment: Segment
    outputs: list[Data]
    profile: Profile
    head: Head | None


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
        for port, data in zip(compiler.model.outputs, outputs, strict=True) if not compiled.target.widens else ():
            result_types.check_output(port, data)
        profile = g.schedule(inputs, outputs).profile(compiled.notes)
        segment = g.queue.last_segment()
        segment.run()
        return Run(g, inputs, segment, outputs, profile, heads[-1])

    shapes = {name: value.shape for name, value in given.items() if isinstance(value, np.ndarray)}
    run = compiler.using(shapes, attempt)
    batch_axis.describe_inputs(run.profile, compiler.model, shapes)
    return run


class _Replay(NamedTuple):
    """A run that needed no data, so that its tasks hold for any inputs of the same shapes."""

    inputs: list[Tensor]
    segment: Segment
    outputs: list[Data]
    profile: Profile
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
        return cls(inputs, run.last_segment, run.outputs, with_tasks(run.profile, list(run.profile.tasks)), watch)

    def run(self, given: Mapping[str, Any]) -> Profile:
        for tensor, array in zip(self.inputs, given.values(), strict=True):
            tensor.copy_from(array)
        self.watch.start()
        self.segment.run()
        return with_tasks(self.profile, list(self.profile.tasks))


def _warn(message: str) -> None:
    warnings.warn(message, OverflowWarning, stacklevel=4)  # the caller of `InferenceSession.run`


class State:
    """What a model's nodes keep between runs, by each one's position among those that do. Its gears share it."""

    def __init__(self) -> None:
        self.lock = fork.Lock()
        self.tensors: dict[int, Tensor] = {}

    def reset(self) -> None:
        with self.lock:
            self.tensors = {}


class Runner:
    """Its runs take turns. One that fails leaves the state as it was."""

    def __init__(self, compiler: Compiler, state: State | None = None) -> None:
        self._compiler, self._state = compiler, state or State()
        self._plans: OrderedDict[Hashable, _Replay | Head] = OrderedDict()
        nodes = compiler.model.graph.all_nodes()
        self._stateful = [node for node in nodes if node.operator.parser and node.operator.parser.has_state]

    def run(self, input_feed: Mapping[str, Any], warn: Callable[[str], None] = _warn) -> tuple[list[Any], Profile]:
        """The outputs and the profile. If the run leaves float16's range, the note about that also goes to `warn`."""
        given = feeds.checked(self._compiler.model.inputs, input_feed)
        with self._state.lock:
            self._compiler.model.weights.require()
            results, profile, state, warning = memory.call_checking_memory("the run", self._run, given)
            if warning:
                profile.notes.append(warning)
                warn(warning)  # before the state changes, since a filter may make it an error
            self._state.tensors = state
            context_of(self._compiler.device).add_to_profiles(profile.tasks)
        return results, profile

    def estimate(self, shapes: Mapping[str, Sequence[int]]) -> Profile:
        """It takes its turn too, since it shares the folded constants."""
        with self._state.lock:
            return dry_run(self._compiler, shapes).profile

    def _run(self, given: Mapping[str, Any]) -> tuple[list[Any], Profile, dict[int, Tensor], str | None]:
        key = tuple([value.shape if isinstance(value, np.ndarray) else None for value in given.values()])
        device, state = self._compiler.device, self._state.tensors
        if isinstance(plan := self._plans.get(key), _Replay):
            outputs, profile, watch = plan.outputs, plan.run(given), plan.watch
        else:
            before = {self._stateful[at]: tensor for at, tensor in state.items()}
            run = run_once(self._compiler, given, lambda graph: WatchedLowering(graph, device, dict(before)), plan)
            assert isinstance(run.lowering, WatchedLowering)
            outputs, profile, after, watch = run.outputs, run.profile, run.lowering.state, run.lowering.watch
            state = {at: after[node] for at, node in enumerate(self._stateful) if node in after}
            plan = _Replay.of(run, watch) or (None if self._stateful else run.head)
        if plan:
            self._plans[key] = plan
            self._plans.move_to_end(key)
            if len(self._plans) > PLANS_KEPT:
                self._plans.popitem(last=False)
        results = list(map(host_data.to_host, outputs))  # before the message, since it may read a constant
        warning = watch.message(given.values(), results)
        if isinstance(plan, Head):
            plan.release()
        return results, profile, state, warning
