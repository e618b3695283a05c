"""Lets an int8 convolution write its result over the residual that it adds."""

from __future__ import annotations

from ascend_sim.graph.passes.base import Target
from ascend_sim.graph.passes.tasks.task_list import TaskList
from ascend_sim.ops.cube.schedule import CubeSchedule
from ascend_sim.runtime.tensor import storage_of


def write_over_residuals(tasks: TaskList, target: Target) -> None:
    """Give the result the memory of the addend, tile by tile. That the converter does so is an assumption.

    1. The addend is a whole tensor that no later task reads, and neither an input, an output nor a weight.
    2. The result is no larger, and is not an output.
    3. Neither already shares memory with another tensor.
    """
    adding = [t for t in tasks.launchers if isinstance(t.schedule, CubeSchedule) and t.schedule.addend_bytes]
    if not adding:
        return
    last_reader = {storage: each for each in tasks.launchers for storage in tasks.reads(each)}
    taken = {*tasks.inputs, *tasks.aliases, *(home for home, _ in tasks.aliases.values())}
    for conv in adding:
        addend, (*others, old), new = conv.inputs[-1], tasks.reads(conv), storage_of(conv.outputs[-1])
        is_free = not any(each in taken or each in tasks.results or each in tasks.weights for each in (old, new))
        is_dead = last_reader[old] is conv and old not in others
        fits = tasks.size_of(new) <= tasks.size_of(old) and old.size == addend.nbytes
        if is_free and is_dead and addend.shape == conv.outputs[-1].shape and fits:
            tasks.aliases[new] = old, 0
