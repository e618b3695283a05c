"""Runs candidates on a device of their own, with copies of the caller's tensors."""

from __future__ import annotations

import os
import threading
import traceback
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from ascend_sim.analysis.tune import agreement
from ascend_sim.analysis.tune.result import Candidate
from ascend_sim.analysis.tune.snapshot import Contents, View, mapped
from ascend_sim.analysis.tune.space import Config
from ascend_sim.analysis.tune.targets import Call, KernelTarget, Launched, OperatorTarget
from ascend_sim.chips import Chip
from ascend_sim.dtypes import Array
from ascend_sim.engine._runner import NeedsValues
from ascend_sim.errors import KernelWarning, SimError
from ascend_sim.runtime._storage import Allocation
from ascend_sim.runtime.context import context_of
from ascend_sim.runtime.device import Device

_PACKAGE = str(Path(__file__).parents[2]) + os.sep


class Problem(NamedTuple):
    """All that another process needs to run a candidate. Its call has a `View` for each tensor."""

    target: KernelTarget | OperatorTarget
    call: Call
    contents: list[Contents]
    chip: Chip
    float_mode: str


def reason_of(error: BaseException) -> str:
    if isinstance(error, SimError):
        return str(error)
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(_PACKAGE)]
    place = f" ({os.path.basename(frames[-1].filename)}:{frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"


class Sandbox:
    """Every launch here starts from the tensors as the caller gave them."""

    def __init__(self, problem: Problem, threads: int) -> None:
        self._problem, self._is_clean = problem, False
        self.device = Device(problem.chip, threads=threads, float_mode=problem.float_mode)
        self._allocations = [Allocation(context_of(self.device).allocator, each.size) for each in problem.contents]

    def _launch(self, config: Config, *, is_dry: bool = False, **options: Any) -> Launched:
        problem, core_pool = self._problem, context_of(self.device).core_pool
        for contents, allocation in zip(problem.contents, () if self._is_clean else self._allocations, strict=False):
            contents.restore(allocation)
        self._is_clean, core_pool.is_dry = is_dry, is_dry
        config, *parts = mapped([config, *problem.call], View, lambda view: view.on(self.device, self._allocations))
        call = Call(*parts)
        return problem.target.launch(config, call._replace(options=call.options | options), self.device)

    def time(self, config: Config) -> Candidate:
        try:
            try:
                task, reads_data = self._launch(config, is_dry=True, check=False).task, False
            except NeedsValues:
                task, reads_data = self._launch(config, check=False).task, True
        except Exception as error:
            return Candidate(config=config, error=reason_of(error))
        return Candidate(
            config=config, cycles=task.cycles, duration_us=task.duration_us, bound=task.bound, reads_data=reads_data
        )

    def results(self, config: Config, scratch: Collection[str]) -> dict[str, Array]:
        """Run a candidate with the checker, and return its tensors."""
        return agreement.results(self._launch(config).tensors, scratch)


def time_batch(job: tuple[Problem, list[Config]]) -> list[Candidate]:
    """A worker's job. Filters of warnings are not for threads to change, so the caller sets those of its own."""
    problem, configs = job
    sandbox = Sandbox(problem, 1)
    with sandbox.device:
        if threading.current_thread() is not threading.main_thread():
            return list(map(sandbox.time, configs))
        with warnings.catch_warnings(action="ignore", category=KernelWarning):
            return list(map(sandbox.time, configs))
