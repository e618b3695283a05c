"""The maths that the routines and the built-in operators share. Each brings its own kind of rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import ordered
from ascend_sim.library._tiles.combiners import MAX, SUM, Combiner
from ascend_sim.library._tiles.grids import Call


class Foldable(Protocol):
    """Rows that change step by step. A fold gives a statistic, with `map`, `apply` and `invert` that change it."""

    length: int

    def map(self, call: Call) -> None: ...

    def apply(self, call: Call, statistic: Any, /) -> None: ...

    def fold(self, combiner: Combiner, of: Call | None = None) -> Any: ...


def square(dst: LocalTensor, src: LocalTensor, count: int) -> None:
    ordered.mul(dst, src, src, count)


def softmax(rows: Foldable, report: Callable[[Any, Any], None] = lambda largest, total: None) -> None:
    largest = rows.fold(MAX)
    rows.apply(ordered.sub, largest)
    rows.map(ordered.exp)
    total = rows.fold(SUM)
    report(largest, total)
    rows.apply(ordered.mul, total.invert())


def centre(rows: Foldable) -> Any:
    """Subtract each row's mean, and return it."""
    mean = rows.fold(SUM).apply(ordered.div, rows.length)
    rows.apply(ordered.sub, mean)
    return mean


def mean_square(rows: Foldable) -> Any:
    return rows.fold(SUM, of=square).apply(ordered.div, rows.length)


def inverse_deviation(variance: Any, epsilon: float) -> Any:
    """Turn `variance` into 1 / sqrt(variance + epsilon)."""
    return variance.apply(ordered.add, epsilon).map(ordered.sqrt).invert()
