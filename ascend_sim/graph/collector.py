"""Spaces out Python's full garbage collections during a pass over a large graph.

Each collection scans all that the pass has built. Together they can take a quarter of its time.
"""

from __future__ import annotations

import gc
from collections.abc import Callable
from typing import TypeVar

from ascend_sim.host import fork

_T = TypeVar("_T")
_NODES_PER_COLLECTION = 50  # a pass causes generation 1 collections less often than this
_TURN = fork.Lock()


def paced(nodes: int, work: Callable[[], _T]) -> _T:
    """Call `work` with a raised threshold. It is process-wide, so only one thread at a time changes it."""
    if nodes // _NODES_PER_COLLECTION <= gc.get_threshold()[2] or _TURN.inner.locked():
        return work()
    with _TURN:
        before = gc.get_threshold()
        try:
            gc.set_threshold(*before[:2], nodes // _NODES_PER_COLLECTION)
            return work()
        finally:
            gc.set_threshold(*before)
