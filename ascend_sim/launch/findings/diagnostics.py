"""Turns the engine's findings into errors and warnings: the cause, the kernel's own lines, and the fix."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from ascend_sim.chips import Chip
from ascend_sim.engine._runner import VectorCore
from ascend_sim.errors import KernelError, KernelWarning, SourceLine
from ascend_sim.isa.core_layout import CoreLayout
from ascend_sim.launch import call_sites
from ascend_sim.launch.findings import cpp_names, messages
from ascend_sim.launch.findings.finding import Finding


class _Context(Protocol):
    chip: Chip
    block_dim: int
    layout: CoreLayout

    @property
    def argument_names(self) -> Sequence[str]: ...


def quote(site: int, label: str = "") -> str:
    routine = call_sites.routine_at(site)
    return quote_line(*call_sites.line_of(site), label) + (f"  (in the library's {routine})" if routine else "")


def quote_line(file: str, line: int, label: str = "") -> str:
    try:
        nearby = os.path.relpath(file)
    except (ValueError, OSError):
        nearby = file
    text = call_sites.source_line(file, line).strip()
    return f"  {label}{file if nearby.startswith('..') else nearby}:{line}  {text}".rstrip()


def _report(
    raw: dict[str, Any], context: _Context, core: VectorCore | None
) -> tuple[str, str, int, tuple[SourceLine, ...]]:
    finding = Finding(**raw, chip=context.chip, block_dim=context.block_dim, argument_names=context.argument_names,
                      layout=context.layout, buffers=core.local_buffers() if core else [])  # fmt: skip
    message = messages.explain(finding)
    places = [(message.earlier, finding.other_site, finding.other_caller), (message.here, finding.site, finding.caller)]
    places = [place for place in places if place[1] > 0]
    width = max((len(label) + 2 for label, _, _ in places if label), default=0)
    text = [f"{message.kind or finding.code} in {context.layout.name(finding.block)}: {message.cause}"]
    for label, site, caller in places:
        text.append(quote(site, label.ljust(width)))
        if caller > 0 and caller != site:
            text.append(quote(caller, " " * width + "called at "))
    fix = cpp_names.in_cpp(message.fix) if call_sites.is_cpp(finding.site) else message.fix
    text += message.details + ([f"Fix: {fix}"] if fix else [])
    block = context.layout.place(finding.block).block_idx
    return "\n".join(text), message.kind or finding.code, block, tuple(call_sites.line_of(p[1]) for p in places)


def error(raw: dict[str, Any], context: _Context, core: VectorCore | None = None) -> KernelError:
    return KernelError(*_report(raw, context, core))


def locate(unplaced: KernelError, layout: CoreLayout, index: int) -> None:
    """Add the block and the kernel's line to an error that was raised without them."""
    site = call_sites.innermost(unplaced.__traceback__)
    where = f"\n{quote(site)}" if site else ""
    unplaced.args = (f"{unplaced.kind} in {layout.name(index)}: {unplaced.args[0]}{where}",)
    unplaced.block, unplaced.lines = layout.place(index).block_idx, (call_sites.line_of(site),) if site else ()


def issue_warnings(found: Iterable[dict[str, Any]], context: _Context) -> None:
    """Issue each distinct warning once, however many blocks gave it."""
    distinct: dict[tuple[Any, ...], dict[str, Any]] = {}
    for raw in found:
        distinct.setdefault((raw["code"], raw["subject"], raw["site"], raw["other_site"]), raw)
    for raw in distinct.values():
        warnings.warn_explicit(KernelWarning(*_report(raw, context, None)), None, *call_sites.line_of(raw["site"]))
