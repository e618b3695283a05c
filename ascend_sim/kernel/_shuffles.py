"""Vector calls that only move elements: transposes, indexed access, compaction and sorting."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ascend_sim import dtypes
from ascend_sim.dtypes import Array, dtype_of
from ascend_sim.integers import ceil_div
from ascend_sim.isa import catalogue
from ascend_sim.isa.enums import parse
from ascend_sim.isa.instructions import BLOCK_BYTES, COUNTED, OPCODES, REGISTER_BYTES
from ascend_sim.kernel._repeats import BrcbRepeatParams, arguments, compare_mask, issue, same_type, set_vector_mask
from ascend_sim.kernel._system import get_spr
from ascend_sim.launch._arguments import checked, checked_methods, switch, whole
from ascend_sim.launch.block import current_block
from ascend_sim.launch.tensors import LocalTensor

__all__ = [
    "GatherMaskParams",
    "TransDataTo5HDParams",
    "TransposeType",
    "de_interleave",
    "gather",
    "gather_mask",
    "gatherb",
    "get_cmp_mask",
    "get_mrg_sort_result",
    "interleave",
    "mrg_sort",
    "mrg_sort4",
    "proposal_concat",
    "proposal_extract",
    "rp_sort16",
    "scatter",
    "set_cmp_mask",
    "sort32",
    "trans_data_to_5hd",
    "transpose",
]

_READS, _WRITES = 1, 2
_MAX_REPEATS, _SIDE = 255, 16
_PATTERNS = (0x55, 0xAA, 0x11, 0x22, 0x44, 0x88, 0xFF)
_PROPOSAL_FIELDS, _SCORE_FIELD = 8, 4
_MERGED = 3  # the special register


def _shuffle(
    name: str, written: Sequence[LocalTensor], read: Sequence[LocalTensor], count: int, args: Sequence[int],
    *, cost: int = 0, scalar: int = 0, flags: int = 0,
) -> None:  # fmt: skip
    """Issue a shuffle. It is timed as `cost` repeats, by default `count`."""
    block, operands = current_block(), [*written, *read]
    for index, tensor in enumerate(operands):
        access = _WRITES if index < len(written) else _READS
        block.command("bind", (block.operand(tensor, LocalTensor),), args=(index, access))
    padded = (*args, *[0] * (4 - len(args)), cost, len(operands))
    block.tensor(OPCODES[name], dtype_of(written[0]).code, (), count=count, flags=flags, scalar=scalar, args=padded)


def _permute(
    name: str, written: Sequence[LocalTensor], read: Sequence[LocalTensor], to: Array, source: Array,
    dst: Array | int = 0, src: Array | int = 0,
) -> None:  # fmt: skip
    """Element `to` of `written[dst]` becomes element `source` of `read[src]`. The four broadcast together."""
    block, size = current_block(), dtype_of(written[0]).nbytes(1)
    columns = np.broadcast_arrays(dst, to * size, src + len(written), source * size, size)
    table = np.stack(columns, axis=-1).astype(np.int32).reshape(-1, len(columns))
    _shuffle(name, written, read, ceil_div(len(table) * size, REGISTER_BYTES), (len(table),), scalar=table.ctypes.data)
    if block.program is not None:
        block.program.keep_alive.append(table)


def _checked_count(name: str, count: int, *tensors: LocalTensor) -> int:
    block = current_block()
    same_type(block, name, *tensors)
    return whole(count, f"the number of elements of {name}", block.host.chip.ub_bytes)


class TransposeType(enum.Enum):
    TRANSPOSE_ND2ND_B16 = enum.auto()
    TRANSPOSE_NCHW2NHWC = enum.auto()
    TRANSPOSE_NHWC2NCHW = enum.auto()


@checked
def transpose(
    dst: LocalTensor, src: LocalTensor, kind: TransposeType | str = "TRANSPOSE_ND2ND_B16", nchw: Sequence[int] = ()
) -> None:
    """Transpose 16 by 16 two-byte elements, or with `nchw`, the four sizes, move the channels last or first."""
    chosen, name, shape = parse(TransposeType, kind), "transpose", (1, _SIDE, _SIDE)
    if chosen is not TransposeType.TRANSPOSE_ND2ND_B16:
        if not isinstance(nchw, Sequence) or len(nchw) != 4:
            raise current_block().misuse(f"{chosen.name} needs the sizes n, c, h and w, not {nchw!r}")
        n, c, h, w = (whole(size, "a size", 0xFFFF) for size in nchw)
        name, shape = "transpose.NCHW", (n, c, h * w) if chosen is TransposeType.TRANSPOSE_NCHW2NHWC else (n, h * w, c)
    order = np.arange(_checked_count("transpose", shape[0] * shape[1] * shape[2], dst, src))
    _permute(name, [dst], [src], order, order.reshape(shape).swapaxes(1, 2).ravel())


@checked_methods
@dataclass(frozen=True)
class TransDataTo5HDParams:
    """For 8-bit types, the flags pick a half of each block. With one repeat, the strides are added before it."""

    dst_high_half: bool = False
    src_high_half: bool = False
    repeat_times: int = 1
    dst_rep_stride: int = 0
    src_rep_stride: int = 0


@checked
def trans_data_to_5hd(dst: Sequence[LocalTensor], src: Sequence[LocalTensor], params: TransDataTo5HDParams) -> None:
    """Transpose the matrix whose rows are the 16 blocks of `src` into the 16 blocks of `dst`."""
    if len(dst) != _SIDE or len(src) != _SIDE or not isinstance(params, TransDataTo5HDParams):
        raise current_block().misuse(f"trans_data_to_5hd takes two lists of {_SIDE} tensors, and TransDataTo5HDParams")
    same_type(current_block(), "trans_data_to_5hd", *dst, *src)
    repeats, per_block = whole(params.repeat_times, "repeat", _MAX_REPEATS), BLOCK_BYTES // dtype_of(dst[0]).nbytes(1)
    width = min(per_block, _SIDE)
    repeat, column, row = np.ogrid[:repeats, :width, :_SIDE]
    start, place = (repeat + (repeats == 1)) * per_block, column * _SIDE + row
    to = start * whole(params.dst_rep_stride, "dst_rep_stride", 0xFFFF) + place % width
    source = start * whole(params.src_rep_stride, "src_rep_stride", 0xFFFF) + column
    to = to + (per_block - width) * switch(params.dst_high_half, "dst_high_half")
    source = source + (per_block - width) * switch(params.src_high_half, "src_high_half")
    _permute("trans_data_to_5hd", dst, src, to, source, place // width, row)


def _pair_indices(name: str, count: int, *tensors: LocalTensor) -> Array:
    if _checked_count(name, count, *tensors) % 2:
        raise current_block().misuse(f"{name} takes an even count, not {count}", "out-of-range")
    return np.arange(2 * count)


@checked
def interleave(dst0: LocalTensor, dst1: LocalTensor, a: LocalTensor, b: LocalTensor, count: int) -> None:
    """`dst0` and then `dst1` hold a[0], b[0], a[1], b[1]... Each of the four has `count` elements."""
    at = _pair_indices("interleave", count, dst0, dst1, a, b)
    _permute("interleave.TENSOR", [dst0, dst1], [a, b], at % (count or 1), at // 2, at // (count or 1), at % 2)


@checked
def de_interleave(dst0: LocalTensor, dst1: LocalTensor, a: LocalTensor, b: LocalTensor | None, count: int) -> None:
    """Of `count` elements of `a` and then as many of `b`, if any, `dst0` gets the even ones and `dst1` the odd."""
    sources = [a] if b is None else [a, b]
    at = _pair_indices("de_interleave", count, dst0, dst1, *sources)[: count * len(sources)]
    _permute("de_interleave.TENSOR", [dst0, dst1], sources, at // 2, at % (count or 1), at % 2, at // (count or 1))


def _offsets(name: str, offsets: LocalTensor) -> LocalTensor:
    if dtype_of(current_block().operand(offsets, LocalTensor)) is not dtypes.UINT32:
        raise current_block().misuse(f"the byte offsets of {name} must be uint32, not {dtype_of(offsets)}")
    return offsets


def _indexed(name: str, tensors: tuple[LocalTensor, ...], base: int, extent: dict[str, Any], stride: int) -> None:
    if extent.get("mask") is not None:
        set_vector_mask(extent["mask"])
    args = whole(base, "the base", 2**32 - 1), whole(stride, "a repeat stride", 0xFFFF), 1
    flags = COUNTED * ("count" in extent)
    _shuffle(name, tensors[:1], tensors[1:], extent["count" if flags else "repeat"], args, flags=flags)


@checked
def gather(dst: LocalTensor, src: LocalTensor, offsets: LocalTensor, base: int, *extent: Any, **named: Any) -> None:
    """dst[i] = the element at byte `base + offsets[i]` of `src`. The mask form is (mask, repeat, dst_rep_stride)."""
    block, found = current_block(), arguments("gather", extent, named, ("mask", "repeat", "dst_rep_stride"))
    same_type(block, "gather", dst, src)
    tensors = dst, src, _offsets("gather", offsets)
    by_registers = catalogue.tensor_instructions(block.host.chip.family.instruction_set)["gather"]
    if "count" in found and dtype_of(dst) in by_registers:
        issue(block, "gather", dtype_of(dst).code, tensors, found, args=(whole(base, "the base", 2**32 - 1),))
    else:
        _indexed("gather.LANES", tensors, base, found, found.get("dst_rep_stride", 8))


@checked
def scatter(dst: LocalTensor, src: LocalTensor, offsets: LocalTensor, base: int, *extent: Any, **named: Any) -> None:
    """src[i] goes to byte `base + offsets[i]` of `dst`. The mask form is (mask, repeat, src_rep_stride)."""
    found = arguments("scatter", extent, named, ("mask", "repeat", "src_rep_stride"))
    same_type(current_block(), "scatter", dst, src)
    _indexed("scatter.LANES", (dst, src, _offsets("scatter", offsets)), base, found, found.get("src_rep_stride", 8))


@checked
def gatherb(
    dst: LocalTensor, src: LocalTensor, offsets: LocalTensor, repeat: int, params: BrcbRepeatParams | None = None
) -> None:
    """In each repeat, fetch the eight blocks of `src` that start at the next eight byte offsets."""
    same_type(current_block(), "gatherb", dst, src)
    if not isinstance(params := params or BrcbRepeatParams(), BrcbRepeatParams):
        raise current_block().misuse(f"the params of gatherb are BrcbRepeatParams, not {params!r}")
    strides = (whole(stride, "a stride", 0xFFFF) for stride in (params.dst_rep_stride, params.dst_blk_stride or 1))
    _shuffle(
        "gatherb", [dst], [src, _offsets("gatherb", offsets)], whole(repeat, "repeat", _MAX_REPEATS), (0, *strides)
    )


@checked_methods
@dataclass(frozen=True)
class GatherMaskParams:
    """The strides count blocks. Source 1 is the tensor of bits."""

    src0_block_stride: int = 1
    repeat_times: int = 1
    src0_repeat_stride: int = 8
    src1_repeat_stride: int = 0


@checked
def gather_mask(
    dst: LocalTensor, src: LocalTensor, pattern: LocalTensor | int, count: int | None, params: GatherMaskParams
) -> int:
    """Pack the elements whose bit is set, of `count` or else of 256 bytes in each repeat. Returns how many.

    `pattern` holds the bits, or is 1 or 2 for one element of each two, 3 to 6 for one of each four, or 7 for all.
    """
    compact(dst, src, pattern, count, params)
    return get_spr() // dtype_of(dst).nbytes(1)


def compact(
    dst: LocalTensor, src: LocalTensor, pattern: LocalTensor | int, count: int | None, params: GatherMaskParams
) -> None:
    """`gather_mask`, without waiting for its count."""
    block = current_block()
    same_type(block, "gather_mask", dst, src)
    size, is_tensor = dtype_of(dst).nbytes(1), isinstance(pattern, LocalTensor)
    if not isinstance(params, GatherMaskParams) or not (is_tensor or pattern in range(1, len(_PATTERNS) + 1)):
        raise block.misuse("gather_mask takes a tensor of bits or a pattern from 1 to 7, a count, and GatherMaskParams")
    run = REGISTER_BYTES // size if count is None else _checked_count("gather_mask", count, dst)
    repeats, *strides = (
        whole(getattr(params, field), field, 0xFFFF)
        for field in ("repeat_times", "src0_block_stride", "src0_repeat_stride", "src1_repeat_stride")
    )
    read, bits = ([src, pattern], 0) if isinstance(pattern, LocalTensor) else ([src], _PATTERNS[pattern - 1])
    cost = repeats * ceil_div(run * size, REGISTER_BYTES)
    _shuffle("gather_mask", [dst], read, repeats, (run, *strides), cost=cost, scalar=bits)


@checked
def sort32(dst: LocalTensor, scores: LocalTensor, indices: LocalTensor, repeat: int) -> None:
    """Sort each 32 scores, highest first, into 8-byte records: a score, and from byte 4 its uint32 index."""
    same_type(current_block(), "sort32", dst, scores)
    if dtype_of(current_block().operand(indices, LocalTensor)) is not dtypes.UINT32:
        raise current_block().misuse(f"the indices of sort32 must be uint32, not {dtype_of(indices)}")
    _shuffle("sort32", [dst], [scores, indices], whole(repeat, "repeat", _MAX_REPEATS), (32, dtype_of(dst).nbytes(1)))


def _proposal(tensor: LocalTensor) -> tuple[int, int]:
    """Return the bytes of a region proposal, and the offset of its score."""
    return dtype_of(tensor).nbytes(_PROPOSAL_FIELDS), dtype_of(tensor).nbytes(_SCORE_FIELD)


def _merge(
    name: str, dst: LocalTensor, lists: Sequence[LocalTensor], lengths: Sequence[int], stops: bool, repeat: int
) -> None:
    if not 2 <= len(lists) == len(lengths) <= 4:
        raise current_block().misuse(f"{name} takes two to four lists, and a length for each")
    same_type(current_block(), name, dst, *lists)
    packed = sum(whole(length, "a list's length", 4095) << 16 * at for at, length in enumerate(lengths))
    repeats, record = whole(repeat, "repeat", _MAX_REPEATS), (8, 0) if name == "mrg_sort" else _proposal(dst)
    cost = repeats * ceil_div(sum(lengths), 32)
    _shuffle(name, [dst], lists, repeats, (switch(stops, "stops"), *record), cost=cost, scalar=packed)


@checked
def mrg_sort(
    dst: LocalTensor, lists: Sequence[LocalTensor], lengths: Sequence[int], stops: bool = False, repeat: int = 1
) -> None:
    """Merge lists of `sort32`'s records. With `stops`, stop when a list runs out."""
    _merge("mrg_sort", dst, lists, lengths, stops, repeat)


