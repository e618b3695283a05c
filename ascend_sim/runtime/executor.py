"""The two phases of an operator call: describe tensors and launchers, then run them."""

from __future__ import annotations

import functools
import math
from collections.abc import Hashable, Mapping

from ascend_sim import dtypes
from ascend_sim.chips import Chip
from ascend_sim.dtypes import DTypeLike
from ascend_sim.errors import SimError, Status, invalid_argument
from ascend_sim.host import fork, memory
from ascend_sim.profiling.task import Task
from ascend_sim.runtime import workspace
from ascend_sim.runtime._storage import Block, Slot, Storage, call_swapped
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.l2_residency import Residency, Start, timing_alone
from ascend_sim.runtime.launcher import Launcher
from ascend_sim.runtime.streams import Stream
from ascend_sim.runtime.tensor import ShapeLike, Tensor, as_shape
from ascend_sim.timing.task_timing import Timing

MOST_RANK = 8


def _run(device: Device, launcher: Launcher, task: Task) -> Task:
    for tensor in launcher.inputs:
        tensor._check_values()
    try:
        memory.reporting_shortage(launcher.op_type, launcher.work)
    except BaseException:
        for tensor in launcher.outputs:
            tensor._storage.block.spoiled_by = launcher.name
        raise
    for tensor in launcher.outputs:
        tensor._mark_written()
    return device._record(task)


class Eager:
    """Stands in for an executor when an operator is given none: tensors are real, and launchers run at once."""

    def __init__(self, device: Device) -> None:
        self.device = device

    def alloc_tensor(self, shape: ShapeLike, dtype: DTypeLike) -> Tensor:
        return self.device._allocate(shape, dtype)

    def _append(self, launcher: Launcher) -> None:
        for tensor in (*launcher.inputs, *launcher.outputs):
            self.device._timeline.settle(tensor._storage)
        timing = timing_alone(self.device.chip, launcher, lambda tensor: (tensor._storage, 0), "cold")
        _run(self.device, launcher, launcher.describe(timing))


