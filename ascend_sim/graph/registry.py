"""Parsers, by domain, operator and opset. Each version of an operator registers itself with `onnx_op`."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from onnx import AttributeProto

from ascend_sim.errors import invalid_argument

DEFAULT_DOMAIN = "ai.onnx"
CUSTOM_DOMAINS = "*"
"""Stands for every domain that is not one of ONNX's own."""

_F = TypeVar("_F", bound=Callable[..., Any])
_ATTRIBUTE_KINDS = {
    "int": ("INT",), "float": ("FLOAT",), "str": ("STRING",), "list[int]": ("INTS",), "list[float]": ("FLOATS",),
    "Array": ("TENSOR", "SPARSE_TENSOR"),
}  # fmt: skip


@dataclass(frozen=True)
class Parser:
    """A function of the builder, the node's inputs in order, and its attributes as keywords."""

    function: Callable[..., Any]
    signature: inspect.Signature
    since: int
    outputs: int
    is_free: bool
    """Whether its result is its first input, or a view of it."""
    check: Callable[[Mapping[str, Any]], object] | None
    """Refuses bad attribute values at import, and not at the first run."""

    def check_call(self, inputs: tuple[str, ...], outputs: tuple[str, ...], kinds: Mapping[str, int]) -> None:
        """Refuse a node whose inputs, outputs or kinds of attributes the function does not take."""
        parameters = list(self.signature.parameters.values())[1:]
        keywords = {p.name: p for p in parameters if p.kind is p.KEYWORD_ONLY}
        positions = [p for p in parameters if p.kind is not p.KEYWORD_ONLY]
        is_variadic = bool(positions) and positions[-1].kind is inspect.Parameter.VAR_POSITIONAL
        if len(inputs) > len(positions) and not is_variadic:
            raise invalid_argument(f"it has {len(inputs)} inputs, but takes at most {len(positions)}")
        for index in range(max(len(inputs), len(positions))):
            wanted = positions[min(index, len(positions) - 1)]
            if wanted.default is wanted.empty and not (index < len(inputs) and inputs[index]):
                raise invalid_argument(f"its input {wanted.name!r} is missing")
        if not 1 <= len(outputs) <= self.outputs:
            raise invalid_argument(f"it has {len(outputs)} outputs, but gives {self.outputs}")
        for name, wanted in keywords.items():
            if wanted.default is wanted.empty and name not in kinds:
                raise invalid_argument(f"its attribute {name!r} is missing")
        for name, kind in kinds.items():
            if name not in keywords:
                raise invalid_argument(
                    f"at this opset it takes no attribute {name!r}, only: {', '.join(keywords) or 'none'}"
                )
            allowed = _ATTRIBUTE_KINDS[keywords[name].annotation.removesuffix(" | None")]
            if (found := AttributeProto.AttributeType.Name(kind)) not in allowed:
                raise invalid_argument(f"its attribute {name!r} must be {allowed[0]}, not {found}")


_PARSERS: dict[tuple[str, str], list[Parser]] = {}


def onnx_op(
    op_type: str, *, since: int, domain: str = DEFAULT_DOMAIN, outputs: int = 1, is_free: bool = False,
    check: Callable[[Mapping[str, Any]], object] | None = None,
) -> Callable[[_F], _F]:  # fmt: skip
    """Register a parser for the opsets from `since` up to the operator's next registered version."""

    def register(function: _F) -> _F:
        versions = _PARSERS.setdefault((domain, op_type), [])
        versions.append(Parser(function, inspect.signature(function), since, outputs, is_free, check))
        versions.sort(key=lambda parser: parser.since)
        return function

    return register


def versions(domain: str, op_type: str) -> list[Parser]:
    """Oldest first."""
    is_custom = not domain.startswith(DEFAULT_DOMAIN)
    return _PARSERS.get((domain, op_type)) or _PARSERS.get((CUSTOM_DOMAINS if is_custom else domain, op_type), [])


def operators() -> list[str]:
    return sorted({op_type for _, op_type in _PARSERS})
