"""The page's labels, colours and number formats."""

from __future__ import annotations

import re
from typing import NamedTuple

from ascend_sim.profiling.reporting import terminal
from ascend_sim.profiling.reporting.page.markup import Markup, keyed


class Style(NamedTuple):
    label: str
    colour: str

    @property
    def key(self) -> Markup:
        return keyed(self.colour, self.label)


ENGINES = {
    "AI_CORE": Style("Cube", "cube"),
    "MIX_AIC": Style("Mixed", "cube"),
    "AI_VECTOR_CORE": Style("Vector", "vector"),
    "AI_CPU": Style("AICPU", "aicpu"),
}
PIPES = {
    "S": Style("Scalar (S)", "scalar"),
    "MTE2": Style("Load (MTE2)", "move"),
    "MTE1": Style("Feed (MTE1)", "move"),
    "M": Style("Cube (M)", "cube"),
    "FIX": Style("Drain (FIX)", "move"),
    "V": Style("Vector (V)", "vector"),
    "MTE3": Style("Store (MTE3)", "move"),
}
PIPES |= {
    f"{kind} {pipe}": Style(f"{kind} {style.label[0].lower()}{style.label[1:]}", style.colour)
    for kind in ("AIC", "AIV")
    for pipe, style in PIPES.items()
}
MICROSECONDS = "\N{MICRO SIGN}s"
DOT = " \N{MIDDLE DOT} "


def with_micro(text: str) -> str:
    """Spell the unit of each time as the page does."""
    return re.sub(r"(?<=\d )us\b", MICROSECONDS, text)


def duration(us: float) -> str:
    return with_micro(terminal.duration(us))


def prefixed(value: float, unit: str) -> str:
    """Three digits and a decimal prefix, as in 2.46 TB/s."""
    power = sum(value >= 999.5 * 1000**step for step in range(5))
    return f"{value / 1000**power:.3g} {' kMGTP'[power].strip()}{unit}".rstrip()


def bound(name: str) -> str:
    return PIPES[name].label if name in PIPES else name[:1].upper() + name[1:]
