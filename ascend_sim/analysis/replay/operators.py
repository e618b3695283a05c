"""Looks up the vendor's operator types, in `data/operators.csv` and then in the placement table."""

from __future__ import annotations

import fnmatch
import functools
import re
from typing import NamedTuple

from ascend_sim import chips
from ascend_sim.ops.common import placement
from ascend_sim.ops.elementwise.functions import FUNCTIONS

_VARIANT = re.compile(r"^Inplace|(?:_?[Vv]\d+|NOD|D|Ext|Cdb|AiCore)$")
# aclnn's and torch_npu's prefixes, and the hash or the formats in the name of a kernel's binary.
_DECORATION = re.compile(r"^(?:aclnn|Npu)(?=[A-Z])|_(?:[0-9a-f]{32}|N[DZ])(?:_.*)?$")
# ATB names a kernel after its operator and types, as in CastF16F32Kernel and SplitF16Output3Kernel.
_ATB = re.compile(r"(?:B?F16|F32|U?I(?:nt)?\d+|(?:In|Out)put\d|Forward|8|16|32|64){0,4}(?:Kernel|Tactic|Operation)$")
_MAX_NAME = 512


class VendorOp(NamedTuple):
    operator_class: str
    recipe: str
    argument: str
    onnx_op: str
    """The ONNX operator whose placement applies, if any."""
    setup: str = ""
    """Set if the dynamic-shape kernel is large, and takes the chip's `<setup>_setup_us` to start."""
    like: str = ""
    """The operator whose model stands in, if this one has none."""

    @property
    def is_on_cube(self) -> bool:
        return self.operator_class in ("matmul", "convolution", "attention")


def _key(op_type: str) -> str:
    return op_type.replace("_", "").lower()


def _lookup(table: dict[str, VendorOp], op_type: str) -> VendorOp | None:
    """Look up an operator by name, or by the name of the operator that it is a variant of."""
    while _key(op_type) not in table and (shorter := _VARIANT.sub("", op_type, count=1)) != op_type:
        op_type = shorter
    return table.get(_key(op_type))


@functools.cache
def _table() -> dict[str, VendorOp]:
    table = {
        _key(op_type): VendorOp(row["class"], row["recipe"], row["argument"], row["onnx_op"], row["setup"])
        for name in ("operators.csv", "transformer_operators.csv", "indexing_operators.csv")
        for row in chips.read_table(name, __package__)
        for op_type in row["op_types"].split()
    }
    placed = placement.rows()
    for row in sorted(placed, key=lambda row: (row["onnx_op"] not in FUNCTIONS, row["onnx_op"] != row["vendor_op"])):
        vendor_op, onnx_op = row["vendor_op"], row["onnx_op"]
        is_formula = onnx_op in FUNCTIONS and not (onnx_op == "Xor" and vendor_op.startswith("Bitwise"))
        own = ("element-wise", "formula", onnx_op) if is_formula else ("other", "stream", "0")
        operator = _lookup(table, vendor_op) or VendorOp(*own, onnx_op)
        for name in (vendor_op, _VARIANT.sub("", vendor_op)):
            table.setdefault(_key(name), operator)
    return table


@functools.lru_cache(maxsize=1024)
def _nearest(op_type: str) -> VendorOp | None:
    """Look up an operator that has no model of its own, and return that of the one which works most like it."""
    names = [op_type]
    while (shorter := _VARIANT.sub("", names[-1], count=1)) != names[-1]:
        names.append(shorter)
    for row in chips.read_table("nearest_operators.csv", __package__):
        if any(fnmatch.fnmatchcase(name, pattern) for pattern in row["op_types"].split() for name in names):
            operator = _lookup(_table(), row["like"])
            return operator and operator._replace(like=row["like"])
    return None


def find(op_type: str, *, on_aicpu: bool = False) -> VendorOp | None:
    """Look up an operator. One that ran on the AICPU needs no entry, since its launch and its bytes time it."""
    name = _ATB.sub("", _DECORATION.sub("", op_type[:_MAX_NAME]))
    operator = _lookup(_table(), op_type[:_MAX_NAME]) or _lookup(_table(), name) or _nearest(name)
    if operator is None and on_aicpu:
        return VendorOp("other", "stream", "0", "")
    return operator


def operator_class(op_type: str) -> str | None:
    """Return a class such as "element-wise", "reduction" or "matmul", or None for an unmodelled type."""
    operator = find(op_type)
    return operator and operator.operator_class
