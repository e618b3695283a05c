"""Replaces sequences, which only the AICPU handles, with their tensors."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable

import numpy as np

from ascend_sim.analysis.fix.draft import Draft, Node
from ascend_sim.analysis.fix.editor import Editor, Results, Unknown, rule
from ascend_sim.analysis.fix.passes.fold_constants import rewrite

_MAX_PARTS = 1024
_Part = Callable[[], str]
"""Adds the nodes that give one tensor of a sequence."""


def _split(e: Editor, node: Node) -> list[_Part]:
    x, axis = node.inputs[0], node.get("axis")
    split = e.array(node.inputs[1]) if node.input(1) else np.array(1)
    starts = [0, *itertools.accumulate(split.tolist())] if split.ndim else []
    if not starts:
        if not 0 < e.size(x, axis) <= _MAX_PARTS * split.item():
            raise Unknown
        starts = [*range(0, e.size(x, axis), split.item()), e.size(x, axis)]
    if not (node.input(1) or node.get("keepdims")):
        return [functools.partial(e, "Gather", x, np.array(at, np.int64), axis=axis) for at in starts[:-1]]
    return [functools.partial(e, "Slice", x, [start], [end], [axis]) for start, end in itertools.pairwise(starts)]


def _position(e: Editor, name: str, low: int, high: int) -> int:
    if not low <= (found := int(e.array(name).item())) <= high:
        raise Unknown
    return found


def _parts(e: Editor, sequence: str) -> list[_Part]:
    edits = []
    while (node := e.producers.get(sequence)) and node.op_type in ("SequenceInsert", "SequenceErase"):
        edits.append(node)
        sequence = node.inputs[0]
    if node is None or node.op_type not in ("SplitToSequence", "SequenceConstruct", "SequenceEmpty"):
        raise Unknown
    given: list[_Part] = [functools.partial(str, x) for x in node.inputs]
    parts = _split(e, node) if node.op_type == "SplitToSequence" else given
    for edit in reversed(edits):
        count = len(parts)
        if edit.op_type == "SequenceInsert":
            at = _position(e, edit.inputs[2], -count, count) if edit.input(2) else count
            parts.insert(at, functools.partial(str, edit.inputs[1]))
        elif count:
            del parts[_position(e, edit.inputs[1], -count, count - 1) if edit.input(1) else -1]
    return parts


@rule("SequenceAt SequenceLength ConcatFromSequence", "Replaced {op} and its sequence with tensors")
def _reader(e: Editor, node: Node) -> Results:
    parts = _parts(e, node.inputs[0])
    if node.op_type == "SequenceLength":
        return e.constant(len(parts), np.int64)
    if node.op_type == "SequenceAt":
        return parts[_position(e, node.inputs[1], -len(parts), len(parts) - 1)]()
    axis = node.get("axis")
    tensors = [e("Unsqueeze", part(), [axis]) if node.get("new_axis") else part() for part in parts]
    return e("Concat", *tensors, axis=axis) if tensors else None


def unpack_sequences(draft: Draft) -> None:
    """Give the reader of a sequence the tensors that were put into it.

    1. The sequence was made in the model, and every position is constant.
    2. The parts of a SplitToSequence have known lengths.
    """
    rewrite(draft, _reader)