@checked
def mrg_sort4(
    dst: LocalTensor, lists: Sequence[LocalTensor], lengths: Sequence[int], stops: bool = False, repeat: int = 1
) -> None:
    """`mrg_sort` for region proposals: records of eight elements, of which the fifth is the score."""
    _merge("mrg_sort4", dst, lists, lengths, stops, repeat)


@checked
def get_mrg_sort_result() -> tuple[int, ...]:
    """How many records the last merge took from each of its four lists."""
    packed = current_block().command("get_special", args=(_MERGED,), reads=True)
    return tuple(packed >> at & 0xFFFF for at in range(0, 64, 16))


@checked
def rp_sort16(dst: LocalTensor, src: LocalTensor, repeat: int) -> None:
    """Sort each 16 region proposals, highest score first."""
    same_type(current_block(), "rp_sort16", dst, src)
    _shuffle("rp_sort16", [dst], [src], whole(repeat, "repeat", _MAX_REPEATS), (_SIDE, *_proposal(dst)))


def _field_indices(name: str, dst: LocalTensor, src: LocalTensor, repeat: int, field: int) -> tuple[Array, Array]:
    dense = np.arange(_checked_count(name, _SIDE * whole(repeat, "repeat", _MAX_REPEATS), dst, src))
    return dense, dense * _PROPOSAL_FIELDS + whole(field, "the field", 5)


@checked
def proposal_concat(dst: LocalTensor, src: LocalTensor, repeat: int, field: int) -> None:
    """Write 16 elements per repeat into one field of 16 region proposals."""
    dense, spread = _field_indices("proposal_concat", dst, src, repeat, field)
    _permute("proposal_concat", [dst], [src], spread, dense)


@checked
def proposal_extract(dst: LocalTensor, src: LocalTensor, repeat: int, field: int) -> None:
    """Read one field of 16 region proposals per repeat."""
    _permute("proposal_extract", [dst], [src], *_field_indices("proposal_extract", dst, src, repeat, field))


@checked
def get_cmp_mask(dst: LocalTensor) -> None:
    """Store the 128 bits of CMPMASK, which a `compare` with no destination writes."""
    register = compare_mask(dtype_of(current_block().operand(dst, LocalTensor)))
    _permute("cmp_mask", [dst], [register], np.arange(register.size), np.arange(register.size))


@checked
def set_cmp_mask(src: LocalTensor) -> None:
    """Load the 128 bits of CMPMASK, which a `select` with no bits reads."""
    register = compare_mask(dtype_of(current_block().operand(src, LocalTensor)))
    _permute("cmp_mask", [register], [src], np.arange(register.size), np.arange(register.size))
