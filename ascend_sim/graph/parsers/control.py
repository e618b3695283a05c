"""If, Loop, Scan and SequenceMap. Control flow runs on the host, and body nodes run like any others."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from ascend_sim import dtypes
from ascend_sim.errors import invalid_argument
from ascend_sim.graph import walk
from ascend_sim.graph.builder import GraphBuilder
from ascend_sim.graph.importer import standard_node
from ascend_sim.graph.loop_limit import Watchdog
from ascend_sim.graph.node import Graph
from ascend_sim.graph.protos import Port
from ascend_sim.graph.registry import MANY, Role, onnx_op
from ascend_sim.graph.values import Edge, Edges, Foreign, NeedsData, Unknown, Value, is_constant
from ascend_sim.ops.common.arguments import resolve_axis
from ascend_sim.ops.sequences import TensorSequence


def _non_constant(edge: Edge) -> Edge:
    """Mark a value as not constant. A body's inputs change between trips, so they cannot be folded."""
    if isinstance(edge, Value) and edge.is_constant:
        return dataclasses.replace(edge, tensors={}, is_constant=False)
    return Foreign(edge.payload) if isinstance(edge, Foreign) else edge


def _call(g: GraphBuilder, body: Graph, inputs: Sequence[Edge], min_outputs: int = 0) -> list[Edge]:
    """Run a body and return its outputs, which the caller must release."""
    if len(inputs) != len(body.inputs):
        raise invalid_argument(f"its body takes {len(body.inputs)} inputs, but is given {len(inputs)}")
    if len(body.outputs) < min_outputs:
        raise invalid_argument(f"its body gives {len(body.outputs)} outputs, but must give {min_outputs}")
    given = {port.description.name: _non_constant(edge) for port, edge in zip(body.inputs, inputs, strict=True)}
    return walk.run_graph(g, body, given)


def _item(g: GraphBuilder, edge: Edge, what: str) -> int:
    if isinstance(edge, Unknown):
        raise NeedsData(f"its {what} depends on data")
    if not isinstance(edge, Value) or set(edge.shape) - {1} or edge.dtype.kind not in ("bool", "int", "uint"):
        raise invalid_argument(f"its {what} must be one bool or integer")
    return int(g.read(edge).item())


def _apply(g: GraphBuilder, op_type: str, *inputs: Edge, **attributes: int) -> Edge:
    """Run a standard data-movement operator as part of the current node, without rounding."""
    if any(isinstance(edge, Unknown) for edge in inputs):
        raise NeedsData("the shapes in its body depend on data")
    types = {(edge.dtype, edge.own_type) for edge in inputs if isinstance(edge, Value) and edge.dtype.kind == "float"}
    node = standard_node(op_type, f"{g.node.name}/{op_type}", len(inputs), **attributes)
    (result,) = walk.run_node(g, node, list(inputs), dict(types) if len(types) == 1 else {}, (g.node,))
    assert result is not None
    return result


def _index(number: int | list[int]) -> Value:
    return Value.on_host(np.array(number, np.int64), is_constant=True)


def _stacked(g: GraphBuilder, parts: Sequence[Edge], axis: int, port: Port) -> Edge:
    if not parts:
        dims = [dim if isinstance(dim, int) else 0 for dim in port.description.shape or ()]
        dims.insert(resolve_axis(axis, len(dims) + 1, g.node.op_type), 0)
        return Value.on_host(np.empty(dims, (port.dtype or dtypes.FLOAT32).numpy), is_constant=True)
    return _apply(g, "Concat", *(_apply(g, "Unsqueeze", part, _index([axis])) for part in parts), axis=axis)


class _Trips:
    """Runs a body repeatedly, and collects its loop-carried values and scan outputs."""

    def __init__(self, g: GraphBuilder, body: Graph, carried: Sequence[Edge]) -> None:
        self._g, self._body, self.carried = g, body, list(carried)
        self._ports = body.outputs[len(carried) :]
        self.scanned: list[list[Edge]] = []
        g.hold(carried)

    def run(self, before: Sequence[Edge] = (), after: Sequence[Edge] = ()) -> None:
        self._g.count_trip(len(self.scanned))
        count = len(self.carried)
        outputs = _call(self._g, self._body, [*before, *self.carried, *after], count)
        self._g.release(self.carried)
        self.carried = outputs[:count]
        self.scanned.append(outputs[count:])

    def finish(self, axes: Iterable[int] = (), reversals: Iterable[int] = ()) -> Edges:
        settings = zip(
            self._ports, *(itertools.chain(given, itertools.repeat(0)) for given in (axes, reversals)), strict=False
        )
        results = list(self.carried)
        for at, (port, axis, is_reversed) in enumerate(settings):
            parts = [trip[at] for trip in self.scanned]
            results.append(_stacked(self._g, parts[::-1] if is_reversed else parts, axis, port))
            self._g.hold(results[-1:])
        self._g.release(itertools.chain(results, *self.scanned))
        return list(results)


