"""The changes that would make a model or a kernel faster, each with what it would gain."""

from __future__ import annotations

from collections.abc import Iterable

from ascend_sim.chips import Chip
from ascend_sim.profiling.gains import of_kernels, of_tasks
from ascend_sim.profiling.gains.gain import MIN_SHARE, Gain
from ascend_sim.profiling.profile import Profile, attached_gains

__all__ = ["MIN_SHARE", "Gain", "best", "ranked"]

_COUNT = 3


def ranked(gains: Iterable[Gain]) -> list[Gain]:
    """The three largest, with one for each topic. A simulated gain replaces an upper bound on the same topic."""
    by_topic: dict[str, Gain] = {}
    for gain in sorted(gains, key=lambda gain: (gain.is_upper_bound, -gain.share)):
        by_topic.setdefault(gain.topic, gain)
    return sorted((gain for gain in by_topic.values() if gain.share >= MIN_SHARE), key=lambda g: -g.share)[:_COUNT]


def best(profile: Profile, chip: Chip) -> list[Gain]:
    """The gains that were found by simulating the model again, or else the upper bounds that follow from the tasks."""
    if (attached := attached_gains(profile)) is not None:
        return attached
    return ranked([*of_tasks.gains(profile, chip), *of_kernels.gains(profile, chip)])
