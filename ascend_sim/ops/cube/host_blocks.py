"""Splits an integer product's result into blocks for the device's threads. The sums do not depend on the split."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

from ascend_sim.integers import ceil_div
from ascend_sim.ops.common import host_routines
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.tensor import Shape

Box = tuple[slice, ...]

_CACHE_ELEMENTS = 1 << 18  # a block's operands and sums that fit a host core's cache
_MAX_ELEMENTS = 1 << 22  # above this, even a block with efficient sides is split
_EFFICIENT_SIDE = 384  # packing takes too long in a block whose sides are well below this
_MIN_PARALLEL_MACS = 1 << 22
_MAX_BLOCK_MACS = 1 << 26  # per block, while some threads may be idle
_TARGET_BLOCKS = 16
_MAX_DEPTH = 4096  # longer sums do not make the blocks smaller


class ResultBlock(NamedTuple):
    batch: Box
    rows: Box
    columns: Box


def _boxes(shape: Shape, parts: int) -> list[Box]:
    """Cut `shape` into at least `parts` even boxes if it is large enough, first axes first."""
    cuts = []
    for length in shape:
        count = min(parts, length)
        cuts.append([slice(length * i // count, length * (i + 1) // count) for i in range(count)])
        parts = ceil_div(parts, count)
    return list(itertools.product(*cuts))


def _parts(lengths: list[int], depth: int) -> list[int]:
    """Return the part counts of batch, rows and columns. The batch is halved first, then the longer side."""
    parts = [1, 1, 1]
    while True:
        batch, rows, columns = sizes = list(map(ceil_div, lengths, parts))
        held, work = batch * ((rows + columns) * depth + rows * columns), batch * rows * columns * depth
        blocks, is_long = math.prod(parts), batch > 1 or max(rows, columns) > _EFFICIENT_SIDE
        is_large = held > (_CACHE_ELEMENTS if is_long else _MAX_ELEMENTS)
        is_slow = blocks < _TARGET_BLOCKS and work > (_MIN_PARALLEL_MACS if blocks == 1 else _MAX_BLOCK_MACS)
        if not (is_large or is_slow) or max(sizes) == 1:
            return parts
        parts[0 if batch > 1 else 1 if rows > columns else 2] *= 2


@functools.lru_cache(maxsize=256)
def _blocks(shapes: tuple[Shape, Shape, Shape], depth: int) -> list[ResultBlock]:
    boxes = map(_boxes, shapes, _parts([math.prod(shape) for shape in shapes], depth))
    return [ResultBlock(*each) for each in itertools.product(*boxes)]


def each(
    device: Device, routine: Callable[[ResultBlock], None], batch: Shape, rows: Shape, columns: Shape, *, depth: int
) -> None:
    """Call `routine` on every block of a result with these axes, whose sums have `depth` terms."""
    host_routines.in_parallel(device, routine, _blocks((batch, rows, columns), min(depth, _MAX_DEPTH)))
