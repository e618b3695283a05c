"""User-defined operators, which run the user's own kernels."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from ascend_sim import dtypes as element_types
from ascend_sim.dtypes import DTypeLike, dtype_of
from ascend_sim.errors import invalid_argument
from ascend_sim.graph import registry
from ascend_sim.graph.builder import GraphBuilder
from ascend_sim.graph.registry import Parser, Role
from ascend_sim.graph.values import Value
from ascend_sim.ops import contiguous
from ascend_sim.runtime.tensor import Tensor

_F = TypeVar("_F", bound=Callable[..., Any])


def _run(
    function: Callable[..., Any], g: GraphBuilder, inputs: tuple[Value | None, ...], attributes: Any
) -> list[Value]:
    tensors = [None if value is None else g.tensor(value) for value in inputs]
    g.fetch([tensor for tensor in tensors if tensor is not None])
    with g.device.profile() as launched:
        returned = function(g.device, *tensors, **attributes)
        results = list(returned) if isinstance(returned, tuple | list) else [returned]
        if len(results) < len(g.node.outputs) or not all(
            isinstance(r, Tensor) and r.device is g.device for r in results
        ):
            raise invalid_argument(f"it must return {len(g.node.outputs)} of its device's tensors, not {returned!r}")
        results = [contiguous(result) for result in results]
    g.tasks += [dataclasses.replace(task, name=g.node.name) for task in launched.tasks]
    # A result with the type of a narrowed input gets that input's declared type.
    declared = {dtype_of(t): v.dtype for t, v in zip(tensors[::-1], inputs[::-1], strict=True) if t is not None and v}
    return [Value.on_device(result, declared.get(dtype_of(result))) for result in results]


def register_operator(
    op_type: str, domain: str = "", *, since: int = 1, dtypes: Iterable[DTypeLike] = ()
) -> Callable[[_F], _F]:
    """Make `function(device, *inputs, **attributes)` run the nodes of this type in sessions that are made later.

    It is given tensors, launches kernels or calls `ops`, and returns a tensor for each output. It holds for the
    domain's opsets from `since`, and takes the place of a built-in operator. If `dtypes` lists the types that it
    takes, its floats come in one of them, which the precision mode chooses; otherwise it gets the model's own.
    """
    if not isinstance(op_type, str) or not isinstance(domain, str):
        raise invalid_argument('register_operator takes names, as in @register_operator("Scale", "com.example")')
    if not isinstance(since, int):
        raise invalid_argument(f"since is an opset's number, not {since!r}")
    if isinstance(dtypes, str | type) or not isinstance(dtypes, Iterable):
        raise invalid_argument(f"dtypes is a list of types, not {dtypes!r}")
    taken = tuple(map(element_types.of, dtypes))

    def register(function: _F) -> _F:
        parameters = list(inspect.signature(function).parameters.values())[1:]
        keywords = {p.name: p for p in parameters if p.kind is p.KEYWORD_ONLY}
        takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters)
        positions = tuple(p.replace(annotation="Value") for p in parameters if p.kind < p.KEYWORD_ONLY)

        def check(attributes: Mapping[str, Any]) -> None:
            if missing := [name for name, p in keywords.items() if p.default is p.empty and name not in attributes]:
                raise invalid_argument(f"its attribute {missing[0]!r} is missing")
            if not takes_any and (unknown := sorted(attributes.keys() - keywords.keys())):
                raise invalid_argument(f"the registered function has no keyword-only parameter {unknown[0]!r}")

        def parse(g: GraphBuilder, /, *inputs: Value | None, **attributes: Any) -> list[Value]:
            return _run(function, g, inputs, attributes)

        parser = Parser(parse, positions, None, since, registry.MANY, Role.COMPUTES, "instruction", check, taken)
        registry.add_users_parser(domain or registry.DEFAULT_DOMAIN, op_type, parser)
        return function

    return register
