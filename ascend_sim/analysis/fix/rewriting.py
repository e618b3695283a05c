"""Reads a model, and runs the passes over it."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Collection, Mapping, Sequence

from onnx import ModelProto, TensorProto, shape_inference, version_converter

from ascend_sim.analysis.fix import reading
from ascend_sim.analysis.fix.draft import Draft
from ascend_sim.analysis.fix.passes import PASSES
from ascend_sim.analysis.fix.passes.freeze_shapes import declare_outputs
from ascend_sim.chips import Chip
from ascend_sim.graph.ir import DEFAULT_DOMAIN
from ascend_sim.graph.onnx import external, protos, registry, structure
from ascend_sim.graph.reference.schemas import plain_domain

_FIRST_WITH_BROADCASTING = 7


def _opsets(model: ModelProto) -> dict[str, int]:
    return {plain_domain(entry.domain): entry.version for entry in model.opset_import}


def _with_data(path: str, tensor: TensorProto) -> TensorProto:
    if tensor.data_location != TensorProto.EXTERNAL:
        return tensor
    return TensorProto(data_type=tensor.data_type, dims=tensor.dims, raw_data=external.Extent(tensor, path).read())


def _read_attributes(model: ModelProto, path: str) -> None:
    """Only initializers and the values of Constant nodes can wait in their files."""
    graphs = [model.graph]
    for graph in graphs:
        graphs += [a.g for node in graph.node for a in node.attribute if a.type == a.GRAPH]
        held = (a for node in graph.node for a in node.attribute if (node.op_type, a.name) != ("Constant", "value"))
        for tensor in (*external.in_attributes(held, enters_bodies=False), *external.parts(graph.sparse_initializer)):
            if tensor.data_location == TensorProto.EXTERNAL:
                tensor.CopyFrom(_with_data(path, tensor))


def rewritten(
    path: str, chip: Chip, sizes: Mapping[str, Sequence[int]], flagged: Collection[str], out_nodes: Sequence[str] = (),
    not_binary: Collection[str] = (),
) -> Draft:  # fmt: skip
    """The importer must have taken the model. `sizes`, `flagged` and `not_binary` are as in `Draft`."""
    source = protos.read_model(path, with_external_data=False)
    model, own = structure.flattened(source), _opsets(source).get("")
    if own is not None and own < _FIRST_WITH_BROADCASTING:
        with contextlib.suppress(RuntimeError, version_converter.ConvertError, shape_inference.InferenceError):
            model = version_converter.convert_version(model, _FIRST_WITH_BROADCASTING)
    kept = [each for each in model.functions if registry.versions(each.domain or DEFAULT_DOMAIN, each.name)]
    inlined = len(source.functions) - len(kept)
    del model.functions[:]
    model.functions.extend(kept)
    _read_attributes(model, path)
    load = functools.partial(_with_data, path)
    draft = Draft(model, load, chip, _opsets(model), sizes=sizes)
    draft.flagged, draft.not_binary = frozenset(flagged), frozenset(not_binary)
    if inlined:
        draft.record("Inlined the model's functions")
    reading.read_graph(draft, model.graph, out_nodes)
    for each in PASSES:
        each(draft)
    declare_outputs(draft)
    if own is not None and (now := draft.opsets[""]) != own:
        draft.changes = {f"{'Lowered' if now < own else 'Raised'} the opset from {own} to {now}": [], **draft.changes}
    return draft
