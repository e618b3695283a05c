"""The vendor's softmax and RMS norm samples, which reduce along rows, rebuilt with the kernel API."""

import numpy as np
from silicon_vector_kernels import LANES, Case, pipeline

from ascend_sim import chips, kernel, micro

KERNELS = ("softmax_one_core", "softmax_rows", "rms_norm_quant")
F32, LOWEST = np.float32, -3.4e38
WIDEN = micro.CastTrait("ZERO")
NARROW = micro.CastTrait("ZERO", "NO_SAT", round_mode="CAST_TRUNC")


def registers(count, dtype=F32):
    return [micro.RegTensor(dtype) for _ in range(count)]


def pieces(width, mask=None, step=LANES):
    """The start of each register of a row, and its mask: the one given, or a new one each time."""
    for at in range(0, width, step):
        yield at, micro.update_mask(F32, width - at) if mask is None else mask


def load_each(values, rows, at):
    for value, row in zip(values, rows, strict=True):
        micro.load_align(value, row[at:])


def store_each(rows, at, values, mask):
    for value, row in zip(values, rows, strict=True):
        micro.store_align(row[at:], value, mask)


def apply_each(call, results, firsts, seconds, mask, *mode):
    for operands in zip(results, firsts, seconds, strict=True):
        call(*operands, mask, *mode)


def fill(values, scalar):
    for value in values:
        micro.duplicate(value, scalar)


def accumulate(call, totals, values, rows, width, mask=None):
    """Combine the registers of each row, lane by lane. A mask that may be partial needs merging."""
    for at, own in pieces(width, mask):
        load_each(values, rows, at)
        apply_each(call, totals, totals, values, own, "MERGING" if mask is None else "ZEROING")


def spread(totals, kind, full):
    for total in totals:
        micro.reduce(total, total, full, kind)
    for total in totals:
        micro.duplicate(total, total, full)


def transform(call, results, rows, values, totals, width, mask=None):
    for at, own in pieces(width, mask):
        load_each(values, rows, at)
        apply_each(call, values, values, totals, own)
        store_each(results, at, values, own)


def softmax_by_calls(y, x, exps, sums, rows, width):
    for at in range(0, rows * width, width):
        kernel.reduce_max(exps[at:], x[at:], sums[at:], width)
        kernel.duplicate(exps[at:], exps[at:], width)
        kernel.sub(exps[at:], x[at:], exps[at:], width)
        kernel.exp(exps[at:], exps[at:], width)
        kernel.reduce_sum(sums[at:], exps[at:], y[at:], width)
        kernel.duplicate(sums[at:], sums[at:], width)
        kernel.div(y[at:], exps[at:], sums[at:], width)


@micro.vector_function
def softmax_unfused(y, x, exps, sums, rows, width):
    """The same seven steps in one function, each through UB and behind a barrier."""
    value, other, full, first = *registers(2), micro.create_mask(F32), micro.create_mask(F32, "VL1")

    def reduce(dst, src, call, kind):
        micro.duplicate(other, LOWEST if kind == "MAX" else 0)
        accumulate(call, [other], [value], [src], width)
        micro.reduce(other, other, full, kind)
        micro.store_align(dst, other, first, dist="FIRST_ELEMENT_B32")
        micro.local_mem_bar("VEC_ALL", "VEC_ALL")

    def broadcast(row):
        micro.load_align(value, row)
        micro.duplicate(other, value, full)
        for at, mask in pieces(width):
            micro.store_align(row[at:], other, mask)
        micro.local_mem_bar("VEC_ALL", "VEC_ALL")

    def lanewise(call, dst, *sources):
        operands = [value, other][: len(sources)]
        for at, mask in pieces(width):
            load_each(operands, sources, at)
            call(value, *operands, mask)
            micro.store_align(dst[at:], value, mask)
        micro.local_mem_bar("VEC_ALL", "VEC_ALL")

    starts = range(0, rows * width, width)
    for at in starts:
        reduce(exps[at:], x[at:], micro.max, "MAX")
    for at in starts:
        broadcast(exps[at:])
        lanewise(micro.sub, exps[at:], x[at:], exps[at:])
        lanewise(micro.exp, exps[at:], exps[at:])
        reduce(sums[at:], exps[at:], micro.add, "SUM")
    for at in starts:
        broadcast(sums[at:])
        lanewise(micro.div, y[at:], exps[at:], sums[at:])


