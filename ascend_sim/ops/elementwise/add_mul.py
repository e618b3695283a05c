"""Add and Mul, the only elementwise operators whose AICPU kernels are modelled."""

from __future__ import annotations

from ascend_sim.dtypes import dtype_of
from ascend_sim.errors import invalid_argument
from ascend_sim.ops import elementwise
from ascend_sim.ops.common import loop_nest
from ascend_sim.ops.common.placement import place
from ascend_sim.ops.layout import views
from ascend_sim.runtime import aicpu
from ascend_sim.runtime.executor import Executor, phase_one
from ascend_sim.runtime.tensor import Tensor

_ON_AICPU = {"Add": (aicpu.TaskSpace("Add"), aicpu.ADD), "Mul": (aicpu.TaskSpace("Mul"), aicpu.MUL)}


def _binary(op_type: str, a: Tensor, b: Tensor, executor: Executor | None, name: str | None) -> Tensor:
    ex = phase_one(executor, a, b)
    device, dtype = a.device, dtype_of(a)
    if dtype_of(b) is not dtype:
        raise invalid_argument(f"{op_type} needs one dtype, but has {dtype} and {dtype_of(b)}; use ops.cast first")
    if dtype not in aicpu.DTYPES:
        raise invalid_argument(f"{op_type} does not take {dtype}; it takes {', '.join(map(str, aicpu.DTYPES))}")
    placement = place(device.chip, op_type, dtype)
    if placement.engine != "AI_CPU":
        return elementwise.apply(op_type, a, b, executor=executor, name=name)
    shape = loop_nest.common_shape(op_type, (a.shape, b.shape))
    if 0 in shape:
        return ex.alloc_tensor(shape, dtype)
    inputs = views.contiguous(a, executor=executor), views.contiguous(b, executor=executor)
    (space, routine), out = _ON_AICPU[op_type], ex.alloc_tensor(shape, dtype)
    launcher = space.launcher(
        device, routine, name=name or op_type, reason=placement.reason, attributes={}, inputs=inputs, outputs=(out,)
    )
    ex.append(launcher)
    return out


def add(a: Tensor, b: Tensor, *, executor: Executor | None = None, name: str | None = None) -> Tensor:
    """`a + b` for tensors of one dtype, broadcast as in NumPy. For bool it is `or`."""
    return _binary("Add", a, b, executor, name)


def mul(a: Tensor, b: Tensor, *, executor: Executor | None = None, name: str | None = None) -> Tensor:
    """`a * b` for tensors of one dtype, broadcast as in NumPy. For bool it is `and`."""
    return _binary("Mul", a, b, executor, name)
