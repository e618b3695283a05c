"""Fits timing constants to measured times: damped Gauss-Newton steps on a robust loss of the log ratios.

Each constant is held as log(value + unit), so a step scales a large value, and zero can be reached.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from ascend_sim import chips
from ascend_sim.chips import Chip, Constant

Vector = npt.NDArray[np.float64]
Mask = npt.NDArray[np.bool_]

_NOISE = 0.15  # of a log ratio. Beyond it the loss grows linearly, which limits an outlier's pull
_PRIOR_SIGMA = 0.7  # of a starting value's log
_MAX_SIGMA = 0.3  # a constant is fitted only if the rows bring its sigma below this
_DELTA, _MAX_STEP, _MIN_STEP = 0.05, 0.8, 0.01
_ROUNDS, _REWEIGHTINGS, _DIGITS = 6, 25, 3


class Observation(NamedTuple):
    """One measured time."""

    chip: Chip
    predicted_us: Callable[[Chip], float]
    """Called with a copy of `chip` that has other constants."""
    measured_us: float
    shape: Hashable = None
    """Observations of one shape are held out together. None means never held out."""
    weight: float = 1
    constants: Collection[str] | None = None
    """If given, slopes are computed only for these constants, to save time."""


class Range(NamedTuple):
    minimum: float
    maximum: float
    unit: float


@functools.cache
def fittable() -> dict[str, Range]:
    """Return each constant's range. Of two that the rows cannot tell apart, the earlier is fitted."""
    rows = chips.read_table("constants.csv", __package__)
    return {row["constant"]: Range(*(float(row[field]) for field in Range._fields)) for row in rows}


class Fitter:
    """Fits observations from chips of one family, which share the constants and their starting values."""

    def __init__(self, observations: Sequence[Observation], slopes: Sequence[Vector] = ()) -> None:
        """`slopes` are those of an earlier fit to the same observations, perhaps from other starting values."""
        self._observations, start = observations, observations[0].chip.family.timing
        self._names = [name for name in fittable() if start[name].basis != "published"]
        low, high, self._units = np.array([fittable()[name] for name in self._names]).reshape(-1, 3).T
        self._start = np.log([start[name].value for name in self._names] + self._units)
        self._low = np.minimum(np.log(low + self._units), self._start)
        self._high = np.maximum(np.log(high + self._units), self._start)
        self._weights = np.array([each.weight for each in observations], float)
        self.slopes = list(slopes)

    def ratios(self, constants: Mapping[str, Constant], wanted: Mask | None = None) -> Vector:
        """Return predicted over measured times, with 1 outside `wanted`."""
        changed = {chip: chip.with_timing(constants) for chip in {each.chip for each in self._observations}}
        found = np.ones(len(self._observations))
        for at, each in enumerate(self._observations):
            if wanted is None or wanted[at]:
                found[at] = each.predicted_us(changed[each.chip]) / each.measured_us
        return found

    def _constants(self, point: Vector) -> dict[str, Constant]:
        values = np.maximum(np.exp(point) - self._units, 0).tolist()
        return {name: Constant(value, "fitted") for name, value in zip(self._names, values, strict=True)}

    def _residuals(self, point: Vector, wanted: Mask | bool = True) -> Vector:
        return np.log(self.ratios(self._constants(point), (self._weights > 0) & wanted))

    def _jacobian(self, round_: int, point: Vector, residuals: Vector, free: Mask) -> Vector:
        """Return the Jacobian. It is most of the work and uses no measured time, so later fits reuse the first's."""
        if round_ == len(self.slopes):
            slopes = np.zeros((len(residuals), len(point)))
            for at in np.flatnonzero(free):
                name, moved = self._names[at], point.copy()
                delta = -_DELTA if point[at] + _DELTA > self._high[at] else _DELTA
                moved[at] += delta
                affected = np.array([each.constants is None or name in each.constants for each in self._observations])
                slopes[:, at] = affected * (self._residuals(moved, affected) - residuals) / delta
            self.slopes.append(slopes)
        return self.slopes[round_]

    def _pinned(self, slopes: Vector, weights: Vector) -> Mask:
        """Select the constants that the rows determine, beyond what earlier constants explain."""
        information = slopes.T @ (weights[:, None] * slopes) / _NOISE**2 + np.eye(len(self._names)) / _PRIOR_SIGMA**2
        pinned = np.zeros(len(self._names), bool)
        for at in range(len(pinned)):
            if information[at, at] > _MAX_SIGMA**-2:
                pinned[at] = True
                information = information - np.outer(information[at], information[at]) / information[at, at]
        return pinned

    def _loss(self, point: Vector, residuals: Vector, weights: Vector) -> float:
        prior = np.sum((point - self._start) ** 2) / (2 * _PRIOR_SIGMA**2)
        return float(weights @ np.hypot(1, residuals / _NOISE) + prior)

    def _step(self, point: Vector, residuals: Vector, slopes: Vector, weights: Vector, free: Mask) -> Vector:
        """Minimise the linearised loss. A constant that reaches a bound stays there."""
        step, free = np.zeros(len(point)), free.copy()
        low, high = np.maximum(self._low - point, -_MAX_STEP), np.minimum(self._high - point, _MAX_STEP)
        for _ in range(_REWEIGHTINGS):
            left, own = residuals + slopes @ step, slopes[:, free]
            robust = weights / np.hypot(1, left / _NOISE) / _NOISE**2
            curvature = own.T @ (robust[:, None] * own) + np.eye(own.shape[1]) / _PRIOR_SIGMA**2
            gradient = own.T @ (robust * left) + (point + step - self._start)[free] / _PRIOR_SIGMA**2
            step[free] -= np.linalg.solve(curvature, gradient)
            free &= (low <= step) & (step <= high)
            step = np.clip(step, low, high)
        return step

    def fit(self, left_out: Mask | None = None) -> dict[str, Constant]:
        """Fit and return the constants that the observations pin. Without slopes yet, leave nothing out."""
        weights = self._weights if left_out is None else self._weights * ~left_out
        point, residuals = self._start, self._residuals(self._start)
        free = self._pinned(self._jacobian(0, point, residuals, np.ones(len(point), bool)), weights)
        for round_ in range(_ROUNDS):
            known = round_ if left_out is None else min(round_, len(self.slopes) - 1)
            step = self._step(point, residuals, self._jacobian(known, point, residuals, free), weights, free)
            loss = self._loss(point, residuals, weights)
            while (is_moving := np.abs(step).max(initial=0) > _MIN_STEP) and not (
                self._loss(point + step, tried := self._residuals(point + step), weights) < loss
            ):
                step = step / 3
            if not is_moving:
                break
            point, residuals = point + step, tried
        return {
            name: each._replace(value=float(f"{round(each.value, 6):.{_DIGITS}g}"))
            for (name, each), is_free in zip(self._constants(point).items(), free, strict=True)
            if is_free
        }
