"""What a node does: an operator with its attributes, and the code that turns it into tasks or values."""

from __future__ import annotations

import enum
import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from onnx import NodeProto

from ascend_sim.dtypes import Array, DType
from ascend_sim.graph.ir.types import Type
from ascend_sim.graph.reference import Evaluator
from ascend_sim.profiling.task import Fidelity

DEFAULT_DOMAIN = "ai.onnx"
RANDOM_SOURCES = frozenset({"RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"})
RANDOM = RANDOM_SOURCES | {"Bernoulli", "Multinomial", "Dropout"}
MOVES = frozenset(
    {
        "DepthToSpace",
        "Expand",
        "Gather",
        "GatherElements",
        "GatherND",
        "Slice",
        "SpaceToDepth",
        "Split",
        "Tile",
        "Transpose",
    }
)
"""Every element of their results is one of their first input's."""
_TYPED_BY_OUTPUT = RANDOM_SOURCES | {"AscendAntiQuant", "AscendDequant", "ConstantOfShape", "DequantizeLinear"}
_MAIN_INPUT = {"Where": 1, "RMSNormalization": 1}


class Role(enum.Enum):
    """What the passes need to know of an operator."""

    COMPUTES = enum.auto()
    CONSTANT = enum.auto()  # the importer has made its result a constant
    FREE = enum.auto()  # its result is its first input, or a view of it
    READS_SHAPE = enum.auto()  # its input's values do not matter
    CHOOSES_TYPE = enum.auto()  # its result's type is not its input's
    CONTROL_FLOW = enum.auto()  # it runs the nodes of its bodies


@dataclass(frozen=True, kw_only=True)
class Parser:
    """A function that adds a node's tasks. It takes the builder, the inputs in order, and attributes as keywords."""

    function: Callable[..., Any]
    positions: tuple[inspect.Parameter, ...]
    keywords: Mapping[str, inspect.Parameter] | None
    """None if it takes any."""
    since: int
    outputs: int = 1
    role: Role = Role.COMPUTES
    fidelity: Fidelity = "instruction"
    """The fidelity of its usual task, which `check` reports when shapes are unknown."""
    check: Callable[[Mapping[str, Any]], object] | None = None
    """Refuses bad attribute values at import."""
    infer: Callable[[Sequence[Type | None], Mapping[str, Any]], list[Type]] | None = None
    """Gives the outputs' types from the inputs' types and the attributes, if the operator has no schema."""
    infer_from_values: Callable[[Operator, Sequence[Type | None], Sequence[Array | None]], list[Type]] | None = None
    """The same, for an operator that also needs the values of small integer constants."""
    narrows: tuple[int, ...] | None = None
    """The inputs that the precision mode may narrow. By default, those that have the main input's type."""
    has_state: bool = False
    """Whether it remembers values from run to run."""
    dtypes: tuple[DType, ...] | None = None
    """The types that a user-defined operator takes. Built-in operators use the placement table."""


@dataclass(eq=False)
class Operator:
    """Nodes with the same type, attributes and ports share one. Its attributes never change."""

    proto: NodeProto
    """A node of this operator, with made-up names and without the bodies of control flow."""
    opsets: Mapping[str, int]
    attributes: Mapping[str, Any] = field(default_factory=dict)
    """Without the bodies, which belong to the node."""
    parser: Parser | None = None
    evaluator: Evaluator | None = None
    """The host's reference, if the operator has a schema."""
    role: Role = Role.COMPUTES
    inferred: dict[Hashable, list[Type]] = field(default_factory=dict)
    """A cache of output types."""
    folded: dict[Hashable, list[Array]] = field(default_factory=dict)
    """A cache of small results. Every layer of an export repeats the same arithmetic on shapes."""
    observed: dict[Hashable, list[Type]] = field(default_factory=dict)
    """The output types that a run has found, by the inputs' element types, where inference had others."""
    exact_outputs: set[int] = field(default_factory=set)
    """The outputs that a run has found to keep their declared types."""
    has_unpredictable_shapes: bool = False
    """Whether a run has found other shapes than inference."""

    def __post_init__(self) -> None:
        self.op_type: str = self.proto.op_type
        self.domain: str = self.proto.domain or DEFAULT_DOMAIN
        self.opset = self.opsets.get(self.domain, 0)
        self.is_user_defined = self.parser is not None and self.parser.dtypes is not None
        index = _MAIN_INPUT.get(self.op_type, 0)
        self.main_input = None if self.op_type in _TYPED_BY_OUTPUT or index >= len(self.proto.input) else index
        """The input whose type decides where the node runs. If None, the first output decides."""

    @property
    def can_run(self) -> bool:
        return self.parser is not None or self.evaluator is not None or self.role is not Role.COMPUTES

    @property
    def is_cast(self) -> bool:
        return self.role is Role.CHOOSES_TYPE and self.op_type in ("Cast", "CastLike")

    @property
    def is_pure(self) -> bool:
        """Whether the same inputs always give the same results."""
        return not (self.is_user_defined or self.op_type in RANDOM or (self.parser and self.parser.has_state))
