"""What L2 holds for a row inside a model, whose other tasks are unknown."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ascend_sim.chips import Chip
from ascend_sim.runtime.launcher import Launcher
from ascend_sim.runtime.tensor import Tensor, storage_of
from ascend_sim.timing.task_timing import Misses

_THRASHING = 1.5  # assumed: hits fall off between tensors that just fill L2 and this many times as much


class Footprint(NamedTuple):
    """The distinct bytes that one task touches."""

    weights: int
    """Last read a whole step of the model ago, so they come from DRAM."""
    activations: int
    """Written by one of the tasks before."""
    intermediates: int
    """Written by the same kernel."""
    written: int

    def misses(self, chip: Chip) -> Misses:
        kept = min(max((_THRASHING - sum(self) / max(chip.l2_bytes, 1)) / (_THRASHING - 1), 0), 1)
        lost = 1 - kept * chip.timing("model_hit_share")
        read = self.weights + lost * self.activations + (1 - kept) * self.intermediates
        return Misses(read, lost * self.written, code=True)


def _sizes(tensors: Iterable[Tensor], moved: int) -> dict[object, int]:
    """Size each storage, trimming the largest to the bytes moved. A gather, for example, reads only part of it."""
    sizes: dict[object, int] = {storage_of(x): min(x.nbytes, storage_of(x).size) for x in tensors}
    if (excess := sum(sizes.values()) - moved) > 0:
        largest = max(sizes, key=sizes.__getitem__)
        sizes[largest] = max(sizes[largest] - excess, 0)
    return sizes


def footprints(launchers: Sequence[Launcher], weight_bytes: int) -> tuple[Footprint, ...]:
    """`weight_bytes` of what the kernel reads are weights. They go to the tasks in order."""
    found, produced = [], set[object]()
    for each in launchers:
        read = _sizes(each.inputs, each.cost.demand.read_bytes)
        written = _sizes(each.outputs, each.cost.demand.written_bytes)
        own = sum(size for storage, size in read.items() if storage in produced)
        weights = min(weight_bytes, outside := sum(read.values()) - own)
        found.append(Footprint(weights, outside - weights, own, sum(written.values())))
        weight_bytes -= weights
        produced.update(written)
    return tuple(found)
