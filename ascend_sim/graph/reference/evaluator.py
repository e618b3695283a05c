"""Evaluates one node on the host."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from onnx import NodeProto, TypeProto
from onnx.defs import OpSchema

from ascend_sim.dtypes import Array
from ascend_sim.errors import SimError, Status, invalid_argument
from ascend_sim.graph.reference import bodies, guard, library, table, typing_rules
from ascend_sim.graph.reference.checks import check_node
from ascend_sim.graph.reference.result_size import ResultSize
from ascend_sim.graph.reference.schemas import attribute_values, opset_of, plain_domain, schema_of
from ascend_sim.graph.reference.typing_rules import HALVES, HostType
from ascend_sim.host import blas, fork, memory
from ascend_sim.library._formulas.host_cast import narrowed


class Evaluator:
    """Evaluates one node. Set-up is deferred to the first call, and cached.

    A value is an array, a list for a sequence, a dict for a map, or None for an empty optional or an omitted input.
    Inputs are never modified, but a result may be a view of one.
    """

    def __init__(self, node: NodeProto, opsets: Mapping[str, int]) -> None:
        self._node, self._given_opsets = node, opsets
        self._result_types: dict[tuple[HostType | None, ...], list[HostType | None]] = {}
        self._body: tuple[list[TypeProto | None], table.Run] | None = None
        self._result_size = ResultSize(node)

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        """One result for each of the node's outputs. Half floats are computed in float32, and rounded once."""
        op_type = self._node.op_type
        with _as_sim_errors(op_type):
            size = self._result_size.in_bytes(inputs, self.infer)
            memory.require(2 * size, f"the result of {op_type} and its copy on the device")
            return blas.SERIAL.call(lambda: guard.without_warnings(lambda: self._evaluate(inputs)))

    def infer(self, types: Sequence[TypeProto | None], data: Sequence[Array | None]) -> list[TypeProto | None]:
        """The outputs' types and shapes, as far as they follow from what is known of the inputs."""
        with _as_sim_errors(self._node.op_type):
            return typing_rules.infer(self._node, self._schema, self._opsets, types, data, self._shape_rule)

    @fork.cached_property
    def attributes(self) -> dict[str, Any]:
        return attribute_values(self._node, self._schema)

    @fork.cached_property
    def _opsets(self) -> dict[str, int]:
        return {plain_domain(domain): version for domain, version in self._given_opsets.items()}

    @fork.cached_property
    def _schema(self) -> OpSchema:
        check_node(self._node, self._opsets)
        return schema_of(self._node, self._opsets)

    @fork.cached_property
    def _run(self) -> table.Run | None:
        return table.bind(self._node, self._schema) or library.bind(self._node, self._schema, self._opsets)

    @fork.cached_property
    def _shape_rule(self) -> table.ShapeRule | None:
        return table.bind_shape_rule(self._node, self._schema)

    def _evaluate(self, inputs: Sequence[Any]) -> list[Any]:
        values = [np.asarray(value) if isinstance(value, np.generic) else value for value in inputs]
        given = tuple(value.dtype if isinstance(value, np.ndarray) else None for value in values)
        if given not in self._result_types:
            self._result_types[given] = typing_rules.result_types(self._node, self._schema, given)
        if any(dtype in HALVES for dtype in given) and typing_rules.is_arithmetic(self._schema):
            values = [
                value.astype(np.float32) if dtype in HALVES else value
                for value, dtype in zip(values, given, strict=True)
            ]
        results = (self._run or self._body_for(values))(*values)
        results = results if isinstance(results, tuple) else (results,)
        return [
            _as_result(results[index], dtype) if name else None
            for index, (name, dtype) in enumerate(zip(self._node.output, self._result_types[given], strict=True))
        ]

    def _body_for(self, values: list[Any]) -> table.Run:
        types = [typing_rules.type_of(value) for value in values]
        if self._body is None or self._body[0] != types:
            function = bodies.expand(self._node, self._schema, opset_of(self._node, self._opsets), types)
            opsets = self._opsets | {opset.domain: opset.version for opset in function.opset_import}
            steps = [(step, Evaluator(step, opsets)) for step in function.node]

            def run(*inputs: Any) -> tuple[Any, ...]:
                known = dict(zip(function.input, inputs, strict=False))
                for step, evaluator in steps:
                    known.update(zip(step.output, evaluator([known.get(name) for name in step.input]), strict=True))
                return tuple(known.get(name) for name in function.output)

            self._body = types, run
        return self._body[1]


def _as_result(result: Any, dtype: HostType | None) -> Any:
    if isinstance(result, list):
        return [_as_result(element, None) for element in result]
    if result is None or isinstance(result, dict):
        return result
    array = np.asarray(result)
    if array.dtype.kind in "US":
        return array.astype(str).astype(object)
    return array if dtype is None else narrowed(array, dtype)


@contextlib.contextmanager
def _as_sim_errors(op_type: str) -> Iterator[None]:
    try:
        yield
    except SimError:
        raise
    except Exception as error:  # the library raises every kind, for bad input too
        raise _sim_error(op_type, error) from error


def _sim_error(op_type: str, error: BaseException) -> SimError:
    while error.__cause__ is not None:
        error = error.__cause__
    cause = str(error).strip().partition("\n")[0][:300].removesuffix(".") or type(error).__name__
    if isinstance(error, ModuleNotFoundError):
        return SimError(f"{op_type} needs a package that is not installed: {cause}", Status.NO_KERNEL)
    if isinstance(error, MemoryError):
        return memory.out_of_memory(op_type, cause)
    if isinstance(error, NotImplementedError):
        return SimError(f"this form of {op_type} is not implemented: {cause}", Status.NO_KERNEL)
    return invalid_argument(f"{op_type} cannot take these inputs: {cause}")