@micro.vector_function
def softmax_fused(y, x, exps, rows, width, together, is_main_tail):
    values, totals, full = registers(together), registers(together), micro.create_mask(F32)
    mask, part = full if is_main_tail else None, rows // together * width
    halves = ((micro.max, "MAX", micro.exp_sub, exps, x), (micro.add, "SUM", micro.div, y, exps))
    for combine, kind, call, dst, src in halves:
        for at in range(0, part, width):
            results, sources = ([each[at + row * part :] for row in range(together)] for each in (dst, src))
            fill(totals, LOWEST if kind == "MAX" else 0)
            accumulate(combine, totals, values, sources, width, mask)
            spread(totals, kind, full)
            transform(call, results, sources, values, totals, width, mask)
        if kind == "MAX":
            micro.local_mem_bar("VEC_LOAD", "VEC_STORE")


def softmax_one_core(variant, rows, width):
    y, x, exps = (kernel.alloc(F32, rows * width) for _ in range(3))
    if variant.startswith("fused"):
        softmax_fused(y, x, exps, rows, width, 1 + variant.endswith("two_rows"), "main_tail" in variant)
    else:  # the sample's fourth buffer takes the top 8 KiB of UB, which only a static tensor can have
        sums = kernel.alloc(F32, rows * width, address=12 * rows * width)
        (softmax_by_calls if variant == "memory_ops" else softmax_unfused)(y, x, exps, sums, rows, width)


def softmax_through_scalars(y, x, work, total, width):
    kernel.reduce_max(total, x, work, width)
    kernel.pipe_barrier("V")
    total.get_value(0)
    kernel.adds(x, x, -1.0, width)
    kernel.pipe_barrier("V")
    kernel.exp(y, x, width)
    kernel.pipe_barrier("V")
    kernel.reduce_sum(total, y, work, width)
    kernel.pipe_barrier("V")
    total.get_value(0)
    kernel.muls(y, y, 0.5, width)


def lines(tensor, rows, width, folds):
    """Each row has an accumulator. With two folds, its even and odd registers have one each."""
    return [tensor[row * width + fold * LANES :] for row in range(rows) for fold in range(folds)]


def maxima(x, rows, width, folds):
    values, totals = registers(rows * folds), registers(rows * folds)
    fill(totals, LOWEST)
    for at, mask in pieces(width, step=folds * LANES):
        load_each(values, lines(x, rows, width, folds), at)
        apply_each(micro.max, totals, totals, values, mask, "MERGING")
    return totals


def exponentials(y, x, tops, rows, width, folds):
    values, totals = registers(rows * folds), registers(rows * folds)
    fill(totals, 0)
    for at, mask in pieces(width, step=folds * LANES):
        load_each(values, lines(x, rows, width, folds), at)
        apply_each(micro.sub, values, values, tops * folds, mask)
        for value in values:
            micro.exp(value, value, mask)
        store_each(lines(y, rows, width, folds), at, values, mask)
        apply_each(micro.add, totals, totals, values, mask, "MERGING")
    return totals


def save(scalars, totals, folds, call, kind):
    full, pending, pointer = micro.create_mask(F32), micro.UnalignRegForStore(), micro.Pointer(scalars)
    if folds > 1:
        call(totals[0], *totals, full, "MERGING")
    for total in totals[::folds]:
        micro.reduce(total, total, full, kind)
        micro.store_unalign(pointer, total, pending, 1)
    micro.store_unalign_post(pointer, pending, 0)


def restore(scalars, rows):
    totals = registers(rows)
    for row, total in enumerate(totals):
        micro.load_align(total, scalars[row:], dist="BRC_B32")
    return totals


@micro.vector_function
def max_pass(scalars, x, rows, width, folds):
    save(scalars, maxima(x, rows, width, folds), folds, micro.max, "MAX")


@micro.vector_function
def exp_pass(scalars, y, x, rows, width, folds):
    save(scalars, exponentials(y, x, restore(scalars, rows), rows, width, folds), folds, micro.add, "SUM")


@micro.vector_function
def divide_pass(scalars, y, rows, width):
    own = lines(y, rows, width, 1)
    transform(micro.div, own, own, registers(rows), restore(scalars, rows), width)


