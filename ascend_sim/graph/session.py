"""A loaded model on a simulated chip."""

from __future__ import annotations

import copy
import threading
from collections.abc import Iterable, Mapping
from typing import Any

from ascend_sim.chips import Chip
from ascend_sim.errors import invalid_argument
from ascend_sim.graph import parsers, protos  # noqa: F401 (importing the parsers registers them)
from ascend_sim.graph.builder import GraphBuilder
from ascend_sim.graph.feeds import fed_edges
from ascend_sim.graph.importer import import_graph
from ascend_sim.graph.node import Node
from ascend_sim.graph.precision import Precision
from ascend_sim.graph.protos import ModelSource, NodeArg
from ascend_sim.graph.values import Value
from ascend_sim.graph.walk import run_graph
from ascend_sim.profiling.profile import Profile
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.tensor import Tensor


class InferenceSession:
    """Runs an ONNX model, given as a path, bytes or a `ModelProto`, as onnxruntime's class of this name does.

    In `fp16`, the converter's default, float32 is computed in float16, except by the nodes that `keep_dtype` names.
    `origin` keeps the model's types. `fusion` allows nodes to be fused; no supported operator has a fusion.
    """

    def __init__(
        self, model: ModelSource, soc: str | Chip, *, precision_mode: str = "fp16", keep_dtype: Iterable[str] = (),
        fusion: bool = True, threads: int | None = None,
    ) -> None:  # fmt: skip
        self.device = Device(soc, threads=threads)
        self.last_profile: Profile | None = None
        """The tasks of the last run that succeeded."""
        self._graph = import_graph(protos.read_model(model))
        self._precision = Precision(self._graph, self.device.chip, precision_mode, keep_dtype)
        self._constants = {
            name: Value.on_host(array, is_constant=True) for name, array in self._graph.constants.items()
        }
        self._memo: dict[Node, Value] = {}
        self._state: dict[Node, Tensor] = {}
        self._lock = threading.Lock()

    def get_inputs(self) -> list[NodeArg]:
        """The inputs that a run must be fed. One with an initializer is a constant, and is not among them."""
        return [copy.deepcopy(port.description) for port in self._graph.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [copy.deepcopy(port.description) for port in self._graph.outputs]

    def run(
        self, output_names: Iterable[str] | None, input_feed: Mapping[str, Any], run_options: object = None
    ) -> list[Any]:
        """The named outputs, or all for None: an array for a tensor, and a list of arrays for a sequence.

        The whole graph always runs, and `run_options` is ignored. A run that fails leaves the state as it was.
        """
        outputs = [port.description.name for port in self._graph.outputs]
        if isinstance(output_names, str | Mapping) or not isinstance(output_names, Iterable | None):
            raise invalid_argument("the first argument of run is a list of output names, or None for all")
        wanted = list(output_names or outputs)
        if unknown := [name for name in wanted if name not in outputs]:
            raise invalid_argument(f"{unknown[0]!r} is not an output; the outputs are {', '.join(map(repr, outputs))}")
        with self._lock, self.device.profile() as profile:
            builder = GraphBuilder(self.device, self._precision, dict(self._state), self._memo)
            given = self._constants | fed_edges(self.device, self._graph.inputs, input_feed)
            results = run_graph(builder, self._graph, given)
            self._state, self.last_profile = builder.state, profile
        return [results[name] for name in wanted]

    def reset_state(self) -> None:
        """Forget what FillWindowCache nodes hold, as if no run had happened."""
        with self._lock:
            self._state = {}
