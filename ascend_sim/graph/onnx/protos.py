"""Reads ONNX's protobuf messages: models, tensors and types."""

from __future__ import annotations

import functools
import math
import os
import reprlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, cast

import numpy as np
from google.protobuf.message import DecodeError
from onnx import ModelProto, SparseTensorProto, TensorProto, TypeProto, ValueInfoProto, numpy_helper

from ascend_sim.dtypes import Array, DType
from ascend_sim.errors import SimError, Status, invalid_argument
from ascend_sim.graph.ir.types import Container, Type, chip_type
from ascend_sim.graph.onnx import external
from ascend_sim.graph.reference.typing_rules import host_type
from ascend_sim.host import files, memory
from ascend_sim.ops.images import Preprocessing

ModelSource: TypeAlias = "str | os.PathLike[str] | bytes | ModelProto"
MAX_BYTES = 1 << 31  # of a protobuf message


def path_of(source: ModelSource) -> str | None:
    return os.fsdecode(source) if isinstance(source, str | os.PathLike) else None


def read_model(source: ModelSource, *, with_external_data: bool = True) -> ModelProto:
    """Load a model. A `ModelProto` that is passed in is not modified."""
    if not isinstance(source, str | os.PathLike | bytes | bytearray | memoryview | ModelProto):
        raise invalid_argument(f"a model is a path, bytes or a ModelProto, not {reprlib.repr(source)}")
    path = path_of(source)
    what, content = "the model" if path is None else path, source
    if isinstance(content, str | os.PathLike):
        content = files.read_bytes(content, limit=MAX_BYTES)
    try:
        model = content if isinstance(content, ModelProto) else ModelProto.FromString(bytes(content))
    except DecodeError:
        raise invalid_argument(f"{what} is not an ONNX model, or is cut short, or is nested too deeply") from None
    if not model.HasField("graph") or not model.opset_import:
        raise invalid_argument(f"{what} is not an ONNX model, or is cut short: it has no graph or imports no opset")
    if path is not None and with_external_data:
        external.load(model, path)
    return model


def element_type(code: int) -> DType:
    found = chip_type(host_type(code))
    if found is None:
        raise SimError(f"the chips have no dtype for ONNX's {TensorProto.DataType.Name(code)}", Status.NO_KERNEL)
    return found


def needs_path(tensor: TensorProto) -> SimError:
    return invalid_argument(f"tensor {tensor.name!r} has external data, so give the model by its path")


def to_array(tensor: TensorProto | SparseTensorProto) -> Array:
    if isinstance(tensor, SparseTensorProto):
        values, indices = to_array(tensor.values), to_array(tensor.indices)
        try:
            if indices.min(initial=0) < 0:
                raise IndexError("an index is negative")
            memory.require(math.prod(tensor.dims) * values.itemsize, "a sparse tensor")
            dense = np.zeros(tuple(tensor.dims), values.dtype)
            (dense.reshape(-1) if indices.ndim == 1 else dense)[tuple(np.atleast_2d(indices.T))] = values
        except (IndexError, TypeError, ValueError) as error:
            raise invalid_argument(f"sparse tensor {tensor.values.name!r} is broken: {error}") from None
        return dense
    host_type(tensor.data_type)
    if tensor.data_location == TensorProto.EXTERNAL:
        raise needs_path(tensor)
    try:
        if min(tensor.dims, default=0) < 0:
            raise ValueError("a dimension is negative")
        return numpy_helper.to_array(tensor)
    except (ValueError, TypeError) as error:
        raise invalid_argument(f"the data of tensor {tensor.name!r} do not fit {list(tensor.dims)}: {error}") from None


@dataclass(frozen=True)
class NodeArg:
    """A model's input or output, described as onnxruntime does."""

    name: str
    type: str
    """Such as "tensor(float)" or "seq(tensor(int64))"."""
    shape: list[int | str | None] | None
    """For a sequence, that of its elements. None if even the rank is open."""


@dataclass(frozen=True)
class Port:
    """A graph's input or output, with the type details that a run needs."""

    description: NodeArg
    element: np.dtype[Any] | None = None
    """The element type of a tensor or a sequence. None for anything else."""
    is_sequence: bool = False
    is_optional: bool = False
    aipp: Preprocessing | None = None
    """The settings of AIPP, if the input takes raw images."""

    def model_dims(self, fed: Sequence[int | str | None]) -> list[int | str | None]:
        """The dimensions that `--input_shape` takes for an input that is fed with these."""
        return list(fed) if self.aipp is None else self.aipp.result_dims(fed)

    @functools.cached_property
    def dtype(self) -> DType | None:
        """`element`, if the chips have it."""
        return chip_type(self.element)

    @functools.cached_property
    def type(self) -> Type:
        container = " ".join(["optional"] * self.is_optional + ["sequence"] * self.is_sequence)
        if self.element is None:
            return Type(container="" if self.description.type.startswith("tensor") else "other")
        dims = None if container else self.description.shape
        shape = None if dims is None else tuple(dim if isinstance(dim, int) else None for dim in dims)
        return Type(self.element, shape, cast(Container, container))

    @property
    def fixed_shape(self) -> tuple[int, ...] | None:
        """The shape, if this is a plain tensor and the model fixes every dimension."""
        dims = self.description.shape
        if dims is None or self.is_sequence or self.is_optional or not all(isinstance(dim, int) for dim in dims):
            return None
        return tuple(dim for dim in dims if isinstance(dim, int))


def _type_text(declared: TypeProto) -> str:
    def element(code: int) -> str:
        host_type(code or TensorProto.FLOAT)
        return TensorProto.DataType.Name(code).lower()

    match declared.WhichOneof("value"):
        case "tensor_type" | None:
            return f"tensor({element(declared.tensor_type.elem_type)})"
        case "sequence_type":
            return f"seq({_type_text(declared.sequence_type.elem_type)})"
        case "optional_type":
            return f"optional({_type_text(declared.optional_type.elem_type)})"
        case "map_type":
            return f"map({element(declared.map_type.key_type)},{_type_text(declared.map_type.value_type)})"
        case other:
            raise SimError(f"its type is {other}, which is not supported", Status.NO_KERNEL)


def declared_type(info: ValueInfoProto) -> Type:
    """A hint, which is ignored if it is broken."""
    try:
        return Type.from_proto(info.type)
    except SimError:
        return Type()


def untyped(info: ValueInfoProto) -> Port:
    return Port(NodeArg(info.name, "tensor(undefined)", None))


def port(info: ValueInfoProto, *, must_be_typed: bool) -> Port:
    is_optional = info.type.HasField("optional_type")
    held = info.type.optional_type.elem_type if is_optional else info.type
    is_sequence = held.HasField("sequence_type")
    tensor, text = (held.sequence_type.elem_type if is_sequence else held).tensor_type, _type_text(info.type)
    if must_be_typed and "undefined" in text:
        raise invalid_argument("it has no element type")
    shape: list[int | str | None] = [
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param or None
        for dim in tensor.shape.dim
    ]
    description = NodeArg(info.name, text, shape if tensor.HasField("shape") else None)
    return Port(description, host_type(tensor.elem_type) if tensor.elem_type else None, is_sequence, is_optional)
