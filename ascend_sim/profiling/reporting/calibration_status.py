"""The statement on timing accuracy that every report includes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ascend_sim.chips import Calibration, Chip, all_chips, donors, figures_of
from ascend_sim.profiling.reporting.terminal import counted


class CalibrationStatus(NamedTuple):
    is_calibrated: bool
    statement: str  # which chips are calibrated, on what, and with what error


def _errors(record: Calibration) -> str:
    rows = "on rows left out of the fit" if record.held_out else "on the fitted rows themselves"
    return f"median error {record.median_error:.0%} and 90th percentile {record.p90_error:.0%} {rows}"


def _summary(calibrated: Sequence[Chip]) -> str:
    medians = sorted(f"{chip.calibration.median_error:4.0%}" for chip in calibrated if chip.calibration)
    span = " to ".join(dict.fromkeys(map(str.strip, (medians[0], medians[-1]))))
    return f"{', '.join(chip.name for chip in calibrated)} (median error {span})"


def _is_changed(chip: Chip, shipped: Chip) -> bool:
    return figures_of(chip) != figures_of(shipped) or chip.family.timing != shipped.family.timing


def trust(chip: Chip | None) -> CalibrationStatus:
    """Describe the calibration of `chip`, or of all chips if it is None."""
    calibrated = [each for each in all_chips() if each.calibration]
    if chip is None:
        return CalibrationStatus(
            False, f"Timing is modelled, and calibrated on {_summary(calibrated)}. Other chips borrow it."
        )
    if (record := chip.calibration) is None:
        own = ", but for those of its chip file" * all(_is_changed(chip, each) for each in all_chips())
        lenders = _summary(donors(chip.family.name))
        return CalibrationStatus(
            False, f"{chip.name} is not calibrated. It borrows the timing constants of {lenders}{own}."
        )
    basis = f"calibrated on {record.source} ({counted(record.rows, 'row')}): {_errors(record)}"
    original = next((each for each in calibrated if each.calibration == record), None)
    if original and _is_changed(chip, original):
        return CalibrationStatus(
            False, f"This chip is not calibrated. It is a changed copy of {original.name}, which is {basis}."
        )
    return CalibrationStatus(True, f"Timing on {chip.name} is {basis}.")
