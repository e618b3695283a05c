"""`ascend-sim replay`: predict each row of a profiler file, and compare with its measured time."""

from __future__ import annotations

import argparse
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from ascend_sim import chips
from ascend_sim.cli.common import options
from ascend_sim.cli.common.report import Report, UsageError, heading, notify
from ascend_sim.errors import SimError
from ascend_sim.profiling.reading.profiler_csv import Row, read_rows
from ascend_sim.profiling.reporting import terminal
from ascend_sim.profiling.reporting.calibration_status import trust
from ascend_sim.profiling.reporting.json_data import plain, trust_data
from ascend_sim.profiling.reporting.terminal import counted, printable
from ascend_sim.profiling.time_range import Part, range_us
from ascend_sim.runtime.device import Device

if TYPE_CHECKING:
    from ascend_sim.analysis.replay import RowResult, Summary

_WORST_ROWS, _MAX_REASONS = 10, 10
_MAX_TYPE_CHARS = 28


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="a kernel_details.csv or an op_summary_*.csv")
    options.add_device(parser)
    parser.add_argument(
        "--recorded-on", metavar="SOC", type=options.soc,
        help="the chip that the file comes from, if it is not --soc; for another family, --soc's table places each row",
    )  # fmt: skip


def _percent(fraction: float | None, sign: str = "") -> str:
    return "" if fraction is None else f"{fraction:{sign},.0%}"


def _short(op_type: str) -> str:
    name = printable(op_type)
    return name if len(name) <= _MAX_TYPE_CHARS else f"{name[: _MAX_TYPE_CHARS - 3]}..."


def _by_type(summaries: dict[str, Summary], gap: str) -> list[str]:
    rows = [
        (
            _short(op_type), f"{each.rows:,}", f"{each.all_measured_us:,.1f}" if each.all_measured_us else "",
            f"{each.all_predicted_us:,.1f}" if each.predicted_rows else "none", _percent(each.median_error),
            _percent(each.p90_error),
        )
        for op_type, each in summaries.items()
    ]  # fmt: skip
    headings = [("", "", "Measured", "Predicted", "Median", "90th"), ("Type", "Rows", "us", "us", gap, "pct.")]
    return terminal.table(headings, rows, "<>>>>>")


def _worst(results: list[RowResult], gap: str) -> Iterator[str]:
    distinct: dict[object, RowResult] = {}
    for each in sorted((each for each in results if each.error), key=lambda each: -abs(each.error or 0)):
        distinct.setdefault(each.row.call, each)
    rows = [
        (
            str(each.row.line), _short(each.row.call.op_type), f"{each.row.duration_us:,.2f}",
            f"{each.prediction.predicted_us:,.2f}", _percent(each.error, "+"),
            "".join(f"{printable(x.dtype)}[{','.join(map(str, x.shape))}]" for x in each.row.call.inputs[:1]),
        )
        for each in list(distinct.values())[:_WORST_ROWS]
    ]  # fmt: skip
    if rows:
        yield from ("", heading(f"Largest {gap}s"))
        headings = "Line", "Type", "Measured", "Predicted", gap.title(), "First input"
        yield from terminal.table([headings], rows, "><>>><")


def _cause_lines(title: str, given: Iterable[str | None]) -> Iterator[str]:
    if causes := Counter(filter(None, given)):
        yield from ("", heading(title))
    for cause, count in causes.most_common(_MAX_REASONS):
        yield from terminal.paragraph(f"{counted(count, 'row')}: {printable(cause)}", terminal.page_width(), "  - ")
    if len(causes) > _MAX_REASONS:
        yield f"  and {len(causes) - _MAX_REASONS:,} more causes, which --json lists"


def _range_us(results: Iterable[RowResult], chip: chips.Chip) -> tuple[float, float]:
    predictions = ((each.row.call, each.prediction) for each in results)
    return range_us((Part(call, p.predicted_us or 0, p.fidelity == "reference") for call, p in predictions), chip)


def _closing(chip: chips.Chip, results: list[RowResult], total: Summary, gap: str) -> Iterator[str]:
    share = f", {total.measured_us / total.all_measured_us:.0%} of the measured time" if total.all_measured_us else ""
    yield f"{total.predicted_rows:,} of {counted(total.rows, 'row')} predicted on {chip.name}{share}."
    if total.compared_rows:
        likely = terminal.between(_range_us((each for each in results if each.error is not None), chip))
        yield f"In total {total.predicted_us:,.1f} us predicted, against {total.measured_us:,.1f} us measured."
        yield f"The prediction's likely range is {likely} us."
        median, p90 = _percent(total.median_error), _percent(total.p90_error)
        yield f"{gap.title()} of a row: median {median}, 90th percentile {p90}."
    elif total.predicted_rows:
        yield f"In total {total.all_predicted_us:,.1f} us predicted, with no measured time to compare."
        yield f"The prediction's likely range is {terminal.between(_range_us(results, chip))} us."


def _row_data(result: RowResult, operator_class: str | None) -> dict[str, Any]:
    row = result.row
    return {
        "line": row.line, "name": row.name, "op_type": row.call.op_type, "class": operator_class,
        "measured_us": row.duration_us, **result.prediction._asdict(), "error": result.error,
    }  # fmt: skip


def read_profile(path: str) -> list[Row]:
    try:
        rows = read_rows(path)
    except SimError as error:
        raise UsageError(str(error)) from None
    if flawed := [row for row in rows if row.call.parse_error]:
        notify(
            "warning",
            f"{counted(len(flawed), 'row')} cannot be read; line {flawed[0].line}: {flawed[0].call.parse_error}",
        )
    return rows


def execute(args: argparse.Namespace) -> Report:
    from ascend_sim.analysis import replay

    rows, device = read_profile(args.file), Device(args.soc, threads=args.threads)
    origin = chips.find(args.recorded_on) if args.recorded_on else None
    results = replay.replay(device, rows, recorded_on=origin)
    is_own = origin.name == device.soc if origin else replay.could_be_from(device.chip, [row.call for row in rows])
    gap = "error" if is_own else "change"  # another chip's times say nothing of the model's accuracy
    total, by_type = replay.summarise(results), replay.grouped(results, lambda each: each.row.call.op_type)

    def lines() -> Iterator[str]:
        yield from _by_type(by_type, gap)
        yield from _worst(results, gap)
        yield from _cause_lines("Not predicted", (each.prediction.reason for each in results))
        yield from _cause_lines("Notes on the predictions", (each.prediction.note for each in results))
        yield ""
        for sentence in (*_closing(device.chip, results, total, gap), trust(device.chip).statement):
            yield from terminal.paragraph(sentence, terminal.page_width())

    def data() -> dict[str, Any]:
        classes = {op_type: replay.operator_class(op_type) for op_type in by_type}
        summary = total._asdict() | {"by_type": {op_type: each._asdict() for op_type, each in by_type.items()}}
        summary["all_predicted_range_us"] = _range_us(results, device.chip)
        listed = [_row_data(each, classes[each.row.call.op_type]) for each in results]
        return {"soc": device.soc, "rows": plain(listed), "summary": plain(summary), **trust_data(device.chip)}

    return Report(lines, data)
