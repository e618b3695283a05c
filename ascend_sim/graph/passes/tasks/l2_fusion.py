"""L2 fusion: runs a chain of tasks on one slice of the batch at a time, so that what they pass on stays in L2.

ATC does this by default (`--buffer_optimize=l2_optimize`), and its profiles name the parts `_lxslice0`, `_lxslice1`...
How it chooses is not published. We take the chains and slices that move the fewest bytes through DRAM.
"""

from __future__ import annotations

import itertools
from collections.abc import Container
from typing import NamedTuple

from ascend_sim.graph.passes.base import Target
from ascend_sim.graph.passes.tasks.task_list import Chain, TaskList
from ascend_sim.runtime._storage import Storage
from ascend_sim.runtime.launcher import Launcher
from ascend_sim.runtime.tensor import storage_of

_SLICE_COUNTS = (1, 2, 4, 8, 16, 32)
_SLICE_US = 3  # assumed: what the converter reckons for one more launch
_REACH = 8  # tasks; a tensor that waits longer for its reader, as a U-Net's skip does, may as well leave L2
_FITS, _THRASHES = 0.75, 1.25  # assumed: the shares of L2 at which it expects a working set to begin and end missing
_UNSLICED = {"Resize", "PadV3", "GatherV2"}
"""The vendor's kernels for these do not tell the converter how to cut them (`get_op_support_info`)."""


class _Load(NamedTuple):
    """What a task asks of memory for the whole batch, in bytes."""

    read: int
    written: int
    weights: int
    held: int
    """The activations that recent tasks have left for it or for the next few."""
    can_be_sliced: bool

    @property
    def working_set(self) -> int:
        return max(self.read, self.held) + self.written


def _mixes_samples(launcher: Launcher, weights: Container[Storage]) -> bool:
    """Whether it sums, moves or cuts along the first axis of an activation."""
    if launcher.op_type.startswith(("MatMul", "BatchMatMul")):
        return launcher.inputs[1].ndim < 3 and storage_of(launcher.inputs[1]) not in weights
    given = launcher.attributes
    return 0 in (given.get("axis"), *(given.get("axes") or ()), *(given.get("perm") or ())[1:])


def _can_be_sliced(launcher: Launcher, weights: Container[Storage], batch: int) -> bool:
    if launcher.engine == "AI_CPU" or launcher.fidelity == "reference" or launcher.op_type in _UNSLICED:
        return False
    tensors = [tensor for tensor in launcher.inputs + launcher.outputs if storage_of(tensor) not in weights]
    has_batch = bool(tensors) and all(tensor.ndim and tensor.shape[0] % batch == 0 for tensor in tensors)
    return has_batch and not _mixes_samples(launcher, weights)


def _loads(tasks: TaskList, batch: int) -> list[_Load]:
    loads, last_used, held = [], dict[Storage, int](), [0] * len(tasks.launchers)
    for at, launcher in enumerate(tasks.launchers):
        inputs, written = set(tasks.reads(launcher)), set(map(storage_of, launcher.outputs))
        activations = {storage for storage in inputs if storage not in tasks.weights}
        for storage in activations:
            since = last_used.get(storage, at)
            for waiting in range(since + 1, at + 1) if at - since <= _REACH else ():
                held[waiting] += tasks.size_of(storage)
        last_used |= dict.fromkeys(activations | written, at)
        read, out, weights = (sum(map(tasks.size_of, each)) for each in (activations, written, inputs - activations))
        loads.append(_Load(read, out, weights, 0, _can_be_sliced(launcher, tasks.weights, batch)))
    return [load._replace(held=size) for load, size in zip(loads, held, strict=True)]


def _cheapest(loads: list[_Load], counts: list[int], l2_bytes: int, launch_bytes: float) -> list[int]:
    """Return each task's number of slices, by dynamic programming. Where it changes, the whole batch is stored."""

    def missing(size: float) -> float:
        return min(max((size / l2_bytes - _FITS) / (_THRASHES - _FITS), 0), 1)

    costs, came_from = {1: 0.0}, list[dict[int, int]]()
    for load in loads:
        best, cut = min(costs, key=costs.__getitem__), 2 * load.held * missing(load.working_set)
        options = counts if load.can_be_sliced else [1]
        came_from.append({n: n if n in costs and costs[n] <= costs[best] + cut else best for n in options})
        costs = {
            n: costs[last] + cut * (last != n) + (n - 1) * (launch_bytes + load.weights)
            + (load.read + load.written) * missing(load.working_set / n)
            for n, last in came_from[-1].items()
        }  # fmt: skip
    chosen = [min(costs, key=costs.__getitem__)]
    for step in reversed(came_from[1:]):
        chosen.append(step[chosen[-1]])
    return chosen[::-1]


def slice_batch_for_l2(tasks: TaskList, target: Target) -> None:
    """Choose the chains.

    1. Each task of a chain runs on an AI Core, and all its activations have the batch on their first axis.
       It does not work across that axis.
    2. A slice holds at least one sample, and there are at most 32.
    """
    chip, batch = target.chip, tasks.batch
    if batch < 2 or not (chip.l2_bytes and target.options.l2_fusion and tasks.launchers):
        return
    counts, start = [n for n in _SLICE_COUNTS if n <= batch], 0
    chosen = _cheapest(_loads(tasks, batch), counts, chip.l2_bytes, _SLICE_US * chip.dram_gbps * 1e3)
    for slices, run in itertools.groupby(chosen):
        span = range(start, start := start + len(list(run)))
        if slices > 1 and len(span) > 1:
            tasks.chains.append(Chain(span, slices))
