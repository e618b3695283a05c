"""Plain copies, and the atomic modes of copies to global memory."""

from __future__ import annotations

import enum
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ascend_sim import dtypes
from ascend_sim.dtypes import DType, DTypeLike, dtype_of
from ascend_sim.isa import cube
from ascend_sim.isa.enums import Memory, parse
from ascend_sim.isa.scalars import Scalar
from ascend_sim.kernel._cube import bursts as local_bursts
from ascend_sim.launch._arguments import checked, checked_methods, switch, whole
from ascend_sim.launch._issuer import region_of
from ascend_sim.launch.block import Block, current_block
from ascend_sim.launch.tensors import KernelTensor, LocalTensor, memory_of

__all__ = [
    "DataCopyExtParams",
    "DataCopyMVType",
    "DataCopyPadExtParams",
    "DataCopyPadParams",
    "DataCopyParams",
    "LoopModeParams",
    "data_copy",
    "data_copy_pad",
    "disable_dma_atomic",
    "reset_loop_mode_para",
    "set_atomic_add",
    "set_atomic_max",
    "set_atomic_min",
    "set_atomic_none",
    "set_loop_mode_para",
    "set_pad_value",
]

_IS_PAD, _COMPACT = 1, 2
OVERLOADS: dict[type, Callable[[Any, Any, Any], None]] = {}
"""The calls that `data_copy` stands for, by the class of its params. Their modules add them."""


@checked_methods
@dataclass(frozen=True)
class DataCopyParams:
    """Bursts for `data_copy`, in 32-byte blocks. A stride is the gap from one burst's end to the next one's start.

    `data_copy_pad` takes it too, and then reads it as `DataCopyExtParams`.
    """

    block_count: int
    block_len: int
    src_stride: int = 0
    dst_stride: int = 0


@checked_methods
@dataclass(frozen=True)
class DataCopyExtParams:
    """Bursts for `data_copy_pad`. The length and the gap in global memory count bytes; the gap in UB counts blocks."""

    block_count: int
    block_len: int
    src_stride: int = 0
    dst_stride: int = 0
    rsv: int = 0
    """Reserved, and ignored."""


@checked_methods
@dataclass(frozen=True)
class DataCopyPadExtParams:
    """Elements to put before and after each burst in UB, at most 32 bytes on each side."""

    is_pad: bool = False
    left_padding: int = 0
    right_padding: int = 0
    padding_value: Scalar = 0


DataCopyPadParams = DataCopyPadExtParams


def _bursts(params: DataCopyParams | DataCopyExtParams) -> tuple[int, int, int, int]:
    fields = params.block_count, params.block_len, params.src_stride, params.dst_stride
    if isinstance(params, DataCopyParams):
        for name, value in zip(("block_count", "block_len", "src_stride", "dst_stride"), fields, strict=True):
            whole(value, f"{name} of DataCopyParams", 0xFFFF)
    return fields


def _check_types(block: Block, dst: KernelTensor, src: KernelTensor) -> None:
    if dtype_of(dst) is not dtype_of(src):
        raise block.misuse(
            f"a copy does not convert, but this one is from {dtype_of(src)} to {dtype_of(dst)}; use view or cast"
        )


def copy_operands(block: Block, dst: KernelTensor, src: KernelTensor) -> tuple[KernelTensor, KernelTensor]:
    ends = block.operand(dst, KernelTensor), block.operand(src, KernelTensor)
    _check_types(block, dst, src)
    return ends


def _counted_type(dst: KernelTensor, src: KernelTensor) -> DType:
    """The vendor's DataCopy divides by sizeof(T), which is 1 for a 4-bit type. It excepts only floats to or from GM."""
    dtype = dtype_of(dst)
    if dtype.bits != 4:
        return dtype
    within_ub = isinstance(dst, LocalTensor) and isinstance(src, LocalTensor)
    return dtypes.UINT8 if within_ub or dtype is dtypes.INT4 else dtype


@checked
def data_copy(dst: KernelTensor, src: KernelTensor, count: int | DataCopyParams | Any) -> None:
    """Move `count` elements, rounded down to whole 32-byte blocks, or a set of bursts. UB to UB runs on V.

    As in Ascend C, the count of an int4 tensor is in bytes, and so is that of a 4-bit float tensor from UB to UB.
    With the params of Nd2Nz, Dn2Nz, Nz2Nd or a copy out of L0C, it is that copy.
    """
    block = current_block()
    if block.copy_to_l1 is not None and block.copy_to_l1(dst, src, count):
        return
    if overload := OVERLOADS.get(type(count)):
        overload(dst, src, count)
        return
    ends = block.operand(dst, KernelTensor), block.operand(src, KernelTensor)
    if region_of(dst).memory or region_of(src).memory:  # neither UB nor global memory
        if {memory_of(dst), memory_of(src)} != {Memory.GM, Memory.L1}:
            local_bursts.copy(block, dst, src, _bursts(count) if isinstance(count, DataCopyParams) else count)
            return
        cube.path(block.host.chip, "data_copy", memory_of(src), memory_of(dst), dtype_of(src))
    _check_types(block, dst, src)
    if isinstance(count, DataCopyParams):
        block.command("copy_blocks", ends, args=_bursts(count), dtype=dtype_of(dst).code)
    elif isinstance(count, DataCopyExtParams):
        raise block.misuse("data_copy takes DataCopyParams, which count blocks; DataCopyExtParams go to data_copy_pad")
    else:
        counted = _counted_type(*ends)
        block.command("copy_count", ends, count=count, dtype=counted.code, part=counted is not dtype_of(dst))


