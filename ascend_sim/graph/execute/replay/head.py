"""Keeps the tasks before a run's first wait, such as a detector's network before its NonMaxSuppression.

They depend only on the shapes of the inputs. A later run replays them, and goes on from a copy of the lowering.
"""

from __future__ import annotations

import copy
import functools
from collections.abc import Iterable, Sequence
from typing import Any

from ascend_sim.dtypes import Array
from ascend_sim.graph.execute.host_data import HostSlot
from ascend_sim.graph.execute.launching import Segment
from ascend_sim.graph.execute.loop_limit import Meter
from ascend_sim.graph.execute.lowering import Lowering
from ascend_sim.graph.execute.overflow import Watch, WatchedLowering
from ascend_sim.graph.execute.overflow.steps import Steps
from ascend_sim.graph.execute.task_queue import TaskQueue
from ascend_sim.graph.ir import Constant
from ascend_sim.graph.onnx.builder import Data
from ascend_sim.graph.passes.tasks import TaskList
from ascend_sim.runtime.launcher_list import LauncherList
from ascend_sim.runtime.tensor import Tensor, storage_of

_PARTS = Lowering, TaskQueue, LauncherList, TaskList, Meter, Watch, Steps


def _forked(part: Any, copies: dict[int, Any]) -> Any:
    """Copy a lowering's parts and their containers. The tensors, tasks and nodes in those are shared."""
    if id(part) not in copies and isinstance(part, (list, dict, set, *_PARTS)):
        copies[id(part)] = twin = copy.copy(part)
        if isinstance(part, _PARTS):
            vars(twin).update({name: _forked(member, copies) for name, member in vars(part).items()})
    return copies.get(id(part), part)


class Head:
    """`g` has just run `segment`, for the first wait of one of the model's own nodes."""

    def __init__(self, g: WatchedLowering, inputs: Sequence[Data], segment: Segment) -> None:
        self.compiled, self.inputs, self._segment = g.compiled, list(inputs), segment
        self._g: WatchedLowering = _forked(g, {})
        self._g.after_head = None
        self._g.nodes_run -= 1  # it is lowered again
        self._position = [node for node, _ in g.compiled.steps[g.compiled.graph]].index(g.node)
        slots = (storage_of(data) for data in inputs if isinstance(data, Tensor))
        self._fed = [slot for slot in slots if isinstance(slot, HostSlot)]

    @classmethod
    def of(cls, g: Lowering, inputs: Sequence[Data], segment: Segment) -> Head | None:
        is_plain = all(isinstance(data, Tensor) and isinstance(storage_of(data), HostSlot) for data in inputs)
        return cls(g, inputs, segment) if is_plain and isinstance(g, WatchedLowering) else None

    def run(self, arrays: Iterable[Array]) -> tuple[Lowering, list[Data]]:
        """Replay the tasks on other inputs, and lower the remaining nodes. Return the lowering and its outputs."""
        g: WatchedLowering = _forked(self._g, {})
        for slot, array in zip(self._fed, arrays, strict=True):
            slot.source, slot.home = Constant.of(array), None
        assert isinstance(self._segment.after_task, functools.partial)
        self._segment.after_task = functools.partial(g.watch.after_task, *self._segment.after_task.args)
        g.watch.start()
        self._segment.place()
        self._segment.run()
        return g, g.finish(self.compiled.graph, self._position)

    def release(self) -> None:
        """Free the memory that a finished run still holds."""
        self._segment.release()
