"""Recipes for the pools, and for the operators that resize or sample images."""

from __future__ import annotations

import math

from ascend_sim import dtypes
from ascend_sim.analysis.replay import attribute_inference
from ascend_sim.analysis.replay.indexing_recipes import launch, width
from ascend_sim.analysis.replay.job import ROW_LOOP, Job, nbytes, plain_shape, size
from ascend_sim.ops import cube
from ascend_sim.ops.common.placement import place
from ascend_sim.ops.pooling import schedules as pools
from ascend_sim.ops.resampling import schedules as resampling
from ascend_sim.profiling.reading.profiler_csv import TensorDesc
from ascend_sim.runtime.tensor import Shape

_PYRAMID_TAPS = 5  # of a maximum that keeps the image's size, as in the detectors' spatial pyramid
_REGION_SAMPLES = 4  # for each bin


def _images(x: TensorDesc, y: TensorDesc) -> tuple[Shape, Shape]:
    """Both shapes as [N, C, ...]. A plain tensor has its channels last if only that axis is kept."""
    a, b = (shape if len(shape) > 2 else (1, *shape) for shape in (plain_shape(x), plain_shape(y)))
    if a[1] != b[1] and a[-1] == b[-1]:
        a, b = ((shape[0], shape[-1], *shape[1:-1]) for shape in (a, b))
    return a, (*a[:2], *b[2:])


def _taps(job: Job, x: Shape, y: Shape, others: tuple[TensorDesc, ...], kind: str) -> Shape:
    rank, given = len(x) - 2, tuple(job.integers("kernel_shape", "kernel_size", "ksize"))
    masks = [each.shape for each in others if each.dtype == "uint16" and len(each.shape) == len(x) + 1]
    if len(given) in (1, rank):
        return given * (rank // len(given))
    if masks:  # a mask has a plane of bits for each tap
        return attribute_inference.kernel(masks[0][2], rank)
    taps = attribute_inference.pool_kernel(x[2:], y[2:])
    return tuple(_PYRAMID_TAPS if kind == "max" and x == y and count > 1 else count for count in taps)


def _by_taps(job: Job, x: Shape, y: Shape, taps: int, marks: int, *, is_gradient: bool) -> None:
    chip, element = job.device.chip, width(job.y)
    launch(job, pools.by_taps(chip, x, y, taps, element, marks, is_gradient=is_gradient))
    if chip.family.has_split_cores:  # its vector cores have no 3D load, so each tap of each row is a call
        job.loops[ROW_LOOP] = math.prod(y[:-1]) / pools.C0 * taps


def pool(job: Job, kind: str) -> None:
    """A `kind` of "cube" sums on the cube where the chip does, unless the window is the whole image."""
    (x, y), chip = _images(job.x, job.y), job.device.chip
    taps = _taps(job, x, y, job.outputs[1:], kind)
    is_product = kind == "cube" and place(chip, "AveragePool", dtypes.FLOAT16).engine == "AI_CORE"
    if len(job.outputs) > 1:
        _by_taps(job, x, y, math.prod(taps), nbytes(*job.outputs[1:]), is_gradient=False)
    elif is_product and job.placement.engine != "AI_CPU" and math.prod(y[2:]) > 1:
        job.add_task(cube.window_sum_cost(job.device, dtypes.of(job.x.dtype), x, taps, y), "AI_CORE")
    else:
        launch(job, pools.separable(chip, x, y, taps, width(job.x), sums=kind != "max"))


def pool_gradient(job: Job, kind: str) -> None:
    pooled = min((each for each in job.inputs if each.dtype == job.y.dtype and each.format == job.y.format), key=size)
    x, y = _images(job.y, pooled)
    taps = _taps(job, x, y, job.inputs, kind)
    if kind == "max":
        marks = nbytes(*(each for each in job.inputs if each.dtype != job.y.dtype))
        _by_taps(job, x, y, math.prod(taps), marks, is_gradient=True)
    else:  # each pixel gets a share of the windows that it lies in
        overlap = max(round(math.prod(taps) * math.prod(y) / math.prod(x)), 1)
        launch(job, resampling.resize(job.device.chip, y, x, 1 + (overlap > 1), width(job.y)))


def resize(job: Job, mode: str) -> None:
    taps = resampling.TAPS.get(job.attributes.get("mode", mode), 1)
    launch(job, resampling.resize(job.device.chip, *_images(job.inputs[0], job.y), taps, width(job.y)))


def resize_gradient(job: Job, mode: str) -> None:
    """It does the work of the operator, with the copies the other way round."""
    y, x = _images(job.inputs[0], job.y)
    launch(job, resampling.resize(job.device.chip, x, y, resampling.TAPS[mode], width(job.y)))


def sample(job: Job, kind: str) -> None:
    """Results have their channels on axis 1, in any format. A gradient also adds to each pixel that it reads."""
    results = job.inputs[0] if kind == "gradient" else job.y
    shape = plain_shape(results)
    points = math.prod(shape) // shape[1] * {"grid": 1, "gradient": 2, "regions": _REGION_SAMPLES}[kind]
    taps = resampling.TAPS["linear"] ** (len(shape) - 2)
    launch(job, resampling.sample(job.device.chip, points, taps, shape[1], nbytes(results), width(results)))


RECIPES = {each.__name__: each for each in (pool, pool_gradient, resize, resize_gradient, sample)}
