"""An operator's folder: which of its files are built for a chip, and with which flags. Nothing here compiles."""

from __future__ import annotations

import functools
import itertools
import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ascend_sim.ascendc.projects import cmake, repository
from ascend_sim.ascendc.projects.platforms import CHIP_FOLDER, platform_of
from ascend_sim.chips import Chip
from ascend_sim.errors import invalid_argument

_SUFFIXES = (".cpp", ".cc", ".cxx", ".asc")
_SKIPPED_FOLDER = re.compile(r"op_api|config|tests?|examples?|build([_-]\w+)?|\..*")
_SKIPPED_FILE = re.compile(r"aclnn_.*|.*(_fallback|_aicpu|_aicpu_def|_plugin)|fallback_.*")
_GLOBBED = re.compile(r"_def|_tiling|_infershape|op_graph/")
_KERNEL_CALLS = ("add_kernel_sources", "add_ops_compile_options", "npu_op_kernel_sources", "npu_op_kernel_options")
_REPOSITORY_CONFIG = "scripts/kernel/binary_config/ascendc_config.json"


def _is_for(relative: Path, chip_folders: Iterable[str]) -> bool:
    return {part for part in relative.parts[:-1] if CHIP_FOLDER.fullmatch(part)} <= set(chip_folders)


def _sources_below(top: Path) -> Iterator[Path]:
    for folder, subfolders, files in os.walk(top):
        subfolders[:] = sorted(name for name in subfolders if not _SKIPPED_FOLDER.fullmatch(name))
        paths = (Path(folder, name) for name in sorted(files) if name.endswith(_SUFFIXES) and name[0] != ".")
        yield from filter(os.path.isfile, paths)


