"""The precision mode: which nodes compute a model's float32 and bfloat16 in float16."""

from __future__ import annotations

import warnings
from collections.abc import Iterable

import numpy as np

from ascend_sim import dtypes
from ascend_sim.chips import Chip
from ascend_sim.dtypes import Array, DType
from ascend_sim.errors import invalid_argument
from ascend_sim.graph.importer import Graph
from ascend_sim.graph.node import Node
from ascend_sim.graph.registry import Role
from ascend_sim.ops.placement import kernels

_NARROWS = {"fp16": True, "force_fp16": True, "origin": False, "must_keep_origin_dtype": False}
_WIDE = (dtypes.FLOAT32, dtypes.BFLOAT16)
_FLOAT16_MAX = 65504


def narrowed_weight(array: Array) -> Array:
    """The converter clips a constant to float16's range, so that a large one does not become infinite."""
    clipped: Array = np.clip(array.astype(np.float32), -_FLOAT16_MAX, _FLOAT16_MAX)
    return np.asarray(clipped, np.float16)


def _spellings(chip: Chip, node: Node) -> set[str]:
    """What `keep_dtype` can call a node."""
    found = kernels(chip, node.op_type)
    return {node.name, f"OpType::{node.op_type}", f"OpType::{found.vendor_op if found else node.op_type}"}


def _kept(graph: Graph, chip: Chip, keep_dtype: Iterable[str] | None) -> set[Node]:
    is_list = isinstance(keep_dtype, Iterable) and not isinstance(keep_dtype, str)
    listed: Iterable[object] = (keep_dtype or ()) if is_list or keep_dtype is None else [keep_dtype]
    kept, names = set(map(str, listed)), {node: _spellings(chip, node) for node in graph.nodes}
    for unknown in sorted(kept.difference(*names.values())):
        if not unknown.startswith("OpType::"):
            raise invalid_argument(f"keep_dtype names {unknown!r}, but no node is called that")
        warnings.warn(f"keep_dtype names {unknown!r}, but no node has that type", stacklevel=4)
    return {node for node in graph.nodes if not names[node].isdisjoint(kept)}


def _without_needless(graph: Graph, narrowing: set[Node]) -> set[Node]:
    """A Cast or a Fill narrows only if all its readers do. Else it would add a rounding and a Cast for nothing."""
    exact, needed = {port.description.name for port in graph.outputs}, set(narrowing)
    for node in reversed(graph.nodes):
        role, is_wanted_exact = node.parser.role, node.outputs[0] in exact
        if role is Role.CHOOSES_TYPE and is_wanted_exact:
            needed.discard(node)
        if role is Role.FREE:
            exact.update(node.inputs[:1] if is_wanted_exact else ())
        elif role is Role.CHOOSES_TYPE or (role is not Role.READS_SHAPE and node not in narrowing):
            exact.update(node.inputs)
    return needed


def _foldable(graph: Graph) -> set[Node]:
    """The nodes that depend only on constants and shapes, which the converter works out before it narrows anything."""
    names, nodes = {"", *graph.constants}, set()
    for node in graph.nodes:
        role = node.parser.role
        if role is Role.READS_SHAPE or (role is not Role.HAS_STATE and names.issuperset(node.inputs)):
            nodes.add(node)
            names.update(node.outputs)
    return nodes


class Precision:
    def __init__(self, graph: Graph, chip: Chip, mode: str, keep_dtype: Iterable[str] | None) -> None:
        if not isinstance(mode, str) or mode not in _NARROWS:
            raise invalid_argument(f"there is no precision mode {mode!r}; the modes are {', '.join(_NARROWS)}")
        self.foldable = _foldable(graph)
        others = set(graph.nodes) - self.foldable - _kept(graph, chip, keep_dtype)
        able = {node for node in others if (has := kernels(chip, node.op_type)) and dtypes.FLOAT16 in has.aicore}
        self._narrowing = _without_needless(graph, able) if _NARROWS[mode] else set()

    def working_type(self, node: Node, declared: DType) -> DType:
        """The type in which `node` handles values that the model declares as `declared`."""
        return dtypes.FLOAT16 if declared in _WIDE and node in self._narrowing else declared
