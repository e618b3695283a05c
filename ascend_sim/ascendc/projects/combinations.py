"""Chooses among the combinations of dtypes and formats that a definition lists."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ascend_sim.ascendc.projects import ge_types
from ascend_sim.ascendc.projects.records import Definition
from ascend_sim.errors import SimError, Status

_TYPE_ATTRIBUTES = ("dsttype", "dstdtype", "dtype", "outdtype", "outputdtype", "outtype", "outputtype", "ydtype")
_MAX_LISTED = 8

Wanted = Sequence[int | None]
"""A number for each input and then each output, or None where any will do."""


class Undecided(SimError):
    """The folder leaves an output's shape or dtype to its caller."""

    def __init__(self, cause: str, advice: str = "") -> None:
        super().__init__(f"{cause}. In the call, {advice}" if advice else cause, Status.INVALID_ARGUMENT)
        self.cause = cause


class Combination(NamedTuple):
    """Each tuple has an entry for each input, and then for each output."""

    number: int
    types: tuple[int, ...]
    formats: tuple[int, ...]


def listed(definition: Definition) -> list[Combination]:
    def entry(column: tuple[int, ...], at: int, default: int) -> int:
        return column[min(at, len(column) - 1)] if column else default

    ports = definition.ports
    return [
        Combination(
            at, tuple(entry(port.dtypes, at, 0) for port in ports),
            tuple(entry(port.formats, at, ge_types.ND) for port in ports),
        )
        for at in range(max((len(port.dtypes) for port in ports), default=0))
    ]  # fmt: skip


def _agrees(found: Sequence[int], wanted: Wanted) -> bool:
    return all(each in (None, number) for number, each in zip(found, wanted, strict=True))


def _shown(definition: Definition, types: Wanted, among: Wanted) -> str:
    ports = zip(definition.ports, types, among, strict=True)
    return ", ".join(f"{port.name} {ge_types.type_name(n or 0)}" for port, n, given in ports if given is not None)


def _offered(definition: Definition, combinations: Sequence[Combination], among: Wanted) -> str:
    texts = list(dict.fromkeys(_shown(definition, each.types, among) for each in combinations))
    more = [f"and {len(texts) - _MAX_LISTED} more"] * (len(texts) > _MAX_LISTED)
    return "; ".join(texts[:_MAX_LISTED] + more)


def matching(definition: Definition, soc: str, types: Wanted, formats: Wanted) -> list[Combination]:
    """The best come first: those with the wanted formats, and elsewhere ND."""
    combinations = listed(definition)
    found = [each for each in combinations if _agrees(each.types, types)]
    if not found:
        nearest = sorted(combinations, key=lambda each: [a != b for a, b in zip(each.types, types, strict=True)])
        raise SimError(
            f"on an {soc}, {definition.op_type} does not take {_shown(definition, types, types)}. Its definition "
            f"lists: {_offered(definition, nearest, types)}",
            Status.NO_KERNEL,
        )

    preferred = [ge_types.ND if each is None else each for each in formats]

    def distance(combination: Combination) -> tuple[int, int]:
        others = [pair for pair in zip(combination.formats, preferred, strict=True) if pair[0] != pair[1]]
        return sum(not ge_types.PLAIN_FORMATS.keys() >= set(pair) for pair in others), len(others)

    return sorted(found, key=distance)


def with_output_types(
    definition: Definition, candidates: list[Combination], attributes: Sequence[Any], infer: Callable[[], Wanted | None]
) -> Combination:
    """Choose among combinations that the inputs do not tell apart, by the dtype function or else an attribute."""
    first = len(definition.inputs)
    required = [at for at, port in enumerate(definition.outputs, first) if port.presence != "optional"]

    def open_ports() -> list[int]:
        return [at for at in required if len({each.types[at] for each in candidates}) > 1]

    if len({each.types[first:] for each in candidates}) > 1 and (inferred := infer()) is not None:
        for at, number in enumerate(inferred, first):
            candidates = [each for each in candidates if each.types[at] == number] or candidates
    for attribute, value in zip(definition.attributes, attributes, strict=True):
        if attribute.kind == "int" and attribute.name.replace("_", "").lower() in _TYPE_ATTRIBUTES and open_ports():
            at = open_ports()[0]
            candidates = [each for each in candidates if each.types[at] == value] or candidates
    if undecided := open_ports():
        among = [0 if at in undecided else None for at in range(len(definition.ports))]
        offered = _offered(definition, candidates, among)
        raise Undecided(
            f"{definition.op_type} does not infer which of these it gives: {offered}", "choose with output_dtypes=[...]"
        )
    return candidates[0]