class Folder:
    def __init__(self, path: str | os.PathLike[str], include_dirs: Iterable[str | os.PathLike[str]] = ()) -> None:
        self.path = Path(os.path.realpath(path))
        if not self.path.is_dir():
            raise invalid_argument(f"{os.fspath(path)} is not a folder")
        if self.path.name in ("op_host", "op_kernel"):
            raise invalid_argument(f"{os.fspath(path)} is only half of an operator; name the folder above it")
        given = [include_dirs] if isinstance(include_dirs, str | os.PathLike) else list(include_dirs)
        if lost := [os.fspath(folder) for folder in given if not os.path.isdir(folder)]:
            raise invalid_argument(f"include_dirs names {lost[0]}, which is not a folder")
        self.include_dirs = repository.existing(map(Path, given))
        self.surroundings = repository.Surroundings(self.path, self.include_dirs)
        self._host, self._kernel = self.path / "op_host", self.path / "op_kernel"
        if not self._host.is_dir() and not self._kernel.is_dir():
            self._host = self._kernel = self.path

    def _sources(self, *, of_kernel: bool) -> list[Path]:
        """In a flat folder, a kernel's source is one that defines a kernel."""
        found = _sources_below(self._kernel if of_kernel else self._host)
        if self._host != self._kernel:
            return list(found)
        texts = {
            path: repository.text_of(path) for path in itertools.takewhile(lambda at: at.parent == self.path, found)
        }
        has_operator = any("OP_ADD" in text for text in texts.values())
        return [path for path, text in texts.items() if has_operator and ("__global__" in text) == of_kernel]

    @functools.cached_property
    def _calls(self) -> list[cmake.Call]:
        return cmake.read_calls((self.path, self._host, self._kernel), self.surroundings.root or self.path)

    def _words(self, keyword: str) -> list[str]:
        return [word for call in self._calls for word in call.after(keyword)]

    def _paths_in(self, name: str) -> list[Path]:
        return [call.folder / word for call in self._calls if call.name == name for word in call.words[1:]]

    def _chip_folders(self, chip: Chip) -> list[str]:
        platform = platform_of(chip)
        chosen = zip(self._words("COMPUTE_UNIT"), self._words("TILING_DIR"), strict=False)
        named = [folder for soc, folder in chosen if soc in platform.soc_names and CHIP_FOLDER.fullmatch(folder)]
        return named + platform.folders

    def dependencies(self) -> list[Folder]:
        """Return the other folders that the CMake files say this one is built with."""
        paths = (next(self.surroundings.operators_named(name), None) for name in self._words("DEPENDENCIES"))
        return [Folder(path, self.include_dirs) for path in paths if path and path != self.path]

    def _all_host_sources(self) -> list[Path]:
        inference = sorted(self.path.glob("op_graph/*infer*.cpp"))
        return [
            path for path in (*self._sources(of_kernel=False), *inference) if not _SKIPPED_FILE.fullmatch(path.stem)
        ]

    def host_sources(self, chip: Chip) -> list[Path]:
        folders = self._chip_folders(chip)
        return [path for path in self._all_host_sources() if _is_for(path.relative_to(self.path), folders)]

    def is_optional(self, source: Path) -> bool:
        """Whether the vendor's CMake functions pass this source over, so that it may never have compiled."""
        is_globbed = any(call.name in ("add_modules_sources", "add_all_modules_sources") for call in self._calls)
        is_named = any(word.endswith(source.name) for call in self._calls for word in call.words)
        return is_globbed and not is_named and not _GLOBBED.search(source.relative_to(self.path).as_posix())

    def spare_host_sources(self, chip: Chip) -> list[Path]:
        """Return those that the vendor also builds, but that this chip seldom needs."""
        found = [path for path in self._all_host_sources() if path.is_relative_to(self._host / "op_tiling")]
        found += [Path(os.path.realpath(path)) for path in self._paths_in("target_sources") if os.path.isfile(path)]
        needed = self.host_sources(chip)
        return [path for path in found if path not in needed and path.suffix in _SUFFIXES]

    def host_flags(self, chip: Chip) -> list[str]:
        own = [self._host, *(self._host / name for name in self._chip_folders(chip)), self.path]
        own += self._paths_in("target_include_directories")
        shared = self.surroundings.search_path(repository.HOST_FOLDERS)
        # If the folder was copied out of a repository, its includes may climb from where it was.
        related = [*self.surroundings.operators_named(self.path.name)][:2] if not self.surroundings.root else []
        related += [other.path for other in self.dependencies()]
        others = [path for other in related if other != self.path for path in (other / "op_host", other.parent)]
        last = [self._kernel, *self.surroundings.parent]
        return [f"-I{folder}" for folder in repository.existing([*own, *shared, *others, *last])]

    def _kernel_calls(self, chip: Chip) -> Iterator[cmake.Call]:
        for call in self._calls:
            units = {unit.lower() for unit in call.after("COMPUTE_UNITS") + call.after("COMPUTE_UNIT")}
            if call.name in _KERNEL_CALLS and (not units or not units.isdisjoint(platform_of(chip).soc_names)):
                yield call

    def named_kernel_source(self, chip: Chip, op_type: str | None = None) -> Path | None:
        """Return the kernel's file, if the CMake files name one."""
        for call in self._kernel_calls(chip):
            if call.after("OP_TYPE") in ([], [op_type]):
                for name in call.after("KERNEL_SRC") + call.after("KERNEL_FILE"):
                    if (path := self._kernel.joinpath(*call.after("KERNEL_DIR"), name)).is_file():
                        return path
        return None

    def kernel_sources(self, chip: Chip) -> list[Path]:
        """Return the file that CMake names, those in this chip's subfolder, and then the rest."""
        folders = self._chip_folders(chip)
        found = [path for path in self._sources(of_kernel=True) if _is_for(path.relative_to(self._kernel), folders)]
        found.sort(key=lambda path: path.parent.name not in folders)
        return list(dict.fromkeys(filter(None, [self.named_kernel_source(chip), *found])))

    @functools.cached_property
    def _repository_entries(self) -> list[dict[str, Any]]:
        """Older operators' options are in one file for their whole repository."""
        try:
            entries = json.loads(repository.text_of((self.surroundings.root or self.path) / _REPOSITORY_CONFIG))
            return [entry for entry in entries if entry["name"].lower() == self.path.name.replace("_", "")]
        except (ValueError, TypeError, KeyError, AttributeError):
            return []

    def _kernel_options(self, chip: Chip) -> list[str]:
        options: list[str] = []
        for entry in self._repository_entries:
            for soc in set(platform_of(chip).soc_names) & set(entry.get("compute_units", ())):
                syncs, given = (entry.get(key) for key in ("auto_sync", "compile_options"))
                options += (given.get(soc) if isinstance(given, dict) else given) or []
                if (syncs.get(soc) if isinstance(syncs, dict) else syncs) is False:
                    options.append("--cce-auto-sync=off")
        for call in self._kernel_calls(chip):
            options += call.after("OPTIONS")
            for word in call.after("AUTO_SYNC"):
                options.append(f"--cce-auto-sync={'off' if word.lower() in ('false', 'off') else 'on'}")
        return options

    def auto_sync(self, chip: Chip) -> bool:
        """Whether the vendor's build lets its compiler insert synchronisation, as it does by default."""
        given = [option for option in self._kernel_options(chip) if option.startswith("--cce-auto-sync")]
        return given[-1:] != ["--cce-auto-sync=off"]

    def kernel_flags(self, chip: Chip) -> list[str]:
        options = self._kernel_options(chip)
        own = [self._kernel, *(self._kernel / name for name in self._chip_folders(chip))]
        own += [self._kernel / option[2:] for option in options if option.startswith("-I")]
        folders = repository.existing([*own, *self.surroundings.search_path(repository.KERNEL_FOLDERS)])
        flags = [f"-I{folder}" for folder in folders]
        flags += self.surroundings.install_flags(self.kernel_sources(chip), folders)
        return flags + [word for option in options for word in option.split() if re.fullmatch(r"-D\w[^$]*", word)]
