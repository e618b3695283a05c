"""Issues the findings of host code, at the line of the call that is being served."""

from __future__ import annotations

import warnings
from collections.abc import Collection

from ascend_sim.errors import KernelError, KernelWarning
from ascend_sim.launch import call_sites
from ascend_sim.launch._issuer import current_site
from ascend_sim.launch.findings import diagnostics

HOST_KINDS = ("stream-race", "copied-unwritten", "missing-setup", "wrong-memory", "invalid-call")
"""The kinds that only host code can be allowed. A kernel never gives them, or cannot go on after them."""

Earlier = tuple[str, int]
"""A label, and the site of an earlier call that the finding is about."""


def describe(kind: str, cause: str, fix: str = "", earlier: Earlier | None = None) -> KernelError:
    places = [earlier, ("here", current_site())] if earlier else [("", current_site())]
    width = max((len(label) + 2 for label, _ in places if label), default=0)
    text = [f"{kind}: {cause}", *(diagnostics.quote(site, label.ljust(width)) for label, site in places)]
    lines = tuple(call_sites.line_of(site) for _, site in places)
    return KernelError("\n".join(text + [f"Fix: {fix}"] * bool(fix)), kind, lines=lines)


class Reporter:
    """An error of an allowed kind becomes a warning. Each warning is given once for its lines."""

    def __init__(self, allow: Collection[str]) -> None:
        self._allow = allow
        self._given: set[tuple[str, int, Earlier | None]] = set()

    def error(self, kind: str, cause: str, fix: str, earlier: Earlier | None = None) -> None:
        if kind not in self._allow:
            raise describe(kind, cause, fix, earlier)
        self.warning(kind, cause, fix, earlier)

    def warning(self, kind: str, cause: str, fix: str, earlier: Earlier | None = None) -> None:
        if (key := (kind, current_site(), earlier)) not in self._given:
            self._given.add(key)
            found = describe(kind, cause, fix, earlier)
            warnings.warn_explicit(KernelWarning(str(found), kind, lines=found.lines), None, *found.lines[-1])
