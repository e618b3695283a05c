"""Collects the tasks of a run, and launches them when the host needs a value."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

from ascend_sim import dtypes
from ascend_sim.dtypes import DType, DTypeLike, dtype_of
from ascend_sim.graph.execute.launching import Segment
from ascend_sim.graph.ir import Node
from ascend_sim.graph.onnx.builder import Data
from ascend_sim.graph.passes import Target
from ascend_sim.graph.passes.tasks import REGION_PASSES, TaskList
from ascend_sim.runtime._storage import Slot, Storage
from ascend_sim.runtime.context import context_of
from ascend_sim.runtime.device import Device, allocate
from ascend_sim.runtime.executor import Executor
from ascend_sim.runtime.launcher import Launcher
from ascend_sim.runtime.launcher_list import LauncherList
from ascend_sim.runtime.tensor import Shape, ShapeLike, Tensor, as_shape, storage_of


class _Appended(LauncherList):
    """Only lists what operators append. Lifetimes follow from the whole run."""

    recycled: list[Tensor] | None = None
    """What a node has allocated so far, followed by what it went on to allocate in an earlier run."""
    position = 0

    def _new(self, dims: Shape, element: DType) -> Tensor:
        if 0 in dims:
            return allocate(self.device, dims, element)
        slot = Slot(element.nbytes(math.prod(dims)))
        context_of(self.device).allocator.check_fits(slot.size)
        return Tensor(self.device, slot, element, dims)

    def alloc_tensor(self, shape: ShapeLike, dtype: DTypeLike) -> Tensor:
        dims, element, known, at = as_shape(shape), dtypes.of(dtype), self.recycled, self.position
        if known is None:
            return self._new(dims, element)
        if at == len(known) or known[at].shape != dims or dtype_of(known[at]) is not element:
            known[at : at + 1] = [self._new(dims, element)]
        self.position += 1
        return known[at]

    def append(self, launcher: Launcher) -> None:
        self.launchers.append(launcher)


class TaskQueue(Executor):
    """The executor that parsers pass to operators.

    A task is first appended, then claimed by its node, then closed in a region that may fuse it, and then launched.
    """

    _list: _Appended

    def __init__(self, device: Device, target: Target) -> None:
        super().__init__(device)
        self._list, self._target = _Appended(device), target
        self.appended = self._list.launchers
        self.weights: set[Storage] = set()
        self.tasks = TaskList([], {}, (), self.weights)
        """The tasks of the closed regions."""
        self._region: list[Launcher] = []
        self._unlaunched: list[Launcher] = []
        self._holders: Counter[Storage] = Counter()
        self._expired: list[Slot] = []
        self.repeats: Counter[range] = Counter()
        """How many more times stretches of those tasks have run, as the replayed trips of a loop."""
        self._made_offline: dict[Hashable, Storage] = {}
        self.claimed: list[Launcher] = []
        """The tasks of the last node."""
        self.segment: Segment | None = None
        """The last one."""

    def recycle(self, tensors: list[Tensor]) -> None:
        """Allocate these tensors again, in order. One of the wrong type is replaced, in the list too."""
        self._list.recycled, self._list.position = tensors, 0

    def keep(self, tensor: Tensor) -> Tensor:
        """Hold a tensor for good."""
        self._holders[storage_of(tensor)] += 1
        return tensor

    def hold(self, held: Iterable[Data | None]) -> None:
        """Keep tensors readable after the tasks so far. Each hold needs its own release."""
        for data in held:
            if isinstance(data, Tensor):
                self._holders[storage_of(data)] += 1

    def release(self, held: Iterable[Data | None]) -> None:
        for data in held:
            if isinstance(data, Tensor):
                self._holders[storage := storage_of(data)] -= 1
                if not self._holders[storage]:
                    del self._holders[storage]
                    if isinstance(storage, Slot) and storage not in self.weights:
                        self._expired.append(storage)

    def _is_offline(self, launcher: Launcher, results: Iterable[Data | None]) -> bool:
        """Whether it only prepares a weight for another task of its node."""
        if not (launcher.inputs and launcher.outputs and self.weights.issuperset(map(storage_of, launcher.inputs))):
            return False
        written = set(map(storage_of, launcher.outputs))
        return all(data is None or (isinstance(data, Tensor) and storage_of(data) not in written) for data in results)

    def claim(self, node: Node, results: Sequence[Data | None]) -> None:
        """Make the appended tasks those of `node`. Its work on constants is done at conversion, so it is not timed."""
        for at, launcher in enumerate(self.appended):
            self.tasks.nodes[launcher] = (node,)
            if len(self.appended) == 1 or not self._is_offline(launcher, results):
                self._region.append(launcher)
                continue
            self._unlaunched.append(launcher)
            for index, storage in enumerate(map(storage_of, launcher.outputs)):
                first = self._made_offline.setdefault((node, at, index, storage.size), storage)
                self.weights.add(storage)
                if first is not storage:  # a later trip of a loop
                    self.tasks.aliases[storage] = first, 0
        self.claimed = self.appended.copy()
        self.appended.clear()

    def close_region(self) -> None:
        """Keep later tasks from fusing with those so far."""
        if not self._region:
            return
        region = TaskList(self._region, self.tasks.nodes, self._holders, self.weights, self.tasks.call)
        self._region = []
        for each in REGION_PASSES:
            each(region, self._target)
        for launcher in region.launchers:
            origins = [origin for node in region.nodes[launcher] for origin in node.origins]
            if len(origins) > 1:
                launcher.attributes = {**launcher.attributes, "fused": {n.name: n.op_type for n in origins}}
        self.tasks.launchers += region.launchers
        self._unlaunched += region.launchers

    def last_segment(self) -> Segment:
        """The tasks that have not run yet."""
        self.close_region()
        launchers, self._unlaunched = self._unlaunched, []
        self.segment = Segment(self.device, launchers, self.tasks.nodes, self._holders)
        return self.segment

    @property
    def is_idle(self) -> bool:
        return not (self.appended or self._region or self._unlaunched)

    def wait(self) -> Segment:
        """Run the claimed tasks."""
        segment = self.last_segment()
        segment.run()
        self.free(())
        return segment

    def free(self, held: Iterable[Data]) -> None:
        """Release these tensors, and free what nothing holds any more."""
        self.release(held)
        while self._expired:
            if (slot := self._expired.pop()) not in self._holders:
                slot.evict("nothing reads it any more")
