"""Formats tables and paragraphs as plain text, without truncating anything."""

from __future__ import annotations

import shutil
import textwrap
from collections.abc import Mapping, Sequence

GAP = "  "


def page_width() -> int:
    """The terminal's width, or 80 when the output is piped."""
    return max(shutil.get_terminal_size().columns, 40)


def printable(text: object) -> str:
    """Escape control characters, so that a user's text cannot drive the terminal."""
    if (given := str(text)).isprintable():
        return given
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in given)


def cells(text: str) -> int:
    """How many terminal cells the text takes."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len  # slow to import

    return cell_len(text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def size(count: int) -> str:
    """Format a byte count, as in 1.5 MiB."""
    power = min(max(count.bit_length() - 1, 0) // 10, 3)
    return f"{count / 1024**power:,.1f} {' KMG'[power]}iB" if power else counted(count, "byte")


def paragraph(text: str, width: int, first: str = "", rest: str | None = None) -> list[str]:
    """Wrap at spaces. `first` prefixes the first line, and `rest` (by default spaces) the others."""
    rest = " " * len(first) if rest is None else rest
    return textwrap.wrap(
        text, width, initial_indent=first, subsequent_indent=rest, break_long_words=False, break_on_hyphens=False
    )


def column_widths(rows: Sequence[Sequence[str]]) -> list[int]:
    return [max(map(cells, column)) for column in zip(*rows, strict=True)]


def span(widths: Sequence[int]) -> int:
    """The length of a line with these columns."""
    return sum(widths) + len(GAP) * (len(widths) - 1)


def line(row: Sequence[str], widths: Sequence[int], alignments: str) -> str:
    """One row of a table. `alignments` has a `<` or a `>` for each column."""
    padded = []
    for cell, width, alignment in zip(row, widths, alignments, strict=True):
        padding = " " * (width - cells(cell))
        padded.append(cell + padding if alignment == "<" else padding + cell)
    return GAP.join(padded).rstrip()


def table(headings: Sequence[Sequence[str]], rows: Sequence[Sequence[str]], alignments: str) -> list[str]:
    widths = column_widths([*headings, *rows])
    above, below = ([line(row, widths, alignments) for row in part] for part in (headings, rows))
    return [*above, "-" * min(span(widths), page_width()), *below]


def between(bounds: tuple[float, float]) -> str:
    """A range of times, to the three digits that it can claim."""
    rounded = (float(f"{bound:.3g}") for bound in bounds)
    return " to ".join(f"{bound:,.0f}" if bound >= 100 else f"{bound:g}" for bound in rounded)


def _time_unit(us: float) -> tuple[float, str]:
    return (1e6, "s") if us >= 1e6 else (1e3, "ms") if us >= 1e3 else (1.0, "us")


def duration(us: float) -> str:
    scale, unit = _time_unit(us)
    return f"{us / scale:,.{1 if us / scale >= 100 else 2}f} {unit}"


def duration_range(bounds: tuple[float, float], duration_us: float) -> str:
    """In the unit of `duration_us`, so that a time and its range can be read together."""
    scale, unit = _time_unit(duration_us)
    return f"{between((bounds[0] / scale, bounds[1] / scale))} {unit}"


def rate(per_second: float) -> str:
    """To the three digits that it can claim."""
    rounded = float(f"{per_second:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:g}"


def rate_range(count: int, bounds_us: tuple[float, float]) -> tuple[float, float]:
    return count * 1e6 / bounds_us[1], count * 1e6 / bounds_us[0]


def shapes(by_name: Mapping[str, Sequence[int]]) -> list[str]:
    """Spell inputs. Many with one shape, as in a decoder's cache, count together."""
    names: dict[tuple[int, ...], list[str]] = {}
    for name, shape in by_name.items():
        names.setdefault(tuple(shape), []).append(name)
    return [
        f"{', '.join(same) if len(same) <= 3 else f'{same[0]} and {len(same) - 1} more'} [{','.join(map(str, shape))}]"
        for shape, same in names.items()
    ]


def likely(duration_us: float, bounds: tuple[float, float]) -> str:
    return f"{duration_us:,.1f} us (likely {between(bounds)})"
