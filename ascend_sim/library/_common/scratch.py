"""A routine's scratch space: the caller's sharedTmpBuffer, or else the free top of UB."""

from __future__ import annotations

from ascend_sim import dtypes, kernel
from ascend_sim.dtypes import DTypeLike, dtype_of
from ascend_sim.integers import round_up
from ascend_sim.isa.instructions import BLOCK_BYTES
from ascend_sim.launch.block import current_block
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common.routines import current_call, discard, refusal


class Scratch:
    """Hands out aligned parts of the space. They lose their values when the routine returns."""

    def __init__(self, given: LocalTensor | None, at_least: int = 0) -> None:
        space = kernel.pop_stack_buffer(dtypes.UINT8) if given is None else current_block().operand(given, LocalTensor)
        self._bytes, self._used = space.view(dtypes.UINT8), 0
        self._total = dtype_of(space).nbytes(space.size)
        self.require(at_least)

    @classmethod
    def exactly(cls, given: LocalTensor | None, dtype: DTypeLike, count: int) -> LocalTensor:
        """For a vendor's routine that never asks its buffer's size. Only the buffer's real end limits it."""
        space = cls(given)
        if given is not None:
            space._total = dtypes.of(dtype).nbytes(count)
        return space.take(dtype, count)

    @property
    def size(self) -> int:
        """The bytes that are left, in whole blocks."""
        return max(self._total - self._used, 0) // BLOCK_BYTES * BLOCK_BYTES

    def require(self, size: int) -> None:
        """Report a space with fewer than `size` bytes left."""
        if self._used + size > self._total:
            raise refusal(
                f"{current_call().outermost.name} needs at least {self._used + size} bytes of scratch space, but has "
                f"{self._total}. Give it a larger temporary buffer or, if it is given none, leave that much of UB free",
                "ub-overflow",
            )

    def take(self, dtype: DTypeLike, count: int) -> LocalTensor:
        size = dtypes.of(dtype).nbytes(count)
        self.require(size)
        part = self.rest()
        current_call().scratch.append((part, size))
        self._used += round_up(size, BLOCK_BYTES)
        return part.view(dtype)

    def discard_taken(self) -> None:
        """Destroy what the parts hold, so that a source that overlaps them is reported."""
        discard(self._bytes, self._used)

    def rest(self) -> LocalTensor:
        """The bytes that are left, without taking them."""
        return self._bytes[self._used :]
