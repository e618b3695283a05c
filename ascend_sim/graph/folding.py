"""Constant folding: the host's reference evaluates a node whose inputs follow from the model and the shapes."""

from __future__ import annotations

import math

import numpy as np

from ascend_sim.dtypes import Array
from ascend_sim.graph import values
from ascend_sim.graph.fallback import RANDOM
from ascend_sim.graph.node import Node
from ascend_sim.graph.values import Edges, Foreign, Value

_UNFOLDABLE = {*RANDOM, "Optional"}


def can_fold(node: Node, inputs: Edges) -> bool:
    is_plain = node.op_type not in _UNFOLDABLE and "Sequence" not in node.op_type.removeprefix("ReverseSequence")
    return node.evaluator is not None and is_plain and all(map(values.is_constant, inputs))


def _is_holdable(dims: Array) -> bool:
    return dims.ndim == 1 and dims.dtype == np.int64 and all(dims > 0) and math.prod(dims.tolist()) < 2**32


def fold(node: Node, inputs: Edges) -> Edges:
    """Evaluate a node in the model's own types, since the converter folds before it narrows."""
    assert node.evaluator is not None
    given = [e.host if isinstance(e, Value) else e.payload if isinstance(e, Foreign) else None for e in inputs]
    if node.op_type == "ConstantOfShape" and _is_holdable(dims := np.asarray(given[0])):
        # Weightless models make their weights this way. A view costs no time or memory until it is read.
        (filler,) = node.evaluator([np.ones_like(dims)])
        return [values.constant(np.broadcast_to(filler, dims.tolist()))]
    return [values.constant(result) for result in node.evaluator(given)]
