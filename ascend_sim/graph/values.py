"""The values on a graph's edges."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from ascend_sim import dtypes
from ascend_sim.dtypes import Array, DType, dtype_of
from ascend_sim.errors import SimError, invalid_argument
from ascend_sim.host import memory
from ascend_sim.ops.sequences import TensorSequence
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.tensor import Shape, Tensor


@dataclass(eq=False)
class Value:
    """A tensor of the model. It may be known on the host, and be on the device in more than one type."""

    dtype: DType
    """The type that the model gives it, whatever the precision mode."""
    shape: Shape
    own_type: DType
    """The type that it was computed in. The others in `tensors` are converted from that one."""
    host: Array | None = None
    tensors: dict[DType, Tensor] = field(default_factory=dict)
    is_constant: bool = False
    """Whether it follows from the model and the shapes alone. Then the host has it."""
    is_dequantising: bool = False
    """Whether it is an int32 accumulator, cast to float32 for a Mul to scale."""

    @classmethod
    def on_host(cls, array: Array, *, is_constant: bool = False) -> Value:
        dtype = dtypes.of(array.dtype)
        return cls(dtype, array.shape, dtype, array, is_constant=is_constant)

    @classmethod
    def on_device(cls, tensor: Tensor, dtype: DType | None = None) -> Value:
        return cls(dtype or dtype_of(tensor), tensor.shape, dtype_of(tensor), tensors={dtype_of(tensor): tensor})

    def reshaped(self, shape: Shape) -> Value:
        host = None if self.host is None else self.host.reshape(shape)
        tensors = {dtype: tensor.reshape(shape) for dtype, tensor in self.tensors.items()}
        return Value(self.dtype, shape, self.own_type, host, tensors, self.is_constant)


@dataclass(eq=False)
class Foreign:
    """A host-only value: strings, a dtype that the chips lack, a map, or None for an empty optional."""

    payload: Any
    is_constant: bool = False


@dataclass(eq=False)
class Unknown:
    """In a dry run, a value whose shape depends on data."""

    dtype: DType | None
    own_type: DType | None
    is_dequantising: bool = False


class NeedsData(SimError):
    """Raised in a dry run when a node needs its inputs' values."""


Edge: TypeAlias = Value | TensorSequence | Foreign | Unknown
Edges: TypeAlias = list[Edge | None]
"""A node's inputs or outputs. None is one that is left out."""


def is_constant(edge: Edge | None) -> bool:
    return edge is None or (isinstance(edge, Value | Foreign) and edge.is_constant)


def common_dtype(*values: Value | None) -> DType:
    first, *others = (value.dtype for value in values if value is not None)
    for other in others:
        if other is not first:
            raise invalid_argument(f"its inputs must have one dtype, but are {first} and {other}")
    return first


def chip_type(payload: object) -> DType | None:
    """The dtype of an array that a chip can hold."""
    try:
        return dtypes.of(payload.dtype) if isinstance(payload, np.ndarray) else None
    except SimError:
        return None


def constant(payload: object) -> Value | Foreign:
    if isinstance(payload, np.ndarray) and chip_type(payload):
        return Value.on_host(payload, is_constant=True)
    return Foreign(payload, is_constant=True)


def uploaded(device: Device, payload: object) -> Edge:
    """Upload an array or a list of arrays if the device can hold it. Anything else becomes `Foreign`."""
    if isinstance(payload, np.ndarray) and chip_type(payload):
        return Value.on_device(device.tensor(payload))
    if isinstance(payload, list) and payload and (dtype := chip_type(payload[0])):
        return TensorSequence(dtype, tuple(map(device.tensor, payload)))
    return Foreign(payload)


def downloaded(edge: Edge) -> Any:
    """Copy a value to the host. A device tensor must already be in the model's declared type."""
    if isinstance(edge, TensorSequence):
        return [tensor.numpy() for tensor in edge.tensors]
    if isinstance(edge, Foreign):
        return edge.payload.copy() if isinstance(edge.payload, np.ndarray) else edge.payload
    assert isinstance(edge, Value)
    if edge.host is not None and (edge.is_constant or edge.dtype not in edge.tensors):
        memory.require(edge.dtype.nbytes(edge.host.size), "an output")  # a constant may be a view of any size
        return edge.host.astype(edge.dtype.numpy, order="C")
    return edge.tensors[edge.dtype].numpy()
