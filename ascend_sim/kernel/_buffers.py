"""Allocates buffers in a core's memories: `alloc`, and TPipe with its queues and scratch buffers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from types import TracebackType
from typing import Self

from ascend_sim import dtypes
from ascend_sim.dtypes import DType, DTypeLike, dtype_of
from ascend_sim.integers import round_up
from ascend_sim.isa.enums import Memory, Pipe, parse
from ascend_sim.isa.instructions import BLOCK_BYTES
from ascend_sim.kernel import _positions
from ascend_sim.kernel._positions import TPosition
from ascend_sim.kernel._sync import HardEvent, pipes_of
from ascend_sim.launch._arguments import checked, checked_methods, whole
from ascend_sim.launch._issuer import region_of
from ascend_sim.launch.block import Block, current_block
from ascend_sim.launch.tensors import LocalTensor

__all__ = ["TBuf", "TBufPool", "TPipe", "TPosition", "TQue", "TQueBind", "alloc", "pop_stack_buffer"]

_UB_USED = 5  # the special register
_FREE_BUFFERS, _ENQUEUED, _ROOM = range(3)  # what the engine can count in a queue
# The producing and the consuming pipe, by the source and destination of an `en_que`.
_ROUTES = {
    ("GM", "VECIN"): (Pipe.PIPE_MTE2, Pipe.PIPE_V),
    ("VECOUT", "GM"): (Pipe.PIPE_V, Pipe.PIPE_MTE3),
    ("VECIN", "VECCALC"): (Pipe.PIPE_MTE2, Pipe.PIPE_V),
    ("VECCALC", "VECOUT"): (Pipe.PIPE_V, Pipe.PIPE_MTE3),
    ("VECIN", "VECOUT"): (Pipe.PIPE_MTE2, Pipe.PIPE_MTE3),
    ("VECOUT", "VECIN"): (Pipe.PIPE_MTE3, Pipe.PIPE_MTE2),
}


def _new_tensor(block: Block, dtype: DType, size: int, memory: Memory = Memory.UB) -> LocalTensor:
    return LocalTensor(block, block.new_handle(), 0, dtype, size, -1, memory)


@checked
def alloc(
    dtype: DTypeLike, count: int, address: int | None = None, position: TPosition | str = "VECCALC"
) -> LocalTensor:
    """Allocate `count` uninitialised elements at `position`, aligned as its memory needs, for the rest of the block.

    With a byte `address` in that memory, the buffer is placed there and may overlap other tensors.
    """
    block, element = current_block(), dtypes.of(dtype)
    count = whole(count, "the number of elements", None if address is None else 1 << 48)
    size, memory = element.nbytes(count), _positions.local_memory_at(block.host.chip, parse(TPosition, position))
    tensor = LocalTensor(block, block.new_handle(), 0, element, count, -1 if address is None else size, memory)
    if address is None:
        block.command("alloc", (tensor,), count=size, args=(False,), part=memory)
    else:
        block.command("place", (tensor,), count=size, args=(address,), part=memory)
    return tensor


@checked
def pop_stack_buffer(dtype: DTypeLike) -> LocalTensor:
    """Return all the free UB as a tensor. It is not reserved: the next buffer takes the same bytes."""
    block, element = current_block(), dtypes.of(dtype)
    start = block.command("get_special", args=(_UB_USED,), reads=True)
    size = max(block.host.chip.ub_bytes - start, 0)
    tensor = _new_tensor(block, element, size * 8 // element.bits)
    block.command("place", (tensor,), count=size, args=(start, True))
    return tensor


@dataclass
class _Scratch:
    """The state of a TBuf."""

    position: TPosition
    tensor: LocalTensor | None = None


class _Queue:
    """A TQue's name in the engine, which has its state, and the types of the tensors that are enqueued."""

    def __init__(self, source: TPosition, destination: TPosition, depth: int) -> None:
        self.ends, self.depth, self.memory = (source, destination), whole(depth, "the depth"), Memory.UB
        self.block: Block | None = None
        self.number, self.buffer_bytes = -1, 0
        self.enqueued: list[DType] = []

    def issue(
        self, block: Block, command: str, memory: tuple[LocalTensor, ...] = (), pipes: tuple[int, ...] = ()
    ) -> None:
        block.command(command, memory, args=(self.number if self.block is block else -1, *pipes))

    def count(self, what: int) -> int:
        block = current_block()
        return block.command("queue_state", args=(self.number if self.block is block else -1, what), reads=True)

    def take(self, command: str, dtype: DType) -> LocalTensor:
        block = current_block()
        tensor = _new_tensor(block, dtype, self.buffer_bytes * 8 // dtype.bits, self.memory)
        self.issue(block, command, (tensor,))
        return tensor


@dataclass
class _Pool:
    """The state of a TBufPool, in bytes."""

    position: TPosition
    start: int = 0
    size: int = 0
    used: int = 0

    def check_memory(self, wanted: Memory) -> None:
        block = current_block()
        if (own := _positions.memory_at(block.host.chip, self.position)) is not wanted:
            raise block.misuse(f"a pool in {own.name} cannot give a buffer in {wanted.name}", "wrong-memory")


_scratch_of: Callable[[TBuf], _Scratch] = attrgetter("_scratch")
_queue_of: Callable[[TQueBind], _Queue] = attrgetter("_queue")
pool_of: Callable[[TBufPool], _Pool] = attrgetter("_pool")


@checked_methods
class TBuf:
    """Scratch space with no flags."""

    def __init__(self, position: TPosition | str = "VECCALC") -> None:
        self._scratch = _Scratch(parse(TPosition, position))

    def get(self, dtype: DTypeLike, count: int | None = None) -> LocalTensor:
        """A view of the first `count` elements, or of all."""
        return self.get_with_offset(dtype, count, 0)

    def get_with_offset(self, dtype: DTypeLike, count: int | None, offset: int) -> LocalTensor:
        """Like `get`, from byte `offset`."""
        block, tensor = current_block(), self._scratch.tensor
        if tensor is None or region_of(tensor).owner is not block:
            raise block.misuse("this TBuf has no buffer; call pipe.init_buffer first", "queue-misuse")
        rest = tensor[whole(offset, "the offset") :].view(dtype)
        if count is not None and whole(count, "the count") > rest.size:
            raise block.misuse(f"this TBuf holds {rest.size} {dtype_of(rest)} elements, not {count}", "out-of-bounds")
        return rest[:count]


@checked_methods
class TQueBind:
    """A queue from one position to another. From VECIN to VECOUT it passes data straight from MTE2 to MTE3.

    `depth` bounds the tensors that are enqueued and not yet dequeued; 0 allows as many as there are buffers.
    """

    def __init__(self, source: TPosition | str, destination: TPosition | str, depth: int = 1) -> None:
        self._queue = _Queue(parse(TPosition, source), parse(TPosition, destination), depth)

    def alloc_tensor(self, dtype: DTypeLike) -> LocalTensor:
        """Return the next free buffer, uninitialised. The producing pipe waits for its last consumer."""
        return self._queue.take("alloc_tensor", dtypes.of(dtype))

    def en_que(self, tensor: LocalTensor, source: str | None = None, destination: str | None = None) -> None:
        """Enqueue a tensor, once the producing pipe has finished its work so far.

        To compute in a TQueBind's tensor, enqueue it from "GM" to "VECIN", and later from "VECOUT" to "GM".
        """
        pipes = () if source is destination is None else _ROUTES.get((str(source), str(destination)))
        if pipes is None:
            choices = ", ".join(" to ".join(ends) for ends in _ROUTES)
            raise current_block().misuse(f"en_que goes from {choices}; not {source} to {destination}", "queue-misuse")
        block = current_block()
        memory = (block.operand(tensor, LocalTensor),)
        self._queue.issue(block, "en_que", memory, pipes and (pipes[0].value, pipes[1].value))
        self._queue.enqueued.append(dtype_of(tensor))

    def de_que(self, dtype: DTypeLike | None = None) -> LocalTensor:
        """The oldest tensor, by default with the dtype it was enqueued as. The consuming pipe waits for it."""
        enqueued = self._queue.enqueued.pop(0) if self._queue.enqueued else dtypes.UINT8
        return self._queue.take("de_que", enqueued if dtype is None else dtypes.of(dtype))

    def free_tensor(self, tensor: LocalTensor) -> None:
        """Free a buffer, once the consuming pipe has finished its work so far."""
        block = current_block()
        self._queue.issue(block, "free_tensor", (block.operand(tensor, LocalTensor),))

    def has_idle_buffer(self) -> bool:
        """Whether `alloc_tensor` would find a buffer."""
        return self._queue.count(_FREE_BUFFERS) > 0

    def vacant_in_que(self) -> bool:
        """Whether `en_que` would find room."""
        return self._queue.count(_ROOM) > 0

    def has_tensor_in_que(self) -> bool:
        """Whether `de_que` would find a tensor."""
        return self._queue.count(_ENQUEUED) > 0

    def get_tensor_count_in_que(self) -> int:
        """How many tensors are enqueued and not yet dequeued."""
        return self._queue.count(_ENQUEUED)

    def free_all_event(self) -> None:
        """Wait for the freed buffers' flags, which releases their event ids."""
        if self._queue.block is current_block():  # a queue that was given no buffers has no flags
            self._queue.issue(current_block(), "free_all_event")


@checked_methods
class TQue(TQueBind):
    """A queue of buffers that sets and waits for its own flags, between the pipes that fill and read its position.

    For VECIN those are MTE2 and V, and for A1 they are MTE2 and MTE1. A VECCALC queue stays on V, and has no flags.
    """

    def __init__(self, position: TPosition | str, depth: int = 1) -> None:
        self._queue = _Queue(*_positions.queue_ends(parse(TPosition, position)), depth)


@checked_methods
class _Allocator:
    """Base class of TPipe and TBufPool. It gives memory to queues, scratch buffers and pools."""

    def __init__(self) -> None:
        self._queues: list[_Queue] = []
        self._tensors: list[LocalTensor] = []

    def _claim(self, size: int, memory: Memory) -> int:
        """Reserve `size` bytes. Return their address plus 1, or 0 to let the engine place them."""
        return 0

    def _pool_address(self, size: int, memory: Memory) -> int:
        block = current_block()
        tensor = _new_tensor(block, dtypes.UINT8, size, memory)
        return block.command("alloc", (tensor,), count=size, args=(True,), part=memory, reads=True)

    def init_buffer(self, owner: TQueBind | TBuf, *sizes: int) -> None:
        """`init_buffer(queue, buffers, length)` or `init_buffer(tbuf, length)`, with the length in bytes."""
        block = current_block()
        sizes = tuple(whole(size, "a size given to init_buffer") for size in sizes)
        if isinstance(owner, TBuf) and len(sizes) == 1:
            memory = _positions.local_memory_at(block.host.chip, _scratch_of(owner).position)
            tensor = _scratch_of(owner).tensor = _new_tensor(block, dtypes.UINT8, sizes[0], memory)
            self._tensors.append(tensor)
            place = self._claim(round_up(sizes[0], BLOCK_BYTES), memory)
            block.command("alloc", (tensor,), count=sizes[0], args=(True, place), part=memory)
        elif isinstance(owner, TQueBind) and len(sizes) == 2:
            queue, (buffers, length) = _queue_of(owner), sizes
            memory, producer, consumer = _positions.route(block.host.chip, *queue.ends)
            if queue.block is not block:
                number = min(set(range(len(block.queues) + 1)) - block.queues)
                queue.block, queue.number, queue.enqueued = block, number, []
                block.queues.add(number)
                self._queues.append(queue)
            queue.buffer_bytes, queue.memory = length, memory
            place = self._claim(buffers * round_up(length, BLOCK_BYTES), memory)
            args = queue.number, buffers, queue.depth, producer.value, consumer.value, place
            own = block.place.sub_block if memory is Memory.L1 and block.copy_to_l1 is not None else None
            for client in (None,) if own is None else range(block.place.sub_blocks):  # each has its own part of L1
                if client == own:
                    block.command("init_queue", count=length, args=args, part=memory)
                else:
                    self.init_buffer(TBuf("TSCM"), buffers * round_up(length, BLOCK_BYTES))
        else:
            raise block.misuse("call init_buffer(queue, buffers, bytes) or init_buffer(tbuf, bytes)")

    def init_buf_pool(self, pool: TBufPool, length: int, shared: TBufPool | None = None) -> None:
        """Give a pool `length` bytes: new ones, or the first bytes of the pool `shared`."""
        block, size = current_block(), round_up(whole(length, "the length of a pool"), BLOCK_BYTES)
        if not isinstance(pool, TBufPool) or not isinstance(shared, TBufPool | None):
            raise block.misuse("call init_buf_pool(pool, bytes) or init_buf_pool(pool, bytes, other_pool)")
        if shared is not None and size > pool_of(shared).size:
            raise block.misuse(f"a pool of {size} bytes cannot share one of {pool_of(shared).size}", "ub-overflow")
        state = pool_of(pool)
        memory = _positions.local_memory_at(block.host.chip, state.position)
        if shared is not None:
            pool_of(shared).check_memory(memory)
        state.start = self._pool_address(size, memory) if shared is None else pool_of(shared).start
        state.size, state.used = size, 0

    def _forget_members(self) -> None:
        for queue in self._queues:
            current_block().queues.discard(queue.number)
            queue.block = None
        self._queues, self._tensors = [], []


@checked_methods
class TBufPool(_Allocator):
    """A part of one memory that allocates buffers like a TPipe, and can be reset alone."""

    def __init__(self, position: TPosition | str = "VECCALC") -> None:
        super().__init__()
        self._pool = _Pool(parse(TPosition, position))

    def _claim(self, size: int, memory: Memory) -> int:
        return self._pool_address(size, memory) + 1

    def _pool_address(self, size: int, memory: Memory) -> int:
        pool = self._pool
        pool.check_memory(memory)
        if pool.used + size > pool.size:
            raise current_block().misuse(
                f"this pool has {pool.size - pool.used} of its {pool.size} bytes left, but {size} are wanted",
                "ub-overflow",
            )
        pool.used += size
        return pool.start + pool.used - size

    def reset(self) -> None:
        """Wait for the freed buffers' flags, and take back all the pool's buffers."""
        for queue in self._queues:
            queue.issue(current_block(), "retire")
        for tensor in self._tensors:
            current_block().command("retire", (tensor,))
        self._forget_members()
        self._pool.used = 0


@checked_methods
class TPipe(_Allocator):
    """Allocates memory and event ids. It ends with the block, or with its `with` statement."""

    def alloc_event_id(self, event: HardEvent | str) -> int:
        """Reserve the lowest event id that no queue is using."""
        return current_block().command("take_event_id", args=(*pipes_of(event), True), reads=True)

    def fetch_event_id(self, event: HardEvent | str) -> int:
        """The id that `alloc_event_id` would give, without reserving it."""
        return current_block().fetch_event_id(*pipes_of(event))

    def release_event_id(self, event: HardEvent | str, event_id: int) -> None:
        current_block().command("release_event_id", args=(*pipes_of(event), event_id))

    def reset(self) -> None:
        """Wait for the freed buffers' flags, and free the pipe's first buffer and all that were allocated after it."""
        self._end(drains=False)

    def destroy(self) -> None:
        """`reset`, and then a barrier on all pipes. A TBuf's tensors stay usable until the next allocation."""
        self._end(drains=True)

    def _end(self, *, drains: bool) -> None:
        current_block().command("reset_pipe", args=(drains,))
        self._forget_members()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if kind is None:
            self.destroy()
