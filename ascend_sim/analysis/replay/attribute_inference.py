"""Infers from shapes the attributes that a profile omits. Where several values fit, the usual one is chosen."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from ascend_sim.errors import invalid_argument
from ascend_sim.ops.common.windows import Window
from ascend_sim.runtime.tensor import Shape


def matching_axes(part: Shape, whole: Shape) -> list[int] | None:
    """Return the earliest axes of `whole` that have the lengths of `part`, in order."""
    axes = iter(range(len(whole)))
    found = [next((axis for axis in axes if whole[axis] == length), -1) for length in part]
    return None if -1 in found else found


def reduced_axes(x: Shape, y: Shape) -> list[int] | None:
    if len(x) == len(y) and all(kept in (1, length) for length, kept in zip(x, y, strict=True)):
        return [axis for axis in range(len(x)) if y[axis] < x[axis]]
    kept = matching_axes(tuple(length for length in y if length > 1), x)
    return None if kept is None else [axis for axis in range(len(x)) if axis not in kept]


def differing_axis(a: Shape, b: Shape) -> int:
    """Return the first axis on which the shapes differ, or 0."""
    return next((axis for axis, (m, n) in enumerate(zip(a, b, strict=False)) if m != n), 0)


def with_rank(small: Shape, large: Shape) -> Shape:
    """Add or drop axes of 1 in `small`, so that as many lengths as possible match `large`."""
    if len(small) == len(large):
        return small
    lengths = [length for length in small if length > 1]
    options = (
        tuple(lengths[axes.index(axis)] if axis in axes else 1 for axis in range(len(large)))
        for axes in itertools.combinations(range(len(large)), len(lengths))
    )
    fitting = [option for option in options if all(map(int.__le__, option, large))]
    return max(fitting, key=lambda option: sum(map(int.__eq__, option, large)), default=small)


def broadcasting_to(shape: Shape, full: Shape) -> Shape:
    """Return a shape of similar size that broadcasts to `full`, for a bias or a tensor in another format."""
    if len(shape) <= len(full) and all(n in (1, m) for n, m in zip(shape[::-1], full[::-1], strict=False)):
        return shape
    size = math.prod(shape)
    if size == math.prod(full):
        return full
    # A channel is one axis, or in a blocked format one axis and the last.
    groups = [(axis,) for axis in (*range(1, len(full)), 0)] + [(axis, len(full) - 1) for axis in (1, len(full) - 4)]
    options = [tuple(length if axis in group else 1 for axis, length in enumerate(full)) for group in groups]
    return min(options, key=lambda option: abs(math.prod(option) - size))


def permutation(x: Shape, y: Shape) -> list[int] | None:
    """Infer a `perm`. Equal-length axes keep their order, but if nothing would move, the last two are swapped."""
    if sorted(x) != sorted(y):
        return None
    left = list(range(len(x)))
    order = [left.pop([x[axis] for axis in left].index(length)) for length in y]
    equal_axes = [(a, b) for a, b in itertools.combinations(range(len(x)), 2) if x[a] == x[b] > 1]
    if x == y and equal_axes:
        a, b = equal_axes[-1]
        order[a], order[b] = b, a
    return order


def transposes(a: Shape, b: Shape, y: Shape) -> tuple[bool, bool]:
    """Infer a MatMul's transpose flags. Blocked operands are padded, so the nearest fit is chosen."""

    def mismatch(flags: tuple[bool, ...]) -> float:
        (m, k), (depth, n) = (shape[-2:][:: -1 if flag else 1] for shape, flag in zip((a, b), flags, strict=True))
        pairs = [(k, depth), *zip((n, m), y[::-1], strict=False)]
        return sum(abs(math.log(p / q)) for p, q in pairs)

    first, second = min(itertools.product((False, True), repeat=2), key=mismatch)
    return first, second


def kernel(taps: int, rank: int) -> Shape:
    """Return a square or cubic kernel with this many taps if possible, or else a line."""
    for axes in range(rank, 0, -1):
        if (side := round(taps ** (1 / axes))) ** axes == taps:
            return (1,) * (rank - axes) + (side,) * axes
    raise invalid_argument("a window needs a spatial axis")


def pool_kernel(x: Shape, y: Shape) -> Shape:
    """Infer windows that tile each axis or overlap a little. An unchanged length gets the usual 3."""
    return tuple(3 if n == m > 1 else max(n - (m - 1) * (n // m), 1) for n, m in zip(x, y, strict=True))


def window(x: Shape, taps: Sequence[int], y: Shape) -> Window:
    """Return the smallest strides, and then pads, that give the output shape `y`."""
    strides = [max((n - k) // m + 1, 1) for n, k, m in zip(x, taps, y, strict=True)]
    pads = [max((m - 1) * stride + k - n, 0) for n, k, m, stride in zip(x, taps, y, strides, strict=True)]
    return Window(strides, pads=[pad // 2 for pad in pads] + [pad - pad // 2 for pad in pads])
