"""Runs operators in two phases: the first describes tensors and launchers, and the second runs them."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable

from ascend_sim.dtypes import DTypeLike, dtype_of
from ascend_sim.errors import SimError, Status, invalid_argument
from ascend_sim.profiling.task import Task
from ascend_sim.runtime._storage import Storage
from ascend_sim.runtime.context import context_of
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.launcher import Launcher
from ascend_sim.runtime.launcher_list import EagerLauncherList, LauncherList
from ascend_sim.runtime.streams import Stream, stream_state
from ascend_sim.runtime.tensor import ShapeLike, Tensor, fills_storage, is_flat, storage_of

MAX_RANK = 8


class Executor:
    """Collects the launchers of operators called with `executor=`, and runs them in `launch`."""

    def __init__(self, device: Device, *, repeatable: bool = False) -> None:
        if not isinstance(device, Device):
            raise SimError(f"an Executor needs a Device, not {device!r}", Status.NULL_ARGUMENT)
        self.device = device
        self._list = LauncherList(device, repeatable=repeatable)
        self._swaps: dict[Storage, Tensor] = {}

    @property
    def launchers(self) -> tuple[Launcher, ...]:
        return tuple(self._list.launchers)

    @property
    def workspace_size(self) -> int:
        """The bytes that a launch needs for the workspace tensors."""
        return self._list.workspace_layout.size

    def alloc_tensor(self, shape: ShapeLike, dtype: DTypeLike) -> Tensor:
        """Describe a workspace tensor. It has no address until the launch."""
        return self._list.alloc_tensor(shape, dtype)

    def keep(self, tensor: Tensor) -> Tensor:
        """Make `tensor` readable after the launch, even though a launcher reads it."""
        phase_one(self, tensor)
        if lifetime := self._list.lifetime(tensor):
            lifetime.is_kept = True
            self._list.invalidate()
        return tensor

    def set_repeatable(self) -> None:
        """Allow any number of launches. Call it before the first."""
        if not self._list.is_repeatable:
            self._list.check_open()
        if self._list.repeat_blocker:
            raise SimError(f"an executor cannot be repeatable if it holds {self._list.repeat_blocker}", Status.INTERNAL)
        self._list.is_repeatable = True

    def set_address(self, planned: Tensor, actual: Tensor) -> None:
        """In later launches, use `actual` wherever the operators were given `planned`, as an input or an output."""
        _check_tensors(self.device, (planned, actual))
        if not self._list.is_repeatable:
            raise invalid_argument("only a repeatable executor can change addresses; call set_repeatable first")
        if storage_of(planned) not in self._list.last_use:
            raise invalid_argument(
                f"{planned!r} is not an input or output of this executor; to choose where a result goes, "
                "end with ops.view_copy"
            )
        if (planned.shape, dtype_of(planned)) != (actual.shape, dtype_of(actual)):
            raise invalid_argument(f"only the address can change, but {planned!r} would become {actual!r}")
        if not fills_storage(planned) or not is_flat(actual):
            raise invalid_argument("set_address replaces a whole tensor, not a part of one, with a contiguous tensor")
        self._swaps[storage_of(planned)] = actual

    def launch(self, stream: Stream | None = None) -> list[Task]:
        """Run the launchers in order, and return their tasks. With a stream, queue them and return at once."""
        queue = context_of(self.device).queue
        if stream is not None and (not isinstance(stream, Stream) or stream_state(stream).queue is not queue):
            raise invalid_argument(f"launch takes a stream of the executor's Device, not {stream!r}")
        if not self._list.is_repeatable:
            self._list.check_open()
        swaps = dict(self._swaps)
        if stream is None:
            for storage in self._list.last_use:
                queue.wait_for(storage_of(swaps[storage]) if storage in swaps else storage)
            queue.advance()
            return self._list.run(swaps)
        self._list.is_launched = True
        outputs = [storage_of(swaps[storage]).root if storage in swaps else storage for storage in self._list.outputs]
        tasks = self._list.timed_tasks(self._list.l2_start)
        stream_state(stream).launch(functools.partial(self._list.run, swaps), [*outputs, *self._list.lifetimes])
        return tasks


launcher_list: Callable[[Executor], LauncherList] = operator.attrgetter("_list")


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


def phase_one(executor: Executor | None, *tensors: Tensor) -> LauncherList | EagerLauncherList:
    """Check an operator's arguments. Return the object on which it allocates tensors and appends launchers."""
    if executor is not None and not isinstance(executor, Executor):
        raise invalid_argument(f"executor must be an Executor or None, not {executor!r}")
    device = _check_tensors(None if executor is None else executor.device, tensors)
    for tensor in tensors:
        if tensor.ndim > MAX_RANK:
            raise invalid_argument(f"operators take at most {MAX_RANK} dimensions, but {tensor!r} has {tensor.ndim}")
    if executor is None:
        return EagerLauncherList(device)
    launchers = launcher_list(executor)
    launchers.check_open()
    return launchers
