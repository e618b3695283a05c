"""The report that a model command prints by default: the answer, the findings by cause, and what to type next."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from typing import NamedTuple

from ascend_sim.cli.common.report import heading
from ascend_sim.profiling.reporting import terminal

MAX_LINES = 60
_MAX_SENTENCE_LINES, _MAX_COMMAND_LINES = 4, 10
_INDENT, _CUT = "  ", "..."


class Group(NamedTuple):
    """Findings with one cause. The most important item comes first."""

    title: str
    items: Sequence[str | Sequence[str]] = ()
    """Each is a line, or several lines that are shown all or none. They are indented, and never wrapped."""
    header: Sequence[str] = ()
    """Lines above the items, such as the headings of a table."""
    advice: str = ""
    """A sentence below the items."""
    limit: int = MAX_LINES
    """The most items to show, even if there is room for more."""


def add_all(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="print the full tables, and not only the short report")


def table(title: str, headings: Sequence[str], rows: Sequence[Sequence[str]], alignments: str) -> Group:
    """A group whose items are the rows of a table. Put names last, since a line that is too long loses its middle."""
    widths = terminal.column_widths([headings, *rows])
    header, *items = (terminal.line(row, widths, alignments) for row in (headings, *rows))
    return Group(title, items, [header])


def some_of(names: Sequence[str], count: int = 3) -> str:
    """The first few names, for use in a sentence."""
    return ", ".join(names[:count]) + f" and {len(names) - count:,} more" * (len(names) > count)


def _clipped(line: str, width: int) -> str:
    """Cut a long line near its end. The end stays, since it tells the names of nodes apart."""
    line = terminal.printable(line)
    if terminal.cells(line) <= width:
        return line
    head, tail = line[:width], line[-(width // 4) :]
    while terminal.cells(head + _CUT + tail) > width:
        head = head[:-1]
    return head + _CUT + tail


def _wrapped(sentence: str, width: int, indent: str = "") -> list[str]:
    lines = terminal.paragraph(terminal.printable(sentence), width, indent)
    last = _MAX_SENTENCE_LINES - 1
    if lines[last + 1 :]:
        lines[last:] = [indent + " ".join(map(str.strip, lines[last:]))]
    return [_clipped(line, width) for line in lines]


def bullet(*sentences: str, last: str = "") -> list[str]:
    """An item of a group, with each sentence wrapped. `last` is for names, and stays one line."""
    width = terminal.page_width() - len(_INDENT)
    first, *rest = (line for sentence in sentences for line in _wrapped(sentence, width, _INDENT))
    return [f"- {first.removeprefix(_INDENT)}", *rest, *[_INDENT + last] * bool(last)]


def _more(count: int, what: str = "") -> str:
    return f"and {count:,} more{what}; --all lists them"


def _group_lines(group: Group, count: int, width: int) -> list[str]:
    body = [*group.header] if count else []
    for item in group.items[:count]:
        body += [item] if isinstance(item, str) else item
    if left := len(group.items) - count:
        body.append(_more(left) if count else f"--all lists {'it' if left == 1 else f'all {left:,}'}")
    indented = [_clipped(_INDENT + line, width) for line in body]
    return ["", *_wrapped(group.title, width), *indented, *_wrapped(group.advice, width, _INDENT)]


def _fitted(groups: Sequence[Group], room: int, width: int) -> list[str]:
    """Show as many groups as fit with one item each. Then give each group another item in turn."""
    counts: list[int] = []

    def size(at: int, count: int) -> int:
        return len(_group_lines(groups[at], count, width))

    for at, group in enumerate(groups):
        spare = room - 2 * (at + 1 < len(groups))  # for the line that counts the other groups
        count = next((n for n in (min(1, len(group.items), group.limit), 0) if size(at, n) <= spare), None)
        if count is None:
            break
        counts.append(count)
        room -= size(at, count)
    left = len(groups) - len(counts)
    rest = ["", _more(left, " finding" + "s" * (left > 1))] if left else []
    room, growing = room - len(rest), list(range(len(counts)))
    while growing:
        at = growing.pop(0)
        has_more = counts[at] < min(len(groups[at].items), groups[at].limit)
        if has_more and (cost := size(at, counts[at] + 1) - size(at, counts[at])) <= room:
            counts[at], room = counts[at] + 1, room - cost
            growing.append(at)
    return [line for group, n in zip(groups, counts, strict=False) for line in _group_lines(group, n, width)] + rest


def render(
    answer: Sequence[str], groups: Sequence[Group] = (), notes: Sequence[str] = (),
    next_steps: Sequence[tuple[str, str]] = (),
) -> list[str]:  # fmt: skip
    """Lay out a report in at most `MAX_LINES` lines, none but a command wider than the terminal.

    `answer` and `notes` are sentences, which stand above and below the groups. `next_steps` pairs a purpose with a
    command. Every text is escaped here.
    """
    width, share = terminal.page_width(), MAX_LINES // 5
    top = [line for sentence in answer for line in _wrapped(sentence, width)][:share]
    bold = len(_wrapped(answer[0], width))
    top[:bold] = map(heading, top[:bold])
    below = [line for sentence in notes for line in _wrapped(sentence, width)]
    if len(below) > share:
        below[share - 1 :] = [_more(len(below) - share + 1, " lines")]
    bottom, folded = ["", *below] if below else [], 0
    for purpose, command in next_steps[:2]:
        bottom += ["", _clipped(f"{purpose}:", width), _INDENT + command]
        # A command stays on one line, to be copied, and the terminal folds it.
        folded += min((terminal.cells(bottom[-1]) - 1) // width, _MAX_COMMAND_LINES)
    return [*top, *_fitted(groups, MAX_LINES - len(top) - len(bottom) - folded, width), *bottom]
