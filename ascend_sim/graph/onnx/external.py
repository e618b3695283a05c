"""Finds and reads tensor data in files beside the model. Nothing outside the model's folder is read."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from onnx import AttributeProto, GraphProto, ModelProto, SparseTensorProto, TensorProto

from ascend_sim.errors import SimError, invalid_argument
from ascend_sim.host import memory

_TENSOR_KINDS = frozenset(
    {AttributeProto.TENSOR, AttributeProto.TENSORS, AttributeProto.SPARSE_TENSOR, AttributeProto.SPARSE_TENSORS}
)


def parts(sparse: Iterable[SparseTensorProto]) -> list[TensorProto]:
    return [part for tensor in sparse for part in (tensor.values, tensor.indices)]


def in_attributes(attributes: Iterable[AttributeProto], *, enters_bodies: bool) -> Iterator[TensorProto]:
    for a in attributes:
        if a.type in _TENSOR_KINDS:
            yield from (a.t, *a.tensors, *parts([a.sparse_tensor, *a.sparse_tensors]))
        elif a.type == a.GRAPH and enters_bodies:
            yield from _in_graph(a.g)


def _in_graph(graph: GraphProto) -> Iterator[TensorProto]:
    yield from (*graph.initializer, *parts(graph.sparse_initializer))
    yield from in_attributes((a for node in graph.node for a in node.attribute), enters_bodies=True)


def tensors(model: ModelProto) -> list[TensorProto]:
    """The model's tensors whose data are external."""
    found = list(_in_graph(model.graph))
    for function in model.functions:
        attributes = [*function.attribute_proto, *(a for node in function.node for a in node.attribute)]
        found += in_attributes(attributes, enters_bodies=True)
    return [tensor for tensor in found if tensor.data_location == TensorProto.EXTERNAL]


def _fields(tensor: TensorProto) -> dict[str, str]:
    return {entry.key: entry.value for entry in tensor.external_data}


def location(tensor: TensorProto) -> str:
    return str(_fields(tensor).get("location", ""))


def _file(location: object, model_path: Path) -> Path:
    """Resolve a data file. A symlink may also lead to the folder that the model links to, as in a download cache."""
    if not isinstance(location, str) or not location or "\0" in location:
        raise invalid_argument("that is not a path")
    found = Path(os.path.realpath(model_path.parent / location))
    folders = Path(os.path.realpath(model_path.parent)), Path(os.path.realpath(model_path)).parent
    if os.path.isabs(location) or ".." in Path(location).parts or not any(map(found.is_relative_to, folders)):
        raise invalid_argument("it is absolute, or may lead outside the model's folder")
    if found.exists() and not found.is_file():
        raise invalid_argument("it is not a regular file")
    return found


def _number(fields: dict[str, str], key: str) -> int | None:
    if key in fields and not re.fullmatch(r"[0-9]{1,20}", str(fields[key])):
        raise invalid_argument(f"its {key} must be a whole number from 0, not {fields[key]!r}")
    return int(fields[key]) if key in fields else None


def _version(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns


class Extent:
    """Where a tensor's data are. Making one checks the path, but the file need not exist."""

    def __init__(self, tensor: TensorProto, model_path: str) -> None:
        fields = _fields(tensor)
        self._what = f"tensor {tensor.name!r} from {fields.get('location')!r}, beside {model_path}"
        try:
            self._path = _file(fields.get("location"), Path(model_path))
            self._status = self._path.stat() if self._path.exists() else None
            self._offset, self._stated = _number(fields, "offset") or 0, _number(fields, "length")
        except (OSError, SimError) as error:
            raise self.refusal(error) from None
        rest = max(0, self._status.st_size - self._offset) if self._status else 0
        self.length = rest if self._stated is None else self._stated

    def refusal(self, cause: object) -> SimError:
        cause = getattr(cause, "strerror", None) or cause
        return invalid_argument(f"cannot read the external data of {self._what}: {cause}")

    def shortfall(self, usual_length: int = 0) -> str | None:
        """Why the file does not have the data. `usual_length` applies if the model states none."""
        if self._status is None:
            return "there is no such file"
        size, length = self._status.st_size, usual_length if self._stated is None else self._stated
        if self._offset + length > size:
            return f"it has {size:,} bytes, too few for {length:,} at the offset {self._offset:,}"
        return None if os.access(self._path, os.R_OK) else "there is no permission to read it"

    def read(self) -> bytes:
        try:
            if (why := self.shortfall()) or self._status is None:
                raise invalid_argument(str(why))
            if _version(self._path.stat()) != _version(self._status):
                raise invalid_argument("it has changed since the model was loaded")
            memory.require(3 * self.length, "the data and their copies")
            with self._path.open("rb") as stream:
                stream.seek(self._offset)
                return stream.read(self.length)
        except (OSError, SimError) as error:
            raise self.refusal(error) from None


def locations(model: ModelProto) -> set[str]:
    """The paths of the model's data files, relative to its folder."""
    return set(filter(None, map(location, tensors(model))))


def load(model: ModelProto, model_path: str) -> None:
    """Read all external data into `model`, in place."""
    for tensor in tensors(model):
        tensor.raw_data = Extent(tensor, model_path).read()
        tensor.data_location = TensorProto.DEFAULT
        del tensor.external_data[:]
