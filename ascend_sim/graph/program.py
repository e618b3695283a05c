"""A model converted for one device and one set of options, shared by all its runs."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, NamedTuple

from ascend_sim.graph import fusions, parsers  # noqa: F401 (importing the parsers registers them)
from ascend_sim.graph.fusions import Fusion
from ascend_sim.graph.node import Graph, Model, Node
from ascend_sim.graph.precision import Precision
from ascend_sim.graph.values import Edges, Foreign, Value
from ascend_sim.ops.common.placement import NEWEST_OPSET, OLDEST_OPSET
from ascend_sim.profiling.profile import Profile
from ascend_sim.runtime.device import Device

if TYPE_CHECKING:
    from ascend_sim.graph.builder import GraphBuilder


class Step(NamedTuple):
    nodes: tuple[Node, ...]
    """One node, or the nodes of a possible fusion."""
    fusion: Fusion | None
    dead: list[str]
    """The values that nothing reads afterwards."""


def _steps(graph: Graph, found: list[Fusion]) -> list[Step]:
    """Order the steps. A fusion runs at its last node, which is safe since nothing outside reads the others."""
    by_last, members = {fusion.nodes[-1]: fusion for fusion in found}, {n for fusion in found for n in fusion.nodes}
    steps = [
        Step(by_last[node].nodes, by_last[node], []) if node in by_last else Step((node,), None, [])
        for node in graph.nodes
        if node in by_last or node not in members
    ]
    last = {name: step for step in steps for node in step.nodes for name in (*node.outputs, *node.reads)}
    for name in last.keys() - {port.description.name for port in graph.outputs}:
        last[name].dead.append(name)
    return steps


class CompiledGraph:
    def __init__(
        self, model: Model, device: Device, mode: str, keep_dtype: Iterable[str] | None, *, fuses: bool,
        allows_hf32: bool,
    ) -> None:  # fmt: skip
        self.model, self.device, self.fuses, self.allows_hf32 = model, device, fuses, allows_hf32
        self.precision = Precision(model.graph, device.chip, mode, keep_dtype)
        stored = (edge for graph in model.graph.with_bodies() for edge in graph.constants.values())
        self.invariants = {edge for edge in stored if isinstance(edge, Value | Foreign)}
        """The constants that are the same in every run, whatever the shapes."""
        self.folded: dict[Hashable, Edges] = {}
        """Cached results of nodes that read only invariants, and the weights that fusions have made."""
        self.steps_by_graph: dict[Graph, list[Step]] = {}

    def with_precision(self, mode: str, keep_dtype: Iterable[str], *, is_exact: bool = False) -> CompiledGraph:
        """A copy in another precision mode, sharing the weights. `is_exact` turns off fusions and HF32."""
        other = copy.copy(self)
        other.precision, other.steps_by_graph = Precision(self.model.graph, self.device.chip, mode, keep_dtype), {}
        other.fuses, other.allows_hf32 = self.fuses and not is_exact, self.allows_hf32 and not is_exact
        return other

    def for_dry_run_on(self, device: Device, keep_dtype: Iterable[str]) -> CompiledGraph:
        """A copy for `device`, sharing the folded constants. It cannot run: the weights are on another device."""
        other = copy.copy(self)
        other.device = device
        return other.with_precision(self.precision.name, keep_dtype)

    def steps(self, graph: Graph) -> list[Step]:
        if graph not in self.steps_by_graph:
            self.steps_by_graph[graph] = _steps(graph, fusions.find(graph, self.precision.kept) if self.fuses else [])
        return self.steps_by_graph[graph]

    @property
    def opset_note(self) -> str | None:
        """A note for the user, if the vendor's converter does not take the model's opset."""
        opset = self.model.opset
        if opset is None or OLDEST_OPSET <= opset <= NEWEST_OPSET:
            return None
        side = "beyond" if opset > NEWEST_OPSET else "too old for"
        return f"opset {opset} is {side} the vendor's converter, which takes opsets {OLDEST_OPSET} to {NEWEST_OPSET}"

    def profile(self, g: GraphBuilder) -> Profile:
        """The tasks and the memory of a finished pass."""
        profile = Profile(self.device.chip)
        profile.tasks, profile.weight_bytes = g.tasks, sum(storage.reserved_bytes for storage in g.weights)
        profile.peak_bytes = profile.weight_bytes + g.peak_activation_bytes
        profile.live_bytes = g.live_bytes
        profile.notes = [self.opset_note] if self.opset_note else []
        return profile
