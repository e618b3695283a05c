"""The result of a search, and its table."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ascend_sim.analysis.tune.space import Config
from ascend_sim.profiling.reporting import terminal
from ascend_sim.profiling.task import Task

_ROWS, _REASONS, _END_LENGTH = 10, 5, 14
_WRONG_OUTPUT = (
    "A wrong output is one that differs from the first candidate's, so put a config that you trust first. "
    "Give values that depend on a tuned one as functions. "
    "If the tensor is a workspace, name it in `scratch`. If the difference is rounding, raise `tolerance`."
)


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """One config and its time. A dropped one has an `error`, and no time unless it was timed first."""

    config: Config
    cycles: int | None = None
    duration_us: float | None = None
    bound: str | None = None
    reads_data: bool = False
    """Whether its code reads values, so that they had to be computed to time it."""
    error: str | None = None


def ranked(candidates: list[Candidate]) -> list[Candidate]:
    """Those that have not been dropped, fastest first. Equal ones keep their order."""
    return sorted((each for each in candidates if each.error is None), key=lambda each: each.duration_us or 0)


def _text(value: Any) -> str:
    text = terminal.printable(getattr(value, "__name__", value))
    return text if len(text) <= 2 * _END_LENGTH + 3 else f"{text[:_END_LENGTH]}...{text[-_END_LENGTH:]}"


def described(config: Config) -> str:
    return ", ".join(f"{terminal.printable(name)}={_text(value)}" for name, value in config.items()) or "its own tiling"


def reasons(candidates: list[Candidate], limit: int | None) -> list[str]:
    """Say why candidates were dropped. With a limit, reasons that differ only in their numbers are given once."""
    groups: dict[object, list[tuple[Candidate, str]]] = {}
    for at, each in enumerate(candidates):
        if each.error is not None:
            reason = each.error.partition("\n")[0]
            kind = re.sub(r"-?\d[\d,.]*", "", reason.partition(";")[0])
            groups.setdefault(at if limit is None else kind, []).append((each, reason))
    lines = []
    for (first, reason), *others in list(groups.values())[:limit]:
        text = f"{described(first.config)}{f' and {len(others):,} more' * bool(others)}: {terminal.printable(reason)}"
        lines += terminal.paragraph(text, terminal.page_width(), "  ", "    ")
    if limit is not None and len(groups) > limit:
        lines.append(f"  and {terminal.counted(len(groups) - limit, 'other reason')}")
    return lines


@dataclass(frozen=True, kw_only=True, repr=False)
class Tuning:
    """The result of `tune`. It prints as a table of the fastest candidates."""

    best: Candidate
    candidates: list[Candidate]
    """In the order of the configs."""
    task: Task
    """The winner's launch on the caller's tensors."""
    output: Any = None
    """What an operator returned from that launch."""
    is_cached: bool = False
    """Whether the candidates and their times are those of an earlier call with the same key."""
    unwritten: Sequence[str] = ()
    """The parts of its outputs that the winner left unwritten."""

    @property
    def best_config(self) -> Config:
        return dict(self.best.config)

    def table(self, rows: int | None = None) -> str:
        """The fastest `rows` candidates, by default all, and why the others were dropped."""
        left, width = ranked(self.candidates), terminal.page_width()
        best, first = self.best, next(each for each in self.candidates if each.error is None)
        gain = (first.duration_us or 0) / (best.duration_us or 1)
        verdict = f"{terminal.printable(self.task.name)} is fastest with {described(best.config)}."
        time = f"It takes {best.duration_us:,.2f} us, and is bound by {best.bound}."
        time += f" The first takes {gain:,.2f} times as long." * (first is not best)
        left_out = f"But it leaves {' and '.join(self.unwritten)} unwritten, which may be a mistake."
        names = list(dict.fromkeys(name for each in self.candidates for name in each.config))

        def row(each: Candidate) -> list[str]:
            values = (_text(each.config.get(name, "-")) for name in names)
            slower = f"{(each.duration_us or 0) / (best.duration_us or 1) - 1:+,.0%}" * (each is not best)
            return [*values, f"{each.cycles:,}", f"{each.duration_us:,.2f}", slower, str(each.bound)]

        heading = [*map(terminal.printable, names), "Cycles", "Time/us", "Slower", "Bound"]
        sentences = verdict, *[left_out] * bool(self.unwritten), time
        lines = [*(line for sentence in sentences for line in terminal.paragraph(sentence, width)), ""]
        lines += terminal.table([heading], list(map(row, left[:rows])), ">" * (len(heading) - 1) + "<")
        if rows is not None and len(left) > rows:
            lines.append(f"and {len(left) - rows:,} more; table() lists them all")
        if dropped := [each.error for each in self.candidates if each.error is not None]:
            lines += ["", f"Dropped {len(dropped):,} of {len(self.candidates):,}:"]
            lines += reasons(self.candidates, None if rows is None else _REASONS)
        if any(error.startswith("wrong-output") for error in dropped):
            lines += terminal.paragraph(_WRONG_OUTPUT, width)
        return "\n".join(lines)

    def __repr__(self) -> str:
        return self.table(_ROWS)
