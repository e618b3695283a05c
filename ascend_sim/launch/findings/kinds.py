"""The kinds of finding that a launch can allow, which makes them warnings."""

from __future__ import annotations

from collections.abc import Iterable

from ascend_sim.errors import invalid_argument

# The engine's codes for each error after which a chip goes on, and so can the simulator.
_ERRORS = {
    "read-after-write": ("read-after-write",),
    "write-after-read": ("write-after-read",),
    "write-after-write": ("write-after-write",),
    "overlap": ("overlap", "written-twice", "source-overwritten"),
    "cross-block": ("cross-block", "shared-cache-line"),
    "stale-cache": ("stale-cache",),
    "uninitialised": (
        "uninitialised", "uninitialised-scalar", "invalid-index", "atomic-on-uninitialised", "register-unset",
    ),
    "out-of-bounds": ("out-of-bounds", "index-out-of-bounds"),
    "use-after-free": ("use-after-free",),
    "double-free": ("double-free",),
    "flag-set-twice": ("flag-set-twice",),
    "flag-left-set": ("flag-left-set",),
    "mutex-misuse": ("mutex-not-held", "mutex-left-locked"),
    "wrong-core": ("wrong-core",),
    "shared-static": (),  # found by ascendc/host_memory
}  # fmt: skip
_WARNINGS = (
    "compiler-limit", "copy-rounded-down", "empty-call", "empty-copy", "filler-reduced", "flag-shared", "leak",
    "library-scratch", "mode-ignored", "overwritten-unread", "padding", "register-left-set", "scatter-collision",
    "bias", "cube-layout", "quantisation", "small-mmad", "static-overrun", "output-unwritten", "unit-flag",
    "library-in-place",
)  # fmt: skip
_FINAL = (
    "deadlock", "host-memory", "invalid-call", "misaligned", "out-of-range", "queue-misuse", "ub-overflow",
    "unsupported", "wrong-memory",
)  # fmt: skip


def checked_kinds(allow: str | Iterable[str] | None) -> tuple[str, ...]:
    """Return the kinds that a user named, or raise if one cannot be allowed."""
    if allow is None:
        return ()
    kinds = tuple(allow) if isinstance(allow, Iterable) and not isinstance(allow, str) else (allow,)
    for kind in kinds:
        if not isinstance(kind, str) or (kind not in _ERRORS and kind not in _WARNINGS):
            why = "a kernel cannot go on after it" if kind in _FINAL else "a kernel has no such kind of finding"
            raise invalid_argument(f"{kind!r} cannot be allowed: {why}. These can: {', '.join(_ERRORS)}")
    return kinds


def codes_of(kinds: Iterable[str]) -> list[str]:
    return [code for kind in kinds for code in _ERRORS.get(kind, (kind,))]