@micro.vector_function
def merged_passes(y, x, rows, width):
    full, own = micro.create_mask(F32), lines(y, rows, width, 1)
    spread(tops := maxima(x, rows, width, 1), "MAX", full)
    spread(sums := exponentials(y, x, tops, rows, width, 1), "SUM", full)
    micro.local_mem_bar("VEC_STORE", "VEC_LOAD")
    transform(micro.div, own, own, registers(rows), sums, width)


def softmax_rows(y, x, variant, width):
    """`pipeline` only issues each load sooner, which changes nothing on the pipes, so it is timed as `multi_row`."""
    tile = width * (4 if variant.startswith(("bigtile", "merged")) else 2)
    slots = [[kernel.alloc(F32, tile) for _ in range(2)] for _ in range(2)]
    work, scalars = kernel.alloc(F32, width), kernel.alloc(F32, 16)
    rows, folds = 1 if variant in ("membase", "vf_fused", "binary_fold") else 2, 1 + (variant == "binary_fold")

    def compute(result, source, count):
        for at in range(0, count, rows * width):
            if variant == "membase":
                softmax_through_scalars(result[at:], source[at:], work, scalars, width)
            elif variant.startswith("merged"):
                merged_passes(result[at:], source[at:], rows, width)
            else:
                max_pass(scalars, source[at:], rows, width, folds)
                exp_pass(scalars, result[at:], source[at:], rows, width, folds)
                divide_pass(scalars, result[at:], rows, width)

    pipeline(y, (x,), tile, slots, compute)


def norm_by_calls(y, x, gamma, wide, rms, total, width):
    kernel.cast(wide, x, "CAST_NONE", width)
    kernel.mul(rms, wide, wide, width)
    kernel.reduce_sum(total, rms, x.view(F32), width)
    kernel.duplicate(rms, total, width)
    steps = [(kernel.muls, rms, rms, 1 / width), (kernel.adds, rms, rms, 1e-6), (kernel.sqrt, rms, rms),
             (kernel.div, wide, wide, rms), (kernel.mul, rms, wide, gamma), (kernel.muls, rms, rms, 2.0),
             (kernel.adds, rms, rms, 1.0), (kernel.cast, rms.view(np.float16), rms, "CAST_NONE"),
             (kernel.cast, y, rms.view(np.float16), "CAST_RINT")]  # fmt: skip
    for call, *operands in steps:
        call(*operands, width)


def load_wide(value, halves, src, mask):
    micro.load_align(halves, src, dist="UNPACK_B16")
    micro.cast(value, halves, mask, WIDEN)


@micro.vector_function
def root_mean_squares(rms, x, rows, width):
    value, total, halves, full = *registers(2), micro.RegTensor(np.float16), micro.create_mask(F32)
    for row in range(rows):
        micro.duplicate(total, 0)
        for at, mask in pieces(width):
            load_wide(value, halves, x[row * width + at :], mask)
            micro.mul(value, value, value, mask)
            micro.add(total, total, value, full)
        micro.reduce(total, total, full)
        first = micro.create_mask(F32, "VL1")
        micro.muls(total, total, 1 / width, first)
        micro.adds(total, total, 1e-6, first)
        micro.sqrt(total, total, first)
        micro.store_align(rms[row:], total, first, dist="FIRST_ELEMENT_B32")


