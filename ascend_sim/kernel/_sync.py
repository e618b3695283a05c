"""Flags and barriers. Pipes run side by side, and the hardware tracks no memory dependences between them."""

from __future__ import annotations

import enum
import itertools

from ascend_sim.core.block import current_block
from ascend_sim.core.modes import PIPE_NAMES, Pipe, parse
from ascend_sim.core.tensors import GlobalTensor

HardEvent = enum.Enum(  # type: ignore[misc]
    "HardEvent",
    {f"{PIPE_NAMES[a]}_{PIPE_NAMES[b]}": (a, b) for a, b in itertools.permutations(range(len(PIPE_NAMES)), 2)},
)
"""A source pipe and a destination pipe, such as MTE2_V."""


class CacheLine(enum.Enum):
    SINGLE_CACHE_LINE = 0
    ENTIRE_DATA_CACHE = 1


def pipes_of(event: HardEvent | str) -> tuple[int, int]:
    pipes: tuple[int, int] = parse(HardEvent, event).value
    return pipes


def set_flag(event: HardEvent | str, event_id: int = 0) -> None:
    """Raise a flag once the source pipe has finished all that it was given so far."""
    current_block().command("set_flag", args=(*pipes_of(event), event_id))


def wait_flag(event: HardEvent | str, event_id: int = 0) -> None:
    """Hold the destination pipe until the flag is up, and clear it. Its `set_flag` must have been called already."""
    current_block().command("wait_flag", args=(*pipes_of(event), event_id))


def pipe_barrier(pipe: Pipe | str) -> None:
    """Make a pipe's later instructions wait for its earlier ones: V, MTE2 or MTE3. ALL drains every pipe."""
    block, chosen = current_block(), parse(Pipe, pipe)
    if chosen is Pipe.PIPE_S:
        raise block.misuse("the scalar pipe has no barrier, and needs none; use V, MTE2, MTE3 or ALL", "unsupported")
    block.command("pipe_barrier", args=(chosen.value,))


def sync_all() -> None:
    """Wait until every block has come here and finished its work so far. All blocks must fit the cores at once."""
    block = current_block()
    if not block.host.chip.family.has_sync_all:
        raise block.misuse(f"{block.host.chip.name} has no SyncAll; split the kernel into two launches", "unsupported")
    block.host.sync_all(block)


def data_cache_clean_and_invalid(tensor: GlobalTensor, lines: CacheLine | str = "ENTIRE_DATA_CACHE") -> None:
    """Write back what `set_value` left in the scalar data cache: all of it, or the line at `tensor`."""
    block = current_block()
    block.command("clean_cache", (block.operand(tensor, GlobalTensor),), args=(parse(CacheLine, lines).value,))
