"""ONNX's own messages: the model file, tensors and types."""

from __future__ import annotations

import os
import reprlib
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import ModelProto, SparseTensorProto, TensorProto, ValueInfoProto, helper, numpy_helper

from ascend_sim import dtypes
from ascend_sim.dtypes import Array, DType
from ascend_sim.errors import SimError, Status, invalid_argument

ModelSource: TypeAlias = "str | os.PathLike[str] | bytes | ModelProto"


def read_model(source: ModelSource) -> ModelProto:
    """The caller's own `ModelProto` is only read."""
    if not isinstance(source, str | os.PathLike | bytes | bytearray | memoryview | ModelProto):
        raise invalid_argument(f"a model is a path, bytes or a ModelProto, not {reprlib.repr(source)}")
    what = os.fspath(source) if isinstance(source, str | os.PathLike) else "the model"
    try:
        if isinstance(source, str | os.PathLike):
            model = onnx.load(source, format="protobuf")
        else:
            model = source if isinstance(source, ModelProto) else ModelProto.FromString(bytes(source))
    except DecodeError:
        raise invalid_argument(f"{what} is not an ONNX model, or is cut short") from None
    except (OSError, ValueError, onnx.checker.ValidationError) as error:
        raise invalid_argument(f"cannot read {what}, or its external data: {error}") from None
    if not model.HasField("graph") or not model.opset_import:
        raise invalid_argument(f"{what} is not an ONNX model, or is cut short: it has no graph or imports no opset")
    return model


def element_type(code: int) -> DType:
    try:
        return dtypes.of(helper.tensor_dtype_to_np_dtype(code))
    except (KeyError, SimError):
        name = TensorProto.DataType.Name(code) if code in TensorProto.DataType.values() else f"number {code}"
        raise SimError(f"the chips have no dtype for ONNX's {name}", Status.NO_KERNEL) from None


def to_array(tensor: TensorProto | SparseTensorProto) -> Array:
    if isinstance(tensor, SparseTensorProto):
        values, indices = to_array(tensor.values), to_array(tensor.indices)
        try:
            dense = np.zeros(tuple(tensor.dims), values.dtype)
            (dense.reshape(-1) if indices.ndim == 1 else dense)[tuple(np.atleast_2d(indices.T))] = values
        except (IndexError, ValueError, MemoryError) as error:
            raise invalid_argument(f"sparse tensor {tensor.values.name!r} is broken: {error}") from None
        return dense
    element_type(tensor.data_type)
    if tensor.data_location == TensorProto.EXTERNAL:
        raise invalid_argument(f"tensor {tensor.name!r} has external data, so give the model by its path")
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
    """The same, with what a run needs."""

    description: NodeArg
    dtype: DType | None
    is_sequence: bool


def port(info: ValueInfoProto, *, must_be_typed: bool) -> Port:
    is_sequence = info.type.HasField("sequence_type")
    element = info.type.sequence_type.elem_type if is_sequence else info.type
    kind = element.WhichOneof("value")
    if kind not in (None, "tensor_type"):
        raise SimError(f"its type is {kind}; only tensors and sequences of tensors are supported", Status.NO_KERNEL)
    tensor = element.tensor_type
    if must_be_typed and not tensor.elem_type:
        raise invalid_argument("it has no element type")
    dtype = element_type(tensor.elem_type) if tensor.elem_type else None
    text = f"tensor({TensorProto.DataType.Name(tensor.elem_type).lower()})"
    shape: list[int | str | None] = [
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param or None
        for dim in tensor.shape.dim
    ]
    description = NodeArg(
        info.name, f"seq({text})" if is_sequence else text, shape if tensor.HasField("shape") else None
    )
    return Port(description, dtype, is_sequence)
