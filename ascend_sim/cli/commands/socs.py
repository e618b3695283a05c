"""`ascend-sim socs`: list the chips, or export one."""

from __future__ import annotations

import argparse
import dataclasses
from collections.abc import Iterator
from typing import Any

from ascend_sim import chips
from ascend_sim.chips import files
from ascend_sim.cli.common import options
from ascend_sim.cli.common.report import Report
from ascend_sim.profiling.reporting import terminal
from ascend_sim.profiling.reporting.calibration_status import trust

_HEADING = ("Chip", "Family", "Cube", "Vector", "AICPU", "Clock", "UB", "L2", "DRAM", "DRAM")
_UNITS = ("", "", "cores", "cores", "cores", "MHz", "KiB", "MiB", "GiB", "GB/s")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Give any of these names to --soc, in any letter case."
    parser.add_argument("--export", metavar="SOC", type=options.soc, help="print this chip as a chip file, to change")


def _lines() -> Iterator[str]:
    rows = [
        (
            chip.name, chip.family.name, str(chip.cube_cores), str(chip.vector_cores), str(chip.aicpu_cores),
            f"{chip.mhz:g}", f"{chip.ub_bytes / 2**10:g}", f"{chip.l2_bytes / 2**20:g}",
            f"{chip.dram_bytes / 2**30:.3g}", f"{chip.dram_gbps:g}",
        )
        for chip in chips.all_chips()
    ]  # fmt: skip
    yield from terminal.table([_HEADING, _UNITS], rows, "<<>>>>>>>>")
    yield from ("", *terminal.paragraph(trust(None).statement, terminal.page_width()))
    yield from ("", "Assumed, and not published:")
    for chip in chips.all_chips():
        if chip.assumed:
            yield from terminal.paragraph(f"{chip.name}: {chip.assumed}", terminal.page_width(), "  ", "    ")
    for chip in chips.all_chips():
        if chip.caution:
            yield from ("", *terminal.paragraph(f"{chip.caution}.", terminal.page_width()))


def _data(chip: chips.Chip) -> dict[str, Any]:
    fields = {field.name: getattr(chip, field.name) for field in dataclasses.fields(chip)}
    return fields | {"family": chip.family.name, "calibration": chip.calibration and chip.calibration._asdict()}


def execute(args: argparse.Namespace) -> Report:
    if args.export:
        chip = chips.find(args.export)
        content = files.to_toml(chip)
        return Report(content.splitlines, lambda: {"socs": [_data(chip)], "chip_file": content})
    return Report(_lines, lambda: {"socs": [_data(chip) for chip in chips.all_chips()]})
