"""Checks, places and broadcasts an elementwise operator, and builds its task."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ascend_sim import dtypes
from ascend_sim.chips import Family
from ascend_sim.dtypes import DType, dtype_of
from ascend_sim.errors import invalid_argument
from ascend_sim.launch.plan import Plan
from ascend_sim.library._formulas import lowering
from ascend_sim.library._formulas.expressions import Expr, constant, evaluate, where
from ascend_sim.ops.casts import routes
from ascend_sim.ops.common import blocked_broadcast, elementwise_schedule, host_routines, loop_nest, placement, tiling
from ascend_sim.ops.common.elementwise_schedule import Formula
from ascend_sim.ops.common.placement import Placement
from ascend_sim.ops.elementwise import tensor_formula
from ascend_sim.ops.elementwise.functions import FUNCTIONS, ElementwiseOp
from ascend_sim.ops.elementwise.impl_modes import unwidened
from ascend_sim.ops.layout import views
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.executor import Executor, phase_one
from ascend_sim.runtime.tensor import Shape, Tensor, broadcast_to, host_view

Operand: TypeAlias = Tensor | float | None
"""A number becomes an immediate of the operator's dtype. None leaves out an optional operand."""


class _Immediate(NamedTuple):
    value: float
    is_negative: bool
    """Tells the two zeros apart in a cache's key."""


_Signature: TypeAlias = tuple[DType | _Immediate | None, ...]


class _Compiled(NamedTuple):
    formula: Formula
    expression: Expr


def _in_memory(dtype: DType) -> DType:
    return dtypes.UINT8 if dtype is dtypes.BOOL else dtype


def _terms(op_type: str, function: ElementwiseOp, dtype: DType, signature: _Signature) -> list[Expr | None]:
    terms: list[Expr | None] = []
    for at, operand in enumerate(signature):
        if isinstance(operand, DType):
            position = sum(isinstance(earlier, DType) for earlier in signature[:at])
            terms.append(Expr("input", _in_memory(operand), detail=position))
        elif operand is None:
            terms.append(None)
        elif at not in range(len(signature))[function.same_dtype_operands]:
            terms.append(constant(operand.value, dtypes.INT64 if isinstance(operand.value, int) else dtypes.FLOAT32))
        elif dtype.kind in ("float", "complex") or operand.value % 1 == 0:
            terms.append(constant(operand.value, _in_memory(dtype)))
        else:
            raise invalid_argument(f"{op_type} of {dtype} cannot take the scalar {operand.value}")
    return terms


@functools.lru_cache(maxsize=4096)
def _compile(
    family: Family, op_type: str, function: ElementwiseOp, dtype: DType, signature: _Signature, **attributes: Any
) -> _Compiled:
    maths = (dtype is dtypes.BOOL and function.on_bool) or function.maths
    terms = _terms(op_type, function, dtype, signature)
    try:
        call = inspect.signature(maths).bind(*terms, **attributes)
    except TypeError as error:
        raise invalid_argument(f"{op_type} cannot take these operands and attributes: {error}") from None
    optional = sum(call.signature.parameters[name].default is None for name in call.arguments if name not in attributes)
    if any(term is None for term in terms[: len(terms) - optional]):
        raise invalid_argument(f"{op_type} lacks one of its operands")
    expression = maths(*terms, **attributes)
    output = dtypes.BOOL if dtype is dtypes.BOOL else expression.dtype
    if expression.dtype is dtypes.BOOL:
        expression = where(expression, 1, 0, dtypes.UINT8)
    inputs = tuple(operand for operand in signature if isinstance(operand, DType))
    try:
        (lowered,) = lowering.lower(family, [expression], lambda *pair: routes.find(family, *pair) is not None)
        formula = tensor_formula.formula(family, lowered, output, inputs)
    except lowering.NoInstructions:
        return _Compiled(Formula(output, inputs, None), expression)
    if function is FUNCTIONS.get(op_type) and (narrow := unwidened(family, op_type, dtype, behind_cube=True)):
        formula = formula._replace(behind_cube=_compile(family, op_type, narrow, dtype, signature).formula)
    elif function is FUNCTIONS["Gelu"] and attributes.get("approximate") != "tanh":  # the vendor's has one form
        formula = formula._replace(
            behind_cube=_compile(family, op_type, function, dtype, signature, approximate="tanh").formula
        )
    return _Compiled(formula, expression)


@tiling.per_device
def _plan(device: Device, formula: Formula, shape: Shape, *inputs: Shape) -> Plan | None:
    nest = loop_nest.nest(shape, inputs)
    if not elementwise_schedule.can_broadcast(device.chip, formula, nest):
        return None
    return elementwise_schedule.plan(device, formula, nest)


