"""Works out operators' definitions from the calls that their C++ made. See asim/host/notes.h."""

from __future__ import annotations

import collections
import copy
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ascend_sim.ascendc.projects.host.objects import source_tag
from ascend_sim.ascendc.projects.platforms import platform_of
from ascend_sim.ascendc.projects.records import Attribute, Definition, Port, Presence, TilingField, TilingStruct
from ascend_sim.chips import Chip
from ascend_sim.errors import invalid_argument

_Noted = dict[str, Any]
_OPTIONAL, _REQUIRED, _DYNAMIC = 1, 2, 3
_PRESENCE: dict[int, Presence] = {_REQUIRED: "required", _DYNAMIC: "dynamic"}
_FOLLOWED = (("dtypes", "formats", "shape"), ("dtypes",), ("formats",), ("shape",))  # by FollowType
_COLUMNS = ("dtypes", "formats")
_ND = 2
_EMPTY = {"bool": False, "int": 0, "float": 0, "string": ""}


class Operator(NamedTuple):
    definition: Definition
    functions: frozenset[str]
    """The names of the requests that it has a function for."""
    private_attributes: tuple[Attribute, ...]
    """They follow the definition's attributes, and always have their defaults."""
    shapes_followed: dict[int, int]
    """The input whose shape an output has."""
    dtypes_followed: dict[int, int]


def _replay(notes: Iterable[tuple[int, str, Any]]) -> list[_Noted]:
    objects: dict[int, _Noted] = collections.defaultdict(dict)
    for number, key, value in notes:
        noted = objects[number]
        if key == "part":
            kind, name, part = value
            objects[part] = noted.setdefault(kind, {}).setdefault(name, {})
        elif key == "copy":
            original = copy.deepcopy(objects[value])
            original.pop("register", None)
            noted.clear()
            noted.update(original)
        elif key == "register":
            noted.setdefault(key, []).append(value)
        else:
            noted[key] = value
    return list(objects.values())


def _merged(general: dict[str, _Noted], special: dict[str, _Noted]) -> dict[str, _Noted]:
    """A chip's configuration replaces what it gives of a port. It makes the port required unless it says otherwise."""
    ports = dict(general)
    for name, given in special.items():
        replaced = {key for column in _COLUMNS for key in (column, f"any_of_{column}") if column in "".join(given)}
        ports[name] = {key: value for key, value in ports.get(name, {}).items() if key not in replaced}
        ports[name] |= {"presence": _REQUIRED} | given
    return ports


def _leader(ports: Sequence[tuple[str, _Noted]], at: int, what: str) -> int:
    """Return the port that this one follows in some respect, or itself. Inputs come first, so they win a tie."""
    for _ in ports:
        name, kind = ports[at][1].get("follow", (None, 0))
        if what not in _FOLLOWED[kind]:
            break
        at = next((index for index, (other, _) in enumerate(ports) if other == name), at)
    return at


def _combinations(op_type: str, ports: Sequence[tuple[str, _Noted]]) -> dict[tuple[int, str], tuple[int, ...]]:
    """Return each port's dtypes and formats. DataType's entries go together, and DataTypeList's with any other."""
    leaders = {(at, column): (_leader(ports, at, column), column) for at in range(len(ports)) for column in _COLUMNS}
    rows = {key: ports[key[0]][1][key[1]] for key in leaders.values() if ports[key[0]][1].get(key[1])}
    free = {
        (at, column): ports[at][1].get(f"any_of_{column}") or ([_ND] if column == "formats" else [])
        for at, column in leaders.values() if (at, column) not in rows
    }  # fmt: skip
    count = max((len(values) for (_, column), values in rows.items() if column == "dtypes"), default=0)
    count = count or max(map(len, rows.values()), default=1)
    for (at, column), values in (rows | free).items():
        if not values:
            raise invalid_argument(f"the definition of {op_type} gives `{ports[at][0]}` no DataType")
        if (at, column) in rows and len(values) != count and (column == "dtypes" or len(set(values)) > 1):
            raise invalid_argument(
                f"the definition of {op_type} gives `{ports[at][0]}` {len(values)} {column}, and another port {count}"
            )
    choices = list(itertools.product(*free.values()))
    found = {
        key: tuple(values[row % len(values)] for row in range(count) for _ in choices) for key, values in rows.items()
    }
    found |= {key: values * count for key, values in zip(free, zip(*choices, strict=True), strict=True)}
    return {key: found[leader] for key, leader in leaders.items()}


