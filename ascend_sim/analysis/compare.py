"""Compares a precision mode with float32, and searches for the nodes to keep in float32."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ascend_sim.analysis.deviation import MAX_FINITE
from ascend_sim.analysis.judging.outputs import Judge
from ascend_sim.analysis.stepping.steps import Step, Steps
from ascend_sim.analysis.trials import Group, NodeDeviation, Trial, Trials
from ascend_sim.graph.compiler import Compiler
from ascend_sim.graph.execute import feeds
from ascend_sim.graph.ir import Node, Role
from ascend_sim.graph.onnx.importer import Model
from ascend_sim.ops.common.placement import kernels


class TokenDifference(NamedTuple):
    step: int
    """From 1."""
    sequence: int
    token: int
    float32_token: int
    margin: float | None
    """By how much float32 scores its own token higher."""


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
    in_force_fp32: Trial | None = None
    """A run in that mode, if it meets the tolerance and no list that converts does."""
    expected: Sequence[Step] = ()

    def first_different_token(self, trial: Trial) -> TokenDifference | None:
        for step, (got, expected) in enumerate(zip(trial.tokens, self.expected, strict=False), 1):
            assert expected.tokens is not None
            if differing := np.flatnonzero(got != expected.tokens).tolist():
                at, scores = differing[0], expected.scores
                token, wanted = int(got[at]), int(expected.tokens[at])
                margin = None if scores is None else float(scores[at, wanted]) - float(scores[at, token])
                return TokenDifference(step, at, token, wanted, margin)
        return None


def shrink(groups: Sequence[Group], suffices: Callable[[list[Group]], bool]) -> Iterator[list[Group]]:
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


def _search(trials: Trials, count: int) -> Iterator[list[Group]]:
    """Yield the best list so far for the first `count` steps, after each trial."""
    compiler, nodes, tolerance = trials.compiler, trials.nodes, trials.judge.tolerance
    fusions = {entry.node: entry.fusion for entry in nodes}
    computing = [n for n in compiler.model.graph.all_nodes() if n.role in (Role.COMPUTES, Role.CHOOSES_TYPE)]
    ran = computing if trials.trial([]).failure else [node for node in computing if node in fusions]
    groups = list(dict.fromkeys(fusions.get(node) or (node,) for node in ran))
    too_large = {v for e in nodes if e.deviation.peak > MAX_FINITE.get(e.dtype, math.inf) for v in e.node.outputs if v}

    def suffices(kept: list[Group]) -> bool:
        return trials.trial(kept, count).relative_error <= tolerance

    def is_on_cube(group: Group) -> bool:
        found = kernels(compiler.device.chip, group[0].op_type)
        return found is not None and found.unit == "cube"

    # Try two large cuts first: drop the nodes whose float32 values are in range, or else the cube nodes,
    # where float32 costs most and some chips lack it.
    out_of_range = [group for group in groups if any(too_large.intersection(n.outputs + n.inputs) for n in group)]
    start = next(filter(suffices, (out_of_range, [group for group in groups if not is_on_cube(group)], groups)), None)
    return iter([groups]) if start is None else shrink(start, suffices)


def _with_bodies(nodes: list[Node]) -> set[Node]:
    return {*nodes, *(inner for node in nodes for body in node.bodies.values() for inner in body.all_nodes())}


def _suspects(model: Model, nodes: list[NodeDeviation], result: Trial, tolerance: float) -> list[NodeDeviation]:
    """Return the wrong nodes that feed a wrong output. An infinity or NaN is traced back to its origin."""
    graph, outputs = model.graph, zip(model.outputs, model.graph.outputs, strict=True)
    deviations = {value: result.outputs.get(port.description.name) for port, value in outputs}
    failed = {value: found for value, found in deviations.items() if found and found.relative_error > tolerance}
    in_range = {entry.node for entry in nodes if not entry.deviation.overflows}
    overflowed = (value for value in failed if failed[value].overflows)
    carriers = _with_bodies(graph.ancestors(overflowed, lambda node: node not in in_range))
    feeders = _with_bodies(graph.ancestors(failed))
    return [entry for entry in nodes if entry.node in carriers and entry.deviation.overflows] or [
        entry for entry in nodes if entry.is_wrong(tolerance) and (result.failure or entry.node in feeders)
    ]


def _choosers(trials: Trials, result: Trial) -> list[NodeDeviation]:
    """The nodes that chose wrong detections. An error within the tolerance is enough to change a choice."""
    model, chosen = trials.compiler.model, trials.judge.selections
    wrong = {name for names, found in result.total.detections.items() if found.missing + found.extra for name in names}
    nodes = {chosen[v] for p, v in zip(model.outputs, model.graph.outputs, strict=True) if p.description.name in wrong}
    return [entry for entry in trials.nodes if entry.node in nodes]


def _partial_sorts(compiler: Compiler, steps: Steps) -> set[Node]:
    """The TopK nodes whose result is known to be smaller than their input."""
    if all(node.op_type != "TopK" for node in compiler.model.graph.all_nodes()):
        return set()
    shapes = {name: value.shape for name, value in steps.start().items() if isinstance(value, np.ndarray)}
    sorts = (node for node in compiler.compile(shapes, until="prune").graph.all_nodes() if node.op_type == "TopK")
    return {
        node.origins[0]
        for node in sorts
        if len({value.shape for value in (node.inputs[0], *node.outputs) if value and value.shape}) > 1
    }


def _remedy(
    trials: Trials, max_runs: int, helps: Callable[[Trial], bool], on_remedy: Callable[[Trial], None]
) -> tuple[Trial, bool]:
    """The search's result, and whether it hit `max_runs`.

    It runs only the steps up to the first wrong one. If a later step then fails with its list, it starts again.
    """
    tolerance, total, count, last = trials.judge.tolerance, len(trials.expected), 0, trials.trial([])
    while True:
        count, best = min(max(last.good_steps(tolerance) + 1, 2 * count), total), None
        for groups in _search(trials, count):
            if (trial := trials.trial(groups, count)) is not best and count == total and helps(trial):
                on_remedy(trial)
            best = trial
            if hit_max_runs := trials.runs >= max_runs and trial.relative_error <= tolerance:
                break
        last = trial if count == total or trial.relative_error > tolerance else trials.trial(groups, total)
        if last is trial or last.relative_error <= tolerance:
            return last, hit_max_runs


def compare(
    compiler: Compiler, inputs: Mapping[str, Any] | Steps, tolerance: float, *, max_runs: int, min_score: float = 0.0,
    on_run: Callable[[int], None] = lambda number: None, on_remedy: Callable[[Trial], None] = lambda trial: None,
) -> Comparison:  # fmt: skip
    """Compare the program with float32, on one feed or over steps. `tolerance` bounds each output's relative error.

    The search passes each better list that converts to `on_remedy`. Once it has a list, it stops at `max_runs`;
    0 disables it.
    """
    model = compiler.model
    if not isinstance(steps := inputs, Steps):
        given = feeds.checked(model.inputs, steps)
        steps = Steps({port.description.name: port for port in model.inputs}, lambda _: given, 1)
    trials = Trials(compiler, steps, Judge(model, tolerance, min_score, _partial_sorts(compiler, steps)), on_run)
    nodes, result = trials.nodes, trials.trial([])
    if result.relative_error <= tolerance:
        return Comparison(nodes, result, None, None, trials.runs, expected=trials.expected)

    def helps(trial: Trial) -> bool:
        return trial.relative_error <= tolerance and trial.without_kernel <= result.without_kernel

    remedy, hit_max_runs = _remedy(trials, max_runs, helps, on_remedy) if max_runs else (None, False)
    # A large error can be harmless, so the nodes that the remedy keeps are the first suspects.
    needed = set(remedy.keep_dtype) if remedy and remedy.relative_error <= tolerance else set()
    wrong = _suspects(model, nodes, result, tolerance)
    in_need = [entry for entry in nodes if entry.node.name in needed]
    suspects = [entry for entry in in_need if entry.is_wrong(tolerance) and not hit_max_runs] or wrong or in_need
    other = trials.run(keep_dtype=(), precision_mode="force_fp32") if remedy and not helps(remedy) else None
    other = other if other and helps(other) else None
    first_wrong = next(iter(suspects or _choosers(trials, result)), None)
    return Comparison(nodes, result, first_wrong, remedy, trials.runs, hit_max_runs, other, trials.expected)
