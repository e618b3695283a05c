"""The loads that move whole fractals, mostly from L1 to L0A and L0B."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Annotated

from ascend_sim import dtypes
from ascend_sim.chips import Chip
from ascend_sim.dtypes import DType, dtype_of
from ascend_sim.engine.cube._descriptors import FRACTAL_BYTES, FRACTAL_ROWS, Descriptor
from ascend_sim.errors import KernelError
from ascend_sim.isa import cube, cube_costs
from ascend_sim.isa.cube import Path
from ascend_sim.isa.cube_costs import Cost
from ascend_sim.isa.enums import Memory
from ascend_sim.isa.instructions import BLOCK_BYTES
from ascend_sim.kernel._cube import commands, views, windows
from ascend_sim.kernel._cube.parameters import U8, U16, U32, Bit, common_type, lowering, multiple, validated
from ascend_sim.kernel._cube.views import Shape
from ascend_sim.kernel._cube.windows import LoadData3DParamsV1, LoadData3DParamsV2, LoadData3DParamsV2Pro
from ascend_sim.launch._arguments import checked, checked_methods
from ascend_sim.launch._issuer import region_of
from ascend_sim.launch.block import Block, current_block
from ascend_sim.launch.tensors import KernelTensor, LocalTensor, memory_of

__all__ = [
    "LoadData2DMxParams", "LoadData2DParams", "LoadData2DParamsV2", "LoadData2dTransposeParams",
    "LoadData2dTransposeParamsV2", "load_data", "load_data_mx", "load_data_with_sparse", "load_data_with_transpose",
]  # fmt: skip

_MX_RATIO, _SPARSE_RATIO = 16, 4  # bytes of an operand for each byte of its scales, or of its indices
_MX_TYPES = (dtypes.FLOAT8_E4M3FN, dtypes.FLOAT8_E5M2, dtypes.FLOAT4_E2M1, dtypes.FLOAT4_E1M2)


@checked_methods
@dataclass(frozen=True)
class LoadData2DParams:
    """Repeat i copies fractal `start_index + i * src_stride` to fractal `i * (1 + dst_gap)`."""

    start_index: U16 = 0
    repeat_times: U8 = 0
    src_stride: U16 = 0
    sid: U8 = 0
    dst_gap: U16 = 0
    if_transpose: bool = False
    addr_mode: Bit = 0


@checked_methods
@dataclass(frozen=True)
class LoadData2DParamsV2:
    """A part of an Nz matrix. m counts 16 rows, k counts 32 bytes, and the strides count fractals between strips."""

    m_start_position: U32 = 0
    k_start_position: U32 = 0
    m_step: U8 = 0
    k_step: U8 = 0
    src_stride: Annotated[int, -(2**15), 2**16 - 1] = 0
    dst_stride: U16 = 0
    if_transpose: bool = False
    sid: U8 = 0


@checked_methods
@dataclass(frozen=True)
class LoadData2DMxParams:
    """Cells of 16 rows by 2 scales. x counts 16 rows, y counts 64 elements of k, and the strides count cells."""

    x_start_position: U16 = 0
    y_start_position: U16 = 0
    x_step: U8 = 0
    y_step: U8 = 0
    src_stride: U16 = 0
    dst_stride: U16 = 0


@checked_methods
@dataclass(frozen=True)
class LoadData2dTransposeParams:
    """`start_index` and `src_stride` count squares of adjacent fractals, and the gaps count fractals."""

    start_index: U16 = 0
    repeat_times: U8 = 0
    src_stride: U16 = 0
    dst_gap: U16 = 0
    dst_frac_gap: U16 = 0
    addr_mode: Bit = 0


@checked_methods
@dataclass(frozen=True)
class LoadData2dTransposeParamsV2:
    """The 950's form. Everything counts fractals, and those of a square may be `src_frac_gap` apart."""

    start_index: U16 = 0
    repeat_times: U8 = 0
    src_stride: U16 = 0
    dst_gap: U16 = 0
    dst_frac_gap: U16 = 0
    src_frac_gap: U16 = 0
    addr_mode: Bit = 0


def _check_transpose(path: Path) -> None:
    if path.source is not Memory.L1:
        raise KernelError("only a load from L1 can transpose", "unsupported")


