"""The errors and warnings that the simulator raises."""

from __future__ import annotations

import enum
import inspect
import warnings
from typing import NamedTuple


class Status(enum.IntEnum):
    """The aclnn and runtime status codes that errors carry."""

    NULL_ARGUMENT = 161001
    INVALID_ARGUMENT = 161002
    OUT_OF_MEMORY = 207001
    AICPU_EXCEPTION = 507018
    VECTOR_CORE_EXCEPTION = 507035
    INTERNAL = 561000
    NO_KERNEL = 561003
    OPERATOR_FAILED = 561103


class SimError(Exception):
    """Base of every error. `status` holds the aclnn code where there is one, else None."""

    def __init__(self, message: str, status: Status | None = None) -> None:
        super().__init__(message)
        self.status: int | None = None if status is None else int(status)


class SourceLine(NamedTuple):
    """A place in a kernel's source."""

    file: str
    line: int


class _Finding:
    kind: str  # such as "misaligned" or "read-after-write"
    block: int | None  # the index of the block at fault
    lines: tuple[SourceLine, ...]  # in the order they ran


class KernelError(SimError, _Finding):
    """A fault in a kernel. The message gives the cause, the kernel's own lines and the fix."""

    def __init__(
        self, message: str, kind: str = "invalid-call", block: int | None = None, lines: tuple[SourceLine, ...] = ()
    ) -> None:
        super().__init__(message, Status.VECTOR_CORE_EXCEPTION)
        self.kind, self.block, self.lines = kind, block, lines


class KernelWarning(UserWarning, _Finding):
    """Kernel code that the chip accepts, but that is probably a mistake."""

    def __init__(
        self, message: str, kind: str = "", block: int | None = None, lines: tuple[SourceLine, ...] = ()
    ) -> None:
        super().__init__(message)
        self.kind, self.block, self.lines = kind, block, lines


class OverflowWarning(UserWarning):
    """A run of a model has left the range of float16, so its outputs may be wrong."""


def warn_caller(warning: Warning) -> None:
    """Warn at the line that called into the simulator."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("ascend_sim."):
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)


def invalid_argument(message: str) -> SimError:
    """The error for a bad dtype, shape, rank or value."""
    return SimError(message, Status.INVALID_ARGUMENT)
