"""Copies that cut matrices into fractals in L1, copies from L1 to UB, and fills."""

from __future__ import annotations

from dataclasses import astuple, dataclass
from typing import Annotated

from ascend_sim.chips import Chip
from ascend_sim.dtypes import DType, dtype_of
from ascend_sim.engine.cube._descriptors import FRACTAL_BYTES, Descriptor
from ascend_sim.integers import round_up
from ascend_sim.isa import cube
from ascend_sim.isa.enums import Memory
from ascend_sim.isa.instructions import BLOCK_BYTES
from ascend_sim.isa.scalars import Scalar
from ascend_sim.kernel._copies import OVERLOADS, DataCopyParams
from ascend_sim.kernel._cube import bursts, commands, views
from ascend_sim.kernel._cube.parameters import U12, U15, U32, common_type, in_range, lowering, multiple, validated
from ascend_sim.kernel._cube.views import Shape
from ascend_sim.launch._arguments import checked, checked_methods, switch
from ascend_sim.launch.block import current_block
from ascend_sim.launch.tensors import GlobalTensor, KernelTensor, LocalTensor, memory_of

__all__ = ["Dn2NzParams", "InitConstValueParams", "data_copy_dn2nz", "data_copy_l1_to_ub", "fill"]

_Rows = Annotated[int, 0, 16384]
_Columns = Annotated[int, 0, 2**21 - 1]
_Stride = Annotated[int, 0, 2**40 - 1]
_SMALL_C0 = 4
_BEYOND_MEMORY = 2**38  # a longer stride leaves any tensor just as well, and this one cannot overflow the engine


@checked_methods
@dataclass(frozen=True)
class Nd2NzParams:
    """`nd_num` matrices of `n_value` rows by `d_value` columns. The two middle destination strides count blocks."""

    nd_num: U12
    n_value: _Rows
    d_value: _Columns
    src_nd_matrix_stride: _Stride
    src_d_value: _Stride
    dst_nz_c0_stride: _Rows
    dst_nz_n_stride: _Rows
    dst_nz_matrix_stride: U32


@checked_methods
@dataclass(frozen=True)
class Dn2NzParams:
    """As `Nd2NzParams`, for matrices that are stored column by column, `src_d_value` elements apart."""

    dn_num: U12
    n_value: _Rows
    d_value: _Columns
    src_dn_matrix_stride: _Stride
    src_d_value: _Stride
    dst_nz_c0_stride: _Rows
    dst_nz_n_stride: _Rows
    dst_nz_matrix_stride: U32


@checked_methods
@dataclass(frozen=True)
class InitConstValueParams:
    """A block and a gap are 32 bytes in L1, and a fractal in L0A or L0B."""

    repeat_times: U15
    block_num: U15 = 0
    dst_gap: U15 = 0
    init_value: Scalar = 0


