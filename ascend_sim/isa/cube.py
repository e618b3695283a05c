"""What each chip's cube can do, from the `cube_*.csv` tables. These functions raise for what it lacks."""

from __future__ import annotations

import enum
import functools
from typing import NamedTuple

from ascend_sim import chips, dtypes
from ascend_sim.chips import Chip
from ascend_sim.dtypes import DType
from ascend_sim.errors import KernelError
from ascend_sim.isa.enums import Memory, Pipe


class QuantMode(enum.IntEnum):
    """How Fixpipe converts its results. A leading V takes a scale for each column."""

    NoQuant = 0
    F322F16 = 1
    VQF322HIF8_PRE = 2
    QF322HIF8_PRE = 3
    VQF322HIF8_PRE_HYBRID = 4
    QF322HIF8_PRE_HYBRID = 5
    VREQ8 = 8
    REQ8 = 9
    VDEQF16 = 10
    DEQF16 = 11
    VQF322FP8_PRE = 12
    QF322FP8_PRE = 13
    VQF322F32_PRE = 14
    QF322F32_PRE = 15
    F322BF16 = 16
    VQF322B8_PRE = 23
    QF322B8_PRE = 24
    VQF322F16_PRE = 31
    QF322F16_PRE = 32
    VQF322BF16_PRE = 33
    QF322BF16_PRE = 34
    VQS322BF16_PRE = 35
    QS322BF16_PRE = 36


class Path(NamedTuple):
    source: Memory | None
    destination: Memory
    pipe: Pipe
    bits: tuple[int, ...]

    def __str__(self) -> str:
        return f"{f'from {self.source.name} ' if self.source is not None else ''}to {self.destination.name}"


@functools.cache
def _rows(table: str, family: str | None) -> list[dict[str, str]]:
    """The rows for one family, or for any."""
    if family is None:
        return chips.read_table(f"cube_{table}.csv")
    return [row for row in _rows(table, None) if family in row["families"].split()]


@functools.cache
def _features(family: str) -> frozenset[str]:
    return frozenset(row["feature"] for row in _rows("features", family))


def has(chip: Chip, feature: str) -> bool:
    return feature in _features(chip.family.name)


def require(chip: Chip, feature: str) -> None:
    if not has(chip, feature):
        what = next(row["description"] for row in _rows("features", None) if row["feature"] == feature)
        raise KernelError(f"{chip.name} has no {what}", "unsupported")


@functools.cache
def _paths(family: str | None, call: str) -> dict[tuple[Memory | None, Memory], Path]:
    found = [
        Path(Memory.__members__.get(row["source"]), Memory[to], Pipe[f"PIPE_{row['pipe']}"],
             tuple(map(int, row["bits"].split())))
        for row in _rows("paths", family) if row["call"] == call for to in row["destinations"].split()
    ]  # fmt: skip
    return {(each.source, each.destination): each for each in found}


def path(chip: Chip, call: str, source: Memory | None, destination: Memory, dtype: DType) -> Path:
    """Look up a call between two memories. A fill has no source."""
    own = _paths(chip.family.name, call)
    if not own:
        raise KernelError(f"{chip.name} has no {call} for the cube's memories", "unsupported")
    found = own.get((source, destination))
    if found is None:
        kind = "unsupported" if (source, destination) in _paths(None, call) else "wrong-memory"
        wanted, choices = Path(source, destination, Pipe.PIPE_S, ()), ", ".join(map(str, own.values()))
        raise KernelError(f"{chip.name} has no {call} {wanted}; it has one {choices}", kind)
    if dtype.bits not in found.bits:
        widths = ", ".join(map(str, found.bits))
        raise KernelError(f"on {chip.name}, {call} {found} takes types of {widths} bits, not {dtype}", "unsupported")
    return found


def check_product(chip: Chip, call: str, a: DType, b: DType, c: DType) -> None:
    own = [row for row in _rows("products", chip.family.name) if row["call"] == call]
    if not any(a.name in row["a"].split() and b.name in row["b"].split() and c.name == row["c"] for row in own):
        choices = ", ".join(f"{row['a'].replace(' ', '/')} x {row['b'].replace(' ', '/')} to {row['c']}" for row in own)
        raise KernelError(f"{chip.name} has no {call} of {a} x {b} to {c}; it has {choices or 'none'}", "unsupported")


def conversion(chip: Chip, source: DType, result: DType, *, scaled: bool) -> str | None:
    """The name of Fixpipe's mode between two types, if it has one."""
    rows = (row for row in _rows("conversions", chip.family.name) if bool(row["scaled"]) == scaled)
    return next((r["mode"] for r in rows if r["source"] == source.name and result in dtypes.named(r["results"])), None)


def check_conversion(chip: Chip, mode: QuantMode, source: DType, result: DType) -> bool:
    """Check that Fixpipe's mode fits the types, and return whether it takes a scale."""
    own = _rows("conversions", chip.family.name)
    fitting = [row for row in own if row["source"] == source.name and result in dtypes.named(row["results"])]
    for row in fitting:
        if row["mode"] == mode.name.removeprefix("V"):
            return bool(row["scaled"])
    if not fitting:
        raise KernelError(f"on {chip.name}, no Fixpipe converts {source} to {result}", "unsupported")
    raise KernelError(
        f"quant_pre is {mode.name}, but from {source} to {result} it must be "
        f"{' or '.join(row['mode'] for row in fitting)}; the chip does not derive it from the types",
        "quantisation",
    )
