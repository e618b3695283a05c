"""Fits a family's timing constants to measured times, and cross-validates by shape."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import statistics
import zlib
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ascend_sim.analysis import replay
from ascend_sim.analysis.calibrate.fitting import Fitter, Observation, Vector, fittable
from ascend_sim.chips import Calibration, Chip, Constant
from ascend_sim.errors import invalid_argument
from ascend_sim.profiling.reading.profiler_csv import OperatorCall, Row
from ascend_sim.runtime.device import Device

__all__ = [
    "FOLDS", "Fit", "Observation", "calibrate", "fittable", "folds", "is_worse", "observe", "percentiles", "shape_of",
]  # fmt: skip

FOLDS = 5
_MIN_US, _MAX_US = 1e-3, 1e10
_NEGLIGIBLE = 0.002  # an error that comes from rounding the constants


def shape_of(call: OperatorCall) -> tuple[int, ...]:
    """Return the largest input's shape, without axes of 1. Rows of one shape are held out together."""
    shapes = (tuple(length for length in each.shape if length != 1) for each in call.inputs or call.outputs)
    return max(shapes, key=lambda shape: np.prod(shape, dtype=float), default=())


def _predicted_us(prepared: replay.RowKernel, chip: Chip) -> float:
    return replay.predict(prepared, chip).predicted_us or 0.0


def observe(chip: Chip, rows: Sequence[Row]) -> dict[OperatorCall, Observation]:
    """Make an observation of each distinct call that is timed and modelled, at its median time."""
    times, device, found = defaultdict(list), Device(chip, threads=1), {}
    for row in rows:
        if row.duration_us and _MIN_US < row.duration_us < _MAX_US:
            times[row.call].append(row.duration_us)
    for call, repeats in times.items():
        if _predicted_us(prepared := replay.prepare(device, call), chip):
            predict = functools.partial(_predicted_us, prepared)
            found[call] = Observation(chip, predict, statistics.median(repeats), shape_of(call))
    return found


def percentiles(ratios: Sequence[float] | Vector) -> tuple[float, float]:
    """Return the median and 90th percentile of the relative errors."""
    median, p90 = np.percentile(np.abs(np.subtract(ratios, 1)), (50, 90)).tolist()
    return median, p90


def is_worse(new: Vector, old: Vector) -> bool:
    """Whether the median error rises, or the 90th percentile rises by a larger factor than the median falls."""
    (median, p90), (old_median, old_p90) = (np.add(percentiles(ratios), _NEGLIGIBLE) for ratios in (new, old))
    return bool(median > old_median + _NEGLIGIBLE or median * p90 > (old_median + _NEGLIGIBLE) * old_p90)


class Fit(NamedTuple):
    observations: Sequence[Observation]
    constants: dict[str, Constant]
    """The constants that the observations pin, fitted to all of them."""
    before: Vector
    """Predicted over measured time per observation, as are `after` and `held_out`."""
    after: Vector
    held_out: Vector | None
    """From a fit to the other shapes. None if there are too few shapes."""

    def of(self, chip: Chip, ratios: Vector) -> Vector:
        """Select one chip's ratios, of the observations that can be held out."""
        return ratios[[each.chip == chip and each.shape is not None for each in self.observations]]

    def is_worse_than(self, other: Chip) -> bool:
        """Whether `other` predicts its own rows better, which both may have been fitted to."""
        own = [each.chip == self.observations[0].chip for each in self.observations]
        ratios = [each.predicted_us(other) / each.measured_us for each in itertools.compress(self.observations, own)]
        return is_worse(self.after[own], np.array(ratios))

    def chip(self, chip: Chip, source: str) -> Chip:
        """Return the chip with the fitted constants and a calibration record. `source` describes its data."""
        ratios = self.of(chip, self.after if self.held_out is None else self.held_out)
        median, p90 = (round(error, 3) for error in percentiles(ratios))
        record = Calibration(source, len(ratios), median, p90, self.held_out is not None)
        return dataclasses.replace(chip.with_timing(self.constants), calibration=record)


def folds(shapes: Iterable[Hashable]) -> dict[Hashable, int]:
    """Deal the shapes to the folds, in checksum order."""
    ordered = sorted(set(shapes) - {None}, key=lambda shape: (zlib.crc32(repr(shape).encode()), repr(shape)))
    return {shape: at % FOLDS for at, shape in enumerate(ordered)}


def calibrate(observations: Sequence[Observation]) -> Fit:
    """Fit chips that share their constants."""
    first = observations[0].chip
    for chip in dict.fromkeys(each.chip for each in observations):
        if chip.family.timing != first.family.timing:
            raise invalid_argument(f"{first.name} and {chip.name} do not share their constants, so fit them apart")
    fitter, fold_of = Fitter(observations), folds(each.shape for each in observations)
    constants = fitter.fit()
    after, held_out = fitter.ratios(constants), None
    if len(fold_of) >= FOLDS:
        held_out = after.copy()
        for fold in range(FOLDS):
            left_out = np.array([fold_of.get(each.shape) == fold for each in observations])
            held_out[left_out] = fitter.ratios(fitter.fit(left_out), left_out)[left_out]
    return Fit(observations, constants, fitter.ratios({}), after, held_out)
