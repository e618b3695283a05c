"""The plans that a model keeps, by the inputs that they hold for."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ascend_sim.graph.execute import host_data
from ascend_sim.graph.execute.launching import Segment
from ascend_sim.graph.execute.lowering import MAX_STEERING_ELEMENTS
from ascend_sim.graph.execute.overflow import Watch
from ascend_sim.graph.execute.replay.head import Head
from ascend_sim.graph.execute.schedule import LazyProfile
from ascend_sim.graph.onnx.builder import Data
from ascend_sim.runtime.tensor import Tensor

PLANS_KEPT = 8  # each holds on to its inputs and outputs


class Replay(NamedTuple):
    """A run that needed no data, so that its tasks hold for any inputs of the same shapes."""

    inputs: list[Tensor]
    segment: Segment
    outputs: list[Data]
    profile: LazyProfile
    watch: Watch

    def upload_inputs(self) -> None:
        """Give every input device memory for later runs, and let go of the caller's own arrays."""
        for tensor in self.inputs:
            if slot := host_data.host_slot(tensor):
                slot.upload(tensor.device)
                slot.source = None

    def run(self, given: Mapping[str, Any]) -> None:
        for tensor, array in zip(self.inputs, given.values(), strict=True):
            tensor.copy_from(array)
        self.watch.start()
        self.segment.run()


class KeptPlans:
    """The last few, by the shapes of the inputs and by the values of those that have steered a lowering."""

    def __init__(self) -> None:
        self._plans: OrderedDict[Hashable, Replay | Head | None] = OrderedDict()
        self._steering: dict[str, None] = {}
        self._resized: Hashable = None

    def __len__(self) -> int:
        return len(self._plans)

    def _key(self, given: Mapping[str, Any]) -> Hashable:
        shapes = [value.shape if isinstance(value, np.ndarray) else None for value in given.values()]
        arrays = [given[name] for name in self._steering if isinstance(given[name], np.ndarray)]
        return *shapes, *[array.tobytes() for array in arrays if array.size <= MAX_STEERING_ELEMENTS]

    def find(self, given: Mapping[str, Any]) -> Replay | Head | None:
        if (key := self._key(given)) in self._plans:
            self._plans.move_to_end(key)
        return self._plans.get(key)

    def has_seen(self, given: Mapping[str, Any]) -> bool:
        return self._key(given) in self._plans

    def add(self, given: Mapping[str, Any], plan: Replay | Head, steering: Iterable[str], *, is_resized: bool) -> None:
        self._steering.update(dict.fromkeys(steering))
        key = self._key(given)
        if is_resized:
            self._resized = key
        self._plans[key] = plan
        self._plans.move_to_end(key)
        if len(self._plans) > PLANS_KEPT:
            self._plans.popitem(last=False)

    def drop_resized(self) -> None:
        """Call this before the resizer takes that plan's tensors for the next. Its inputs still count as seen."""
        if self._resized in self._plans:
            self._plans[self._resized] = None
        self._resized = None

    def clear(self) -> None:
        self._plans.clear()