def _signature_entry(op_type: str, operand: Operand) -> DType | _Immediate | None:
    if isinstance(operand, Tensor):
        return dtype_of(operand)
    if isinstance(operand, int | float):
        return _Immediate(operand, math.copysign(1, operand) < 0)
    if operand is not None:
        raise invalid_argument(f"the operands of {op_type} must be tensors or numbers, not {operand!r}")
    return None


def _main_type(op_type: str, function: ElementwiseOp, signature: _Signature) -> DType:
    found = list(
        dict.fromkeys(operand for operand in signature[function.same_dtype_operands] if isinstance(operand, DType))
    )
    if not found:
        raise invalid_argument(f"{op_type} needs a tensor to take its dtype from")
    if len(found) > 1:
        raise invalid_argument(f"{op_type} needs one dtype, but has {found[0]} and {found[1]}; use ops.cast first")
    return found[0]


def _in_groups(op_type: str, operands: Sequence[Operand], limit: int, executor: Executor | None, name: str) -> Tensor:
    """Split a variadic operator that has more inputs than a kernel has queues."""
    numbers = [operand for operand in operands if not isinstance(operand, Tensor)]
    tensors = [operand for operand in operands if isinstance(operand, Tensor)]
    whole: dict[str, Any] = {"count": len(operands)} if op_type == "Mean" else {}
    parts = [
        apply(op_type, *tensors[at : at + limit], *(() if at else numbers), **whole, executor=executor,
              name=f"{name}/Part{at // limit}")
        for at in range(0, len(tensors), limit)
    ]  # fmt: skip
    return apply(FUNCTIONS[op_type].joined_by or op_type, *parts, executor=executor, name=name)


def apply(
    op_type: str, *operands: Operand, executor: Executor | None = None, name: str | None = None,
    reason: str | None = None, function: ElementwiseOp | None = None, placed: Placement | None = None,
    any_layout: bool = False, **attributes: Any,
) -> Tensor:  # fmt: skip
    """Run the ONNX operator `op_type` on the vector cores, with broadcasting. `reason` overrides the placement's.

    Raises `NotModelled`, before it appends any task, if the vendor has no such kernel for the dtype. An operator that
    ONNX lacks must pass `function` and `placed`. With `any_layout`, as inside a model, the kernel may broadcast in a
    blocked layout.
    """
    if function is None and op_type not in FUNCTIONS:
        raise invalid_argument(f"{op_type!r} is no element-wise operator; those are {', '.join(sorted(FUNCTIONS))}")
    function = function or FUNCTIONS[op_type]
    signature = tuple(_signature_entry(op_type, operand) for operand in operands)
    dtype, inputs = _main_type(op_type, function, signature), [x for x in operands if isinstance(x, Tensor)]
    ex, device, name = phase_one(executor, *inputs), inputs[0].device, name or op_type
    shape = loop_nest.common_shape(op_type, [x.shape for x in inputs])
    placed = placed or placement.on_aicore(device.chip, op_type.partition("/")[0], dtype)
    if dtype.kind not in function.kinds:
        raise placement.NotModelled(f"ONNX has no {op_type} of {dtype}")
    if function.joined_by and len(inputs) > device.chip.family.event_ids:
        return _in_groups(op_type, operands, device.chip.family.event_ids, executor, name)
    formula, expression = _compile(device.chip.family, op_type, function, dtype, signature, **attributes)
    if 0 in shape:
        return ex.alloc_tensor(shape, formula.output)

    inputs = [views.contiguous(x, executor=executor) for x in inputs]
    plan = _plan(device, formula, shape, *(x.shape for x in inputs))
    blocked = None
    if plan is None and any_layout:
        nest = loop_nest.nest(shape, [x.shape for x in inputs])
        blocked = blocked_broadcast.blocked_nest(device.chip, formula, nest)
    if plan is None and blocked is None:
        inputs = [views.contiguous(broadcast_to(x, shape), executor=executor) for x in inputs]
        plan = elementwise_schedule.flat_plan(device, formula, math.prod(shape))
    out = ex.alloc_tensor(shape, formula.output)

    def work() -> None:
        values = np.asarray(evaluate(expression, [np.broadcast_to(host_view(x), shape) for x in inputs]))
        if dtype_of(out).kind == "float" and dtype_of(out).bits <= 32:
            host_routines.store(out, values)
        else:
            host_view(out)[...] = values

    task: dict[str, Any] = {"name": name, "op_type": placed.vendor_op, "reason": reason or placed.reason}
    if plan is not None:
        ex.append(elementwise_schedule.launcher(formula, plan, out, *inputs, **task, on_host=work))
    elif blocked is not None:
        ex.append(blocked_broadcast.launcher(formula, blocked, out, *inputs, **task, on_host=work))
    return out
