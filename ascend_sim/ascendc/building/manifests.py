"""Remembers a result together with the files that it came from, so that using it again needs no compiler.

A manifest has a digest of each file that was read, and the names that were looked for in each folder and not found.
"""

from __future__ import annotations

import collections
import contextvars
import functools
import hashlib
import itertools
import json
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from ascend_sim.ascendc.building import build_cache
from ascend_sim.text import decode_source

PATH_VARIABLES = ("CPATH", "CPLUS_INCLUDE_PATH")
_T = TypeVar("_T")
_WATCH: contextvars.ContextVar[Watch | None] = contextvars.ContextVar("watch", default=None)
_SUFFIX = ".manifest"
_SEARCH_FLAG = re.compile(r"-(?:I|iquote|isystem|idirafter)(.*)", re.S)
_INCLUDED = re.compile(r'include(?:_next)?[\s(]*["<]([^">\n]+)[">]')
_COMPUTED_INCLUDE = re.compile(r"#[ \t]*include[ \t]+\w")
_PREREQUISITE = re.compile(r"(?:\\[ #]|[^\s])+")


@functools.cache
def driver_version() -> str:
    """The release, and a digest of this package, which may have been edited since."""
    code = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.*")) if path.suffix != ".pyc")
    return f"{sys.modules['ascend_sim'].__version__} {hashlib.sha256(code).hexdigest()}"


def prerequisites(rule: str) -> list[str]:
    """Return the files in the rule for `make` that a compiler writes."""
    words = _PREREQUISITE.findall(rule.replace("\\\n", " "))[1:]
    return [re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in words]


def _read(file: str) -> bytes | None:
    try:
        with open(file, "rb") as stream:
            return stream.read()
    except IsADirectoryError:  # a folder stands for the names in it
        return repr(sorted(name for name in _listing(file) if not name.startswith((".", "__")))).encode()
    except OSError:
        return None


def _digest(content: bytes | None) -> str:
    return "" if content is None else hashlib.sha256(content).hexdigest()[:32]


def _listing(folder: str) -> frozenset[str]:
    try:
        return frozenset(os.listdir(folder))
    except OSError:
        return frozenset()


def _search_path(flags: Sequence[str]) -> list[str]:
    pairs = itertools.pairwise([*flags, ""])
    folders = [found[1] or following for flag, following in pairs if (found := _SEARCH_FLAG.fullmatch(flag))]
    folders += [each for name in PATH_VARIABLES for each in os.environ.get(name, "").split(os.pathsep) if each]
    return [os.path.join(os.getcwd(), folder) if not os.path.isabs(folder) else folder for folder in folders]


class Inputs:
    """What a result depends on."""

    def __init__(self) -> None:
        self._started = time.time_ns()
        self._digests: dict[str, str] = {}
        self._absent: dict[str, set[str]] = collections.defaultdict(set)
        self._products: list[str] = []
        self._is_doubtful = False
        self._listing = functools.cache(_listing)

    def add_sources(self, files: Iterable[str], flags: Sequence[str]) -> None:
        """Note the files that a compiler read, and each place where a new header would be found in place of one."""
        folders, names, files = _search_path(flags), set(), list(files)
        for file in files:
            self._digests[file] = _digest(content := _read(file))
            text = decode_source(content or b"")
            included = set(_INCLUDED.findall(text))
            if _COMPUTED_INCLUDE.search(text):  # a macro names it, so it may be any file that was found by a search
                included |= {each[len(at) :].lstrip("/") for at in folders for each in files if each.startswith(at)}
            for name in included:
                self._look_for(os.path.dirname(file), name)
            names |= included
        for folder, name in itertools.product(folders, names):
            self._look_for(folder, name)
        try:  # if a file has changed since the work began, the compiler may have read another text
            self._is_doubtful |= any(os.stat(file).st_ctime_ns > self._started for file in files)
        except OSError:
            self._is_doubtful = True

    def _look_for(self, folder: str, name: str) -> None:
        for part in name.split("/"):
            if part not in ("..", ".", "") and part not in self._listing(folder):
                self._absent[folder].add(part)
                return
            folder = os.path.join(folder, part)
        if folder not in self._digests:  # `__has_include` finds a file without reading it
            self._digests[folder] = _digest(_read(folder))

    def include(self, other: Inputs) -> None:
        self._digests |= other._digests
        self._is_doubtful |= other._is_doubtful
        for folder, names in other._absent.items():
            self._absent[folder] |= names

    def add_product(self, entry: Path) -> None:
        """Note an entry of the build cache that the result names."""
        self._products.append(str(entry))

    def manifest(self) -> dict[str, Any] | None:
        if self._is_doubtful:
            return None
        absent = {folder: sorted(names) for folder, names in self._absent.items()}
        return {"digests": self._digests, "absent": absent, "products": self._products}


def _holds(manifest: dict[str, Any]) -> bool:
    return (
        all(_digest(_read(file)) == digest for file, digest in manifest["digests"].items())
        and all(_listing(folder).isdisjoint(names) for folder, names in manifest["absent"].items())
        and all(build_cache.is_whole(Path(entry)) for entry in manifest["products"])
    )


def _stamp(path: str) -> int | None:
    try:
        return os.stat(path).st_ctime_ns
    except OSError:
        return None


class Watch:
    """Tells, far faster than `cached`, whether a result that this process holds may be out of date."""

    def __init__(self) -> None:
        self._stamps: dict[str, int | None] = {}

    def during(self, work: Callable[[], _T]) -> _T:
        """Watch the inputs of every result that `work` gets from `cached`."""
        context = contextvars.copy_context()
        context.run(_WATCH.set, self)
        return context.run(work)

    def add(self, manifest: dict[str, Any] | None) -> None:
        paths = [*manifest["digests"], *manifest["absent"]] if manifest else []
        self._stamps = {path: _stamp(path) for path in paths} | self._stamps
        if manifest is None:
            self._stamps[""] = 0  # which no path has, since a file changed during the work

    @property
    def has_changed(self) -> bool:
        return any(_stamp(path) != stamp for path, stamp in self._stamps.items())


def cached(identity: str, make: Callable[[Inputs], Any]) -> Any:
    """Return what `make` returns, as JSON would give it back. It runs only if an input that it noted has changed."""
    identity = driver_version() + __file__ + identity  # another installation has its own headers
    if (found := build_cache.find(identity, _SUFFIX)) and _holds(found[1]["manifest"]):
        manifest, result = found[1]["manifest"], found[1]["result"]
    else:
        result = json.loads(json.dumps(make(inputs := Inputs())))
        if manifest := inputs.manifest():
            build_cache.keep(identity, _SUFFIX, b"", {"manifest": manifest, "result": result})
    if watch := _WATCH.get():
        watch.add(manifest)
    return result
