"""Makes the operators of a folder node types in models."""

from __future__ import annotations

import inspect
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from ascend_sim import ops
from ascend_sim.ascendc.projects import binding, combinations, ge_types, resolution
from ascend_sim.ascendc.projects.combinations import Undecided
from ascend_sim.ascendc.projects.operator import Operator
from ascend_sim.ascendc.projects.project import Project
from ascend_sim.ascendc.projects.records import Definition, Port, TensorSpec
from ascend_sim.chips import Chip
from ascend_sim.dtypes import WORKING_FLOATS, Array, DType, dtype_of
from ascend_sim.errors import KernelError, invalid_argument
from ascend_sim.graph import ir
from ascend_sim.graph.execute import user_operators
from ascend_sim.graph.execute.lowering import Lowering
from ascend_sim.graph.ir.constants import NeedsData
from ascend_sim.graph.onnx import registry
from ascend_sim.profiling.task import Task
from ascend_sim.runtime._storage import Slot
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.tensor import Shape, Tensor

_T = TypeVar("_T")
_Described = tuple[tuple[DType, Shape], ...]


def _grouped(ports: Sequence[Port], flat: Sequence[_T | None], what: str = "inputs") -> list[list[_T]]:
    """Share a node's inputs or outputs among the ports. The lists take what the others leave, in equal parts."""
    lists = sum(port.presence == "dynamic" for port in ports)
    spare = len(flat) - (len(ports) - lists)
    if spare < lists:  # the optional ports at the end were left off
        spare = len(flat) - sum(port.presence == "required" for port in ports)
    if spare > 0 and (spare % lists if lists else len(flat) > len(ports)):
        raise invalid_argument(f"it has {len(flat)} {what}, but its definition has {', '.join(p.name for p in ports)}")
    rest = iter(flat)
    counts = (max(spare, 0) // lists if port.presence == "dynamic" else 1 for port in ports)
    return [[each for each in itertools.islice(rest, count) if each is not None] for count in counts]


def _taken_types(definition: Definition, given: Sequence[DType | None]) -> list[DType | None]:
    """The inputs' types in the nearest combination. As in the converter, floats may be cast to fit it."""
    fitting = []
    for combination in combinations.listed(definition):
        pairs = [(own, ge_types.data_type(n).dtype) for own, n in zip(given, combination.types, strict=False)]
        if all(own in (None, taken) or {own, taken} <= set(WORKING_FLOATS) for own, taken in pairs):
            changes = [own not in (None, taken) for own, taken in pairs]
            widths = [-taken.bits for own, taken in pairs if own and taken]
            fitting.append((changes, widths, combination.number, [own and taken for own, taken in pairs]))
    return min(fitting)[-1] if fitting else list(given)


def _spec(port: Port, dtype: DType, type_: ir.Type, values: Array | None) -> TensorSpec:
    return resolution.spec(dtype, type_.static_shape or (), values if port.needs_value else None)


class NodeType:
    """One operator of a project. `chip` is the one whose definition and shape function type the model."""

    def __init__(self, project: Project, op_type: str, chip: Chip) -> None:
        self._project, self._op_type, self._chip = project, op_type, chip
        self._definition = project.definition(chip, op_type)

    def parser(self) -> ir.Parser:
        taken = (ge_types.data_type(number).dtype for port in self._definition.inputs for number in port.dtypes)
        anything = inspect.Parameter(registry.ANY_INPUTS, inspect.Parameter.VAR_POSITIONAL, annotation="Tensor")
        return ir.Parser(
            function=self._lower, keywords=None, since=1, outputs=registry.MANY, check=self._attributes,
            positions=(anything,),
            infer_from_values=self._infer, dtypes=tuple(dict.fromkeys(t for t in taken if t in WORKING_FLOATS and t)),
        )  # fmt: skip

    def _attributes(self, given: Mapping[str, Any]) -> tuple[Any, ...]:
        return binding.attribute_values(self._definition, given)

    def _infer(
        self, operator: ir.Operator, types: Sequence[ir.Type | None], data: Sequence[Array | None]
    ) -> list[ir.Type]:
        definition, count = self._definition, len(operator.proto.output)
        pairs = [each and (each, values) for each, values in zip(types, data, strict=True)]
        inputs = _grouped(definition.inputs, pairs)
        for port, group in zip(definition.inputs, inputs, strict=True):
            if any(t.dtype is None or t.static_shape is None or (port.needs_value and v is None) for t, v in group):
                return [ir.Type()] * count
        declared = [group[0][0].dtype if group else None for group in inputs]
        taken = _taken_types(definition, declared)
        specs = tuple(
            tuple(_spec(port, dtype, *each) for each in group if dtype)
            for port, group, dtype in zip(definition.inputs, inputs, taken, strict=True)
        )
        request = resolution.Request(
            specs, self._attributes(operator.attributes), _open_shapes(definition, count),
            [None] * len(definition.outputs), [None] * len(definition.ports), {},
        )  # fmt: skip
        try:
            _, node = resolution.resolve(self._project.host(self._chip), definition, self._chip.name, request)
        except Undecided:
            return [ir.Type()] * count
        as_declared = dict(zip(reversed(taken), reversed(declared), strict=True))
        found = []
        for port, outputs in zip(definition.outputs, node.outputs, strict=True):
            for spec in outputs:
                dtype = ge_types.data_type(spec.dtype).dtype
                element = declared_type.numpy if (declared_type := as_declared.get(dtype, dtype)) else None
                found.append(ir.Type(element, None if port.is_shaped_by_kernel else spec.shape))
        return found

    def _lower(self, g: Lowering, /, *flat: Tensor | None, **attributes: Any) -> list[Tensor]:
        self._project.refresh()
        definition = self._project.runnable(g.device.chip, self._op_type)
        groups = _grouped(definition.inputs, flat)
        for port, group in zip(definition.inputs, groups, strict=True):
            if port.presence == "required" and not group:
                raise invalid_argument(f"its input {port.name!r} is missing")
        taken = _taken_types(definition, [dtype_of(group[0]) if group else None for group in groups])
        read: list[Tensor] = []
        values: list[Array | None] = []
        for port, group, dtype in zip(definition.inputs, groups, taken, strict=True):
            for each in group:
                values.append(g.read(each) if port.needs_value and not g.computes_values else None)
                wanted = dtype or dtype_of(each)
                read.append(each if dtype_of(each) is wanted else ops.cast(each, wanted, **g.subtask("Cast")))

        def call(device: Device, *tensors: Tensor, **options: Any) -> list[Tensor]:
            rest = iter(tensors)
            given = [list(itertools.islice(rest, len(group))) for group in groups]
            return self._call(device, definition, given, attributes | options, len(g.node.outputs))

        if g.computes_values:
            return user_operators.run(call, g, read, {})
        if any(port.is_shaped_by_kernel for port in definition.outputs):
            raise NeedsData("its kernel decides the shape of an output")
        inputs = tuple((dtype_of(each), each.shape) for each in read)
        key = g.device.chip, g.node.operator, inputs, tuple(each is None or each.tobytes() for each in values)
        if key not in self._project.results:
            self._project.results[key] = _run_on_zeros(g.device, call, inputs, values)
        outputs, tasks = self._project.results[key]
        results = [Tensor(g.device, Slot(dtype.nbytes(math.prod(shape))), dtype, shape) for dtype, shape in outputs]
        user_operators.add_tasks(g, tasks, tuple(read), results)
        return results

    def _call(
        self, device: Device, definition: Definition, groups: list[list[Tensor]], named: dict[str, Any], count: int
    ) -> list[Tensor]:
        written = {port.name for port in definition.outputs}
        inputs: list[Any] = []
        for port, group in zip(definition.inputs, groups, strict=True):
            # Other nodes and runs share the inputs, so an operator that works in place gets copies.
            own = [device.tensor(each.numpy()) if port.name in written else each for each in group]
            inputs.append(own if port.presence == "dynamic" else next(iter(own), None))
        shapes = [each and list(each) for each in _open_shapes(definition, count)]
        try:
            returned = Operator(self._project, self._op_type)(*inputs, **named, output_shapes=shapes, device=device)
        except Undecided as error:
            raise invalid_argument(
                f"{error.cause}. Call it from a function given to `register_operator`, which can say so"
            ) from None
        outputs = returned if isinstance(returned, tuple) else (returned,)
        return [tensor for each in outputs for tensor in (each if isinstance(each, list) else [each])]


def _open_shapes(definition: Definition, count: int) -> list[resolution.Shapes | None]:
    """The lengths of the output lists follow from the node's number of outputs."""
    groups = _grouped(definition.outputs, range(count), "outputs")
    return [
        (None,) * len(group) if port.presence == "dynamic" else None
        for port, group in zip(definition.outputs, groups, strict=True)
    ]


def _run_on_zeros(
    like: Device, call: Callable[..., list[Tensor]], inputs: _Described, values: Sequence[Array | None]
) -> tuple[_Described, list[Task]]:
    """Time a kernel with no data, on a device of its own. `values` are those that the host half reads."""
    with Device(like.chip, threads=like.threads, float_mode=like.float_mode) as device:
        tensors = [
            device.tensor(np.zeros(shape, dtype.numpy) if known is None else known, dtype)
            for (dtype, shape), known in zip(inputs, values, strict=True)
        ]
        try:
            results, tasks = user_operators.profiled(device, lambda: call(device, *tensors, check=False))
        except KernelError as error:
            cause = str(error).partition("\n")[0].rstrip(".")
            raise NeedsData(f"its kernel is timed on zeros, and stops with this finding: {cause}") from None
    return tuple((dtype_of(each), each.shape) for each in results), tasks
