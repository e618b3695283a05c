"""Compares a precision mode with float32, and searches for the nodes to keep in float32."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ascend_sim.analysis.deviation import MAX_FINITE, Deviation
from ascend_sim.analysis.tracing import Float32Run, RepeatableRun, TracedRun
from ascend_sim.dtypes import Array
from ascend_sim.errors import SimError
from ascend_sim.graph import feeds
from ascend_sim.graph.node import Graph, Node
from ascend_sim.graph.program import CompiledGraph
from ascend_sim.graph.registry import Role
from ascend_sim.graph.values import chip_type
from ascend_sim.ops.common.placement import kernels
from ascend_sim.profiling.profile import Profile

_Group = tuple[Node, ...]
"""Nodes that are kept all or none, since keeping part of a fusion would break it up."""


class NodeDeviation(NamedTuple):
    node: Node
    dtype: str
    deviation: Deviation
    fusion: _Group

    def is_wrong(self, tolerance: float) -> bool:
        return self.deviation.overflows > 0 or self.deviation.relative_error > tolerance


class Trial(NamedTuple):
    """One run, with some nodes kept."""

    keep_dtype: list[str]
    outputs: dict[str, Deviation]
    profile: Profile | None
    failure: str | None = None
    """The error that stopped the run."""

    @property
    def relative_error(self) -> float:
        return math.inf if self.failure else max((d.relative_error for d in self.outputs.values()), default=0)


class Comparison(NamedTuple):
    nodes: list[NodeDeviation]
    """In execution order. Folded nodes are omitted, being the same in every mode."""
    result: Trial
    first_wrong: NodeDeviation | None
    """None if the outputs are within the tolerance."""
    remedy: Trial | None
    """The search's result. If it misses the tolerance, every list does."""
    runs: int
    hit_max_runs: bool = False
    """Whether the search hit `max_runs`, so its list may not be minimal."""


def _output_deviation(actual: Any, expected: Any) -> Deviation:
    found = Deviation()
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        pairs = list(zip(actual, expected, strict=True))
    else:
        pairs = [(actual, expected)]
    for got, wanted in pairs:
        if chip_type(got) and chip_type(wanted):
            found.add(got.astype(np.int64) if got.dtype == np.int32 else got, wanted)  # indices are often narrowed
        elif isinstance(got, dict) and isinstance(wanted, dict):
            found.add(np.array(list(got.values())), np.array(list(wanted.values())))
        elif isinstance(got, list) or not np.array_equal(got, wanted):
            found.max_error = math.inf
    return found


