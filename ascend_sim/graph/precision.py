"""The precision modes, which choose each node's working type for the model's floats."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeAlias

from ascend_sim import dtypes
from ascend_sim.chips import Chip
from ascend_sim.dtypes import BFLOAT16, FLOAT16, FLOAT32, WORKING_FLOATS, Array, DType
from ascend_sim.errors import invalid_argument
from ascend_sim.graph.node import Graph, Node
from ascend_sim.graph.registry import Role
from ascend_sim.graph.values import Edge, Edges, Unknown, Value, is_constant
from ascend_sim.ops.common import host_routines
from ascend_sim.ops.common.placement import kernels

Retyping: TypeAlias = Mapping[DType, DType]
"""Maps a declared type to a node's working type, where they differ."""


class _Mode(NamedTuple):
    narrow: DType | None
    eager: str = ""
    """Which operators prefer `narrow`: "all", the "cube" ones, or the "listed" ones and those that read them. The
    others take it only if they have no kernel for the declared type."""


_MODES = {
    "fp16": _Mode(FLOAT16, "all"),
    "origin": _Mode(None),
    "allow_fp32_to_fp16": _Mode(FLOAT16, "cube"),
    "mixed_float16": _Mode(FLOAT16, "listed"),
    "mixed_bfloat16": _Mode(BFLOAT16, "listed"),
}
_ALIASES = {
    "force_fp16": "fp16", "must_keep_origin_dtype": "origin", "allow_mix_precision": "mixed_float16",
    "allow_mix_precision_fp16": "mixed_float16", "allow_mix_precision_bf16": "mixed_bfloat16",
}  # fmt: skip


def converted_weight(array: Array, dtype: DType) -> Array:
    """Convert a constant. Like the converter, clip to float16's range instead of overflowing."""
    return host_routines.clipped(array, dtype) if dtype is FLOAT16 else array.astype(dtype.numpy)


def _spellings(chip: Chip, node: Node) -> set[str]:
    """The names by which `keep_dtype` can select a node."""
    found = kernels(chip, node.op_type)
    return {node.name, f"OpType::{node.op_type}", f"OpType::{found.vendor_op if found else node.op_type}"}


def mode_name(mode: str) -> str:
    name = _ALIASES.get(mode, mode) if isinstance(mode, str) else ""
    if name not in _MODES:
        raise invalid_argument(f"there is no precision mode {mode!r}; the modes are {', '.join(_MODES)}")
    return name


def kept_names(keep_dtype: Iterable[str] | None) -> list[str]:
    """Normalise a list, a single name or None to a list."""
    is_list = isinstance(keep_dtype, Iterable) and not isinstance(keep_dtype, str)
    return [] if keep_dtype is None else list(map(str, keep_dtype if is_list else [keep_dtype]))


def _kept(graph: Graph, chip: Chip, keep_dtype: Iterable[str] | None) -> set[Node]:
    kept = set(kept_names(keep_dtype))
    names = {node: _spellings(chip, node) for node in graph.all_nodes()} if kept else {}
    for unknown in sorted(kept.difference(*names.values())):
        if not unknown.startswith("OpType::"):
            raise invalid_argument(f"keep_dtype names {unknown!r}, but no node is called that")
        warnings.warn(f"keep_dtype names {unknown!r}, but no node has that type", stacklevel=5)
    return {node for node, spellings in names.items() if not spellings.isdisjoint(kept)}


@functools.lru_cache(maxsize=4096)
def _retyping(narrow: DType | None, available: tuple[DType, ...], *, is_eager: bool) -> Retyping:
    preferred = {FLOAT16: [FLOAT16, FLOAT32]}
    if narrow is not None:
        preferred |= {wide: [narrow, wide] if is_eager else [wide, narrow] for wide in (FLOAT32, BFLOAT16)}
    chosen = {declared: next((t for t in order if t in available), declared) for declared, order in preferred.items()}
    return {declared: working for declared, working in chosen.items() if working is not declared}


