"""Writes to stdout and stderr, which may be closed, full, or also used by the user's code."""

from __future__ import annotations

import contextlib
import ctypes
import io
import os
import sys
from collections.abc import Iterator
from typing import TextIO

from ascend_sim.errors import SimError


def prepare() -> None:
    if sys.stderr is None:
        sys.stderr = open(os.devnull, "w", errors="backslashreplace")  # noqa: SIM115 (it lasts as long as the process)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a node's name need not fit the terminal's encoding


def _write(stream: TextIO, content: str) -> None:
    try:
        stream.write(content)
        stream.flush()
    except OSError:
        # Python flushes again at exit, and would print its own error.
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        raise


def write_output(content: str) -> None:
    """Write to stdout. A closed pipe raises `BrokenPipeError`, which is not reported as an error."""
    if sys.stdout is None:
        raise SimError("cannot write to standard output: it is closed")
    try:
        _write(sys.stdout, content)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise SimError(f"cannot write to standard output: {error.strerror}") from None


def write_message(line: str) -> None:
    """Write to stderr. A failure is ignored, since there is nowhere to report it."""
    with contextlib.suppress(OSError):
        _write(sys.stderr, f"{line}\n")


def _flush_buffers() -> None:
    with contextlib.suppress(OSError):
        if sys.__stdout__ is not None:
            sys.__stdout__.flush()
    ctypes.CDLL(None).fflush(None)


@contextlib.contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """Redirect stdout to stderr, for native code and child processes too."""
    _flush_buffers()
    saved = os.dup(1)
    try:
        os.dup2(2, 1)
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        _flush_buffers()
        os.dup2(saved, 1)
        os.close(saved)
