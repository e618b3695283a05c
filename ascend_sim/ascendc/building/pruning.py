"""Leaves out the declarations of our headers that a program cannot reach, so that a call costs nothing until used."""

from __future__ import annotations

import collections
import re

from ascend_sim.ascendc.building import diagnostics, syntax

_LINKED = re.compile(r"\bused\b|\bextern\b|\b__wrap_")  # the linker or the standard library may refer to these
_INSERTED_LATER = ("lacks", "promoted")


def pruned(text: str) -> str:
    """A declaration stays if the program, or a declaration that stays, has its name anywhere."""
    ours = syntax.Code(text, diagnostics.header_spans(text))
    pending = [*_INSERTED_LATER]
    for piece in diagnostics.user_code(text):
        pending += set(syntax.WORD.findall(text, piece.start, piece.end))
    by_name: dict[str, list[syntax.Span]] = collections.defaultdict(list)
    unused = set()
    for each in ours.declarations():
        names = *each.names, *each.qualifiers
        if names and not _LINKED.search(ours.masked, each.start, each.body or each.end):
            unused.add((each.start, each.end))
            for name in names:
                by_name[name].append((each.start, each.end))
        else:
            pending += syntax.WORD.findall(ours.masked, each.start, each.end)
    while pending:
        for span in unused.intersection(by_name.pop(pending.pop(), ())):
            unused.remove(span)
            pending += set(syntax.WORD.findall(ours.masked, *span))
    return syntax.edited(text, (syntax.removal(text, *span) for span in unused))