def _attribute(name: str, kind: str, is_required: bool, default: Any) -> Attribute:
    """A required attribute that states a value may be left out too. An optional one that states none is 0 or empty."""

    def plain(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(plain, value))
        return float(str(np.float32(value))) if kind.endswith("float") else value  # 1e-06, not 9.99999997e-07

    if default is None and is_required:
        return Attribute(name, kind, True, None)
    return Attribute(name, kind, False, plain(_EMPTY.get(kind, []) if default is None else default))


def _operator(noted: _Noted, objects: Sequence[_Noted], chip: Chip) -> Operator:
    op_type, core = noted["op_type"], noted["engines"]["core"]
    configs = dict(core.get("configs", {}))
    registered: dict[str, list[Any]] = collections.defaultdict(list)
    for other in objects:
        if other.get("extends") == op_type:
            configs |= other["configs"]
        for owner, key, values in other.get("register", ()):
            if owner == op_type:
                registered[key] += values
    config = next((configs[soc] for soc in platform_of(chip).soc_names if soc in configs), None)
    inputs, outputs = (_merged(noted.get(side, {}), (config or {}).get(side, {})) for side in ("inputs", "outputs"))
    listed = [*inputs.items(), *outputs.items()]
    columns = _combinations(op_type, listed)

    def ports() -> Iterator[Port]:
        for at, (name, port) in enumerate(listed):
            initial: Any = port.get("initial")
            if isinstance(initial, list):  # one for each of DataType's entries
                count = len(columns[at, "dtypes"])
                initial = tuple(initial[row * len(initial) // count] for row in range(count)) if initial else None
            needs_value = at < len(inputs) and (port.get("needs_value", False) or at in registered["needs_values"])
            is_shaped = port.get("is_shaped_by_kernel", False) or at - len(inputs) in registered["shaped_by_kernel"]
            yield Port(
                name, _PRESENCE.get(port.get("presence", _REQUIRED), "optional"), columns[at, "dtypes"],
                columns[at, "formats"], needs_value, initial, is_shaped,
            )  # fmt: skip

    def followed(what: str) -> dict[int, int]:
        leaders = (_leader(listed, at, what) for at in range(len(inputs), len(listed)))
        return {output: leader for output, leader in enumerate(leaders) if leader < len(inputs)}

    attributes = tuple(
        _attribute(name, each.get("kind", "int"), each.get("presence") != _OPTIONAL, each.get("default"))
        for name, each in noted.get("attributes", {}).items()
    )
    settings = {key: setting["value"] for key, setting in (config or {}).get("settings", {}).items()}
    all_ports = tuple(ports())
    definition = Definition(
        op_type, all_ports[: len(inputs)], all_ports[len(inputs) :], attributes, tuple(configs), config is not None,
        settings, core.get("launches_when_empty", False),
    )  # fmt: skip
    private = {name: _attribute(name, kind, False, value) for name, kind, value in registered["private_attributes"]}
    return Operator(definition, frozenset(registered), tuple(private.values()), followed("shape"), followed("dtypes"))


def read(notes: Iterable[tuple[int, str, Any]], sources: Iterable[Path], chip: Chip) -> dict[str, Operator]:
    """Return the operators that these sources define."""
    objects, own = _replay(notes), {source_tag(source): source for source in sources}
    defined: dict[str, _Noted] = {}
    for noted in objects:
        if noted.get("source") in own and (first := defined.setdefault(noted["op_type"], noted)) is not noted:
            raise invalid_argument(f"{own[first['source']]} and {own[noted['source']]} both define {noted['op_type']}")
    return {op_type: _operator(noted, objects, chip) for op_type, noted in defined.items()}


def tiling_structs(classes: Sequence[tuple[str, Any]]) -> tuple[tuple[TilingStruct, ...], dict[str, str]]:
    """Return the structs, and the one that each name is registered with. `classes` has the last registration first."""
    structs: dict[str, TilingStruct] = {}

    def add(name: str, size: int, described: list[Any]) -> str:
        fields = []
        for field, kind, count, offset, *inner in described:
            type_name = add(*inner[0]) if inner else kind.rpartition("::")[2].strip()
            fields.append(TilingField(field, type_name, count or None, offset))
        return structs.setdefault(name, TilingStruct(name, size, tuple(fields))).name

    registered: dict[str, str] = {}
    for op_type, described in reversed(classes):
        registered.setdefault(op_type, add(*described))
    return tuple(structs.values()), registered
