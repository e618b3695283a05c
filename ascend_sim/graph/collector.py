"""Times Python's garbage collections for graphs, which have many small objects in cycles, and large weights."""

from __future__ import annotations

import gc
from collections.abc import Callable
from typing import TypeVar

from ascend_sim.host import fork

_T = TypeVar("_T")
_NODES_PER_COLLECTION = 50  # a pass causes generation 1 collections less often than this
_YOUNG_OBJECTS = 4000  # as many as stay in the processor's cache until they are visited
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


def paced(nodes: int, work: Callable[[], _T], young_objects: int = _YOUNG_OBJECTS) -> _T:
    """Call `work` with fewer collections, which could otherwise take a quarter of its time.

    The threshold is process-wide, so only one thread at a time changes it.
    """
    if nodes // _NODES_PER_COLLECTION <= gc.get_threshold()[2] or _TURN.inner.locked():
        return work()
    with _TURN:
        before = gc.get_threshold()
        try:
            gc.set_threshold(before[0] and max(before[0], young_objects), before[1], nodes // _NODES_PER_COLLECTION)
            return work()
        finally:
            gc.set_threshold(*before)