def shrink(groups: Sequence[_Group], suffices: Callable[[list[_Group]], bool]) -> Iterator[list[_Group]]:
    """Minimise `groups` by dropping ever shorter slices while the rest suffices. Yield the best list after each try.

    No single group can be dropped from the last list.
    """
    kept, length = list(groups), max(len(groups) // 2, 1)
    yield kept
    while True:
        before, at = len(kept), 0
        while at < len(kept):
            if suffices(rest := kept[:at] + kept[at + length :]):
                kept = rest
            else:
                at += length
            yield kept
        if length == 1 and len(kept) == before:
            return
        length = max(min(length, len(kept)) // 2, 1)


class _Trials:
    def __init__(self, program: CompiledGraph, given: Mapping[str, Any], on_run: Callable[[int], None]) -> None:
        self._program, self._given, self._on_run = program, given, on_run
        self._draws: dict[Hashable, list[Any]] = {}
        self._trials: dict[tuple[str, ...], Trial] = {}
        self._expected_values: dict[tuple[Node, Hashable], Array] = {}
        self._on_run(1)
        exact = Float32Run(program.with_precision("origin", (), is_exact=True), self._draws, self._remember)
        self._expected = exact.run(given)

    @property
    def runs(self) -> int:
        return 2 + len(self._trials)

    def _remember(self, node: Node, key: Hashable, array: Array, _: _Group) -> None:
        self._expected_values[node, key] = array.copy()

    def nodes(self) -> list[NodeDeviation]:
        """Measure each node's deviation, up to the first node that fails."""
        found: dict[Node, NodeDeviation] = {}

        def measure(node: Node, key: Hashable, array: Array, fusion: _Group) -> None:
            entry = found.setdefault(node, NodeDeviation(node, array.dtype.name, Deviation(), fusion))
            entry.deviation.add(array, self._expected_values.pop((node, key), None))

        self._on_run(2)
        with contextlib.suppress(SimError):  # `trial` reports the failure
            TracedRun(self._program, self._draws, measure).run(self._given)
        self._expected_values.clear()
        return list(found.values())

    def trial(self, groups: Sequence[_Group]) -> Trial:
        program = self._program
        wanted = program.precision.kept.union(*groups)
        names = tuple(dict.fromkeys(node.name for node in program.model.graph.all_nodes() if node in wanted))
        if names not in self._trials:
            self._on_run(self.runs + 1)
            run = RepeatableRun(program.with_precision(program.precision.name, names), self._draws)
            try:
                results = zip(program.model.graph.outputs, run.run(self._given), self._expected, strict=True)
                outputs = {port.description.name: _output_deviation(got, expected) for port, got, expected in results}
                self._trials[names] = Trial(list(names), outputs, program.profile(run))
            except SimError as error:
                self._trials[names] = Trial(list(names), {}, None, str(error))
        return self._trials[names]


def _search(trials: _Trials, program: CompiledGraph, nodes: list[NodeDeviation], tolerance: float) -> Iterator[Trial]:
    """Yield the best trial so far after each run."""
    fusions = {entry.node: entry.fusion for entry in nodes}
    computing = [n for n in program.model.graph.all_nodes() if n.role in (Role.COMPUTES, Role.CHOOSES_TYPE)]
    ran = computing if trials.trial([]).failure else [node for node in computing if node in fusions]
    groups = list(dict.fromkeys(fusions.get(node) or (node,) for node in ran))
    too_large = {name for e in nodes if e.deviation.peak > MAX_FINITE.get(e.dtype, math.inf) for name in e.node.outputs}

    def suffices(kept: list[_Group]) -> bool:
        return trials.trial(kept).relative_error <= tolerance

    def is_on_cube(group: _Group) -> bool:
        found = kernels(program.device.chip, group[0].op_type)
        return found is not None and found.unit == "cube"

    # Try two large cuts first: drop the nodes whose float32 values are in range, or else the cube nodes,
    # where float32 costs most and some chips lack it.
    out_of_range = [group for group in groups if any(too_large.intersection(n.outputs + n.inputs) for n in group)]
    start = next(filter(suffices, (out_of_range, [group for group in groups if not is_on_cube(group)], groups)), None)
    return map(trials.trial, [groups] if start is None else shrink(start, suffices))


def _with_bodies(nodes: list[Node]) -> set[Node]:
    return {*nodes, *(inner for node in nodes for body in node.bodies for inner in body.all_nodes())}


def _suspects(graph: Graph, nodes: list[NodeDeviation], result: Trial, tolerance: float) -> list[NodeDeviation]:
    """Return the wrong nodes that feed a wrong output. An infinity or NaN is traced back to its origin."""
    failed = {name: found for name, found in result.outputs.items() if found.relative_error > tolerance}
    in_range = {entry.node for entry in nodes if not entry.deviation.overflows}
    overflowed = (name for name in failed if failed[name].overflows)
    carriers = _with_bodies(graph.ancestors(overflowed, lambda node: node not in in_range))
    feeders = _with_bodies(graph.ancestors(failed))
    return [entry for entry in nodes if entry.node in carriers and entry.deviation.overflows] or [
        entry for entry in nodes if entry.is_wrong(tolerance) and (result.failure or entry.node in feeders)
    ]


def compare(
    program: CompiledGraph, input_feed: Mapping[str, Any], tolerance: float, *, max_runs: int,
    on_run: Callable[[int], None] = lambda number: None, on_remedy: Callable[[Trial], None] = lambda trial: None,
) -> Comparison:  # fmt: skip
    """Compare the program with float32. `tolerance` bounds each output's relative error.

    The search passes each better list to `on_remedy`. Once it has a list, it stops at `max_runs`; 0 disables it.
    """
    trials = _Trials(program, feeds.checked(program.model.graph.inputs, input_feed), on_run)
    nodes, result = trials.nodes(), trials.trial([])
    if result.relative_error <= tolerance:
        return Comparison(nodes, result, None, None, trials.runs)
    remedy, hit_max_runs = None, False
    for best in _search(trials, program, nodes, tolerance) if max_runs else ():
        if best is not remedy and best.relative_error <= tolerance:
            on_remedy(best)
        remedy = best
        if hit_max_runs := trials.runs >= max_runs and best.relative_error <= tolerance:
            break
    # A large error can be harmless, so the nodes that the remedy keeps are the first suspects.
    needed = set(remedy.keep_dtype) if remedy and remedy.relative_error <= tolerance else set()
    wrong = _suspects(program.model.graph, nodes, result, tolerance)
    in_need = [entry for entry in nodes if entry.node.name in needed]
    suspects = [entry for entry in in_need if entry.is_wrong(tolerance) and not hit_max_runs] or wrong or in_need
    return Comparison(nodes, result, next(iter(suspects), None), remedy, trials.runs, hit_max_runs)
