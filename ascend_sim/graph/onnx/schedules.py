"""The operators whose values come from the host's reference, and whose time from a schedule in `ops`.

Their tasks are at `tile` fidelity on the AI Core. A rule returns None for a form that its schedule does not take.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ascend_sim.chips import Chip
from ascend_sim.dtypes import dtype_of
from ascend_sim.ops import elementwise
from ascend_sim.ops.common import steps
from ascend_sim.ops.common.placement import place
from ascend_sim.ops.common.steps import Schedule, Vector
from ascend_sim.ops.elementwise.sine import SINE
from ascend_sim.ops.indexing import gathers, positions, scatters
from ascend_sim.ops.pooling import schedules as pools
from ascend_sim.ops.recurrent import schedule as recurrent
from ascend_sim.ops.resampling import schedules as resampling
from ascend_sim.ops.sorting import schedules as sorting
from ascend_sim.runtime._storage import Slot
from ascend_sim.runtime.executor import Executor
from ascend_sim.runtime.launcher import Cost
from ascend_sim.runtime.tensor import Tensor

_USUAL_SAMPLES = 2  # along each axis of a bin of RoiAlign, where the size of the region decides
_LRN_PASSES = 8  # beside the sum: to square, scale, raise to a power and divide


class Call(NamedTuple):
    """A node's tensors, without those that it omits."""

    op_type: str
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]
    attributes: Mapping[str, Any]
    """With the inputs that are constant numbers."""

    @property
    def chip(self) -> Chip:
        return self.outputs[0].device.chip

    def axis(self, x: Tensor, default: int = 0) -> int:
        return range(x.ndim)[int(self.attributes.get("axis", default))]


def _width(x: Tensor) -> int:
    return dtype_of(x).nbytes(1)


def _resize(call: Call) -> Schedule | None:
    x, y = call.inputs[0], call.outputs[0]
    if x.ndim < 3 or x.shape[:2] != y.shape[:2]:
        return None
    return resampling.resize(call.chip, x.shape, y.shape, resampling.TAPS[call.attributes["mode"]], _width(x))


