"""Broadcasting in one task, where the plain layout does not allow it.

A model's kernels work on blocked layouts such as NC1HWC0. There the channels are innermost and padded to whole blocks,
so an operand with one value for each channel is a row, which every chip can broadcast. The simulator keeps tensors
plain. So the cycles come from the kernel for the blocked layout, and the values from the kernel for equal shapes.
"""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable

import numpy as np

from ascend_sim.chips import Chip
from ascend_sim.dtypes import Array
from ascend_sim.host import memory
from ascend_sim.integers import round_up
from ascend_sim.ops.common import elementwise_schedule, loop_nest
from ascend_sim.ops.common.elementwise_schedule import Formula
from ascend_sim.ops.common.loop_nest import Nest
from ascend_sim.runtime.launcher import Launcher
from ascend_sim.runtime.tensor import Shape, Tensor, address_of, host_view

_MAX_GROWTH = 2  # with more padding, expanding the operands first is faster
_REASON = "; it broadcasts in a blocked layout, so its cycles come from that layout's tiling"


def _with_innermost(nest: Nest, axis: int, unit: int) -> Nest:
    """Move `axis` last, and pad it to a multiple of `unit`."""
    order = [*range(axis), *range(axis + 1, len(nest.dims)), axis]
    dims = [round_up(dim, unit) if at == axis else dim for at, dim in enumerate(nest.dims)]
    shape, *inputs = (tuple(dims[at] if strides[at] else 1 for at in order) for strides in nest.strides)
    return loop_nest.nest(shape, inputs)


@functools.lru_cache(maxsize=1024)
def blocked_nest(chip: Chip, formula: Formula, nest: Nest) -> Nest | None:
    """Return the loops of the least padded layout in which the kernel can broadcast, if there is one."""
    unit, limit = elementwise_schedule.row_unit(formula), _MAX_GROWTH * math.prod(nest.dims)
    nests = [_with_innermost(nest, axis, unit) for axis in reversed(range(len(nest.dims)))]
    nests = [n for n in nests if math.prod(n.dims) <= limit and elementwise_schedule.can_broadcast(chip, formula, n)]
    return min(nests, key=lambda each: math.prod(each.dims), default=None)


def _expanded(x: Tensor, shape: Shape, capacity: int) -> Array:
    memory.require(capacity * x.dtype.itemsize, "a broadcast operand")
    flat = np.zeros(capacity, x.dtype)
    flat[: math.prod(shape)].reshape(shape)[...] = host_view(x)
    return flat


def launcher(
    formula: Formula, nest: Nest, out: Tensor, *inputs: Tensor, name: str, op_type: str, reason: str,
    on_host: Callable[[], None] | None = None,
) -> Launcher:  # fmt: skip
    """Build the task for a `blocked_nest`. The other arguments are those of `elementwise_schedule.launcher`."""

    def on_cores() -> None:
        capacity = round_up(out.size, elementwise_schedule.row_unit(formula))  # some chips read whole blocks
        copies = [None if x.size == out.size else _expanded(x, out.shape, capacity) for x in inputs]
        addresses = [address_of(x) if c is None else c.ctypes.data for x, c in zip(inputs, copies, strict=True)]
        elementwise_schedule.flat_plan(out.device, formula, out.size).run([address_of(out), *addresses])

    plan = elementwise_schedule.plan(out.device, formula, nest)
    task = elementwise_schedule.launcher(
        formula, plan, out, *inputs, name=name, op_type=op_type, reason=reason, on_host=on_host, on_cores=on_cores
    )
    return task if formula.prepare is None else dataclasses.replace(task, fidelity="tile", reason=reason + _REASON)
