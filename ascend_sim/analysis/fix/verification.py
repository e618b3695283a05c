"""Runs two models on the host's reference, and tells whether they give the same outputs."""

from __future__ import annotations

import math
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ascend_sim.analysis.deviation import Deviation
from ascend_sim.analysis.tracing import repeatable_run
from ascend_sim.errors import SimError
from ascend_sim.graph.compiler import Compiler
from ascend_sim.graph.ir import Graph, Node, Role, Type, Value
from ascend_sim.graph.onnx.importer import Model

_TOLERANCES = {"bfloat16": 0.05, "float16": 0.01}
_TOLERANCE = 1e-4
"""Of an output's largest magnitude. The narrowest float in the model decides, since each new node rounds."""
_KEEPS_VALUES = ("Cast", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "Identity", "Expand", "Slice", "Transpose")


class Verification(NamedTuple):
    runs: int
    tolerance: float
    errors: dict[str, float]
    """The largest relative error of each output."""
    not_finite: list[str]
    """The outputs that are NaN or infinite everywhere in the original, and so show little."""
    failure: str | None = None
    """The error that stopped the rewritten model."""

    @property
    def passes(self) -> bool:
        return self.failure is None and all(error <= self.tolerance for error in self.errors.values())


def _table_lengths(value: Value) -> Iterator[int]:
    """The lengths of the axes that a value indexes."""
    for reader, ports in value.readers.items():
        if isinstance(reader, Node) and reader.op_type == "Gather" and 1 in ports and (table := reader.inputs[0]):
            shape, axis = table.type.static_shape or (), reader.attributes.get("axis", 0)
            yield shape[axis] if -len(shape) <= axis < len(shape) else 2
        elif isinstance(reader, Node) and reader.op_type in _KEEPS_VALUES and 0 in ports:
            yield from _table_lengths(reader.result)
        elif isinstance(reader, Node) and reader.role is not Role.READS_SHAPE and reader.op_type != "Equal":
            yield 2  # it may be an index elsewhere


def made_plausible(model: Model, feed: Mapping[str, Any], seed: int) -> dict[str, Any]:
    """Make seeded integers look real. A mask is ones with padding at its end, and an index spans its table."""
    random, feed = np.random.default_rng(seed), dict(feed)
    for value in model.graph.inputs:
        array = feed.get(value.name)
        if not isinstance(array, np.ndarray) or array.dtype.kind not in "biu":
            continue
        if "mask" in value.name.lower() and array.ndim:
            is_real = np.arange(array.shape[-1]) < array.shape[-1] - array.shape[-1] // 4
            feed[value.name] = np.broadcast_to(is_real, array.shape).astype(array.dtype)
        elif array.dtype.itemsize >= 4 and (length := min(_table_lengths(value), default=0)):
            feed[value.name] = np.asarray(random.integers(0, length, array.shape), array.dtype)
    return feed


def _evaluate(graph: Graph, known: ChainMap[Value, Any]) -> list[Any]:
    """A weight is in memory only while a node reads it."""

    def read(value: Value | None) -> Any:
        return None if value is None else value.constant.read() if value.constant else known[value]

    nodes = [node for node in graph.ancestors(graph.outputs) if node.role is not Role.CONSTANT]
    last = {value: node for node in nodes for value in node.reads if graph not in value.readers}
    for node in nodes:
        try:
            if node.operator.evaluator:
                results = node.operator.evaluator(list(map(read, node.inputs)))
            else:
                branch = "then_branch" if np.any(read(node.inputs[0])) else "else_branch"
                results = _evaluate(node.bodies[branch], known.new_child())
        except SimError as error:
            raise SimError(f"node {node.name!r} ({node.op_type}): {error}") from None
        known.update((value, result) for value, result in zip(node.outputs, results, strict=False) if value)
        for value in node.reads:
            if last.get(value) is node:
                known.maps[0].pop(value, None)
    return list(map(read, graph.outputs))


def _needs_device(model: Model) -> bool:
    """Loops, and operators that have only a kernel, run in the simulator."""
    plain = (n.operator.evaluator or n.role is Role.CONSTANT or n.op_type == "If" for n in model.graph.all_nodes())
    return not all(plain)


def _outputs(compiler: Compiler, feed: Mapping[str, Any], *, on_device: bool) -> list[Any]:
    if on_device:
        compiler.model.weights.require()
        exact = compiler.with_options(precision_mode="origin", keep_dtype=(), fusion=False, allow_hf32=False)
        return repeatable_run(exact, feed, {})[0]
    graph = compiler.model.graph
    return _evaluate(graph, ChainMap({value: feed.get(value.name) for value in graph.inputs}))


def _error(actual: Any, expected: Any) -> float:
    """Integers must be equal, and so must the places of infinities and NaNs."""
    if isinstance(expected, list):
        is_alike = isinstance(actual, list) and len(actual) == len(expected)
        return max(map(_error, actual, expected), default=0) if is_alike else math.inf
    if not (isinstance(actual, np.ndarray) and isinstance(expected, np.ndarray)):
        return 0 if type(actual) is type(expected) and actual == expected else math.inf
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return math.inf
    if (dtype := Type.of(expected).dtype) is None or dtype.kind not in ("float", "complex"):
        return 0 if np.array_equal(actual, expected) else math.inf
    special, found = ~np.isfinite(expected), Deviation()
    found.add(actual, expected)
    return found.relative_error if np.array_equal(actual[special], expected[special], equal_nan=True) else math.inf


def _tolerance(model: Model) -> float:
    values = [*model.graph.inputs, *(v for node in model.graph.all_nodes() for v in (*node.inputs, *node.outputs) if v)]
    names = {str(value.type.element) for value in values}
    return next((tolerance for name, tolerance in _TOLERANCES.items() if name in names), _TOLERANCE)


def _is_void(output: Any) -> bool:
    is_float = isinstance(output, np.ndarray) and output.dtype.kind == "f"
    return is_float and output.size > 0 and not np.isfinite(output).any()


def _with_other_branches(model: Model, feed: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """The feed with each switch turned, such as the one that tells a merged decoder to use its cache."""
    for value in model.graph.inputs:
        is_switch = any(isinstance(reader, Node) and reader.op_type == "If" for reader in value.readers)
        if is_switch and isinstance(array := feed.get(value.name), np.ndarray):
            yield {**feed, value.name: np.asarray(np.logical_not(array))}


def verify(original: Compiler, fixed: Compiler, feeds: Sequence[Mapping[str, Any]]) -> Verification:
    """Raises if the original cannot run."""
    on_device, tolerance = _needs_device(original.model) or _needs_device(fixed.model), _tolerance(original.model)
    names = [port.description.name for port in original.model.outputs]
    errors, void = dict.fromkeys(names, 0.0), set(names)
    runs = 0
    for at, feed in enumerate([*feeds, *_with_other_branches(original.model, feeds[0])]):
        try:
            expected = _outputs(original, feed, on_device=on_device)
        except SimError:
            if at < len(feeds):
                raise
            continue  # the other branch does not take these inputs
        runs += 1
        try:
            actual = _outputs(fixed, feed, on_device=on_device)
        except SimError as error:
            return Verification(runs, tolerance, {}, [], str(error))
        for name, got, wanted in zip(names, actual, expected, strict=True):
            errors[name] = max(errors[name], _error(got, wanted))
        void &= {name for name, wanted in zip(names, expected, strict=True) if _is_void(wanted)}
    return Verification(runs, tolerance, errors, [name for name in names if name in void])
