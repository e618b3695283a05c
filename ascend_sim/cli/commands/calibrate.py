"""`ascend-sim calibrate`: fit the timing constants to profiles from a real chip, and write a chip file."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ascend_sim import chips
from ascend_sim.chips import Chip
from ascend_sim.chips import files as chip_files
from ascend_sim.cli.commands.replay import read_profile
from ascend_sim.cli.common import files, options
from ascend_sim.cli.common.report import Report, UsageError, notify
from ascend_sim.errors import SimError
from ascend_sim.host.files import require_replaceable
from ascend_sim.profiling.reading.profiler_csv import Row
from ascend_sim.profiling.reporting import terminal
from ascend_sim.profiling.reporting.calibration_status import trust
from ascend_sim.profiling.reporting.json_data import trust_data
from ascend_sim.profiling.reporting.terminal import counted, printable

if TYPE_CHECKING:
    from ascend_sim.analysis.calibrate import Fit

_STAGES = {"before": "Before", "after": "After, on the fitted rows", "held_out": "After, on shapes left out"}
_MAX_SOURCE_CHARS = 200


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="kernel_details.csv or op_summary_*.csv files")
    parser.add_argument(
        "--soc", "--soc_version", type=options.soc_list, required=True, metavar="SOC[,SOC...]",
        help="the chip that recorded them, or a chip file; or one of a family for each FILE, and the first is written",
    )  # fmt: skip
    parser.add_argument("-o", "--output", metavar="CHIPFILE", help="the file to write (default: SOC-calibrated.toml)")


def _rows_by_soc(args: argparse.Namespace) -> dict[str, dict[str, list[Row]]]:
    if len(args.soc) not in (1, len(args.files)):
        raise UsageError(f"--soc names {len(args.soc)} chips for {counted(len(args.files), 'file')}; give one for each")
    found: dict[str, dict[str, list[Row]]] = {}
    for path, soc in zip(args.files, args.soc * len(args.files), strict=False):
        found.setdefault(soc, {})[path] = read_profile(path)
    return found


def _fitted(rows_by_soc: dict[str, dict[str, list[Row]]]) -> Fit:
    from ascend_sim.analysis import calibrate, replay

    observations: list[calibrate.Observation] = []
    for soc, by_path in rows_by_soc.items():
        chip, rows = chips.find(soc), [row for own in by_path.values() for row in own]
        if chip.caution:
            notify("warning", chip.caution)
        if not replay.could_be_from(chip, [row.call for row in rows]):
            raise UsageError(f"these rows ran on separate vector cores, which {chip.name} lacks; name their own chip")
        if not (found := calibrate.observe(chip, rows)):
            raise UsageError(f"no row of {', '.join(by_path)} has both a duration and a model; `replay` says why")
        observations += found.values()
    try:
        fit = calibrate.calibrate(observations)
    except SimError as error:
        raise UsageError(str(error)) from None
    if not fit.constants:
        raise UsageError(f"the {counted(len(observations), 'distinct row')} pin no constant; give a longer profile")
    return fit


def _lines(data: dict[str, Any], closing: list[str]) -> Iterator[str]:
    constants = [
        (name, f"{each['before']:g}", f"{each['after']:g}" if each["is_pinned"] else "not pinned", each["basis"])
        for name, each in data["constants"].items()
    ]
    errors = [
        (label, f"{each['median_error']:.0%}", f"{each['p90_error']:.0%}")
        for stage, label in _STAGES.items()
        if (each := data["errors"][stage])
    ]
    yield from (*terminal.table([("Constant", "Before", "After", "Basis")], constants, "<>><"), "")
    yield from (*terminal.table([("Error of a row", "Median", "90th pct.")], errors, "<>>"), "")
    for sentence in closing:
        yield from terminal.paragraph(printable(sentence), terminal.page_width())


def _earlier(output: str, start: Chip) -> Chip | None:
    """The chip in the file that would be replaced, if it has the same hardware as `start`."""
    try:
        earlier = chip_files.read(output)
    except SimError:
        return None
    is_same = chips.figures_of(earlier) == chips.figures_of(start)
    return earlier if is_same and earlier.family.name == start.family.name else None


def _rejection(fit: Fit, output: str) -> str | None:
    """Why the fit should not be written."""
    from ascend_sim.analysis.calibrate import is_worse

    start, after = fit.observations[0].chip, fit.after if fit.held_out is None else fit.held_out
    if is_worse(after, fit.before) or is_worse(fit.of(start, after), fit.of(start, fit.before)):
        rows = "these rows" if fit.held_out is None else "shapes left out"
        return f"on {rows}, this fit is worse than {start.name} as it was; give a longer profile"
    if (earlier := _earlier(output, start)) and fit.is_worse_than(earlier):
        return f"on these rows, this fit is worse than {output}; calibrate from that file, or write another"
    return None


def execute(args: argparse.Namespace) -> Report:
    from ascend_sim.analysis.calibrate import fittable, percentiles

    rows_by_soc = _rows_by_soc(args)
    output = f"{chips.find(args.soc[0]).name}-calibrated.toml" if args.output is None else args.output
    require_replaceable(output, UsageError)
    if not Path(output).parent.is_dir():  # the fit takes minutes
        raise UsageError(f"cannot write {output}: its folder does not exist")
    fit = _fitted(rows_by_soc)
    start, names = fit.observations[0].chip, ", ".join(Path(path).name for path in rows_by_soc[args.soc[0]])
    chip = fit.chip(start, "".join(each if each.isprintable() else "?" for each in names[:_MAX_SOURCE_CHARS]))
    if rejection := _rejection(fit, output):
        notify("warning", rejection)
    if rejection and Path(output).exists():
        outcome = f"Kept {output} as it was."
    else:
        with files.replacing(output) as stream:
            stream.write(chip_files.to_toml(start if rejection else chip).encode())
        outcome = f"Wrote {output}{' with the constants as they were' * bool(rejection)}; give it to --soc."
    trusted = start if rejection else chip

    rows = sum(len(own) for by_path in rows_by_soc.values() for own in by_path.values())
    constants = {
        name: {
            "before": start.timing(name), "after": chip.timing(name), "basis": chip.family.timing[name].basis,
            "is_pinned": name in fit.constants,
        }
        for name in fittable()
    }  # fmt: skip
    errors = {
        stage: None if ratios is None else dict(zip(("median_error", "p90_error"), percentiles(ratios), strict=True))
        for stage, ratios in ((stage, getattr(fit, stage)) for stage in _STAGES)
    }
    data = {
        "soc": start.name, "output": output, "rows": rows, "fitted_rows": len(fit.observations),
        "constants": constants, "errors": errors, "fit_written": not rejection, **trust_data(trusted),
    }  # fmt: skip
    closing = [
        f"Of {counted(rows, 'row')}, the fit used {len(fit.observations):,}: those distinct, timed and modelled.",
        trust(trusted).statement, outcome,
    ]  # fmt: skip
    return Report(lambda: _lines(data, closing), lambda: data)
