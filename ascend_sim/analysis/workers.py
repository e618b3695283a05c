"""Runs independent jobs on an executor, or on local processes that end with their parent."""

from __future__ import annotations

import contextlib
import copy
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, as_completed
from typing import Any, TypeAlias, TypeVar

from ascend_sim.errors import SimError, invalid_argument
from ascend_sim.runtime.device import host_cores

_POLL_SECONDS = 0.2

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")
Outcomes: TypeAlias = Generator[tuple[int, _Result | BaseException], None, None]
"""Each job's key with its result or exception, in completion order. Closing it cancels the rest."""


def check_executor(executor: object) -> None:
    if executor is not None and not isinstance(executor, Executor):
        raise invalid_argument(
            f"executor must be a concurrent.futures.Executor, as from Dask's get_executor(), not {executor!r}"
        )


def on_executor(executor: Executor, work: Callable[[_Job], _Result], jobs: Mapping[int, _Job]) -> Outcomes[_Result]:
    futures = {}
    try:
        for at, job in jobs.items():
            try:
                futures[executor.submit(work, job)] = at
            except Exception as error:  # the executor has broken down, or cannot take this job
                yield at, error
        for future in as_completed(futures):
            failure = SimError("it was cancelled") if future.cancelled() else future.exception()
            yield futures[future], failure or future.result()
    finally:
        for future in futures:
            future.cancel()


@contextlib.contextmanager
def ctrl_c_deferred() -> Iterator[None]:
    """Defer Ctrl-C to the end of the block. Masking the signal would not work: another thread can receive it."""
    handler, held = signal.getsignal(signal.SIGINT), []
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    signal.signal(signal.SIGINT, lambda *arguments: held.append(arguments))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            handler(*held[0])


def _end_with_parent() -> None:
    # Another fork of the parent can hold its sentinel open, so also watch for reparenting.
    parent, started_by = multiprocessing.parent_process(), os.getppid()
    while parent is not None and parent.is_alive() and os.getppid() == started_by:
        parent.join(_POLL_SECONDS)
    os._exit(1)


def _init_worker() -> None:
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C reaches every process; the parent handles it
    threading.Thread(target=_end_with_parent, daemon=True).start()


class _Pool(ProcessPoolExecutor):
    """A process pool that lists its processes in `workers`, so that they can be killed."""

    def __init__(self, size: int, workers: list[multiprocessing.Process], start_method: str | None) -> None:
        context: Any = copy.copy(multiprocessing.get_context(start_method))  # the original is shared with other pools
        make_process = context.Process

        def record(**options: Any) -> multiprocessing.Process:
            workers.append(make_process(**options))
            return workers[-1]

        context.Process = record
        super().__init__(size, context, initializer=_init_worker)

    def submit(self, work: Callable[..., _Result], /, *arguments: Any, **named: Any) -> Future[_Result]:
        with ctrl_c_deferred():  # this forks the workers, and Python drops exceptions from fork hooks
            return super().submit(work, *arguments, **named)


def on_processes(
    work: Callable[[_Job], _Result], jobs: Mapping[int, _Job], limit: int | None = None, start_method: str | None = None
) -> Outcomes[_Result]:
    """Run the jobs on local processes. A dying worker breaks the pool, so each lost job is retried alone."""
    workers: list[multiprocessing.Process] = []
    pool, lost, is_finished = _Pool(min(len(jobs), limit or host_cores()), workers, start_method), [], False
    try:
        for at, outcome in on_executor(pool, work, jobs):
            if isinstance(outcome, BrokenExecutor) and len(jobs) > 1:
                lost.append(at)
            else:
                yield at, outcome
        is_finished = True
    finally:
        for worker in workers:
            if worker.pid and not is_finished:  # no pid if it failed to start
                worker.kill()  # or Python would wait for its job at exit
        pool.shutdown(cancel_futures=True)
    for at in lost:
        yield from on_processes(work, {at: jobs[at]}, limit, start_method)
