"""The vendor's products of 8192 x 8192 x 8192 with the library's Matmul, and its quantised and MX products.

A step of tuning the float16 product is timed on a few tiles of each core, at their full depth, and scaled by area. The
tiles share one operand and stream the other, as a core's do. Since the rest of the product would leave that operand in
L2 if it fits there, L2 is then warm. So the step that only fits the work to L2 is timed as the one before it.
"""

import functools
import itertools
from typing import NamedTuple

import numpy as np
from silicon_cube_kernels import queues, to_l1
from silicon_vector_kernels import Case, join

from ascend_sim import chips, kernel, library
from ascend_sim.library._matmul.matmul import register

KERNELS = ("matmul_library", "matmul_mxfp4", "quant_group_matmul")
TYPES = library.MatmulType(np.float16), library.MatmulType(np.float16, is_trans=True), library.MatmulType(np.float16)
TILES, ONE_CORE_TILES = 4, 16
FP4, SCALE, SCALE_GROUP = "float4_e1m2", "float8_e8m0", 32
GROUPS, PIECE_WIDTH, VECTOR_ROWS = 8, 1024, 24  # of the grouped product
TILE_READY, SLOT_FREE = 5, 3  # cross-core flags


class Step(NamedTuple):
    cores_down: int = 4
    template: str = "MDL"
    fills_l1: bool = True
    unit_flag: bool | None = None
    is_constant: bool = False


STEPS = {
    "one_core_base64": Step(1, "NORM"), "one_core": Step(1, "NORM"), "split_a": Step(2, "NORM"),
    "split_b": Step(4, "NORM"), "l1_multi_block": Step(fills_l1=False), "l1_full": Step(), "l2_two_rounds": Step(),
    "static_tiling": Step(is_constant=True), "unit_flag": Step(unit_flag=True, is_constant=True),
}  # fmt: skip


@kernel.cube
def matmul_library(c, a, b, tiling, step):
    column, row = divmod(kernel.get_block_idx(), step.cores_down)
    row, column = row * tiling.single_core_m, column * tiling.single_core_n
    config = library.MatmulConfig(step.template, step.unit_flag, has_constant_tiling=step.is_constant)
    product = library.Matmul(*TYPES, config=config)
    product.init(tiling)
    product.set_tensor_a(a[row * tiling.ka :])
    product.set_tensor_b(b[column * tiling.kb :], True)
    product.iterate_all(c[row * tiling.n + column :])


