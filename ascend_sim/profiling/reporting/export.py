"""Writes the files of a report."""

from __future__ import annotations

from pathlib import Path

from ascend_sim import chips
from ascend_sim.host import files
from ascend_sim.profiling.profile import Profile
from ascend_sim.profiling.reporting import chrome_trace, page, vendor_csv

_STAMP = "19700101000000"
"""The vendor's tools need a date in the name. A fixed date overwrites our last export, but never a real profile."""


def export(profile: Profile, folder: files.PathLike, title: str | None) -> list[Path]:
    chip, home = profile.chip or chips.find(profile.soc), files.make_folder(folder)
    contents = {
        home / "report.html": page.page(profile, chip, title),
        home / "trace.json": chrome_trace.trace(profile.tasks, chip),
        home / f"op_summary_{_STAMP}.csv": vendor_csv.op_summary(profile.tasks, chip),
        home / f"op_statistic_{_STAMP}.csv": vendor_csv.op_statistic(profile.tasks),
    }
    files.write_together(contents)
    return list(contents)
