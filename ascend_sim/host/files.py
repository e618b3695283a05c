"""Reads files only if they fit in memory, and writes them atomically."""

from __future__ import annotations

import contextlib
import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import IO, TypeAlias

from ascend_sim.errors import SimError, invalid_argument
from ascend_sim.host import memory

_PIPE_BYTES = 1 << 24  # read at a time

PathLike: TypeAlias = str | os.PathLike[str]
Refusal: TypeAlias = Callable[[str], SimError]  # makes the error for an unusable path

_PROTECTED: ContextVar[tuple[str, ...]] = ContextVar("spared", default=())


def read_bytes(path: PathLike, refusal: Refusal = invalid_argument, limit: int = sys.maxsize) -> bytes:
    """Read a whole file or pipe, if the host has room for the bytes and a parsed copy."""
    parts: list[bytes] = []
    try:
        with open(path, "rb") as stream:
            status = os.fstat(stream.fileno())
            if not (stat.S_ISREG(status.st_mode) or stat.S_ISFIFO(status.st_mode)):
                raise invalid_argument("it is not a regular file or a pipe")
            wanted = status.st_size + 1
            while not parts or parts[-1]:
                if (total := wanted + sum(map(len, parts))) > limit:
                    raise invalid_argument(f"a file of its kind has less than {limit:,} bytes")
                memory.require(2 * total, "it")
                parts.append(stream.read(wanted))
                wanted = _PIPE_BYTES if len(parts[-1]) == wanted else 1
    except (OSError, ValueError, SimError) as error:
        raise refusal(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    return b"".join(filter(None, parts))


@contextlib.contextmanager
def protecting(inputs: Iterable[str]) -> Iterator[None]:
    """Protect these files from being overwritten inside the block, under any name."""
    token = _PROTECTED.set(tuple(dict.fromkeys(inputs)))
    try:
        yield
    finally:
        _PROTECTED.reset(token)


def require_replaceable(path: PathLike, refusal: Refusal = invalid_argument) -> None:
    target = os.path.realpath(path)
    if not os.path.exists(target):
        return
    if not os.path.isfile(target):
        raise refusal(f"cannot write {path}: it is not a regular file")
    for protected in filter(os.path.exists, _PROTECTED.get()):
        if os.path.samefile(target, protected):
            raise refusal(f"cannot write {path}: the input {protected} would be lost")


@contextlib.contextmanager
def atomic_write(path: PathLike, refusal: Refusal = invalid_argument) -> Iterator[IO[bytes]]:
    """Open a temporary file that replaces `path` if the block succeeds. Permissions are kept."""
    require_replaceable(path, refusal)
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".ascend-sim-{os.urandom(6).hex()}.part")
    try:
        old_mode = target.stat().st_mode & 0o777 if target.exists() else None
        # The draft must not be open to more users than the old file.
        mode = 0o666 if old_mode is None else old_mode
        stream = open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode))  # noqa: SIM115
    except OSError as error:
        raise refusal(f"cannot write {path}: {error.strerror}") from None
    try:
        with stream:
            if old_mode is not None:
                with contextlib.suppress(OSError):  # some file systems have no permissions
                    draft.chmod(old_mode)  # the umask may have taken some away
            yield stream
        draft.replace(target)
    except OSError as error:
        raise SimError(f"cannot write {path}: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)


def make_folder(folder: PathLike, refusal: Refusal = invalid_argument) -> Path:
    """Create the folder and its parents if needed."""
    name = os.fspath(folder) if isinstance(folder, os.PathLike) else folder
    if not isinstance(name, str) or not name or "\0" in name:
        raise refusal(f"a report needs the path of a folder, not {folder!r}")
    try:
        os.makedirs(name, exist_ok=True)
    except OSError as error:
        cause = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise refusal(f"cannot write in {name}: {cause}") from None
    return Path(name)


def write_together(contents: Mapping[Path, str]) -> None:
    """Write several files, replacing none until all are written."""
    with contextlib.ExitStack() as drafts:
        for path, content in contents.items():
            stream = drafts.enter_context(atomic_write(path))
            stream.write(content.encode())
            stream.flush()
