"""Derives the lane-wise calls, such as `kernel.add`, from the records in `isa/instructions.py`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

from ascend_sim import dtypes
from ascend_sim.dtypes import dtype_of
from ascend_sim.isa.catalogue import call_name, lanewise_records
from ascend_sim.isa.instructions import RECORDS, Record, Shape
from ascend_sim.isa.scalars import Scalar, bit_pattern
from ascend_sim.kernel._repeats import arguments, issue, named_call, same_type
from ascend_sim.launch.block import current_block
from ascend_sim.launch.tensors import LocalTensor

_Local = LocalTensor
# The destination dtypes of the calls that convert their result.
_CONVERTS = {
    name: dtypes.named(types)
    for name, types in {
        "add_relu_cast": "int8 float16", "sub_relu_cast": "int8 float16", "mul_cast": "int8 uint8",
        "add_deq_relu": "float16", "muls_cast": "float16", "exp_sub": "float32",
    }.items()
}  # fmt: skip


class Unary(Protocol):
    def __call__(self, dst: _Local, src: _Local, *extent: Any, **named: Any) -> None: ...


class Binary(Protocol):
    def __call__(self, dst: _Local, a: _Local, b: _Local, *extent: Any, **named: Any) -> None: ...


class WithScalar(Protocol):
    def __call__(self, dst: _Local, src: _Local, scalar: Scalar, *extent: Any, **named: Any) -> None: ...


def lanewise(name: str, call: str, tensors: tuple[_Local, ...], extent: dict[str, Any], *scalar: Scalar) -> None:
    """Check and issue the instruction `name`. Messages refer to it as `call`."""
    block = current_block()
    dtype, result = dtype_of(block.operand(tensors[-1], LocalTensor)), dtype_of(block.operand(tensors[0], LocalTensor))
    widens = name in ("axpy", "mul_add_dst") and (dtype, result) == (dtypes.FLOAT16, dtypes.FLOAT32)
    if name in _CONVERTS or widens:
        if not widens and result not in _CONVERTS[name]:
            raise block.misuse(f"{name} gives {' or '.join(map(str, _CONVERTS[name]))}, not {result}", "unsupported")
        same_type(block, name, *tensors[1:])
        name = f"{name}.{result}" if f"{name}.{result}" in RECORDS else name
    elif dtype is not result or (len(tensors) > 2 and dtype_of(block.operand(tensors[1], LocalTensor)) is not dtype):
        same_type(block, call, *tensors)  # raises
    if name in ("ands", "ors"):
        scalar = (bit_pattern(scalar[0], dtype),)
    issue(block, name, dtype.code, tensors, extent, scalar=block.scalar(scalar[0], dtype) if scalar else 0)


def _derive(name: str, record: Record) -> Callable[..., None]:
    call = call_name(name)

    def unary(dst: _Local, src: _Local, *extent: Any, **named: Any) -> None:
        lanewise(name, call, (dst, src), arguments(call, extent, named))

    def binary(dst: _Local, a: _Local, b: _Local, *extent: Any, **named: Any) -> None:
        lanewise(name, call, (dst, a, b), arguments(call, extent, named))

    def with_scalar(dst: _Local, src: _Local, scalar: Scalar, *extent: Any, **named: Any) -> None:
        lanewise(name, call, (dst, src), arguments(call, extent, named), scalar)

    by_shape: dict[Shape, Callable[..., None]] = {
        Shape.UNARY: unary,
        Shape.BINARY: binary,
        Shape.WITH_SCALAR: with_scalar,
    }
    return named_call(by_shape[record.shape], call, record.doc)


CALLS = {call_name(name): _derive(name, record) for name, record in lanewise_records("tensor_instructions.csv").items()}
