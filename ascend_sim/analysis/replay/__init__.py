"""Predicts the times of a profiler file's rows, by planning our own operators for their types and shapes.

`prepare` turns a row's call into launchers, and `predict` times them. Neither sees the measured time.
"""

from __future__ import annotations

from collections.abc import Sequence

from ascend_sim.analysis.replay.operators import operator_class
from ascend_sim.analysis.replay.placing import could_be_from
from ascend_sim.analysis.replay.prediction import Prediction, RowKernel, predict, prepare
from ascend_sim.analysis.replay.summary import RowResult, Summary, grouped, summarise
from ascend_sim.chips import Chip
from ascend_sim.profiling.reading.profiler_csv import Row
from ascend_sim.runtime.device import Device

__all__ = [
    "Prediction", "RowKernel", "RowResult", "Summary", "could_be_from", "grouped", "operator_class", "predict",
    "prepare", "replay", "summarise",
]  # fmt: skip


def replay(device: Device, rows: Sequence[Row], *, recorded_on: Chip | None = None) -> list[RowResult]:
    """Predict each row. Without `recorded_on`, the rows are assumed to come from this chip if they could."""
    calls = list(dict.fromkeys(row.call for row in rows))
    is_own = recorded_on.family.name == device.chip.family.name if recorded_on else could_be_from(device.chip, calls)
    predictions = {call: predict(prepare(device, call, is_own_chip=is_own)) for call in calls}
    return [RowResult(row, predictions[row.call]) for row in rows]
