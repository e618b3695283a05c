"""The two phases of an operator call: describe tensors and launchers, then run them."""

from __future__ import annotations

from ascend_sim.dtypes import DTypeLike
from ascend_sim.profiling.task import Task
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.launcher import Launcher
from ascend_sim.runtime.tensor import ShapeLike, Tensor


class Eager:
    """Stands in for an executor when an operator is given none: tensors are real, and launchers run at once."""

    def __init__(self, device: Device) -> None:
        self.device = device

    def alloc_tensor(self, shape: ShapeLike, dtype: DTypeLike) -> Tensor:
        return self.device._allocate(shape, dtype)

    def _append(self, launcher: Launcher) -> None:
        self._run(launcher)

    def _run(self, launcher: Launcher) -> Task:
        launcher.work()
        for tensor in launcher.outputs:
            tensor._storage.mark_written()
        return self.device._record(launcher.describe())
