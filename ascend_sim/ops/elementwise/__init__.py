"""The elementwise operators.

Each is a few lines of maths (`functions`) on the library's lazy values (`library/_formulas`), which the library
rewrites into a family's instructions. `tensor_formula` makes a formula of those, and `operator` builds the task.
"""

from ascend_sim.ops.elementwise.operator import Operand, apply

__all__ = ["Operand", "apply"]
