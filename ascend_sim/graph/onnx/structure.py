"""Checks a model's names, nesting and functions before import, and inlines the functions."""

from __future__ import annotations

import graphlib
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from onnx import FunctionProto, ModelProto, NodeProto

from ascend_sim.errors import invalid_argument
from ascend_sim.graph.ir import DEFAULT_DOMAIN
from ascend_sim.graph.onnx import registry

MAX_DEPTH = 30  # a file cannot hold more, since protobuf reads 100 levels of messages and a body takes three
MAX_CALL_DEPTH = 100
MAX_INLINED_NODES = 1_000_000

_Key = tuple[str, str, str]


class _Extent(NamedTuple):
    """The size and depth of a list of nodes after inlining."""

    nodes: int = 1
    calls_deep: int = 0
    bodies_deep: int = 0


def refuse_repeats(names: Iterable[Hashable], message: str) -> None:
    """Raise if a name repeats. The repeated names replace `{}` in `message`."""
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise invalid_argument(message.replace("{}", ", ".join(map(repr, twice[:8])), 1))


def _check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise invalid_argument(f"the model's bodies are nested more than {MAX_DEPTH} deep, which is the limit")


def _nested(nodes: Iterable[NodeProto], depth: int = 0) -> Iterator[tuple[NodeProto, int]]:
    _check_depth(depth)
    # onnxruntime lets a Constant share its name, and Optimum's merged decoders rely on that.
    names = (node.name for node in nodes if node.name and node.op_type != "Constant")
    refuse_repeats(names, "more than one node of a graph is named {}")
    for node in nodes:
        yield node, depth
        for attribute in node.attribute:
            if attribute.type == attribute.GRAPH:
                yield from _nested(attribute.g.node, depth + 1)


def _free_names(nodes: Iterable[NodeProto], given: Iterable[str], outputs: Iterable[str]) -> set[str]:
    """The names that are read before they are defined."""
    defined, free = {"", *given}, set()
    for node in nodes:
        read = set(node.input)
        for body in (a.g for a in node.attribute if a.type == a.GRAPH):
            stored = (*body.initializer, *(tensor.values for tensor in body.sparse_initializer))
            own = [info.name for info in body.input] + [tensor.name for tensor in stored]
            read |= _free_names(body.node, own, (info.name for info in body.output))
        free |= read - defined
        defined.update(node.output)
    return free | set(outputs) - defined


def _check_names(function: FunctionProto) -> None:
    """Refuse undefined names, which would silently capture the caller's values after inlining."""
    defined = [*function.input, *(name for node in function.node for name in node.output if name)]
    refuse_repeats(defined, f"{{}} is defined more than once in the model's function {function.name!r}")
    if free := _free_names(function.node, function.input, function.output):
        raise invalid_argument(
            f"the model's function {function.name!r} uses {min(map(repr, free))} before defining it: "
            "the name is wrong, or the nodes are out of order or in a cycle"
        )


def _callee(node: NodeProto) -> _Key:
    return node.domain, node.op_type, node.overload


def _extent(nested: list[tuple[NodeProto, int]], known: dict[_Key, _Extent]) -> _Extent:
    parts = [(known.get(_callee(node), _Extent()), depth) for node, depth in nested]
    found = _Extent(
        sum(part.nodes for part, _ in parts),
        1 + max((part.calls_deep for part, _ in parts), default=0),
        max((part.bodies_deep + depth for part, depth in parts), default=0),
    )
    _check_depth(found.bodies_deep)
    if found.calls_deep > MAX_CALL_DEPTH:
        raise invalid_argument(f"the model's functions call each other over {MAX_CALL_DEPTH} deep, which is the limit")
    if found.nodes > max(MAX_INLINED_NODES, len(nested)):
        raise invalid_argument(f"the model's functions expand to over {MAX_INLINED_NODES:,} nodes, which is the limit")
    return found


def flattened(model: ModelProto) -> ModelProto:
    """Inline the model's functions, except those that are registered as operators."""
    main = list(_nested(model.graph.node))
    if not model.functions:
        return model
    from onnx import inliner

    keys = [(function.domain, function.name, function.overload) for function in model.functions]
    refuse_repeats(keys, "the model defines the function {} more than once")
    nested = {key: list(_nested(function.node)) for key, function in zip(keys, model.functions, strict=True)}
    for function in model.functions:
        _check_names(function)
    callees = {key: {_callee(node) for node, _ in nodes} & nested.keys() for key, nodes in nested.items()}
    extents: dict[_Key, _Extent] = {}
    try:
        for key in graphlib.TopologicalSorter(callees).static_order():
            extents[key] = _extent(nested[key], extents)
    except graphlib.CycleError as cycle:
        raise invalid_argument(f"the model's function {cycle.args[1][0][1]!r} calls itself") from None
    _extent(main, extents)
    registered = [(domain, name) for domain, name, _ in keys if registry.versions(domain or DEFAULT_DOMAIN, name)]
    try:
        return inliner.inline_selected_functions(model, registered, exclude=True)
    except Exception as error:  # the inliner raises whatever C++ threw
        raise invalid_argument(f"the model's functions cannot be inlined: {error}") from None
