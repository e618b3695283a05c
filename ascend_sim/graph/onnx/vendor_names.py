"""The names by which users' files may call an operator's type."""

from __future__ import annotations

import functools
import re

from ascend_sim.chips import Chip
from ascend_sim.ops.common import placement

_SUFFIX = re.compile(r"(?<=[a-z])(V\d)?D?$")
_ALSO = {
    "BatchNormalization": ("BatchNorm", "BNInference"),
    "Resize": ("ResizeBilinear", "ResizeNearestNeighbor"),
    "Upsample": ("ResizeBilinear", "ResizeNearestNeighbor"),
}


def stem(name: str) -> str:
    """Drop the suffix of a kernel's version, or of its form with constant operands, as in SoftmaxV2 or ReduceMeanD."""
    return _SUFFIX.sub("", name, count=1)


@functools.lru_cache(maxsize=1024)
def of(chip: Chip, op_type: str) -> frozenset[str]:
    """The stems of an operator's names, in ONNX and in the vendor's library."""
    found = placement.kernels(chip, op_type)
    return frozenset(map(stem, (op_type, *_ALSO.get(op_type, ()), *([found.vendor_op] if found else []))))


@functools.cache
def known() -> frozenset[str]:
    """The stems of every operator that the simulator places."""
    names = (row[column] for row in placement.rows() for column in ("onnx_op", "vendor_op"))
    return frozenset(map(stem, (*names, *(name for others in _ALSO.values() for name in others))))
