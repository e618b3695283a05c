"""Reads the tables in `chips/data`: each family's instructions, dtypes and costs.

The engine's rules, the "unsupported" messages and docs/instructions.md all come from here.
"""

from __future__ import annotations

import functools
import keyword
from collections.abc import Iterator
from typing import NamedTuple

from ascend_sim import chips, dtypes
from ascend_sim.dtypes import DType
from ascend_sim.isa.enums import RoundMode
from ascend_sim.isa.instructions import OPCODE_NAMES, RECORDS, Record

_FIVE_MODES = "RINT FLOOR CEIL ROUND TRUNC"


class InstructionCost(NamedTuple):
    """A figure that is not published is None."""

    cycles: int | None
    latency: int | None
    issue: str = "dual"


class CastModes(NamedTuple):
    rounds: tuple[RoundMode, ...]
    """The legal rounding modes; none if the field is not used."""
    cost: InstructionCost
    saturation: bool
    scaled: bool = False


def round_modes(cell: str) -> tuple[RoundMode, ...]:
    return tuple(RoundMode[f"CAST_{name}"] for name in cell.replace("five", _FIVE_MODES).split())


def _number(cell: str) -> int | None:
    return int(cell) if cell else None


def _rows_by_instruction(table: str, exact: frozenset[str] = frozenset()) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield (instruction, row). A row also covers the variants that have no row of their own."""
    rows = chips.read_table(table)
    named = {name for row in rows for name in row["instruction"].split()}
    for row in rows:
        for listed in row["instruction"].split():
            variants = [name for name in OPCODE_NAMES if name.startswith(listed + ".") and name not in named | exact]
            for name in ([listed] if listed in RECORDS else []) + variants:
                yield name, row


@functools.cache
def register_instructions() -> dict[str, dict[DType, InstructionCost]]:
    found: dict[str, dict[DType, InstructionCost]] = {}
    tensor_only = frozenset(
        name
        for name in OPCODE_NAMES
        if name.startswith(("select.", "axpy.", "mul_add_dst.")) or name.endswith((".TENSOR", ".LANES"))
    )
    for name, row in _rows_by_instruction("register_instructions.csv", tensor_only):
        cost = InstructionCost(_number(row["cycles"]), _number(row["latency"]), row["issue"])
        found.setdefault(name, {}).update(dict.fromkeys(dtypes.named(row["dtypes"]), cost))
    return found


@functools.cache
def tensor_instructions(instruction_set: str) -> dict[str, dict[DType, InstructionCost]]:
    """Costs are for chips that work from UB to UB: cycles per repeat, and the start-up as latency."""
    return {
        name: {
            dtype: InstructionCost(
                int((dtype is dtypes.FLOAT16 and row["cycles_float16"]) or row["cycles"]), _number(row["start"])
            )
            for dtype in dtypes.named(row[instruction_set])
        }
        for name, row in _rows_by_instruction("tensor_instructions.csv")
    }


@functools.cache
def register_casts() -> dict[tuple[DType, DType], CastModes]:
    return {
        (dtypes.of(row["src"]), dtypes.of(row["dst"])): CastModes(
            round_modes(row["round_modes"]),
            InstructionCost(_number(row["cycles"]), _number(row["latency"])),
            bool(row["saturation"]),
        )
        for row in chips.read_table("register_casts.csv")
    }


@functools.cache
def tensor_casts(family: chips.Family) -> dict[tuple[DType, DType], CastModes]:
    """A chip with the micro API also gets the register casts, except the two done in software."""
    row = next(row for name, row in _rows_by_instruction("tensor_instructions.csv") if name == "cast")
    cost = (
        InstructionCost(None, None)
        if family.vector_unit == "register"
        else InstructionCost(int(row["cycles"]), int(row["start"]))
    )
    found = {
        pair: modes._replace(rounds=modes.rounds or (RoundMode.CAST_NONE,))
        for pair, modes in register_casts().items()
        if family.has_micro_api and dtypes.FLOAT8_E8M0 not in pair
    }
    for row in chips.read_table("tensor_casts.csv"):
        if cell := row[family.instruction_set]:
            src, dst, scaled = dtypes.of(row["src"]), dtypes.of(row["dst"]), cell == "scaled"
            can_overflow = dst.bits <= src.bits or (src.kind, dst.kind) == ("float", "int")
            found[src, dst] = CastModes(() if scaled else round_modes(cell), cost, can_overflow, scaled)
    return found


def layouts(src: DType, dst: DType) -> int:
    """Return how many positions the narrower element has in the wider lane; 0 for equal widths."""
    return 0 if src.bits == dst.bits else max(src.bits, dst.bits) // min(src.bits, dst.bits)


def lanewise_records(table: str) -> dict[str, Record]:
    """Return the records that have a `doc` and a row in `table`, by their name without the variant."""
    listed = {name.partition(".")[0] for row in chips.read_table(table) for name in row["instruction"].split()}
    return {stem: record for name, record in RECORDS.items() if record.doc and (stem := name.split(".")[0]) in listed}


def python_name(instruction: str) -> str:
    """Return an instruction's name without its variant, and with an underscore if it is a keyword."""
    stem = instruction.partition(".")[0]
    return f"{stem}_" if keyword.iskeyword(stem) else stem


def call_name(instruction: str) -> str:
    """Return the name of the function in `kernel` that issues a tensor-level instruction."""
    return (RECORDS[instruction].kernel_name if instruction in RECORDS else "") or python_name(instruction)
