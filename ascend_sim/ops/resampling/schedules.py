"""Resize, GridSample and RoiAlign. Channels lie in the lanes, 16 to a pixel, as in the vendor's kernels."""

from __future__ import annotations

import math

from ascend_sim.chips import Chip
from ascend_sim.integers import ceil_div
from ascend_sim.isa.instructions import BLOCK_BYTES
from ascend_sim.ops.common import tiling
from ascend_sim.ops.common.steps import (
    BLOCK_RATE,
    TILE_BYTES,
    TILE_ROWS,
    Read,
    Scalar,
    Schedule,
    Steps,
    Vector,
    Wait,
    Write,
    each_row,
    tiled,
)
from ascend_sim.runtime.tensor import Shape

TAPS = {"nearest": 1, "linear": 2, "bilinear": 2, "cubic": 4, "bicubic": 4}
"""The input pixels that a mode weighs along each axis."""

_C0 = 16
_COORDINATE_PASSES = 8  # for each tap of a point: to scale, round, clip and weigh it


def resize(chip: Chip, x: Shape, y: Shape, taps: int, width: int) -> Schedule:
    """Resize [N, C, ...]. Each input row is widened once, by putting pixels in place at a block a cycle.

    Without weights, it is then written as often as it repeats. Otherwise each result weighs such rows, in float32.
    """
    lanes = min(x[1], _C0) if tiling.has_registers(chip) else _C0
    planes, heights = x[0] * ceil_div(x[1], lanes), (math.prod(x[2:-1]), math.prod(y[2:-1]))
    pieces = ceil_div(max(x[-1], y[-1]) * lanes * width, TILE_BYTES)
    source, result = (ceil_div(shape[-1] * lanes * width, pieces) for shape in (x, y))
    weighed = taps ** sum(map(int.__ne__, x[2:], y[2:]))
    rows = heights[1] if weighed > 1 else min(heights)

    def tile(count: int) -> Steps:
        sources = ceil_div(count * min(heights[0], rows * taps), rows)
        widened, wide = sources * result, 4 / width * (weighed > 1)
        work = Vector(widened, taps * BLOCK_RATE), Vector(round(wide * widened), taps + 1)
        weighing = Vector(round(wide * count * result), weighed // taps + 1)
        return Read(source, sources), *work, weighing, Write(result, ceil_div(count * heights[1], rows))

    found = tiled(chip, planes * rows * pieces, TILE_BYTES // max(source, result), tile)
    return found._replace(visits=math.prod(y) * weighed)


def sample(chip: Chip, points: int, taps: int, channels: int, written: int, width: int) -> Schedule:
    """Weigh `taps` pixels for each point. The scalar unit reads each pixel's place, and copies its channels."""
    pieces = ceil_div(channels * width, TILE_BYTES // taps)
    pixel = ceil_div(channels * width, pieces)

    def tile(count: int) -> Steps:
        places = Read(8 * count), Vector(4 * count, taps * _COORDINATE_PASSES), Wait()
        weighing = Vector(count * max(pixel, BLOCK_BYTES) * 4 // width, 2 * taps)
        results = Write(ceil_div(written * count, points * pieces))
        return *places, *each_row(chip, count * taps, Scalar(1), Read(pixel)), weighing, results

    found = tiled(chip, points * pieces, min(TILE_BYTES // pixel, TILE_ROWS) // taps, tile)
    return found._replace(visits=points * taps * channels)
