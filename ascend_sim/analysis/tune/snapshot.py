"""Saves tensors' memory, to restore it or to rebuild the tensors on another device or in another process."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from ascend_sim.dtypes import Array, DType, dtype_of
from ascend_sim.host import memory
from ascend_sim.runtime._storage import Allocation
from ascend_sim.runtime.context import context_of
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.tensor import Shape, Tensor, storage_of

_T = TypeVar("_T")


def mapped(value: Any, kind: type[_T], convert: Callable[[_T], Any]) -> Any:
    """Convert each instance of `kind` in nested lists, tuples and dictionaries."""
    if type(value) in (list, tuple):
        return type(value)(mapped(item, kind, convert) for item in value)
    if type(value) is dict:
        return {name: mapped(item, kind, convert) for name, item in value.items()}
    return convert(value) if isinstance(value, kind) else value


@dataclass(frozen=True)
class View:
    """Stands for a tensor. Views of one allocation stay so, since that affects their values and their timing."""

    allocation: int
    dtype: DType
    shape: Shape
    strides: Shape
    offset: int

    def on(self, device: Device, allocations: Sequence[Allocation]) -> Tensor:
        return Tensor(device, allocations[self.allocation], self.dtype, self.shape, self.strides, self.offset)


class Contents(NamedTuple):
    """What an allocation held. `data` is None if no byte had been written, and `written` is None if all had."""

    size: int
    data: Array | None
    written: Array | None

    @classmethod
    def of(cls, allocation: Allocation) -> Contents:
        flags = allocation.written
        if flags is not None and not flags.any():
            return cls(allocation.size, None, None)
        memory.require(allocation.size * (1 if flags is None else 2), "a copy of a tensor")
        return cls(allocation.size, allocation.bytes.copy(), None if flags is None else flags.copy())

    def restore(self, allocation: Allocation) -> None:
        allocation.mark_unwritten()
        if self.data is None:
            return
        allocation.bytes[:] = self.data
        if self.written is None:
            allocation.mark_written()
        elif (flags := allocation.written) is not None:
            flags[:] = self.written


class Snapshot:
    """The allocations of the tensors that `view` was given, and what each held then."""

    def __init__(self) -> None:
        self.allocations: list[Allocation] = []
        self.contents: list[Contents] = []

    def view(self, tensor: Tensor) -> View:
        context_of(tensor.device).queue.wait_for(storage_of(tensor))
        allocation, start = storage_of(tensor).place
        if allocation not in self.allocations:
            self.contents.append(Contents.of(allocation))
            self.allocations.append(allocation)
        offset = tensor.offset + start * 8 // dtype_of(tensor).bits
        return View(self.allocations.index(allocation), dtype_of(tensor), tensor.shape, tensor.strides, offset)

    def restore(self) -> None:
        for contents, allocation in zip(self.contents, self.allocations, strict=True):
            contents.restore(allocation)
