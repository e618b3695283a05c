"""Reads the vendor profiler's `kernel_details.csv` and `op_summary_*.csv`, also after a spreadsheet has saved them."""

from __future__ import annotations

import csv
import io
import itertools
import math
import os
import re
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from ascend_sim.errors import SimError, invalid_argument
from ascend_sim.host import files
from ascend_sim.text import decode_text

L2State = Literal["cold", "warm"]

# Headings, without case, spaces, punctuation or units.
_COLUMNS = {
    "type": "op_type", "optype": "op_type", "name": "name", "opname": "name",
    "acceleratorcore": "core", "tasktype": "core", "duration": "duration", "taskduration": "duration",
    "inputshapes": "input_shapes", "inputdatatypes": "input_dtypes", "inputformats": "input_formats",
    "outputshapes": "output_shapes", "outputdatatypes": "output_dtypes", "outputformats": "output_formats",
    "attributes": "attributes", "l2state": "l2_state", "hf32eligible": "hf32", "opstate": "state",
}  # fmt: skip
_TENSOR_COLUMNS = ("input_shapes", "input_dtypes", "output_shapes", "output_dtypes")
_UNIT = re.compile(r"[(\[]\s*(\w+)\s*[)\]]")
_MICROSECONDS = {"ns": 1e-3, "us": 1.0, "\N{GREEK SMALL LETTER MU}s": 1.0, "ms": 1e3, "s": 1e6}
_DELIMITERS = ",;\t|"
_MAX_TITLE_ROWS = 50
_MISSING = ("", "N/A", "NA", "#N/A", "NAN", "NULL", "NONE", "-")
_ABSENT = ("UNDEFINED", "NULL")
_DTYPES = {"FLOAT": "float32", "DOUBLE": "float64", "BF16": "bfloat16", "HALF": "float16"}
_L2_STATES: dict[str, L2State] = {"cold": "cold", "warm": "warm"}
_NUMBER_WITH_MARK = {
    mark: re.compile(rf"\+?(\d*|[1-9]\d{{0,2}}([{other} ']\d{{3}})+)(\{mark}\d*)?(e[-+]?\d+)?", re.IGNORECASE)
    for mark, other in (".,", ",.")
}
_LENGTH = re.compile(r"0|[1-9]\d{0,17}")
_REFORMATTED = re.compile(r"0\d+|[\d ]+[./:-][\d./: -]+|[\d.]+e[-+]?\d+|#+", re.IGNORECASE)


class TensorDesc(NamedTuple):
    """A tensor as the kernel saw it. In a blocked format, the shape is split and padded."""

    dtype: str
    shape: tuple[int, ...]
    format: str = "ND"


class OperatorCall(NamedTuple):
    """The operator call that a row describes, without its measurements."""

    op_type: str
    core: str = ""
    inputs: tuple[TensorDesc, ...] = ()  # without omitted optional inputs
    outputs: tuple[TensorDesc, ...] = ()
    attributes: tuple[tuple[str, str], ...] = ()
    l2_state: L2State | None = None
    is_static: bool = False  # whether the kernel was compiled for these shapes
    parse_error: str | None = None  # why the tensors could not be parsed


class Row(NamedTuple):
    line: int
    name: str
    call: OperatorCall
    duration_us: float | None


_Record = tuple[int, list[str]]


def _unquoted(cell: str) -> str:
    """Strip quotes, and the apostrophe that stops a spreadsheet from reading a formula."""
    return cell.strip().removeprefix("'").strip('"').strip()


def _casefold(text: str) -> str:
    """Fold case, and replace full-width characters by plain ones."""
    return unicodedata.normalize("NFKC", text).casefold()


def _column(heading: str) -> str | None:
    return _COLUMNS.get(re.sub(r"[\W_]", "", _UNIT.sub("", _casefold(heading))))


def _records(text: str, delimiter: str) -> Iterator[_Record]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield reader.line_num, cells
    except csv.Error as error:
        raise invalid_argument(f"line {reader.line_num} is not CSV: {error}") from None


