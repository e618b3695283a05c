"""The precision mode: which nodes compute a model's float32 and bfloat16 in float16."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ascend_sim import dtypes
from ascend_sim.chips import Chip
from ascend_sim.dtypes import Array, DType
from ascend_sim.errors import invalid_argument
from ascend_sim.graph.importer import Graph
from ascend_sim.graph.node import Node
from ascend_sim.ops.placement import kernels

_NARROWS = {"fp16": True, "force_fp16": True, "origin": False, "must_keep_origin_dtype": False}
_WIDE = (dtypes.FLOAT32, dtypes.BFLOAT16)
_FLOAT16_MAX = 65504
# These only choose a type. Narrowing one on its way to an output would add a rounding and a Cast, and save nothing.
_CHOOSE_A_TYPE = ("Cast", "CastLike", "ConstantOfShape")
_READ_ONLY_SHAPES, _STATEFUL = ("Shape", "Size"), ("FillWindowCache",)


def narrowed_weight(array: Array) -> Array:
    """The converter clips a constant to float16's range, so that a large one does not become infinite."""
    clipped: Array = np.clip(array.astype(np.float32), -_FLOAT16_MAX, _FLOAT16_MAX)
    return np.asarray(clipped, np.float16)


def _spellings(chip: Chip, node: Node) -> set[str]:
    """What `keep_dtype` can call a node."""
    found = kernels(chip, node.op_type)
    return {node.name, f"OpType::{node.op_type}", f"OpType::{found.vendor_op if found else node.op_type}"}


def _reaching_outputs(graph: Graph) -> set[str]:
    """The values that are graph outputs, as they are or through free operators."""
    names = {port.description.name for port in graph.outputs}
    for node in reversed(graph.nodes):
        if node.parser.is_free and node.outputs[0] in names:
            names.add(node.inputs[0])
    return names


def _foldable(graph: Graph) -> set[Node]:
    """The nodes that depend only on constants and shapes, which the converter works out before it narrows anything."""
    names, nodes = {"", *graph.constants}, set()
    for node in graph.nodes:
        if node.op_type in _READ_ONLY_SHAPES or (node.op_type not in _STATEFUL and names.issuperset(node.inputs)):
            nodes.add(node)
            names.update(node.outputs)
    return nodes


class Precision:
    def __init__(self, graph: Graph, chip: Chip, mode: str, keep_dtype: Iterable[str] | None) -> None:
        if not isinstance(mode, str) or mode not in _NARROWS:
            raise invalid_argument(f"there is no precision mode {mode!r}; the modes are {', '.join(_NARROWS)}")
        is_list = isinstance(keep_dtype, Iterable) and not isinstance(keep_dtype, str)
        listed: Iterable[object] = (keep_dtype or ()) if is_list or keep_dtype is None else [keep_dtype]
        kept, names = set(map(str, listed)), {node: _spellings(chip, node) for node in graph.nodes}
        if unknown := {name for name in kept.difference(*names.values()) if not name.startswith("OpType::")}:
            raise invalid_argument(
                f"keep_dtype names {', '.join(map(repr, sorted(unknown)))}, but no node is called that"
            )
        exact, self.foldable = _reaching_outputs(graph), _foldable(graph)
        self._narrowing = {
            node
            for node in graph.nodes
            if _NARROWS[mode]
            and node not in self.foldable
            and names[node].isdisjoint(kept)
            and (found := kernels(chip, node.op_type)) is not None
            and dtypes.FLOAT16 in found.aicore
            and not (node.op_type in _CHOOSE_A_TYPE and node.outputs[0] in exact)
        }

    def working_type(self, node: Node, declared: DType) -> DType:
        """The type in which `node` handles values that the model declares as `declared`."""
        return dtypes.FLOAT16 if declared in _WIDE and node in self._narrowing else declared
