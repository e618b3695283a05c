"""What L2 holds for a row inside a model, whose other tasks are unknown."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

from ascend_sim import dtypes
from ascend_sim.analysis.replay.job import Job, nbytes, plain_shape
from ascend_sim.analysis.replay.operators import VendorOp
from ascend_sim.chips import Chip
from ascend_sim.runtime.tensor import Tensor, storage_of
from ascend_sim.timing.task_timing import Misses

_DIRTY = 0.5  # assumed: the share of L2 that a task finds dirty, since a model writes about as much as it reads
_IN_PLACE = 0.5  # assumed: how often a result overwrites an input like it, which a row does not say
_MASTER_WEIGHTS = 0.5  # assumed: how often float32 that is cast to 16 bits is a parameter, and not an activation


class Footprint(NamedTuple):
    """The distinct bytes that one task touches."""

    weights: int
    """Last read a whole step of the model ago, so they come from DRAM."""
    activations: int
    """Written by one of the tasks before."""
    intermediates: int
    """Written by the same kernel."""
    written: int
    staleness: float = 0
    """The chance that all its tensors have left L2 since they were last used, as parameters and gradients have."""
    may_overwrite: bool = False
    """Whether it could run in place, so that its result needs no room of its own."""

    def misses(self, chip: Chip) -> Misses:
        touched = self.weights + self.activations + self.intermediates + self.written
        excess = max((touched - _IN_PLACE * self.may_overwrite * self.written) / max(chip.l2_bytes, 1) - 1, 0)
        kept = max(1 - excess * chip.timing("l2_thrash_slope"), 0) if chip.l2_bytes else 0
        fresh = kept * (1 - self.staleness)
        lost = 1 - fresh * chip.timing("model_hit_share")
        read = self.weights + lost * self.activations + (1 - kept) * self.intermediates
        absorbed = max(self.written / max(touched, 1) - _DIRTY, 0) * min(touched, chip.l2_bytes)
        dirty = 1 - fresh * (1 - _DIRTY)  # once L2 overflows, a task evicts its own writes
        return Misses(read, lost * dirty * (self.written - absorbed), code=True)


def _sizes(tensors: Iterable[Tensor], moved: int) -> dict[object, int]:
    """Size each storage, trimming the largest to the bytes moved. A gather, for example, reads only part of it."""
    sizes: dict[object, int] = {storage_of(x): min(x.nbytes, storage_of(x).size) for x in tensors}
    if (excess := sum(sizes.values()) - moved) > 0:
        largest = max(sizes, key=sizes.__getitem__)
        sizes[largest] = max(sizes[largest] - excess, 0)
    return sizes


def _weight_bytes(job: Job, operator: VendorOp) -> int:
    """A product's or convolution's second operand is a weight, unless both have the same batch. So is a table."""
    if job.weight_bytes is not None:
        return job.weight_bytes
    if operator.recipe == "gather":
        weights = job.inputs[:1]
    elif operator.operator_class in ("matmul", "convolution") and len(job.inputs) > 1:
        left, right = (plain_shape(each)[:-2] for each in job.inputs[:2])
        is_batched = operator.operator_class == "matmul" and math.prod(right) > 1 and left == right
        weights = () if is_batched else job.inputs[1:2]
    else:
        weights = ()
    return nbytes(*weights)


def _staleness(job: Job, operator: VendorOp) -> float:
    """An optimiser's state, flat float32 buffers, and what a TensorMove sets aside have left L2."""
    x, y = job.x, job.y
    if operator.recipe == "update" or (job.is_dynamic and job.launch["name"] == "TensorMove"):
        return 1
    if x.shape != y.shape or any(dtypes.of(each.dtype).kind != "float" for each in (x, y)):
        return 0
    if len(x.shape) == 1:
        return "float32" in (x.dtype, y.dtype)
    return _MASTER_WEIGHTS * (x.dtype == "float32" and y.dtype.endswith("16"))


def footprints(job: Job, operator: VendorOp) -> tuple[Footprint, ...]:
    """Return what each of a row's tasks touches. The weights go to the tasks in order."""
    weight_bytes, staleness = _weight_bytes(job, operator), _staleness(job, operator)
    may_overwrite = operator.recipe == "formula" and any(x[:2] == job.y[:2] for x in job.inputs)
    found, produced = [], set[object]()
    for each in job.executor.launchers:
        read = _sizes(each.inputs, each.cost.demand.read_bytes)
        written = _sizes(each.outputs, each.cost.demand.written_bytes)
        own = sum(count for storage, count in read.items() if storage in produced)
        weights = min(weight_bytes, outside := sum(read.values()) - own)
        found.append(Footprint(weights, outside - weights, own, sum(written.values()), staleness, may_overwrite))
        weight_bytes -= weights
        produced.update(written)
    return tuple(found)
