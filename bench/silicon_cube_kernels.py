"""The cube and mixed kernels that have published times and need no library, rebuilt with the kernel API."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from silicon_vector_kernels import Case, gelu_in_memory, gelu_in_registers, join, tiles_to_read

from ascend_sim import chips, kernel

PRODUCTS = ("matmul_direct", "matmul_gelu")
KERNELS = ("read_l1_nd2nz", "stream_l1", "l0a_loop", "fixpipe_loop", "cube_serial", "cube_then_vector", *PRODUCTS)
FRACTAL, FRACTAL_ELEMENTS = 16, 256
SIDE, TILE = 128, 128 * 128  # of the single-pipe loops
L1_BUFFER_BYTES, CYCLED_BYTES = 128 << 10, 16 << 20
TILE_READY = 8  # a cross-core flag
MORE, LAST = 2, 3  # unit flags


def to_l1(dst, src, rows, length, pitch):
    kernel.data_copy(dst, src, kernel.Nd2NzParams(1, rows, length, 0, pitch, rows, 1, 0))


def fractals(count, stride=1):
    return kernel.LoadData2DParams(repeat_times=count, src_stride=stride)


def queues(buffers, sizes):
    """A queue at each position, with buffers of that many bytes."""
    pipe, made = kernel.TPipe(), [kernel.TQue(position) for position in sizes]
    for queue, size in zip(made, sizes.values(), strict=True):
        pipe.init_buffer(queue, buffers, size)
    return made


@kernel.cube
def read_l1_nd2nz(x, variant, shape, tile):
    buffer = kernel.alloc(x.dtype, math.prod(tile), position="A1")
    for start, length in tiles_to_read(x, variant, shape, tile):
        to_l1(buffer, start, tile[0], length, shape[1])


@kernel.cube
def stream_l1(x, elements, tile):
    buffer, share = kernel.alloc(x.dtype, tile, position="A1"), x.size // kernel.get_block_num()
    for at in range(0, elements, tile):
        kernel.data_copy(buffer, x[kernel.get_block_idx() * share + at % share :], tile)


@kernel.cube
def l0a_loop(x, loads):
    in_l1, in_l0 = (kernel.alloc(x.dtype, x.size, position=position) for position in ("A1", "A2"))
    kernel.data_copy(in_l1, x, x.size)
    join("MTE2_MTE1")
    for _ in range(loads):
        kernel.load_data(in_l0, in_l1, fractals(x.size // FRACTAL_ELEMENTS))


@kernel.cube
def serial_steps(c, a, b, steps, stores):
    """Each step takes two tiles through queues that are one deep, and stores their product."""
    a1, b1, a2, b2, co1 = queues(1, dict.fromkeys(("A1", "B1", "A2", "B2"), 2 * TILE) | {"CO1": 4 * TILE})
    across = SIDE // FRACTAL
    for step in range(steps):
        at, depth = step * SIDE % (a.size // SIDE), a.size // SIDE
        for queue, source, pitch in ((a1, a[at:], depth), (b1, b[at * SIDE :], SIDE)):
            to_l1(tile := queue.alloc_tensor(a.dtype), source, SIDE, SIDE, pitch)
            queue.en_que(tile)
        for outer, inner in ((a1, a2), (b1, b2)):
            src, dst = outer.de_que(), inner.alloc_tensor(a.dtype)
            for row in range(across):
                kernel.load_data(dst[row * FRACTAL * SIDE :], src[row * FRACTAL_ELEMENTS :], fractals(across, across))
            inner.en_que(dst)
            outer.free_tensor(src)
        left, right, sums = a2.de_que(), b2.de_que(), co1.alloc_tensor(c.dtype)
        kernel.mmad(sums, left, right, kernel.MmadParams(SIDE, SIDE, SIDE))
        co1.en_que(sums)
        a2.free_tensor(left)
        b2.free_tensor(right)
        sums = co1.de_que()
        for _ in range(stores):
            kernel.fixpipe(c, sums, kernel.FixpipeParamsV220(SIDE, SIDE, SIDE, SIDE))
        co1.free_tensor(sums)


@kernel.mix(1, 2)
def cube_then_vector(c, a, b, steps, count):
    if kernel.is_aic():
        serial_steps(c, a, b, steps, 1)
    kernel.sync_all(aiv_only=False)
    if kernel.is_aiv():
        own, buffer = c[kernel.get_sub_block_idx() * count :], kernel.alloc(c.dtype, count)
        kernel.data_copy(buffer, own, count)
        join("MTE2_V")
        kernel.add(buffer, buffer, buffer, count)
        join("V_MTE3")
        kernel.data_copy(own, buffer, count)


class Design(NamedTuple):
    """C = A @ B.T. A core owns `share` of C in each round, and makes it in `tile`s."""

    shape: tuple[int, int, int]
    tile: tuple[int, int, int]
    share: tuple[int, int]
    rounds: int
    path: str
    """How a finished tile reaches the vector cores: `through_gm`, `through_ub`, or anything else for not at all."""
    is_950: bool

    def corners(self, core):
        (m, n, _), (height, width), down = self.shape, self.share, self.shape[0] // self.share[0] // self.rounds
        left = core // down * width
        for top in range(core % down * height, m, down * height):
            columns, rows = range(left, min(left + width, n), self.tile[1]), range(top, top + height, self.tile[0])
            yield from ((row, column) for column, row in itertools.product(columns, rows))


def slices_of(queue, matrix, rows, k, depth):
    """Yield a stripe of `matrix` in slices, from chunks that each fill a buffer of L1."""
    length = L1_BUFFER_BYTES // (2 * rows)
    for at in range(0, k, length):
        to_l1(chunk := queue.alloc_tensor(matrix.dtype), matrix[at:], rows, length, k)
        queue.en_que(chunk)
        chunk = queue.de_que()
        yield from (chunk[start * rows :] for start in range(0, length, depth))
        queue.free_tensor(chunk)


def multiply(c, a, b, design, in_ub):
    (_, n, k), (rows, columns, depth) = design.shape, design.tile
    a1, b1 = queues(2, {"A1": L1_BUFFER_BYTES, "B1": L1_BUFFER_BYTES})
    left = [kernel.alloc(a.dtype, rows * depth, position="A2") for _ in range(2)]
    right = [kernel.alloc(a.dtype, columns * depth, position="B2") for _ in range(2)]
    sums, steps = kernel.alloc(np.float32, rows * columns, position="CO1"), k // depth
    if design.is_950:
        strip, across = rows // FRACTAL, depth // FRACTAL
        load_a = kernel.LoadData2DParamsV2(m_step=strip, k_step=across, src_stride=strip, dst_stride=strip)
    else:
        load_a = kernel.LoadData3DParamsV2(l1_h=1, l1_w=rows, channel_size=depth, k_extension=depth, m_extension=rows)
    load_b = fractals(columns * depth // FRACTAL_ELEMENTS)
    products = [
        kernel.MmadParams(rows, columns, depth, LAST if step == steps - 1 else MORE, cmatrix_init_val=not step)
        for step in range(steps)
    ]
    make = kernel.FixpipeParamsArch3510 if design.is_950 else kernel.FixpipeParamsV220
    for slot in range(2):
        kernel.set_flag("M_MTE1", slot)
    for row, column in design.corners(kernel.get_block_idx()):
        stripes = slices_of(b1, b[column * k :], columns, k, depth), slices_of(a1, a[row * k :], rows, k, depth)
        for step, (b_slice, a_slice) in enumerate(zip(*stripes, strict=True)):
            slot = step % 2
            kernel.wait_flag("M_MTE1", slot)
            kernel.load_data(left[slot], a_slice, load_a)
            kernel.load_data(right[slot], b_slice, load_b)
            join("MTE1_M", slot)
            kernel.mmad(sums, left[slot], right[slot], products[step])
            kernel.set_flag("M_MTE1", slot)
        if design.path == "through_ub":
            kernel.fixpipe(in_ub, sums, make(columns, rows, rows, columns, unit_flag=LAST, dual_dst_ctl=1))
        else:
            mode = "F322F16" if c.dtype == np.float16 else "NoQuant"
            kernel.fixpipe(c[row * n + column :], sums, make(columns, rows, rows, n, quant_pre=mode, unit_flag=LAST))
        if in_ub is not None:
            kernel.cross_core_set_flag(2, "FIX", TILE_READY)
    for slot in range(2):
        kernel.wait_flag("M_MTE1", slot)


def activate(c, design, x):
    """Each vector core takes half the rows of each tile."""
    n, rows, columns = design.shape[1], design.tile[0] // 2, design.tile[1]
    length, gap = 4 * columns, 4 * (n - columns)
    y = x if design.is_950 else kernel.alloc(x.dtype, x.size)  # the 950's half tile is over half of UB
    for row, column in design.corners(kernel.get_block_idx() // 2):
        own = c[(row + kernel.get_sub_block_idx() * rows) * n + column :]
        kernel.cross_core_wait_flag(TILE_READY)
        if design.path == "through_gm":
            kernel.data_copy_pad(x, own, kernel.DataCopyExtParams(rows, length, gap, 0))
            join("MTE2_V")
        (gelu_in_registers if design.is_950 else gelu_in_memory)(y, x, x.size)
        join("V_MTE3")
        kernel.data_copy_pad(own, y, kernel.DataCopyExtParams(rows, length, 0, gap))
        join("MTE3_S")


@kernel.cube
def matmul_direct(c, a, b, design):
    multiply(c, a, b, design, None)


@kernel.mix(1, 2)
def matmul_gelu(c, a, b, design):
    half = kernel.alloc(np.float32, design.tile[0] // 2 * design.tile[1])
    if kernel.is_aic():
        multiply(c, a, b, design, half)
    else:
        activate(c, design, half)


def product_case(row: dict[str, str], chip: chips.Chip, shape: tuple[int, ...], tile: tuple[int, ...]) -> Case:
    (m, n, k), rounds, down = shape, 1 + (row["variant"] == "l2_two_rounds"), 4
    width = -(-n // (int(row["cores"]) // down * tile[1])) * tile[1]
    design = Design(shape, tile, (m // down // rounds, width), rounds, row["variant"], chip.family.has_micro_api)
    result = m * n, "float32" if row["kernel"] == "matmul_gelu" else "float16"
    function = matmul_gelu if design.path.startswith("through") else matmul_direct
    return Case(function, [result, (m * k, "float16"), (n * k, "float16")], (design,))


def case_of(row: dict[str, str], chip: chips.Chip) -> Case:
    shape, tile = (tuple(map(int, row[column].split(","))) for column in ("shape", "tile"))
    name, variant, elements, cores = row["kernel"], row["variant"], math.prod(shape), int(row["cores"])
    if name in PRODUCTS:
        return product_case(row, chip, shape, tile)
    if name == "read_l1_nd2nz":
        return Case(read_l1_nd2nz, [(elements, "float16")], (variant, shape, tile))
    if name == "stream_l1":
        size = elements if cores == 1 else cores * CYCLED_BYTES // 2
        return Case(stream_l1, [(size, "float16")], (elements, tile[0]))
    if name == "l0a_loop":
        return Case(l0a_loop, [(elements, "float16")], (int(variant.removesuffix("_loads")),))
    depth = shape[2] if len(shape) > 2 else SIDE
    tensors = [(TILE, "float32"), (SIDE * depth, "float16"), (SIDE * depth, "float16")]
    if name == "cube_then_vector":
        return Case(cube_then_vector, tensors, (depth // SIDE, 256), is_warm=True)
    count = int(variant.partition("_")[0])
    return Case(serial_steps, tensors, (count, 1) if name == "cube_serial" else (1, count), is_warm=True)
