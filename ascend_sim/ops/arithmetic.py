"""Add and Mul."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ascend_sim import dtypes, kernel
from ascend_sim.chips import Family
from ascend_sim.core import catalogue
from ascend_sim.core.plan import Plan
from ascend_sim.core.tensors import LocalTensor
from ascend_sim.dtypes import Array, DType
from ascend_sim.errors import invalid_argument
from ascend_sim.ops import broadcasting, elementwise, tiling, views
from ascend_sim.ops.casts.conversion import conversions
from ascend_sim.ops.elementwise import Body, Formula
from ascend_sim.ops.placement import place
from ascend_sim.runtime import aicpu
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.executor import Executor, phase_one
from ascend_sim.runtime.tensor import Shape, Tensor

# Where the chip has no instruction for a type, it computes in one that gives the same result once cast back.
_WIDER = {dtypes.BFLOAT16: dtypes.FLOAT32, **dict.fromkeys(dtypes.named("bool int8 uint8"), dtypes.INT32)}


class _Operator(NamedTuple):
    op_type: str
    instruction: str
    call: Body
    on_host: Callable[[Array, Array, Array], object]
    """For the AI Core dtypes that have no instructions. It takes two inputs and the output."""
    space: aicpu.TaskSpace
    aicpu_kernel: aicpu.Kernel


def _multiply(a: Array, b: Array, out: Array) -> None:
    if out.dtype.kind != "c":
        np.multiply(a, b, out)
        return
    # NumPy's own complex product is fused on some hosts and not on others.
    out.real[...], out.imag[...] = a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real


_ADD = _Operator("Add", "add", kernel.add, np.add, aicpu.TaskSpace("Add"), aicpu.ADD)
_MUL = _Operator("Mul", "mul", kernel.mul, _multiply, aicpu.TaskSpace("Mul"), aicpu.MUL)


@functools.lru_cache(maxsize=1024)
def _formula(family: Family, instruction: str, call: Body, dtype: DType) -> Formula:
    formula = Formula(dtype, (dtype, dtype), None)
    native = catalogue.tensor_instructions(family.instruction_set)[instruction]
    if dtype in native:
        return formula._replace(prepare=lambda capacity: call)
    wide = _WIDER.get(dtype, dtype)
    casts = conversions(family, (dtype, wide), (wide, dtype)) if wide in native else None
    if casts is None:
        return formula

    def prepare(capacity: int) -> Body:
        convert, left, right = casts.prepare(capacity), kernel.alloc(wide, capacity), kernel.alloc(wide, capacity)

        def body(out: LocalTensor, a: LocalTensor, b: LocalTensor, count: int) -> None:
            convert(left, a, count)
            convert(right, b, count)
            call(left, left, right, count)
            convert(out, left, count)

        return body

    return formula._replace(
        prepare=prepare, tile_unit=max(casts.unit, formula.tile_unit), fixed_bytes=casts.fixed_bytes,
        scratch_bits=2 * wide.bits + casts.scratch_bits,
    )  # fmt: skip


@tiling.per_device
def _plan(device: Device, formula: Formula, shape: Shape, *inputs: Shape) -> Plan | None:
    nest = broadcasting.nest(shape, inputs)
    return elementwise.plan(device, formula, nest) if elementwise.can_broadcast(device.chip, formula, nest) else None


def _binary(op: _Operator, a: Tensor, b: Tensor, executor: Executor | None, name: str | None) -> Tensor:
    ex = phase_one(executor, a, b)
    device, dtype, name = a.device, a._type, name or op.op_type
    if b._type is not dtype:
        raise invalid_argument(f"{op.op_type} needs one dtype, but has {dtype} and {b._type}; use ops.cast first")
    if dtype not in aicpu.DTYPES:
        raise invalid_argument(f"{op.op_type} does not take {dtype}; it takes {', '.join(map(str, aicpu.DTYPES))}")
    shape = a.shape if a.shape == b.shape else broadcasting.common_shape(op.op_type, (a.shape, b.shape))
    if 0 in shape:
        return ex.alloc_tensor(shape, dtype)
    a, b = views.contiguous(a, executor=executor), views.contiguous(b, executor=executor)
    placement = place(device.chip, op.op_type, dtype)
    if placement.engine == "AI_CPU":
        out = ex.alloc_tensor(shape, dtype)
        ex._append(
            op.space.launcher(
                device,
                op.aicpu_kernel,
                name=name,
                reason=placement.reason,
                attributes={},
                inputs=(a, b),
                outputs=(out,),
            )
        )
        return out

    formula = _formula(device.chip.family, op.instruction, op.call, dtype)
    found = _plan(device, formula, shape, a.shape, b.shape)
    if found is None:
        a, b = (views.contiguous(x._broadcast_to(shape), executor=executor) for x in (a, b))
    plan, out = found or elementwise.flat_plan(device, formula, a.size), ex.alloc_tensor(shape, dtype)

    def on_host() -> None:
        with np.errstate(all="ignore"):
            op.on_host(a._host_view(), b._host_view(), out._host_view())

    ex._append(
        elementwise.launcher(
            formula, plan, out, a, b, name=name, op_type=placement.vendor_op, reason=placement.reason, on_host=on_host
        )
    )
    return out


def add(a: Tensor, b: Tensor, *, executor: Executor | None = None, name: str | None = None) -> Tensor:
    """`a + b` for tensors of one dtype, broadcast as in NumPy. For bool it is `or`."""
    return _binary(_ADD, a, b, executor, name)


def mul(a: Tensor, b: Tensor, *, executor: Executor | None = None, name: str | None = None) -> Tensor:
    """`a * b` for tensors of one dtype, broadcast as in NumPy. For bool it is `and`."""
    return _binary(_MUL, a, b, executor, name)
