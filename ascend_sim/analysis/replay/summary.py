"""How far predictions are from measurements."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ascend_sim.analysis.replay.prediction import Prediction
from ascend_sim.profiling.reading.profiler_csv import Row


class Replayed(NamedTuple):
    row: Row
    prediction: Prediction

    @property
    def error(self) -> float | None:
        """Predicted over measured, less 1. None unless there are both."""
        predicted, measured = self.prediction.predicted_us, self.row.duration_us
        error = predicted / measured - 1 if predicted is not None and measured else math.inf
        return error if math.isfinite(error) else None


class Summary(NamedTuple):
    rows: int
    predicted_rows: int
    compared_rows: int
    """Those with both times. The errors are theirs, as fractions of the measured time, and so are the totals."""
    median_error: float | None
    p90_error: float | None
    measured_us: float
    predicted_us: float
    all_measured_us: float
    """Of every row that has such a time, and likewise below."""
    all_predicted_us: float


def summarise(results: Sequence[Replayed]) -> Summary:
    def totals(some: Sequence[Replayed]) -> tuple[float, float]:
        return sum(each.row.duration_us or 0.0 for each in some), sum(
            each.prediction.predicted_us or 0.0 for each in some
        )

    compared = [each for each in results if each.error is not None]
    errors = [abs(each.error or 0) for each in compared]
    median, p90 = np.percentile(errors, (50, 90)).tolist() if errors else (None, None)
    predicted = sum(each.prediction.predicted_us is not None for each in results)
    return Summary(len(results), predicted, len(compared), median, p90, *totals(compared), *totals(results))


def grouped(results: Sequence[Replayed], key: Callable[[Replayed], str]) -> dict[str, Summary]:
    """A summary for each key, the one with the most measured time first."""
    groups = defaultdict(list)
    for each in results:
        groups[key(each)].append(each)
    summaries = [(name, summarise(group)) for name, group in groups.items()]
    return dict(sorted(summaries, key=lambda pair: (-pair[1].all_measured_us, -pair[1].all_predicted_us)))
