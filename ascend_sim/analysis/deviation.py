"""Measures how far values are from their float32 counterparts."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ascend_sim.dtypes import Array

MAX_FINITE = {"float16": 65504.0, "bfloat16": float.fromhex("0x1.fep127"), "float32": float.fromhex("0x1.fffffep127")}
_LABELS = (np.int64, np.bool_)  # narrower integers are quantised magnitudes, or sums of those
_MASKED_BELOW, _NARROW_MASKED_BELOW = -1e38, -MAX_FINITE["float16"] / 2  # a score may have been added


def _reals(array: Array) -> Array:
    flat = array.reshape(-1)
    return flat.astype(np.complex128).view(np.float64) if array.dtype.kind == "c" else flat.astype(np.float64)


@dataclass
class Deviation:
    """Error statistics over any number of arrays. They omit elements that are not finite in float32, and attention
    masks, where both types hold about their lowest number."""

    max_error: float = 0.0
    overflows: int = 0
    """Elements that came out infinite, NaN or saturated."""
    peak: float = 0.0
    """The largest magnitude in float32."""
    not_finite: int = 0
    """Elements that are infinite or NaN in float32."""
    least_error: float = 0.0
    """A lower bound on the relative error, for what the elements do not show, such as a missing detection."""
    labels: int = 0
    wrong_labels: int = 0
    _product: float = 0.0
    _squares: float = 0.0
    _expected_squares: float = 0.0

    def add(self, actual: Array, expected: Array | None) -> None:
        if expected is None or expected.shape != actual.shape:
            self.max_error, self._product = math.inf, math.nan
            return
        if actual.dtype in _LABELS:
            self.labels += actual.size
            self.wrong_labels += int(np.count_nonzero(actual != expected))
        with np.errstate(all="ignore"):
            got, wanted = _reals(actual), _reals(expected)
            is_mask = (wanted < _MASKED_BELOW) & (got < _NARROW_MASKED_BELOW)
            is_finite = np.isfinite(wanted)
            self.not_finite += wanted.size - int(np.count_nonzero(is_finite))
            if not (counts := is_finite & ~is_mask).all():
                got, wanted = got[counts], wanted[counts]
            errors = np.nan_to_num(np.abs(got - wanted), nan=math.inf, posinf=math.inf)
            if actual.dtype.name in MAX_FINITE:
                is_at_limit = ~(np.abs(got) < MAX_FINITE[actual.dtype.name])
                self.overflows += int(np.count_nonzero(is_at_limit & (errors > 0)))
            self.max_error = max(self.max_error, float(errors.max(initial=0)))
            self.peak = max(self.peak, float(np.abs(wanted).max(initial=0)))
            self._product += float(got @ wanted)
            self._squares += float(got @ got)
            self._expected_squares += float(wanted @ wanted)

    def add_unordered(self, actual: Array, expected: Array | None) -> None:
        """Add arrays whose elements may stand in any order."""
        if expected is None or expected.shape != actual.shape or actual.dtype.kind == "c":
            self.add(actual, expected)
        elif actual.dtype in _LABELS:
            # Sorted labels would all shift after one that differs.
            got, wanted = Counter(actual.ravel().tolist()), Counter(expected.ravel().tolist())
            shared = list((got & wanted).elements())
            self.add(*(np.array([*shared, *own.elements()], actual.dtype) for own in (got - wanted, wanted - got)))
        else:
            self.add(*(np.sort(_reals(each)).astype(each.dtype) for each in (actual, expected)))

    @property
    def cosine(self) -> float:
        """1 if both are all zeros, 0 if only one is, and NaN after an infinity or a change of shape."""
        if math.isinf(self.max_error):
            return math.nan
        norms = math.sqrt(self._squares) * math.sqrt(self._expected_squares)
        return self._product / norms if norms else float(self._squares == self._expected_squares)

    @property
    def relative_error(self) -> float:
        """The largest error over the largest float32 magnitude (or 1 if that is 0). For labels it is the share that
        differ, since a class that is off by one is simply wrong."""
        if self.labels and math.isfinite(self.max_error):
            return max(self.wrong_labels / self.labels, self.least_error)
        return max(self.max_error / (self.peak or 1), self.least_error)


def worst(runs: Sequence[Deviation]) -> Deviation:
    """The figures of the run with the largest relative error, with the counts and the peak of them all."""
    found = max(runs, key=lambda run: run.relative_error)
    return replace(
        found, least_error=found.relative_error, peak=max(run.peak for run in runs),
        overflows=sum(run.overflows for run in runs), not_finite=sum(run.not_finite for run in runs),
    )  # fmt: skip