def _part_of_matrix(chip: Chip, path: Path, bits: int, p: LoadData2DParamsV2) -> Descriptor:
    depth = views.depth_of(bits)
    fractal = FRACTAL_ROWS * depth
    start = (p.k_start_position * abs(p.src_stride) + p.m_start_position) * fractal
    src, dst = views.strips(bits, depth, p.src_stride * fractal), views.strips(bits, depth, p.dst_stride * fractal)
    if p.if_transpose:
        _check_transpose(path)
        multiple(p.m_step, "m_step", max(depth // FRACTAL_ROWS, 1), f"to transpose {bits}-bit elements")
        multiple(p.k_step, "k_step", max(FRACTAL_ROWS // depth, 1), f"to transpose {bits}-bit elements")
        dst = dst.transposed()
    return commands.move(chip, path, dst, src.at(start), Shape(1, p.m_step * FRACTAL_ROWS, p.k_step * depth))


def _fractal_by_fractal(chip: Chip, path: Path, bits: int, p: LoadData2DParams) -> Descriptor:
    depth, start, gap = views.depth_of(bits), p.start_index, p.dst_gap
    fractal, one = FRACTAL_ROWS * depth, views.rows(bits, depth)
    if p.if_transpose:
        _check_transpose(path)
        if bits != 16:
            raise KernelError("if_transpose takes only 16-bit types; use load_data_with_transpose", "unsupported")
    if gap:
        cube.require(chip, "load_gap")
    step = -p.src_stride if p.addr_mode and path.destination is Memory.L1 else p.src_stride
    if cube.has(chip, "load_as_v2"):  # this follows what the vendor's header passes on
        if path.destination is Memory.L1:
            as_v2 = LoadData2DParamsV2(0, start, p.src_stride & 0xFF, p.repeat_times, p.src_stride, gap + 1)
            return _part_of_matrix(chip, path, bits, as_v2)
        start = 0 if p.if_transpose and path.destination is Memory.L0B else start * step
        gap = 0 if p.if_transpose and path.destination is Memory.L0A else gap
    return commands.move(
        chip, path, (one.transposed() if p.if_transpose else one).at(0, (1 + gap) * fractal),
        one.at(start * fractal, step * fractal), Shape(p.repeat_times, FRACTAL_ROWS, depth),
    )  # fmt: skip


@lowering
def _lower(
    chip: Chip, destination: Memory, source: Memory, dtype: DType, params: LoadData2DParams | LoadData2DParamsV2
) -> Descriptor:
    p = validated(params, LoadData2DParams, LoadData2DParamsV2, *windows.KINDS)
    if isinstance(p, LoadData2DParamsV2):
        return _part_of_matrix(chip, cube.path(chip, "load_data (2D V2)", source, destination, dtype), dtype.bits, p)
    return _fractal_by_fractal(chip, cube.path(chip, "load_data (2D)", source, destination, dtype), dtype.bits, p)


@checked
def load_data(
    dst: LocalTensor, src: KernelTensor,
    params: LoadData2DParams | LoadData2DParamsV2 | LoadData3DParamsV1 | LoadData3DParamsV2 | LoadData3DParamsV2Pro,
    *, set_fmatrix: bool = True, set_padding: bool = True,
) -> None:  # fmt: skip
    """Load fractals, or with 3D params a window of an image's im2col matrix.

    A 3D load also sets the image's size and the padding value for later ones, unless a keyword says not to.
    """
    block = current_block()
    if isinstance(params, windows.KINDS):
        windows.load(block, dst, src, params, set_fmatrix, set_padding)
        return
    dtype = common_type(block, dst, src)
    if isinstance(params, LoadData2DParamsV2) and params.src_stride in range(-(2**15), 0):
        _load_in_reverse(block, dst, src, params)
        return
    commands.issue(block, _lower(block.host.chip, memory_of(dst), memory_of(src), dtype, params), (dst, src))


def _load_in_reverse(block: Block, dst: LocalTensor, src: KernelTensor, p: LoadData2DParamsV2) -> None:
    """A negative src_stride steps back from the first strip. The engine's strides are positive, so each is a load."""
    dtype, at = dtype_of(src), region_of(src)
    depth = views.depth_of(dtype.bits)
    if p.if_transpose and depth < FRACTAL_ROWS:
        raise block.misuse("the simulator cannot transpose 32-bit types with a negative src_stride", "unsupported")
    move = _lower(block.host.chip, memory_of(dst), memory_of(src), dtype, replace(p, k_step=1))
    step = depth * (depth if p.if_transpose else p.dst_stride * FRACTAL_ROWS)
    for strip in range(p.k_step):
        offset = at.offset + strip * p.src_stride * FRACTAL_BYTES
        source = type(src)(at.owner, at.handle, offset, dtype, at.size, at.end, at.memory)
        commands.issue(block, move, (dst[strip * step :], source))


@lowering
def _lower_squares(
    chip: Chip, destination: Memory, source: Memory, dtype: DType,
    params: LoadData2dTransposeParams | LoadData2dTransposeParamsV2,
) -> Descriptor:  # fmt: skip
    p = validated(params, LoadData2dTransposeParams, LoadData2dTransposeParamsV2)
    path, bits = cube.path(chip, "load_data_with_transpose", source, destination, dtype), dtype.bits
    side, fractal = max(FRACTAL_ROWS, views.depth_of(bits)), FRACTAL_ROWS * views.depth_of(bits)
    unit, apart = side * side, 1
    if isinstance(p, LoadData2dTransposeParamsV2):
        cube.require(chip, "transpose_v2")
        unit, apart = fractal, 1 + p.src_frac_gap
    step = -p.src_stride if p.addr_mode and not cube.has(chip, "load_as_v2") else p.src_stride
    dst = views.fractals(bits, 1 + p.dst_frac_gap, 1 + p.dst_frac_gap).transposed().at(0, (1 + p.dst_gap) * fractal)
    return commands.move(
        chip, path, dst, views.fractals(bits, apart, apart).at(p.start_index * unit, step * unit),
        Shape(p.repeat_times, side, side),
        cost=cube_costs.load(chip, destination, dtype.nbytes(p.repeat_times * side * side), by_squares=True),
    )  # fmt: skip


@checked
def load_data_with_transpose(
    dst: LocalTensor, src: LocalTensor, params: LoadData2dTransposeParams | LoadData2dTransposeParamsV2
) -> None:
    """Transpose a square a repeat. It has 4, 2, 1 or 2 fractals for types of 4, 8, 16 or 32 bits."""
    block = current_block()
    dtype = common_type(block, dst, src)
    commands.issue(block, _lower_squares(block.host.chip, memory_of(dst), memory_of(src), dtype, params), (dst, src))


def _check_table(block: Block, table: LocalTensor, what: str, dtype: DType) -> None:
    if memory_of(block.operand(table, LocalTensor)) is not Memory.L1:
        raise block.misuse(f"the {what} must be in L1, not {memory_of(table).name}", "wrong-memory")
    if dtype_of(table) is not dtype:
        raise block.misuse(f"the {what} must be {dtype}, not {dtype_of(table)}")


@lowering
def _lower_mx(
    chip: Chip, destination: Memory, source: Memory, dtype: DType, params: LoadData2DParamsV2, mx: LoadData2DMxParams
) -> tuple[Descriptor, Descriptor]:
    path, cells = cube.path(chip, "load_data_mx", source, destination, dtype), validated(mx, LoadData2DMxParams)
    if dtype not in _MX_TYPES:
        raise KernelError(f"load_data_mx takes {', '.join(map(str, _MX_TYPES))}; not {dtype}", "unsupported")
    if validated(params, LoadData2DParamsV2).src_stride < 0 and params.k_step > 1:
        raise KernelError("the simulator's load_data_mx has no negative src_stride", "unsupported")
    table = Memory.L0A_MX if destination is Memory.L0A else Memory.L0B_MX
    start = (cells.x_start_position * cells.src_stride + cells.y_start_position) * BLOCK_BYTES
    scales = commands.move(
        chip, path, views.rows(8, cells.dst_stride * BLOCK_BYTES),
        views.rows(8, cells.src_stride * BLOCK_BYTES).at(start), Shape(1, cells.x_step, cells.y_step * BLOCK_BYTES),
        cost=cube_costs.load(chip, table, cells.x_step * cells.y_step * BLOCK_BYTES), side_memory=table,
        side_ratio=_MX_RATIO, is_unordered=True,
    )  # fmt: skip
    return _part_of_matrix(chip, path, dtype.bits, validated(params, LoadData2DParamsV2)), scales


@checked
def load_data_mx(
    dst: LocalTensor, src: LocalTensor, scales: LocalTensor, params: LoadData2DParamsV2, mx_params: LoadData2DMxParams
) -> None:
    """On a 950, load an operand of `mmad_mx` and its float8_e8m0 scales. The scales are never transposed."""
    block = current_block()
    dtype = common_type(block, dst, src)
    data, cells = _lower_mx(block.host.chip, memory_of(dst), memory_of(src), dtype, params, mx_params)
    _check_table(block, scales, "scales", dtypes.FLOAT8_E8M0)
    commands.issue(block, data, (dst, src))
    commands.issue(block, cells, (dst, scales))


@lowering
def _lower_sparse(
    chip: Chip, destination: Memory, source: Memory, dtype: DType, params: LoadData2DParams
) -> tuple[Descriptor, Descriptor]:
    path, p = cube.path(chip, "load_data_with_sparse", source, destination, dtype), validated(params, LoadData2DParams)
    size = FRACTAL_BYTES // _SPARSE_RATIO
    indices = commands.move(
        chip, path, views.rows(8, size), views.rows(8, size).at(p.start_index * size), Shape(1, p.repeat_times, size),
        cost=Cost(0, 0), side_memory=Memory.SPARSE_INDEX, side_ratio=_SPARSE_RATIO, is_unordered=True,
    )  # fmt: skip
    return _fractal_by_fractal(chip, path, 8, LoadData2DParams(p.start_index, p.repeat_times, 1)), indices


@checked
def load_data_with_sparse(dst: LocalTensor, src: LocalTensor, index: LocalTensor, params: LoadData2DParams) -> None:
    """Load consecutive fractals of B for `mmad_with_sparse`, each with 128 bytes of 2-bit indices."""
    block = current_block()
    dtype = common_type(block, dst, src)
    weights, indices = _lower_sparse(block.host.chip, memory_of(dst), memory_of(src), dtype, params)
    _check_table(block, index, "indices", dtypes.UINT8)
    commands.issue(block, weights, (dst, src))
    commands.issue(block, indices, (dst, index))
