"""Keeps built libraries. Loading one runs its code, so an entry must be whole, and closed to other users.

An entry is one file: the library, a note in JSON, the note's length, and a digest. A loader ignores the last three.
"""

from __future__ import annotations

import contextlib
import functools
import grp
import hashlib
import json
import os
import pwd
import stat
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ascend_sim.errors import SimError

_LENGTH_BYTES, _DIGEST_BYTES = 8, 32
_ROOT = 0


def _configured_folder() -> Path:
    if chosen := os.environ.get("ASCEND_SIM_CACHE"):
        return Path(chosen).absolute() / "ascendc"
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ascend_sim" / "ascendc"


def _is_own_group(group: int) -> bool:
    """Many systems give each user a group of one, and a umask that lets it write."""
    try:
        user, entry = pwd.getpwuid(os.geteuid()), grp.getgrgid(group)
    except KeyError:
        return False
    return (user.pw_gid, user.pw_name) == (group, entry.gr_name) and set(entry.gr_mem) <= {user.pw_name}


def _exposure(status: os.stat_result) -> str | None:
    """Say how another user could change this file or folder."""
    if status.st_uid not in (os.geteuid(), _ROOT):
        return "belongs to another user"
    if stat.S_ISDIR(status.st_mode) and status.st_mode & stat.S_ISVTX:
        return None  # others can add files to a sticky folder, but cannot replace ours
    if status.st_mode & stat.S_IWOTH or (status.st_mode & stat.S_IWGRP and not _is_own_group(status.st_gid)):
        return "can be written by other users"
    return None


def _prepare(folder: Path) -> str | None:
    """Make the folder and its parents, and stop with the reason at the first that is open to other users."""
    for each in (*reversed(folder.parents), folder):
        if not each.is_dir():
            each.mkdir(mode=0o700, exist_ok=True)
        if exposure := _exposure(each.lstat()):
            return f"{each} {exposure}"
    return None


@functools.cache
def _temporary_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="ascend_sim-", ignore_cleanup_errors=True)


def _safe_entry(name: str) -> Path:
    folder = Path(os.path.realpath(_configured_folder()))  # a link could be redirected after the check
    reason = _prepare(folder)
    if reason is None and os.path.lexists(folder / name) and folder.stat().st_uid != os.geteuid():
        exposure = _exposure((folder / name).lstat())  # in another's sticky folder, we could not replace it
        reason = exposure and f"{folder / name} {exposure}"
    if reason is None:
        return folder / name
    warnings.warn(
        f"the build cache is not used, because {reason}. Name a private folder in ASCEND_SIM_CACHE", stacklevel=1
    )
    folder = Path(_temporary_folder().name).resolve()
    if reason := _prepare(folder):
        raise SimError(f"there is no safe place to build: {reason}. Name a private folder in ASCEND_SIM_CACHE")
    return folder / name


def _digest(entry: Path, content: bytes) -> bytes:
    return hashlib.sha256(entry.name.encode() + content).digest()


def _trusted_bytes(entry: Path) -> bytes | None:
    try:
        status = entry.lstat()
        return entry.read_bytes() if stat.S_ISREG(status.st_mode) and not _exposure(status) else None
    except OSError:
        return None


def _read_note(entry: Path) -> bytes | None:
    """Return None if the entry is missing, damaged or open to other users."""
    data = _trusted_bytes(entry) or b""
    content, digest = data[:-_DIGEST_BYTES], data[-_DIGEST_BYTES:]
    if digest != _digest(entry, content):
        return None
    return content[-_LENGTH_BYTES - int.from_bytes(content[-_LENGTH_BYTES:], "little") : -_LENGTH_BYTES]


@contextlib.contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SimError(
            f"cannot write to the cache in {_configured_folder()}: {error.strerror}. Name another in ASCEND_SIM_CACHE"
        ) from None


def _entry(identity: str, suffix: str) -> Path:
    with _writing():
        return _safe_entry(hashlib.sha256(identity.encode(errors="surrogateescape")).hexdigest()[:32] + suffix)


@contextlib.contextmanager
def scratch_file(suffix: str) -> Iterator[Path]:
    """Yield a path in a private folder, which is then deleted."""
    with _writing(), tempfile.TemporaryDirectory(dir=_entry("", "").parent) as scratch:
        yield Path(scratch, f"output{suffix}")


def _replace(entry: Path, content: bytes) -> None:
    with _writing(), tempfile.TemporaryDirectory(dir=entry.parent) as scratch:
        made = Path(scratch, entry.name)
        made.write_bytes(content)
        made.chmod(0o700)
        made.replace(entry)


def find(identity: str, suffix: str) -> tuple[Path, Any] | None:
    note = _read_note(entry := _entry(identity, suffix))
    return None if note is None else (entry, json.loads(note))


def keep(identity: str, suffix: str, content: bytes, note: Any) -> Path:
    entry, encoded = _entry(identity, suffix), json.dumps(note).encode()
    content += encoded + len(encoded).to_bytes(_LENGTH_BYTES, "little")
    _replace(entry, content + _digest(entry, content))
    return entry


def is_whole(entry: Path) -> bool:
    """Whether a path that `keep` once returned may still be used."""
    with _writing():
        return _safe_entry(entry.name) == entry and _read_note(entry) is not None


def find_or_build(identity: str, build: Callable[[Path], Any], suffix: str = ".so") -> tuple[Path, Any]:
    """Return a library and its note. `build` writes the library, in a folder of its own, and returns the note."""
    if found := find(identity, suffix):
        return found
    with scratch_file(suffix) as made:
        note = json.loads(json.dumps(build(made)))
        return keep(identity, suffix, made.read_bytes(), note), note


def text_file(text: str, suffix: str) -> Path:
    """Return a file with this text, such as a generated header. The same text gives the same path."""
    entry, content = _entry(text, suffix), text.encode(errors="surrogateescape")
    if _trusted_bytes(entry) != content:
        _replace(entry, content)
    return entry


def text_folder(files: dict[str, str]) -> Path:
    """Return a folder with these texts, by their paths. Files with the same text are links to one."""
    folder, originals = _entry(repr(files), ".include"), {text: text_file(text, ".h") for text in set(files.values())}
    for name, text in files.items():
        if not os.path.exists(path := os.path.join(folder, name)):
            for parent in reversed(Path(name).parents):
                (folder / parent).mkdir(mode=0o700, exist_ok=True)
            with contextlib.suppress(FileExistsError):  # another process was first
                os.symlink(os.path.relpath(originals[text], os.path.dirname(path)), path)
    return folder
