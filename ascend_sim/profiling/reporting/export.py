"""Writes the files of a report."""

from __future__ import annotations

from pathlib import Path

from ascend_sim import chips
from ascend_sim.host import files
from ascend_sim.profiling.profile import Profile
from ascend_sim.profiling.reporting import chrome_trace, page, vendor_csv

_STAMP = "19700101000000"
"""The vendor's tools need a date in the name. A fixed date overwrites our last export, but never a real profile."""


def _details_path(summary_path: Path) -> Path:
    """A real profile has this name too, so it is replaced only if it is the twin of our last `op_summary`."""
    usual = summary_path.with_name("kernel_details.csv")
    if not usual.is_file():
        return usual
    last = files.read_bytes(summary_path).decode(errors="replace") if summary_path.is_file() else None
    if last and files.read_bytes(usual) == vendor_csv.kernel_details(last).encode():
        return usual
    return usual.with_stem(f"{usual.stem}_simulated")


def export(profile: Profile, folder: files.PathLike, title: str | None) -> list[Path]:
    chip, home = profile.chip or chips.find(profile.soc), files.make_folder(folder)
    summary, summary_path = vendor_csv.op_summary(profile.tasks, chip), home / f"op_summary_{_STAMP}.csv"
    contents = {
        home / "report.html": page.page(profile, chip, title),
        home / "trace.json": chrome_trace.trace(profile, chip),
        summary_path: summary,
        home / f"op_statistic_{_STAMP}.csv": vendor_csv.op_statistic(profile.tasks),
        _details_path(summary_path): vendor_csv.kernel_details(summary),
    }
    files.write_together(contents)
    return list(contents)
