"""Works out a call's combination and its outputs' shapes and types, from the inputs' descriptions alone."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ascend_sim import dtypes
from ascend_sim.ascendc.projects import combinations, ge_types
from ascend_sim.ascendc.projects.combinations import Combination, Undecided, Wanted
from ascend_sim.ascendc.projects.host import HostHalf
from ascend_sim.ascendc.projects.records import Definition, Node, Shape, Tensors, TensorSpec
from ascend_sim.dtypes import Array, DType
from ascend_sim.errors import invalid_argument

_COUNT_ATTRIBUTES = ("num_split", "num_partitions", "num", "N")

Shapes = tuple[Shape | None, ...]
"""The shape of each of an output's tensors. None leaves it to the shape function."""


class Request(NamedTuple):
    inputs: Tensors
    attributes: tuple[Any, ...]
    shapes: Sequence[Shapes | None]
    """For each output. None leaves even the number of its tensors open."""
    types: Wanted
    """For each output."""
    formats: Wanted
    """For each input, and then each output."""
    origins: Mapping[int, Shape]
    """The dense shapes of the ports that are stored in a blocked format."""


def spec(dtype: DType, shape: Shape, values: Array | None) -> TensorSpec:
    data = None if values is None else dtypes.to_bytes(values).tobytes()
    return TensorSpec(shape, ge_types.NUMBER_OF[dtype], ge_types.ND, data)


def _count(definition: Definition, request: Request, at: int) -> int:
    """How many tensors an output has. A list is as long as an attribute says, or else as the first input list."""
    if (given := request.shapes[at]) is not None:
        return len(given)
    if definition.outputs[at].presence != "dynamic":
        return 1
    values = {each.name: value for each, value in zip(definition.attributes, request.attributes, strict=True)}
    counts = [values[name] for name in _COUNT_ATTRIBUTES if isinstance(values.get(name), int) and values[name] > 0]
    counts += [len(request.inputs[n]) for n, port in enumerate(definition.inputs) if port.presence == "dynamic"]
    if not counts:
        raise Undecided(
            f"{definition.op_type} does not give the length of its output list `{definition.outputs[at].name}`",
            "pass the list's shapes in output_shapes, with None for each that the shape function infers",
        )
    return int(counts[0])


def _node(definition: Definition, request: Request, chosen: Combination, shapes: Sequence[Shapes]) -> Node:
    first = len(definition.inputs)
    formats = [own if given is None else given for own, given in zip(chosen.formats, request.formats, strict=True)]
    origins = {at: (shape, ge_types.origin_format(formats[at])) for at, shape in request.origins.items()}
    inputs = (
        tuple(each._replace(format=formats[at], origin=origins.get(at)) for each in specs)
        for at, specs in enumerate(request.inputs)
    )
    outputs = (
        tuple(TensorSpec(shape or (), chosen.types[at], formats[at], origin=origins.get(at)) for shape in each)
        for at, each in enumerate(shapes, first)
    )
    return Node(tuple(inputs), tuple(outputs), request.attributes)


def _inferred(host: HostHalf, definition: Definition, node: Node, shapes: list[Shapes]) -> list[Shapes]:
    found = host.infer_shapes(definition.op_type, node)
    is_open = found is None or any(min(shape, default=0) < 0 for each in found for shape in each)
    if is_open and any(port.is_shaped_by_kernel for port in definition.outputs):
        found = host.infer_largest_shapes(definition.op_type, node) or found
    completed = []
    for at, (port, given) in enumerate(zip(definition.outputs, shapes, strict=True)):
        own = found[at] if found else (None,) * len(given)
        completed.append(tuple(b if a is None else a for a, b in zip(given, own, strict=True)))
        if any(shape is None or min(shape, default=0) < 0 for shape in completed[-1]):
            cause = "has no shape function" if found is None else f"leaves the shape of `{port.name}` open"
            need = "its largest possible shape" if port.is_shaped_by_kernel else "a shape for each output"
            raise Undecided(f"{definition.op_type} {cause}", f"pass output_shapes=[...] with {need}")
    return completed


def resolve(host: HostHalf, definition: Definition, soc: str, request: Request) -> tuple[Combination, Node]:
    given = [specs[0].dtype if specs else None for specs in request.inputs]
    for port, specs, dtype in zip(definition.inputs, request.inputs, given, strict=True):
        if others := [each.dtype for each in specs if each.dtype != dtype]:
            both = " and ".join(map(ge_types.type_name, (specs[0].dtype, others[0])))
            raise invalid_argument(f"the tensors of `{port.name}` must have one dtype, but have {both}")
    shapes = [each or (None,) * _count(definition, request, at) for at, each in enumerate(request.shapes)]
    used = {at for at, tensors in enumerate((*request.inputs, *shapes)) if tensors}
    candidates = combinations.matching(definition, soc, [*given, *request.types], request.formats, used)
    if None in request.types:
        inferred = host.infer_dtypes(definition.op_type, _node(definition, request, candidates[0], shapes)) or ()
        for at, (found, wanted) in enumerate(zip(inferred, request.types, strict=False), len(given)):
            if found and wanted is None:
                candidates = combinations.narrowed(definition, candidates, at, found[0], "the dtype function")
    chosen = combinations.by_attributes(definition, candidates, request.attributes)
    if any(None in each for each in shapes):
        shapes = _inferred(host, definition, _node(definition, request, chosen, shapes), shapes)
    return chosen, _node(definition, request, chosen, shapes)
