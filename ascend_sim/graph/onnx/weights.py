"""A model's external tensors, which stay in their files until something needs their values."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable

import numpy as np
from onnx import ModelProto, TensorProto, numpy_helper

from ascend_sim.dtypes import Array
from ascend_sim.errors import SimError, invalid_argument
from ascend_sim.graph import collector
from ascend_sim.graph.ir import Constant, Type
from ascend_sim.graph.onnx import external, protos
from ascend_sim.graph.reference.typing_rules import host_type
from ascend_sim.profiling.reporting.terminal import counted

_MAX_MADE_UP_ELEMENTS = 4096
_MAX_NAMED = 3


def _nbytes(tensor: TensorProto) -> int | None:
    """None if the tensor is broken, or holds strings."""
    try:
        element = host_type(tensor.data_type)
        np.broadcast_to(np.zeros((), element), tensor.dims)  # it refuses the shapes that no array can have
    except (SimError, ValueError):
        return None
    width = re.search(r"\d+", TensorProto.DataType.Name(tensor.data_type))  # the narrow types are packed
    bits = math.prod(tensor.dims) * (int(width[0]) if width else 8 * element.itemsize)
    return None if element.kind == "O" else -(-bits // 8)


class _Stored:
    """A `Source` of constants."""

    def __init__(self, tensor: TensorProto, name: str, extent: external.Extent | None, *, is_missing: bool) -> None:
        # A copy, since a reference to the tensor would keep the whole model in memory.
        self._header = TensorProto(name=str(tensor.name), data_type=tensor.data_type, dims=tensor.dims)
        self.name, self._extent, self.is_missing, self.was_needed = name, extent, is_missing, False
        self._array: Array | None = None

    @property
    def is_loaded(self) -> bool:
        return self._array is not None

    def read(self) -> Array:
        if self._array is not None:
            return self._array
        if self._extent is None or self.is_missing:
            raise invalid_argument(f"the external data of {self.name!r} are missing")
        whole = TensorProto(raw_data=self._extent.read())
        whole.MergeFrom(self._header)
        return protos.to_array(whole)

    def load(self) -> None:
        self._array = self.read()


class Weights:
    """Making one checks the paths and the sizes of the files, and reads none of them.

    A file that is absent, unreadable or too short counts as missing, as do all if the model has no `path`.
    """

    def __init__(self, model: ModelProto, path: str | None) -> None:
        self._path, self._stored = path, list[_Stored]()
        self.missing: dict[str, str] = {}
        """What is wrong with each file that cannot be used, by its location."""
        self.nbytes = 0
        self._refusal = ""
        for tensor in external.tensors(model):
            if path is None:
                self._miss(tensor, "the model was not given by its path", protos.needs_path(tensor))
                continue
            extent = external.Extent(tensor, path)
            self.nbytes += (size := _nbytes(tensor) or 0)
            if why := extent.shortfall(size):
                self._miss(tensor, why, extent.refusal(why))

    def _miss(self, tensor: TensorProto, why: str, refusal: SimError) -> None:
        self.missing.setdefault(external.location(tensor), why)
        self._refusal = self._refusal or str(refusal)

    def _source(self, tensor: TensorProto, name: str) -> _Stored:
        extent = None if self._path is None else external.Extent(tensor, self._path)
        stored = _Stored(tensor, name, extent, is_missing=external.location(tensor) in self.missing)
        size = _nbytes(tensor)
        if size is None or (extent and not stored.is_missing and extent.length != size):
            host_type(tensor.data_type)
            raise invalid_argument(f"the external data of tensor {name!r} do not fit {list(tensor.dims)}")
        return stored

    def constant(self, tensor: TensorProto, name: str) -> Constant:
        self._stored.append(stored := self._source(tensor, name))
        type_ = Type(host_type(tensor.data_type), tuple(tensor.dims))
        return Constant(type_, stored.read, is_invariant=True, sources=frozenset([stored]))

    def inline(self, tensors: Iterable[TensorProto], owner: str) -> None:
        """Read the tensors that cannot wait, such as attributes, in place. A small one that is missing becomes ones."""
        for tensor in tensors if self._path is not None else ():  # without a path, the model is the caller's
            if tensor.data_location == TensorProto.EXTERNAL:
                stored = self._source(tensor, owner)
                if stored.is_missing and math.prod(tensor.dims) <= _MAX_MADE_UP_ELEMENTS:
                    array, stored.was_needed = np.ones(tensor.dims, host_type(tensor.data_type)), True
                    self._stored.append(stored)
                else:
                    array = stored.read()
                tensor.CopyFrom(numpy_helper.from_array(array, str(tensor.name)))

    def require(self) -> None:
        """Read them all, or raise."""
        if self._refusal:
            raise invalid_argument(self._refusal)
        if self._stored and not self._stored[-1].is_loaded:
            collector.note_weights(self.nbytes)
            for stored in self._stored:
                stored.load()

    @property
    def unknown(self) -> list[str]:
        """The missing tensors whose values the compiler has asked for."""
        return list(dict.fromkeys(stored.name for stored in self._stored if stored.was_needed))

    @property
    def note(self) -> str | None:
        if not (names := self.unknown):
            return None
        listed = ", ".join(names[:_MAX_NAMED]) + ", ..." * (len(names) > _MAX_NAMED)
        return (
            f"the missing weight file also holds {counted(len(names), 'constant')} that the compiler reads ({listed}), "
            "so shapes, fusions, times and blockers may differ with it"
        )
