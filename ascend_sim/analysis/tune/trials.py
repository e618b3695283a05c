"""Runs candidates on a device of their own, with copies of the caller's tensors."""

from __future__ import annotations

import os
import traceback
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from ascend_sim.analysis.tune import agreement
from ascend_sim.analysis.tune.result import Candidate
from ascend_sim.analysis.tune.snapshot import Contents, View, mapped
from ascend_sim.analysis.tune.space import Config
from ascend_sim.analysis.tune.targets import Call, KernelTarget, Launched, OperatorTarget
from ascend_sim.chips import Chip
from ascend_sim.engine._runner import NeedsValues
from ascend_sim.errors import SimError
from ascend_sim.runtime._storage import Allocation
from ascend_sim.runtime.context import context_of
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.tensor import Tensor, place_of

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
        self.problem, self._is_clean = problem, False
        self.device = Device(problem.chip, threads=threads, float_mode=problem.float_mode)
        self._allocations = [Allocation(context_of(self.device).allocator, each.size) for each in problem.contents]

    def reset(self) -> None:
        if not self._is_clean:
            for contents, allocation in zip(self.problem.contents, self._allocations, strict=True):
                contents.restore(allocation)
            self._is_clean = True

    def _launch(self, config: Config, *, is_dry: bool = False, **options: Any) -> Launched:
        problem, core_pool = self.problem, context_of(self.device).core_pool
        self.reset()
        self._is_clean, core_pool.is_dry = is_dry, is_dry
        config, *parts = mapped([config, *problem.call], View, lambda view: view.on(self.device, self._allocations))
        call = Call(*parts)
        return problem.target.launch(config, call._replace(options=call.options | options), self.device)

    def time(self, config: Config) -> Candidate:
        try:
            try:
                task, reads_data = self._launch(config, is_dry=True, check=False).task, False
            except NeedsValues:  # with the caller's `check`, which moves the cycles of blocks that poll
                task, reads_data = self._launch(config).task, True
        except Exception as error:
            return Candidate(config=config, error=reason_of(error))
        return Candidate(
            config=config, cycles=task.cycles, duration_us=task.duration_us, bound=task.bound, reads_data=reads_data
        )

    def results(self, config: Config, scratch: Collection[str]) -> dict[str, agreement.Result]:
        """Run a candidate with the checker, and return its tensors."""
        accesses: list[tuple[int, int, bool, bool]] = []
        context_of(self.device).on_accesses = accesses.extend
        try:
            tensors = agreement.compared(self._launch(config).tensors, scratch)
        finally:
            context_of(self.device).on_accesses = None
        stores = [range(start, start + size) for start, size, writes, _ in accesses if writes]

        def is_given(tensor: Tensor) -> bool:  # an operator's new output holds no earlier result
            return place_of(tensor)[0] in self._allocations

        return {name: agreement.result(each, stores if is_given(each) else ()) for name, each in tensors.items()}
