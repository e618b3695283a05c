"""Unrolls Loop and Scan, which the parser lacks."""

from __future__ import annotations

import itertools

import numpy as np

from ascend_sim.analysis.fix.draft import Body, Draft, Node
from ascend_sim.analysis.fix.editor import Editor, Results, Unknown, rule
from ascend_sim.analysis.fix.passes.fold_constants import rewrite

MAX_NODES = 20_000
_TOO_LONG = f"unrolled, it would have over {MAX_NODES:,} nodes"
_CHANGE = "Unrolled a {op}"


def _max_trips(body: Body) -> int:
    return MAX_NODES // (1 + sum(1 for _ in body.all_nodes()))


def _scalar(e: Editor, name: str) -> int:
    if (found := e.draft.array(name)) is None or found.size != 1:
        raise Unknown("its number of trips is not constant. If it follows from a shape, give --input-shape")
    return int(found.item())


def _stacked(e: Editor, parts: list[str], axis: int = 0) -> str:
    return e("Concat", *(e("Unsqueeze", part, [axis]) for part in parts), axis=axis)


@rule("Loop", _CHANGE)
def _loop(e: Editor, node: Node) -> Results:
    body, carried, limit = node.bodies["body"], list(node.inputs[2:]), _max_trips(node.bodies["body"])
    count = _scalar(e, node.inputs[0]) if node.input(0) else None
    condition, rows = node.input(1) or e.constant(True), list[list[str]]()
    for trip in itertools.count() if count is None else range(count):
        # Runtimes differ on whether the body's condition counts when the node has none, so it must stay true.
        if not _scalar(e, condition):
            if not node.input(1):
                return None
            break
        if trip >= limit:
            raise Unknown(_TOO_LONG)
        condition, *results = e.inline(body, [e.constant(trip, np.int64), condition, *carried])
        carried, scanned = results[: len(carried)], results[len(carried) :]
        rows.append(scanned)
    if not rows and len(node.outputs) > len(carried):
        return None
    return [*carried, *(_stacked(e, list(parts)) for parts in zip(*rows, strict=True))]


@rule("Scan", _CHANGE)
def _scan(e: Editor, node: Node) -> Results:
    body, held = node.bodies["body"], len(node.inputs) - node.get("num_scan_inputs")
    if node.opset < 9:  # it has a batch axis
        return None
    carried, scanned, rows = list(node.inputs[:held]), node.inputs[held:], []

    def each(name: str) -> list[int]:
        return [*node.get(name, []), *[0] * (len(body.inputs) + len(body.outputs))]

    count = e.size(scanned[0], each("scan_input_axes")[0])
    if not 0 < count <= _max_trips(body):
        raise Unknown(_TOO_LONG if count else "it has no trips")
    for trip in range(count):
        sources = zip(scanned, each("scan_input_axes"), each("scan_input_directions"), strict=False)
        parts = [
            e("Gather", x, np.array(count - 1 - trip if back else trip, np.int64), axis=axis)
            for x, axis, back in sources
        ]
        results = e.inline(body, [*carried, *parts])
        carried = results[:held]
        rows.append(results[held:])
    outputs = zip(zip(*rows, strict=True), each("scan_output_axes"), each("scan_output_directions"), strict=False)
    return [*carried, *(_stacked(e, list(parts)[:: -1 if back else 1], axis) for parts, axis, back in outputs)]


def unroll_loops(draft: Draft) -> None:
    """Replace a loop with a copy of its body for each trip.

    1. The count and every condition of a Loop are constant, and so is the length of a Scan.
    2. The copies have at most `MAX_NODES` nodes.
    """
    rewrite(draft, _loop, _scan)
