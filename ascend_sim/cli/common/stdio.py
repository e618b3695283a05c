"""Standard output and standard error, which may be closed or full, and which a user's code shares with us."""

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
        # Python flushes once more as it exits, and would complain.
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        raise


def write_output(content: str) -> None:
    """A pipe that has lost its reader raises `BrokenPipeError`, since that is no fault."""
    if sys.stdout is None:
        raise SimError("cannot write to standard output: it is closed")
    try:
        _write(sys.stdout, content)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise SimError(f"cannot write to standard output: {error.strerror}") from None


def write_message(line: str) -> None:
    """If it cannot be written there is nowhere to say so, and the exit status must do."""
    with contextlib.suppress(OSError):
        _write(sys.stderr, f"{line}\n")


def _flush_buffers() -> None:
    with contextlib.suppress(OSError):
        if sys.__stdout__ is not None:
            sys.__stdout__.flush()
    ctypes.CDLL(None).fflush(None)


@contextlib.contextmanager
def output_diverted() -> Iterator[None]:
    """What Python, native code or a child process prints goes to standard error."""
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