@micro.vector_function
def pairwise_squares(sums, x, rows, width):
    """Fold each row in half and reduce each register of that. Then reduce those sums."""
    values, halves, full = registers(2), registers(2, np.float16), micro.create_mask(F32)
    for row in range(rows):
        for at, mask in pieces(width // 2):
            for side in range(2):
                load_wide(values[side], halves[side], x[row * width + side * width // 2 + at :], mask)
            apply_each(micro.mul, values, values, values, mask)
            micro.add(values[0], *values, full)
            micro.reduce(values[0], values[0], full)
            micro.store_align(sums[row * LANES + at // LANES :], values[0], mask, dist="FIRST_ELEMENT_B32")
    micro.local_mem_bar("VEC_STORE", "VEC_LOAD")
    for row in range(rows):
        micro.load_align(values[0], sums[row * LANES :])
        micro.reduce(values[0], values[0], full)
        micro.store_align(sums[row:], values[0], full, dist="FIRST_ELEMENT_B32")


@micro.vector_function
def inverse_roots(sums, rows, width):
    """1 / sqrt, and a chain as long as that of the sample's two corrections."""
    value, root, mask = *registers(2), micro.update_mask(F32, rows)
    micro.duplicate(root, 1)
    micro.load_align(value, sums)
    micro.muls(value, value, 1 / width, mask)
    micro.adds(value, value, 1e-6, mask)
    micro.div(root, root, value, mask)
    micro.sqrt(root, root, mask)
    for _ in range(10):
        micro.mul(root, root, value, mask)
    micro.store_align(sums, root, mask)


@micro.vector_function
def quantise(y, x, gamma, rms, rows, width, is_inverse):
    value, weight, scale = registers(3)
    halves, result = micro.RegTensor(np.float16), micro.RegTensor(np.int8)
    for row in range(rows):
        micro.load_align(scale, rms[row:], dist="BRC_B32")
        for at, mask in pieces(width):
            load_wide(value, halves, x[row * width + at :], mask)
            micro.load_align(weight, gamma[at:])
            (micro.mul if is_inverse else micro.div)(value, value, scale, mask)
            micro.mul(value, value, weight, mask)
            micro.muls(value, value, 2.0, mask)
            micro.adds(value, value, 1.0, mask)
            micro.cast(halves, value, mask, NARROW)
            micro.cast(result, halves, mask, NARROW)
            micro.store_align(y[row * width + at :], result, mask, dist="PACK4_B32")


def rms_norm_quant(y, x, weights, variant, width, rows, buffers):
    pipe, inputs, gammas, outputs = kernel.TPipe(), kernel.TQue("VECIN"), kernel.TQue("VECIN"), kernel.TQue("VECOUT")
    pipe.init_buffer(inputs, buffers, 2 * rows * width)
    pipe.init_buffer(gammas, 1, 2 * width)
    pipe.init_buffer(outputs, buffers, rows * width)
    by_calls = "core" in variant
    gamma, total = kernel.alloc(F32, width), kernel.alloc(F32, rows * LANES)
    work = [kernel.alloc(F32, width) for _ in range(2 * by_calls)]

    def fetch(queue, source, count):
        kernel.data_copy(buffer := queue.alloc_tensor(np.float16), source, count)
        queue.en_que(buffer)

    def widen_gamma():
        kernel.cast(gamma, halves := gammas.de_que(), "CAST_NONE", width)
        return halves

    if variant != "one_core":
        fetch(gammas, weights, width)
        gammas.free_tensor(widen_gamma())
    share = x.size // kernel.get_block_num()
    first = kernel.get_block_idx() * share
    for at in range(first, first + share, rows * width):
        count = min(rows, (first + share - at) // width)
        if variant == "one_core":
            fetch(gammas, weights, width)
        fetch(inputs, x[at:], count * width)
        source, result = inputs.de_que(), outputs.alloc_tensor(np.int8)
        halves = widen_gamma() if variant == "one_core" else None
        if by_calls:
            norm_by_calls(result, source, gamma, *work, total, width)
        elif variant == "pairwise_sum":
            pairwise_squares(total, source, count, width)
            inverse_roots(total, count, width)
        else:
            root_mean_squares(total, source, count, width)
        if not by_calls:
            quantise(result, source, gamma, total, count, width, variant == "pairwise_sum")
        inputs.free_tensor(source)
        if halves is not None:
            gammas.free_tensor(halves)
        outputs.en_que(result)
        kernel.data_copy(y[at:], result := outputs.de_que(), count * width)
        outputs.free_tensor(result)


def case_of(row: dict[str, str], chip: chips.Chip) -> Case:
    (rows, width), variant = map(int, row["shape"].split(",")), row["variant"]
    if row["kernel"] == "softmax_one_core":
        return Case(softmax_one_core, [], (variant, rows, width))
    if row["kernel"] == "softmax_rows":
        return Case(softmax_rows, [(rows * width, "float32")] * 2, (variant, width))
    parts, buffers = 16 if row["cores"] == "1" else 1, int(row["buffering"])
    fitting = (chip.ub_bytes - 6 * width) // (3 * buffers * width + 4 * LANES)
    tile = fitting if variant in ("multi_row_tile", "pairwise_sum") else 1
    tensors = [(rows * width // parts, "int8"), (rows * width // parts, "float16"), (width, "float16")]
    return Case(rms_norm_quant, tensors, (variant, width, tile, buffers), parts)
