"""What flows along a graph's edges."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TypeAlias

from ascend_sim import dtypes
from ascend_sim.dtypes import Array, DType
from ascend_sim.ops.sequences import TensorSequence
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

    @classmethod
    def on_host(cls, array: Array, *, is_constant: bool = False) -> Value:
        dtype = dtypes.of(array.dtype)
        return cls(dtype, array.shape, dtype, array, is_constant=is_constant)

    @classmethod
    def on_device(cls, tensor: Tensor, dtype: DType | None = None) -> Value:
        return cls(dtype or tensor._type, tensor.shape, tensor._type, tensors={tensor._type: tensor})

    def reshaped(self, shape: Shape) -> Value:
        host = None if self.host is None else self.host.reshape(shape)
        tensors = {dtype: tensor.reshape(shape) for dtype, tensor in self.tensors.items()}
        return Value(self.dtype, shape, self.own_type, host, tensors, self.is_constant)


Edge: TypeAlias = Value | TensorSequence
