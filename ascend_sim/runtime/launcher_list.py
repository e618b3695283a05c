"""The internal state of an `Executor`: its launchers, their workspace and their timing."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping

from ascend_sim import dtypes
from ascend_sim.chips import Chip
from ascend_sim.dtypes import DTypeLike, dtype_of
from ascend_sim.errors import SimError, Status, invalid_argument
from ascend_sim.host import fork, memory
from ascend_sim.profiling.task import Task
from ascend_sim.runtime import workspace
from ascend_sim.runtime._storage import Allocation, Slot, Storage, call_swapped
from ascend_sim.runtime.context import context_of
from ascend_sim.runtime.device import Device, allocate
from ascend_sim.runtime.l2_residency import L2Residency, L2Start, timing_alone
from ascend_sim.runtime.launcher import Launcher
from ascend_sim.runtime.tensor import (
    ShapeLike,
    Tensor,
    as_shape,
    byte_offset,
    fills_storage,
    is_flat,
    mark_written,
    place_of,
    require_values,
    storage_of,
)
from ascend_sim.timing.task_timing import Timing


def _run_launcher(device: Device, launcher: Launcher, task: Task) -> Task:
    for tensor in launcher.inputs:
        require_values(tensor)
    try:
        memory.call_checking_memory(launcher.op_type, launcher.work)
    except BaseException:
        for tensor in launcher.outputs:
            storage_of(tensor).allocation.failed_writer = launcher.name
        raise
    for tensor in launcher.outputs:
        mark_written(tensor)
    return context_of(device).record(task)


class EagerLauncherList:
    """Replaces `LauncherList` for an operator called without an executor. It allocates and runs at once."""

    def __init__(self, device: Device) -> None:
        self.device = device

    def alloc_tensor(self, shape: ShapeLike, dtype: DTypeLike) -> Tensor:
        return allocate(self.device, shape, dtype)

    def append(self, launcher: Launcher) -> None:
        queue = context_of(self.device).queue
        if queue.pending or queue.faulted:
            for tensor in (*launcher.inputs, *launcher.outputs):
                queue.wait_for(storage_of(tensor))
        timing = timing_alone(self.device.chip, launcher, lambda tensor: (storage_of(tensor), 0), "cold")
        _run_launcher(self.device, launcher, launcher.describe(timing))


class LauncherList:
    """Operators allocate tensors and append launchers here in phase one. `run` is phase two."""

    def __init__(self, device: Device, *, repeatable: bool = False) -> None:
        self.device = device
        self.launchers: list[Launcher] = []
        self.lifetimes: dict[Slot, workspace.Lifetime] = {}
        self.last_use: dict[Storage, int] = {}  # the last launcher to use each non-workspace storage
        self.outputs: set[Storage] = set()
        self.is_repeatable, self.is_launched = bool(repeatable), False
        self.repeat_blocker: str | None = None
        self.l2_start: L2Start = "cold"  # at the start of every launch
        self._layout: workspace.WorkspaceLayout | None = None
        self._residencies: dict[int, L2Residency] = {}
        self._tasks: dict[L2Start, list[Task]] = {}
        self._lock = fork.Lock()  # launches share the workspace
        self.finished_tasks: list[Task] = []  # the tasks that the latest launch has finished

    def check_open(self) -> None:
        """Raise if the executor has been launched."""
        if self.is_launched and self.is_repeatable:
            raise invalid_argument("this executor has been launched, so its launchers cannot change")
        if self.is_launched:
            raise invalid_argument("this executor is spent; to launch one again, make it with repeatable=True")

    def alloc_tensor(self, shape: ShapeLike, dtype: DTypeLike) -> Tensor:
        """Describe a workspace tensor."""
        self.check_open()
        dims, element = as_shape(shape), dtypes.of(dtype)
        if 0 in dims:
            return allocate(self.device, dims, element)
        slot = Slot(element.nbytes(math.prod(dims)))
        context_of(self.device).allocator.check_fits(slot.size)
        self.lifetimes[slot] = workspace.Lifetime()
        return Tensor(self.device, slot, element, dims)

    def lifetime(self, tensor: Tensor) -> workspace.Lifetime | None:
        """The tensor's lifetime, or None if it is outside this workspace."""
        storage = storage_of(tensor)
        lifetime = self.lifetimes.get(storage) if isinstance(storage, Slot) else None
        return None if lifetime is None or lifetime.is_repointed else lifetime

    def _external(self, tensor: Tensor) -> Storage:
        """The storage of a tensor outside the workspace, or the one that it was re-pointed at."""
        storage = storage_of(tensor)
        return storage.home if isinstance(storage, Slot) and storage in self.lifetimes and storage.home else storage

    def append(self, launcher: Launcher) -> None:
        self.check_open()
        position = len(self.launchers)
        read = [lifetime for tensor in launcher.inputs if (lifetime := self.lifetime(tensor))]
        if any(lifetime.first_write is None for lifetime in read):
            raise invalid_argument(f"{launcher.name!r} reads a workspace tensor that no earlier launcher writes")
        for lifetime in read:
            lifetime.last_read = position
        for tensor in launcher.outputs:
            if written := self.lifetime(tensor):
                written.first_write, written.last_read = (
                    position if written.first_write is None else written.first_write,
                    None,
                )
            else:
                self.outputs.add(self._external(tensor))
        for tensor in (*launcher.inputs, *launcher.outputs):
            if not self.lifetime(tensor):
                self.last_use[self._external(tensor)] = position
        self.launchers.append(launcher)
        self.invalidate()

    def replace(self, launchers: list[Launcher]) -> None:
        """Replace the launchers, and keep the tensors."""
        self.launchers, self.last_use, self.outputs = [], {}, set()
        for lifetime in self.lifetimes.values():
            lifetime.first_write = lifetime.last_read = None
        self.invalidate()
        for launcher in launchers:
            self.append(launcher)

    def forbid_repeats(self, cause: str) -> None:
        if self.is_repeatable:
            raise SimError(f"a repeatable executor cannot hold {cause}", Status.INTERNAL)
        self.repeat_blocker = cause

    def repoint(self, x: Tensor, y: Tensor) -> bool:
        """Make the producer of `x` write directly to `y`. Return False if that is unsafe or impossible."""
        lifetime, slot, target = self.lifetime(x), storage_of(x), self._external(y)
        if (
            lifetime is None
            or lifetime.first_write is None
            or not isinstance(slot, Slot)
            or not (fills_storage(x) and is_flat(y))
        ):
            return False
        if (
            self.last_use.get(target, -1) >= lifetime.first_write
            or x.size * dtype_of(x).bits % 8
            or target is not storage_of(y)
        ):
            return False
        lifetime.is_repointed, slot.home, slot.start = True, target, byte_offset(y)
        self.last_use[target] = len(self.launchers) - 1
        self.outputs.add(target)
        self.invalidate()
        return True

    @property
    def workspace_layout(self) -> workspace.WorkspaceLayout:
        if self._layout is None:
            self._layout = workspace.layout(self.lifetimes)
        return self._layout

    def timings(self, start: L2Start, chip: Chip) -> list[Timing]:
        """Time the launchers without running them. Asking again for a `chip` with other constants is cheap."""
        shared = {slot: slots[0] for slots, _ in self.workspace_layout.buckets for slot in slots}

        def locate(tensor: Tensor) -> tuple[Hashable, int]:
            storage = storage_of(tensor)
            if isinstance(storage, Slot) and storage in self.lifetimes:
                is_repointed = self.lifetimes[storage].is_repointed
                return (storage.home, storage.start) if is_repointed else (shared.get(storage, storage), 0)
            return storage, 0

        if len(self.launchers) == 1:
            return [timing_alone(chip, self.launchers[0], locate, start)]
        if chip.l2_bytes not in self._residencies:
            self._residencies[chip.l2_bytes] = L2Residency.of(chip.l2_bytes, self.launchers, locate)
        misses = self._residencies[chip.l2_bytes].misses(start)
        return [launcher.cost.demand.timing(chip, each) for launcher, each in zip(self.launchers, misses, strict=True)]

    def timed_tasks(self, start: L2Start) -> list[Task]:
        """The tasks of a launch from this state of L2, without running them."""
        if start not in self._tasks:
            timings = self.timings(start, self.device.chip)
            self._tasks[start] = list(map(Launcher.describe, self.launchers, timings))
        return list(self._tasks[start])

    def invalidate(self) -> None:
        self._layout = None
        self._residencies.clear()
        self._tasks.clear()

    def run(self, swaps: Mapping[Storage, Tensor]) -> list[Task]:
        """Run the launchers, with each storage in `swaps` replaced by its tensor."""
        with self._lock:
            self.finished_tasks = []
            return call_swapped(self._places(swaps), self._run_all)

    def _run_all(self) -> list[Task]:
        device, layout, timed = self.device, self.workspace_layout, self.timed_tasks(self.l2_start)
        allocator = context_of(device).allocator
        allocator.require_host(layout.size)
        try:
            for slots, size in layout.buckets:
                allocation = Allocation(allocator, size)
                for slot in slots:
                    slot.home = allocation
            self.is_launched = True
            for slot, lifetime in self.lifetimes.items():
                slot.invalid_reason = "no launcher writes it" if lifetime.first_write is None else None
            for launcher, task in zip(self.launchers, timed, strict=True):
                self.finished_tasks.append(_run_launcher(device, launcher, task))
        except BaseException:
            for slots, _ in layout.buckets:
                for slot in slots:
                    slot.evict("the launch of its executor failed")
            raise
        for slot in layout.temporaries:
            slot.evict("its memory was freed for reuse once it had been read; pass it to Executor.keep")
        return timed

    def _places(self, swaps: Mapping[Storage, Tensor]) -> dict[Storage, tuple[Allocation, int]]:
        """Locate the swapped tensors. Raise if an output would then overlap another tensor."""
        places = {storage: place_of(tensor) for storage, tensor in swaps.items()}
        for storage, (allocation, start) in places.items():
            for other in self.last_use:
                if other is not storage and not self.outputs.isdisjoint((storage, other)):
                    other_allocation, other_start = places.get(other) or other.place
                    if other_allocation is allocation and -other.size < other_start - start < storage.size:
                        raise invalid_argument(f"after set_address, {swaps[storage]!r} overlaps an input or output")
        return places
