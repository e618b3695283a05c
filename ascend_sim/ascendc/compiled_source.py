"""A compiled source file, and its kernels as functions that `dev.launch` takes."""

from __future__ import annotations

import ctypes
import numbers
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ascend_sim import chips, dtypes
from ascend_sim.ascendc import _bridge, shared_library
from ascend_sim.ascendc.building.source_file import PathLike, SourceFile, template_of
from ascend_sim.ascendc.shared_library import KernelEntry, KernelParameter, SharedLibrary
from ascend_sim.dtypes import dtype_of
from ascend_sim.errors import KernelError, SimError, invalid_argument
from ascend_sim.isa import scalars
from ascend_sim.launch._issuer import region_of
from ascend_sim.launch.block import current_block
from ascend_sim.launch.tensors import GlobalTensor

DEFAULT_SOC = "Ascend950PR_9589"
_SYSTEM_WORKSPACE = KernelParameter("system_workspace", True, None, 8)
_ANY_MEMORY = (None, dtypes.UINT8, dtypes.INT8)  # pointers to these, as GM_ADDR is, take a tensor of any type


class CompiledKernel:
    """A `__global__` function. Give it to `dev.launch`, with a tensor or None for each pointer."""

    def __init__(self, source: SourceFile, chip: chips.Chip, name: str) -> None:
        self.source, self._chip, self.__name__ = source, chip, name
        self._entries: dict[str, list[KernelEntry]] = {}
        entry = self._sides(chip)[0]
        self.__signature__ = shared_library.python_signature([parameter.name for parameter in entry.parameters])
        self.kernel_type = entry.kernel_type
        named = zip(self.__signature__.parameters, entry.parameters, strict=True)
        self.pointers = [name for name, parameter in named if parameter.is_pointer]

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process builds the kernel again, or finds it in the cache."""
        return _kernel_of, (self.source.paths, self.source.flags, self._chip, self.__name__)

    def with_flags(self, flags: Sequence[str], chip: chips.Chip) -> CompiledKernel:
        return _kernel_of(self.source.paths, overridden(self.source.flags, flags), chip, self.__name__)

    def __repr__(self) -> str:
        return f"<kernel {self.__name__}{self.__signature__} of {self.source.path.name}>".replace(", /", "")

    def _sides(self, chip: chips.Chip) -> list[KernelEntry]:
        """Return the entry for a vector core, and that for a cube core."""
        if chip.name not in self._entries:
            name = self.__name__
            sides = [SharedLibrary(path).entries for path in self.source.build(chip, name * bool(template_of(name)))]
            if any(name not in entries for entries in sides):
                raise invalid_argument(f"{self.source.path.name} has no kernel {name} when built for {chip.name}")
            self._entries[chip.name] = [entries[name] for entries in sides]
        return self._entries[chip.name]

    def __call__(self, *arguments: Any, system_workspace: GlobalTensor | None = None) -> None:
        chip = current_block().host.chip
        entry, bridge = self._sides(chip)[shared_library.is_cube_core()], shared_library.bridge()
        if entry.kernel_type != self.kernel_type and chip.family.has_split_cores:
            raise KernelError(f'{self.__name__} runs on other cores on this chip; compile it with soc="{chip.name}"')
        passed = [_argument_bytes(bridge, *each) for each in zip(entry.parameters, arguments, strict=True)]
        passed.append(_argument_bytes(bridge, _SYSTEM_WORKSPACE, system_workspace))
        buffers = [ctypes.create_string_buffer(each) for each in passed]
        addresses = (ctypes.c_void_p * len(buffers))(*map(ctypes.addressof, buffers))
        try:
            bridge.run(entry.address, ctypes.addressof(addresses))
        finally:
            _bridge.flush_output()


def _kernel_of(paths: Sequence[Path], flags: Sequence[str], chip: chips.Chip, name: str) -> CompiledKernel:
    return CompiledKernel(SourceFile(paths, flags), chip, name)


def _argument_bytes(bridge: _bridge.Bridge, parameter: KernelParameter, value: Any) -> bytes:
    """Check a kernel argument, and return its bytes."""
    name, is_pointer, dtype, size = parameter
    if is_pointer:
        if not isinstance(value, GlobalTensor | None):
            raise KernelError(f"`{name}` is a pointer, so it takes a tensor from dev.tensor or None, not {value!r}")
        if value is not None and dtype not in (*_ANY_MEMORY, dtype_of(value)):
            raise KernelError(f"`{name}` points to {dtype}, but its tensor holds {dtype_of(value)}")
        address = 0 if value is None else bridge.address_of(region_of(value).handle) + region_of(value).offset
        return address.to_bytes(size, "little")
    if dtype is None:
        is_struct = isinstance(value, bytes | bytearray | np.ndarray | np.void | ctypes.Structure)
        raw = value.tobytes() if isinstance(value, np.ndarray | np.void) else bytes(value) if is_struct else b""
        if len(raw) != size:
            raise KernelError(f"`{name}` is a struct, so it takes {size} bytes: bytes, a NumPy value or a ctypes one")
        return raw
    if isinstance(value, GlobalTensor):
        raise KernelError(f"`{name}` is a {dtype}, not a pointer, so it cannot take a tensor")
    if dtype.kind in ("int", "uint"):
        limits = np.iinfo(dtype.numpy)
        if not isinstance(value, numbers.Integral) or not limits.min <= int(value) <= limits.max:
            raise KernelError(f"`{name}` is a {dtype}, which cannot hold {value!r}", "out-of-range")
    return scalars.checked_bits(value, dtype).to_bytes(size, "little")


class _KernelNotFound(SimError, AttributeError):
    pass


class CompiledSource:
    """The kernels of one file: `program.add`, `program["add"]`, or for a template `program["add<float, 256>"]`."""

    def __init__(self, source: SourceFile, chip: chips.Chip) -> None:
        self._source, self._chip = source, chip
        self._names = sorted(SharedLibrary(source.build(chip).main).entries)
        self._kernels: dict[str, CompiledKernel] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __repr__(self) -> str:
        return f"<kernels of {self._source.path.name}: {', '.join(self._listed())}>"

    def _listed(self) -> list[str]:
        return [*self._names, *(f"{name}<...>" for name in self._source.outline(self._chip).templates)]

    def __getitem__(self, name: str) -> CompiledKernel:
        _, templates, overloaded = self._source.outline(self._chip)
        if str(name).rpartition("::")[2] in overloaded:
            raise _KernelNotFound(f"{name}: several kernels have this name; rename one to launch it from Python")
        if name in templates:
            raise _KernelNotFound(f'{name} is a template; give its arguments, as in program["{name}<float>"]')
        if name not in self._names and template_of(str(name)) not in templates:
            raise _KernelNotFound(
                f"{self._source.path.name} has no kernel {name!r}; it has {', '.join(self._listed()) or 'none'}"
            )
        if name not in self._kernels:
            self._kernels[name] = CompiledKernel(self._source, self._chip, name)
        return self._kernels[name]

    def __getattr__(self, name: str) -> CompiledKernel:
        if name.startswith("__") or "_kernels" not in vars(self):
            raise AttributeError(name)
        return self[name]


def define_flags(defines: Mapping[str, object] | None) -> list[str]:
    if not isinstance(defines, Mapping | None):
        raise invalid_argument(f"defines is a dictionary of macros and their values, not {defines!r}")
    return [
        f"-D{name}" if value is None else f"-D{name}={int(value) if isinstance(value, bool) else value}"
        for name, value in (defines or {}).items()
    ]


def overridden(flags: Sequence[str], defines: Sequence[str]) -> list[str]:
    """Add `-D` flags, in place of any for the same macros."""
    macros = {flag.partition("=")[0] for flag in defines}
    return [*(flag for flag in flags if flag.partition("=")[0] not in macros), *defines]


def absolute_folders(folders: PathLike | Iterable[PathLike]) -> list[Path]:
    return [Path(each).absolute() for each in ([folders] if isinstance(folders, str | os.PathLike) else folders)]


def compile(
    path: PathLike | Iterable[PathLike], *, defines: Mapping[str, object] | None = None,
    include_dirs: Iterable[PathLike] = (), soc: chips.Soc = DEFAULT_SOC,
) -> CompiledSource:  # fmt: skip
    """Build an Ascend C file, or a list of them, and load the result. This runs its native code, with no sandbox.

    `defines` maps macros to values; None defines a macro with no value. The file is first built for `soc`.
    A launch on another chip rebuilds it if the code differs.
    """
    flags = [*define_flags(defines), *(f"-I{folder}" for folder in absolute_folders(include_dirs))]
    return CompiledSource(SourceFile(path, flags), chips.find(soc))
