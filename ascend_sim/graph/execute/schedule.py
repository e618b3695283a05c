"""Plans the memory of a whole run, and times its tasks as one list."""

from __future__ import annotations

import bisect
import dataclasses
import functools
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence

from ascend_sim.chips import Chip
from ascend_sim.graph.execute import memory_plan
from ascend_sim.graph.execute.host_data import storages_of
from ascend_sim.graph.onnx.builder import Data
from ascend_sim.graph.passes import Target
from ascend_sim.graph.passes.tasks import RUN_PASSES, TaskList
from ascend_sim.graph.passes.tasks.task_list import Chain
from ascend_sim.integers import ceil_div
from ascend_sim.profiling.profile import Profile
from ascend_sim.profiling.task import Task
from ascend_sim.runtime._storage import Storage
from ascend_sim.runtime.allocator import reserved_bytes
from ascend_sim.runtime.l2_residency import Access, L2Residency, Range, accesses
from ascend_sim.runtime.launcher import Launcher
from ascend_sim.runtime.tensor import Tensor, byte_offset, storage_of
from ascend_sim.timing.task_timing import Demand, Misses, Timing


def _scratch_bytes(chip: Chip, launcher: Launcher) -> int:
    has_system_part = launcher.op_type in chip.family.system_workspace_users and launcher.engine != "AI_CPU"
    return launcher.scratch_bytes + has_system_part * chip.family.system_workspace_bytes


def _order(queued: list[Launcher], final: list[Launcher], repeats: Mapping[range, int]) -> Sequence[int]:
    """The positions in `final` of the tasks that ran, in order. `repeats` has positions from before the passes."""
    if not repeats:
        return range(len(final))
    before = {launcher: at for at, launcher in enumerate(queued)}
    survivors = [(-1, -1), *((before[launcher], at) for at, launcher in enumerate(final) if launcher in before)]
    order, done = list[int](), 0
    for span in sorted(repeats, key=lambda each: each.stop):
        start, stop = (survivors[bisect.bisect(survivors, (edge,)) - 1][1] + 1 for edge in (span.start, span.stop))
        order += [*range(done, stop), *list(range(start, stop)) * repeats[span]]
        done = stop
    return order + list(range(done, len(final)))


def _batch(inputs: Sequence[Data]) -> int:
    """The first axis of the first input."""
    return inputs[0].shape[0] if inputs and isinstance(inputs[0], Tensor) and inputs[0].ndim > 1 else 1


def _relaunched(chip: Chip, timing: Timing, launches: float) -> Timing:
    """Add more launches of the same kernel. In each, the pipes fill and drain again."""
    each_us = timing.duration_us - timing.cycles / chip.mhz + chip.timing("slice_us")
    return timing._replace(duration_us=timing.duration_us + launches * each_us)


def _as_first(chip: Chip, timing: Timing) -> Timing:
    return timing._replace(duration_us=timing.duration_us + chip.timing("model_launch_us"))


