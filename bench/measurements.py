"""Every measured time in a folder of measurements, each with a function that predicts it."""

from __future__ import annotations

import csv
import functools
import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import silicon_kernels
import silicon_models
from networks import INT8_FORMS

import ascend_sim as sim
from ascend_sim import chips
from ascend_sim.analysis import replay
from ascend_sim.analysis.calibrate import Observation, shape_of
from ascend_sim.chips import Chip
from ascend_sim.profiling.reading.profiler_csv import read_rows

UNFITTED_SOC = "Ascend910B"  # only predicted: its rows record no clock, and their dtypes are inferred
BATCHES = (1, 8, 32)
UNSEEN_PUBLISHERS = ("geadapters", "qianghua")
UNSEEN_NETWORKS = ("RegNet", "Xception", "YOLOv7", "U2-Net", "ConvNeXt", "GPT-2")
"""No mechanism was chosen with these measurements, or those publishers', in view. Keep it so."""
KERNEL_WEIGHT = 4  # a kernel's schedule is known, so its time says more about the chip than an operator's
FAMILY_WEIGHT = 12  # the most for a family of networks on one chip, since its rows repeat each other


class Measured(NamedTuple):
    subject: str
    """One of "ops", "workloads", "networks" and "kernels"."""
    publisher: str
    kind: str
    """The class of operator, the family of network, or the kernel."""
    name: str
    observation: Observation
    is_scored: bool = True
    """Whether the targets count it."""
    range_factors: tuple[float, float] = (1, 1)
    """For a network, its stated range over its estimate."""

    @property
    def is_unseen(self) -> bool:
        return self.name.startswith(UNSEEN_NETWORKS) or self.publisher in UNSEEN_PUBLISHERS

    def ratio(self, chip: Chip) -> float:
        """Predicted over measured time, which is infinite if there is no prediction."""
        return self.observation.predicted_us(chip) / self.observation.measured_us


def _publisher(source: str) -> str:
    return source.partition("-")[0]


def _predicted_us(prepared: replay.RowKernel, chip: Chip) -> float:
    return replay.predict(prepared, chip).predicted_us or math.inf


def _rows(path: Path) -> Iterator[Measured]:
    device = sim.Device(chips.find(path.stem), threads=1)
    with path.open(encoding="utf-8", newline="") as file:
        records = list(csv.DictReader(file))
    for record, row in zip(records, read_rows(path), strict=True):
        if record["class"] != "custom" and row.duration_us:
            predict = functools.partial(_predicted_us, replay.prepare(device, row.call))
            is_scored = path.stem != UNFITTED_SOC
            weight = is_scored and math.isfinite(predict(device.chip))
            found = Observation(device.chip, predict, row.duration_us, shape_of(row.call), weight)
            name = f"{row.call.op_type} {record['Input Shapes']}"
            yield Measured(path.parent.name, _publisher(record["source"]), record["class"], name, found, is_scored)


def _networks(folder: Path) -> Iterator[Measured]:
    """Those at the scored batch sizes, and the smallest batch of any network that has none of them."""
    int8 = (row._replace(form=(INT8_FORMS["QDQ"],)) for row in silicon_models.rows(folder, "int8"))
    rows = [*silicon_models.rows(folder), *int8]

    def is_wanted(row: silicon_models.Measurement) -> bool:
        batches = [each.shape[0] for each in rows if each._replace(shape=row.shape, measured_us=row.measured_us) == row]
        return row.shape[0] in (set(BATCHES) & set(batches) or [min(batches)])

    wanted = list(filter(is_wanted, rows))
    counts = Counter((row.family, row.soc) for row in wanted)
    for row in wanted:
        chip = chips.find(row.soc)
        weight = 0 if row.is_doubtful else min(FAMILY_WEIGHT / counts[row.family, row.soc], 2)
        schedule = row.schedule(chip)
        found = Observation(chip, functools.partial(silicon_models.total_us, schedule), row.measured_us, None, weight)
        profile, name = schedule.profile(()), f"{row.model} {row.shape}" + " in int8" * bool(row.form)
        low, high = (bound / profile.duration_us for bound in profile.duration_range_us)
        is_scored = row.shape[0] in BATCHES
        yield Measured("networks", _publisher(row.source), row.family, name, found, is_scored, (low, high))


def _kernels(folder: Path) -> Iterator[Measured]:
    for each in silicon_kernels.variants(folder, silicon_kernels.CONSTANTS):
        constants = silicon_kernels.CONSTANTS[each.kernel]
        found = Observation(each.chip, each.predicted_us, each.measured_us, None, KERNEL_WEIGHT, constants)
        yield Measured("kernels", "", each.kernel, each.name, found)


def read(folder: Path) -> list[Measured]:
    """Plan the rows, the networks and the kernels that pin constants, each on its chip as shipped."""
    paths = sorted([*folder.glob("ops/*.csv"), *folder.glob("workloads/*.csv")])
    return [*(each for path in paths for each in _rows(path)), *_networks(folder), *_kernels(folder)]
