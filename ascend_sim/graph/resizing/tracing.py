"""Stand-ins for the lengths and constants that change, which record what the passes ask about them.

A stand-in lacks whatever it cannot record. A pass that needs such a thing raises, and so decides nothing unseen.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Hashable
from typing import Any, cast

from ascend_sim.dtypes import DType
from ascend_sim.graph.ir import Constant, Graph, Type, Value


def now(fact: Any) -> Any:
    """What a length or a constant is for the present shapes."""
    return fact.get() if isinstance(fact, _Length | _Constant) else fact


def is_hidden(value: Value) -> bool:
    return isinstance(value.constant, _Constant) or any(isinstance(dim, _Length) for dim in value.shape or ())


class Trace:
    """The questions that the passes have asked while they rewrote `graph`, with the answers."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._answers = graph, list[tuple[Callable[[], object], object]]()
        self._compared: list[_Constant] = []
        self._fixed: set[Hashable] = set()

    def hide(self, value: Value, source: Value, axes: frozenset[int]) -> None:
        """Give `value` stand-ins for these axes of `source`, and for its constant."""

        def length(axis: int) -> _Length:
            return _Length(self, lambda: (source.shape or ())[axis])

        dims = tuple(length(axis) if axis in axes else dim for axis, dim in enumerate(value.shape or ()))
        value.type = value.type._replace(shape=cast(Any, dims))
        if value.constant:
            value.constant = cast(Constant, _Constant(self, value.type, lambda: source.constant, _own_copy))

    def ask(self, question: Callable[[], Any]) -> Any:
        self._answers.append((question, answer := question()))
        return answer

    def compare(self, constant: _Constant) -> None:
        """Note that a pass looks for the constants that equal this one."""
        if not self._compared:
            read = (value.constant for node in self._graph.all_nodes() for value in node.inputs if value)
            self._fixed = {each.fingerprint for each in read if isinstance(each, Constant) and each.is_small}
        self._compared.append(constant)

    def _equals(self) -> list[Hashable]:
        """For each compared constant, the fixed one that it equals, or else the position of the first that does."""
        first: dict[Hashable, int] = {}
        found = (constant.get().fingerprint for constant in self._compared)
        return [each if each in self._fixed else first.setdefault(each, at) for at, each in enumerate(found)]

    def close(self) -> None:
        self.ask(self._equals)

    def holds(self) -> bool:
        """Whether every question has the same answer for the present shapes."""
        return all(question() == answer for question, answer in self._answers)


def _question(compare: Callable[[Any, Any], bool]) -> Callable[[_Length, object], bool]:
    def method(self: _Length, other: object) -> bool:
        return other is not None and bool(self.trace.ask(lambda: compare(self.get(), now(other))))

    return method


class _Length:
    def __init__(self, trace: Trace, get: Callable[[], Any]) -> None:
        self.trace, self.get = trace, get

    __eq__, __lt__, __le__ = _question(operator.eq), _question(operator.lt), _question(operator.le)
    __gt__, __ge__ = _question(operator.gt), _question(operator.ge)

    def __bool__(self) -> bool:
        return self != 0

    def __mul__(self, other: object) -> _Length:
        return _Length(self.trace, lambda: self.get() * now(other))

    __rmul__ = __mul__


class _Constant:
    """It stands for `make(source())`."""

    is_missing = False

    def __init__(
        self, trace: Trace, type_: Type, source: Callable[[], Any], make: Callable[[Constant], Constant]
    ) -> None:
        self._trace, self._source, self._make = trace, source, make
        self.type, self.shape, self.size = type_, type_.shape, math.prod(cast(Any, type_.shape))
        self._made: tuple[Constant, Constant] | None = None

    def get(self) -> Constant:
        source = self._source()
        if self._made is None or self._made[0] is not source:
            self._made = source, self._make(source)
        return self._made[1]

    @property
    def fingerprint(self) -> Hashable:
        self._trace.compare(self)
        return self.get().fingerprint

    def converted(self, dtype: DType) -> _Constant:
        if dtype is self.type.dtype:
            return self
        type_ = self.type._replace(element=dtype.numpy)
        return _Constant(self._trace, type_, self.get, lambda constant: constant.converted(dtype))


def _own_copy(constant: Constant) -> Constant:
    """Each folded node has its own constant, and so its own weight, though equal ones were computed once."""
    return Constant(constant.type, constant.read, sources=constant.sources)
