"""Times every candidate, and finds the fastest that is also right."""

from __future__ import annotations

import contextlib
import dataclasses
import faulthandler
import multiprocessing
import threading
import warnings
from collections.abc import Collection, Generator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from typing import Any, TypeAlias

from ascend_sim.analysis import workers
from ascend_sim.analysis.tune import agreement
from ascend_sim.analysis.tune.result import Candidate, described
from ascend_sim.analysis.tune.space import Config
from ascend_sim.analysis.tune.trials import Problem, Sandbox, reason_of
from ascend_sim.errors import KernelWarning
from ascend_sim.profiling.reporting import terminal
from ascend_sim.profiling.reporting.progress import ProgressCallback
from ascend_sim.runtime.device import host_cores

_Timed: TypeAlias = Generator[tuple[int, Candidate], None, None]

_MAX_SENT_BYTES = 1 << 30
_CRASHED = "its process crashed, as C++ does on a division by zero"
_INHERITED: dict[int, tuple[Sandbox, list[Config]]] = {}
"""The searches in progress, which their forked workers find here."""


def _quiet(is_wanted: bool = True) -> contextlib.AbstractContextManager[Any]:
    """Only the winner's launch warns."""
    return warnings.catch_warnings(action="ignore", category=KernelWarning) if is_wanted else contextlib.nullcontext()


def _time_batch(job: tuple[Problem, list[Config]]) -> list[Candidate]:
    problem, configs = job
    sandbox = Sandbox(problem, 1)
    # A process has one filter of warnings, so a pool's threads leave it to the caller.
    with sandbox.device, _quiet(threading.current_thread() is threading.main_thread()):
        return list(map(sandbox.time, configs))


def _on_executor(executor: Executor, problem: Problem, configs: list[Config]) -> _Timed:
    """Each job carries the tensors, so with large ones a job takes several candidates."""
    count = min(len(configs), max(host_cores(), _MAX_SENT_BYTES // (1 + sum(each.size for each in problem.contents))))
    jobs = {first: (problem, configs[first::count]) for first in range(count)}
    with contextlib.closing(workers.on_executor(executor, _time_batch, jobs)) as outcomes:
        for first, outcome in outcomes:
            if isinstance(outcome, BaseException):
                error = f"the executor could not run it: {type(outcome).__name__}: {outcome}"
                outcome = [Candidate(config=config, error=error) for config in jobs[first][1]]
            yield from zip(range(first, len(configs), count), outcome, strict=True)


def _time_inherited(job: tuple[int, int]) -> Candidate:
    faulthandler.disable()  # which pytest turns on. A crash here is a reason in the table
    sandbox, configs = _INHERITED[job[0]]
    return dataclasses.replace(sandbox.time(configs[job[1]]), config={})  # a config need not pickle


def _on_forks(sandbox: Sandbox, configs: list[Config]) -> _Timed:
    """Compiled code can crash its process. Forks also build in parallel, and share the tensors until they write."""
    jobs = {at: (id(sandbox), at) for at in range(len(configs))}
    sandbox.reset()
    try:
        _INHERITED[id(sandbox)] = sandbox, configs
        outcomes = workers.on_processes(_time_inherited, jobs, sandbox.device.threads, "fork")
        with contextlib.closing(outcomes):
            for at, outcome in outcomes:
                if isinstance(outcome, BaseException):
                    error = _CRASHED if isinstance(outcome, BrokenExecutor) else reason_of(outcome)
                    outcome = Candidate(config={}, error=error)
                yield at, dataclasses.replace(outcome, config=configs[at])
    finally:
        _INHERITED.pop(id(sandbox), None)


def time_all(
    sandbox: Sandbox, configs: list[Config], executor: Executor | None, show: ProgressCallback
) -> list[Candidate]:
    can_fork = "fork" in multiprocessing.get_all_start_methods() and not multiprocessing.current_process().daemon
    if executor is not None:
        timed = _on_executor(executor, sandbox.problem, configs)
    elif can_fork and any(map(sandbox.problem.target.is_compiled, configs)):
        timed = _on_forks(sandbox, configs)
    else:
        timed = ((at, sandbox.time(config)) for at, config in enumerate(configs))
    done: dict[int, Candidate] = {}
    # The caller's pool may start its processes now, and they would keep the filter.
    with _quiet(not isinstance(executor, ProcessPoolExecutor)), contextlib.closing(timed):
        for at, candidate in timed:
            done[at] = candidate
            show(f"{len(done):,} of {terminal.counted(len(configs), 'candidate')}", len(done) / len(configs))
    return [done[at] for at in range(len(configs))]


def choose(
    sandbox: Sandbox, candidates: list[Candidate], scratch: Collection[str], tolerance: float | None,
    show: ProgressCallback,
) -> int | None:  # fmt: skip
    """Return the index of the winner, if any. A candidate that fails on the way gets its error in `candidates`."""

    def drop(at: int, error: str) -> None:
        candidates[at] = dataclasses.replace(candidates[at], error=error)

    def results(at: int) -> dict[str, agreement.Result] | None:
        if candidates[at].error is not None:
            return None
        show(f"checking {described(candidates[at].config)}", None)
        try:
            with _quiet():
                return sandbox.results(candidates[at].config, scratch)
        except Exception as error:
            drop(at, reason_of(error))
            return None

    working = ((at, found) for at in range(len(candidates)) if (found := results(at)) is not None)
    first, expected = next(working, (None, {}))
    expected = {name: each._replace(values=each.values.copy()) for name, each in expected.items()}
    for at in sorted(range(len(candidates)), key=lambda at: candidates[at].duration_us or 0):
        if at == first:
            break
        if (found := results(at)) is not None:
            if (error := agreement.difference(found, expected, tolerance)) is None:
                return at
            drop(at, error)
    return first
