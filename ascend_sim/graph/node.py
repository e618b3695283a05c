"""One node of an imported graph, and errors that name it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ascend_sim.errors import SimError, Status
from ascend_sim.graph.registry import Parser


@dataclass(frozen=True, eq=False)
class Node:
    name: str
    """The model's name for it, or its type and position."""
    op_type: str
    parser: Parser
    inputs: tuple[str, ...]
    """An empty name is an optional input that is left out."""
    outputs: tuple[str, ...]
    attributes: Mapping[str, Any]


class _NodeError(SimError):
    """An error that already says where it happened."""


@contextlib.contextmanager
def blaming(what: Callable[[], str]) -> Iterator[None]:
    """Start the message of any error inside with `what()`, unless an inner `blaming` has."""
    try:
        yield
    except _NodeError:
        raise
    except SimError as error:
        raise _NodeError(f"{what()}: {error}", None if error.status is None else Status(error.status)) from None