class Executor:
    """Collects the launchers of the operators that are given it as `executor=`, and runs them in `launch`."""

    def __init__(self, device: Device, *, repeatable: bool = False) -> None:
        if not isinstance(device, Device):
            raise SimError(f"an Executor needs a Device, not {device!r}", Status.NULL_ARGUMENT)
        self.device = device
        self._launchers: list[Launcher] = []
        self._lives: dict[Slot, workspace.Life] = {}
        self._last_use: dict[Storage, int] = {}
        """For each storage outside the workspace, the last launcher that touches it."""
        self._outputs: set[Storage] = set()
        self._swaps: dict[Storage, Tensor] = {}
        self._is_repeatable, self._is_launched = bool(repeatable), False
        self._unrepeatable: str | None = None
        self._l2_start: Start = "cold"
        """What L2 holds when any launch begins."""
        self._layout: workspace.Layout | None = None
        self._residencies: dict[int, Residency] = {}
        self._tasks: dict[Start, list[Task]] = {}
        self._turn = fork.lock()
        self._done: list[Task] = []
        """What the latest launch has finished."""

    @property
    def launchers(self) -> tuple[Launcher, ...]:
        return tuple(self._launchers)

    @property
    def workspace_size(self) -> int:
        """The bytes that a launch needs for the workspace tensors."""
        return self._workspace.size

    @property
    def _workspace(self) -> workspace.Layout:
        if self._layout is None:
            self._layout = workspace.layout(self._lives)
        return self._layout

    def alloc_tensor(self, shape: ShapeLike, dtype: DTypeLike) -> Tensor:
        """Describe a workspace tensor. It has no address until the launch."""
        self._check_open()
        dims, element = as_shape(shape), dtypes.of(dtype)
        if 0 in dims:
            return self.device._allocate(dims, element)
        slot = Slot(element.nbytes(math.prod(dims)))
        self.device._allocator.check_fits(slot.size)
        self._lives[slot] = workspace.Life()
        return Tensor(self.device, slot, element, dims)

    def keep(self, tensor: Tensor) -> Tensor:
        """Make `tensor` readable after the launch, even though a launcher reads it."""
        phase_one(self, tensor)
        if life := self._life(tensor):
            life.is_kept = True
            self._forget_times()
        return tensor

    def set_repeatable(self) -> None:
        """Allow any number of launches. Call it before the first."""
        if not self._is_repeatable:
            self._check_open()
        if self._unrepeatable:
            raise SimError(f"an executor cannot be repeatable if it holds {self._unrepeatable}", Status.INTERNAL)
        self._is_repeatable = True

    def set_address(self, planned: Tensor, actual: Tensor) -> None:
        """In later launches, use `actual` wherever the operators were given `planned`, as an input or an output."""
        _check_tensors(self.device, (planned, actual))
        if not self._is_repeatable:
            raise invalid_argument("only a repeatable executor can change addresses; call set_repeatable first")
        if planned._storage not in self._last_use:
            raise invalid_argument(
                f"{planned!r} is not an input or output of this executor; to choose where a result goes, "
                "end with ops.view_copy"
            )
        if (planned.shape, planned._type) != (actual.shape, actual._type):
            raise invalid_argument(f"only the address can change, but {planned!r} would become {actual!r}")
        if not planned._fills_storage or not actual._is_flat:
            raise invalid_argument("set_address replaces a whole tensor, not a part of one, with a contiguous tensor")
        self._swaps[planned._storage] = actual

    def launch(self, stream: Stream | None = None) -> list[Task]:
        """Run the launchers in order, and return their tasks. With a stream, queue them and return at once."""
        timeline = self.device._timeline
        if stream is not None and (not isinstance(stream, Stream) or stream._timeline is not timeline):
            raise invalid_argument(f"launch takes a stream of the executor's Device, not {stream!r}")
        if not self._is_repeatable:
            self._check_open()
        swaps = dict(self._swaps)
        if stream is None:
            for storage in self._last_use:
                timeline.settle(swaps[storage]._storage if storage in swaps else storage)
            timeline.advance()
            return self._perform(swaps)
        self._is_launched = True
        outputs = [swaps[storage]._storage.root if storage in swaps else storage for storage in self._outputs]
        tasks = self._timed(self._l2_start)
        stream._launch(functools.partial(self._perform, swaps), [*outputs, *self._lives])
        return tasks

    def _timings(self, start: Start, chip: Chip) -> list[Timing]:
        """Nothing is run or recorded, so it is cheap to ask again for a `chip` with other rates and constants."""
        shared = {slot: slots[0] for slots, _ in self._workspace.buckets for slot in slots}

        def locate(tensor: Tensor) -> tuple[Hashable, int]:
            storage = tensor._storage
            if isinstance(storage, Slot) and storage in self._lives:
                is_repointed = self._lives[storage].is_repointed
                return (storage.home, storage.start) if is_repointed else (shared.get(storage, storage), 0)
            return storage, 0

        if len(self._launchers) == 1:
            return [timing_alone(chip, self._launchers[0], locate, start)]
        if chip.l2_bytes not in self._residencies:
            self._residencies[chip.l2_bytes] = Residency.of(chip.l2_bytes, self._launchers, locate)
        misses = self._residencies[chip.l2_bytes].misses(chip, start)
        return [launcher.cost.demand.timing(chip, each) for launcher, each in zip(self._launchers, misses, strict=True)]

    def _timed(self, start: Start) -> list[Task]:
        """The tasks of a launch from this state of L2, without running them."""
        if start not in self._tasks:
            timings = self._timings(start, self.device.chip)
            self._tasks[start] = list(map(Launcher.describe, self._launchers, timings))
        return list(self._tasks[start])

    def _forget_times(self) -> None:
        self._layout = None
        self._residencies.clear()
        self._tasks.clear()

    def _perform(self, swaps: Mapping[Storage, Tensor]) -> list[Task]:
        with self._turn:  # its launches share the workspace
            self._done = []
            return call_swapped(self._places(swaps), self._run_all)

    def _run_all(self) -> list[Task]:
        device, layout, timed = self.device, self._workspace, self._timed(self._l2_start)
        device._allocator.expect(layout.size)
        try:
            for slots, size in layout.buckets:
                block = Block(device._allocator, size)
                for slot in slots:
                    slot.home = block
            self._is_launched = True
            for slot, life in self._lives.items():
                slot.absence = "no launcher writes it" if life.born is None else None
            for launcher, task in zip(self._launchers, timed, strict=True):
                self._done.append(_run(device, launcher, task))
        except BaseException:
            for slots, _ in layout.buckets:
                for slot in slots:
                    slot.evict("the launch of its executor failed")
            raise
        for slot in layout.passing:
            slot.evict("its memory was freed for reuse once it had been read; pass it to Executor.keep")
        return timed

    def _places(self, swaps: Mapping[Storage, Tensor]) -> dict[Storage, tuple[Block, int]]:
        """Where the swapped tensors now lie, which must not make an output overlap another tensor."""
        places = {storage: tensor._place for storage, tensor in swaps.items()}
        for storage, (block, start) in places.items():
            for other in self._last_use:
                if other is not storage and not self._outputs.isdisjoint((storage, other)):
                    other_block, other_start = places.get(other) or other.place
                    if other_block is block and -other.size < other_start - start < storage.size:
                        raise invalid_argument(f"after set_address, {swaps[storage]!r} overlaps an input or output")
        return places

    def _check_open(self) -> None:
        if self._is_launched and self._is_repeatable:
            raise invalid_argument("this executor has been launched, so its launchers cannot change")
        if self._is_launched:
            raise invalid_argument("this executor is spent; to launch one again, make it with repeatable=True")

    def _life(self, tensor: Tensor) -> workspace.Life | None:
        """None for a tensor outside this workspace."""
        life = self._lives.get(tensor._storage) if isinstance(tensor._storage, Slot) else None
        return None if life is None or life.is_repointed else life

    def _outside(self, tensor: Tensor) -> Storage:
        """The storage of a tensor outside the workspace, or the one that it was re-pointed at."""
        storage = tensor._storage
        return storage.home if isinstance(storage, Slot) and storage in self._lives and storage.home else storage

    def _append(self, launcher: Launcher) -> None:
        self._check_open()
        position = len(self._launchers)
        read = [life for tensor in launcher.inputs if (life := self._life(tensor))]
        if any(life.born is None for life in read):
            raise invalid_argument(f"{launcher.name!r} reads a workspace tensor that no earlier launcher writes")
        for life in read:
            life.last_read = position
        for tensor in launcher.outputs:
            if written := self._life(tensor):
                written.born, written.last_read = position if written.born is None else written.born, None
            else:
                self._outputs.add(self._outside(tensor))
        for tensor in (*launcher.inputs, *launcher.outputs):
            if not self._life(tensor):
                self._last_use[self._outside(tensor)] = position
        self._launchers.append(launcher)
        self._forget_times()

    def _replace(self, launchers: list[Launcher]) -> None:
        """Start again with other launchers for the same tensors."""
        self._launchers, self._last_use, self._outputs = [], {}, set()
        for life in self._lives.values():
            life.born = life.last_read = None
        self._forget_times()
        for launcher in launchers:
            self._append(launcher)

    def _forbid_repeats(self, cause: str) -> None:
        if self._is_repeatable:
            raise SimError(f"a repeatable executor cannot hold {cause}", Status.INTERNAL)
        self._unrepeatable = cause

    def _repoint(self, x: Tensor, y: Tensor) -> bool:
        """Have the producer of `x` write `y` itself, unless a launcher would see `y` change too early."""
        life, slot, target = self._life(x), x._storage, self._outside(y)
        if life is None or life.born is None or not isinstance(slot, Slot) or not (x._fills_storage and y._is_flat):
            return False
        if self._last_use.get(target, -1) >= life.born or x.size * x._type.bits % 8 or target is not y._storage:
            return False
        life.is_repointed, slot.home, slot.start = True, target, y._byte_offset
        self._last_use[target] = len(self._launchers) - 1
        self._outputs.add(target)
        self._forget_times()
        return True


