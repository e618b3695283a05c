"""Recipes for the gathers and scatters, the sorts, the scans and the recurrent layers."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ascend_sim import dtypes
from ascend_sim.analysis.replay import attribute_inference
from ascend_sim.analysis.replay.job import Job, nbytes, plain_shape, size
from ascend_sim.ops.common import steps
from ascend_sim.ops.common.steps import Schedule
from ascend_sim.ops.indexing import gathers, positions, scatters
from ascend_sim.ops.recurrent import schedule as recurrent
from ascend_sim.ops.sorting import schedules as sorting
from ascend_sim.profiling.reading.profiler_csv import TensorDesc


def width(stored: TensorDesc) -> int:
    return dtypes.of(stored.dtype).nbytes(1)


def launch(job: Job, schedule: Schedule, read: Sequence[TensorDesc] | None = None) -> None:
    """Add the row's task, on the engine that it is placed on. It reads all its inputs, or those in `read`."""
    on_aicpu = job.placement.engine == "AI_CPU"
    inputs, outputs = ([job.tensor(each) for each in side] for side in (read or job.inputs, job.outputs))
    cost = steps.cost(job.device, schedule, inputs, outputs, on_aicpu=on_aicpu)
    job.add_task(cost, "AI_CPU" if on_aicpu else "AI_VECTOR_CORE")


def _axis(job: Job, x: TensorDesc, y: TensorDesc) -> int:
    """The row's axis, or the first on which the shapes differ, or the last that is longer than 1."""
    differing = [axis for axis, (m, n) in enumerate(zip(x.shape, y.shape, strict=False)) if m != n]
    longer = [axis for axis, length in enumerate(x.shape) if length > 1]
    return range(len(x.shape))[(job.integers("axis", "dim") or differing or longer[-1:] or [0])[0]]


def gather(job: Job, kind: str) -> None:
    """Gather on the first axis where the indices' shape turns the input shape into the output shape."""
    chip, (table, indices), y = job.device.chip, job.inputs[:2], job.y.shape
    x, picks, widths = table.shape, indices.shape, (width(table), width(indices))
    axis = next((axis for axis in range(len(x)) if (*x[:axis], *picks, *x[axis + 1 :]) == y), None)
    if kind == "coordinates" or (axis is None and kind != "bag"):  # each index names a run of elements
        rows = picks if kind else (math.prod(picks), 1)
        launch(job, gathers.gather_nd(chip, size(table), rows, size(job.y), *widths))
    else:
        launch(job, gathers.gather(chip, x, axis or 0, size(indices), *widths))


def _index_tensors(given: Sequence[TensorDesc]) -> list[TensorDesc]:
    """The indices of Index and IndexPut have one shape. They follow the list of the indexed axes, and any strides."""
    return [each for each in given[min(2, len(given) - 1) :] if each.shape == given[-1].shape]


def index(job: Job, _: str) -> None:
    """A row is what follows the indices' shape in the output's."""
    indices, y = _index_tensors(job.inputs[1:]), job.y.shape
    picks = indices[0].shape
    start = next((axis for axis in range(len(y)) if y[axis : axis + len(picks)] == picks), None)
    run = math.prod(y[1:] if start is None else y[start + len(picks) :])
    sizes = size(job.y) // run, run * width(job.y), width(job.y), width(indices[0])
    launch(job, gathers.index(job.device.chip, *sizes, len(indices)))


def gather_elements(job: Job, _: str) -> None:
    x, indices = job.inputs[0], max(job.inputs[1:], key=size)
    axis = _axis(job, x, job.y)
    launch(job, gathers.gather_elements(job.device.chip, x.shape, job.y.shape, axis, width(x), width(indices)))


def target_loss(job: Job, _: str) -> None:
    """Fetch one score from each row, that of its target."""
    x, targets = job.inputs[:2]
    launch(job, gathers.index(job.device.chip, size(targets), width(x), width(x), width(targets)))


