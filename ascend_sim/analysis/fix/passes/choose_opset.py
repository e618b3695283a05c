"""Gives every node one opset that the parser takes."""

from __future__ import annotations

import contextlib
import dataclasses

import numpy as np

from ascend_sim.analysis.fix.draft import Draft, Node
from ascend_sim.analysis.fix.editor import Editor, Results, Unknown, rule
from ascend_sim.analysis.fix.opset_changes import Inconvertible, converted
from ascend_sim.analysis.fix.passes.expand_operators import EXPANDED, expansion
from ascend_sim.analysis.fix.passes.fold_constants import rewrite
from ascend_sim.analysis.fix.passes.rewrite_attributes import SHAPE_RULES, flattened
from ascend_sim.analysis.fix.passes.rewrite_windows import as_resize
from ascend_sim.errors import SimError
from ascend_sim.graph.ir import DEFAULT_DOMAIN
from ascend_sim.graph.onnx.rules import table

_PREFERRED = 17
"""Before CANN 9.2, the parser refuses or drops the axes of reductions at opset 18."""
_LOWEST_TRIED = 11


def _successor(e: Editor, node: Node) -> Results:
    """Other nodes that do the work of one which cannot be converted as it is."""
    x = node.input(0)
    match node.op_type:
        case "Scatter":
            return e.add(dataclasses.replace(node, op_type="ScatterElements", opset=11))
        case "Upsample" | "Resize" if node.op_type == "Upsample" or node.opset < 11:
            return as_resize(e, node)
        case "Softmax" | "LogSoftmax" | "Hardmax" if node.opset < 13:
            return flattened(e, node)
        case "ReduceMax" | "ReduceMin" if e.element(x).kind == "b":
            return e("Greater", e.add(node.changed([e.cast(x, np.int32), *node.inputs[1:]]))[0], np.array(0, np.int32))
        case "SpaceToDepth" if node.get("mode") == "CRD":
            size, channels = node.get("blocksize"), e.length(x, 1)
            height, width = (e("Div", e.length(x, axis), [size]) for axis in (2, 3))
            blocks = e("Reshape", x, e("Concat", [0, 0], height, [size], width, [size], axis=0))
            shape = e("Concat", [0], e("Mul", channels, [size * size]), height, width, axis=0)
            return e("Reshape", e("Transpose", blocks, perm=[0, 1, 3, 5, 2, 4]), shape)
        case "IsInf" if e.element(x).itemsize < 4:
            return e.add(node.changed([e.cast(x, np.float32)]))
    is_idle = node.get("noop_with_empty_axes") and (not node.input(1) or e.shape(node.inputs[1]) == (0,))
    return (
        x if is_idle and node.op_type in ("ReduceMax", "ReduceMin", "ReduceMean", "ReduceProd", "ReduceSum") else None
    )


def _is_unparsed(node: Node, opset: int) -> bool:
    """Whether the parser has the operator, but not at this opset."""
    has_plugin = not node.domain and DEFAULT_DOMAIN in table.plugins().get(node.op_type, {})
    return has_plugin and not table.is_parsed(DEFAULT_DOMAIN, node.op_type, opset)


def _attempt(source: Draft, opset: int) -> Draft:
    """A copy of the draft at this opset. It is a valid model only if it has no obstacles."""
    changes = {change: list(nodes) for change, nodes in source.changes.items()}
    draft = dataclasses.replace(source, labels=dict(source.labels), changes=changes, obstacles={})
    causes: dict[str, str] = {}

    @rule("", "")
    def convert(e: Editor, node: Node) -> Results:
        if node.domain:
            return None
        if opset in table.OPSETS and _is_unparsed(node, opset) and (results := expansion(e, node)):
            if not node.is_new:
                draft.record(EXPANDED.format(op=node.op_type), node.origin)
            return results
        try:
            return None if node.opset == opset else e.add(converted(e, node, opset))
        except Inconvertible as error:
            causes[node.outputs[0]] = node.op_type + f" with {error}" * bool(str(error))
        with contextlib.suppress(Unknown):
            return _successor(e, node)
        return None

    rewrite(draft, *SHAPE_RULES, convert)
    for node in draft.graph.all_nodes():
        if not node.domain and node.opset != opset:
            what = causes.get(node.outputs[0], node.op_type)
            cause = f"{what} has no equal form at opset {opset}, so the model keeps its own"
            draft.obstacles.setdefault(cause, []).append(node.origin)
    return draft


def _candidates(own: int) -> list[int]:
    first = min(own, _PREFERRED)
    return [*range(max(first, table.OPSETS.start), table.OPSETS.stop), *range(first - 1, _LOWEST_TRIED - 1, -1)]


def choose_opset(draft: Draft) -> None:
    """Convert the nodes to the first opset at which each has an equal form that the parser takes.

    1. The model's own opset comes first, or 17 if that is lower. Then come the higher ones, and then the lower.
    2. An operator that the parser lacks at that opset is expanded.
    3. If the parser lacks some node at each, the one with the fewest is taken.
    4. If some node has no equal form at any, the model keeps its opset, and those nodes are reported.
    """
    if (own := draft.opsets.get("")) is None:
        return
    best: tuple[int, int, Draft] | None = None
    obstacles: list[dict[str, list[str]]] = []
    for opset in _candidates(own):
        attempt = _attempt(draft, opset)
        unparsed = sum(_is_unparsed(node, opset) for node in attempt.graph.all_nodes())
        if attempt.obstacles:
            obstacles.append(attempt.obstacles)
        elif best is None or unparsed < best[0]:
            best = unparsed, opset, attempt
        if best and not best[0]:
            break
    _, opset, chosen = best or (0, own, _attempt(draft, own))
    if chosen.obstacles:
        raise SimError(f"no opset has all the nodes: {next(iter(chosen.obstacles)).partition(', so')[0]}")
    draft.graph, draft.labels, draft.changes, draft.opsets[""] = chosen.graph, chosen.labels, chosen.changes, opset
    draft.obstacles = {} if best else min(obstacles, key=len)