@lowering
def _lower_to_fractals(
    chip: Chip, kind: type, destination: Memory, source: Memory, dtype: DType, params: Nd2NzParams | Dn2NzParams,
    small_c0: bool,
) -> Descriptor:  # fmt: skip
    by_column, bits = kind is Dn2NzParams, max(dtype.bits, 8)  # 4-bit data is described in bytes
    path = cube.path(chip, "data_copy_dn2nz" if by_column else "data_copy_nd2nz", source, destination, dtype)
    fields = vars(validated(params, kind))
    for name, value in fields.items() if not cube.has(chip, "wide_nd2nz") else ():
        in_range(value, f"{name} of Nd2NzParams on {chip.name}", 0, 0xFFFF)
    matrices, rows, columns, src_matrix, src_pitch, strip, row, dst_matrix = fields.values()
    if source is Memory.UB:
        in_range(matrices, "nd_num of a copy from UB", 0, 1)
    multiple(dst_matrix * (matrices > 1), "dst_nz_matrix_stride", depth := views.depth_of(bits), f"for {dtype}")
    src = views.rows(bits, min(src_pitch, _BEYOND_MEMORY))
    dst, padded = views.strips(bits, depth, strip * depth, row * depth), Shape(matrices, rows, round_up(columns, depth))
    if small_c0:
        cube.require(chip, "small_c0")
        in_range(columns, "d_value with small_c0", 0, _SMALL_C0)
        dst, padded = views.rows(bits, _SMALL_C0), Shape(matrices, round_up(rows, depth // _SMALL_C0), _SMALL_C0)
    return commands.move(
        chip, path, dst.at(0, dst_matrix), (src.transposed() if by_column else src).at(0, src_matrix),
        Shape(matrices, rows, columns), padded=padded, makes_fractals=not small_c0,
    )  # fmt: skip


def to_fractals(kind: type, dst: KernelTensor, src: KernelTensor, params: object, small_c0: bool) -> None:
    block = current_block()
    if block.copy_to_l1 is not None and not small_c0 and block.copy_to_l1(dst, src, params):
        return
    dtype, small_c0 = common_type(block, dst, src), switch(small_c0, "small_c0")
    move = _lower_to_fractals(block.host.chip, kind, memory_of(dst), memory_of(src), dtype, params, small_c0)  # type: ignore[arg-type]
    commands.issue(block, move, (dst, src))


@checked
def data_copy_dn2nz(dst: LocalTensor, src: GlobalTensor, params: Dn2NzParams, *, small_c0: bool = False) -> None:
    """On a 950, `data_copy_nd2nz` to L1 of matrices that are stored transposed."""
    to_fractals(Dn2NzParams, dst, src, params, small_c0)


OVERLOADS[Dn2NzParams] = data_copy_dn2nz


@checked
def data_copy_l1_to_ub(dst: LocalTensor, src: LocalTensor, count: int | DataCopyParams, sub_block_id: int = 0) -> None:
    """On a 950's cube core, `data_copy` to the UB of one of its vector cores."""
    block = current_block()
    common_type(block, dst, src)
    if (memory_of(dst), memory_of(src)) != (Memory.UB, Memory.L1):
        raise block.misuse(
            f"this call copies from L1 to UB, not {memory_of(src).name} to {memory_of(dst).name}", "wrong-memory"
        )
    extent = astuple(count) if isinstance(count, DataCopyParams) else count
    bursts.copy(block, dst, src, extent, in_range(sub_block_id, "sub_block_id", 0, 1))


@lowering
def _lower_fill(chip: Chip, destination: Memory, dtype: DType, repeats: int, blocks: int, gap: int) -> Descriptor:
    path = cube.path(chip, "fill", None, destination, dtype)
    p = validated(InitConstValueParams(repeats, blocks, gap), InitConstValueParams)
    unit = (BLOCK_BYTES if destination is Memory.L1 else FRACTAL_BYTES) // dtype.nbytes(1)
    length, pitch = p.block_num * unit, (p.block_num + p.dst_gap) * unit
    if not cube.has(chip, "fill_blocks"):
        length = pitch = FRACTAL_BYTES // dtype.nbytes(1)
    view = views.rows(dtype.bits, pitch)
    return commands.move(
        chip, path, view, view, Shape(1, p.repeat_times, length), is_unordered=cube.has(chip, "unplaced_fill")
    )


@checked
def fill(dst: LocalTensor, params: InitConstValueParams) -> None:
    """Write a constant to L1, L0A or L0B. A 310P or a 910 writes 512 bytes a repeat, with no gaps."""
    block = current_block()
    dtype = dtype_of(block.operand(dst, LocalTensor))
    if not isinstance(params, InitConstValueParams):
        validated(params, InitConstValueParams)
    if dtype.bits not in (16, 32) and cube.has(block.host.chip, "unplaced_fill"):
        block.warn("empty-call", f"on this chip, the vendor's header drops a fill of {dtype}; view it as uint16")
        return
    move = _lower_fill(block.host.chip, memory_of(dst), dtype, params.repeat_times, params.block_num, params.dst_gap)
    commands.issue(block, move, (dst,), scalar=block.scalar(params.init_value, dtype))
