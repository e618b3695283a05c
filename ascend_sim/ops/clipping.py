"""Clipping floats to a symmetric range, as ONNX's saturating Cast needs first."""

from __future__ import annotations

import functools

from ascend_sim import kernel
from ascend_sim.core import catalogue
from ascend_sim.core.tensors import LocalTensor
from ascend_sim.dtypes import DType
from ascend_sim.ops import elementwise, views
from ascend_sim.ops.elementwise import Formula
from ascend_sim.runtime.executor import Executor, phase_one
from ascend_sim.runtime.tensor import Tensor


def can_clip(x: Tensor) -> bool:
    instructions = catalogue.tensor_instructions(x.device.chip.family.instruction_set)
    return x._type.kind == "float" and x._type in instructions["mins"]


@functools.lru_cache(maxsize=64)
def _formula(dtype: DType, limit: float) -> Formula:
    def body(out: LocalTensor, x: LocalTensor, count: int) -> None:
        kernel.mins(out, x, limit, count)
        kernel.maxs(out, out, -limit, count)

    return Formula(dtype, (dtype,), lambda capacity: body)


def clip(x: Tensor, limit: float, *, executor: Executor | None = None, name: str | None = None) -> Tensor:
    """`x` held between `-limit` and `limit`. NaN stays NaN. `can_clip` must hold."""
    ex = phase_one(executor, x)
    if not x.size:
        return x
    x = views.contiguous(x, executor=executor)
    formula, out = _formula(x._type, limit), ex.alloc_tensor(x.shape, x._type)
    plan, reason = elementwise.flat_plan(x.device, formula, x.size), "ONNX's Cast saturates, and the chip's does not"
    op_type = "ClipByValue"
    ex._append(elementwise.launcher(formula, plan, out, x, name=name or op_type, op_type=op_type, reason=reason))
    return out
