"""Which engine runs an operator, by chip family and dtype: the rows of `data/placement.csv`."""

from __future__ import annotations

import functools
from typing import NamedTuple

from ascend_sim import chips, dtypes
from ascend_sim.chips import Chip
from ascend_sim.dtypes import DType, DTypeLike
from ascend_sim.errors import SimError, Status
from ascend_sim.profiling.task import NOT_CONVERTIBLE, Engine

OLDEST_OPSET, NEWEST_OPSET = 8, 18
"""Those of the default domain that the vendor's converter takes."""

_ENGINE_OF_UNIT: dict[str, Engine] = {"vector": "AI_VECTOR_CORE", "cube": "AI_CORE"}


class NotModelled(SimError):
    """An operator has no kernel of ours for these operands. A graph then runs the node at `reference` fidelity."""

    def __init__(self, message: str) -> None:
        super().__init__(message, Status.NO_KERNEL)


class Kernels(NamedTuple):
    """What the vendor ships for one operator on one family."""

    vendor_op: str
    """Its name in a profile."""
    opsets: range
    """The opsets that the vendor's converter parses it at; none if it is not an ONNX operator there."""
    unit: str
    """Where the AI Core kernel runs: "vector", "cube", or "none" if there is no such kernel."""
    aicore: tuple[DType, ...]
    aicpu: tuple[DType, ...]
    basis: str
    """Whether `aicore` comes from the vendor's kernel "table", from its "source", or is "inferred"."""

    @property
    def is_free(self) -> bool:
        """Whether the operator needs no kernel at all, as Reshape."""
        return not self.aicore and not self.aicpu


class Placement(NamedTuple):
    engine: Engine
    reason: str
    vendor_op: str

    @property
    def has_kernel(self) -> bool:
        """False if the vendor has none for this dtype on either engine, so that the AICPU is only our fallback."""
        return not self.reason.startswith(NOT_CONVERTIBLE)


def unconvertible(op_type: str, cause: str) -> Placement:
    return Placement("AI_CPU", NOT_CONVERTIBLE + cause, op_type)


@functools.cache
def _table() -> dict[tuple[str, str], Kernels]:
    table = {}
    for row in chips.read_table("placement.csv", "ascend_sim.ops"):
        first, last = map(int, (row["opsets"] or "1-0").split("-"))
        lists = dtypes.named(row["aicore"]), dtypes.named(row["aicpu"])
        entry = Kernels(row["vendor_op"], range(first, last + 1), row["unit"], *lists, row["basis"])
        for family in chips.families() if row["families"] == "all" else row["families"].split():
            table[row["onnx_op"], family] = entry
    return table


def kernels(chip: Chip, onnx_op: str) -> Kernels | None:
    """The vendor's kernels for an operator, or None if it maps the operator to nothing."""
    return _table().get((onnx_op, chip.family.name))


def place(chip: Chip, onnx_op: str, dtype: DTypeLike) -> Placement:
    """Where an operator runs when its main input has this dtype. Cast depends on the pair, and places itself."""
    return _place(kernels(chip, onnx_op), chip.family.name, onnx_op, dtypes.of(dtype))


def on_aicore(chip: Chip, onnx_op: str, dtype: DType) -> Placement:
    """`place`, for an operator that has only an AI Core kernel here."""
    placement = place(chip, onnx_op, dtype)
    if placement.engine == "AI_CPU":
        raise NotModelled(placement.reason)
    return placement


@functools.lru_cache(maxsize=4096)
def _place(found: Kernels | None, family: str, onnx_op: str, dtype: DType) -> Placement:
    if found is None:
        return unconvertible(onnx_op, f"the vendor has no known {onnx_op} kernel")
    op = found.vendor_op
    if found.is_free:
        return Placement("AI_CPU", f"{op} needs no kernel", op)
    if dtype in found.aicore:
        return Placement(_ENGINE_OF_UNIT[found.unit], f"the {family} has an AI Core {op} kernel for {dtype}", op)
    lack = f"the {family} has no AI Core {op} kernel"
    if found.aicore:
        lack += f" for {dtype}, only for {', '.join(map(str, found.aicore))}"
    if dtype in found.aicpu:
        return Placement("AI_CPU", lack, op)
    return unconvertible(op, f"{lack}, and the AICPU has none for {dtype} either")