def _check_tensors(device: Device | None, tensors: tuple[Tensor, ...]) -> Device:
    for tensor in tensors:
        if not isinstance(tensor, Tensor):
            found = "None" if tensor is None else f"a {type(tensor).__name__}; Device.tensor makes one"
            raise SimError(f"an operator takes a Tensor, but was given {found}", Status.NULL_ARGUMENT)
        device = device or tensor.device
        if tensor.device is not device:
            raise invalid_argument(f"{tensor!r} belongs to another Device than the rest of the call")
    if device is None:
        raise SimError("an operator needs a tensor or an executor to take its device from", Status.NULL_ARGUMENT)
    return device


def phase_one(executor: Executor | None, *tensors: Tensor) -> Executor | Eager:
    """The checks that every operator starts with. Returns what it should allocate from and append to."""
    if executor is not None and not isinstance(executor, Executor):
        raise invalid_argument(f"executor must be an Executor or None, not {executor!r}")
    device = _check_tensors(None if executor is None else executor.device, tensors)
    for tensor in tensors:
        if tensor.ndim > MOST_RANK:
            raise invalid_argument(f"operators take at most {MOST_RANK} dimensions, but {tensor!r} has {tensor.ndim}")
    if executor is None:
        return Eager(device)
    executor._check_open()
    return executor
