"""Tensors whose values the host has. They are uploaded only when a task that reads them runs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from ascend_sim.dtypes import Array, dtype_of
from ascend_sim.graph.ir import Constant
from ascend_sim.graph.ir.types import chip_type
from ascend_sim.graph.onnx.builder import Data, Foreign
from ascend_sim.host import memory
from ascend_sim.ops.sequences import TensorSequence
from ascend_sim.runtime._storage import Slot, Storage
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.tensor import Tensor, fills_storage, host_view, storage_of


class HostSlot(Slot):
    source: Constant | None
    """None once only the device has the values."""
    is_weight: bool
    is_fed: bool
    """Whether it is one of the model's inputs, so that reading it makes the run depend on data."""

    def upload(self, device: Device) -> None:
        if self.home is None and self.source is not None:
            self.home, self.invalid_reason = storage_of(device.tensor(self.source.read())), None


def staged(device: Device, source: Constant, *, is_weight: bool = False, is_fed: bool = False) -> Tensor:
    dtype = source.type.dtype
    assert dtype is not None
    slot = HostSlot(dtype.nbytes(source.size))
    slot.source, slot.is_weight, slot.is_fed = source, is_weight, is_fed
    return Tensor(device, slot, dtype, source.shape)


def weight(device: Device, constant: Constant) -> Tensor | Foreign:
    """The constant's one tensor on this device."""
    if constant.type.dtype is None:
        return Foreign(constant.read())
    if device not in constant.tensors:
        constant.tensors[device] = staged(device, constant, is_weight=True)
    return constant.tensors[device]


def storages_of(held: Iterable[Data]) -> list[Storage]:
    """Those of the tensors, and of the tensors in sequences."""
    groups = (data.tensors if isinstance(data, TensorSequence) else (data,) for data in held)
    return [storage_of(tensor) for group in groups for tensor in group if isinstance(tensor, Tensor)]


def host_slot(tensor: Tensor) -> HostSlot | None:
    """The tensor's slot, if the host has its values."""
    slot = storage_of(tensor)
    return slot if isinstance(slot, HostSlot) and slot.source is not None and fills_storage(tensor) else None


def host_array(tensor: Tensor) -> Array:
    """The values, which the caller must not modify. Whatever writes them must have run."""
    if (slot := host_slot(tensor)) and slot.source and slot.home is None:
        array: Array = slot.source.read().reshape(tensor.shape)
        return array
    return host_view(tensor)


def as_variable(data: Data) -> Data:
    """The same data, but not as a weight. What enters or leaves a body is not known at conversion."""
    if isinstance(data, Tensor) and (slot := host_slot(data)) and slot.is_weight and slot.source:
        return staged(data.device, slot.source).reshape(data.shape)
    return data


def from_host(device: Device, payload: object, *, is_fed: bool = False) -> Data:
    """An array as a tensor, and a list of arrays as a sequence, if the device can hold them."""
    if isinstance(payload, np.ndarray) and chip_type(payload.dtype):
        return staged(device, Constant.of(payload), is_fed=is_fed)
    first = payload[0] if isinstance(payload, list) and payload else None
    if isinstance(payload, list) and isinstance(first, np.ndarray) and (dtype := chip_type(first.dtype)):
        return TensorSequence(dtype, [staged(device, Constant.of(array), is_fed=is_fed) for array in payload])
    return Foreign(payload)


def to_host(data: Data) -> Any:
    """A copy that belongs to the caller."""
    if isinstance(data, TensorSequence):
        return list(map(to_host, data.tensors))
    if isinstance(data, Foreign):
        return data.payload.copy() if isinstance(data.payload, np.ndarray) else data.payload
    assert isinstance(data, Tensor)
    memory.require(data.nbytes, "an output")  # a constant may be a view of any size
    return host_array(data).astype(dtype_of(data).numpy, order="C")
