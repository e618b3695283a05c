"""Runs of a model, and a bounded cache of their launches.

If a walk over the graph needed no data, its one launch holds for any inputs of the same shapes, and is replayed.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ascend_sim.graph import feeds, values
from ascend_sim.graph.builder import GraphBuilder, launch_with_context
from ascend_sim.graph.dry_run import dry_run_model
from ascend_sim.graph.node import Node
from ascend_sim.graph.program import CompiledGraph
from ascend_sim.graph.values import Edge, Value
from ascend_sim.graph.walk import run_model
from ascend_sim.host import fork, memory
from ascend_sim.profiling.profile import Profile, with_tasks
from ascend_sim.runtime.executor import Executor
from ascend_sim.runtime.tensor import Tensor

PLANS_KEPT = 8  # each holds on to its inputs and outputs


class _Plan(NamedTuple):
    inputs: dict[str, Tensor]
    executor: Executor
    outputs: list[Edge]
    profile: Profile

    def replay(self, given: Mapping[str, Any]) -> Profile:
        for name, tensor in self.inputs.items():
            tensor.copy_from(given[name])
        return with_tasks(self.profile, launch_with_context(self.executor))


class Runner:
    """Its runs take turns. One that fails leaves the state as it was."""

    def __init__(self, program: CompiledGraph) -> None:
        self._program, self._lock = program, fork.Lock()
        self._plans: OrderedDict[Hashable, _Plan] = OrderedDict()
        self._state: dict[Node, Tensor] = {}

    def reset_state(self) -> None:
        with self._lock:
            self._state = {}

    def run(self, input_feed: Mapping[str, Any]) -> tuple[list[Any], Profile]:
        given = feeds.checked(self._program.model.graph.inputs, input_feed)
        with self._lock:
            return memory.call_checking_memory("the run", self._run, given)

    def estimate(self, shapes: Mapping[str, Sequence[int]]) -> Profile:
        """It takes its turn too, since it shares the folded constants."""
        with self._lock:
            return dry_run_model(self._program, shapes).profile

    def _run(self, given: Mapping[str, Any]) -> tuple[list[Any], Profile]:
        key = tuple([value.shape if isinstance(value, np.ndarray) else None for value in given.values()])
        state = self._state
        if plan := self._plans.get(key):
            self._plans.move_to_end(key)
            outputs, profile = plan.outputs, plan.replay(given)
        else:
            g = GraphBuilder(self._program, dict(self._state))
            edges = feeds.edges(g.device, self._program.model.graph.inputs, given)
            inputs = {name: edge.tensors[edge.dtype] for name, edge in edges.items() if isinstance(edge, Value)}
            outputs = run_model(g, edges)
            profile, state = self._program.profile(g), g.state
            if g.is_replayable and g.launched is not None and len(inputs) == len(edges):
                for edge in (*edges.values(), *outputs):
                    if isinstance(edge, Value) and edge.tensors and not edge.is_constant:
                        edge.host = None  # the caller's own array, which a replay does not change
                self._plans[key] = _Plan(inputs, g.launched, outputs, with_tasks(profile, []))
                if len(self._plans) > PLANS_KEPT:
                    self._plans.popitem(last=False)
        results, self._state = [values.downloaded(edge) for edge in outputs], state
        return results, profile
