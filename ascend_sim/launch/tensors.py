"""Tensors as a kernel sees them: flat views of global memory or of a buffer in UB."""

from __future__ import annotations

from typing import Any, Self

from ascend_sim import dtypes
from ascend_sim.dtypes import Array, DType, DTypeLike, Typed
from ascend_sim.isa import scalars
from ascend_sim.isa.enums import CacheMode, CacheRwMode, parse
from ascend_sim.launch import display
from ascend_sim.launch._arguments import checked_methods, whole
from ascend_sim.launch.block import Block, BlockOwner, FunctionScope, current_block

_LAST_INDEX = 2**48 - 1  # the address space


@checked_methods
class KernelTensor(Typed):
    """What the two kinds share. Only an access is checked: against the buffer, and the view's end if it has one."""

    __slots__ = ("_end", "_handle", "_offset", "_owner", "_size", "_type")

    def __init__(
        self, owner: Block | FunctionScope | BlockOwner, handle: int, offset: int, dtype: DType, size: int
    ) -> None:
        self._owner, self._handle, self._offset, self._type, self._size = owner, handle, offset, dtype, size
        self._end = -1  # in bytes, like the offset; negative for the buffer's own

    @property
    def size(self) -> int:
        """The elements from here to the end of the view."""
        if isinstance(self._owner, FunctionScope):
            self._owner.has_read_sizes = True
        return self._size

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, where: slice) -> Self:
        """`t[n:]` is the view that starts `n` elements in, and `t[n:m]` also ends before element `m`."""
        if not isinstance(where, slice) or not (where.step is None or whole(where.step, "a step") == 1):
            raise current_block().misuse(
                f"a tensor in a kernel takes only t[n:] and t[n:m], not {where!r}; "
                "to read one element, use t.get_value(n)"
            )
        start = 0 if where.start is None else _index(where.start)
        size = self._size if where.stop is None else min(_index(where.stop), self._size)
        view = self._view(self._offset + self._bytes(start), self._type, max(size - start, 0))
        # A recording keeps only offsets from its arguments, and must report what an unrecorded call does.
        if size < self._size and current_block().function is None:
            view._end = self._offset + self._type.nbytes(size)
        return view

    def __setitem__(self, where: object, value: object) -> None:
        raise current_block().misuse("a tensor in a kernel cannot be assigned to; use t.set_value(n, value), or a copy")

    def get_size(self) -> int:
        """`size`, by the vendor's name."""
        return self.size

    def _view(self, offset: int, dtype: DType, size: int) -> Self:
        view = object.__new__(type(self))
        view._owner, view._handle, view._offset, view._type, view._size = self._owner, self._handle, offset, dtype, size
        view._end = self._end
        return view

    def _bytes(self, elements: int) -> int:
        if elements * self._type.bits % 8:
            raise current_block().misuse(f"{self._type} elements come two to a byte, so {elements} must be even")
        return elements * self._type.bits // 8

    def view(self, dtype: DTypeLike) -> Self:
        """The same bytes as another type: the vendor's ReinterpretCast."""
        new = dtypes.of(dtype)
        return self._view(self._offset, new, self._size * self._type.bits // new.bits)

    reinterpret_cast = view

    def _element(self, block: Block, index: int) -> KernelTensor:
        if not 8 <= self._type.bits <= 64:
            raise block.misuse(f"the scalar unit cannot access a single {self._type}; view the tensor as uint8")
        return block.operand(self, KernelTensor)[_index(index) :]

    def get_value(self, index: int) -> Any:
        """One element, read by the scalar unit."""
        block = current_block()
        bits = block.command("get_value", (self._element(block, index),), count=self._type.bits // 8, reads=True)
        return scalars.from_bits(bits, self._type)

    def set_value(self, index: int, value: scalars.Scalar) -> None:
        """Write one element from the scalar unit. In global memory, it goes through the core's data cache."""
        block = current_block()
        memory = (self._element(block, index),)
        block.command("set_value", memory, count=self._type.bits // 8, scalar=block.scalar(value, self._type))

    def _peek(self) -> tuple[Array, Array]:
        block = current_block()
        block.operand(self, KernelTensor)
        block.catch_up()
        return display.elements(
            *block.core.read_memory(self._handle, self._offset, self._type.nbytes(self._size)), self._type
        )

    def numpy(self) -> Array:
        """A copy of the values, for debugging. It takes no simulated time, and is not checked."""
        return self._peek()[0]

    def __repr__(self) -> str:
        return display.describe(type(self).__name__, self._type, self._peek)


class LocalTensor(KernelTensor):
    """A view of a buffer in UB."""

    __slots__ = ()


@checked_methods
class GlobalTensor(KernelTensor):
    """A view of one of the launch's tensors."""

    __slots__ = ()

    def set_l2_cache_hint(self, mode: CacheMode | str, rw_mode: CacheRwMode | str = CacheRwMode.RW) -> None:
        """With DISABLE, this block's later copies go past L2, through any view of the tensor. Only the time changes."""
        block, settings = current_block(), (parse(CacheMode, mode).value, parse(CacheRwMode, rw_mode).value)
        block.command("set_l2_cache_hint", (block.operand(self, GlobalTensor),), args=settings)


def _index(value: Any) -> int:
    return whole(value, "an index into a tensor", _LAST_INDEX)
