"""The converter's graph fusions, which replace several nodes with one.

`find` matches operators and their wiring. The walk later checks the constants, shapes and dtypes. Fusions that only
merge kernels, and change no value, are in `ops/common/ub_fusion.py`.
"""

from __future__ import annotations

import dataclasses
import functools
import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ascend_sim import dtypes
from ascend_sim.dtypes import Array
from ascend_sim.graph import registry
from ascend_sim.graph.importer import standard_node
from ascend_sim.graph.node import Graph, Node
from ascend_sim.graph.values import Edge, Edges, Value
from ascend_sim.ops.common.placement import place

if TYPE_CHECKING:
    from ascend_sim.graph.builder import GraphBuilder


_MAX_EPSILON, _ROOT_TWO_TOLERANCE = 0.1, 1e-5

_Nodes = tuple[Node, ...]
_Scope = Mapping[str, Value]


class Rewrite(NamedTuple):
    node: Node
    inputs: Edges
    count: int  # type: ignore[assignment]
    """How many of the fusion's nodes it replaces. The rest run unfused."""


_Rule = Callable[["GraphBuilder", _Nodes, _Scope], Rewrite | None]


class Fusion(NamedTuple):
    nodes: _Nodes
    rule: _Rule

    def rewrite(self, g: GraphBuilder, live: Mapping[str, Edge]) -> Rewrite | None:
        names = (name for node in self.nodes for name in node.reads)
        found = self.rule(g, self.nodes, {n: edge for n in names if isinstance(edge := live.get(n), Value)})
        if found is None or not isinstance(x := found.inputs[0], Value) or x.dtype not in dtypes.WORKING_FLOATS:
            return None
        working = g.program.precision.retyping(found.node, found.inputs).get(x.dtype, x.dtype)
        return found if place(g.device.chip, found.node.op_type, working).has_kernel else None


def _other(node: Node, known: Node) -> str:
    """The input of a two-input node that is not the result of `known`."""
    return node.inputs[node.inputs[0] == known.outputs[0]]


def _number(value: Value | None, x: Value) -> float:
    """The value of a one-element constant that adds no axis to `x`. Otherwise NaN, which matches nothing."""
    if value is None or value.host is None or not value.is_constant:
        return math.nan
    return float(value.host.item()) if value.host.size == 1 and len(value.shape) <= len(x.shape) else math.nan


def _fold_batch_norm(epsilon: float, weight: Array, *rows: Array) -> list[Array]:
    """Fold a BatchNormalization into a convolution, and return the new weight and bias."""
    scale, shift, mean, variance, *added = (row.astype(np.float64) for row in rows)
    with np.errstate(all="ignore"):
        factor = scale / np.sqrt(variance + epsilon)
        scaled = weight * factor.astype(np.float32).reshape(-1, *[1] * (weight.ndim - 1))
        return [array.astype(weight.dtype, copy=False) for array in (scaled, (sum(added) - mean) * factor + shift)]


def _conv_batch_norm(g: GraphBuilder, nodes: _Nodes, scope: _Scope) -> Rewrite | None:
    conv, norm = nodes
    x, weight, *bias = (scope[name] for name in conv.reads)
    constants = [weight, *(scope[name] for name in norm.reads[1:]), *bias]
    is_inference = not norm.attributes.get("training_mode") and norm.attributes.get("spatial", 1)
    if not is_inference or not g.program.invariants.issuperset(constants) or len(weight.shape) < 3:
        return None
    if any(value.shape != weight.shape[:1] for value in constants[1:]):
        return None
    key = conv, *constants, g.computes_values
    if key not in g.program.folded:
        arrays = [np.asarray(value.host) for value in constants]
        shaped_alike = [arrays[0], np.zeros(weight.shape[:1], weight.dtype.numpy)]
        made = _fold_batch_norm(norm.attributes.get("epsilon", 1e-5), *arrays) if g.computes_values else shaped_alike
        g.program.folded[key] = [Value.on_host(array, is_constant=True) for array in made]
    return Rewrite(dataclasses.replace(conv, inputs=(*conv.inputs[:2], "bias")), [x, *g.program.folded[key]], 2)


def _matmul_bias(g: GraphBuilder, nodes: _Nodes, scope: _Scope) -> Rewrite | None:
    product, add = nodes
    a, b, bias = (scope[name] for name in (*product.inputs, _other(add, product)))
    if min(len(a.shape), len(b.shape)) < 2 or bias.shape != b.shape[-1:] or bias.dtype is not a.dtype:
        return None
    (parser,) = registry.built_in_versions(registry.FUSED_DOMAIN, "MatMul")
    return Rewrite(dataclasses.replace(product, parser=parser, inputs=(*product.inputs, "bias")), [a, b, bias], 2)


def _trailing_axes(mean: Node, scope: _Scope, rank: int) -> int:
    """How many trailing axes a ReduceMean averages and keeps. 0 if it does anything else."""
    axes = mean.attributes.get("axes")
    if len(mean.reads) > 1:
        given = scope[mean.reads[1]]
        axes = given.host.reshape(-1).tolist() if given.is_constant and given.host is not None else None
    if not axes or not mean.attributes.get("keepdims", 1):
        return 0
    return len(axes) if sorted(a - rank if a >= 0 else a for a in axes) == list(range(-len(axes), 0)) else 0


