"""Times every candidate, and finds the fastest that is also right."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Collection, Iterator
from concurrent.futures import Executor

from ascend_sim.analysis import workers
from ascend_sim.analysis.tune import agreement
from ascend_sim.analysis.tune.result import Candidate, described
from ascend_sim.analysis.tune.space import Config
from ascend_sim.analysis.tune.trials import Problem, Sandbox, reason_of, time_batch
from ascend_sim.dtypes import Array
from ascend_sim.profiling.reporting.progress import ProgressCallback
from ascend_sim.runtime.device import host_cores

_MAX_SENT_BYTES = 1 << 30


def on_executor(executor: Executor, problem: Problem, configs: list[Config]) -> Iterator[tuple[int, Candidate]]:
    """Each job carries the tensors, so with large ones a job takes several candidates."""
    count = min(len(configs), max(host_cores(), _MAX_SENT_BYTES // (1 + sum(each.size for each in problem.contents))))
    jobs = {first: (problem, configs[first::count]) for first in range(count)}
    with contextlib.closing(workers.on_executor(executor, time_batch, jobs)) as outcomes:
        for first, outcome in outcomes:
            if isinstance(outcome, BaseException):
                error = f"the executor could not run it: {type(outcome).__name__}: {outcome}"
                outcome = [Candidate(config=config, error=error) for config in jobs[first][1]]
            yield from zip(range(first, len(configs), count), outcome, strict=True)


def choose(
    sandbox: Sandbox, candidates: list[Candidate], scratch: Collection[str], tolerance: float | None,
    show: ProgressCallback,
) -> int | None:  # fmt: skip
    """Return the index of the winner, if any. A candidate that fails on the way gets its error in `candidates`."""

    def drop(at: int, error: str) -> None:
        candidates[at] = dataclasses.replace(candidates[at], error=error)

    def results(at: int) -> dict[str, Array] | None:
        if candidates[at].error is not None:
            return None
        show(f"checking {described(candidates[at].config)}", None)
        try:
            return sandbox.results(candidates[at].config, scratch)
        except Exception as error:
            drop(at, reason_of(error))
            return None

    working = ((at, found) for at in range(len(candidates)) if (found := results(at)) is not None)
    first, expected = next(working, (None, {}))
    expected = {name: array.copy() for name, array in expected.items()}
    for at in sorted(range(len(candidates)), key=lambda at: candidates[at].duration_us or 0):
        if at == first:
            break
        if (found := results(at)) is not None:
            if (error := agreement.difference(found, expected, tolerance)) is None:
                return at
            drop(at, error)
    return first
