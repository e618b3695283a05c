"""Adapters for the compiler's built-ins and the C API. The headers call them as `raw.<name>`."""

from __future__ import annotations

import dataclasses
from typing import Any

from ascend_sim import dtypes, kernel
from ascend_sim.ascendc.calls import refuse
from ascend_sim.dtypes import dtype_of
from ascend_sim.integers import ceil_div
from ascend_sim.isa import cube
from ascend_sim.isa.enums import Memory
from ascend_sim.isa.instructions import BLOCK_BYTES
from ascend_sim.isa.scalars import Bits
from ascend_sim.launch.block import current_block
from ascend_sim.launch.tensors import GlobalTensor, KernelTensor, LocalTensor, memory_of

# Fields of CTRL that the engine keeps elsewhere. See SetAtomicAdd, SetHF32Mode and SetHF32TransMode in asc-devkit.
_CTRL_ATOMICS, _CTRL_HF32, _CTRL_HF32_TO_ZERO = 0b11111 << 6, 1 << 46, 1 << 47


def _has_register_forms() -> bool:
    """Whether the C API's calls have the parameters and units of the chips that compute on registers."""
    return current_block().host.chip.family.has_micro_api


def whole_memory(number: int) -> LocalTensor:
    """Return all of a local memory, for pointers made from numbers. Buffers may still be allocated in it."""
    block, memory = current_block(), Memory(number)
    chip = block.host.chip
    if not (size := chip.memory_bytes(memory.name)):
        refuse("unsupported", f"{chip.name} has no {memory.name}")
    tensor = LocalTensor(block, block.new_handle(), 0, dtypes.UINT8, size, -1, memory)
    block.command("place", (tensor,), count=size, args=(0, True), part=memory)
    return tensor


def set_ctrl(word: int) -> None:
    word %= 2**64
    changed = word ^ kernel.get_ctrl_spr(0, 63) % 2**64
    if changed & _CTRL_ATOMICS:
        refuse("unsupported", "set_ctrl cannot change the atomic mode here; use SetAtomicAdd or set_atomic_add")
    if changed & _CTRL_HF32:
        kernel.set_hf32_mode(bool(word & _CTRL_HF32))
    if changed & _CTRL_HF32_TO_ZERO:
        kernel.set_hf32_trans_mode("NEAREST_ZERO" if word & _CTRL_HF32_TO_ZERO else "NEAREST_EVEN")
    kernel.set_ctrl_spr(0, 63, word)


def load_bytes(dst: KernelTensor, src: KernelTensor, bursts: Any, left: int, right: int, compact: bool = False) -> None:
    """The padding's value is the one that `set_pad_value` left."""
    kernel.data_copy_pad(dst, src, bursts, kernel.DataCopyPadExtParams(False, left, right, Bits(0)), compact=compact)


def copy_strided(
    dst: KernelTensor, src: KernelTensor, count: int, size: int, src_stride: int, dst_stride: int,
    bypasses_l2: bool = False, left: int = 0, right: int = 0,
) -> None:  # fmt: skip
    """Copy between global memory and UB. The strides count bytes from the start of one burst to that of the next."""
    is_load = isinstance(src, GlobalTensor)
    global_stride, local_stride = (src_stride, dst_stride) if is_load else (dst_stride, src_stride)
    blocks = ceil_div(size + dtype_of(dst).nbytes(left + right), BLOCK_BYTES)
    compact = count > 1 and local_stride == size and size % BLOCK_BYTES != 0
    if count > 1 and not compact and (local_stride % BLOCK_BYTES or local_stride < blocks * BLOCK_BYTES):
        refuse(
            "unsupported",
            f"the bursts are {local_stride} bytes apart in UB. They must follow each other directly, or start at "
            f"multiples of {BLOCK_BYTES} bytes and not overlap",
        )
    gaps = (global_stride - size, 0 if compact else local_stride // BLOCK_BYTES - blocks) if count > 1 else (0, 0)
    bursts = kernel.DataCopyExtParams(count, size, *gaps[:: 1 if is_load else -1])
    outside = src if is_load else dst
    if bypasses_l2 and isinstance(outside, GlobalTensor):
        outside.set_l2_cache_hint("DISABLE")
    if is_load:
        load_bytes(dst, src, bursts, left, right, compact)
    else:
        kernel.data_copy_pad(dst, src, bursts, compact=compact)
    if bypasses_l2 and isinstance(outside, GlobalTensor):
        outside.set_l2_cache_hint("NORMAL")


def _counts_bytes(dst: KernelTensor, src: KernelTensor) -> bool:
    return _has_register_forms() and {memory_of(dst), memory_of(src)} == {Memory.GM, Memory.UB}


def copy_bursts(dst: KernelTensor, src: KernelTensor, count: int, length: int, first: int, second: int) -> None:
    """`asc_copy_gm2ub` and its like take gaps in blocks, or on a 950 strides in bytes with global memory's first."""
    if not _counts_bytes(dst, src):
        kernel.data_copy(dst, src, kernel.DataCopyParams(count, length, first, second))
    elif isinstance(src, GlobalTensor):
        copy_strided(dst, src, count, length, first, second)
    else:
        copy_strided(dst, src, count, length, second, first)


def copy_size(dst: KernelTensor, src: KernelTensor, size: int) -> None:
    copy_bursts(dst, src, 1, size if _counts_bytes(dst, src) else size // BLOCK_BYTES, 0, 0)


def copy_scales(dst: LocalTensor, src: LocalTensor, count: int, length: int, src_gap: int, dst_gap: int) -> None:
    """DataCopy's blocks in FB have 128 bytes, as the instruction's do, except on a 950, where they have 64."""
    if _has_register_forms():
        if length % 2 or dst_gap % 2:
            refuse("unsupported", "a copy to FB is supported only in multiples of 128 bytes")
        length, dst_gap = length // 2, dst_gap // 2
    kernel.data_copy(dst, src, kernel.DataCopyParams(count, length, src_gap, dst_gap))


def load_transposed(dst: LocalTensor, src: LocalTensor, *fields: int) -> None:
    """The last two fields are the direction and the destination's fractal gap, or on a 950 the two fractal gaps."""
    *leading, first, second = fields
    if _has_register_forms():
        kernel.load_data_with_transpose(dst, src, kernel.LoadData2dTransposeParamsV2(*fields))
    else:
        kernel.load_data_with_transpose(dst, src, kernel.LoadData2dTransposeParams(*(*leading, second, first)))


def mmad(dst: LocalTensor, a: LocalTensor, b: LocalTensor, *fields: Any) -> None:
    """The last field is `k_direction_align`, or on a 950 `disable_gemv`."""
    option = {"disable_gemv" if _has_register_forms() else "k_direction_align": fields[-1]}
    kernel.mmad(dst, a, b, kernel.MmadParams(*fields[:-1], **option))


def copy_result(dst: KernelTensor, src: LocalTensor, *fields: Any) -> None:
    """DataCopy's stride between NZ strips always counts blocks. On some chips the instruction's counts elements."""
    params = kernel.DataCopyCO12DstParams(*fields)
    if not params.nz2nd_en and cube.has(current_block().host.chip, "element_nz_stride"):
        blocks, rest = divmod(dtype_of(dst).nbytes(params.dst_stride), BLOCK_BYTES)
        if rest:
            refuse("unsupported", f"a stride between NZ strips must be a multiple of {BLOCK_BYTES} bytes here")
        params = dataclasses.replace(params, dst_stride=blocks)
    kernel.data_copy(dst, src, params)
