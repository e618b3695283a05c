"""An operator's folder and its flags, with what has been built of it in this process."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from ascend_sim.ascendc.building import manifests
from ascend_sim.ascendc.building.source_file import PathLike
from ascend_sim.ascendc.compiled_source import CompiledKernel, absolute_folders
from ascend_sim.ascendc.projects import tiling_structs, variants
from ascend_sim.ascendc.projects.combinations import Combination
from ascend_sim.ascendc.projects.folder import Folder
from ascend_sim.ascendc.projects.host import HostHalf
from ascend_sim.ascendc.projects.records import Definition, HostTiling
from ascend_sim.chips import Chip
from ascend_sim.errors import SimError, Status, invalid_argument


class Project:
    def __init__(self, path: PathLike, include_dirs: Iterable[PathLike], flags: Iterable[str]) -> None:
        self.folder, self.flags = Folder(path, absolute_folders(include_dirs)), list(flags)
        self._watch = manifests.Watch()
        self._hosts: dict[Chip, HostHalf] = {}
        self._kernels: dict[Hashable, CompiledKernel] = {}
        self.results: dict[Hashable, Any] = {}
        """For what else depends on the sources."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process builds the project again, or finds it in the cache."""
        return Project, (self.folder.path, self.folder.include_dirs, self.flags)

    def refresh(self) -> None:
        """Forget all builds if a source has changed, so that an old half never meets a new one."""
        if self._watch.has_changed:
            self.folder = Folder(self.folder.path, self.folder.include_dirs)
            self._watch, self._hosts, self._kernels, self.results = manifests.Watch(), {}, {}, {}

    def host(self, chip: Chip) -> HostHalf:
        if chip not in self._hosts:
            self._hosts[chip] = self._watch.during(functools.partial(HostHalf, self.folder, chip, self.flags))
        return self._hosts[chip]

    def kernel(
        self, chip: Chip, definition: Definition, chosen: Combination, tiling: HostTiling, key: int
    ) -> CompiledKernel:
        variant = chip, definition.op_type, chosen.number, key
        if variant not in self._kernels:
            flags = [*self.flags, *variants.type_flags(definition, chosen.types, chosen.formats)]
            build = functools.partial(variants.build, self.folder, definition, chip, flags, tiling, key)
            self._kernels[variant] = self._watch.during(build)
        return self._kernels[variant]

    def record_type(
        self, chip: Chip, definition: Definition, chosen: Combination, tiling: HostTiling, key: int
    ) -> np.dtype[Any] | None:
        """The fields of the tiling data, as the host half registers them or else as the kernel declares them."""
        if name := tiling_structs.registered(tiling, definition.op_type, key):
            return tiling_structs.record_type(tiling.structs, name)
        variant = "record", chip, definition.op_type, chosen.number, key, len(tiling.data)
        if variant not in self.results:
            flags = [*self.flags, *variants.type_flags(definition, chosen.types, chosen.formats)]
            read = functools.partial(variants.plain_record, self.folder, definition, chip, flags, len(tiling.data), key)
            self.results[variant] = self._watch.during(read)
        record: np.dtype[Any] | None = self.results[variant]
        return record

    def definition(self, chip: Chip, op_type: str | None) -> Definition:
        found, name = self.host(chip).definitions, self.folder.path.name
        own = [each for each in found if each.lower() == name.replace("_", "").lower()]
        chosen = op_type or next(iter(own or found if len(own or found) == 1 else ()), None)
        if chosen not in found:
            has = f"defines {', '.join(found)}; name one with op_type=" if found else "has no OpDef with an OP_ADD"
            raise invalid_argument(f"{name} {has}")
        return found[chosen]

    def runnable(self, chip: Chip, op_type: str | None) -> Definition:
        definition = self.definition(chip, op_type)
        if not definition.is_for_chip:
            raise SimError(
                f"{definition.op_type} is not defined for an {chip.name}. Its AddConfig names "
                f"{', '.join(definition.socs) or 'no chip'}",
                Status.NO_KERNEL,
            )
        return definition
