"""Tiling structs as NumPy records for the user, and those of `BEGIN_TILING_DATA_DEF` as C++ for the kernel."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from ascend_sim.ascendc import plain_structs
from ascend_sim.ascendc.projects import ge_types
from ascend_sim.ascendc.projects.records import HostTiling, TilingField, TilingStruct

_NUMBERS = {each.cpp: each.dtype for each in ge_types.DATA_TYPES.values() if each.dtype}
_NUMBERS |= {"int": _NUMBERS["int32_t"], "size_t": _NUMBERS["uint64_t"]}
_TAKEN_AS = re.compile(  # a marker of `outline`, or what GET_TILING_DATA_WITH_STRUCT becomes
    r'(?:@ ?(?:default_struct|struct|keyed_struct) ?\((?:"[^"]*",)?|\* ?reinterpret_cast<const (?=[\w:]*Tiling))'
    r"\s*(?!AsimTilingData)([\w:]+)\s*(?:\)|\*>)"
)


def registered(tiling: HostTiling, op_type: str, key: int) -> str:
    """The struct that the host half gives this key, or nothing."""
    return tiling.registered.get(f"{op_type}_{key}") or tiling.registered.get(op_type, "")


def _bare(type_name: str) -> str:
    return type_name.rpartition("::")[2].strip()


def declarations(tiling: HostTiling, op_type: str, defined: Collection[str]) -> str:
    """Declare the operator's structs, but for those that the kernel has `defined` itself."""
    own = {struct.name: struct for struct in tiling.structs}
    needed = {name for user, name in tiling.registered.items() if re.fullmatch(rf"{op_type}(_\d+)?", user)}
    for struct in reversed(tiling.structs):
        needed |= {_bare(field.type) for field in struct.fields if struct.name in needed}
    lines = []
    for struct in (each for each in own.values() if each.name in needed and each.name not in defined):
        lines.append(f"struct alignas(8) {struct.name} {{")
        for name, kind, count, _ in struct.fields:
            declared = f"alignas(8) {_bare(kind)}" if _bare(kind) in own or _bare(kind)[0].isupper() else kind
            lines.append(f"    {declared} {name}{f'[{count}]' if count else ''};")
        lines.append("};")
        placed = " && ".join(f"offsetof({struct.name}, {field.name}) == {field.offset}" for field in struct.fields)
        lines.append(f'static_assert({placed or "true"}, "the host lays out {struct.name} in another way");')
    return "\n".join(lines)


def _cube_tiling() -> TilingStruct:
    from ascend_sim.library import TCubeTiling  # which is slow to import

    fields = tuple(TilingField(name, "int32_t", None, 4 * at) for at, name in enumerate(TCubeTiling._fields))
    return TilingStruct("TCubeTiling", 4 * len(fields), fields)


def read_plain(text: str) -> tuple[list[str], list[plain_structs.Struct]]:
    """From a kernel's outline: the plain structs that it takes its tiling data as, and their layouts."""
    names = sorted({_bare(name) for name in _TAKEN_AS.findall(text)})
    known = {name: (dtype.nbytes(1),) * 2 for name, dtype in _NUMBERS.items() if dtype.kind != "complex"}
    return names, plain_structs.lay_out(text, names, known | {"TCubeTiling": (_cube_tiling().size, 4)})


def plain_record(read: Any, chosen: str, size: int) -> np.dtype[Any] | None:
    """`read` is from `read_plain`. The struct is `chosen`, or else the only one. It must have the data's size."""
    names, layouts = read
    structs = [TilingStruct(name, end, tuple(TilingField(*each) for each in fields)) for name, end, fields in layouts]
    sizes, wanted = {struct.name: struct.size for struct in structs}, [_bare(chosen)] if chosen else names
    fitting = [name for name in wanted if name not in sizes or 0 <= size - sizes[name] < 8]
    return record_type(structs, fitting[0]) if len(fitting) == 1 and fitting[0] in sizes else None


def record_type(structs: Iterable[TilingStruct], name: str) -> np.dtype[Any]:
    """Of the library's structs, only Matmul's has fields here. The others are left as bytes."""
    own = {struct.name: struct for struct in (_cube_tiling(), *structs)}

    def record(struct: TilingStruct) -> np.dtype[Any]:
        offsets = [field.offset for field in struct.fields]
        formats: list[Any] = []
        for (_, kind, count, offset), end in zip(struct.fields, [*offsets[1:], struct.size], strict=False):
            number = _NUMBERS.get(_bare(kind))
            element = number.numpy if number else record(own[_bare(kind)]) if _bare(kind) in own else None
            formats.append(f"V{end - offset}" if element is None else (element, count) if count else element)
        names = [field.name for field in struct.fields]
        return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": struct.size})

    return record(own[name])
