"""Moves integer nodes to the AI Core, in a type that holds all their values."""

from __future__ import annotations

from typing import Any

import numpy as np

from ascend_sim.analysis.fix.bounds import INDEX_PORTS, Bounds, Interval, of_type
from ascend_sim.analysis.fix.draft import Draft, Node, type_name
from ascend_sim.analysis.fix.editor import Editor, Results, Unknown, rule
from ascend_sim.analysis.fix.passes.fold_constants import rewrite
from ascend_sim.graph.ir.types import chip_type
from ascend_sim.ops.casts.operator import aicore_pairs
from ascend_sim.ops.common.placement import kernels

_INT32, _INT64, _FLOAT32 = map(np.dtype, (np.int32, np.int64, np.float32))
_EXACT_IN_HALVES = Interval(-2048, 2048)
"""The precision mode may narrow a float32 node."""
_MAY_NOT_FIT = "nothing in the model shows that its values fit a type that the AI Core has for it"
_MOVES = "Expand Pad Tile Where ScatterND Concat Slice Gather GatherElements GatherND Transpose Split Trilu"
_WITHOUT_FRACTIONS = f"{_MOVES} ArgMax ArgMin TopK NonZero ReduceMax ReduceMin ReduceSum CumSum Clip Max Min"
RETYPED = f"{_WITHOUT_FRACTIONS} Abs Neg Sign Add Sub Mul Div Mod Relu Equal Less LessOrEqual Greater GreaterOrEqual"


class _Retyping:
    def __init__(self, draft: Draft) -> None:
        self._draft, self._bounds, self._pairs = draft, Bounds(), aicore_pairs(draft.chip.family.name)
        self._sources: dict[str, str] = {}
        """The result of a Cast that changed no value, and what it read."""
        # A node in a body may not run, so it proves nothing about its indices.
        indexing = (node for node in draft.graph.nodes if node.op_type in INDEX_PORTS and not node.domain)
        self._indices = {node.input(INDEX_PORTS[node.op_type]): node.inputs[0] for node in indexing}

    def _interval(self, e: Editor, name: str, found: Interval) -> Interval:
        """An index outside its axis is an error in the model too."""
        sizes = e.type(self._indices[name]).static_shape if name in self._indices else None
        if not sizes or found.within(-max(sizes), max(sizes)):
            return found
        return Interval(-max(sizes), max(sizes), frozenset(["Every index lies inside its axis"]))

    def _route(self, src: np.dtype[Any], dst: np.dtype[Any]) -> list[np.dtype[Any]] | None:
        """The types that Casts on the AI Core go through."""
        a, b, between = map(chip_type, (src, dst, _INT32))
        if (a, b) in self._pairs:
            return [dst]
        return [_INT32, dst] if (a, between) in self._pairs and (between, b) in self._pairs else None

    def _cast(self, e: Editor, name: str, dtype: np.dtype[Any]) -> str:
        if name in self._sources and e.element(self._sources[name]) == dtype:
            return self._sources[name]
        result = name
        for step in self._route(e.element(name), dtype) or [dtype]:
            result = e.cast(result, step)
        if result != name:
            self._sources[result] = name
        return result

    def _accept(self, intervals: list[Interval], limits: Interval) -> bool:
        if not all(each.within(limits.low, limits.high) for each in intervals):
            return False
        for sentence in sorted({sentence for each in intervals for sentence in each.assumptions}):
            self._draft.assume(sentence)
        return True

    def node(self, e: Editor, node: Node) -> Results:
        schema, found, main = node.schema, kernels(e.draft.chip, node.op_type), int(node.op_type == "Where")
        if schema is None or found is None or not e.needs_task(node):
            return None
        own, formal = e.element(node.inputs[main]), schema.inputs[min(main, len(schema.inputs) - 1)]
        if own.kind not in "biu" or chip_type(own) in found.aicore or (own.kind == "b" and main):
            return None
        if 0 in (e.type(node.inputs[main]).shape or ()):  # the maximum of nothing depends on the type
            return None
        inputs, outputs = (
            [at for at, name in enumerate(names) if name and ports[min(at, len(ports) - 1)].type_str == formal.type_str]
            for names, ports in ((node.inputs, schema.inputs), (node.outputs, schema.outputs))
        )
        intervals = [self._interval(e, node.inputs[at], self._bounds.of(e, node.inputs[at])) for at in inputs]
        intervals += [self._bounds.of_result(e, node, at) for at in outputs]
        if not all(each.within(*of_type(own)[:2]) for each in intervals):  # a chip's Cast back may not wrap round
            raise Unknown(_MAY_NOT_FIT)
        for dtype in (_INT32, _INT64, _FLOAT32)[: 2 + (node.op_type in _WITHOUT_FRACTIONS.split())]:
            is_usable = chip_type(dtype) in found.aicore and type_name(dtype) in formal.types
            if not (is_usable and self._route(own, dtype) and (not outputs or self._route(dtype, own))):
                continue
            if self._accept(intervals, _EXACT_IN_HALVES if dtype.kind == "f" else of_type(dtype)):
                operands = [self._cast(e, x, dtype) if at in inputs else x for at, x in enumerate(node.inputs)]
                results = e.add(node.changed(operands))
                return [self._cast(e, y, own) if at in outputs else y for at, y in enumerate(results)]
        raise Unknown(_MAY_NOT_FIT)

    def cast(self, e: Editor, node: Node) -> Results:
        x, y = node.inputs[0], node.outputs[0]
        src, dst = e.element(x), e.element(y)
        # Whether a Cast to float32 stays one depends on the precision mode.
        if node.origin not in e.draft.flagged or len(self._route(src, dst) or ()) != 2:
            return None
        if src.kind not in "biu" and dst.kind not in "iu":
            return None
        interval = self._interval(e, y, self._interval(e, x, self._bounds.of(e, x)))
        if not self._accept([interval], of_type(_INT32)):
            raise Unknown(_MAY_NOT_FIT)
        return e.cast(e.cast(x, _INT32), dst)


def retype_integers(draft: Draft) -> None:
    """Put Casts around an integer or bool node that the AI Core lacks, but has in another type.

    1. The node depends on the values of the model's inputs. Arithmetic on shapes needs no task.
    2. `bounds` shows that its operands and results fit the type. What that assumes is reported.
    3. The type is int32 or int64. For an operator that makes no fraction it may be float32, up to 2,048.
    4. A Cast that the AI Core lacks goes through int32, if its values fit.
    """
    retyping = _Retyping(draft)
    nodes = rule(RETYPED, "Computed an integer {op} in a type that the AI Core has")(retyping.node)
    rewrite(draft, nodes, rule("Cast", "Split a {op} in two, through int32")(retyping.cast))
