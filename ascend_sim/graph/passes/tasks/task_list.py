"""The tasks that a graph has been turned into."""

from __future__ import annotations

import operator
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ascend_sim.graph.ir import Node
from ascend_sim.runtime._storage import Storage
from ascend_sim.runtime.launcher import Launcher
from ascend_sim.runtime.tensor import storage_of


class Chain(NamedTuple):
    """Consecutive tasks that run on one slice of the batch at a time."""

    span: range
    slices: int


@dataclass
class TaskList:
    launchers: list[Launcher]
    nodes: dict[Launcher, tuple[Node, ...]]
    """The compiled nodes whose work each launcher does. A TransData has no entry."""
    results: Container[Storage]
    """What is still needed after the last launcher."""
    weights: Container[Storage]
    call: Callable[..., Any] = operator.call
    """Calls a pure function, or recalls its result from an earlier run. Only its first argument may differ by run."""
    inputs: list[Storage] = field(default_factory=list)
    """The model's inputs, which lie where the user has put them."""
    aliases: dict[Storage, tuple[Storage, int]] = field(default_factory=dict)
    """Tensors that lie inside another, each with its byte offset there."""
    layouts: dict[Launcher, str] = field(default_factory=dict)
    """The launchers that work in a blocked layout, with its name."""
    converted: dict[Launcher | None, dict[Storage, Storage]] = field(default_factory=dict)
    """The results of TransData that a launcher reads in place of its own inputs. The model's outputs are under None."""
    padded_bytes: dict[Storage, int] = field(default_factory=dict)
    """The sizes of the tensors that are stored in a blocked layout."""
    retimed: dict[Launcher, Launcher] = field(default_factory=dict)
    """What is timed in the place of a launcher, whose layout changes its cost. The launcher may serve other runs."""
    batch: int = 1
    chains: list[Chain] = field(default_factory=list)

    def reads(self, launcher: Launcher) -> list[Storage]:
        """Where each of its inputs lies on a chip."""
        copies = self.converted.get(launcher, {})
        return [copies.get(storage, storage) for storage in map(storage_of, launcher.inputs)]

    def size_of(self, storage: Storage) -> int:
        return self.padded_bytes.get(storage, storage.size)
