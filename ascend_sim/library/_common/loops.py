"""Loops in a routine's vector functions."""

from __future__ import annotations

from collections.abc import Iterator

from ascend_sim.launch.block import current_block
from ascend_sim.launch.plan import loop
from ascend_sim.launch.tensors import LocalTensor


def vector_loop(trips: int, *steps: tuple[LocalTensor, int]) -> Iterator[int]:
    """`range(trips)`, for a body in which each tensor advances by its step, and a mask's count by one register.

    A recording holds only trip 0, as a loop. Such loops do not nest.
    """
    if current_block().recording is None or trips < 2:
        yield from range(trips)
        return
    with loop(trips, *steps):
        yield 0