class Schedule:
    """The tasks that a chip would run. `inputs` are live throughout, and `outputs` until the end."""

    def __init__(
        self,
        queued: TaskList,
        target: Target,
        inputs: Sequence[Data],
        outputs: Iterable[Data],
        repeats: Mapping[range, int],
    ) -> None:
        self._chip, results = target.chip, storages_of(outputs)
        self.tasks = tasks = dataclasses.replace(
            queued, launchers=list(queued.launchers), results=set(results), aliases=dict(queued.aliases)
        )
        tasks.inputs, tasks.batch, tasks.chains, tasks.retimed = storages_of(inputs), _batch(inputs), [], {}
        for each in RUN_PASSES:
            each(tasks, target)
        self.launchers = [tasks.retimed.get(launcher, launcher) for launcher in tasks.launchers]
        """The tasks as they are timed."""
        self._order = _order(queued.launchers, tasks.launchers, repeats)
        self._weights: set[Storage] = set()
        self._buffers: dict[Hashable, memory_plan.Buffer] = {}
        end = max(len(tasks.launchers) - 1, 0)
        self._use(tasks.inputs, 0)
        for at, launcher in enumerate(tasks.launchers):
            self._use([*tasks.reads(launcher), *map(storage_of, launcher.outputs)], at)
            if scratch := _scratch_bytes(self._chip, launcher):
                self._buffers[at] = at, at, reserved_bytes(scratch)
        results = [tasks.converted[None].get(storage, storage) for storage in results]
        self._kept = {self._home(storage)[0] for storage in (*tasks.inputs, *results)}
        self._use((storage for storage in (*tasks.inputs, *results) if self._home(storage)[0] in self._buffers), end)
        self._plan = memory_plan.plan(self._buffers, len(tasks.launchers))
        self._slices = {at: chain.slices for chain in tasks.chains for at in chain.span}
        self._misses: dict[int, tuple[list[Misses], list[Misses]]] = {}

    def _home(self, storage: Storage) -> tuple[Storage, int]:
        offset = 0
        while storage in self.tasks.aliases:
            storage, start = self.tasks.aliases[storage]
            offset += start
        return storage, offset

    def _use(self, storages: Iterable[Storage], at: int) -> None:
        for storage in storages:
            home = self._home(storage)[0] if self.tasks.aliases else storage
            if home in self.tasks.weights:
                self._weights.add(home)
            elif home.size:
                padded = self.tasks.padded_bytes.get(home)
                new = at, at, home.reserved_bytes if padded is None else reserved_bytes(padded)
                first, _, size = self._buffers.get(home, new)
                self._buffers[home] = first, at, size

    def _range(self, tensor: Tensor, storage: Storage) -> Range:
        """The buffer that holds a tensor, with the start and the size there."""
        (home, start), room = self._home(storage), self.tasks.size_of(storage)
        # A broadcast view is larger than what it reads.
        size = room if tensor.nbytes >= storage.size else tensor.nbytes * room // storage.size
        return home, start + min(byte_offset(tensor), room - size) if tensor.offset else start, size

    def _accesses(self, launcher: Launcher, timed: Launcher) -> list[Access]:
        inputs = list(map(self._range, launcher.inputs, self.tasks.reads(launcher)))
        return accesses(timed.cost.demand, inputs, [self._range(out, storage_of(out)) for out in launcher.outputs])

    def _placed(self, access: Access) -> Access:
        offset = self._plan.offsets.get(access.memory)
        return access if offset is None else Access("arena", offset + access.start, access.size, access.writes)

    def _sliced(self, chain: Chain, used: list[list[Access]]) -> Iterator[tuple[int, list[Access]]]:
        """Yield each launch of a chain, with its task's position. Every slice reuses the chain's inner buffers."""
        (span, slices), inner = chain, {}
        for home in dict.fromkeys(each.memory for at in span for each in used[at]):
            first, last, size = self._buffers.get(home, (-1, -1, 0))
            if first in span and last in span and home not in self._kept:
                inner[home] = first - span.start, last - span.start, ceil_div(size, slices)
        offsets = memory_plan.plan(inner, len(span)).offsets

        def part(access: Access, index: int) -> Access:
            if access.memory in self._weights:
                return access
            size = ceil_div(access.size, slices)
            if access.memory in offsets:
                return Access("slices", offsets[access.memory] + access.start // slices, size, access.writes)
            memory, start, _, writes = self._placed(access)
            return Access(memory, start + index * size, size, writes)

        return ((at, [part(each, index) for each in used[at]]) for index in range(slices) for at in span)

    def _find_misses(self, chip: Chip) -> tuple[list[Misses], list[Misses]]:
        """Return each task's misses without L2 fusion, and with it."""
        used = list(map(self._accesses, self.tasks.launchers, self.launchers))
        launches = [(at, list(map(self._placed, each))) for at, each in enumerate(used)]
        whole = L2Residency(chip.l2_bytes, [each for _, each in launches]).misses("steady")
        if not self.tasks.chains:
            return whole, whole
        for chain in reversed(self.tasks.chains):
            launches[chain.span.start : chain.span.stop] = self._sliced(chain, used)
        found = L2Residency(chip.l2_bytes, [each for _, each in launches]).misses("steady")
        read, written_back = [0.0] * len(used), [0.0] * len(used)
        for (at, _), misses in zip(launches, found, strict=True):
            read[at] += misses.read
            written_back[at] += misses.written_back
        return whole, [Misses(*each, code=True) for each in zip(read, written_back, strict=True)]

    def _task_timings(self, chip: Chip) -> list[Timing]:
        if chip.l2_bytes not in self._misses:
            self._misses[chip.l2_bytes] = self._find_misses(chip)
        share, slices = chip.timing("l2_fusion_share"), self._slices

        @functools.lru_cache(maxsize=1024, typed=True)
        def timing(demand: Demand, whole: Misses, fused: Misses, count: int) -> Timing:
            read, written_back = (a + share * (b - a) for a, b in zip(whole[:2], fused[:2], strict=True))
            found = demand.timing(chip, Misses(read, written_back, code=True))
            return _relaunched(chip, found, share * (count - 1)) if count > 1 else found

        cases = enumerate(zip(self.launchers, *self._misses[chip.l2_bytes], strict=True))
        return [timing(each.cost.demand, whole, fused, slices.get(at, 1)) for at, (each, whole, fused) in cases]

    def timings(self, chip: Chip) -> list[Timing]:
        """Time the tasks as a model that runs again and again. `chip` may have other constants than the planned one."""
        timings = self._task_timings(chip)
        return [_as_first(chip, first) for first in timings[:1]] + timings[1:]

    def _describe(self, at: int, timing: Timing) -> Task:
        task = self.launchers[at].describe(timing)
        if at not in self._slices:
            return task
        return dataclasses.replace(task, attributes={**task.attributes, "l2_slices": self._slices[at]})

    def profile(self, notes: Iterable[str]) -> Profile:
        profile, timings = Profile(self._chip), self._task_timings(self._chip)
        tasks = [self._describe(at, timing) for at, timing in enumerate(timings)]
        profile.tasks = list(map(tasks.__getitem__, self._order))
        if tasks:  # a loop may come back to the first task, but the model starts once
            profile.tasks[0] = self._describe(0, _as_first(self._chip, timings[0]))
        profile.weight_bytes = sum(storage.reserved_bytes for storage in self._weights)
        profile.peak_bytes = profile.weight_bytes + self._plan.size
        profile.live_bytes = dict(enumerate(map(self._plan.live_bytes.__getitem__, self._order)))
        profile.notes = list(notes)
        return profile


class LazyProfile:
    """A profile that is made when it is first read. Timing is slow, and many runs are never asked for it.

    Later runs may have resized the graph by then, so the passes over a whole run read no lengths or constants from it.
    """

    def __init__(self, make: Callable[[], Profile]) -> None:
        self._profile: Profile | Callable[[], Profile] = make

    def get(self) -> Profile:
        if not isinstance(profile := self._profile, Profile):
            self._profile = profile = profile()
        return profile
