"""Runs a model in float32, and then with other options, and judges each of those trials."""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from ascend_sim.analysis.deviation import Deviation, worst
from ascend_sim.analysis.judging.outputs import Judge, Judgement, combined
from ascend_sim.analysis.stepping.steps import Step, Steps, Values
from ascend_sim.analysis.tracing import Tracer, repeatable_run
from ascend_sim.dtypes import Array
from ascend_sim.errors import SimError
from ascend_sim.graph.compiler import Compiler
from ascend_sim.graph.execute import feeds
from ascend_sim.graph.ir import Node
from ascend_sim.profiling.profile import Profile
from ascend_sim.profiling.task import NOT_CONVERTIBLE
from ascend_sim.runtime.tensor import Tensor

Group = tuple[Node, ...]
"""Nodes that are kept all or none, since keeping part of a fusion would break it up."""


class NodeDeviation(NamedTuple):
    node: Node
    dtype: str
    deviation: Deviation
    fusion: Group

    def is_wrong(self, tolerance: float) -> bool:
        return self.deviation.overflows > 0 or self.deviation.relative_error > tolerance


class Trial(NamedTuple):
    """One pass over the steps, with some nodes kept."""

    keep_dtype: list[str]
    steps: list[Judgement]
    tokens: list[Array]
    """What a decoder chose at each step, after float32's tokens."""
    total: Judgement
    profile: Profile | None
    """That of the last run."""
    failure: str | None = None
    """The error that stopped the trial."""

    @property
    def outputs(self) -> dict[str, Deviation]:
        return self.total.outputs

    @property
    def without_kernel(self) -> set[str]:
        """The names of the tasks that the converter has no kernel for."""
        tasks = self.profile.tasks if self.profile else []
        return {task.name for task in tasks if task.reason.startswith(NOT_CONVERTIBLE)}

    @property
    def rounds_to_hf32(self) -> bool:
        return any("hf32" in task.attributes for task in (self.profile.tasks if self.profile else ()))

    @property
    def relative_error(self) -> float:
        return math.inf if self.failure else self.total.relative_error

    def good_steps(self, tolerance: float) -> int:
        """How many steps come before the first that fails, or is beyond the tolerance."""
        return sum(1 for _ in itertools.takewhile(lambda step: step.relative_error <= tolerance, self.steps))


class _Pass:
    """Runs the steps in turn on one compiler. Runs with the same number share their random numbers."""

    def __init__(self, compiler: Compiler, steps: Steps, draws: dict[int, dict[Hashable, list[Any]]]) -> None:
        self._steps = steps
        self._compiler, self._draws, self._state = compiler, draws, dict[Node, Tensor]()
        self.number = 0
        self.tracer: Tracer | None = None
        self.on_start: Callable[[], None] = lambda: None
        self.profile: Profile | None = None

    def __call__(self, feed: Values) -> Values:
        compiler, self.number = self._compiler, self.number + 1
        given = feeds.checked(compiler.model.inputs, self._steps.prepared(feed, compiler.options.input_shapes))
        if compiler.target.widens:  # a state that is fed back stays in float32
            given |= {name: value for name, value in feed.items() if getattr(value, "dtype", None) == "float32"}
        draws = self._draws[self.number]
        arrays, self.profile = repeatable_run(compiler, given, draws, self.tracer, self.on_start, self._state)
        return {port.description.name: array for port, array in zip(compiler.model.outputs, arrays, strict=True)}


class Trials:
    def __init__(self, compiler: Compiler, steps: Steps, judge: Judge, on_run: Callable[[int], None]) -> None:
        self.compiler, self.judge, self._on_run = compiler, judge, on_run
        self._steps = steps
        self._draws: dict[int, dict[Hashable, list[Any]]] = defaultdict(dict)
        self._trials: dict[Hashable, Trial] = {}
        self.expected: list[Step] = []
        """Each step in float32."""
        self._forced: list[Array | None] = []
        self.nodes = self._measure()
        """Each node's deviation in its worst run, up to the first node that fails."""

    @property
    def runs(self) -> int:
        return 2 + len(self._trials)

    def _reference(self, tracer: Tracer, exact: _Pass) -> Iterator[None]:
        exact.tracer = tracer
        for step in self._steps.run(exact):
            self.expected.append(step)
            self._forced.append(step.tokens)
            yield

    def _measure(self) -> list[NodeDeviation]:
        """The two passes take turns, so that only one step's values are held."""
        plain = self.compiler.with_options(precision_mode="origin", keep_dtype=(), fusion=False, allow_hf32=False)
        exact, narrow = (_Pass(c, self._steps, self._draws) for c in (plain.with_target(widens=True), self.compiler))
        values: dict[Hashable, Array] = {}
        runs: dict[int, dict[Node, NodeDeviation]] = {}
        total: dict[Node, NodeDeviation] = {}

        def remember(node: Node, key: Hashable, array: Array, _: Group) -> None:
            values[exact.number, node, key] = array.copy()

        def measure(node: Node, key: Hashable, array: Array, fusion: Group) -> None:
            entry = runs[narrow.number].setdefault(node, NodeDeviation(node, array.dtype.name, Deviation(), fusion))
            is_chosen = not self.judge.selections.keys().isdisjoint(node.outputs)
            add = entry.deviation.add_unordered if is_chosen else entry.deviation.add
            add(array, values.get((narrow.number, node, key)))

        narrow.tracer, narrow.on_start = measure, lambda: runs.update({narrow.number: {}})
        measured = self._steps.run(narrow, self._forced)
        self._on_run(1)
        for _ in self._reference(remember, exact):
            self._on_run(2)
            with contextlib.suppress(SimError):  # a trial reports the failure
                next(measured, None)
            for node, entry in (item for run in runs.values() for item in run.items()):
                before = [total[node].deviation] if node in total else []
                total[node] = entry._replace(deviation=worst([*before, entry.deviation]))
            values.clear()
            runs.clear()
        return list(total.values())

    def trial(self, groups: Sequence[Group], count: int | None = None) -> Trial:
        """Keep these nodes too. With a `count`, run only so many steps, and stop at one beyond the tolerance."""
        wanted = self.compiler.precision.kept.union(*groups)
        names = tuple(dict.fromkeys(node.name for node in self.compiler.model.graph.all_nodes() if node in wanted))
        return self.run(keep_dtype=names, count=count)

    def run(self, *, keep_dtype: tuple[str, ...], precision_mode: str | None = None, count: int | None = None) -> Trial:
        key = precision_mode, count if len(self.expected) > 1 else None, keep_dtype
        if key not in self._trials:
            self._on_run(self.runs + 1)
            mode = precision_mode or self.compiler.precision.name
            changed = self.compiler.with_options(keep_dtype=keep_dtype, precision_mode=mode)
            run = _Pass(changed, self._steps, self._draws)
            judged, tokens = list[Judgement](), list[Array]()
            trial = functools.partial(Trial, list(keep_dtype), judged, tokens)
            try:
                for expected, step in zip(self.expected[:count], self._steps.run(run, self._forced), strict=False):
                    judged.append(self.judge.judge(step.outputs, expected.outputs, logits=self._steps.logits))
                    tokens += [] if step.tokens is None else [step.tokens]
                    if count and judged[-1].relative_error > self.judge.tolerance:
                        break
                self._trials[key] = trial(combined(judged), run.profile)
            except SimError as error:
                self._trials[key] = trial(combined([]), None, str(error))
        return self._trials[key]
