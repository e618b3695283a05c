"""Chooses among the combinations of dtypes and formats that a definition lists."""

from __future__ import annotations

import operator
from collections.abc import Container, Sequence
from typing import Any, NamedTuple

from ascend_sim.ascendc.projects import ge_types
from ascend_sim.ascendc.projects.records import Definition
from ascend_sim.errors import SimError, Status, warn_caller

_TYPE_ATTRIBUTES = ("dsttype", "dstdtype", "dtype", "outdtype", "outputdtype", "outtype", "outputtype", "ydtype")
_MAX_LISTED = 8

Wanted = Sequence[int | None]
"""A number for each input and then each output, or None where any will do."""


class Undecided(SimError):
    """The folder leaves an output's shape or dtype, or a layout, to its caller."""

    def __init__(self, cause: str, advice: str = "") -> None:
        super().__init__(f"{cause}. In the call, {advice}" if advice else cause, Status.INVALID_ARGUMENT)
        self.cause = cause


class Combination(NamedTuple):
    """Each tuple has an entry for each input, and then for each output."""

    number: int
    types: tuple[int, ...]
    formats: tuple[int, ...]


def listed(definition: Definition) -> list[Combination]:
    types = zip(*(port.dtypes for port in definition.ports), strict=True)
    formats = zip(*(port.formats for port in definition.ports), strict=True)
    rows = list(zip(types, formats, strict=True)) or [((), ())]
    return [Combination(at, *row) for at, row in enumerate(rows)]


def _agrees(found: Sequence[int], wanted: Wanted) -> bool:
    return all(each in (None, number) for number, each in zip(found, wanted, strict=True))


def _shown(definition: Definition, types: Wanted, among: Wanted) -> str:
    ports = zip(definition.ports, types, among, strict=True)
    return ", ".join(f"{port.name} {ge_types.type_name(n or 0)}" for port, n, given in ports if given is not None)


def _offered(definition: Definition, combinations: Sequence[Combination], among: Wanted) -> str:
    texts = list(dict.fromkeys(_shown(definition, each.types, among) for each in combinations))
    more = [f"and {len(texts) - _MAX_LISTED} more"] * (len(texts) > _MAX_LISTED)
    return "; ".join(texts[:_MAX_LISTED] + more)


def matching(
    definition: Definition, soc: str, types: Wanted, formats: Wanted, used: Container[int]
) -> list[Combination]:
    """Those with the wanted formats, and elsewhere ND, come first. `used` are the ports that have tensors."""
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

    def misfits(combination: Combination) -> list[int]:
        """Plain formats only name the axes, so any of them fits another."""
        pairs = enumerate(zip(combination.formats, preferred, strict=True))
        return [at for at, (a, b) in pairs if a != b and at in used and not ge_types.PLAIN_FORMATS.keys() >= {a, b}]

    found.sort(key=lambda each: (len(misfits(each)), sum(map(operator.ne, each.formats, preferred))))
    if wrong := misfits(found[0]):
        name, own = definition.ports[wrong[0]].name, ge_types.format_name(found[0].formats[wrong[0]])
        raise Undecided(
            f"for these dtypes {definition.op_type} has `{name}` in the format {own}, and not "
            f"{ge_types.format_name(preferred[wrong[0]])}",
            f'lay it out so, and pass formats={{"{name}": "{own}"}}',
        )
    return [each for each in found if not misfits(each)]


def narrowed(
    definition: Definition, candidates: list[Combination], at: int, number: int, source: str
) -> list[Combination]:
    """Keep those in which port `at` has this type. If none has, the definition wins, as it does in an aclnn call."""
    kept = [each for each in candidates if each.types[at] == number]
    if not kept and len({each.types[at] for each in candidates}) == 1:
        warn_caller(
            UserWarning(
                f"{source} of {definition.op_type} makes `{definition.ports[at].name}` {ge_types.type_name(number)}, "
                f"but for these inputs the definition has only {ge_types.type_name(candidates[0].types[at])}"
            )
        )
    return kept or candidates


def by_attributes(definition: Definition, candidates: list[Combination], attributes: Sequence[Any]) -> Combination:
    """Choose among combinations that nothing else tells apart, by an attribute such as dst_type."""
    first = len(definition.inputs)
    required = [at for at, port in enumerate(definition.outputs, first) if port.presence != "optional"]

    def open_ports() -> list[int]:
        return [at for at in required if len({each.types[at] for each in candidates}) > 1]

    for attribute, value in zip(definition.attributes, attributes, strict=True):
        is_type = attribute.kind == "int" and attribute.name.replace("_", "").lower() in _TYPE_ATTRIBUTES
        is_unmet = value != attribute.default and value not in candidates[0].types and value in ge_types.DATA_TYPES
        if is_type and (ports := open_ports() or required * is_unmet):
            candidates = narrowed(definition, candidates, ports[0], value, f"the attribute `{attribute.name}`")
    if undecided := open_ports():
        among = [0 if at in undecided else None for at in range(len(definition.ports))]
        offered = _offered(definition, candidates, among)
        raise Undecided(
            f"{definition.op_type} does not infer which of these it gives: {offered}", "choose with output_dtypes=[...]"
        )
    return candidates[0]
