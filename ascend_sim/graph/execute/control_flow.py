"""If, Loop, Scan and SequenceMap. Control flow runs on the host, and body nodes run like any others."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ascend_sim.dtypes import dtype_of
from ascend_sim.errors import invalid_argument
from ascend_sim.graph.execute import host_data, result_types
from ascend_sim.graph.execute.loop_limit import Watchdog
from ascend_sim.graph.execute.replay.trips import FIRST_TRIP, TripReplay
from ascend_sim.graph.ir import Graph, Node, Value, bodies, inference
from ascend_sim.graph.ir.constants import NeedsData
from ascend_sim.graph.ir.types import chip_type
from ascend_sim.graph.onnx import operators
from ascend_sim.graph.onnx.builder import Data, Foreign, Unknown
from ascend_sim.ops.common.arguments import resolve_axis
from ascend_sim.ops.sequences import TensorSequence
from ascend_sim.runtime.tensor import Tensor

if TYPE_CHECKING:
    from ascend_sim.graph.execute.lowering import Lowering


class _Flow:
    """One run of a control-flow node. What its methods return is held, until `lower` releases it."""

    def __init__(self, g: Lowering, node: Node) -> None:
        self._g, self._node, self._queue = g, node, g.queue

    def _call(self, body: Graph, inputs: Sequence[Data], min_outputs: int) -> list[Data]:
        if len(inputs) != len(body.inputs):
            raise invalid_argument(f"its body takes {len(body.inputs)} inputs, but is given {len(inputs)}")
        if len(body.outputs) < min_outputs:
            raise invalid_argument(f"its body gives {len(body.outputs)} outputs, but must give {min_outputs}")
        try:
            return self._g.call(body, list(map(host_data.as_variable, inputs)))
        finally:
            self._g.node = self._node

    def _item(self, data: Data, what: str) -> int:
        if isinstance(data, Unknown):
            raise NeedsData(f"its {what} depends on data")
        if not isinstance(data, Tensor) or data.size != 1 or dtype_of(data).kind not in ("bool", "int", "uint"):
            raise invalid_argument(f"its {what} must be one bool or integer")
        return int(self._g.read(data).item())

    def _number(self, number: int | bool) -> Data:
        return host_data.from_host(self._g.device, np.array(number))

    def _apply(self, op_type: str, *inputs: Data, **attributes: Any) -> Data:
        """Run a standard operator that moves data, as a part of this node."""
        if any(isinstance(data, Unknown) for data in inputs):
            raise NeedsData("the shapes in its body depend on data")
        name, values = f"{self._node.name}/{op_type}", [Value("", result_types.type_of(data)) for data in inputs]
        operator = operators.built_in(op_type, len(inputs), **attributes)
        step = Node(name, operator, values, [Value(name)], origins=self._node.origins)
        inference.set_output_types(step)
        (result,) = self._g.lower(step, inputs)
        assert result is not None
        self._g.node = self._node
        self._queue.hold([result])
        return result

    def _stacked(self, parts: Sequence[Data], axis: int, like: Value, tail: Sequence[Data]) -> Data:
        """Join the results of the trips along a new axis, and release them. A `tail` has that axis already."""

        def with_axis(shape: Iterable[int], length: int) -> list[int]:
            dims = list(shape)
            dims.insert(resolve_axis(axis, len(dims) + 1, self._node.op_type), length)
            return dims

        def unsqueezed(part: Data) -> Data:
            if isinstance(part, Foreign) and isinstance(part.payload, np.ndarray):
                return Foreign(part.payload.reshape(with_axis(part.payload.shape, 1)))
            return part.reshape(with_axis(part.shape, 1)) if isinstance(part, Tensor) else part

        if parts:
            result = self._apply("Concat", *map(unsqueezed, parts), *tail, axis=axis)
        else:
            element = like.dtype.numpy if like.dtype else like.type.element or np.float32
            result = host_data.from_host(
                self._g.device, np.empty(with_axis((n or 0 for n in like.shape or ()), 0), element)
            )
            self._queue.hold([result])
        self._queue.release(parts)
        return result

    def _trip(
        self, carried: list[Data], scanned: list[list[Data]], before: Sequence[Data], after: Sequence[Data]
    ) -> None:
        """Run the body once. Replace the `carried` values, and add its other outputs to `scanned`."""
        self._g.count_trip(len(scanned))
        outputs = self._call(self._node.bodies["body"], [*before, *carried, *after], len(carried))
        self._queue.release(carried)
        scanned.append(outputs[len(carried) :])
        carried[:] = outputs[: len(carried)]

    def _finish(
        self,
        carried: list[Data],
        scanned: list[list[Data]],
        axes: Sequence[int] = (),
        reversals: Sequence[int] = (),
        tails: Sequence[Data] = (),
    ) -> list[Data]:
        results = list(carried)
        for at, like in enumerate(self._node.bodies["body"].outputs[len(carried) :]):
            parts = [trip[at] for trip in (scanned[::-1] if any(reversals[at : at + 1]) else scanned)]
            results.append(self._stacked(parts, axes[at] if at < len(axes) else 0, like, tails[at : at + 1]))
        return results

    def if_(self, condition: Data) -> list[Data]:
        body = self._node.bodies["then_branch" if self._item(condition, "condition") else "else_branch"]
        return self._call(body, [], len(self._node.outputs))

    def loop(self, max_trips: Data | None = None, condition: Data | None = None, *initial: Data) -> list[Data]:
        body, wanted = self._node.bodies["body"], len(self._node.outputs) + 1
        count = None if max_trips is None else self._item(max_trips, "trip count")
        if len(body.outputs) < wanted:
            raise invalid_argument(f"its body gives {len(body.outputs)} outputs, but must give {wanted}")
        carried: list[Data] = [self._number(True) if condition is None else condition, *initial]
        scanned: list[list[Data]] = []
        self._queue.hold(carried)
        watchdog = Watchdog(self._g, body, count, initial)
        replay, previous = None, 0
        for trip in itertools.count() if count is None else range(count):
            if not self._item(carried[0], "condition"):
                break
            if trip:
                watchdog.check(trip, carried[1:], scanned[-1])
            if replay:
                replay.run(trip)
            elif trip == FIRST_TRIP and (recording := TripReplay.start(self._g, carried, previous)):
                self._queue.release(carried)
                index, *carried[:] = recording.inputs
                self._queue.hold(carried)
                self._trip(carried, scanned, [index], ())
                replay = recording if recording.finish_recording(carried, scanned[-1]) else None
            else:
                self._queue.close_region()
                previous = len(self._queue.tasks.launchers)
                self._trip(carried, scanned, [self._number(trip)], ())
        if replay:
            self._queue.release(scanned.pop())
        last_condition, *results = self._finish(carried, scanned, tails=replay.scanned() if replay else ())
        self._queue.release([last_condition])
        return results

    def scan(self, *inputs: Data) -> list[Data]:
        attributes, count = self._node.attributes, self._node.attributes["num_scan_inputs"]
        if not 1 <= count <= len(inputs) or len(self._node.bodies["body"].outputs) < len(self._node.outputs):
            raise invalid_argument(f"its num_scan_inputs of {count} or its body do not fit its inputs and outputs")
        sources, axes = inputs[-count:], attributes.get("scan_input_axes") or [0] * count
        reversals = attributes.get("scan_input_directions") or attributes.get("directions") or [0] * count
        if not len(axes) == len(reversals) == count:
            raise invalid_argument("it needs one axis and one direction for each scanned input")
        shapes = map(_shape, sources)
        lengths = {shape[resolve_axis(axis, len(shape), "Scan")] for shape, axis in zip(shapes, axes, strict=True)}
        if len(lengths) > 1:
            raise invalid_argument(f"its scanned inputs must have one length, but have {sorted(lengths)}")
        carried, scanned, length = list(inputs[:-count]), list[list[Data]](), lengths.pop()
        self._queue.hold(carried)
        for trip in range(length):
            slices = [
                self._apply("Gather", x, self._number(length - 1 - trip if is_reversed else trip), axis=axis)
                for x, axis, is_reversed in zip(sources, axes, reversals, strict=True)
            ]
            self._trip(carried, scanned, (), slices)
            self._queue.release(slices)
        settings = (attributes.get(name, ()) for name in ("scan_output_axes", "scan_output_directions"))
        return self._finish(carried, scanned, *settings)

    def scan_batches(self, lengths: Data | None = None, *inputs: Data) -> list[Data]:
        if lengths is not None or not inputs or not _shape(inputs[0]):
            raise invalid_argument("at opset 8 it is supported only with a batch axis and without sequence_lens")
        rows = []
        for row in range(_shape(inputs[0])[0]):
            parts = [self._apply("Gather", x, self._number(row)) for x in inputs]
            rows.append(self.scan(*parts))
            self._queue.release(parts)
        return self._finish([], rows)

    def sequence_map(self, sequence: Data, *others: Data) -> list[Data]:
        if isinstance(sequence, Unknown):
            raise NeedsData("the length of its sequence depends on data")
        if not isinstance(sequence, TensorSequence):
            raise invalid_argument("its first input must be a sequence of a type that the chips have")
        if any(isinstance(data, TensorSequence) and len(data) != len(sequence) for data in others):
            raise invalid_argument("its sequences must have one length")
        trips: list[list[Data]] = []
        for at in range(len(sequence)):
            self._trip([], trips, [d[at] if isinstance(d, TensorSequence) else d for d in (sequence, *others)], ())
        results = [
            self._apply("SequenceConstruct", *(trip[at] for trip in trips))
            if trips
            else TensorSequence(chip_type(value.type.element) or sequence.dtype, ())
            for at, value in enumerate(self._node.bodies["body"].outputs)
        ]
        self._queue.release(itertools.chain(*trips))
        return results


def _shape(data: Data) -> tuple[int, ...]:
    if isinstance(data, Unknown):
        raise NeedsData("its number of trips depends on data")
    if (shape := result_types.type_of(data).static_shape) is None:
        raise invalid_argument("it can scan only tensors")
    return shape


_METHODS = {"If": _Flow.if_, "Loop": _Flow.loop, "Scan": _Flow.scan, "SequenceMap": _Flow.sequence_map}


def lower(g: Lowering, node: Node, inputs: Sequence[Data | None]) -> list[Data | None]:
    if any(data is None for data in inputs[2 if node.op_type == "Loop" else int(bodies.has_batch_axis(node)) :]):
        raise invalid_argument("one of its inputs is missing")
    method = _Flow.scan_batches if bodies.has_batch_axis(node) else _METHODS[node.op_type]
    results: list[Data] = method(_Flow(g, node), *inputs)  # type: ignore[operator]
    g.queue.release(results)
    return list(map(host_data.as_variable, results))
