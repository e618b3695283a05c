"""`ascend-sim estimate`: a model's latency, throughput and memory on several chips, without running it."""

from __future__ import annotations

import argparse
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ascend_sim.cli.commands.estimate import generating, short, tables
from ascend_sim.cli.common import models, options, short_report, stepping
from ascend_sim.cli.common.report import Report
from ascend_sim.profiling.profile import attach_gains, with_tasks
from ascend_sim.profiling.reporting.json_data import plain
from ascend_sim.profiling.reporting.progress import progress
from ascend_sim.profiling.reporting.terminal import printable

if TYPE_CHECKING:
    from ascend_sim.analysis.estimate import Estimate
    from ascend_sim.profiling.gains import Gain

_MAX_SIZE = 1 << 20


def _sizes(given: str) -> list[int]:
    return list(dict.fromkeys(options.int_in_range(1, _MAX_SIZE)(each.strip()) for each in given.split(",")))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    models.add_model(parser)
    options.add_chips(parser)
    parser.add_argument("--batch-size", type=_sizes, default=[], metavar="N[,N...]", help="batch sizes to compare")
    parser.add_argument(
        "--batch-axis", type=options.int_in_range(0), metavar="AXIS",
        help="the axis of the first input that counts samples (default: found from the model)",
    )  # fmt: skip
    parser.add_argument(
        "--prompt-length", type=options.int_in_range(1, _MAX_SIZE), metavar="N",
        help="for a decoder, the tokens of the prompt (default: 128)",
    )  # fmt: skip
    parser.add_argument(
        "--new-tokens", type=options.int_in_range(1, _MAX_SIZE), metavar="N",
        help="for a decoder, the tokens to generate (default: 128)",
    )  # fmt: skip
    stepping.add_feed_back(parser)
    parser.add_argument(
        "--top", type=options.int_in_range(0), default=10, metavar="N",
        help="how many of the slowest tasks to list, at most (default: 10); --json has them all",
    )  # fmt: skip
    short_report.add_all(parser)
    options.add_report(parser)


def _folders(home: str, found: Sequence[Estimate]) -> list[Path]:
    """Each estimate's folder is named by what tells it from the others."""
    if len(found) == 1:
        return [Path(home)]
    parts = ((each.profile.soc, f"gear{each.gear}" * bool(each.gear), *each.variant.split(", ")) for each in found)
    return [Path(home, soc, *(part.replace(" ", "") for part in rest)) for soc, *rest in parts]


def execute(args: argparse.Namespace) -> Report:
    from ascend_sim.analysis.estimating import trials  # onnx is slow to import
    from ascend_sim.cli.commands.estimate import planning

    with progress("loading") as show, models.as_usage_errors():
        plan = planning.plan(args)
        options.prepare_report(args.report)
        timed, generations = planning.carry_out(plan, show)
    found, path, mode = [each for _, each in timed], models.path_of(args), plan.cases[0].compiler.precision.name
    leader = generating.leader(generations) if generations else short.leader(found)
    lead = found.index(generations[leader].middle) if generations else leader
    is_one_batch = len({each.profile.batch_size for each in found}) == 1

    @functools.cache
    def gains(at: int) -> list[Gain]:
        case, each = timed[at]
        return trials.best(case, each, path, tries_batch=is_one_batch)

    pages = []
    for at, folder in enumerate(_folders(args.report, found) if args.report is not None else ()):
        shown = with_tasks(found[at].profile, found[at].profile.tasks)
        attach_gains(shown, gains(at))
        shown.notes = [f"it will not convert: {cause}" for cause in found[at].refusals]
        shown.notes += [note for note in found[at].profile.notes if note not in found[at].refusals]
        title = ", ".join(filter(None, (Path(path).name, found[at].variant, f"in {mode}")))
        pages.append(shown.export(folder, title=title)[0])

    def full_lines() -> list[str]:
        speeds = generating.full_lines(generations) if generations else []
        listed = tables.lines(f"{printable(path)}, in {mode}", found, plan.gears, args.top)
        changes = short.full_gain_lines(gains(lead), found[lead])
        return [*speeds, *listed, *changes, *(f"Wrote a report: {printable(page)}" for page in pages)]

    def short_lines() -> list[str]:
        parts = generating.parts(generations, leader) if generations else short.parts(found, lead, plan)
        return short.lines(parts, found, lead, gains(lead), pages, f"{path}, in {mode}", args)

    def data() -> dict[str, Any]:
        return {
            "model": path, "precision_mode": mode, "estimates": list(map(tables.data, found)), "best": lead,
            "gains": [plain(gain._asdict()) for gain in gains(lead)],
            "generations": [generating.data(each, found) for each in generations],
        }  # fmt: skip

    return Report(full_lines if args.all else short_lines, data)