@onnx_op("If", since=1, outputs=MANY, role=Role.CONTROL_FLOW)
def if_(g: GraphBuilder, condition: Edge, *, then_branch: Graph, else_branch: Graph) -> Edges:
    outputs = _call(g, then_branch if _item(g, condition, "condition") else else_branch, [], len(g.node.outputs))
    g.release(outputs)
    return list(outputs if is_constant(condition) else map(_non_constant, outputs))


@onnx_op("Loop", since=1, outputs=MANY, role=Role.CONTROL_FLOW)
def loop(
    g: GraphBuilder, max_trips: Edge | None = None, condition: Edge | None = None, *initial: Edge, body: Graph
) -> Edges:
    count = None if max_trips is None else _item(g, max_trips, "trip count")
    trips = _Trips(g, body, [condition or Value.on_host(np.array(True)), *initial])
    if len(body.outputs) <= len(g.node.outputs):
        raise invalid_argument(f"its body gives {len(body.outputs)} outputs, but must give {len(g.node.outputs) + 1}")
    watchdog = Watchdog(g, body, count, initial)
    for trip in itertools.count() if count is None else range(count):
        if not _item(g, trips.carried[0], "condition"):
            break
        if trip:
            watchdog.check(trip, trips.carried, trips.scanned[-1])
        trips.run(before=[_index(trip)])
    return trips.finish()[1:]


@onnx_op("Scan", since=9, outputs=MANY, role=Role.CONTROL_FLOW)
def scan(
    g: GraphBuilder, *inputs: Value, body: Graph, num_scan_inputs: int, scan_input_axes: list[int] | None = None,
    scan_input_directions: list[int] | None = None, scan_output_axes: list[int] | None = None,
    scan_output_directions: list[int] | None = None,
) -> Edges:  # fmt: skip
    if not 1 <= num_scan_inputs <= len(inputs) or len(body.outputs) < len(g.node.outputs):
        raise invalid_argument(
            f"its num_scan_inputs of {num_scan_inputs} or its body do not fit its inputs and outputs"
        )
    scanned, zeros = inputs[-num_scan_inputs:], [0] * num_scan_inputs
    axes, reversals = scan_input_axes or zeros, scan_input_directions or zeros
    if not len(axes) == len(reversals) == num_scan_inputs:
        raise invalid_argument("it needs one axis and one direction for each scanned input")
    lengths = {x.shape[resolve_axis(axis, len(x.shape), "Scan")] for x, axis in zip(scanned, axes, strict=True)}
    if len(lengths) > 1:
        raise invalid_argument(f"its scanned inputs must have one length, but have {sorted(lengths)}")
    trips, length = _Trips(g, body, inputs[:-num_scan_inputs]), lengths.pop()
    for trip in range(length):
        slices: list[Edge] = []
        for x, axis, is_reversed in zip(scanned, axes, reversals, strict=True):
            slices.append(_apply(g, "Gather", x, _index(length - 1 - trip if is_reversed else trip), axis=axis))
            g.hold(slices[-1:])
        trips.run(after=slices)
        g.release(slices)
    return trips.finish(scan_output_axes or (), scan_output_directions or ())


@onnx_op("Scan", since=8, outputs=MANY, role=Role.CONTROL_FLOW)
def scan_batches(
    g: GraphBuilder, lengths: Value | None = None, *inputs: Value, body: Graph, num_scan_inputs: int,
    directions: list[int] | None = None,
) -> Edges:  # fmt: skip
    """At opset 8, every input and output has a batch axis in front."""
    if lengths is not None or not inputs or not inputs[0].shape:
        raise invalid_argument("at opset 8 it is supported only with a batch axis and without sequence_lens")
    rows: list[Edges] = []
    for row in range(inputs[0].shape[0]):
        parts = [part for x in inputs if isinstance(part := _apply(g, "Gather", x, _index(row)), Value)]
        g.hold(parts)
        rows.append(scan(g, *parts, body=body, num_scan_inputs=num_scan_inputs, scan_input_directions=directions))
        g.hold(rows[-1])
        g.release(parts)
    results: Edges = [
        _stacked(g, [edge for row in rows if (edge := row[at])], 0, port) for at, port in enumerate(body.outputs)
    ]
    g.release(itertools.chain(*rows))
    return results


@onnx_op("SequenceMap", since=17, outputs=MANY, role=Role.CONTROL_FLOW)
def sequence_map(g: GraphBuilder, sequence: TensorSequence, *others: Edge, body: Graph) -> Edges:
    inputs, trips = (sequence, *others), _Trips(g, body, [])
    if any(isinstance(edge, TensorSequence) and len(edge.tensors) != len(sequence.tensors) for edge in others):
        raise invalid_argument("its sequences must have one length")
    for at in range(len(sequence.tensors)):
        trips.run([Value.on_device(e.tensors[at]) if isinstance(e, TensorSequence) else e for e in inputs])
    results: Edges = [
        _apply(g, "SequenceConstruct", *(trip[at] for trip in trips.scanned))
        if trips.scanned
        else TensorSequence(port.dtype or sequence.dtype, ())
        for at, port in enumerate(body.outputs)
    ]
    g.release(itertools.chain(*trips.scanned))
    return results