def _layer_norm(g: GraphBuilder, nodes: _Nodes, scope: _Scope) -> Rewrite | None:
    mean, _, square, variance, add, _, divide, *tail = nodes
    x = scope[mean.inputs[0]]
    count, epsilon = _trailing_axes(mean, scope, len(x.shape)), _number(scope[_other(add, variance)], x)
    if not 0 < count <= len(x.shape) or _trailing_axes(variance, scope, len(x.shape)) != count:
        return None
    if _number(scope[square.inputs[1]], x) != 2 or not 0 <= epsilon <= _MAX_EPSILON:
        return None
    shape, affine = x.shape[-count:], list[Value]()
    for before, node in zip([divide, *tail], tail, strict=False):
        value = scope[_other(node, before)]
        fits = value.shape[-count:] == shape and math.prod(value.shape) == math.prod(shape)
        if not (value.is_constant and fits and len(value.shape) <= len(x.shape) and value.dtype is x.dtype):
            break
        affine.append(value if value.shape == shape else value.reshaped(shape))
    operands = affine or [Value.on_host(np.ones(shape, x.dtype.numpy), is_constant=True)]
    fused = standard_node("LayerNormalization", mean.name, 1 + len(operands), axis=-count, epsilon=epsilon)
    return Rewrite(fused, [x, *operands], len(nodes) - len(tail) + len(affine))


def _gelu(g: GraphBuilder, nodes: _Nodes, scope: _Scope) -> Rewrite | None:
    divide, erf, add, *products = nodes
    x = scope[divide.inputs[0]]
    factors = [scope[name] for node in products for name in node.inputs if name in scope]
    halves = [_number(factor, x) for factor in factors if factor is not x]
    is_root_two = abs(_number(scope[divide.inputs[1]], x) - math.sqrt(2)) <= _ROOT_TWO_TOLERANCE
    if not is_root_two or _number(scope[_other(add, erf)], x) != 1 or len(factors) != 2 or halves != [0.5]:
        return None
    return Rewrite(standard_node("Gelu", divide.name, 1, approximate="tanh"), [x], len(nodes))


class _Wiring:
    """The producers and readers of each value. `free` holds the nodes that may still fuse."""

    def __init__(self, graph: Graph, kept: set[Node]) -> None:
        self.free = {n for n in graph.nodes if n.parser and n.evaluator and n not in kept and n.outputs[0]}
        self.free -= {node for node in self.free if any(node.outputs[1:])}
        self.producers = {node.outputs[0]: node for node in self.free}
        self._readers: dict[str, list[Node | None]] = defaultdict(list)
        for node in graph.nodes:
            for name in node.reads:
                self._readers[name].append(node)
        for port in graph.outputs:
            self._readers[port.description.name].append(None)

    def readers(self, node: Node) -> list[Node | None]:
        return self._readers[node.outputs[0]]

    def chain(self, node: Node, *op_types: str) -> _Nodes:
        """The longest run of `op_types` after `node`, in which each node is the only reader of the one before.

        Except for Add and Mul, it must read that result as its first input.
        """
        reader, *others = self.readers(node) or [None]
        if not op_types or others or reader is None or reader not in self.free or reader.op_type != op_types[0]:
            return ()
        if reader.op_type not in ("Add", "Mul") and reader.inputs[0] != node.outputs[0]:
            return ()
        return reader, *self.chain(reader, *op_types[1:])


def _pair(second: str, wiring: _Wiring, first: Node) -> _Nodes:
    return (first, *found) if (found := wiring.chain(first, second)) else ()


def _match_layer_norm(wiring: _Wiring, mean: Node) -> _Nodes:
    centre, *others = wiring.readers(mean) or [None]
    if others or centre is None or centre not in wiring.free or centre.op_type != "Sub":
        return ()
    readers = wiring.readers(centre)
    square = next((n for n in readers if n and n in wiring.free and n.op_type == "Pow"), None)
    if square is None or len(readers) != 2 or centre.inputs != (mean.inputs[0], mean.outputs[0]):
        return ()
    middle = wiring.chain(square, "ReduceMean", "Add", "Sqrt")
    divide = readers[readers[0] is square]
    if len(middle) < 3 or divide is None or divide not in wiring.free or wiring.readers(middle[-1]) != [divide]:
        return ()
    if divide.op_type != "Div" or not divide.inputs[0] == square.inputs[0] == centre.outputs[0]:
        return ()
    return mean, centre, square, *middle, divide, *wiring.chain(divide, "Mul", "Add")


def _match_gelu(wiring: _Wiring, divide: Node) -> _Nodes:
    found = wiring.chain(divide, "Erf", "Add", "Mul", "Mul")
    if len(found) < 3:
        return ()
    halving = wiring.producers.get(_other(found[2], found[1]))
    is_halved_first = halving in wiring.free and halving and divide.inputs[0] in halving.inputs
    if halving and is_halved_first and wiring.chain(halving, "Mul") == found[2:3] and halving.op_type == "Mul":
        return divide, *found[:2], halving, found[2]
    return (divide, *found) if len(found) == 4 else ()


_PATTERNS: dict[str, tuple[Callable[[_Wiring, Node], _Nodes], _Rule]] = {
    "Conv": (functools.partial(_pair, "BatchNormalization"), _conv_batch_norm),
    "MatMul": (functools.partial(_pair, "Add"), _matmul_bias),
    "ReduceMean": (_match_layer_norm, _layer_norm),
    "Div": (_match_gelu, _gelu),
}


def find(graph: Graph, kept: set[Node]) -> list[Fusion]:
    """Find disjoint fusions that contain no node of `kept`."""
    wiring, found = _Wiring(graph, kept), []
    for node in graph.nodes:
        if node.op_type in _PATTERNS and node in wiring.free:
            match, rule = _PATTERNS[node.op_type]
            if nodes := match(wiring, node):
                wiring.free.difference_update(nodes)
                found.append(Fusion(nodes, rule))
    return found
