"""Operators that only move elements. If nothing would move, they append no task."""

from ascend_sim.ops.layout.formats import from_format, to_format
from ascend_sim.ops.layout.gathering import gather
from ascend_sim.ops.layout.padding import pad
from ascend_sim.ops.layout.strided import (
    concat,
    depth_to_space,
    expand,
    space_to_depth,
    split,
    strided_slice,
    tile,
    transpose,
)

__all__ = [
    "concat", "depth_to_space", "expand", "from_format", "gather", "pad", "space_to_depth", "split", "strided_slice",
    "tile", "to_format", "transpose",
]  # fmt: skip
