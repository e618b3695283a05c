"""What passes between an operator's host half and its kernel half."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

Shape: TypeAlias = tuple[int, ...]
Presence: TypeAlias = Literal["required", "optional", "dynamic"]


class Port(NamedTuple):
    """An input or an output. Entry `i` of `dtypes` and `formats`, over all the ports, is one combination."""

    name: str
    presence: Presence
    dtypes: tuple[int, ...]
    """Numbers of `ge::DataType`."""
    formats: tuple[int, ...]
    """Numbers of `ge::Format`."""
    needs_value: bool = False
    """Whether the shape or tiling function reads this input's values."""
    initial: int | float | None = None
    """What the framework fills this output with before the launch."""
    is_shaped_by_kernel: bool = False
    """Whether the kernel reports this output's shape."""


class Attribute(NamedTuple):
    name: str
    kind: str
    """"bool", "int", "float" or "string", with "list_" before it for each level of list."""
    is_required: bool
    default: Any


class Definition(NamedTuple):
    """An `OpDef`, as it stands for one chip."""

    op_type: str
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    attributes: tuple[Attribute, ...]
    socs: tuple[str, ...]
    """The names given to `AddConfig`."""
    is_for_chip: bool
    settings: Mapping[str, str]
    """The chip's `ExtendCfgInfo`, such as "opFile.value"."""
    launches_when_empty: bool = False
    """Whether the kernel runs even if its outputs have no elements."""

    @property
    def ports(self) -> tuple[Port, ...]:
        return (*self.inputs, *self.outputs)

    @property
    def parameters(self) -> list[str]:
        """The names that a call takes."""
        return [port.name for port in self.inputs] + [attribute.name for attribute in self.attributes]


class TensorSpec(NamedTuple):
    shape: Shape
    dtype: int
    format: int
    data: bytes | None = None
    """The values, if the port needs them."""
    origin: tuple[Shape, int] | None = None
    """The shape and format that the user thinks in, if the tensor is stored in another."""


Tensors: TypeAlias = tuple[tuple[TensorSpec, ...], ...]
"""For each port, its tensors: one, none for an optional port that is left out, or those of a list."""


class Node(NamedTuple):
    """One use of an operator, as its host functions see it."""

    inputs: Tensors
    outputs: Tensors
    attributes: tuple[Any, ...]
    """In the order of the definition."""


class TilingField(NamedTuple):
    name: str
    type: str
    """A C++ number type, or the name of another struct."""
    length: int | None
    """The length of an array."""
    offset: int


class TilingStruct(NamedTuple):
    """A `BEGIN_TILING_DATA_DEF`."""

    name: str
    size: int
    fields: tuple[TilingField, ...]


class HostTiling(NamedTuple):
    """What a tiling function decided."""

    data: bytes
    key: int
    block_dim: int
    workspaces: tuple[int, ...]
    structs: tuple[TilingStruct, ...]
    """All that the host half defines, each after those that it contains."""
    registered: Mapping[str, str]
    """The struct for each name given to `REGISTER_TILING_DATA_CLASS`."""
    log: str
