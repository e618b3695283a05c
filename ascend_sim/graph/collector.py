"""Times Python's garbage collections for graphs, which have many small objects in cycles, and large weights."""

from __future__ import annotations

import gc
from collections.abc import Callable
from typing import TypeVar

from ascend_sim.host import fork

_T = TypeVar("_T")
_OBJECTS_PER_NODE = 8  # so that a run has a few collections, whatever its size
_TURN = fork.Lock()
_MAX_UNCOLLECTED_BYTES = 256 << 20
_loaded_bytes = 0


def note_weights(nbytes: int) -> None:
    """Free the weights of dropped models before they add up. Python counts objects, and would wait far longer."""
    global _loaded_bytes
    if _loaded_bytes > _MAX_UNCOLLECTED_BYTES:
        _loaded_bytes = 0
        gc.collect()
    _loaded_bytes += nbytes


def paced(nodes: int, work: Callable[[], _T]) -> _T:
    """Call `work` with fewer collections, which could otherwise take a quarter of its time.

    The threshold is process-wide, so only one thread at a time changes it.
    """
    if not 0 < gc.get_threshold()[0] < _OBJECTS_PER_NODE * nodes or _TURN.inner.locked():
        return work()
    with _TURN:
        before = gc.get_threshold()
        try:
            gc.set_threshold(_OBJECTS_PER_NODE * nodes, *before[1:])
            return work()
        finally:
            gc.set_threshold(*before)