@checked
def data_copy_pad(
    dst: KernelTensor, src: KernelTensor, count: int | DataCopyExtParams | DataCopyParams,
    padding: DataCopyPadExtParams | None = None, *, compact: bool = False,
) -> None:  # fmt: skip
    """Move exactly `count` elements, or a set of bursts. In UB each burst is padded to a 32-byte boundary.

    With `compact`, on a 950, the bursts are contiguous in UB, and only the last is padded.
    """
    block = current_block()
    ends, dtype = copy_operands(block, dst, src), dtype_of(dst)
    if region_of(dst).memory or region_of(src).memory:
        cube.path(block.host.chip, "data_copy_pad", memory_of(src), memory_of(dst), dtype)
    if isinstance(count, (DataCopyExtParams, DataCopyParams)):
        bursts = _bursts(count)
    else:
        bursts = (1, dtype.nbytes(whole(count, "the count")), 0, 0)
    sides, value, part = (0, 0), 0, _COMPACT * switch(compact, "compact")
    if padding is not None:
        if not isinstance(padding, DataCopyPadExtParams):
            raise block.misuse(f"the padding of data_copy_pad is a DataCopyPadExtParams, not {padding!r}")
        sides, value = (padding.left_padding, padding.right_padding), block.scalar(padding.padding_value, dtype)
        part |= _IS_PAD * switch(padding.is_pad, "is_pad")
    block.command("copy_pad", ends, args=bursts + sides, scalar=value, dtype=dtype.code, part=part)


@checked
def set_pad_value(value: Scalar, dtype: DTypeLike) -> None:
    """Set the value that `data_copy_pad` pads with when `is_pad` is false."""
    block = current_block()
    block.command("set_pad_value", scalar=block.scalar(value, dtypes.of(dtype)))


@checked_methods
@dataclass(frozen=True)
class LoopModeParams:
    """Two loops around a copy; loop 1 is the inner. Strides count bytes, start to start."""

    loop1_size: int = 1
    loop2_size: int = 1
    loop1_src_stride: int = 0
    loop1_dst_stride: int = 0
    loop2_src_stride: int = 0
    loop2_dst_stride: int = 0


class DataCopyMVType(enum.Enum):
    UB_TO_OUT = 0
    OUT_TO_UB = 1


@checked
def set_loop_mode_para(loops: LoopModeParams, direction: DataCopyMVType | str) -> None:
    """On a 950, repeat every later copy in this direction, until `reset_loop_mode_para`."""
    block = current_block()
    if not block.host.chip.family.has_compact_copy:
        raise block.misuse(f"{block.host.chip.name} has no loop mode; loop over the copies instead", "unsupported")
    if not isinstance(loops, LoopModeParams):
        raise block.misuse(f"set_loop_mode_para takes LoopModeParams, not {loops!r}")
    inner = loops.loop1_size, loops.loop1_src_stride, loops.loop1_dst_stride
    outer = loops.loop2_size, loops.loop2_src_stride, loops.loop2_dst_stride
    block.command(
        "set_copy_loops", args=inner + outer, part=parse(DataCopyMVType, direction) is DataCopyMVType.UB_TO_OUT
    )


@checked
def reset_loop_mode_para(direction: DataCopyMVType | str) -> None:
    set_loop_mode_para(LoopModeParams(0, 0), direction)


def _set_atomic(kind: int, dtype: DTypeLike) -> None:
    current_block().command("set_atomic", args=(kind,), dtype=dtypes.of(dtype).code)


@checked
def set_atomic_add(dtype: DTypeLike) -> None:
    """Make later copies add to global memory. Blocks add in order here, but in any order on a chip."""
    _set_atomic(1, dtype)


@checked
def set_atomic_max(dtype: DTypeLike) -> None:
    """Make later copies to global memory keep the larger value."""
    _set_atomic(2, dtype)


@checked
def set_atomic_min(dtype: DTypeLike) -> None:
    """Make later copies to global memory keep the smaller value."""
    _set_atomic(3, dtype)


@checked
def set_atomic_none() -> None:
    """Make copies overwrite again."""
    _set_atomic(0, dtypes.FLOAT32)


disable_dma_atomic = set_atomic_none
