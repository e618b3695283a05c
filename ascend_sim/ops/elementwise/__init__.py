"""The element-wise operators.

Each is a few lines of maths (`functions`) on lazy values (`expressions`). `lowering` rewrites those into what one
family has instructions for, `program` makes a formula of the result, and `operator` makes a task of the formula.
On a 950, `registers` makes most formulas one vector function.
"""

from ascend_sim.ops.elementwise.operator import Operand, apply

__all__ = ["Operand", "apply"]