def _table(text: str) -> tuple[str, list[str], Iterator[_Record]]:
    """The delimiter, the headings, and the records below them."""
    lines = io.StringIO(text, newline="")
    for above, line in enumerate(itertools.islice(lines, _MAX_TITLE_ROWS)):
        for delimiter in _DELIMITERS:
            columns = set(map(_column, line.split(delimiter)))
            if "op_type" in columns and columns & {"duration", "input_shapes"}:
                records = _records("\n" * above + line + lines.read(), delimiter)
                return delimiter, next(records)[1], records
    raise invalid_argument(
        "it has no header with `Type` or `OP Type`, and `Input Shapes` or `Duration(us)`; "
        "the files with a row for each task are kernel_details.csv and op_summary_*.csv"
    )


def _readings(cell: str) -> dict[str, float]:
    """Parse a cell with each decimal mark that fits it."""
    cell = " ".join(_casefold(cell).split())
    return {
        mark: float(re.sub(rf"[^\deE+\{mark}-]", "", cell).replace(",", "."))
        for mark, pattern in _NUMBER_WITH_MARK.items()
        if pattern.fullmatch(cell) and re.match(r"\+?[.,]?\d", cell)
    }


def _durations(cells: Sequence[tuple[int, str]], delimiter: str) -> list[float | None]:
    """Parse durations. An ambiguous 1,234 takes the other cells' decimal mark, or one guessed from the delimiter."""
    readings = [_readings(cell) for _, cell in cells]
    marks = {mark for found in readings if len(found) == 1 for mark in found}
    durations: list[float | None] = []
    for (line, cell), found in zip(cells, readings, strict=True):
        likely = marks or {"," if "," in cell and delimiter != "," else "." if "." in cell else ""}
        values = set(found.values())
        values = values if len(values) < 2 else {found[mark] for mark in likely & found.keys()}
        if found and len(values) != 1:
            raise invalid_argument(
                f"line {line}: the duration {cell!r} could have decimals or thousands; save it without digit grouping"
            )
        if cell.upper() not in _MISSING and not (values and math.isfinite(*values)):
            raise invalid_argument(f"line {line}: the duration {cell!r} is not a number from 0")
        durations.append(values.pop() if values else None)
    return durations


def _shape(item: str, cell: str) -> tuple[int, ...]:
    lengths = [length.strip() for length in item.split(",")] if item else []
    if all(map(_LENGTH.fullmatch, lengths)):
        return tuple(map(int, lengths))
    if any(map(_REFORMATTED.fullmatch, lengths)):
        raise invalid_argument(f"a spreadsheet took the shapes {cell!r} for a number; import that column as text")
    if any(re.fullmatch(r"-\d+", length) for length in lengths):
        raise invalid_argument(f"the shapes {cell!r} leave a dimension open")
    raise invalid_argument(f"{cell!r} is not a list of shapes")


def _tensors(cells: dict[str, str], side: str) -> tuple[TensorDesc, ...]:
    shapes, types, formats = (cells.get(f"{side}_{part}", "N/A") for part in ("shapes", "dtypes", "formats"))
    if shapes and shapes.upper() in _MISSING:
        return ()
    if types.upper() in _MISSING:
        if shapes:
            raise invalid_argument(f"it has {side} shapes but no data types")
        return ()
    items, names, layouts = ([_unquoted(item) for item in cell.upper().split(";")] for cell in (shapes, types, formats))
    if len(items) < len(names) and all(name.removeprefix("DT_") in ("", *_ABSENT) for name in names[len(items) :]):
        names = names[: len(items)]  # some versions give no shape to the last optional inputs
    if side == "output" and re.search(r"(?<![^,;\s\"])-[12]\b", shapes):
        return ()  # their size depends on the data
    if len(items) != len(names):
        raise invalid_argument(f"its {side} shapes {shapes!r} do not match its data types {types!r}")
    found = []
    for item, name, layout in zip(items, names, itertools.chain(layouts, itertools.repeat("")), strict=False):
        name, layout = name.removeprefix("DT_"), layout.removeprefix("FORMAT_").partition(":")[0]
        if name and name not in _ABSENT and layout not in _ABSENT:
            found.append(TensorDesc(_DTYPES.get(name, name.lower()), _shape(item, shapes), layout or "ND"))
    return tuple(found)


