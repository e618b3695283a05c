"""Compares a result with a figure as a page prints it, and reads the manual's count of the figures that differ."""

import math
import re
from decimal import Decimal

from support import ROOT
from support.reference.formats import INTEGERS

PAGE = ROOT / "docs" / "vendor-values.md"


def expand(text):
    """Split at commas or spaces, and write out `value*times`, `first~last` and `first~last~step`."""
    figures = []
    for word in text.replace(",", " ").split():
        if "~" in word:
            first, last, *step = map(int, word.split("~"))
            by = step[0] if step else 1 if last >= first else -1
            figures += map(str, range(first, last + (1 if by > 0 else -1), by))
        else:
            figure, _, times = word.partition("*")
            figures += [figure] * int(times or 1)
    return figures


def agrees(value, figure, dtype):
    """A figure with a point holds to its last digit. Any other is exact, down to the sign of a zero."""
    if dtype in INTEGERS:
        return value == Decimal(figure)
    wanted = float(figure)
    if not (math.isfinite(wanted) and math.isfinite(value) and wanted):
        return repr(float(value)) == repr(wanted)
    half_digit = Decimal(5).scaleb(Decimal(figure).as_tuple().exponent - 1) if "." in figure else 0
    return value == wanted or abs(Decimal(value) - Decimal(figure)) <= half_digit


def documented_rows(heading):
    """The cells of each row of the table under a heading of the manual's page."""
    section = PAGE.read_text("utf-8").split(f"## {heading}\n")[1].split("\n## ")[0]
    return [[cell.strip(" `") for cell in row.split("|")] for row in re.findall(r"^\|(.*)\|$", section, re.M)[2:]]
