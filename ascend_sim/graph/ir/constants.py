"""Values that are known at conversion. They are computed only when something needs them."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Protocol, TypeVar, final

import numpy as np

from ascend_sim.dtypes import FLOAT16, Array, DType
from ascend_sim.errors import SimError
from ascend_sim.graph.ir.types import Type
from ascend_sim.host import memory
from ascend_sim.ops.common import host_routines
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.tensor import Shape, Tensor

_T = TypeVar("_T")
_MAX_CACHED_ELEMENTS = 4096  # a larger one is read once, to upload it


class NeedsData(SimError):
    """Raised in a dry run when a node needs values that are not there."""


class Source(Protocol):
    """A tensor in a weight file."""

    name: str
    is_missing: bool
    was_needed: bool
    """Whether it is missing, and a result may differ for that."""

    @property
    def is_loaded(self) -> bool: ...


def _reaches_limit(halves: Array) -> bool:
    """Whether an element is NaN or ±65504. Comparing the bits is far quicker than comparing float16."""
    return bool(halves.view(np.int16).max(initial=0) >= 0x7BFF or halves.view(np.uint16).max(initial=0) >= 0xFBFF)


@final
class Constant:
    """An array, or a value that only the host can hold. An estimate never reads a large one."""

    def __init__(
        self, type_: Type, compute: Callable[[], Any], *, is_invariant: bool = False, depth: int = 0,
        sources: frozenset[Source] = frozenset(),
    ) -> None:  # fmt: skip
        self.sources = sources
        """The external tensors that it is made of."""
        self.is_missing = bool(sources) and any(source.is_missing for source in sources)
        """Whether only its type is known. Reading it then raises `NeedsData`."""
        self.depth = depth
        """How many functions deep reading it goes."""
        self.type, self.shape, self._compute = type_, type_.static_shape or (), compute
        self.is_invariant = is_invariant
        """Whether it follows from the model alone, and not from the shapes of its inputs."""
        self.tensors: dict[Device, Tensor] = {}
        self.clipped_from: tuple[float, float] | None = None
        """The least and the greatest element before it was clipped to float16's range. It is known once read."""
        self.flushed_from: float | None = None
        """The value of a scalar that float16 has rounded to 0. It too is known once read."""
        self._payload: Any = None
        self._derived: dict[Hashable, Any] = {}

    @classmethod
    def of(cls, payload: object, *, is_invariant: bool = False) -> Constant:
        return cls(Type.of(payload), lambda: payload, is_invariant=is_invariant)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_small(self) -> bool:
        """Whether it is a tensor that is quick to compare with others."""
        return self.size <= _MAX_CACHED_ELEMENTS and self.type.dtype is not None and not self.is_missing

    @property
    def fingerprint(self) -> Hashable:
        """Equal for small constants of the same type and bits."""
        return self.type, self.read().tobytes()

    @property
    def is_on_disk(self) -> bool:
        """Whether reading it would read a weight file."""
        return not all(source.is_loaded for source in self.sources)

    def _note_need(self) -> None:
        for source in self.sources:
            source.was_needed = source.is_missing

    def read_or(self, filler: float) -> Any:
        """The values, or `filler` in each element if they are missing."""
        if not self.is_missing:
            return self.read()
        self._note_need()
        memory.require(16 * self.size, "a constant and its copies")
        return np.full(self.shape, filler, self.type.element)

    def read_if_known(self) -> Any:
        """The values, or None if they are missing."""
        return self._note_need() if self.is_missing else self.read()

    def read(self) -> Any:
        """The values, which the caller must not modify."""
        if self.is_missing:
            self._note_need()
            name = min(source.name for source in self.sources if source.is_missing)
            raise NeedsData(f"it needs the values of {name!r}, whose weight file is missing")
        if self.size > _MAX_CACHED_ELEMENTS:
            return self._compute()
        if self._payload is None:
            self._payload = self._compute()
        return self._payload

    def converted(self, dtype: DType) -> Constant:
        """The same values in another float type. Like the converter, this clips to float16's range."""
        if dtype is self.type.dtype:
            return self
        if dtype is FLOAT16:
            return self._clipped()
        return derive(dtype, [self], dtype, self.shape, lambda array: array.astype(dtype.numpy))

    def _clipped(self) -> Constant:
        def clip(array: Array) -> Array:
            narrow = host_routines.clipped(array, FLOAT16)
            if _reaches_limit(narrow) and (numbers := array[~np.isnan(narrow)]).size:
                made.clipped_from = float(numbers.min()), float(numbers.max())
            if array.size == 1 and array.item() and not narrow.item():
                made.flushed_from = float(array.item())
            return narrow

        made = derive(FLOAT16, [self], FLOAT16, self.shape, clip)
        return made

    def reshaped(self, shape: Shape) -> Constant:
        assert self.type.dtype is not None
        if shape == self.shape:
            return self
        return derive(shape, [self], self.type.dtype, shape, lambda array: array.reshape(shape))


def shared(key: Hashable, parents: Sequence[Constant], make: Callable[[bool], _T]) -> _T:
    """Call `make(is_invariant)`. What follows from invariants is made once, so all input shapes share the weights."""
    if not parents or not all(parent.is_invariant for parent in parents):
        return make(False)
    known, key = parents[0]._derived, (key, *parents[1:])  # noqa: SLF001
    if key not in known:
        known[key] = make(True)
    found: _T = known[key]
    return found


def derive(
    key: Hashable, parents: Sequence[Constant], dtype: DType, shape: Shape, function: Callable[..., Any]
) -> Constant:
    return derive_as(key, parents, Type(dtype.numpy, shape), function)


def derive_as(key: Hashable, parents: Sequence[Constant], type_: Type, function: Callable[..., Any]) -> Constant:
    """The constant `function(*arrays of parents)`. `key` tells the function from others of the same parents."""
    depth = 1 + max((parent.depth for parent in parents), default=0)
    sources = frozenset[Source]().union(*(parent.sources for parent in parents))

    def compute() -> Any:
        return function(*(parent.read() for parent in parents))

    def make(is_invariant: bool) -> Constant:
        return Constant(type_, compute, is_invariant=is_invariant, depth=depth, sources=sources)

    return shared(key, parents, make)
