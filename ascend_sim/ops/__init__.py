"""The built-in operators. Each runs at once, or is appended to `executor` if one is given."""

from ascend_sim.ops.casts.operator import cast
from ascend_sim.ops.elementwise.add_mul import add, mul
from ascend_sim.ops.elementwise.fill import fill
from ascend_sim.ops.layout.views import contiguous, view_copy
from ascend_sim.ops.streaming import fill_window_cache, repeat_with_pad

__all__ = ["add", "cast", "contiguous", "fill", "fill_window_cache", "mul", "repeat_with_pad", "view_copy"]
