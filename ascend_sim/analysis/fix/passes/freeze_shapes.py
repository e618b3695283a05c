"""Gives the inputs their sizes, and finds what follows for the other values."""

from __future__ import annotations

import contextlib
import dataclasses
from collections import defaultdict
from collections.abc import Iterator

from onnx import GraphProto, TypeProto, ValueInfoProto, checker, shape_inference

from ascend_sim.analysis.fix import writing
from ascend_sim.analysis.fix.draft import Draft
from ascend_sim.analysis.fix.editor import refined
from ascend_sim.graph.ir import Type
from ascend_sim.graph.onnx import protos
from ascend_sim.graph.onnx.input_shapes import spelled


def _infos(graph: GraphProto) -> Iterator[ValueInfoProto]:
    yield from (*graph.input, *graph.value_info, *graph.output)
    for body in (a.g for node in graph.node for a in node.attribute if a.type == a.GRAPH):
        yield from _infos(body)


def _sized(declared: TypeProto, named: dict[str, int], sizes: tuple[int | None, ...] | None = None) -> TypeProto:
    sized = TypeProto()
    sized.CopyFrom(declared)
    dims = sized.tensor_type.shape.dim
    while sizes and len(dims) < len(sizes):
        dims.add()
    for dim, size in zip(dims, sizes or [None] * len(dims), strict=True):
        if (found := named.get(dim.dim_param) if size is None else size) is not None:
            dim.dim_value = found
    return sized


def declare_outputs(draft: Draft) -> None:
    """Give the outputs the sizes that have been found."""
    graph, declared = draft.graph, []
    for name, own in zip(graph.outputs, graph.output_types, strict=False):
        shape = draft.types.get(name, Type()).shape
        fits = shape is not None and own.tensor_type.HasField("shape") and len(own.tensor_type.shape.dim) == len(shape)
        declared.append(_sized(own, {}, shape) if fits else own)
    draft.graph = dataclasses.replace(graph, output_types=tuple(declared))


def freeze_shapes(draft: Draft) -> None:
    """Write the given sizes into the inputs.

    1. A named dimension gets the same size in the other inputs, and in the outputs. A name that is given two
       sizes is only a placeholder, such as "?".
    2. A size may replace one that the model declares, as in ATC. The outputs then lose theirs.
    """
    sizes = {name: tuple(None if size < 0 else size for size in dims) for name, dims in draft.sizes.items()}
    given, frozen, is_resized = defaultdict[str, set[int]](set), {}, False
    for name, dims in sizes.items():
        for dim, size in zip(draft.declared[name].tensor_type.shape.dim, dims, strict=False):
            is_resized |= dim.dim_value > 0 and size != dim.dim_value
            if dim.dim_param and size is not None:
                given[dim.dim_param].add(size)
    named = {name: found.pop() for name, found in given.items() if len(found) == 1}
    for name in draft.graph.inputs:
        old, new = draft.declared[name], _sized(draft.declared[name], named, sizes.get(name))
        for dim, size in zip(new.tensor_type.shape.dim, sizes.get(name, ()), strict=False):
            if size is None and dim.dim_value > 0:
                dim.Clear()
        draft.declared[name], draft.types[name] = new, protos.declared_type(ValueInfoProto(type=new))
        if new != old:
            frozen[name] = [-1 if size is None else size for size in draft.types[name].shape or ()]
    outputs = [_sized(each, named) for each in draft.graph.output_types]
    for dim in (dim for each in outputs for dim in each.tensor_type.shape.dim if is_resized):
        dim.Clear()
    draft.graph = dataclasses.replace(draft.graph, output_types=tuple(outputs))
    if frozen:
        shown = dict(list(frozen.items())[:2])
        draft.record(f"Froze the shapes {spelled(shown)}" + f" and {len(frozen) - 2} more" * (len(frozen) > 2))
    # ONNX's inference follows sizes through arithmetic on shapes, and into bodies.
    with contextlib.suppress(shape_inference.InferenceError, checker.ValidationError, ValueError, RuntimeError):
        for info in _infos(shape_inference.infer_shapes(writing.outline(draft), data_prop=True).graph):
            if info.name not in draft.constants:
                draft.types[info.name] = refined(protos.declared_type(info), draft.types.get(info.name))
