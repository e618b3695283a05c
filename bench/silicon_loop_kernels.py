"""Published loops over one pipe of a vector core, and the vendor's studies of UB's banks."""

import re

import numpy as np
from silicon_vector_kernels import LANES, Case, join

from ascend_sim import chips, kernel, micro

KERNELS = ("vector_loop", "scalar_chain", "stream_ub_copy", "ub_bank_add", "ub_bank_950")
CALLS, TIMED_CALLS, CONSTANT_ADDS = 10_000, 1000, 1000


def vector_loop(z, x, variant):
    result, first, second = (kernel.alloc(z.dtype, z.size) for _ in range(3))
    for operand in (first, second):
        kernel.data_copy(operand, x, x.size)
    join("MTE2_V")
    for _ in range(CALLS):
        if "_" not in variant:
            getattr(kernel, variant)(result, first, second, z.size)
            continue
        for step, name in enumerate(variant.split("_")):
            getattr(kernel, name)(result, result if step else first, z.size)
    join("V_MTE3")
    kernel.data_copy(z, result, z.size)


def scalar_chain(z, steps):
    """The simulator does not see a kernel's arithmetic, so the kernel states it: a multiply and an add in each step."""
    kernel.scalar_operations(2 * steps)
    result = kernel.alloc(z.dtype, z.size)
    for index in range(z.size):
        result.set_value(index, 1)
    join("S_MTE3")
    kernel.data_copy(z, result, z.size)


def stream_ub_copy(y, x, tile):
    buffer = kernel.alloc(x.dtype, tile)
    for at in range(0, x.size, tile):
        kernel.data_copy(buffer, x[at:], tile)
        kernel.pipe_barrier("MTE2")
        kernel.data_copy(y[at:], buffer, tile)
        kernel.pipe_barrier("MTE3")


def ub_bank_add(case, count, addresses):
    x, y, z = (kernel.alloc(np.float32, count, address=address) for address in addresses)
    params = kernel.BinaryRepeatParams(1, int(case < 7), 1, 8, 1 if case == 7 else 8, 8)
    for _ in range(TIMED_CALLS):
        kernel.add(z, x, y, mask=LANES, repeat=count // LANES, params=params)


@micro.vector_function
def add_registers(z, x, y, count, together, constant_adds):
    mask, part = micro.create_mask(np.float32), count // together
    pairs = [(micro.RegTensor(np.float32), micro.RegTensor(np.float32)) for _ in range(together)]
    for at in range(0, part, LANES):
        for index, (first, second) in enumerate(pairs):
            micro.load_align(first, x[index * part + at :])
            micro.load_align(second, y[index * part + at :])
        for first, second in pairs:
            for _ in range(constant_adds):
                micro.adds(first, first, 1.0, mask)
            micro.add(first, first, second, mask)
        for index, (first, _) in enumerate(pairs):
            micro.store_align(z[index * part + at :], first, mask)


@micro.vector_function
def gather_and_scatter(data, indices, count):
    value, index, mask = micro.RegTensor(np.float32), micro.RegTensor(np.uint32), micro.create_mask(np.float32)
    for at in range(0, count, LANES):
        micro.load_align(index, indices[at:])
        micro.gather(value, data, index, mask)
        micro.adds(value, value, 1.0, mask)
        micro.scatter(data, value, index, mask)


@micro.vector_function
def copy_blocks(z, x, count, reads, writes):
    """`reads` and `writes` are the elements from one register to the next, and the stride of their blocks."""
    value, mask = micro.RegTensor(np.float32), micro.create_mask(np.float32)
    for index in range(count // LANES):
        micro.load_align(value, x[index * reads[0] :], mask=mask, block_stride=reads[1])
        micro.adds(value, value, 0.0, mask)
        micro.store_align(z[index * writes[0] :], value, mask=mask, block_stride=writes[1])


def ub_bank_950(case, count, addresses):
    x, *others = (kernel.alloc(np.float32, count, address=address) for address in addresses)
    dense, by_column = (LANES, 1), (8, 8)
    for _ in range(TIMED_CALLS):
        if case <= 8:
            add_registers(others[1], x, others[0], count, 1 + (case not in (6, 8)), CONSTANT_ADDS * (case == 8))
        elif case <= 10:
            gather_and_scatter(others[0], x.view(np.uint32), count)
        else:
            reads = {11: dense, 12: by_column, 13: (LANES, 0), 14: (0, 1)}[case]
            copy_blocks(others[0], x, count, reads, by_column if case == 12 else dense)


def case_of(row: dict[str, str], chip: chips.Chip) -> Case:
    name, variant, count = row["kernel"], row["variant"], int(row["shape"])
    if name == "vector_loop":
        return Case(vector_loop, [(count, row["dtype"])] * 2, (variant,))
    if name == "scalar_chain":
        return Case(scalar_chain, [(8, row["dtype"])], (int(variant.removesuffix("_steps")),))
    if name == "stream_ub_copy":
        return Case(stream_ub_copy, [(count, row["dtype"])] * 2, (int(row["tile"]),))
    case, *addresses = (int(number, 0) for number in re.findall(r"(?:case|=)(\w+)", variant))
    return Case(ub_bank_add if name == "ub_bank_add" else ub_bank_950, [], (case, count, addresses))
