"""The elementwise operators.

Each is a few lines of maths (`functions`) on lazy values (`expressions`). `lowering` rewrites those into a
family's instructions, `tensor_formula` makes a formula of them, and `operator` builds the task.
On a 950, `register_formula` makes most formulas one vector function.
"""

from ascend_sim.ops.elementwise.operator import Operand, apply

__all__ = ["Operand", "apply"]
