"""Finds and replaces the fields of a struct: a NumPy record, a ctypes structure, a named tuple or a dataclass."""

from __future__ import annotations

import copy
import ctypes
import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from ascend_sim.errors import invalid_argument

Path: TypeAlias = tuple[str, ...]


def names(value: Any) -> tuple[str, ...]:
    """The fields of a struct. Any other value has none."""
    if isinstance(value, np.ndarray | np.void):
        return (value.dtype.names or ()) if value.size == 1 else ()
    if isinstance(value, ctypes.Structure):
        return tuple(field[0] for field in value._fields_)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return tuple(field.name for field in dataclasses.fields(value) if field.init)
    return getattr(value, "_fields", ()) if isinstance(value, tuple) else ()


def _field(struct: Any, name: str) -> Any:
    return struct[name] if isinstance(struct, np.ndarray | np.void) else getattr(struct, name)


def paths(struct: Any) -> Iterator[Path]:
    for name in names(struct):
        yield (name,)
        yield from ((name, *rest) for rest in paths(_field(struct, name)))


def find(structs: Mapping[str, Any], name: str) -> Path | None:
    """Return the path, from a key of `structs`, of the field that is called `tile`, `cube.base_m` or the like."""
    wanted = tuple(name.split("."))
    every = ((root, *path) for root, struct in structs.items() for path in paths(struct))
    found = [path for path in every if path[-len(wanted) :] == wanted]
    if len(found) > 1:
        raise invalid_argument(f"`{name}` is ambiguous; write {' or '.join('.'.join(path) for path in found)}")
    return found[0] if found else None


def replaced(struct: Any, path: Path, value: Any) -> Any:
    """Return a copy with another value in one field."""
    if not path:
        return value
    name, value = path[0], replaced(_field(struct, path[0]), path[1:], value)
    if isinstance(struct, tuple):
        return struct._replace(**{name: value})  # type: ignore[attr-defined]
    if dataclasses.is_dataclass(struct):
        return dataclasses.replace(struct, **{name: value})  # type: ignore[type-var]
    try:
        if isinstance(struct, ctypes.Structure):
            changed = copy.copy(struct)
            setattr(changed, name, value)
        else:  # through bytes, since NumPy's copy does not keep the padding
            changed = np.frombuffer(bytearray(struct.tobytes()), struct.dtype)[0]
            changed[name] = value
        kept = np.asarray(_field(changed, name))
        fits = kept.dtype.kind not in "iub" or bool(np.all(kept == value))  # both libraries truncate in silence
    except (OverflowError, TypeError, ValueError):
        fits = False
    if not fits:
        raise invalid_argument(f"the field `{name}` cannot hold {value!r:.200}")
    return changed
