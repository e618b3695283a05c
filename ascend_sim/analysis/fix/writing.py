"""Writes a draft as an ONNX model."""

from __future__ import annotations

import contextlib
import math
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import IO

import numpy as np
from onnx import GraphProto, ModelProto, TensorProto, TypeProto, ValueInfoProto, helper, numpy_helper

from ascend_sim.analysis.fix.draft import MAX_SMALL, Body, Draft
from ascend_sim.analysis.fix.reading import FIRST_WITH_DEFAULTS
from ascend_sim.graph.onnx import external, protos

_MIN_EXTERNAL_BYTES, _ALIGNMENT = 1024, 4096
_MAX_INLINE_BYTES = protos.MAX_BYTES - (1 << 27)  # leaves room for the nodes
_LAST_OLD_TYPE = TensorProto.BFLOAT16

Store = Callable[[str], TensorProto]


def _tensor(draft: Draft, name: str) -> TensorProto:
    stored = draft.constants[name]
    return numpy_helper.from_array(stored) if isinstance(stored, np.ndarray) else draft.load(stored)


def _stub(draft: Draft, name: str, **place: object) -> TensorProto:
    found = draft.types[name]
    assert found.element is not None
    code = helper.np_dtype_to_tensor_dtype(found.element)
    stub = TensorProto(data_type=code, dims=found.static_shape, data_location=TensorProto.EXTERNAL)
    for key, value in place.items():
        stub.external_data.add(key=key, value=str(value))
    return stub


class _Writer:
    def __init__(self, draft: Draft, store: Store, *, is_final: bool) -> None:
        self._draft, self._store, self._is_final = draft, store, is_final
        self._labels = dict(draft.labels) if is_final else {}
        for name in draft.output_names if is_final else ():
            if name in draft.constants:  # an Identity gives the output its name
                self._labels[name] = draft.value_names.take(name)

    def _label(self, name: str) -> str:
        return self._labels.get(name, name)

    def _info(self, name: str, declared: TypeProto | None) -> ValueInfoProto:
        known = self._draft.types[name].to_proto() if name in self._draft.types else None
        return ValueInfoProto(name=self._label(name), type=declared if self._is_final or known is None else known)

    def graph(self, body: Body, proto: GraphProto, placed: frozenset[str] = frozenset()) -> None:
        """A constant goes into the innermost graph that holds all its readers."""
        draft, is_main = self._draft, body is self._draft.graph
        inner = Counter(name for node in body.nodes for each in node.bodies.values() for name in {*each.reads()})
        direct = {*(name for node in body.nodes for name in node.inputs), *body.outputs}
        read = dict.fromkeys(name for name in body.reads() if name in draft.constants and name not in placed)
        own = [name for name in read if name in direct or inner[name] > 1]
        proto.name = body.name
        for name in own:
            proto.initializer.append(self._store(name))
            proto.initializer[-1].name = self._label(name)
        proto.input.extend(self._info(name, draft.declared.get(name)) for name in body.inputs)
        for node in body.nodes:
            written = proto.node.add()
            written.CopyFrom(node.to_proto())
            written.input[:], written.output[:] = map(self._label, node.inputs), map(self._label, node.outputs)
            for name, each in node.bodies.items():
                held = written.attribute.add(name=name, type="GRAPH")
                self.graph(each, held.g, placed.union(own))
            if node.schema is None or not self._is_final:  # nothing else says what such a node gives
                hinted = [name for name in node.outputs if name in draft.declared and name not in body.outputs]
                proto.value_info.extend(self._info(name, draft.declared[name]) for name in hinted)
        self._outputs(body, proto, is_main=is_main)

    def _outputs(self, body: Body, proto: GraphProto, *, is_main: bool) -> None:
        draft, made = self._draft, {name for node in body.nodes for name in node.outputs}
        defined = {self._label(name) for name in (*made, *body.inputs)}
        for at, name in enumerate(body.outputs):
            label = self._label(name)
            if is_main:
                wanted = draft.output_names[at] if self._is_final else label
            else:
                wanted = label if name in made and name not in body.outputs[:at] else draft.value_names.take(label)
            if wanted != label and wanted not in defined:
                maker = draft.output_nodes.get(wanted)
                is_free = maker and all(node.name != maker for node in proto.node)
                own = maker if is_free else draft.node_names.take(wanted)
                proto.node.append(helper.make_node("Identity", [label], [wanted], own))
                defined.add(wanted)
            if at < len(body.output_types):
                proto.output.append(self._info(name, body.output_types[at]))
                proto.output[-1].name = wanted


def _model(draft: Draft, store: Store, *, is_final: bool) -> ModelProto:
    source = draft.source
    model = ModelProto(
        producer_name=source.producer_name, producer_version=source.producer_version, domain=source.domain,
        model_version=source.model_version, doc_string=source.doc_string, metadata_props=source.metadata_props,
        functions=source.functions, opset_import=[helper.make_opsetid(*each) for each in draft.opsets.items()],
    )  # fmt: skip
    _Writer(draft, store, is_final=is_final).graph(draft.graph, model.graph)
    elements = {found.element for found in draft.types.values() if found.element is not None}
    is_recent = any(helper.np_dtype_to_tensor_dtype(each) > _LAST_OLD_TYPE for each in elements) or source.functions
    least = helper.find_min_ir_version_for(list(model.opset_import), ignore_unknown=True)
    model.ir_version = max(least, FIRST_WITH_DEFAULTS, source.ir_version if is_recent else 0)
    return model


def outline(draft: Draft) -> ModelProto:
    """The model without its weights, and with only the types that hold in every run."""

    def store(name: str) -> TensorProto:
        return _tensor(draft, name) if _elements(draft, name) <= MAX_SMALL else _stub(draft, name)

    return _model(draft, store, is_final=False)


def unwritten(draft: Draft) -> ModelProto:
    """The finished model, with its external weights still in the original's files."""

    def store(name: str) -> TensorProto:
        return stored if isinstance(stored := draft.constants[name], TensorProto) else _tensor(draft, name)

    return _model(draft, store, is_final=True)


def _elements(draft: Draft, name: str) -> int:
    return math.prod(draft.types[name].static_shape or ())


def _bytes(draft: Draft, name: str) -> int:
    return _elements(draft, name) * np.dtype(draft.types[name].element).itemsize


def data_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.data")


def has_data_file(draft: Draft) -> bool:
    """Whether the weights go into a file of their own: if the model's did, or if they are too large for one file."""
    stored = sum(_bytes(draft, name) for name in set(draft.graph.reads()) & draft.constants.keys())
    return stored >= _MIN_EXTERNAL_BYTES and (bool(external.locations(draft.source)) or stored > _MAX_INLINE_BYTES)


def write(draft: Draft, path: Path) -> None:
    """Write the model, and its data file if it has one. One weight is in memory at a time."""

    def store(name: str, stream: IO[bytes] | None) -> TensorProto:
        tensor = _tensor(draft, name)
        if stream is None or _bytes(draft, name) < _MIN_EXTERNAL_BYTES or tensor.data_type == TensorProto.STRING:
            return tensor
        raw = tensor.raw_data or numpy_helper.from_array(protos.to_array(tensor)).raw_data
        stream.write(bytes(-stream.tell() % _ALIGNMENT))
        stub = _stub(draft, name, location=data_path(path).name, offset=stream.tell(), length=len(raw))
        stream.write(raw)
        return stub

    with data_path(path).open("wb") if has_data_file(draft) else contextlib.nullcontext() as stream:
        model = _model(draft, lambda name: store(name, stream), is_final=True)
    path.write_bytes(model.SerializeToString())