def repeat(job: Job, _: str) -> None:
    x = job.inputs[0]
    run = math.prod(x.shape[_axis(job, x, job.y) + 1 :]) if len(x.shape) == len(job.y.shape) else 1
    repeats = max(round(size(job.y) / size(x)), 1)
    launch(job, gathers.repeat_interleave(job.device.chip, size(x) // run, run * width(x), repeats))


def scatter(job: Job, kind: str) -> None:
    """The updates and the indices come in either order, after the tensor that is updated in place, if there is one."""
    given = job.inputs[len(job.inputs) > 2 and job.inputs[0].shape == job.y.shape :]
    updates = max((each for each in given[::-1] if dtypes.of(each.dtype).kind == dtypes.of(job.y.dtype).kind), key=size)
    indices = max((each for each in given if each is not updates and "int" in each.dtype), key=size)
    depth = indices.shape[-1] if kind == "coordinates" and len(indices.shape) > 1 else 1
    chip, rows = job.device.chip, size(indices) // depth
    row = max(size(updates) // rows, 1) * width(updates)
    if kind == "sums":
        launch(job, scatters.add_rows(chip, rows, row, width(indices)), given)
    else:
        launch(job, scatters.scatter_rows(chip, rows, row, width(updates), width(indices), depth), given)


def index_put(job: Job, _: str) -> None:
    """A single value fills the slices that the indices name along the first axes."""
    x, values, *others = job.inputs
    indices = _index_tensors(others)
    rows = size(indices[0])
    run = size(values) // rows if size(values) >= max(rows, 2) else math.prod(x.shape[len(indices) :])
    found = scatters.scatter_rows(job.device.chip, rows, run * width(x), width(x), width(indices[0]), len(indices))
    launch(job, found, job.inputs[1:])


def scatter_elements(job: Job, _: str) -> None:
    x, indices = job.inputs[:2]
    axis = _axis(job, x, indices)
    launch(job, scatters.scatter_elements(job.device.chip, x.shape, indices.shape, axis, width(x), width(indices)))


def triangle(job: Job, _: str) -> None:
    launch(job, positions.triangle(job.device.chip, job.y.shape, width(job.y)))


def selection(job: Job, kind: str) -> None:
    rank = len(job.x.shape) * (kind == "coordinates")
    launch(job, positions.selection(job.device.chip, size(job.x), nbytes(*job.inputs), nbytes(job.y), rank))


def one_hot(job: Job, _: str) -> None:
    x = job.inputs[0]
    launch(job, positions.one_hot(job.device.chip, size(x), size(job.y) // size(x), width(job.y), width(x)))


def arange(job: Job, _: str) -> None:
    launch(job, positions.arange(job.device.chip, size(job.y), width(job.y)))


def random(job: Job, _: str) -> None:
    """A mask takes a number for each of its bytes."""
    launch(job, positions.random(job.device.chip, size(job.y), nbytes(*job.inputs), nbytes(job.y)))


def arg_extreme(job: Job, _: str) -> None:
    x = job.inputs[0]
    axes = job.integers("axis", "dim", "dimension") or attribute_inference.reduced_axes(x.shape, job.y.shape) or [-1]
    axis = range(len(x.shape))[max(axes, key=x.shape.__getitem__)]
    launch(job, sorting.arg_extreme(job.device.chip, x.shape, axis, width(x)))


def cumulative(job: Job, _: str) -> None:
    x = job.inputs[0]
    launch(job, positions.cumulative(job.device.chip, x.shape, _axis(job, x, x), width(x)))


def top_k(job: Job, kind: str) -> None:
    """Of a `kind` that sorts, "all" takes each row, and "flat" the whole tensor."""
    x = max(job.inputs[0], job.y, key=size)
    axis = _axis(job, x, x if kind else job.y)
    length = size(x) if kind == "flat" else x.shape[axis]
    k = length if kind else job.y.shape[axis]
    launch(job, sorting.top_k(job.device.chip, size(x) // length, length, k, width(x)))


def suppression(job: Job, _: str) -> None:
    """Without scores, the boxes are of one class. The output has a row for each box that may be kept."""
    boxes, scores = job.inputs[0], job.inputs[min(1, len(job.inputs) - 1)]
    count = max(boxes.shape)
    classes = 1 if scores is boxes else max(size(scores) // count, 1)
    kept = min(max(job.y.shape, default=1), classes * count)
    launch(job, sorting.suppression(job.device.chip, classes, count, kept, width(boxes)))


def recurrence(job: Job, cell: str) -> None:
    """The input is [steps, batch, features]. The output has the directions on an axis, or side by side."""
    (count, batch, features), y = plain_shape(job.inputs[0]), plain_shape(job.y)
    ways = 2 if "bidirection" in job.launch["name"].lower() else y[1] if len(y) == 4 else 1
    hidden = math.prod(y) // (count * batch * ways)
    layer = recurrent.Layer(recurrent.GATES[cell], count, batch, features, hidden, ways)
    if job.placement.engine != "AI_CPU" and hidden:
        job.add_task(recurrent.cost(job.device, dtypes.of(job.inputs[0].dtype), layer), "AI_CORE")
        job.weight_bytes = nbytes(*job.inputs[1:3])


RECIPES = {"range": arange} | {
    each.__name__: each
    for each in (
        gather, index, gather_elements, target_loss, repeat, scatter, index_put, scatter_elements, triangle,
        selection, one_hot, random, arg_extreme, cumulative, top_k, suppression, recurrence,
    )
}  # fmt: skip
