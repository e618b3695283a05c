"""The range around an estimated time that is meant to hold 80% of measurements. docs/accuracy.md gives the method."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from ascend_sim import chips
from ascend_sim.chips import Chip
from ascend_sim.profiling.reporting.calibration_status import trust

# Both are assumed, since by definition no measurement covers them.
_ASSUMED_FACTOR = 3  # how far off, either way, a time at `reference` fidelity may be
_UNCALIBRATED_FACTOR = 1.3  # and a chip that borrows its constants


class Part(NamedTuple):
    kind: Hashable
    """Parts of one kind, such as one operator on one shape, share their error."""
    duration_us: float
    is_assumed: bool


def _chip_factor(chip: Chip | None) -> float:
    """The errors of the shipped chips are in the range already. A user's own calibration adds its median error."""
    if chip is None or chip.calibration is None or not trust(chip).is_calibrated:
        return _UNCALIBRATED_FACTOR
    is_shipped = any(each.calibration == chip.calibration for each in chips.all_chips())
    return 1 if is_shipped else 1 + chip.calibration.median_error


def range_us(parts: Iterable[Part], chip: Chip | None) -> tuple[float, float]:
    """The range of the parts' total. The errors are independent factors, so their logarithms add in squares."""
    kinds: dict[Hashable, float] = defaultdict(float)
    total = assumed = 0.0
    for kind, duration_us, is_assumed in parts:
        kinds[kind] += duration_us
        total += duration_us
        assumed += duration_us * is_assumed
    if not total:
        return 0.0, 0.0
    # One operator has an operator's error. Among many kinds those errors cancel, and a network's is left.
    concentration = sum((each / total) ** 2 for each in kinds.values())
    errors, chip_factor = chips.error_factors(), _chip_factor(chip)

    def width(side: int, assumed_factor: float) -> float:
        return math.hypot(
            math.log(errors["operator"][side]) * math.sqrt(concentration),
            math.log(errors["network"][side]) * math.sqrt(max(1 - concentration, 0)),
            math.log1p((assumed_factor - 1) * assumed / total),
            math.log(chip_factor),
        )

    return total / math.exp(width(0, 1 / _ASSUMED_FACTOR)), total * math.exp(width(1, _ASSUMED_FACTOR))
