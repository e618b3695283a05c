"""Builds a vector function as a list of calls on virtual registers.

Each element sits at the low end of a lane as wide as the function's widest type. So all calls share one mask,
every Cast has the layout ZERO, and only loads and stores depend on the lane width.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from ascend_sim import dtypes
from ascend_sim.ascendc.codegen import cpp_syntax
from ascend_sim.dtypes import DType
from ascend_sim.errors import invalid_argument
from ascend_sim.isa import catalogue

MASK = "mask"
_MAX_HOISTED = 12  # constants; each occupies a register for the whole loop
_CONSTANT_NAMES: dict[float, str] = {0: "zero", 1: "one"}
_COMMUTATIVE = ("Add", "Mul", "Max", "Min")
_MIRRORED = {"LT": "GT", "GT": "LT", "LE": "GE", "GE": "LE", "EQ": "EQ", "NE": "NE"}


@dataclass(eq=False)
class VirtualRegister:
    """A register that is assigned once. A bool lives in a mask register."""

    dtype: DType
    stem: str
    base: VirtualRegister | None = None
    """For a view, the register that it reinterprets."""

    def view(self, dtype: DType) -> VirtualRegister:
        base = self.base or self
        return base if base.dtype is dtype else VirtualRegister(dtype, "", base)


class Immediate(NamedTuple):
    number: float
    dtype: DType
    stem: str

    @classmethod
    def of(cls, number: float, dtype: DType) -> Immediate:
        """Round a number to the type."""
        if isinstance(number, float) and dtype.kind != "float":
            raise invalid_argument(f"it takes floats, not {dtype}")
        with np.errstate(over="ignore"):
            return cls(np.array(number).astype(dtype.numpy).item(), dtype, _CONSTANT_NAMES.get(number, "constant"))

    def __str__(self) -> str:
        return cpp_syntax.literal(self.number, self.dtype)


Value: TypeAlias = VirtualRegister | Immediate
Operand: TypeAlias = Value | float
"""A plain number takes the type of the other operands."""


class MicroCall(NamedTuple):
    name: str
    """Includes any template arguments."""
    arguments: tuple[Value | str, ...]


class Transfer(NamedTuple):
    """A load or a store. Its calls depend on the lane width."""

    register: VirtualRegister
    stem: str
    is_store: bool


class Comment(NamedTuple):
    text: str


def _has(instruction: str, dtype: DType) -> bool:
    """Whether the instruction takes this dtype. Catalogue names are snake case, with any variant after a dot."""
    rows = catalogue.register_instructions().items()
    return any(dtype in costs for name, costs in rows if name.partition(".")[0].replace("_", "") == instruction.lower())


def _require(instruction: str, dtype: DType) -> None:
    if not _has(instruction, dtype):
        supported = (str(each) for each in dtypes.ALL if _has(instruction, each) and each.kind != "complex")
        raise invalid_argument(f"the {instruction} instruction lacks {dtype}; it has {', '.join(supported)}")


def unify(*operands: Operand) -> list[Value]:
    first, *others = (each.dtype for each in operands if isinstance(each, VirtualRegister | Immediate))
    for other in others:
        if other is not first:
            raise invalid_argument(f"its inputs must have one dtype, but are {first} and {other}")
    return [each if isinstance(each, VirtualRegister | Immediate) else Immediate.of(each, first) for each in operands]


class VectorFunction:
    def __init__(self) -> None:
        self.body: list[MicroCall | Transfer | Comment] = []
        self.constants: dict[tuple[DType, str], VirtualRegister] = {}
        """Registers filled before the loop, by type and literal."""
        self.traits: set[str] = set()
        self.registers: list[VirtualRegister] = []
        self.stem = ""
        """The current node's name prefix, for its intermediate results."""

    @property
    def lane_type(self) -> DType:
        return max((register.dtype for register in self.registers), key=lambda dtype: dtype.bits)

    def _new(self, dtype: DType, stem: str) -> VirtualRegister:
        self.registers.append(VirtualRegister(cpp_syntax.require_cpp_type(dtype), stem))
        return self.registers[-1]

    def emit(self, name: str, dtype: DType, *arguments: Value | str, role: str = "") -> VirtualRegister:
        """Append a call that writes a new register."""
        result = self._new(dtype, f"{self.stem}_{role or name.partition('<')[0].lower()}")
        self.body.append(MicroCall(name, (result, *arguments)))
        return result

    def reinterpret(self, x: VirtualRegister, dtype: DType) -> VirtualRegister:
        """Truncate or zero-extend the bits. A masked Or clears the rest of the lane."""
        self.registers.append((self.apply("Or", x, x) if dtype.bits > x.dtype.bits else x).view(dtype))
        return self.registers[-1]

    def load(self, dtype: DType, stem: str) -> VirtualRegister:
        is_bool = dtype is dtypes.BOOL
        loaded = self._new(dtypes.UINT8 if is_bool else dtype, stem)
        self.body.append(Transfer(loaded, stem, is_store=False))
        result = self.compare("NE", loaded, 0) if is_bool else loaded
        result.stem = stem
        return result

    def store(self, value: Value, stem: str) -> None:
        register = self.in_register(self.from_bool(value, dtypes.UINT8) if value.dtype is dtypes.BOOL else value)
        self.body.append(Transfer(register, stem, is_store=True))

    def in_register(self, value: Value) -> VirtualRegister:
        """Return the value in a register, duplicating a scalar into one."""
        if isinstance(value, VirtualRegister):
            return value
        if value.dtype is dtypes.BOOL:
            return self.emit("Or" if value.number else "Xor", dtypes.BOOL, MASK, MASK, MASK)
        key = value.dtype, str(value)
        if key not in self.constants:
            if len(self.constants) == _MAX_HOISTED:
                return self.emit("Duplicate", value.dtype, value, role="constant")
            self.constants[key] = self._new(value.dtype, value.stem)
        return self.constants[key]

    def apply(self, instruction: str, *operands: Operand, template: str = "") -> VirtualRegister:
        """Emit an instruction with all its operands in registers."""
        values = unify(*operands)
        _require(instruction, values[0].dtype)
        return self.emit(instruction + template, values[0].dtype, *map(self.in_register, values), MASK)

    def with_scalar(self, instruction: str, x: Operand, scalar: Operand) -> VirtualRegister:
        x, scalar = unify(x, scalar)
        _require(instruction, x.dtype)
        return self.emit(instruction, x.dtype, self.in_register(x), scalar, MASK)

    def binary(self, instruction: str, a: Operand, b: Operand) -> VirtualRegister:
        """Emit a binary instruction, in its scalar form where possible."""
        a, b = unify(a, b)
        if isinstance(a, Immediate) and instruction in _COMMUTATIVE:
            a, b = b, a
        if isinstance(b, Immediate) and _has(f"{instruction}s", a.dtype):
            return self.with_scalar(f"{instruction}s", a, b)
        return self.apply(instruction, a, b)

    def compare(self, mode: str, a: Operand, b: Operand) -> VirtualRegister:
        a, b = unify(a, b)
        _require("Compare", a.dtype)
        if isinstance(a, Immediate):
            a, b, mode = b, a, _MIRRORED[mode]
        name = f"Compare{'s' * isinstance(b, Immediate)}<{cpp_syntax.type_name(a.dtype)}, AscendC::CMPMODE::{mode}>"
        return self.emit(name, dtypes.BOOL, self.in_register(a), b, MASK, role=mode.lower())

    def select(self, condition: Value, yes: Operand, no: Operand) -> VirtualRegister:
        if condition.dtype is not dtypes.BOOL:
            raise invalid_argument(f"its condition must be bool, not {condition.dtype}")
        yes, no = unify(yes, no)
        return self.emit("Select", yes.dtype, *map(self.in_register, (yes, no, condition)))

    def from_bool(self, truth: Value, dtype: DType) -> VirtualRegister:
        return self.select(truth, Immediate.of(1, dtype), 0)
