"""A tensor on a device: a strided view of a storage."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from ascend_sim import dtypes
from ascend_sim.dtypes import Array, DType, DTypeLike, Typed, dtype_of
from ascend_sim.errors import SimError, Status, invalid_argument
from ascend_sim.host import memory
from ascend_sim.launch.opaque import opaque
from ascend_sim.runtime._storage import Allocation, Storage
from ascend_sim.runtime.context import context_of

if TYPE_CHECKING:
    from ascend_sim.runtime.device import Device

Shape = tuple[int, ...]
ShapeLike = int | Iterable[int]

_MAX_DIMENSIONS = 25
_MAX_ELEMENTS = 1 << 58  # keeps byte offsets within 64 bits


def _integers(values: ShapeLike, what: str) -> Shape:
    try:
        is_sequence = hasattr(values, "__iter__") and getattr(values, "ndim", None) != 0
        return tuple(map(operator.index, values if is_sequence else (values,)))  # type: ignore[arg-type]
    except TypeError:
        raise invalid_argument(f"{what} must be an integer or a sequence of integers, not {values!r}") from None


def host_array(values: npt.ArrayLike, dtype: DType | None) -> Array:
    try:
        items = np.asarray(values) if values is None or isinstance(values, list | tuple) else None
        if items is not None and items.dtype == object and any(item is None for item in items.flat):
            raise TypeError("None is not a number")
        return np.asarray(values, None if dtype is None else dtype.numpy)
    except (TypeError, ValueError, OverflowError) as error:
        raise invalid_argument(f"these values do not make a tensor of {dtype or 'numbers'}: {error}") from None


def as_shape(shape: ShapeLike) -> Shape:
    dims = _integers(shape, "a shape")
    if len(dims) > _MAX_DIMENSIONS:
        raise invalid_argument(f"a shape has at most {_MAX_DIMENSIONS} dimensions, but this one has {len(dims)}")
    if dims and min(dims) < 0:
        raise invalid_argument(f"a shape cannot have a negative dimension, but this one is {dims}")
    if math.prod(filter(None, dims)) > _MAX_ELEMENTS:
        raise SimError(f"out of device memory: no chip can address the shape {dims}", Status.OUT_OF_MEMORY)
    return dims


@functools.lru_cache(maxsize=1024)
def dense_strides(shape: Shape) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


class _RefusedOperator(SimError, TypeError):
    pass


def _refusal(reason: str) -> SimError:
    advice = "Copy it to the host with t.numpy(), compute with ascend_sim.ops, or test `t is None` or `t.size`"
    return _RefusedOperator(f"a device tensor {reason}. {advice}")


@opaque(_refusal)
class Tensor(Typed):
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
        dense = dense_strides(shape)
        self.device, self.shape, self.offset = device, shape, offset
        self.strides = dense if strides is None else strides
        self.size, self.ndim = math.prod(shape), len(shape)
        self.nbytes = dtype.nbytes(self.size)  # on the device, where 4-bit elements are packed
        self.is_contiguous = (
            self.strides == dense
            or self.size <= 1
            or all(n == 1 or a == b for n, a, b in zip(shape, self.strides, dense, strict=True))
        )
        self._storage, self._type = storage, dtype

    def as_strided(self, shape: ShapeLike, strides: ShapeLike, offset: int = 0) -> Tensor:
        """An arbitrary view. `offset` counts from the start of the storage. Strides may be zero or negative."""
        dims, steps, (first,) = as_shape(shape), _integers(strides, "strides"), _integers([offset], "an offset")
        if len(steps) != len(dims):
            raise invalid_argument(f"a view needs one stride for each dimension, but {dims} has the strides {steps}")
        reaches = [(n - 1) * step for n, step in zip(dims, steps, strict=True)]
        low, high = first + sum(min(0, r) for r in reaches), first + sum(max(0, r) for r in reaches)
        held = self._storage.size * 8 // self._type.bits
        if 0 not in dims and not 0 <= low <= high < held:
            raise invalid_argument(f"the view reaches elements {low} to {high}, but its storage holds {held}")
        return restrided(self, dims, steps, first)

    def reshape(self, shape: ShapeLike, *more: int) -> Tensor:
        """A view of a contiguous tensor in another shape, in which one dimension may be -1."""
        dims = _integers(shape, "a shape") + _integers(more, "a shape")
        known = -math.prod(dims)
        if dims.count(-1) == 1 and known > 0 and self.size % known == 0:
            dims = tuple(self.size // known if n == -1 else n for n in dims)
        if min(dims, default=0) < 0 or math.prod(dims) != self.size:
            raise invalid_argument(f"{self!r} has {self.size} elements, and cannot take the shape {dims}")
        if not self.is_contiguous:
            raise invalid_argument(f"reshape never copies, but {self!r} is strided; use ops.contiguous first")
        return restrided(self, as_shape(dims), None)

    def transpose(self, axes: ShapeLike | None = None, *more: int) -> Tensor:
        """A view with the axes in the given order, by default reversed."""
        given = tuple(range(self.ndim))[::-1] if axes is None else _integers(axes, "axes") + _integers(more, "axes")
        order = [axis + self.ndim if axis < 0 else axis for axis in given]
        if sorted(order) != list(range(self.ndim)):
            raise invalid_argument(f"{given} is not an order of the {self.ndim} axes of {self!r}")
        return restrided(self, tuple(self.shape[a] for a in order), tuple(self.strides[a] for a in order))

    def __getitem__(self, index: Any) -> Tensor:
        """A view, by integers, slices, `...` and None as in NumPy."""
        items = index if isinstance(index, tuple) else (index,)
        spare = self.ndim - sum(item is not None and item is not ... for item in items)
        ellipses = [at for at, item in enumerate(items) if item is ...] or [len(items)]
        if spare < 0 or len(ellipses) > 1:
            raise invalid_argument(f"{index!r} is too many indices for {self!r}")
        axes, offset = zip(self.shape, self.strides, strict=True), self.offset
        kept: list[tuple[int, int]] = []
        for item in (*items[: ellipses[0]], *[slice(None)] * spare, *items[ellipses[0] + 1 :]):
            if item is None:
                kept.append((1, 0))
                continue
            length, stride = next(axes)
            try:
                picked = range(length)[None if isinstance(item, bool) else item]  # type: ignore[index]
            except (IndexError, TypeError, ValueError):
                raise invalid_argument(f"{item!r} is not an integer or slice within an axis of {length}") from None
            offset += stride * (picked.start if isinstance(picked, range) else picked)
            if isinstance(picked, range):
                kept.append((len(picked), stride * picked.step if len(picked) > 1 else stride))
        return restrided(self, as_shape(n for n, _ in kept), tuple(stride for _, stride in kept), offset)

    def __iter__(self) -> Iterator[Tensor]:
        if not self.shape:
            raise TypeError("a tensor with no dimensions cannot be iterated")
        return (self[row] for row in range(self.shape[0]))

    def view(self, dtype: DTypeLike) -> Tensor:
        """The same bytes as another type. If the width differs, the last dimension changes to match."""
        new = dtypes.of(dtype)
        if isinstance(dtype, str | np.dtype) and str(dtype).startswith(">"):
            raise invalid_argument(f"a device's bytes are little-endian, and cannot be viewed as {dtype}")
        if new.bits == self._type.bits:
            return Tensor(self.device, self._storage, new, self.shape, self.strides, self.offset)
        row_bits, offset_bits = (self.shape[-1] if self.shape else 1) * self._type.bits, self.offset * self._type.bits
        if not self.is_contiguous or row_bits % new.bits or offset_bits % new.bits:
            raise invalid_argument(
                f"to view {self!r} as {new}, it must be contiguous, with rows of whole {new} elements"
            )
        shape = (*self.shape[:-1], row_bits // new.bits)
        return Tensor(self.device, self._storage, new, shape, None, offset_bits // new.bits)

    def copy_from(self, values: npt.ArrayLike) -> None:
        """Overwrite the elements from the host, after any queued work. `values` are converted and broadcast."""
        array = host_array(values, self._type)
        try:
            array = array if array.shape == self.shape else np.broadcast_to(array, self.shape)
        except ValueError:
            raise invalid_argument(f"values of the shape {array.shape} do not broadcast to {self!r}") from None
        context_of(self.device).queue.advance()
        assign(self, array)
        mark_written(self)

    def numpy(self) -> Array:
        """A copy on the host, made after any queued work."""
        context_of(self.device).queue.wait_for(self._storage)
        require_values(self)
        memory.require(self.nbytes, "a copy of a tensor")
        return host_view(self).copy()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a device tensor can only be copied to the host")
        return self.numpy() if dtype is None else self.numpy().astype(dtype, copy=False)

    def __repr__(self) -> str:
        return f"Tensor({self._type}{list(self.shape)} on {self.device.soc})"


# For the other layers. These are functions because methods would be public.

storage_of: Callable[[Tensor], Storage] = operator.attrgetter("_storage")


def byte_offset(x: Tensor) -> int:
    return x.offset * dtype_of(x).bits // 8


def address_of(x: Tensor) -> int:
    return storage_of(x).address + byte_offset(x)


def place_of(x: Tensor) -> tuple[Allocation, int]:
    """The allocation that holds `x`, and the byte offset of `x` in it."""
    allocation, start = storage_of(x).place
    return allocation, start + byte_offset(x)


def is_flat(x: Tensor) -> bool:
    """Whether `x` is contiguous and starts on a byte boundary."""
    return x.is_contiguous and not x.offset * dtype_of(x).bits % 8


def fills_storage(x: Tensor) -> bool:
    return x.offset == 0 and x.nbytes == storage_of(x).size and x.is_contiguous


def restrided(x: Tensor, shape: Shape, strides: Shape | None, offset: int | None = None) -> Tensor:
    """Another view of the same storage, with no bounds check."""
    offset = x.offset if offset is None else offset
    return Tensor(x.device, storage_of(x), dtype_of(x), shape, strides, 0 if 0 in shape else offset)


def broadcast_to(x: Tensor, shape: Shape) -> Tensor:
    extra = len(shape) - x.ndim
    if extra < 0 or any(n not in (1, wanted) for n, wanted in zip(x.shape, shape[extra:], strict=True)):
        raise invalid_argument(f"{x!r} does not broadcast to {list(shape)}")
    kept = (0 if n == 1 else stride for n, stride in zip(x.shape, x.strides, strict=True))
    return restrided(x, shape, (*[0] * extra, *kept))


def _all_elements(x: Tensor) -> Array:
    return dtypes.from_bytes(storage_of(x).bytes, dtype_of(x), storage_of(x).size * 8 // dtype_of(x).bits)


def _view_of(x: Tensor, flat: Array) -> Array:
    """View `flat`, which has an item for each element of the storage, with the layout of `x`."""
    strides = tuple(s * flat.itemsize if n > 1 else 0 for n, s in zip(x.shape, x.strides, strict=True))
    return np.ndarray(x.shape, flat.dtype, flat.view(np.uint8), x.offset * flat.itemsize, strides)


def host_view(x: Tensor) -> Array:
    """A NumPy view of `x`. For a 4-bit type, it views an unpacked copy of the storage."""
    if not x.size:
        return np.empty(x.shape, x.dtype)
    if dtype_of(x).bits == 4 or x.strides != dense_strides(x.shape):
        return _view_of(x, _all_elements(x))
    allocation, start = storage_of(x).place
    return np.ndarray(x.shape, dtype_of(x).numpy, allocation.memory, start + byte_offset(x))


def assign(x: Tensor, values: Array) -> None:
    """Store `values` in `x`, without waiting for queued work."""
    if dtype_of(x).bits > 4:
        host_view(x)[...] = values
    elif x.size:
        flat = _all_elements(x)
        _view_of(x, flat)[...] = values
        storage_of(x).bytes[:] = dtypes.to_bytes(flat)


def mark_written(x: Tensor) -> None:
    """Tell the checker that the bytes of `x` now hold values."""
    allocation = storage_of(x).allocation
    if allocation.written is None and allocation.failed_writer is None:
        return
    if fills_storage(x) and storage_of(x).size == allocation.size:
        allocation.mark_written()
    elif (written := allocation.written) is not None and x.size:
        _, start = storage_of(x).place
        flags, width = written[start : start + storage_of(x).size], dtype_of(x).bits // 8
        if width:
            _view_of(x, flags[: flags.size // width * width].view(f"V{width}"))[...] = np.void(b"\1" * width)
        else:
            halves = np.zeros(2 * flags.size, np.uint8)
            _view_of(x, halves)[...] = 1
            flags |= halves[::2] | halves[1::2]


def require_values(x: Tensor) -> None:
    if (task := storage_of(x).allocation.failed_writer) is not None:
        raise invalid_argument(f"{x!r} holds no values: the task {task!r} failed while writing it")