def _grid_sample(call: Call) -> Schedule:
    x, y = call.inputs[0], call.outputs[0]
    taps = resampling.TAPS[call.attributes["mode"]] ** (x.ndim - 2)
    return resampling.sample(call.chip, y.size // y.shape[1], taps, x.shape[1], y.nbytes, _width(x))


def _roi_align(call: Call) -> Schedule:
    x, y = call.inputs[0], call.outputs[0]
    points = y.size // y.shape[1] * (max(call.attributes["sampling_ratio"], 0) or _USUAL_SAMPLES) ** 2
    return resampling.sample(call.chip, points, resampling.TAPS["linear"] ** 2, x.shape[1], y.nbytes, _width(x))


def _max_pool(call: Call) -> Schedule | None:
    if len(call.outputs) < 2:
        return None
    x, y, taps = call.inputs[0], call.outputs[0], math.prod(call.attributes["kernel_shape"])
    return pools.by_taps(call.chip, x.shape, y.shape, taps, _width(x), call.outputs[-1].nbytes)


def _lrn(call: Call) -> Schedule:
    x = call.inputs[0]
    return steps.streamed(call.chip, x.nbytes, x.nbytes, Vector(4 * x.size, call.attributes["size"] + _LRN_PASSES))


def _sine(call: Call) -> Cost | None:
    x, scratch = call.inputs[0], Executor(call.inputs[0].device)
    if place(call.chip, call.op_type, dtype_of(x)).engine == "AI_CPU":
        return None
    dense = Tensor(x.device, Slot(x.nbytes), dtype_of(x), (x.size,))
    elementwise.apply(call.op_type, dense, function=SINE, executor=scratch)
    return scratch.launchers[-1].cost


def _top_k(call: Call) -> Schedule:
    x = call.inputs[0]
    axis = call.axis(x, -1)
    return sorting.top_k(call.chip, x.size // x.shape[axis], x.shape[axis], call.outputs[0].shape[axis], _width(x))


def _unique(call: Call) -> Schedule:
    x = call.inputs[0]
    length = x.shape[call.axis(x)] if "axis" in call.attributes else x.size
    return sorting.top_k(call.chip, x.size // length, length, length, _width(x))


def _arg_extreme(call: Call) -> Schedule:
    x = call.inputs[0]
    return sorting.arg_extreme(call.chip, x.shape, call.axis(x), _width(x))


def _suppression(call: Call) -> Schedule:
    images, classes, boxes = (scores := call.inputs[1]).shape
    return sorting.suppression(call.chip, images * classes, boxes, call.outputs[0].shape[0], _width(scores))


def _cumulative(call: Call) -> Schedule:
    """An axis that depends on data is taken as the last."""
    x = call.inputs[0]
    return positions.cumulative(call.chip, x.shape, call.axis(x, -1), _width(x))


def _one_hot(call: Call) -> Schedule:
    x, y = call.inputs[0], call.outputs[0]
    return positions.one_hot(call.chip, x.size, y.size // x.size, _width(y), _width(x))


def _non_zero(call: Call) -> Schedule:
    x = call.inputs[0]
    return positions.selection(call.chip, x.size, x.nbytes, call.outputs[0].nbytes, x.ndim)


def _compress(call: Call) -> Schedule:
    """It is converted to a Gather."""
    x, y = call.inputs[0], call.outputs[0]
    shape, axis = (x.shape, call.axis(x)) if "axis" in call.attributes else ((x.size,), 0)
    return gathers.gather(call.chip, shape, axis, y.shape[axis], _width(x), 8)


def _random(call: Call) -> Schedule:
    y = call.outputs[0]
    return positions.random(call.chip, y.size, y.nbytes * (call.op_type == "Bernoulli"), y.nbytes)


def _gather_elements(call: Call) -> Schedule:
    x, picks = call.inputs
    return gathers.gather_elements(call.chip, x.shape, picks.shape, call.axis(x), _width(x), _width(picks))


def _gather_nd(call: Call) -> Schedule:
    (x, picks), y = call.inputs, call.outputs[0]
    return gathers.gather_nd(call.chip, x.size, picks.shape, y.size, _width(x), _width(picks))


def _scatter_elements(call: Call) -> Schedule:
    x, picks, _ = call.inputs
    sizes = x.shape, picks.shape, call.axis(x), _width(x), _width(picks)
    return scatters.scatter_elements(call.chip, *sizes, in_place=False)


def _scatter_nd(call: Call) -> Schedule:
    x, picks, updates = call.inputs
    rows = math.prod(picks.shape[:-1])
    found = scatters.scatter_rows(call.chip, rows, updates.nbytes // rows, _width(x), _width(picks), picks.shape[-1])
    return scatters.after_copy(call.chip, found, x.nbytes)


def _layer(call: Call) -> recurrent.Layer:
    (steps, batch, inputs), (directions, _, hidden) = call.inputs[0].shape, call.inputs[2].shape
    steps, batch = (batch, steps) if call.attributes.get("layout") else (steps, batch)
    return recurrent.Layer(recurrent.GATES[call.op_type], steps, batch, inputs, hidden, directions)


_RULES: dict[str, Callable[[Call], Schedule | recurrent.Layer | Cost | None]] = {
    **dict.fromkeys(("Resize", "Upsample"), _resize),
    **dict.fromkeys(("ArgMax", "ArgMin"), _arg_extreme),
    **dict.fromkeys(("CumSum", "CumProd"), _cumulative),
    **dict.fromkeys(("Scatter", "ScatterElements"), _scatter_elements),
    **dict.fromkeys(("ScatterND", "NPUScatterNdUpdate"), _scatter_nd),
    **dict.fromkeys(("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", "Bernoulli"), _random),
    **dict.fromkeys(recurrent.GATES, _layer),
    **dict.fromkeys(("Sin", "Cos"), _sine),
    "Compress": _compress,
    "GatherElements": _gather_elements,
    "GatherND": _gather_nd,
    "GridSample": _grid_sample,
    "LRN": _lrn,
    "MaxPool": _max_pool,
    "NonMaxSuppression": _suppression,
    "NonZero": _non_zero,
    "OneHot": _one_hot,
    "Range": lambda call: positions.arange(call.chip, call.outputs[0].size, _width(call.outputs[0])),
    "RoiAlign": _roi_align,
    "TopK": _top_k,
    "Trilu": lambda call: positions.triangle(call.chip, call.inputs[0].shape, _width(call.inputs[0])),
    "Unique": _unique,
}
_MAY_FIND_NOTHING = ("NonMaxSuppression", "NonZero")


def has_schedule(op_type: str) -> bool:
    return op_type in _RULES


def cost(call: Call, *, on_aicpu: bool) -> Cost | None:
    """The task's cost, or None if there is no schedule for it."""
    needed = call.inputs[:2] if call.op_type in _MAY_FIND_NOTHING else (*call.inputs[:1], *call.outputs[:1])
    if not call.outputs or not all(tensor.size for tensor in needed):
        return None
    device = call.outputs[0].device
    try:
        found = _RULES[call.op_type](call)
    except (LookupError, ValueError, ZeroDivisionError):  # a run refuses these with a better message, or has no work
        return None
    if isinstance(found, Cost):
        return None if on_aicpu else found
    if isinstance(found, recurrent.Layer):
        is_on_cube = not on_aicpu and min(found) > 0
        return recurrent.cost(device, dtype_of(call.inputs[0]), found) if is_on_cube else None
    return found and steps.cost(device, found, call.inputs, call.outputs, on_aicpu=on_aicpu)
