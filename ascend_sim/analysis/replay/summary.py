"""Summarises the errors of predictions against measurements."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ascend_sim.analysis.replay.prediction import Prediction
from ascend_sim.profiling.reading.profiler_csv import Row


class RowResult(NamedTuple):
    row: Row
    prediction: Prediction

    @property
    def error(self) -> float | None:
        """Predicted over measured time, minus 1. None if either is missing."""
        predicted, measured = self.prediction.predicted_us, self.row.duration_us
        error = predicted / measured - 1 if predicted is not None and measured else math.inf
        return error if math.isfinite(error) else None


class Summary(NamedTuple):
    rows: int
    predicted_rows: int
    compared_rows: int
    """Rows with both times. The relative errors and the next two totals cover only these."""
    median_error: float | None
    p90_error: float | None
    measured_us: float
    predicted_us: float
    all_measured_us: float
    """This total and the next cover every row that has such a time."""
    all_predicted_us: float


def summarise(results: Sequence[RowResult]) -> Summary:
    def totals(some: Sequence[RowResult]) -> tuple[float, float]:
        measured_us = sum(each.row.duration_us or 0.0 for each in some)
        return measured_us, sum(each.prediction.predicted_us or 0.0 for each in some)

    compared = [each for each in results if each.error is not None]
    errors = [abs(each.error or 0) for each in compared]
    median, p90 = np.percentile(errors, (50, 90)).tolist() if errors else (None, None)
    predicted = sum(each.prediction.predicted_us is not None for each in results)
    return Summary(len(results), predicted, len(compared), median, p90, *totals(compared), *totals(results))


def grouped(results: Sequence[RowResult], key: Callable[[RowResult], str]) -> dict[str, Summary]:
    """Summarise by key, largest measured time first."""
    groups = defaultdict(list)
    for each in results:
        groups[key(each)].append(each)
    summaries = [(name, summarise(group)) for name, group in groups.items()]
    return dict(sorted(summaries, key=lambda pair: (-pair[1].all_measured_us, -pair[1].all_predicted_us)))
