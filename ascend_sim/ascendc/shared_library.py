"""Loads a built program into this process, and finds its `main` and its kernels."""

from __future__ import annotations

import ctypes
import inspect
import keyword
import re
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ascend_sim import dtypes
from ascend_sim.ascendc import _bridge
from ascend_sim.ascendc._call_tables import CallTable
from ascend_sim.ascendc.building import diagnostics
from ascend_sim.ascendc.marshalling import Caller
from ascend_sim.errors import invalid_argument
from ascend_sim.host._finalisers import weak_setdefault
from ascend_sim.isa.enums import KernelType
from ascend_sim.launch.block import BlockOwner, current_block

_ENCODINGS: dict[weakref.ref[BlockOwner], CallTable] = {}


class _Parameter(ctypes.Structure):
    _fields_ = (("is_pointer", ctypes.c_int32), ("dtype", ctypes.c_int32), ("size", ctypes.c_int32))


class _Export(ctypes.Structure):
    _fields_ = (
        ("signature", ctypes.c_char_p), ("entry", ctypes.c_void_p), ("parameters", ctypes.POINTER(_Parameter)),
        ("count", ctypes.c_int64), ("type", ctypes.c_int64), ("next", ctypes.c_void_p),
    )  # fmt: skip


class KernelParameter(NamedTuple):
    name: str
    is_pointer: bool
    dtype: dtypes.DType | None
    """The type of the value or pointee; None for a struct or void."""
    size: int


class KernelEntry(NamedTuple):
    address: int
    parameters: list[KernelParameter]
    kernel_type: KernelType | None


def kernel_type(number: int) -> KernelType | None:
    """Convert a KernelMetaType. The later ones are for coupled chips, or mean that the kernel gives no type."""
    return KernelType(number) if 0 < number < len(KernelType) else None


def is_cube_core() -> bool:
    return not current_block().place.is_vector


def split_signature(signature: str, count: int) -> tuple[str, list[str]]:
    """Return a kernel's name, and a distinct name for each of its `count` parameters."""
    name, _, listed = signature.rstrip(")").rpartition("(")
    given = listed.split(",")
    return name, [
        given[at] if at < len(given) and given[at] and given.count(given[at]) == 1 else f"argument{at}"
        for at in range(count)
    ]


def python_signature(names: Sequence[str]) -> inspect.Signature:
    legal = (name + "_" * keyword.iskeyword(name) for name in names)
    return inspect.Signature([inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY) for name in legal])


class SharedLibrary:
    """A loaded program. It is never unloaded."""

    def __init__(self, path: Path) -> None:
        ctypes.CDLL(_bridge.__file__, ctypes.RTLD_GLOBAL)  # for `asim_host`
        try:
            self._handle = ctypes.CDLL(str(path))
        except OSError as error:
            if missing := re.search(r"undefined symbol: (?:_ZN?(\d+))?(\w+)", str(error)):
                name = missing[2][: int(missing[1]) if missing[1] else None]
                raise diagnostics.never_defined(re.sub("^asim_(kernel_)?", "", name)) from None
            raise invalid_argument(f"cannot load the built program: {error}") from None
        _bridge.add_program(str(path), ctypes.cast(self._handle.asim_exports, ctypes.c_void_p).value or 0)
        self.entries: dict[str, KernelEntry] = {}
        self.launches: dict[str, int] = {}
        """The entry of each `<<<...>>>`, by its tag."""
        self._handle.asim_exports.restype = ctypes.c_void_p
        address = self._handle.asim_exports()
        while address:
            export = _Export.from_address(address)
            address = export.next
            if not export.parameters:
                self.launches[export.signature.decode().lstrip("*")] = export.entry
                continue
            name, names = split_signature(export.signature.decode(), export.count)
            parameters = [
                KernelParameter(
                    called, bool(each.is_pointer), dtypes.ALL[each.dtype] if each.dtype >= 0 else None, each.size
                )
                for called, each in zip(names, export.parameters[: export.count], strict=True)
            ]
            self.entries[name] = KernelEntry(export.entry, parameters, kernel_type(export.type))

    @property
    def main(self) -> Callable[..., Any] | None:
        return getattr(self._handle, "main", None)


def bridge(strays: tuple[int, ...] = ()) -> _bridge.Bridge:
    """Return the bridge into C++ for the running block."""
    block = current_block()
    encodings = None if block.is_logged else weak_setdefault(block.host, _ENCODINGS, CallTable())
    return _bridge.Bridge(block, Caller(block), encodings, strays)
