"""Parsers, by domain, operator and opset. Each version of an operator registers itself with `onnx_op`."""

from __future__ import annotations

import enum
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from onnx import AttributeProto

from ascend_sim.dtypes import DType
from ascend_sim.errors import invalid_argument
from ascend_sim.graph.values import Edges, Foreign, Unknown, Value
from ascend_sim.profiling.task import Fidelity

DEFAULT_DOMAIN = "ai.onnx"
CUSTOM_DOMAINS = "*"
"""Stands for every domain that is not one of ONNX's own."""
FUSED_DOMAIN = "ai.onnx.fused"
"""The domain of parsers that only a fusion can call."""
MANY = 1 << 31
"""The output limit of a variadic operator."""

_F = TypeVar("_F", bound=Callable[..., Any])
_ATTRIBUTE_KINDS = {
    "int": ("INT",), "float": ("FLOAT",), "str": ("STRING",), "list[int]": ("INTS",), "list[float]": ("FLOATS",),
    "list[str]": ("STRINGS",), "Graph": ("GRAPH",), "Array": ("TENSOR", "SPARSE_TENSOR"),
}  # fmt: skip


def _type_name(parameter: inspect.Parameter) -> str:
    """A parser's annotations are its schema."""
    return str(parameter.annotation).removesuffix(" | None")


class Role(enum.Enum):
    """What the passes over a graph need to know of an operator."""

    COMPUTES = enum.auto()
    FREE = enum.auto()  # its result is its first input, or a view of it
    READS_SHAPE = enum.auto()  # its input's values do not matter
    CHOOSES_TYPE = enum.auto()  # its result's type is not its input's
    CONTROL_FLOW = enum.auto()  # it runs the nodes of its bodies


@dataclass(frozen=True)
class Parser:
    """A function of the builder, the node's inputs in order, and its attributes as keywords."""

    function: Callable[..., Any]
    positions: tuple[inspect.Parameter, ...]
    keywords: Mapping[str, inspect.Parameter] | None
    """None if it takes any."""
    since: int
    outputs: int
    role: Role
    fidelity: Fidelity
    """The fidelity of its usual task, which the `check` command reports when shapes are unknown."""
    check: Callable[[Mapping[str, Any]], object] | None
    """Refuses bad attribute values at import, before the first run."""
    dtypes: tuple[DType, ...] | None = None
    """The types that a user-defined operator takes. Built-in operators use the placement table."""

    @property
    def is_user_defined(self) -> bool:
        return self.dtypes is not None

    @property
    def has_fallback(self) -> bool:
        """Whether the host's reference may replace it. Constant has none, to avoid storing weights twice."""
        is_constant = self.role is Role.FREE and not self.positions
        return self.role is not Role.CONTROL_FLOW and not self.is_user_defined and not is_constant

    def _wanted(self, index: int) -> str:
        return _type_name(self.positions[min(index, len(self.positions) - 1)])

    def takes(self, edges: Edges) -> bool:
        """False if a `Foreign` or `Unknown` input would reach a parameter that is not an `Edge`."""
        return all(self._wanted(at) == "Edge" for at, edge in enumerate(edges) if isinstance(edge, Foreign | Unknown))

    def check_edges(self, names: Sequence[str], edges: Edges) -> None:
        """Refuse a sequence where the function takes a tensor, and the reverse."""
        for index, (name, edge) in enumerate(zip(names, edges, strict=True)):
            if edge is not None and self._wanted(index) not in ("Edge", type(edge).__name__):
                if isinstance(edge, Foreign):
                    raise invalid_argument(f"the chips have no type for its input {name!r}")
                found, other = ("tensor", "sequence") if isinstance(edge, Value) else ("sequence", "tensor")
                raise invalid_argument(f"its input {name!r} is a {found}, but must be a {other}")

    def check_call(self, inputs: tuple[str, ...], outputs: tuple[str, ...], kinds: Mapping[str, int]) -> None:
        """Refuse a node whose inputs, outputs or kinds of attributes the function does not take."""
        keywords, positions = self.keywords, self.positions
        is_variadic = bool(positions) and positions[-1].kind is inspect.Parameter.VAR_POSITIONAL
        if len(inputs) > len(positions) and not is_variadic:
            raise invalid_argument(f"it has {len(inputs)} inputs, but takes at most {len(positions)}")
        may_have_none = is_variadic and self.role is Role.CONTROL_FLOW  # a Loop need carry nothing
        for index in range(max(len(inputs), len(positions) - may_have_none)):
            wanted = positions[min(index, len(positions) - 1)]
            if wanted.default is wanted.empty and not (index < len(inputs) and inputs[index]):
                raise invalid_argument(f"its input {wanted.name!r} is missing")
        if not 1 <= len(outputs) <= self.outputs:
            raise invalid_argument(f"it has {len(outputs)} outputs, but gives {self.outputs}")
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


def _enter(table: _Table, domain: str, op_type: str, parser: Parser) -> None:
    others = [known for known in table.get((domain, op_type), []) if known.since != parser.since]
    table[domain, op_type] = sorted([*others, parser], key=lambda known: known.since)


def add_users_parser(domain: str, op_type: str, parser: Parser) -> None:
    """Register a user's parser, which overrides any built-in one."""
    _enter(_USERS_PARSERS, domain, op_type, parser)


def onnx_op(
    op_type: str, *, since: int, domain: str = DEFAULT_DOMAIN, outputs: int = 1, role: Role = Role.COMPUTES,
    fidelity: Fidelity = "instruction", check: Callable[[Mapping[str, Any]], object] | None = None,
) -> Callable[[_F], _F]:  # fmt: skip
    """Register a parser for the opsets from `since` up to the operator's next registered version."""

    def register(function: _F) -> _F:
        _, *parameters = inspect.signature(function).parameters.values()
        positions = tuple(p for p in parameters if p.kind is not p.KEYWORD_ONLY)
        keywords = {p.name: p for p in parameters if p.kind is p.KEYWORD_ONLY}
        _enter(_PARSERS, domain, op_type, Parser(function, positions, keywords, since, outputs, role, fidelity, check))
        return function

    return register


def built_in_versions(domain: str, op_type: str) -> list[Parser]:
    """Oldest first."""
    is_custom = not domain.startswith(DEFAULT_DOMAIN)
    return _PARSERS.get((domain, op_type)) or _PARSERS.get((CUSTOM_DOMAINS if is_custom else domain, op_type), [])


def versions(domain: str, op_type: str) -> list[Parser]:
    """All versions, oldest first. Built-in ones apply only below the user's first."""
    users, ours = _USERS_PARSERS.get((domain, op_type), []), built_in_versions(domain, op_type)
    return [parser for parser in ours if not users or parser.since < users[0].since] + users