def _call(cells: dict[str, str]) -> OperatorCall:
    pairs = re.findall(r"(\w+)\s*=\s*([^=]*?)[\s;,]*(?=\b\w+\s*=|$)", cells.get("attributes", ""))
    attributes = {key.lower(): value for key, value in pairs}
    if (eligible := cells.get("hf32", "").upper()) in ("YES", "NO"):
        attributes.setdefault("hf32", str(int(eligible == "YES")))
    call = OperatorCall(
        cells.get("op_type", ""), cells.get("core", "").upper(), attributes=tuple(attributes.items()),
        l2_state=_L2_STATES.get(cells.get("l2_state", "").lower()),
        is_static=cells.get("state", "").lower() == "static",
    )  # fmt: skip
    try:
        return call._replace(inputs=_tensors(cells, "input"), outputs=_tensors(cells, "output"))
    except SimError as error:
        return call._replace(parse_error=str(error))


def _require_whole(path: str, text: str, headings: list[str], records: list[_Record]) -> None:
    """Refuse a file that ends inside its last row, or warn if it may.

    A writer may leave out empty cells and the last line break, and a note may follow.
    """
    *others, (line, last) = records
    is_ended = text.rstrip(" \t\x1a").endswith(("\n", "\r"))
    is_note = len(last) == 1 and not any(cells[0].startswith(last[0]) for _, cells in others)
    lacks_tensors = any(_column(heading) in _TENSOR_COLUMNS for heading in headings[len(last) :])
    is_odd_one = lacks_tensors and all(len(cells) >= len(headings) for _, cells in others)
    is_short = len(last) < len(headings) and (not is_ended or is_odd_one)
    is_in_quotes = not is_ended and text.rpartition("\n")[2].count('"') % 2
    if (is_short or is_in_quotes) and not is_note:
        raise invalid_argument(
            f"it is cut short in line {line}, which has {len(last)} of {len(headings)} cells; "
            "complete that line, or delete it to read the rows above"
        )
    if not is_ended and (is_note or (len(last) == len(headings) and _column(headings[-1]))):
        warnings.warn(f"{path} may be cut short: line {line} does not end with a line break", stacklevel=1)


def _rows(path: str, text: str) -> list[Row]:
    delimiter, headings, below = _table(text)
    if records := list(below):
        _require_whole(path, text, headings, records)
    places = {column: at for at, heading in reversed(list(enumerate(headings))) if (column := _column(heading))}
    unit = _UNIT.search(_casefold(headings[places["duration"]])) if "duration" in places else None
    if unit and unit[1] not in _MICROSECONDS:
        raise invalid_argument(f"its durations are in {unit[1]!r}, and not in ns, us, ms or s")
    scale, lines, tasks = _MICROSECONDS[unit[1] if unit else "us"], [], []
    for line, record in records:
        if any(map(str.strip, record[len(headings) :])):
            raise invalid_argument(
                f"line {line} has {len(record)} cells under {len(headings)} headings; "
                f"a cell that holds {delimiter!r}, as shapes do, needs quotes"
            )
        cells = {column: _unquoted(record[at]) for column, at in places.items() if at < len(record)}
        is_note = sum(bool(cell.strip()) for cell in record) == 1 and "duration" not in cells
        if not is_note and cells.get("op_type") and _column(cells["op_type"]) != "op_type":
            lines.append(line)
            tasks.append(cells)
    if not tasks:
        raise invalid_argument("it has a header, but no row with an operator type")
    durations = _durations([(at, cells.get("duration", "")) for at, cells in zip(lines, tasks, strict=True)], delimiter)
    return [
        Row(line, cells.get("name", ""), _call(cells), duration and duration * scale)
        for line, cells, duration in zip(lines, tasks, durations, strict=True)
    ]


def read_rows(path: str | os.PathLike[str]) -> list[Row]:
    """Read the tasks in order. A row with malformed tensors is kept, with `parse_error` set."""
    data = files.read_bytes(path)
    try:
        if data.startswith(b"PK\x03\x04"):
            raise invalid_argument("it is a workbook or an archive; save the table as CSV")
        return _rows(os.fspath(path), decode_text(data, "replace"))  # only names can be other than ASCII
    except SimError as error:
        raise invalid_argument(f"cannot read {path}: {error}") from None