def tuning_case(row: dict[str, str], chip: chips.Chip, shape: tuple[int, ...], base: tuple[int, ...]) -> Case:
    m, n, k = shape
    step, cores = STEPS[row["variant"]], int(row["cores"])
    across = cores // step.cores_down
    share = m // step.cores_down, -(-n // across)
    part, fits = [(TILES if cores > 1 else ONE_CORE_TILES) * base[0], base[1]], 2 * m * k < chip.l2_bytes
    if row["variant"] != "split_a":
        share = share[0], -(-share[1] // base[1]) * base[1]
    elif share[1] % base[1]:  # its last tiles are narrow
        part = [part[0] // 2, share[1]]
    m, n = step.cores_down * part[0], across * part[1]
    options = library.MatmulTilingOptions(cores, single_shape=(*part, k), fix_split=base)
    tiling = library.get_matmul_tiling(chip, (m, n, k), *TYPES, options=options)
    if step.template == "NORM":
        tiling = tiling._replace(depth_a1=1, depth_b1=1)
    elif not step.fills_l1:
        tiling = tiling._replace(depth_a1=4, step_ka=2)  # the vendor's choice on a 910B1
    else:
        depth = (chip.l1_bytes // 2 // base[2] - tiling.depth_b1 * base[1]) // base[0]
        tiling = tiling._replace(depth_a1=depth, step_ka=depth // 2)
    tensors = [(size, "float16") for size in (m * n, m * k, n * k)]
    return Case(matmul_library, tensors, (tiling, step), share[0] * share[1] // (part[0] * part[1]), fits)


def mx_corner(share):
    column, row = divmod(kernel.get_block_idx(), 4)
    return row * share[0], column * share[1]


@kernel.cube
def mx_library(c, a, b, a_scales, b_scales, types, tiling):
    """Our Matmul fetches the scales with each copy, whatever the tiling says, so the two variants are timed alike."""
    row, column = mx_corner((tiling.single_core_m, tiling.single_core_n))
    product = library.Matmul(*types, config=library.MatmulConfig("MDL", has_constant_tiling=True))
    product.init(tiling)
    product.set_tensor_a(a.view(FP4)[row * tiling.ka :])
    product.set_tensor_b(b.view(FP4)[column:])
    product.set_tensor_scale_a(a_scales.view(SCALE)[row * tiling.ka // SCALE_GROUP :], False)
    product.set_tensor_scale_b(b_scales.view(SCALE)[2 * column :], False)
    product.iterate_all(c[row * tiling.n + column :])


@kernel.cube
def mx_direct(c, a, b, a_scales, b_scales, shape, side, share):
    """A copy brings two square blocks of an operand, or the scales of eight."""
    (_, n, k), strips, cells = shape, side // 16, side // (2 * SCALE_GROUP)
    chunks = queues(2, {"A1": side * side, "B1": side * side})
    tables = queues(2, dict.fromkeys(("A1", "B1"), 16 * side * cells))
    slots = [[kernel.alloc(FP4, side * side, position=position) for position in ("A2", "B2")] for _ in range(2)]
    sums, steps = kernel.alloc(np.float32, side * side, position="CO1"), k // side
    scales_to_l1 = kernel.Dn2NzParams(1, 8 * cells, side, 0, steps * cells, 8 * cells, 1, 0)
    load = kernel.LoadData2DParamsV2(0, 0, strips, side // 64, strips, strips)
    load_scales = kernel.LoadData2DMxParams(0, 0, strips, cells, 8 * cells, cells)

    def fetch(queue, source, is_table):
        buffer = queue.alloc_tensor(np.float16 if is_table else np.uint8)
        if is_table:
            kernel.data_copy(buffer, source, scales_to_l1)
        else:
            to_l1(buffer, source, side, side, k // 2)
        queue.en_que(buffer)
        return queue.de_que()

    top, left = mx_corner(share)
    for slot in range(2):
        kernel.set_flag("M_MTE1", slot)
    for column, row in itertools.product(range(left, left + share[1], side), range(top, top + share[0], side)):
        for step in range(steps):
            if not step % 2:
                sources = a[(row * k + step * side) // 2 :], b[(column * k + step * side) // 2 :]
                operands = [fetch(*each, False) for each in zip(chunks, sources, strict=True)]
            if not step % 8:
                starts = (row * steps + step) * cells, (column * steps + step) * cells
                sources = a_scales.view(np.float16)[starts[0] :], b_scales.view(np.float16)[starts[1] :]
                scales = [fetch(*each, True) for each in zip(tables, sources, strict=True)]
            kernel.wait_flag("M_MTE1", step % 2)
            for dst, src, table in zip(slots[step % 2], operands, scales, strict=True):
                kernel.load_data_mx(dst, src.view(FP4), table.view(SCALE), load, load_scales)
            for owners, held, period in ((chunks, operands, 2), (tables, scales, 8)):
                for queue, buffer in zip(owners, held, strict=True) if step % period == period - 1 else ():
                    queue.free_tensor(buffer)
            join("MTE1_M", step % 2)
            kernel.mmad_mx(sums, *slots[step % 2], kernel.MmadParams(side, side, side, cmatrix_init_val=not step))
            kernel.set_flag("M_MTE1", step % 2)
        join("M_FIX")
        result = kernel.FixpipeParamsArch3510(side, side, side, n, quant_pre="F322BF16")
        kernel.fixpipe(c[row * n + column :], sums, result)
        join("FIX_M")
    for slot in range(2):
        kernel.wait_flag("M_MTE1", slot)


def mx_case(row: dict[str, str], chip: chips.Chip, shape: tuple[int, ...], base: tuple[int, ...]) -> Case:
    (m, n, k), cores = shape, int(row["cores"])
    share, groups = (m // 4, 4 * n // cores), k // SCALE_GROUP
    tensors = [(m * n, "bfloat16"), *((size, "uint8") for size in (m * k // 2, n * k // 2, m * groups, n * groups))]
    if not row["variant"].startswith("library"):  # the tensor interface issues the same instructions
        return Case(mx_direct, tensors, (shape, base[0], share))
    types = *[library.MatmulType(FP4, scale_format="ND")] * 2, library.MatmulType("bfloat16")
    options = library.MatmulTilingOptions(cores, single_shape=(*share, k), fix_split=base)
    tiling = library.get_matmul_tiling(chip, shape, *types, options=options)
    return Case(mx_library, tensors, (types, tiling._replace(depth_a1=4, depth_b1=4, step_ka=2, step_kb=2)))


def dequantise_tiles(y, scales, sums, tiles, base):
    """The vector cores of a group take turns at a tile's rows."""
    (rows, columns), size, n = base, VECTOR_ROWS * base[1], scales.size // GROUPS
    pipe, outputs = kernel.TPipe(), kernel.TQue("VECOUT")
    by_column, by_row, inputs = (kernel.TQue("VECIN") for _ in range(3))
    for queue, length in ((by_column, 4 * columns), (by_row, 4 * rows), (inputs, 4 * size), (outputs, 2 * size)):
        pipe.init_buffer(queue, 2, length)
    work = kernel.alloc(np.float32, 4 * size)
    scaled, spread, product, activated = (work[part * size :] for part in range(4))

    def fetch(queue, source, count):
        kernel.data_copy_pad(buffer := queue.alloc_tensor(source.dtype), source, kernel.DataCopyExtParams(1, 4 * count))
        queue.en_que(buffer)
        return queue.de_que()

    turns = itertools.count(1)
    for row, column, slot in tiles:
        column_scales = fetch(by_column, scales[column:], columns)
        kernel.cross_core_wait_flag(TILE_READY)
        for top in range(0, rows, VECTOR_ROWS):
            if next(turns) % kernel.get_task_ratio() != kernel.get_sub_block_idx():
                continue
            height = min(VECTOR_ROWS, rows - top)
            count = height * columns
            tile = fetch(inputs, sums[slot + top * columns :], count)
            row_scales = fetch(by_row, scales[row + top :], height)
            library.broadcast(spread, row_scales, (height, columns), (height, 1), product.view(np.uint8), axis=1)
            by_row.free_tensor(row_scales)
            library.ascend_dequant(scaled, tile, column_scales, (height, columns), product.view(np.uint8))
            inputs.free_tensor(tile)
            kernel.mul(product, scaled, spread, count)
            library.faster_gelu(activated, product, count, work[: 2 * size].view(np.uint8))
            kernel.cast(result := outputs.alloc_tensor(np.float16), activated, "CAST_NONE", count)
            outputs.en_que(result)
            lines = kernel.DataCopyExtParams(height, 2 * columns, 0, 2 * (n - columns))
            kernel.data_copy_pad(y[(row + top) * n + column :], result := outputs.de_que(), lines)
            outputs.free_tensor(result)
        by_column.free_tensor(column_scales)
        kernel.cross_core_set_flag(2, "MTE2", SLOT_FREE)


def quant_group_matmul(y, x, weights, scales, sums, types, tiling, depth):
    (m, n, k), rows, columns = (tiling.m, tiling.n, tiling.ka), tiling.base_m, tiling.base_n
    cores, core = kernel.get_block_num(), kernel.get_block_idx() // (kernel.get_task_ratio() if kernel.is_aiv() else 1)
    pieces = list(itertools.product(range(0, m, rows), range(0, n, PIECE_WIDTH)))[core::cores]
    slots = itertools.cycle(range(core * rows * columns, depth * cores * rows * columns, cores * rows * columns))
    if kernel.is_aiv():
        tiles = ((row, left + at, next(slots)) for row, left in pieces for at in range(0, PIECE_WIDTH, columns))
        dequantise_tiles(y, scales, sums, tiles, (rows, columns))
        return
    product, done = library.Matmul(*types, config=library.MatmulConfig("MDL", True, has_constant_tiling=True)), 0
    register(None, [product], is_cube_only=True)
    product.init(tiling)
    for row, left in pieces:
        product.set_tensor_a(x[row * k :])
        product.set_tensor_b(weights[(row * GROUPS // m * n + left) * k :])
        while product.iterate():
            if done >= depth:
                kernel.cross_core_wait_flag(SLOT_FREE)
            product.get_tensor_c(sums[next(slots) :], 0, True)
            kernel.cross_core_set_flag(2, "FIX", TILE_READY)
            done += 1
    for _ in range(depth):
        kernel.cross_core_wait_flag(SLOT_FREE)


def grouped_case(row: dict[str, str], chip: chips.Chip, shape: tuple[int, ...], base: tuple[int, ...]) -> Case:
    (m, n, k), cores, depth = shape, int(row["cores"]), int(row["variant"].rpartition("depth")[2])
    types = library.MatmulType(np.int8), library.MatmulType(np.int8, format="NZ"), library.MatmulType(np.int32)
    options = library.MatmulTilingOptions(1, single_shape=(base[0], PIECE_WIDTH, k), fix_split=base)
    step = chip.l1_bytes // 4 // (base[0] * base[2])
    tiling = library.get_matmul_tiling(chip, (base[0], PIECE_WIDTH, k), *types, options=options)
    tiling = tiling._replace(m=m, n=n, depth_a1=2 * step, step_ka=step, depth_b1=8, step_kb=4, step_m=1, step_n=1)
    tensors = [(m * n, "float16"), (m * k, "int8"), (GROUPS * n * k, "int8"), (GROUPS * n, "float32"),
               (depth * cores * base[0] * base[1], "int32")]  # fmt: skip
    function = kernel.mix(1, 1 if row["variant"].startswith("one") else 2)(functools.partial(quant_group_matmul))
    return Case(function, tensors, (types, tiling, depth))


def case_of(row: dict[str, str], chip: chips.Chip) -> Case:
    shape, base = (tuple(map(int, row[column].split(","))) for column in ("shape", "tile"))
    cases = {"matmul_library": tuning_case, "matmul_mxfp4": mx_case, "quant_group_matmul": grouped_case}
    return cases[row["kernel"]](row, chip, shape, base)
