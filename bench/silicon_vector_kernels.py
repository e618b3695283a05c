"""The vendor's samples that stream tiles through the vector cores, rebuilt with the kernel API."""

import contextlib
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ascend_sim import chips, kernel, micro

KERNELS = ("add", "add_c_api", "gelu", "gelu_gauss", "floor_mod", "nd_to_nz", "read_ub", "read_ub_c_api")
BANK_BYTES, LANES, C0 = 65536, 64, 16
CUBIC, SCALE = 0.044715, -1.595769122
GELU_TILE = 8192


class Case(NamedTuple):
    """A launch. If the real one makes millions of calls, this is one of `parts` equal parts."""

    function: Callable[..., None]
    tensors: list[tuple[int, str]]
    """The size and dtype of each."""
    arguments: tuple[object, ...]
    parts: int = 1
    is_warm: bool = False
    """Whether its data is in L2, from the other parts or from the same launch just before."""


def my_tiles(elements, tile):
    share = -(-elements // (kernel.get_block_num() * 128)) * 128
    first = kernel.get_block_idx() * share
    end = min(first + share, elements)
    return [(at, min(tile, end - at)) for at in range(first, end, tile)]


def double_buffered(tiles, slots):
    """Yield each tile with its slot, between the flags that free the slot's input and its result."""
    for slot in range(slots):
        kernel.set_flag("V_MTE2", slot)
        kernel.set_flag("MTE3_V", slot)
    for step, tile in enumerate(tiles):
        kernel.wait_flag("V_MTE2", step % slots)
        yield step % slots, tile
        kernel.set_flag("MTE3_V", step % slots)
    for slot in range(slots):
        kernel.wait_flag("V_MTE2", slot)
        kernel.wait_flag("MTE3_V", slot)


@contextlib.contextmanager
def computing(slot):
    join("MTE2_V", slot)
    kernel.wait_flag("MTE3_V", slot)
    yield
    kernel.set_flag("V_MTE2", slot)
    join("V_MTE3", slot)


def pipeline(out, inputs, tile, slots, compute):
    """Each slot is a buffer for the result and one for each input."""
    for slot, (at, count) in double_buffered(my_tiles(out.size, tile), len(slots)):
        result, *operands = slots[slot]
        for operand, source in zip(operands, inputs, strict=True):
            kernel.data_copy(operand, source[at:], count)
        with computing(slot):
            compute(result, *operands, count)
        kernel.data_copy(out[at:], result, count)


def join(event, slot=0):
    kernel.set_flag(event, slot)
    kernel.wait_flag(event, slot)


def add_one_by_one(z, x, y, count):
    join("V_S")
    for index in range(count):
        z.set_value(index, x.get_value(index) + y.get_value(index))
    join("S_V")


@micro.vector_function
def add_unaligned(z, x, y, count):
    """The C interface's plain load and store take any address."""
    first, second = micro.RegTensor(z.dtype), micro.RegTensor(z.dtype)
    for at in range(0, count, 2 * LANES):
        mask = micro.update_mask(z.dtype, count - at)
        micro.load(first, x[at:])
        micro.load(second, y[at:])
        micro.add(first, first, second, mask)
        micro.store(z[at:], first)


@micro.vector_function
def floor_mod(z, x, y, count):
    a, b, rest, moved, minus_one, sign = (micro.RegTensor(np.int32) for _ in range(6))
    differs, is_inexact = micro.MaskReg(), micro.MaskReg()
    micro.duplicate(minus_one, -1)
    micro.duplicate(sign, -(1 << 31))
    for at in range(0, count, LANES):
        mask = micro.update_mask(np.int32, count - at)
        micro.load_align(a, x[at:])
        micro.load_align(b, y[at:])
        micro.div(rest, a, b, mask)
        micro.mul(rest, b, rest, mask)
        micro.sub(rest, a, rest, mask)
        micro.compares(differs, b, 0, mask, "NE")
        micro.select(rest, rest, minus_one, differs)
        micro.add(moved, rest, b, mask)
        micro.compares(is_inexact, rest, 0, mask, "NE")
        micro.and_(a, rest, sign, mask)
        micro.and_(b, b, sign, mask)
        micro.compare(differs, a, b, mask, "NE")
        micro.and_(is_inexact, differs, is_inexact, mask)
        micro.select(rest, moved, rest, is_inexact)
        micro.store_align(z[at:], rest, mask)


BINARY = {"add": kernel.add, "add_c_api": add_unaligned, "floor_mod": floor_mod}


def binary(z, x, y, name, variant, tile, buffers):
    if variant.startswith("l2_bypass") or name == "floor_mod":
        x.set_l2_cache_hint("DISABLE")
        y.set_l2_cache_hint("DISABLE")
    if variant.endswith("bank_offset"):  # x and y of each slot have a bank, and the results the third
        banks = [kernel.alloc(z.dtype, BANK_BYTES // 2) for _ in range(buffers + 1)]
        slots = [(banks[-1][slot * tile :], banks[slot], banks[slot][tile:]) for slot in range(buffers)]
    else:
        packed = [[kernel.alloc(z.dtype, tile) for _ in range(3)] for _ in range(buffers)]
        slots = [(result, first, second) for first, second, result in packed]
    pipeline(z, (x, y), tile, slots, add_one_by_one if variant == "scalar_loop" else BINARY[name])


def gelu_in_memory(y, x, count):
    steps = [(kernel.mul, x, x), (kernel.mul, y, x), (kernel.muls, y, CUBIC), (kernel.add, y, x),
             (kernel.muls, y, SCALE), (kernel.exp, y), (kernel.adds, y, 1.0), (kernel.div, x, y)]  # fmt: skip
    for call, *operands in steps:
        call(y, *operands, count)
        kernel.pipe_barrier("V")


def gelu_of(t, value, mask):
    micro.mul(t, value, value, mask)
    micro.mul(t, t, value, mask)
    micro.muls(t, t, CUBIC, mask)
    micro.add(t, t, value, mask)
    micro.muls(t, t, SCALE, mask)
    micro.exp(t, t, mask)
    micro.adds(t, t, 1.0, mask)
    micro.div(t, value, t, mask)


def gauss_of(t, value, mask):
    micro.adds(t, value, 1.0, mask)
    micro.mul(t, t, t, mask)
    micro.muls(t, t, -0.5, mask)
    micro.adds(t, t, 2.0, mask)
    micro.exp(t, t, mask)


def one_loop(y, x, count, formulas, lanes=LANES):
    """Python's loop is unrolled as it is recorded, so this stands for the unrolled variants too."""
    value, t, mask = micro.RegTensor(np.float32), micro.RegTensor(np.float32), micro.update_mask(np.float32, lanes)
    for at in range(0, count, lanes):
        if lanes == LANES:
            mask = micro.update_mask(np.float32, count - at)
        micro.load_align(value, x[at:])
        for index, formula in enumerate(formulas):
            formula(t, t if index else value, mask)
        micro.store_align(y[at:], t, mask)


@micro.vector_function
def gelu_in_registers(y, x, count):
    one_loop(y, x, count, [gelu_of])


@micro.vector_function
def gelu_gauss(y, x, count, variant):
    if variant.startswith("split_loop"):
        one_loop(y, x, count, [gelu_of])
        one_loop(y, y, count, [gauss_of])
    else:
        one_loop(y, x, count, [gelu_of, gauss_of], LANES // 2 if variant == "half_width" else LANES)


def unary(y, x, name, variant, tile, buffers):
    slots = [[kernel.alloc(y.dtype, tile) for _ in range(2)] for _ in range(buffers)]
    if name == "gelu_gauss":
        pipeline(y, (x,), tile, slots, lambda *operands: gelu_gauss(*operands, variant))
    else:
        pipeline(y, (x,), tile, slots, gelu_in_memory if variant == "memory_ops" else gelu_in_registers)


@micro.vector_function
def scatter_blocks(nz, nd, rows, width, pitch):
    value, mask = micro.RegTensor(nd.dtype), micro.create_mask(nd.dtype)
    for row in range(rows):
        micro.load_align(value, nd[row * width :])
        micro.store_align(nz[row * C0 :], value, mask=mask, block_stride=pitch)


def nd_to_nz(y, x, shape, tile, pitch, has_registers):
    """The cores form a grid that is eight wide. In UB a tile's columns of blocks are `pitch` blocks apart."""
    (total_rows, length), (height, width), blocks = shape, tile, tile[1] // C0
    slots = [(kernel.alloc(x.dtype, height * width), kernel.alloc(x.dtype, pitch * width)) for _ in range(2)]
    down, across = divmod(kernel.get_block_idx(), 8)
    tops = np.array_split(range(0, total_rows, height), kernel.get_block_num() // 8)[down].tolist()
    corners = itertools.product(tops, range(across * length // 8, (across + 1) * length // 8, width))
    for slot, (top, left) in double_buffered(corners, 2):
        (nd, nz), rows = slots[slot], min(height, total_rows - top)
        kernel.data_copy(nd, x[top * length + left :], kernel.DataCopyParams(rows, blocks, length // C0 - blocks))
        with computing(slot):
            if has_registers:
                scatter_blocks(nz, nd, rows, width, pitch)
            else:
                kernel.copy(nz, nd, mask=width, repeat=rows, params=kernel.CopyRepeatParams(pitch, 1, 1, blocks))
        columns = kernel.DataCopyParams(blocks, rows, pitch - rows, total_rows - rows)
        kernel.data_copy(y[top * C0 + left * total_rows :], nz, columns)


def tiles_to_read(x, variant, shape, tile):
    """Yield this core's tiles in order, each as its start and its row length."""
    (rows, width), (height, length) = shape, tile
    index, row_starts, column_starts = kernel.get_block_idx(), list(range(0, rows, height)), range(0, width, length)
    if variant.startswith("all_cores"):
        x.set_l2_cache_hint("DISABLE")  # as the sample does
        first = index if variant.endswith("rotated") else 0
        row_starts = row_starts[first:] + row_starts[:first]
    else:
        share = len(row_starts) // kernel.get_block_num()
        row_starts = row_starts[index * share : (index + 1) * share]
    parts, passes = (4 if variant == "quarters_x4" else 1), (4 if variant.endswith("x4") else 1)
    for columns in np.array_split(column_starts, parts):
        for _, row, column in itertools.product(range(passes), row_starts, columns.tolist()):
            yield x[row * width + column :], min(length, width - column)


def read_ub(x, variant, shape, tile):
    buffer = kernel.alloc(x.dtype, math.prod(tile))
    for start, length in tiles_to_read(x, variant, shape, tile):
        kernel.data_copy_pad(buffer, start, kernel.DataCopyExtParams(tile[0], 2 * length, 2 * (shape[1] - length)))


def case_of(row: dict[str, str], chip: chips.Chip) -> Case:
    shape, tile = (tuple(map(int, (row[column] or str(GELU_TILE)).split(","))) for column in ("shape", "tile"))
    variant, elements = row["variant"], math.prod(shape)
    if row["kernel"] == "nd_to_nz":
        arguments = shape, tile, int(variant.removeprefix("stride_")), chip.family.has_micro_api
        return Case(nd_to_nz, [(elements, row["dtype"])] * 2, arguments)
    if row["kernel"].startswith("read_ub"):
        parts = 32 if tile[0] == 1 else 1
        return Case(read_ub, [(elements // parts, row["dtype"])], (variant, (shape[0] // parts, shape[1]), tile), parts)
    parts = 4096 if variant == "scalar_loop" else 16 if row["cores"] == "1" else 1
    function, tensors = (binary, 3) if row["kernel"] in BINARY else (unary, 2)
    buffers = int(row["buffering"] or 2)
    # The 950's double-buffered add also takes the top 8 KiB of UB, which a kernel here cannot have.
    fitting = chip.ub_bytes // (buffers * tensors * np.dtype(row["dtype"]).itemsize) // 128 * 128
    arguments = row["kernel"], variant, min(tile[0], fitting), buffers
    return Case(function, [(elements // parts, row["dtype"])] * tensors, arguments, parts)