def _is_float(edge: Edge | None) -> bool:
    return isinstance(edge, Value | Unknown) and edge.dtype is not None and edge.dtype.kind == "float"


class Precision:
    def __init__(self, graph: Graph, chip: Chip, mode: str, keep_dtype: Iterable[str] | None) -> None:
        self.name = mode_name(mode)
        self._chip, self._mode = chip, _MODES[self.name]
        product = kernels(chip, "MatMul")
        if self._mode.narrow is BFLOAT16 and (product is None or BFLOAT16 not in product.aicore):
            raise invalid_argument(f"{chip.name} has no bfloat16 kernels, so it has no precision mode {mode!r}")
        kept = _kept(graph, chip, keep_dtype)
        self.kept = kept if self._mode.narrow else set()
        """The nodes that `keep_dtype` names. It has no effect in `origin`."""
        self._exact: set[Node] = set()
        self._scaled: set[Node] = set()
        for part in graph.with_bodies():
            self._classify_casts(part)

    def _classify_casts(self, graph: Graph) -> None:
        """Find the Casts that feed a Mul, and the Casts and Fills that must not narrow.

        One narrows only if all its readers do. Otherwise it would add a needless rounding and Cast.
        """
        exact, multiplied = {port.description.name for port in graph.outputs}, set[str]()
        for node in reversed(graph.nodes):
            is_wanted_exact = not exact.isdisjoint(node.outputs[:1])
            if node.role is Role.CHOOSES_TYPE:
                self._exact.update([node] * is_wanted_exact)
                self._scaled.update([node] * (node.op_type == "Cast" and node.outputs[0] in multiplied))
                exact.update(node.inputs)
            elif node.role is Role.FREE:
                exact.update(node.inputs[:1] if is_wanted_exact else ())
            elif node.role is not Role.READS_SHAPE and FLOAT32 not in self.retyping(node, []):
                exact.update(node.reads)
            multiplied.update(node.inputs if node.op_type == "Mul" else ())

    def dequantises(self, node: Node, inputs: Edges) -> bool:
        """Whether `node` is the Cast or Mul of an int32 -> Cast -> Mul chain, whose sums would overflow float16."""
        if node in self._scaled:
            return isinstance(inputs[0], Value | Unknown) and inputs[0].dtype is dtypes.INT32
        return node.op_type == "Mul" and any(isinstance(e, Value | Unknown) and e.is_dequantising for e in inputs)

    def _is_eager(self, node: Node, unit: str, inputs: Edges) -> bool:
        rule, family = self._mode.eager, self._chip.family
        if rule == "all" or node.role is Role.CHOOSES_TYPE:
            return True
        if rule == "cube":
            return unit == "cube"
        if node.op_type in family.mixed_allowed or node.op_type in family.mixed_blocked:
            return node.op_type in family.mixed_allowed
        produced = next((edge for edge in inputs if _is_float(edge) and not is_constant(edge)), None)
        return isinstance(produced, Value | Unknown) and produced.own_type is self._mode.narrow

    def retyping(self, node: Node, inputs: Edges) -> Retyping:
        chosen = self._by_mode(node, inputs)
        taken = [dtype for dtype in (node.parser and node.parser.dtypes) or () if dtype.kind == "float"]
        if not taken:
            return chosen
        # Whatever the mode says, nothing but the user's kernel can run this node.
        return {**chosen, **{t: taken[0] for t in WORKING_FLOATS if chosen.get(t, t) not in taken}}

    def _by_mode(self, node: Node, inputs: Edges) -> Retyping:
        if node in self.kept or node in self._exact or self.dequantises(node, inputs):
            return {}
        if node.parser is not None and node.parser.dtypes is not None:
            available, unit = node.parser.dtypes, "vector"
        elif found := kernels(self._chip, node.op_type):
            available, unit = found.aicore, found.unit
        else:
            return {}
        return _retyping(self._mode.narrow, available, is_eager=self._is_eager(node, unit, inputs))
