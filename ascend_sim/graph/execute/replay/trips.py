"""Runs the later trips of a long Loop without lowering its body again."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ascend_sim.dtypes import Array, dtype_of
from ascend_sim.graph.execute import host_data
from ascend_sim.graph.execute.loop_limit import work_of
from ascend_sim.graph.onnx.builder import Data
from ascend_sim.runtime.tensor import Tensor, host_view

if TYPE_CHECKING:
    from ascend_sim.graph.execute.lowering import Lowering

FIRST_TRIP = 1000
"""An estimate follows no more trips than this, so it agrees with a run."""


def _tensors(held: Sequence[Data]) -> list[Tensor] | None:
    found = [data for data in held if isinstance(data, Tensor) and dtype_of(data).bits >= 8]
    return found if len(found) == len(held) else None


class TripReplay:
    """Records one trip on inputs at fixed addresses. If its tasks hold for any values, they serve every later trip.

    Those trips are timed like the one before the recorded one, whose tasks start at `previous`.
    """

    def __init__(self, g: Lowering, carried: list[Tensor], previous: int) -> None:
        g.wait(carried)
        self._g, self._timed_like = g, range(previous, len(g.queue.tasks.launchers))
        arrays = np.array(FIRST_TRIP, np.int64), *map(host_data.host_array, carried)
        self.inputs = [g.device.tensor(array) for array in arrays]
        """The body's inputs for the recorded trip."""
        self._waits, self._nodes = g.waits, g.nodes_run
        self._rows: list[list[Array]] = []

    @classmethod
    def start(cls, g: Lowering, carried: Sequence[Data], previous: int) -> TripReplay | None:
        tensors = _tensors(carried) if g.computes_values else None
        return None if tensors is None else cls(g, tensors, previous)

    def finish_recording(self, carried: Sequence[Data], scanned: Sequence[Data]) -> bool:
        """Take the outputs of the recorded trip, and return whether it can be replayed."""
        g, outputs = self._g, _tensors([*carried, *scanned])
        has_same_tasks = len(g.queue.tasks.launchers) == self._timed_like.stop + len(self._timed_like)
        if outputs is None or g.waits != self._waits or not has_same_tasks:
            return False
        if any((a.shape, a.dtype) != (b.shape, b.dtype) for a, b in zip(self.inputs[1:], outputs, strict=False)):
            return False
        self._segment, self._nodes = g.queue.last_segment(), g.nodes_run - self._nodes
        self._segment.run()
        self._work = work_of(g.queue.tasks.launchers[self._timed_like.stop :])
        self._trip, *self._sources = map(host_view, self.inputs)
        self._results = list(map(host_data.host_array, outputs))
        self._rows.append([result.copy() for result in self._results[len(carried) :]])
        return True

    def run(self, trip: int) -> None:
        """Run a trip. The recorded trip's carried outputs then hold the new values."""
        count = len(self._sources)
        for source, values in zip(self._sources, [result.copy() for result in self._results[:count]], strict=True):
            source[...] = values
        self._trip[...] = trip
        self._segment.run()
        self._rows.append([result.copy() for result in self._results[count:]])
        self._g.nodes_run += self._nodes
        self._g.meter.add(self._work)
        self._g.queue.repeats[self._timed_like] += 1

    def scanned(self) -> list[Data]:
        """The scan outputs of the recorded and the replayed trips, each joined along a new first axis."""
        return [host_data.from_host(self._g.device, np.stack(column)) for column in zip(*self._rows, strict=True)]
