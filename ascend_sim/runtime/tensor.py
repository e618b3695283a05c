"""A tensor on a device: a strided view of a storage."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from ascend_sim import dtypes
from ascend_sim.dtypes import Array, DType, DTypeLike
from ascend_sim.errors import invalid_argument
from ascend_sim.runtime.allocator import Storage

if TYPE_CHECKING:
    from ascend_sim.runtime.device import Device

Shape = tuple[int, ...]
ShapeLike = int | Iterable[int]


def as_shape(shape: ShapeLike) -> Shape:
    try:
        dims = tuple(map(operator.index, shape if isinstance(shape, Iterable) else (shape,)))
    except TypeError:
        raise invalid_argument(f"a shape is an integer or a sequence of integers, not {shape!r}") from None
    if any(dim < 0 for dim in dims):
        raise invalid_argument(f"a shape cannot have a negative dimension, but this one is {dims}")
    return dims


def dense_strides(shape: Shape) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


class Tensor:
    """Made by `Device.tensor`, `Device.empty` and the operators. Strides and the offset count elements."""

    def __init__(
        self,
        device: Device,
        storage: Storage,
        dtype: DType,
        shape: Shape,
        strides: Shape | None = None,
        offset: int = 0,
    ) -> None:
        self.device, self.shape = device, shape
        self.strides, self.offset = dense_strides(shape) if strides is None else strides, offset
        self._storage, self._type = storage, dtype

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._type.numpy

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_contiguous(self) -> bool:
        dense = dense_strides(self.shape)
        return self.size <= 1 or all(n == 1 or a == b for n, a, b in zip(self.shape, self.strides, dense, strict=True))

    @property
    def _address(self) -> int:
        return self._storage.address + self.offset * self._type.bits // 8

    def view(self, dtype: DTypeLike) -> Tensor:
        """The same bytes as another type. If the width differs, the last dimension changes to match."""
        new = dtypes.of(dtype)
        if new.bits == self._type.bits:
            return Tensor(self.device, self._storage, new, self.shape, self.strides, self.offset)
        last = self.shape[-1] if self.shape else 1
        if not self.is_contiguous or last * self._type.bits % new.bits or self.offset * self._type.bits % new.bits:
            raise invalid_argument(
                f"to view {self!r} as {new}, it must be contiguous, with rows of whole {new} elements"
            )
        shape = (*self.shape[:-1], last * self._type.bits // new.bits)
        return Tensor(self.device, self._storage, new, shape, None, self.offset * self._type.bits // new.bits)

    def _host_view(self) -> Array:
        """The elements in place; for a 4-bit type, in an unpacked copy of the storage."""
        if not self.size:
            return np.empty(self.shape, self.dtype)
        flat = dtypes.from_bytes(self._storage.bytes, self._type, self._storage.size * 8 // self._type.bits)
        strides = tuple(stride * flat.itemsize for stride in self.strides)
        return np.ndarray(self.shape, flat.dtype, flat.view(np.uint8), self.offset * flat.itemsize, strides)

    def numpy(self) -> Array:
        """A copy on the host."""
        return self._host_view().copy()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a device tensor can only be copied to the host")
        return self.numpy() if dtype is None else self.numpy().astype(dtype, copy=False)

    def __repr__(self) -> str:
        return f"Tensor({self._type}{list(self.shape)} on {self.device.soc})"
