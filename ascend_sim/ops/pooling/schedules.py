"""The schedules of the pools on the vector unit. Channels lie in the lanes, 16 to a pixel."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ascend_sim.chips import Chip
from ascend_sim.integers import ceil_div
from ascend_sim.ops.common import tiling
from ascend_sim.ops.common.steps import BLOCK_RATE, Schedule, Vector, streamed
from ascend_sim.runtime.tensor import Shape

C0 = 16
_MASK_PASSES = 2  # for a tap: the maximum, and the Compare that marks it


def _pixel_bytes(chip: Chip, x: Shape, width: int) -> int:
    """The bytes of one position in all images and channels, with the padding of the blocked layout."""
    return x[0] * (x[1] if tiling.has_registers(chip) else ceil_div(x[1], C0) * C0) * width


def separable(chip: Chip, x: Shape, y: Shape, taps: Sequence[int], width: int, *, sums: bool) -> Schedule:
    """Reduce one axis after the other, with a pass for each tap. Sums are kept in float32, and scaled."""
    pixel, lanes = _pixel_bytes(chip, x, width), _pixel_bytes(chip, x, 4 if sums else width)
    work = [Vector(lanes * math.prod((*y[2 : at + 1], *x[at + 1 :])) * (count - 1)) for at, count in enumerate(taps, 2)]
    work += [Vector(lanes * math.prod(y[2:]))] * sums
    found = streamed(chip, pixel * math.prod(x[2:]), pixel * math.prod(y[2:]), *work)
    return found._replace(visits=math.prod(y) * math.prod(taps))


def by_taps(
    chip: Chip, x: Shape, y: Shape, taps: int, width: int, marks: int, *, is_gradient: bool = False
) -> Schedule:
    """A pool that marks each maximum in `marks` bytes, or a gradient, which goes from `y` back to `x`.

    Each tap's plane is gathered and marked, or selected and spread. Both steps take a block a cycle.
    """
    large, small = (_pixel_bytes(chip, x, width) * math.prod(shape[2:]) for shape in (x, y))
    work = Vector(small * taps * (_MASK_PASSES + (2 if tiling.has_registers(chip) else 2 * BLOCK_RATE)))
    read, written = (small + marks, large) if is_gradient else (large, small + marks)
    return streamed(chip, read, written, work)._replace(visits=math.prod(y) * taps)
