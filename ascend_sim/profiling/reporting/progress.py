"""Shows a temporary progress bar on standard error, if that is a terminal."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator

from ascend_sim.profiling.reporting import terminal

ProgressCallback = Callable[[str, float | None], None]  # takes the current activity, and the fraction done if known


@contextlib.contextmanager
def progress(first: str) -> Iterator[ProgressCallback]:
    if not sys.stderr.isatty():
        yield lambda doing, share: None
        return
    from rich.console import Console  # slow to import
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = BarColumn(24), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        line = bar.add_task(first, total=None)

        def show(doing: str, share: float | None) -> None:
            total = None if share is None else 1
            bar.update(line, description=terminal.printable(doing), completed=share, total=total)

        yield show
