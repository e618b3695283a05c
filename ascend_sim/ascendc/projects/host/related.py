"""Finds the sources outside an operator's folder that define what it uses, or that register its functions."""

from __future__ import annotations

import functools
import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ascend_sim.ascendc.projects import repository
from ascend_sim.ascendc.projects.folder import Folder
from ascend_sim.chips import Chip

_HEADER_TREES = ("include", "inc", "pkg_inc")
_MANGLED_START = re.compile(r"_?_Z(?:T[VIS])?(N[KRO]*)?")
_MANGLED_PART = re.compile(r"(B?)(\d+)|([CD]\d)")
_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.S)


def scoped_name(symbol: str) -> list[str]:
    """Return the namespaces, class and name in a mangled symbol. A constructor or destructor has its class's name."""
    if not (start := _MANGLED_START.match(symbol)):
        return [symbol]
    parts: list[str] = []
    at = start.end()
    while (start[1] or not parts) and (part := _MANGLED_PART.match(symbol, at)):
        at = part.end() + int(part[2] or 0)
        if not part[1]:  # else it is an ABI tag
            parts.append(parts[-1] if part[3] and parts else symbol[part.end() : at])
    if symbol[at : at + 1].islower() and (start[1] or not parts):
        parts.append("operator")
    return parts or [symbol]


def _definition(symbol: str) -> re.Pattern[str]:
    name = re.escape(scoped_name(symbol)[-1])
    if re.match(r"_?_ZT", symbol):  # a class's table of virtual functions lies beside one of them
        return re.compile(rf"\b{name}::~?\w+\s*\([^;{{}}]*\{{")
    function, variable = r"\((?:[^;{}()]|\([^;{}]*?\))*\)[\s\w]*[{:]", r"(?:\[[^\]]*\]\s*)*[={]"
    return re.compile(rf"\b{name}\s*(?:{function}|{variable})|::{name}\s*;")


class Related:
    """The sources that may be needed, each with the folder that it is built as part of."""

    def __init__(self, folder: Folder, chip: Chip) -> None:
        self._folder, self._chip = folder, chip
        self._owners: dict[Path, Path] = {}
        self._visited: set[Path] = set()
        self._headers: set[str] = set()
        self.texts: dict[Path, str] = {}
        """Those that have been searched."""
        self.places: list[Path] = []
        """The folders and CMake files that decided which sources there are."""
        self.flags = functools.cache(self._flags)
        self._add_operator(folder)

    def _add_operator(self, folder: Folder) -> None:
        if folder.path not in self._visited:
            self._visited.add(folder.path)
            if folder is not self._folder:
                self.places += [folder.path, *folder.path.glob("op_host/**/"), folder.path / "op_graph"]
                self.places += [folder.path / "CMakeLists.txt", folder.path / "op_host/CMakeLists.txt"]
            for source in (*folder.host_sources(self._chip), *folder.spare_host_sources(self._chip)):
                self._owners.setdefault(source, folder.path)
            for other in folder.dependencies():
                self._add_operator(other)

    def _add_sources(self, folder: Path, pattern: str) -> None:
        if folder / pattern not in self._visited:
            self._visited.add(folder / pattern)
            self.places += folder.glob("**/") if "/" in pattern else [folder]
            for source in sorted(folder.glob(pattern)):
                self._owners.setdefault(source, repository.checkout_of(folder) or self._folder.path)

    def add_headers(self, headers: Iterable[str]) -> None:
        """A header's sources are those of its op_host folder, those beside it, or those at its place under src/."""
        for header in map(Path, map(os.path.realpath, sorted(set(headers) - self._headers))):
            self._headers.add(str(header))
            top = next((up for up in header.parents if up.name in (*_HEADER_TREES, "op_host", "op_kernel")), None)
            tree = next((up for up in header.parents[:5] if up.name in _HEADER_TREES), None)
            self.places += [tree.parent] if tree else []
            if tree and (tree.parent / "src").is_dir():
                self._add_sources(tree.parent / "src" / header.relative_to(tree).parts[0], "**/*.cpp")
                self._add_sources(tree.parent / "src", "*.cpp")
            elif top and top.name == "op_host":
                self._add_operator(Folder(top.parent, self._folder.include_dirs))
            elif not top or top.name != "op_kernel":
                self._add_sources(header.parent, "*.cpp")

    def add_neighbours(self) -> None:
        self.places += self._folder.surroundings.parent
        for host in sorted(host for parent in self._folder.surroundings.parent for host in parent.glob("*/op_host")):
            self._add_operator(Folder(host.parent, self._folder.include_dirs))

    def add_namers(self, op_type: str) -> None:
        """Add the operators, anywhere in the repositories, whose tiling sources name this one."""
        for root in self._folder.surroundings.repositories:
            for host in sorted(root.glob("*/*/op_host")):
                if any(f"({op_type}" in repository.text_of(source) for source in host.rglob("*tiling*.cpp")):
                    self._add_operator(Folder(host.parent, self._folder.include_dirs))

    def _flags(self, source: Path) -> list[str]:
        """Those of a shared source do not depend on the operator, so all operators share its object."""
        owner = Folder(self._owners.get(source, self._folder.path), self._folder.include_dirs)
        if owner.path == self._folder.path or (owner.path / "op_host").is_dir():
            return owner.host_flags(self._chip)
        return [f"-I{folder}" for folder in owner.surroundings.search_path(repository.HOST_FOLDERS)]

    def _search(self, skipped: Iterable[Path]) -> Iterator[tuple[Path, str]]:
        for source in sorted(self._owners.keys() - set(skipped), key=list(self._owners).index):
            if source not in self.texts:
                self.texts[source] = _COMMENT.sub("", repository.text_of(source))
            yield source, self.texts[source]

    def defining(self, symbol: str, skipped: Iterable[Path]) -> Path | None:
        """Return the likeliest source. If the linker then still lacks the symbol, the caller asks for another."""
        parts, definition, texts = scoped_name(symbol), _definition(symbol), dict(self._search(skipped))
        headers = {Path(header).stem: header for header in sorted(self._headers) if not header.endswith(".cpp")}
        found = [
            source for source, text in texts.items() if all(part in text for part in parts) and definition.search(text)
        ]
        found.sort(key=lambda source: ("::".join(parts[-2:]) not in texts[source], source.stem not in headers))
        # An operator, an alias or a macro can hide a definition. It then lies in the source of a header that names it.
        namesakes = ((source, repository.text_of(headers[source.stem])) for source in texts if source.stem in headers)
        hidden = (
            source for source, text in namesakes if all(re.search(rf"\b{re.escape(part)}\b", text) for part in parts)
        )
        return next(itertools.chain(found, hidden), None)

    def registering(self, op_type: str, skipped: Iterable[Path]) -> list[Path]:
        """Return those with a macro that registers a function or a tiling template for this operator."""
        call = re.compile(rf'^\s*(?!OP_LOG|OP_ADD)[A-Z_]*(?:IMPL|REG)\w*\(\s*"?{re.escape(op_type)}\b', re.M)
        return [source for source, text in self._search(skipped) if op_type in text and call.search(text)]
