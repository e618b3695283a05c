"""The record of one change, and of what it would gain."""

from __future__ import annotations

from typing import NamedTuple

MIN_SHARE = 0.02  # a smaller gain is not worth a change


class Gain(NamedTuple):
    topic: str
    """Changes with one topic save the same time, so only one of them is shown."""
    change: str
    evidence: str
    saved_us: float
    share: float
    """Of the time. For a larger batch, both figures are for as many samples as before."""
    is_upper_bound: bool = True
    """False if the changed model was simulated."""
    flags: tuple[str, ...] = ()
    """What to add to `estimate` to see it."""

    @property
    def amount(self) -> str:
        return "at most " * self.is_upper_bound + f"{min(self.share, 0.99):.0%}"
