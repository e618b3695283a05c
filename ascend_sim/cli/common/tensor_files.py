"""Reads raw `.bin` files and ONNX's `.pb` test data, and lists the files of a folder of inputs."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ascend_sim.cli.common import files
from ascend_sim.cli.common.report import UsageError
from ascend_sim.cli.common.values import Value
from ascend_sim.dtypes import Array, DType
from ascend_sim.errors import SimError

if TYPE_CHECKING:
    from ascend_sim.graph.onnx.protos import Port

_SUFFIXES = ".bin", ".npy", ".npz", ".pb"
_TYPES_BY_WIDTH = {1: "uint8", 2: "float16", 4: "float32 or int32", 8: "float64 or int64"}


class Raw(NamedTuple):
    """The little-endian elements of a tensor in row-major order, with no type or shape."""

    content: bytes
    path: str

    def fits(self, dtype: DType, shape: Sequence[int]) -> bool:
        return len(self.content) == dtype.nbytes(math.prod(shape))

    def array(self, dtype: DType, shape: Sequence[int]) -> Array:
        if dtype.bits % 8:
            raise UsageError(f"{self.path} does not say how its {dtype} values are packed; give them as a .npy file")
        if dtype.kind == "bool" and max(self.content, default=0) > 1:
            raise UsageError(f"{self.path} is read as bools, but it has bytes other than 0 and 1")
        return np.frombuffer(self.content, dtype.numpy).reshape(shape).copy()

    def other_type(self, shape: Sequence[int]) -> str | None:
        """The usual types for which the file has the size of this shape."""
        width, rest = divmod(len(self.content), math.prod(shape) or 1)
        return None if rest else _TYPES_BY_WIDTH.get(width)


def _in_natural_order(name: str) -> list[int | str]:
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"([0-9]+)", name))]


def listed(folder: str) -> tuple[list[str], list[str]]:
    """A folder's tensor files and its subfolders, with 2 before 10. Test data's expected outputs are left out."""
    try:
        names = sorted((name for name in os.listdir(folder) if not name.startswith(".")), key=_in_natural_order)
    except OSError as error:
        raise UsageError(f"cannot read {folder}: {error.strerror}") from None
    paths = [os.path.join(folder, name) for name in names if not re.fullmatch(r"output_\d+\.pb", name)]
    folders = list(filter(os.path.isdir, paths))
    return [path for path in paths if path.lower().endswith(_SUFFIXES) and not os.path.isdir(path)], folders


def position_of(path: str) -> int | None:
    """Test data have the model's inputs by position, as `input_0.pb`."""
    match = re.fullmatch(r"input_([0-9]{1,9})\.pb", os.path.basename(path))
    return int(match[1]) if match else None


def read_proto(content: bytes, path: str, port: Port | None) -> tuple[str, Value]:
    """The name and the value in a `.pb` file. Its bytes do not say which message they are, so the input's type does."""
    import onnx  # slow to import
    from google.protobuf.message import DecodeError

    from ascend_sim.graph.onnx.protos import to_array

    is_sequence, is_optional = bool(port and port.is_sequence), bool(port and port.is_optional)
    kind = onnx.OptionalProto if is_optional else onnx.SequenceProto if is_sequence else onnx.TensorProto
    try:
        outer: Any = kind.FromString(content)
        message = outer
        if is_optional:
            message = outer.sequence_value if is_sequence else outer.tensor_value
        if not (message.elem_type == onnx.SequenceProto.TENSOR if is_sequence else message.data_type):
            raise DecodeError
        if is_sequence:
            return str(outer.name), [to_array(tensor) for tensor in message.tensor_values]
        return str(outer.name), to_array(message)
    except DecodeError:
        raise UsageError(f"cannot read {path}: it is not an ONNX {kind.__name__} with a value in it") from None
    except SimError as error:
        raise UsageError(f"cannot read {path}: {error}") from None


def read(path: str, port: Port | None = None) -> tuple[str, Value | Raw | dict[str, Array]]:
    """The name that a file gives its tensor, if any, and its content. NumPy's formats are known under any suffix."""
    content, suffix = files.read_bytes(path), os.path.splitext(path)[1].lower()
    if suffix not in (".bin", ".pb") or files.has_arrays(content):
        return "", files.parse_arrays(content, path)
    return ("", Raw(content, path)) if suffix == ".bin" else read_proto(content, path, port)
