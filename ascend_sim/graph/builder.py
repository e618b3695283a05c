"""One run of a graph. Parsers append operators to an executor, which is launched when the host needs a value."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import TypedDict

from ascend_sim import ops
from ascend_sim.dtypes import Array, DType
from ascend_sim.errors import SimError, Status, invalid_argument
from ascend_sim.graph.importer import Graph
from ascend_sim.graph.node import Node
from ascend_sim.graph.precision import Precision, narrowed_weight
from ascend_sim.graph.values import Edge, Value
from ascend_sim.ops.sequences import TensorSequence
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.executor import Executor
from ascend_sim.runtime.tensor import Tensor


class Launch(TypedDict):
    executor: Executor
    name: str


class _NodeError(SimError):
    """An error that already says where it happened."""


@contextlib.contextmanager
def _blaming(what: Callable[[], str]) -> Iterator[None]:
    try:
        yield
    except _NodeError:
        raise
    except SimError as error:
        raise _NodeError(f"{what()}: {error}", None if error.status is None else Status(error.status)) from None


def _check_kinds(node: Node, inputs: list[Edge | None]) -> None:
    parameters = [p for p in node.parser.signature.parameters.values() if p.kind is not p.KEYWORD_ONLY][1:]
    for index, edge in enumerate(inputs):
        wanted = parameters[min(index, len(parameters) - 1)].annotation.removesuffix(" | None")
        if edge is not None and wanted not in ("Edge", type(edge).__name__):
            found, other = ("tensor", "sequence") if isinstance(edge, Value) else ("sequence", "tensor")
            raise invalid_argument(f"its input {node.inputs[index]!r} is a {found}, but must be a {other}")


class GraphBuilder:
    """`state` is what nodes remember between runs, and `memo` the constants that they made in earlier ones."""

    node: Node

    def __init__(
        self, device: Device, precision: Precision, state: dict[Node, Tensor], memo: dict[Node, Value]
    ) -> None:
        self.device, self.state = device, state
        self._precision, self._memo = precision, memo
        self._executor = Executor(device)
        self._live: dict[str, Edge] = {}

    def run(self, graph: Graph, given: Mapping[str, Edge]) -> dict[str, Array | list[Array]]:
        outputs = [port.description.name for port in graph.outputs]
        last_use = {name: node for node in graph.nodes for name in (*node.outputs, *node.inputs)}
        for name in outputs:
            last_use.pop(name, None)
        self._live = dict(given)
        for self.node in graph.nodes:
            with _blaming(lambda: f"node {self.node.name!r} ({self.node.op_type})"):
                self._parse(self.node)
            for name in (*self.node.inputs, *self.node.outputs):
                if last_use.get(name) is self.node:
                    self._live.pop(name, None)
        for name in outputs:
            if isinstance(value := self._live[name], Value) and value.host is None:
                self._converted(value, value.dtype, f"{name}/Cast")
        self._flush()
        return {name: self._on_host(self._live[name]) for name in outputs}

    def _parse(self, node: Node) -> None:
        inputs = [self._live[name] if name else None for name in node.inputs]
        _check_kinds(node, inputs)
        results = node.parser.function(self, *inputs, **node.attributes)
        self._live.update(zip(node.outputs, results if isinstance(results, tuple) else (results,), strict=False))
        for name in node.outputs if node in self._precision.foldable else ():
            if isinstance(value := self._live[name], Value):
                value.is_constant = True

    def _flush(self) -> None:
        """Launch what has been appended, keeping all that later nodes read."""
        executor, self._executor = self._executor, Executor(self.device)
        for edge in self._live.values():
            for tensor in edge.tensors.values() if isinstance(edge, Value) else ():
                executor.keep(tensor.reshape(tensor.size))  # flat, since only operators limit the rank
        with self.device.profile() as done:

            def failed() -> str:
                launchers = executor.launchers
                return f"node {launchers[len(done.tasks)].name!r}" if len(done.tasks) < len(launchers) else "the launch"

            with _blaming(failed):
                executor.launch()

    def _on_host(self, edge: Edge) -> Array | list[Array]:
        if isinstance(edge, TensorSequence):
            return [tensor.numpy() for tensor in edge.tensors]
        return edge.tensors[edge.dtype].numpy() if edge.host is None else edge.host.astype(edge.dtype.numpy)

    def _converted(self, value: Value, dtype: DType, name: str) -> Tensor:
        if dtype not in value.tensors:
            if value.host is not None and dtype is value.own_type:
                tensor = self.device.tensor(value.host)
            elif value.is_constant:
                tensor = self.device.tensor(narrowed_weight(self.read(value)))
            else:
                tensor = ops.cast(
                    self._converted(value, value.own_type, name), dtype, executor=self._executor, name=name
                )
            value.tensors[dtype] = tensor
        return value.tensors[dtype]

    # What parsers call.

    @property
    def launch(self) -> Launch:
        """The keywords that make an operator this node's task. Take them after its operands."""
        return {"executor": self._executor, "name": self.node.name}

    def working_type(self, declared: DType) -> DType:
        """The type in which the precision mode has this node handle `declared`."""
        return self._precision.working_type(self.node, declared)

    def tensor(self, value: Value) -> Tensor:
        """`value` on the device, in this node's working type. A Cast task is added if that takes one."""
        return self._converted(value, self.working_type(value.dtype), f"{self.node.name}/Cast")

    def tensor_as_is(self, value: Value) -> Tensor:
        """`value` on the device, in the type that it was computed in."""
        return self._converted(value, value.own_type, self.node.name)

    def read(self, value: Value) -> Array:
        """`value` on the host. If only the device has it, this waits for everything so far."""
        if value.host is not None:
            return value.host
        self._flush()
        return value.tensors[value.own_type].numpy()

    def integers(self, value: Value, what: str) -> Array:
        if value.dtype.kind not in ("int", "uint"):
            raise invalid_argument(f"its {what} must be integers, not {value.dtype}")
        return self.read(value)

    def constant(self, make: Callable[[], Array]) -> Value:
        """This node's one constant, made on the first run."""
        if self.node not in self._memo:
            self._memo[self.node] = Value.on_host(make(), is_constant=True)
        return self._memo[self.node]

    def remember(self, tensor: Tensor) -> None:
        """Make `tensor` this node's state, if the run succeeds."""
        self.state[self.node] = self._executor.keep(tensor)
