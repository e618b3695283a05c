"""The internal state of a `Device`. Other layers get it from `context_of(device)`."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import TYPE_CHECKING

from ascend_sim.chips import Chip
from ascend_sim.host._threads import ThreadPool
from ascend_sim.launch.core_pool import CorePool
from ascend_sim.profiling.profile import Profile
from ascend_sim.profiling.task import Task
from ascend_sim.runtime.allocator import Allocator
from ascend_sim.runtime.streams import WorkQueue
from ascend_sim.timing.tapes import LaunchTapes

if TYPE_CHECKING:
    from ascend_sim.runtime.device import Device

OPEN_PROFILES: ContextVar[tuple[dict[Context, Profile], ...]] = ContextVar("open_profiles", default=())
"""The profiles that this thread is collecting, each under its device's context. A closed one's entry is empty.

A finaliser may close one, and Python 3.11 crashes if a finaliser sets a context variable while another is being set.
"""


class Context:
    """The allocator, cores and work queue of one device."""

    def __init__(self, chip: Chip, float_mode: str, threads: int) -> None:
        self.allocator = Allocator(chip)
        self.core_pool = CorePool(chip, float_mode, threads)
        self.aicpu_pool = ThreadPool(min(threads, chip.aicpu_cores))
        self.queue = WorkQueue()
        self.on_task: Callable[[str], None] | None = None
        """Called with the name of each task that has run."""
        self.on_accesses: Callable[[list[tuple[int, int, bool, bool]]], None] | None = None
        """Called with each checked launch's `KernelLaunch.accesses`, so that ACL can order them between streams."""
        self.on_tapes: Callable[[LaunchTapes], None] | None = None
        """Called with each kernel launch's tapes, so that calibration can time them with other constants."""

    @property
    def is_profiled(self) -> bool:
        return any(self in entry for entry in OPEN_PROFILES.get())

    def add_to_profiles(self, tasks: Iterable[Task]) -> None:
        for entry in OPEN_PROFILES.get():
            if (profile := entry.get(self)) is not None:
                profile.tasks += tasks

    def record(self, task: Task) -> Task:
        """Add a finished task to this device's open profiles, and report it to `on_task`."""
        self.add_to_profiles((task,))
        if self.on_task:
            self.on_task(task.name)
        return task


context_of: Callable[[Device], Context] = operator.attrgetter("_context")
