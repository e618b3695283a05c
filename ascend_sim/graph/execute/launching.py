"""Computes the values of a stretch of tasks."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping

from ascend_sim.errors import SimError
from ascend_sim.graph.blame import blame
from ascend_sim.graph.execute import memory_plan
from ascend_sim.graph.execute.host_data import HostSlot
from ascend_sim.graph.ir import Node
from ascend_sim.host import memory
from ascend_sim.runtime._storage import Slot, Storage
from ascend_sim.runtime._work import TaskLoop
from ascend_sim.runtime.context import context_of
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.launcher import Launcher
from ascend_sim.runtime.tensor import storage_of

_SPARE_BYTES = 1 << 20  # this arena is only the host's, and a tighter one takes longer to find


class Segment:
    """The tasks between two waits of the host, with their memory. It can run any number of times.

    What is needed afterwards gets memory of its own. The rest shares an arena that exists only during `run`.
    """

    def __init__(
        self, device: Device, launchers: list[Launcher], nodes: Mapping[Launcher, tuple[Node, ...]],
        results: Container[Storage],
    ) -> None:  # fmt: skip
        self._context, self._launchers, self._nodes = context_of(device), launchers, nodes
        self.after_task: Callable[[Launcher, int], None] | None = None
        """Gets each task that raises overflow flags, and those, while its inputs and outputs are still readable."""
        self.suspects: Container[Launcher] = ()
        """The tasks that `after_task` gets even without flags."""
        self._device, self._uploads, self._results = device, dict[HostSlot, None](), dict[Slot, None]()
        buffers: dict[Slot, memory_plan.Buffer] = {}
        for at, launcher in enumerate(launchers):
            for slot in (*map(storage_of, launcher.inputs + launcher.outputs), *launcher.temporaries):
                if isinstance(slot, HostSlot):
                    self._uploads[slot] = None
                elif not isinstance(slot, Slot) or slot.home is not None:
                    continue
                elif slot in results:
                    self._results[slot] = None
                else:
                    first, _, size = buffers.get(slot) or (at, at, slot.reserved_bytes)
                    buffers[slot] = first, at, size
        self._arena: Slot | None = None
        self._offsets: Mapping[Slot, int] = {}
        if buffers:
            plan = memory_plan.plan(buffers, len(launchers), _SPARE_BYTES)
            self._arena, self._offsets = Slot(plan.size), plan.offsets
        self.place()

    def place(self) -> None:
        """Give every tensor its place. A run after some have been freed needs this again."""
        for uploaded in self._uploads:
            uploaded.upload(self._device)
        for slot, offset in self._offsets.items():
            slot.home, slot.start, slot.invalid_reason = self._arena, offset, None
        for slot in self._results:
            slot.borrow(self._context.allocator)

    def release(self) -> None:
        """Free its tensors, until this segment or another places them again."""
        for slot in (*self._offsets, *self._results):
            slot.start = 0
            slot.evict("the run has ended")

    def _described(self, launcher: Launcher) -> str:
        node, *others = self._nodes[launcher]
        return f"node {launcher.name!r}" if others else f"node {node.name!r} ({node.op_type})"

    def run(self) -> None:
        on_task, loop = self._context.on_task, TaskLoop(self._launchers)
        try:
            if self._arena:
                self._arena.borrow(self._context.allocator)
            try:
                loop.run(self.after_task, self.suspects, on_task and (lambda launcher: on_task(launcher.name)))
            except MemoryError as error:
                if loop.running is None:
                    raise
                raise memory.out_of_memory(loop.running.op_type, error) from None
        except SimError as error:
            if loop.running is not None:
                blame(error, self._described(loop.running))
            raise
        finally:
            if self._arena:
                self._arena.evict("the tasks that use it have run")
