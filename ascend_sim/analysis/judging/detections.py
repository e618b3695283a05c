"""Compares detections as sets. A detection is a row of one output, or of several that share an order."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ascend_sim.analysis.deviation import Deviation
from ascend_sim.analysis.judging.matching import distances, match
from ascend_sim.dtypes import Array

WEAK_SCORE = 0.25  # the confidence below which detectors' own tools show no box
_MOVED = 0.1  # a row that is off by more than this is another detection
_SHIFTED = 0.5  # a box that is off by this share of its longer side no longer covers its object
_BOX, _MAX_PACKED, _MAX_COLUMNS, _MAX_CLASS = 4, 64, 256, 2048


@dataclass
class Detections:
    """Counts of rows, over any number of images and runs."""

    outputs: tuple[str, ...]
    expected: int = 0
    found: int = 0
    reordered: int = 0
    missing: int = 0
    extra: int = 0
    ignored: int = 0
    """Rows on either side with no partner, which score below the minimum or tie weakly for the last places."""
    best_unmatched: float = -math.inf
    """The highest score of a missing or an extra row. NaN if the rows have no score."""

    def __add__(self, other: Detections) -> Detections:
        counts = {k: v + getattr(other, k) for k, v in vars(self).items() if isinstance(v, int)}
        best = float(np.maximum(self.best_unmatched, other.best_unmatched))
        return Detections(self.outputs, **counts, best_unmatched=best)


def _as_rows(array: Array, axis: int) -> Array:
    """As [images, rows, columns]."""
    return array.reshape(math.prod(array.shape[:axis]), array.shape[axis], math.prod(array.shape[axis + 1 :]))


def _classes(*tables: Array) -> Array:
    """Which columns of packed rows hold only whole numbers, and are not the box at the start."""
    both = np.concatenate(tables, 1)
    found: Array = ((both == np.round(both)) & (np.abs(both) <= _MAX_CLASS)).all((0, 1))
    found[:_BOX] &= not found[:_BOX].all()
    return found


class _Tables:
    """The columns of all the outputs side by side, each with the scale that its error is measured against.

    A row such as [x1, y1, x2, y2, score, class] has several units: its score has a scale of its own, and its class
    must be equal. Of a wide output, such as masks, only some columns are taken.
    """

    def __init__(self, outputs: Mapping[str, tuple[Array, Array]]) -> None:
        actual, expected, scales = [], [], list[float]()
        self.spans: dict[str, slice] = {}
        likely_scores: dict[int, tuple[bool, ...]] = {}
        for name, (got, wanted) in outputs.items():
            width, is_integer, start = wanted.shape[2], wanted.dtype.kind in "iub", len(scales)
            peak = float(np.abs(wanted[np.isfinite(wanted)].astype(np.float64)).max(initial=0)) or 1.0
            got, wanted = (each[..., :: -(-width // _MAX_COLUMNS) or 1].astype(np.float64) for each in (got, wanted))
            is_packed = not is_integer and _BOX < width <= _MAX_PACKED
            is_label = _classes(got, wanted) if is_packed else np.full(got.shape[2], is_integer and width != _BOX)
            for at in np.flatnonzero(~is_label).tolist() if is_packed or width == 1 else ():
                column = (wanted if wanted.size else got)[..., at]
                if column.size and column.min() >= 0 and column.max() <= 1:
                    is_named = width == 1 and bool(re.search("score|conf", name, re.IGNORECASE))
                    likely_scores[start + at] = is_named, bool((np.diff(column) <= 0).all()), width == 1 or at == _BOX
            actual.append(got)
            expected.append(wanted)
            # A mask of integers may differ in a few pixels, so it takes no part in the pairing.
            scales += np.where(is_label, math.inf if width > _MAX_PACKED and is_integer else 0, peak).tolist()
            self.spans[name] = slice(start, len(scales))
        self.actual, self.expected = np.concatenate(actual, 2), np.concatenate(expected, 2)
        self.scales = np.array(scales)
        best = [at for at, signs in likely_scores.items() if signs == max(likely_scores.values())]
        self.score = best[0] if len(best) == 1 else None
        if self.score is not None:
            self.scales[self.score] = self.expected[..., self.score].max(initial=0) or 1.0

    def has_boxes(self, name: str) -> bool:
        """Whether an output is scored boxes, or packed rows that start with a box."""
        span = self.spans[name]
        if self.score is None or not self.scales[span][:_BOX].all():
            return False
        return bool(span.stop - span.start == _BOX or span.start + _BOX <= self.score < span.stop)


def _pair(tables: _Tables, image: int, tolerance: float, min_score: float, counts: Detections) -> Array:
    """The partner of each expected row of one image, or -1."""
    actual, expected, scales = tables.actual[image], tables.expected[image], tables.scales
    partners = match(actual, expected, scales, tolerance)
    missing, extra = np.flatnonzero(partners < 0), np.setdiff1d(np.arange(len(actual)), partners)
    got, wanted = (np.full(len(t), np.nan) if tables.score is None else t[:, tables.score] for t in (actual, expected))
    unmatched = len(missing) + len(extra)
    # A full list ends in weak rows of nearly equal scores, and any rounding trades them for others.
    if tables.score is not None and len(actual) == len(expected) >= 2 * len(missing) > 0 and wanted.min() < WEAK_SCORE:
        last = wanted.min() + tolerance * scales[tables.score]
        ties = missing[wanted[missing] <= last], extra[np.abs(got[extra] - wanted.min()) <= last - wanted.min()]
        traded = min(map(len, ties))
        missing, extra = np.setdiff1d(missing, ties[0][:traded]), np.setdiff1d(extra, ties[1][:traded])
    missing, extra = missing[~(wanted[missing] < min_score)], extra[~(got[extra] < min_score)]
    counts.ignored += unmatched - len(missing) - len(extra)
    if missing.size and extra.size and tolerance < _MOVED:
        moved = match(actual[extra], expected[missing], scales, _MOVED)
        partners[missing[moved >= 0]] = extra[moved[moved >= 0]]
        missing, extra = missing[moved < 0], np.setdiff1d(extra, partners)
    counts.missing, counts.extra = counts.missing + len(missing), counts.extra + len(extra)
    counts.best_unmatched = float(np.max([counts.best_unmatched, *wanted[missing], *got[extra]]))
    order = partners[partners >= 0]
    counts.reordered += int(np.count_nonzero(order != np.sort(order)))
    return partners


def _shift(actual: Array, expected: Array, images: Array, found: Array) -> float:
    """The largest error of paired boxes as a share of the box's own size, if that is beyond `_SHIFTED`.

    Beside the picture's size, a small box can miss its object and still be within the tolerance. Two small
    neighbours may be paired crosswise, so the nearest of all the boxes `found` in its image counts.
    """
    are_corners = (expected[:, 2:] >= expected[:, :2]).all()
    sides = np.abs(expected[:, 2:] - expected[:, :2] * are_corners).max(1)
    far = np.flatnonzero((sides > 0) & (distances(actual, expected, sides[:, None]) > _SHIFTED))
    shares = (float(distances(found[images[at]], expected[at], sides[at]).min()) for at in far)
    return max((min(share, 1) for share in shares if share > _SHIFTED), default=0)


def compare_sets(
    outputs: Mapping[str, tuple[Array, Array]], axis: int, tolerance: float, min_score: float
) -> tuple[dict[str, Deviation], Detections]:
    """`outputs` has the actual and the expected arrays, whose rows lie along `axis`.

    A deviation is that of the paired rows. A row that is missing or extra makes the relative error 1.
    """
    rows = {name: (_as_rows(got, axis), _as_rows(wanted, axis)) for name, (got, wanted) in outputs.items()}
    tables = _Tables(rows)
    (images, found, _), expected = tables.actual.shape, tables.expected.shape[1]
    counts = Detections(tuple(outputs), images * expected, images * found)
    partners, unsettled = np.tile(np.arange(expected), (images, 1)), np.arange(images)
    if found == expected:
        unsettled = np.flatnonzero((distances(tables.actual, tables.expected, tables.scales) > tolerance).any(1))
    for image in unsettled.tolist():
        partners[image] = _pair(tables, image, tolerance, min_score, counts)
    image_of, row_of = np.nonzero(partners >= 0)
    ours, theirs = (image_of, partners[image_of, row_of]), (image_of, row_of)
    deviations = {}
    for name, (got, wanted) in rows.items():
        span, deviation = tables.spans[name], Deviation()
        paired, scales = got[ours], tables.scales[span]
        is_mask = np.isinf(scales).any()
        if paired.dtype.kind in "iub":  # a Deviation takes int64 for labels
            paired = paired.astype(np.int64 if is_mask else np.float64)
        deviation.add(paired, wanted[theirs])
        deviation.overflows += int(np.count_nonzero(~np.isfinite(got)) - np.count_nonzero(~np.isfinite(paired)))
        deviation.peak = max(deviation.peak, 0 if is_mask else float(scales.max(initial=0)))
        columns = tables.actual[ours][:, span], tables.expected[theirs][:, span]
        error = float(distances(*columns, scales).max(initial=0))
        if tables.has_boxes(name):
            boxes = tables.actual[..., span][..., :_BOX]
            error = max(error, _shift(boxes[ours], columns[1][:, :_BOX], image_of, boxes))
        deviation.least_error = max(error, float(bool(counts.missing or counts.extra)))
        deviations[name] = deviation
    return deviations, counts
