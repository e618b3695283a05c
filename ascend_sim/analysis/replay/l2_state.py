"""What L2 holds for a row inside a model, whose other tasks are unknown."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ascend_sim.chips import Chip
from ascend_sim.runtime.launcher import Launcher
from ascend_sim.runtime.tensor import Tensor, storage_of
from ascend_sim.timing.task_timing import Misses

_DIRTY = 0.5  # assumed: the share of L2 that a task finds dirty, since a model writes about as much as it reads


class Footprint(NamedTuple):
    """The distinct bytes that one task touches."""

    weights: int
    """Last read a whole step of the model ago, so they come from DRAM."""
    activations: int
    """Written by one of the tasks before."""
    intermediates: int
    """Written by the same kernel."""
    written: int
    is_stale: bool = False
    """Whether all its tensors have left L2 since they were last used, as parameters and gradients have."""

    def misses(self, chip: Chip) -> Misses:
        touched = self.weights + self.activations + self.intermediates + self.written
        excess = max(touched / max(chip.l2_bytes, 1) - 1, 0)
        kept = max(1 - excess * chip.timing("l2_thrash_slope"), 0) if chip.l2_bytes else 0
        lost = 1 if self.is_stale else 1 - kept * chip.timing("model_hit_share")
        read = self.weights + lost * self.activations + (1 - kept) * self.intermediates
        absorbed = max(self.written / max(touched, 1) - _DIRTY, 0) * min(touched, chip.l2_bytes)
        return Misses(read, lost * (self.written - absorbed), code=True)


def _sizes(tensors: Iterable[Tensor], moved: int) -> dict[object, int]:
    """Size each storage, trimming the largest to the bytes moved. A gather, for example, reads only part of it."""
    sizes: dict[object, int] = {storage_of(x): min(x.nbytes, storage_of(x).size) for x in tensors}
    if (excess := sum(sizes.values()) - moved) > 0:
        largest = max(sizes, key=sizes.__getitem__)
        sizes[largest] = max(sizes[largest] - excess, 0)
    return sizes


def footprints(launchers: Sequence[Launcher], weight_bytes: int, is_stale: bool) -> tuple[Footprint, ...]:
    """`weight_bytes` of what the kernel reads are weights. They go to the tasks in order."""
    found, produced = [], set[object]()
    for each in launchers:
        read = _sizes(each.inputs, each.cost.demand.read_bytes)
        written = _sizes(each.outputs, each.cost.demand.written_bytes)
        own = sum(size for storage, size in read.items() if storage in produced)
        weights = min(weight_bytes, outside := sum(read.values()) - own)
        found.append(Footprint(weights, outside - weights, own, sum(written.values()), is_stale))
        weight_bytes -= weights
        produced.update(written)
    return tuple(found)
