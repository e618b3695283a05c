"""Lays out in device memory what the framework passes to a kernel besides its tensors."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np

from ascend_sim import dtypes
from ascend_sim.dtypes import Array, dtype_of
from ascend_sim.errors import KernelError
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.tensor import Tensor, address_of, place_of, storage_of

SHAPE_WORDS = 9
"""A kernel reports an output's shape as its rank and up to eight lengths."""
_POISON = 0xFF
_NO_SHAPE = 0xFFFF_FFFF
_WIDE_LENGTHS = 1 << 31
_SPARE_TILING_BYTES = 1 << 16  # a card has room for the operator's largest struct, and a kernel may copy all of it


def _write(tensor: Tensor, raw: Array) -> None:
    """Write bytes at the start of a dense tensor, as the host would: with no task."""
    allocation, start = place_of(tensor)
    allocation.bytes[start : start + raw.size] = raw
    if allocation.written is not None:
        allocation.written[start : start + raw.size] = 1


def fill(tensor: Tensor, value: float) -> None:
    _write(tensor, dtypes.to_bytes(np.full(tensor.size, value).astype(tensor.dtype)))


def pad(tensor: Tensor) -> int:
    """Give the tensor's allocation the padding that every framework adds, and return what it had."""
    allocation = storage_of(tensor).allocation
    before, allocation.padding = allocation.padding, allocation.reserved_bytes - allocation.size
    allocation.memory[allocation.size + before : allocation.size + allocation.padding] = _POISON
    return before


def unwritten(tensor: Tensor) -> tuple[int, int]:
    """The number of elements that nothing has written, and the flat index of the first."""
    (allocation, start), bits = place_of(tensor), dtype_of(tensor).bits
    if allocation.written is None or (flags := allocation.written[start : start + tensor.nbytes]).all():
        return 0, 0
    is_written = functools.reduce(np.logical_and, flags.reshape(-1, max(bits // 8, 1)).T)
    return is_written.size - int(np.count_nonzero(is_written)), int(np.argmin(flags)) * 8 // bits


def tiling_buffer(device: Device, data: bytes) -> Tensor:
    tensor = device.empty(len(data) + _SPARE_TILING_BYTES, np.uint8)
    _write(tensor, np.frombuffer(data, np.uint8))
    return tensor


def list_table(device: Device, tensors: Sequence[Tensor]) -> Tensor:
    """The table that `ListTensorDesc` reads; see include/asim/arguments.h. Each tensor has its own rank in it."""
    words: list[int] = []
    for index, tensor in enumerate(tensors):
        shape = tensor.shape or (1,)
        words += [len(shape) | (index or len(tensors)) << 32, *shape]
    words = words or [0, _NO_SHAPE]
    return device.tensor(np.array([8 * (1 + len(words)), *words, *map(address_of, tensors)], np.uint64))


def as_reported(name: str, tensor: Tensor, words: Sequence[int]) -> Tensor:
    """The start of the output `name`, in the shape that the kernel reported for it."""
    (first, *lengths), room = words, tensor.size
    rank = first & (_WIDE_LENGTHS - 1)
    if rank >= SHAPE_WORDS:
        raise KernelError(f"the kernel reports no rank from 0 to 8 for `{name}`", "out-of-range")
    shape = tuple(n if first & _WIDE_LENGTHS else n & _NO_SHAPE for n in lengths[:rank])
    if math.prod(shape) > room:
        raise KernelError(f"the kernel reports the shape {shape} for `{name}`, of {room} elements", "out-of-range")
    return tensor.reshape(-1)[: math.prod(shape)].reshape(shape)
