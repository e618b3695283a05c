"""Refuses sizes that exceed the host's memory. Linux would grant them, and kill the process when they are touched."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar, TypeVarTuple

from ascend_sim.errors import SimError, Status

_T = TypeVar("_T")
_Args = TypeVarTuple("_Args")

ROOT = Path("/")
MARGIN = 128 << 20
"""Bytes that are always left free. This much may be granted between two checks of the host."""

# For cgroup v2, then v1: the mount point, the limit's file, and the statistic for unreclaimable memory.
_CGROUPS = {
    b"": ("sys/fs/cgroup", "memory.max", b"anon"),
    b"memory": ("sys/fs/cgroup/memory", "memory.limit_in_bytes", b"total_rss"),
}
_unchecked_bytes = 0


def _words(path: Path) -> list[bytes]:
    try:
        return path.read_bytes().split()
    except OSError:
        return []


def _field(words: list[bytes], key: bytes) -> int:
    return int(words[words.index(key) + 1]) if key in words else 0


def _available() -> int:
    """The free bytes, by the kernel's estimate and the limits of this process's cgroups."""
    meminfo = _words(ROOT / "proc/meminfo")
    if b"MemAvailable:" not in meminfo:
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    free = 1024 * (_field(meminfo, b"MemAvailable:") + _field(meminfo, b"SwapFree:"))
    for line in _words(ROOT / "proc/self/cgroup"):
        controller, _, group = line.partition(b":")[2].partition(b":")
        if controller in _CGROUPS:
            mount, limit_file, used = _CGROUPS[controller]
            own = Path(os.fsdecode(group.strip(b"/")))
            for folder in (ROOT / mount / each for each in (own, *own.parents)):
                if (limit := _words(folder / limit_file)) and limit[0].isdigit():
                    free = min(free, int(limit[0]) - _field(_words(folder / "memory.stat"), used))
    return free


def out_of_memory(what: str, cause: object) -> SimError:
    return SimError(f"the host has too little memory for {what}: {cause}".rstrip(": "), Status.OUT_OF_MEMORY)


def require(size: int, what: str) -> None:
    """Raise unless the host has `size` free bytes. Call this before touching them."""
    global _unchecked_bytes
    _unchecked_bytes += max(size, 0)
    if _unchecked_bytes >= MARGIN:
        _unchecked_bytes = 0
        if size > (free := max(0, _available() - MARGIN)):
            raise out_of_memory(what, f"{size:,} bytes are wanted, but {free:,} are free")


def call_checking_memory(what: str, function: Callable[[*_Args], _T], *args: *_Args) -> _T:
    """Call `function`, and turn a MemoryError into a SimError."""
    try:
        return function(*args)
    except MemoryError as error:
        raise out_of_memory(what, error) from None
