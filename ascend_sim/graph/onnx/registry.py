"""Parsers, by domain, operator and opset. Each version of an operator registers itself with `onnx_op`."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from onnx import AttributeProto

from ascend_sim.errors import invalid_argument
from ascend_sim.graph.ir import DEFAULT_DOMAIN, Parser

CUSTOM_DOMAINS = "*"
"""Stands for every domain that is not one of ONNX's own."""
INTERNAL_DOMAIN = "ai.onnx.internal"
"""The domain of operators that only a pass can add."""
ANY_INPUTS = "any_inputs"
"""The name of a variadic parameter that takes inputs that are left out, too."""
MANY = 1 << 31
"""The output limit of a variadic operator."""

_F = TypeVar("_F", bound=Callable[..., Any])
_ATTRIBUTE_KINDS = {
    "int": ("INT",), "float": ("FLOAT",), "str": ("STRING",), "list[int]": ("INTS",), "list[float]": ("FLOATS",),
    "list[str]": ("STRINGS",), "Array": ("TENSOR", "SPARSE_TENSOR"),
}  # fmt: skip


def _type_name(parameter: inspect.Parameter) -> str:
    """A parser's annotations are its schema."""
    return str(parameter.annotation).removesuffix(" | None")


def input_kind(parser: Parser, index: int) -> str:
    """What the parser takes at this position: "Tensor", "TensorSequence", or "Data" for anything."""
    return _type_name(parser.positions[min(index, len(parser.positions) - 1)])


def check_call(parser: Parser, inputs: Sequence[str], outputs: Sequence[str], kinds: Mapping[str, int]) -> None:
    """Refuse a node whose inputs, outputs or kinds of attributes the parser does not take."""
    keywords, positions = parser.keywords, parser.positions
    is_variadic = bool(positions) and positions[-1].kind is inspect.Parameter.VAR_POSITIONAL
    if len(inputs) > len(positions) and not is_variadic:
        raise invalid_argument(f"it has {len(inputs)} inputs, but takes at most {len(positions)}")
    for index in range(max(len(inputs), len(positions))):
        wanted = positions[min(index, len(positions) - 1)]
        if wanted.default is wanted.empty and wanted.name != ANY_INPUTS and not (index < len(inputs) and inputs[index]):
            raise invalid_argument(f"its input {wanted.name!r} is missing")
    if not 1 <= len(outputs) <= parser.outputs:
        raise invalid_argument(f"it has {len(outputs)} outputs, but gives {parser.outputs}")
    if keywords is None:
        return
    for name, wanted in keywords.items():
        if wanted.default is wanted.empty and name not in kinds:
            raise invalid_argument(f"its attribute {name!r} is missing")
    for name, kind in kinds.items():
        if name not in keywords:
            raise invalid_argument(
                f"at this opset it takes no attribute {name!r}, only: {', '.join(keywords) or 'none'}"
            )
        allowed = _ATTRIBUTE_KINDS[_type_name(keywords[name])]
        if (found := AttributeProto.AttributeType.Name(kind)) not in allowed:
            raise invalid_argument(f"its attribute {name!r} must be {allowed[0]}, not {found}")


_Table = dict[tuple[str, str], list[Parser]]
_PARSERS: _Table = {}
_USERS_PARSERS: _Table = {}
_USERS_OPERATORS: dict[str, Callable[[bool], Parser | None]] = {}


def _enter(table: _Table, domain: str, op_type: str, parser: Parser) -> None:
    others = [known for known in table.get((domain, op_type), []) if known.since != parser.since]
    table[domain, op_type] = sorted([*others, parser], key=lambda known: known.since)


def add_users_parser(domain: str, op_type: str, parser: Parser) -> None:
    """Register a user's parser, which overrides any built-in one."""
    _enter(_USERS_PARSERS, domain, op_type, parser)


def add_users_operator(op_type: str, make: Callable[[bool], Parser | None]) -> None:
    """Register a parser for every domain. `make(is_default_domain)` runs when a model first has such a node."""
    _USERS_OPERATORS[op_type] = functools.cache(make)
    for key in [key for key in _USERS_PARSERS if key[1] == op_type]:
        del _USERS_PARSERS[key]


def onnx_op(op_type: str, *, since: int, domain: str = DEFAULT_DOMAIN, **traits: Any) -> Callable[[_F], _F]:
    """Register a parser for the opsets from `since` up to the operator's next version. `traits` are `Parser`'s."""

    def register(function: _F) -> _F:
        _, *parameters = inspect.signature(function).parameters.values()
        positions = tuple(p for p in parameters if p.kind is not p.KEYWORD_ONLY)
        keywords = {p.name: p for p in parameters if p.kind is p.KEYWORD_ONLY}
        parser = Parser(function=function, positions=positions, keywords=keywords, since=since, **traits)
        _enter(_PARSERS, domain, op_type, parser)
        return function

    return register


def vendor_op(op_type: str, **traits: Any) -> Callable[[_F], _F]:
    """Register a parser for one of the vendor's operators: from opset 8 of the default domain, or in any custom one."""
    standard, custom = onnx_op(op_type, since=8, **traits), onnx_op(op_type, since=1, domain=CUSTOM_DOMAINS, **traits)
    return lambda function: standard(custom(function))


def built_in_versions(domain: str, op_type: str) -> list[Parser]:
    """Oldest first."""
    is_custom = not domain.startswith(DEFAULT_DOMAIN)
    return _PARSERS.get((domain, op_type)) or _PARSERS.get((CUSTOM_DOMAINS if is_custom else domain, op_type), [])


def _users_versions(domain: str, op_type: str) -> list[Parser]:
    if (domain, op_type) in _USERS_PARSERS or op_type not in _USERS_OPERATORS:
        return _USERS_PARSERS.get((domain, op_type), [])
    return list(filter(None, [_USERS_OPERATORS[op_type](domain == DEFAULT_DOMAIN)]))


def is_users(domain: str, op_type: str) -> bool:
    return bool(_users_versions(domain, op_type))


def versions(domain: str, op_type: str) -> list[Parser]:
    """All versions, oldest first. Built-in ones apply only below the user's first."""
    users = _users_versions(domain, op_type)
    ours = [] if domain == INTERNAL_DOMAIN else built_in_versions(domain, op_type)
    return [parser for parser in ours if not users or parser.since < users[0].since] + users
