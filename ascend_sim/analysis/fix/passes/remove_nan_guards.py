"""Removes the IsNaN and Where that PyTorch writes after the Softmax of attention."""

from __future__ import annotations

import math

import numpy as np

from ascend_sim.analysis.fix.bounds import Bounds, Interval, of_type
from ascend_sim.analysis.fix.draft import Draft, Node
from ascend_sim.analysis.fix.editor import Editor, Results, rule
from ascend_sim.analysis.fix.passes.avoid_aicpu import has_kernel
from ascend_sim.analysis.fix.passes.fold_constants import rewrite

_MAX_MASK = 1 << 26


def _largest_of_each_row(e: Editor, softmax: Node, bounds: Bounds) -> Interval:
    x = softmax.inputs[0]
    add, is_last = e.producers.get(x), softmax.get("axis") in (-1, len(e.type(x).shape or ()) - 1)
    for mask, scores in (add.inputs, add.inputs[::-1]) if add and add.op_type == "Add" and is_last else ():
        if (array := e.draft.array(mask, _MAX_MASK)) is not None and array.size:
            rows, found = np.atleast_1d(array).max(-1).astype(np.float64), bounds.of(e, scores)
            return found._replace(low=found.low + float(rows.min()), high=found.high + float(rows.max()))
    return bounds.of(e, x)


def remove_nan_guards(draft: Draft) -> None:
    """Replace Where(IsNaN(p), c, p) with p, the result of a Softmax, if p cannot be NaN.

    It is NaN where a row is -inf everywhere, as a padded row of an additive mask may be. So all of these must hold:

    1. The chip has no AI Core kernel for IsNaN. Elsewhere the guard is cheap, and float16 may need it.
    2. The product of queries and keys is finite, which is assumed and reported.
    3. The mask is finite, and the sum cannot overflow. Or it is a constant with a finite element in every row.
    """
    bounds = Bounds()

    @rule("Where", "Removed the IsNaN and Where after a Softmax")
    def guard(e: Editor, node: Node) -> Results:
        test, softmax, p = e.producers.get(node.inputs[0]), e.producers.get(node.inputs[2]), node.inputs[2]
        if not (test and softmax and (test.op_type, test.inputs, softmax.op_type) == ("IsNaN", (p,), "Softmax")):
            return None
        filler = e.shape(node.inputs[1])
        if has_kernel(e, "IsNaN", p) or set(filler) - {1} or (filler and len(filler) > e.rank(p)):
            return None
        found, limits = _largest_of_each_row(e, softmax, bounds), of_type(e.element(p))
        if math.isnan(found.low) or not found.within(limits.low, limits.high):
            return None
        for sentence in sorted(found.assumptions):
            draft.assume(sentence)
        return p

    rewrite(draft, guard)
