"""The published steps of tuning a product of 8192 x 8192 x 8192 with the library's Matmul.

A whole one takes a minute or more, so each core computes only a few of its tiles, at their full depth, and the time is
scaled by area. That keeps the schedule and how the cores share their operands, but not L2's size. So the step that
only fits the work to L2 is timed as the one before it, and so is the one that only saves scalar instructions.
"""

from typing import NamedTuple

import numpy as np
from silicon_vector_kernels import Case

from ascend_sim import chips, kernel, library

KERNELS = ("matmul_library",)
TYPES = library.MatmulType(np.float16), library.MatmulType(np.float16, is_trans=True), library.MatmulType(np.float16)
TILES, ONE_CORE_TILES = (4, 1), (4, 8)  # down and across


class Step(NamedTuple):
    cores_down: int = 4
    template: str = "MDL"
    fills_l1: bool = True
    unit_flag: bool | None = None


STEPS = {
    "one_core_base64": Step(1, "NORM"), "one_core": Step(1, "NORM"), "split_a": Step(2, "NORM"),
    "split_b": Step(4, "NORM"), "l1_multi_block": Step(fills_l1=False), "l1_full": Step(), "l2_two_rounds": Step(),
    "static_tiling": Step(), "unit_flag": Step(unit_flag=True),
}  # fmt: skip


@kernel.cube
def matmul_library(c, a, b, tiling, step):
    column, row = divmod(kernel.get_block_idx(), step.cores_down)
    row, column = row * tiling.single_core_m, column * tiling.single_core_n
    product = library.Matmul(*TYPES, config=library.MatmulConfig(step.template, step.unit_flag))
    product.init(tiling)
    product.set_tensor_a(a[row * tiling.ka :])
    product.set_tensor_b(b[column * tiling.kb :], True)
    product.iterate_all(c[row * tiling.n + column :])


def case_of(row: dict[str, str], chip: chips.Chip) -> Case:
    (m, n, k), base = (tuple(map(int, row[column].split(","))) for column in ("shape", "tile"))
    step, cores = STEPS[row["variant"]], int(row["cores"])
    across = cores // step.cores_down
    share = m // step.cores_down, -(-n // across)
    part = [count * side for count, side in zip(TILES if cores > 1 else ONE_CORE_TILES, base, strict=False)]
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
    return Case(matmul_library, tensors, (tiling, step), share[0] * share[1] // (part[0] * part[1]))
