"""Builds HTML and SVG elements. Any string that is not `Markup` is escaped."""

from __future__ import annotations

import html
import json
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from ascend_sim.profiling.reporting.terminal import counted, printable


class Markup(str):
    """Text that goes into the page as it is."""


Content: TypeAlias = "str | Iterable[Content] | None"


def joined(content: Content) -> Markup:
    if isinstance(content, str):
        return content if isinstance(content, Markup) else Markup(html.escape(printable(content)))
    return Markup("".join(map(joined, content or ())))


def tag(element: str, *content: Content, **attributes: str | float) -> Markup:
    """`element` is a name with any classes, as in `td.figure.quiet`. `_` in an attribute's name stands for `-`."""
    name, *classes = element.split(".")
    listed = "".join(
        f' {key.replace("_", "-")}="{html.escape(printable(round(value, 2) if isinstance(value, float) else value))}"'
        for key, value in ({"class": " ".join(classes)} | attributes).items()
        if value != ""
    )
    return Markup(f"<{name}{listed}>{joined(content)}</{name}>")


def json_script(data: object) -> Markup:
    """Embed JSON. `<` is escaped, so the data cannot close the element."""
    spelled = json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    return tag("script", Markup(spelled), type="application/json")


def section(title: str, lead: Content, *content: Content) -> Markup:
    return Markup(tag("section", tag("h2", title), tag("p.lead", lead) if lead else None, content) + "\n")


def table(headings: Sequence[str], rows: Iterable[Sequence[Content]], alignments: str) -> Markup:
    """`alignments` has a `<` or a `>` for each column."""

    def line(cell: str, row: Sequence[Content]) -> Markup:
        cells = zip(row, alignments, strict=True)
        return tag("tr", (tag(f"{cell}.figure" if side == ">" else cell, content) for content, side in cells))

    head, body = tag("thead", line("th", headings)), tag("tbody", (line("td", row) for row in rows))
    return tag("div.scroll", tag("table", head, body))


def folded(items: Sequence[Markup], shown: int, noun: str) -> Content:
    """Show the first items, and collapse the rest."""
    rest = items[shown:]
    return items[:shown], tag("details", tag("summary", counted(len(rest), f"more {noun}")), rest) if rest else None


def keyed(colour: str, label: Content) -> Markup:
    """A label after a swatch. A colour is a class of the style sheet."""
    return tag("span.key", tag(f"i.{colour}"), label)


def meter(fraction: float, colour: str, label: str) -> Markup:
    bar = tag("span.track", tag(f"i.{colour}", style=f"width:{min(fraction, 1):.1%}"))
    return tag("span.meter", bar, tag("span", label))
