"""Runs the Python files of `--operators`, which may print, raise anything, or call `sys.exit`."""

from __future__ import annotations

import contextlib
import runpy
import traceback
from collections.abc import Iterator, Sequence

from ascend_sim.cli.common import files, stdio
from ascend_sim.cli.common.report import UsageError
from ascend_sim.errors import SimError


def _failure(error: BaseException, paths: Sequence[str]) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    where = next((f" at {frame.filename}:{frame.lineno}" for frame in reversed(frames) if frame.filename in paths), "")
    if isinstance(error, SystemExit):
        return f"sys.exit({'' if error.code is None else repr(error.code)}) was called{where}"
    return f"{type(error).__name__}{where}: {error}".removesuffix(": ")


def register(path: str) -> None:
    files.require_file(path)
    try:
        runpy.run_path(path)
    except (Exception, SystemExit) as error:
        raise UsageError(f"{path} failed: {_failure(error, [path])}") from None


@contextlib.contextmanager
def guarded(paths: Sequence[str], *, is_json: bool) -> Iterator[None]:
    """Report exceptions from the user's operators as `SimError`. With no `paths` they are our bugs, and propagate."""
    with stdio.stdout_to_stderr() if paths and is_json else contextlib.nullcontext():
        try:
            yield
        except (Exception, SystemExit) as error:
            if not paths or isinstance(error, SimError | MemoryError):
                raise
            stdio.write_output("")  # a `print` may be what failed
            raise SimError(f"the run with --operators failed: {_failure(error, paths)}") from None
