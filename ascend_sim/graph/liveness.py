"""The values that a run still needs, and the device memory behind them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container

from ascend_sim.graph.values import Value
from ascend_sim.runtime._storage import Storage
from ascend_sim.runtime.tensor import storage_of


class Liveness:
    """Tracks the live values and their bytes. The total is updated incrementally."""

    def __init__(self) -> None:
        self.storages: Counter[Storage] = Counter()
        """Number of live tensors in each storage. `recount` updates this and `reserved`, their bytes."""
        self.reserved_bytes = 0
        self._holders: Counter[Value] = Counter()
        self._counted: dict[Value, list[Storage]] = {}
        self._changed: set[Value] = set()

    def __contains__(self, value: Value) -> bool:
        return value in self._holders

    def hold(self, value: Value) -> None:
        self._holders[value] += 1
        self._changed.add(value)

    def release(self, value: Value) -> None:
        self._holders[value] -= 1
        if not self._holders[value]:
            del self._holders[value]
            self._changed.discard(value)
            self._uncount(value)

    def note_new_tensor(self, value: Value) -> None:
        if value in self._holders:
            self._changed.add(value)

    def recount(self, left_out: Container[Storage]) -> None:
        while self._changed:
            value = self._changed.pop()
            self._uncount(value)
            self._counted[value] = [storage_of(t) for t in value.tensors.values() if storage_of(t) not in left_out]
            for storage in self._counted[value]:
                self.reserved_bytes += 0 if storage in self.storages else storage.reserved_bytes
                self.storages[storage] += 1

    def _uncount(self, value: Value) -> None:
        for storage in self._counted.pop(value, ()):
            self.storages[storage] -= 1
            if not self.storages[storage]:
                del self.storages[storage]
                self.reserved_bytes -= storage.reserved_bytes
