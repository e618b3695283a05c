"""One node of an imported graph."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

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
