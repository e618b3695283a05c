"""Converts profiles and values to data for strict JSON."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ascend_sim.chips import Chip
from ascend_sim.profiling.profile import Profile
from ascend_sim.profiling.reporting.calibration_status import trust
from ascend_sim.profiling.task import Operand, Task

FORMAT_VERSION = 1  # increase it when a field is removed or changes meaning, not when one is added
_TASK_FIELDS = [field.name for field in dataclasses.fields(Task) if field.name != "timeline"]


def plain(value: Any) -> Any:
    """Convert a value for JSON. NaN and infinity become strings that `float` reads, and a complex number a pair."""
    match value:
        case np.ndarray() | np.generic():
            listed = value.tolist()
            return str(listed) if isinstance(listed, np.generic) else plain(listed)
        case float() if not math.isfinite(value):
            return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
        case None | int() | float() | str():
            return value
        case complex():
            return plain([value.real, value.imag])
        case Operand():
            return plain(value._asdict())
        case Mapping():
            return {str(key): plain(item) for key, item in value.items()}
        case list() | tuple():
            return [plain(item) for item in value]
    return str(value)


def trust_data(chip: Chip | None) -> dict[str, Any]:
    trusted = trust(chip)
    return {"calibrated": trusted.is_calibrated, "trust": trusted.statement}


def profile_data(profile: Profile) -> dict[str, Any]:
    """The profile as JSON data. Timelines are left to the trace."""
    return {
        "version": FORMAT_VERSION,
        "soc": profile.soc,
        **trust_data(profile.chip),
        "duration_us": profile.duration_us,
        "duration_range_us": list(profile.duration_range_us),
        "input_shapes": plain(profile.input_shapes),
        "batch_size": profile.batch_size,
        "samples_per_second": profile.samples_per_second,
        "peak_bytes": profile.peak_bytes,
        "weight_bytes": profile.weight_bytes,
        "notes": profile.notes,
        "tasks": [
            {name: plain(getattr(task, name)) for name in _TASK_FIELDS} | {"live_bytes": profile.live_bytes.get(at)}
            for at, task in enumerate(profile.tasks)
        ],
    }
