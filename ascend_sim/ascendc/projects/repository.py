"""What lies around an operator's folder: its repository, opbase, and the other operators."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ascend_sim.ascendc.building import build_cache
from ascend_sim.text import decode_source

# Where the vendor's repositories keep shared headers, in the order that their CMake files search them.
_OPBASE_MARKS = ("include/op_common", "pkg_inc/op_common")
_REPOSITORY_MARKS = ("common/inc", "common/include", "utils/inc")
_OPBASE_FOLDERS = ("include", "include/op_common", "pkg_inc", "pkg_inc/op_common")
HOST_FOLDERS = (
    *_OPBASE_FOLDERS, "include/op_common/op_host", "pkg_inc/op_common/op_host", "common/inc", "common/inc/op_host",
    "common/inc/op_api", "common/include", "common/stub/op_tiling", "utils/inc",
)  # fmt: skip
_INSTALLED_AS = {
    "common": (
        "include/op_common",
        "pkg_inc/op_common",
        "common/include/kernel",
        "*/common/op_kernel",
        "matmul/common",
    ),
    "inc": ("common/inc/op_kernel", "common/include/op_kernel"),
}
KERNEL_FOLDERS = (*_OPBASE_FOLDERS, *_INSTALLED_AS["common"], "common/inc", "common/include", "utils/inc")
_OPBASE_PLACES = ("third_party/opbase", "../opbase")
_MAX_DEPTH = 4  # of an operator or a folder of headers, below the root of its checkout
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)', re.M)


def existing(folders: Iterable[Path]) -> list[Path]:
    """Return each folder once, by its real path, if it exists."""
    return list(dict.fromkeys(Path(os.path.realpath(folder)) for folder in folders if os.path.isdir(folder)))


def _has_any(folder: Path, names: Iterable[str]) -> bool:
    return any(os.path.isdir(folder / name) for name in names)


def _is_public(folder: Path) -> bool:
    """Anyone may put code in a folder such as /tmp, so what we merely come across there is not built."""
    status = folder.stat()
    return bool(status.st_mode & stat.S_IWOTH and status.st_mode & stat.S_ISVTX)


def checkout_of(path: Path) -> Path | None:
    """Return the root of the repository, or of opbase, that holds this folder."""
    above = (path, *path.parents)[: _MAX_DEPTH + 1]
    roots = (folder for folder in above if _has_any(folder, _OPBASE_MARKS + _REPOSITORY_MARKS))
    return next((folder for folder in roots if not _is_public(folder)), None)


class Surroundings:
    def __init__(self, path: Path, include_dirs: Sequence[Path]) -> None:
        self._path, self.include_dirs = path, list(include_dirs)
        self.root = checkout_of(path)
        self.parent = [] if _is_public(path.parent) else [path.parent]
        """The folder that holds this operator and its neighbours, if there is one."""
        found = existing(filter(None, [self.root, *map(checkout_of, include_dirs)]))
        opbase = [folder for folder in found if _has_any(folder, _OPBASE_MARKS)]
        self.repositories = [folder for folder in found if folder not in opbase]
        nearby = existing(folder / place for folder in self.repositories for place in _OPBASE_PLACES)
        owners = (0, os.geteuid(), path.stat().st_uid)
        nearby = [folder for folder in nearby if folder.stat().st_uid in owners or not _is_public(folder.parent)]
        self.opbase = opbase or [folder for folder in nearby if _has_any(folder, _OPBASE_MARKS)][:1]

    def _below_checkouts(self, patterns: Iterable[str]) -> list[Path]:
        checkouts = self.opbase + self.repositories
        return existing(folder for root in checkouts for pattern in patterns for folder in sorted(root.glob(pattern)))

    def search_path(self, shared: Iterable[str]) -> list[Path]:
        """Return the user's folders, the checkouts' shared ones, and those between this folder and its root."""
        above = [folder for folder in self._path.parents if self.root and folder.is_relative_to(self.root)]
        return existing([*self.include_dirs, *self._below_checkouts(shared), *above, *self.repositories])

    def operators_named(self, name: str) -> Iterator[Path]:
        """Yield the folders of this name that may be operators, nearest first."""
        for folder in (*self.parent, *self.include_dirs):
            yield from existing([folder / name, *[folder] * (folder.name == name)])
        for root in self.repositories:
            for level in ("*", "*/*"):
                yield from existing(folder / name for folder in sorted(root.glob(level)))

    def _installed(self, include: str) -> Path | None:
        """Find a header by its path in an installed package, where each op_kernel has its operator's name."""
        first, _, rest = include.partition("/")
        if first in _INSTALLED_AS:
            folders: Iterable[Path] = self._below_checkouts(_INSTALLED_AS[first])
        else:
            folders = (operator / "op_kernel" for operator in self.operators_named(first))
        return next((folder / rest for folder in folders if os.path.isfile(folder / rest)), None)

    def install_flags(self, sources: Iterable[Path], search_path: Sequence[Path]) -> list[str]:
        """Return flags that resolve the includes which climb to another operator, such as "../rms_norm/base.h".

        Each gets a file in the cache that includes the real one, and the flags name a folder far enough below it.
        """
        files: dict[str, str] = {}
        depths: set[int] = set()
        pending = dict.fromkeys(map(str, sources))
        seen, folders = set(pending), list(map(str, search_path))
        while pending:
            file = pending.popitem()[0]
            for include in _INCLUDE.findall(text_of(file)):
                places = (os.path.join(folder, include) for folder in (os.path.dirname(file), *folders))
                found: str | Path | None = next(filter(os.path.isfile, places), None)
                climb = re.fullmatch(r"((?:\.\./)+)(\w.*)", os.path.normpath(include))
                if found is None and climb and (found := self._installed(climb[2])):
                    files[climb[2]] = f'#include "{found}"\n'
                    depths.add(climb[1].count("/"))
                if found and (real := os.path.realpath(found)) not in seen:
                    seen.add(real)
                    pending[real] = None
        if not files:
            return []
        folder = build_cache.text_folder(dict(sorted(files.items())) | {"_/" * max(depths) + "_": ""})
        return [f"-I{folder}{'/_' * depth}" for depth in sorted(depths)]


def text_of(file: str | Path) -> str:
    """A file that cannot be read is left for the compiler to report."""
    try:
        return decode_source(Path(file).read_bytes())
    except OSError:
        return ""
