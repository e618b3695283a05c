"""Finds an interval that holds every element of a value."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import ml_dtypes
import numpy as np

from ascend_sim.analysis.fix.draft import Node
from ascend_sim.analysis.fix.editor import Editor, Unknown
from ascend_sim.graph.ir.operators import MOVES

_MAX_LENGTH, _MAX_PRODUCT = 1 << 28, 1e20
_MAX_READ, _MAX_DEPTH = 1 << 24, 100
_SHORT_AXES = f"An open dimension is at most {_MAX_LENGTH:,} long"
_FINITE_SCORES = "The scores of attention are finite before the mask is added"
_SELECTS = MOVES | {"Reshape", "Squeeze", "Unsqueeze", "Flatten", "Identity", "ReduceMax", "ReduceMin", "Compress"}
INDEX_PORTS = dict.fromkeys(("Gather", "GatherElements", "GatherND", "ScatterElements", "ScatterND"), 1)


class Interval(NamedTuple):
    """An infinite end means that an element may be infinite, or NaN."""

    low: float
    high: float
    assumptions: frozenset[str] = frozenset()

    def within(self, low: float, high: float) -> bool:
        return low <= self.low and self.high <= high


_ANY = Interval(-math.inf, math.inf)


def _spanning(ends: Iterable[float], *parts: Interval) -> Interval:
    ends = list(ends)
    if any(end != end for end in ends):
        return _ANY
    return Interval(min(ends), max(ends), frozenset().union(*(part.assumptions for part in parts)))


def _hull(*parts: Interval) -> Interval:
    return _spanning((end for part in parts for end in part[:2]), *parts)


def _corners(combine: Callable[[float, float], float], a: Interval, b: Interval) -> Interval:
    return _spanning((combine(x, y) for x in a[:2] for y in b[:2]), a, b)


_MONOTONIC: dict[str, Callable[[float, float], float]] = {
    "Add": lambda x, y: x + y, "Sub": lambda x, y: x - y, "Mul": lambda x, y: x * y, "Max": max, "Min": min,
}  # fmt: skip


def of_type(dtype: np.dtype[np.generic]) -> Interval:
    """The finite values of a type."""
    if dtype.kind == "b":
        return Interval(0, 1)
    if dtype.kind in "iu":
        return Interval(int(np.iinfo(dtype.name).min), int(np.iinfo(dtype.name).max))
    try:
        limits = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
        return Interval(float(limits.min), float(limits.max))
    except ValueError:
        raise Unknown from None


class Bounds:
    """For the values that an editor has passed."""

    def __init__(self) -> None:
        self._known: dict[str, Interval] = {}
        self._depth = 0

    def of(self, e: Editor, name: str) -> Interval:
        if name not in self._known:
            self._depth += 1
            try:
                found = self._find(e, name) if self._depth < _MAX_DEPTH else _ANY
            except Unknown:
                found = _ANY
            self._depth -= 1
            self._known[name] = self._in_type(e, name, found)
        return self._known[name]

    def _in_type(self, e: Editor, name: str, found: Interval) -> Interval:
        """An integer that overflows may be anything, and a float becomes infinite."""
        try:
            limits = of_type(dtype := e.element(name))
        except Unknown:
            return _ANY
        if dtype.kind in "biu":
            return found if found.within(limits.low, limits.high) else limits
        # Rounding keeps the order of values, but may move an end outwards: 2**31 - 1 becomes 2**31 in float32.
        low, high = (float(dtype.type(end)) if limits.low <= end <= limits.high else end for end in found[:2])
        return found._replace(
            low=low if low >= limits.low else -math.inf, high=high if high <= limits.high else math.inf
        )

    def _length(self, e: Editor, name: str, axis: int | None = None) -> Interval:
        """From 0 to the length of an axis, or of the longest."""
        shape = e.type(name).shape
        sizes = [None] if shape is None else shape if axis is None else [shape[axis % len(shape)]]
        if None in sizes:
            return Interval(0, max(_MAX_LENGTH, *(size or 0 for size in sizes)), frozenset([_SHORT_AXES]))
        return Interval(0, max((size or 0 for size in sizes), default=0))

    def _find(self, e: Editor, name: str) -> Interval:
        if (array := e.draft.array(name, _MAX_READ)) is not None:
            if array.dtype.kind in "cOUS" or not array.size:
                return _ANY if array.size else Interval(0, 0)
            return _spanning(end.item() for end in (array.min(), array.max()))
        is_mask = "mask" in name.lower() and name in e.draft.graph.inputs and name not in e.draft.not_binary
        if is_mask and e.element(name).kind in "iu":
            return Interval(0, 1, frozenset([f"The input {name} holds only 0 and 1"]))
        node = e.producers.get(name)
        if node is None or node.domain or e.operator(node) is None:
            return _ANY
        return self.of_result(e, node, node.outputs.index(name))

    def of_result(self, e: Editor, node: Node, index: int = 0) -> Interval:
        """Before it is rounded to its type."""
        op, x = node.op_type, node.input(0)

        def operand(at: int) -> Interval:
            return self.of(e, node.inputs[at])

        if op in ("Shape", "NonZero", "ArgMax", "ArgMin") or (op == "TopK" and index == 1):
            return self._length(e, x, None if op in ("Shape", "NonZero") else node.get("axis"))
        if op in _SELECTS or op == "TopK":
            return operand(0)
        if op in _MONOTONIC and len(node.inputs) == 2:
            return _corners(_MONOTONIC[op], operand(0), operand(1))
        is_integer = e.element(node.outputs[index]).kind in "iu"
        match op:
            case "Cast":
                return _hull(operand(0), Interval(0, 0)) if e.element(node.outputs[0]).kind != "b" else Interval(0, 1)
            case "Floor" | "Ceil" | "Round":
                return _corners(_MONOTONIC["Add"], operand(0), Interval(-1, 1))
            case "Concat":
                return _hull(*map(operand, range(len(node.inputs))))
            case "Where":
                return _hull(operand(1), operand(2))
            case "Range":
                return _hull(operand(0), operand(1))
            case "ScatterND" | "ScatterElements" if node.get("reduction", "none") == "none":
                return _hull(operand(0), operand(2))
            case "ConstantOfShape":
                return _spanning([node.get("value", np.zeros(1)).item()])
            case "Trilu" | "Relu":
                return _hull(operand(0), Interval(0, 0))
            case "Pad" if "value" not in node.attributes:
                return _hull(operand(0), operand(2) if node.input(2) else Interval(0, 0))
            case "Neg" | "Abs":
                flipped = _corners(_MONOTONIC["Mul"], operand(0), Interval(-1, -1))
                return flipped if op == "Neg" else _hull(flipped, operand(0))._replace(low=0)
            case "Clip" if node.input(1) and node.input(2) and is_integer:
                return _hull(operand(1), operand(2))
            case "Div" if operand(1).low > 0 or operand(1).high < 0:
                return _hull(_corners(lambda a, b: a / b, operand(0), operand(1)), Interval(0, 0))
            case "Div" if is_integer:
                return _corners(_MONOTONIC["Mul"], operand(0), Interval(-1, 1))
            case "Mod" if is_integer:
                is_positive = operand(0).low >= 0 and operand(1).low >= 0
                return _hull(_corners(_MONOTONIC["Mul"], operand(1), Interval(0 if is_positive else -1, 1)))
            case "CumSum":
                return _corners(_MONOTONIC["Mul"], operand(0), self._length(e, x, int(e.array(node.inputs[1]).item())))
            case "ReduceSum":
                listed = e.array(node.inputs[1]).tolist() if node.input(1) else node.get("axes")
                total = operand(0)
                for axis in listed or range(e.rank(x)):
                    total = _corners(_MONOTONIC["Mul"], total, self._length(e, x, axis))
                return total
            case "Tanh" if operand(0).within(-1e300, 1e300):
                return operand(0)._replace(low=-1, high=1)
            case "MatMul" | "Gemm" | "Einsum" if node.input(1) and not is_integer:
                limit = min(_MAX_PRODUCT, of_type(e.element(x)).high / 2)
                product = Interval(-limit, limit, frozenset([_FINITE_SCORES]))
                if op != "Gemm" or not node.input(2):
                    return product
                bias = _corners(_MONOTONIC["Mul"], operand(2), _spanning([node.get("beta")]))  # it may be the mask
                return _corners(_MONOTONIC["Add"], product, bias)
        return _ANY
