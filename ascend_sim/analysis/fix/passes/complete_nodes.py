"""Spells out what ONNX lets a node omit, but the parser needs."""

from __future__ import annotations

import dataclasses

import numpy as np

from ascend_sim.analysis.fix.draft import Draft, Node
from ascend_sim.analysis.fix.editor import Editor, Results, rule
from ascend_sim.analysis.fix.passes.fold_constants import rewrite


@rule("NonMaxSuppression", "Completed the optional inputs of {op}")
def _thresholds(e: Editor, node: Node) -> Results:
    if all(map(node.input, (2, 3, 4))):
        return None
    if not node.input(4):  # a score must exceed the threshold
        e.draft.assume("The scores of NonMaxSuppression are above float32's lowest value")
    defaults = np.zeros(1, np.int64), np.zeros(1, np.float32), np.full(1, np.finfo(np.float32).min)
    given = (node.input(at) or e.constant(default) for at, default in enumerate(defaults, 2))
    return e.add(node.changed([*node.inputs[:2], *given]))


@rule("Conv ConvTranspose", "Gave {op} its kernel_shape")
def _kernel_shape(e: Editor, node: Node) -> Results:
    if "kernel_shape" in node.attributes:
        return None
    weights = node.inputs[1]
    return e.add(node.changed(kernel_shape=[e.size(weights, axis) for axis in range(2, e.rank(weights))]))


@rule("Transpose", "Gave {op} its perm")
def _perm(e: Editor, node: Node) -> Results:
    return None if "perm" in node.attributes else e.add(node.changed(perm=list(range(e.rank(node.inputs[0])))[::-1]))


@rule("GridSample", "Gave {op} its modes")
def _modes(e: Editor, node: Node) -> Results:
    missing = {name: node.get(name) for name in ("mode", "padding_mode") if name not in node.attributes}
    return e.add(node.changed(**missing)) if missing and None not in missing.values() else None


@rule("ConstantOfShape", "Stored the value of {op} as raw data")
def _raw_value(e: Editor, node: Node) -> Results:
    is_listed = "value" in node.attributes and not node.attributes["value"].t.HasField("raw_data")
    return e.add(node.changed(value=node.get("value"))) if is_listed else None


@rule("MaxPool", "Dropped the unused indices of {op}")
def _indices(e: Editor, node: Node) -> Results:
    if any(map(e.is_read, node.outputs[1:])) or not (node.outputs[1:] or node.get("storage_order")):
        return None
    return e.add(dataclasses.replace(node.changed(storage_order=None), outputs=node.outputs[:1]))


def complete_nodes(draft: Draft) -> None:
    """Write out ONNX's defaults.

    1. NonMaxSuppression gets all five inputs.
    2. Conv and ConvTranspose get kernel_shape, Transpose gets perm, and GridSample its modes.
    3. The value of ConstantOfShape is stored as raw data.
    4. MaxPool loses indices that nothing reads.
    """
    rewrite(draft, _thresholds, _kernel_shape, _perm, _modes, _raw_value, _indices)
