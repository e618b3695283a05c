"""A slow model of the register machine, with the calls of `ascend_sim.micro` and none of its code."""

import math
import operator
from functools import partialmethod
from itertools import accumulate

from support.reference import formats
from support.reference.machine_lanes import (
    BITS,
    BITWISE,
    PARTS,
    Arithmetic,
    number,
    scalar_bits,
    shifted_left,
    whole,
    width,
)
from support.reference.machine_state import MaskReg, RegTensor, Transfers, bits_of, zipped

LAYOUTS = {"ZERO": 0, "ONE": 1, "TWO": 2, "THREE": 3}


def put(dst, lanes, mask, mode="ZEROING"):
    old = dst.lanes if mode == "MERGING" else [0] * dst.count
    active = mask.active(dst.word) if mask else [1] * dst.count
    dst.set([new if on else kept for new, on, kept in zip(lanes, active, old, strict=True)])


def tree(combine, lanes):
    while len(lanes) > 1:
        lanes = [combine(a, b) for a, b in zip(lanes[::2], lanes[1::2], strict=True)]
    return lanes[0]


class Machine(Transfers):
    def __init__(self, ctrl, sticky_mask):
        self.ctrl, self.sticky_mask, self.compute = ctrl, sticky_mask, Arithmetic(ctrl)

    def lanewise(self, name, order, dst, *operands, mode="ZEROING", algo=""):
        """`order` picks the operation's operands: 0 is the destination, and then come the sources."""
        *operands, mask = dst, *operands
        if isinstance(dst, MaskReg):
            dst.value = BITWISE[name](*(operands[at].value for at in order)) & mask.value
            return
        src = operands[1]
        columns = [
            x.lanes if isinstance(x, RegTensor) else [scalar_bits(x, src.dtype)] * src.count
            for x in (operands[at] for at in order)
        ]
        rows, flush = zip(mask.active(src.word), *columns, strict=True), not algo.endswith("FTZ_FALSE")
        results = [self.compute(name, src.dtype, *row, flush=flush) if on else 0 for on, *row in rows]
        if name == "abs" and src.dtype in PARTS:
            dst.set(results)
        else:
            put(dst, results, mask, mode)

    add = adds = partialmethod(lanewise, "add", (1, 2))
    sub = partialmethod(lanewise, "sub", (1, 2))
    mul = muls = partialmethod(lanewise, "mul", (1, 2))
    div = partialmethod(lanewise, "div", (1, 2))
    max = maxs = partialmethod(lanewise, "max", (1, 2))
    min = mins = partialmethod(lanewise, "min", (1, 2))
    prelu = leaky_relu = partialmethod(lanewise, "prelu", (1, 2))
    abs_sub = partialmethod(lanewise, "abs_sub", (1, 2))
    mul_add_dst = axpy = partialmethod(lanewise, "fma", (1, 2, 0))
    mul_dst_add = partialmethod(lanewise, "fma", (0, 1, 2))
    and_ = partialmethod(lanewise, "and_", (1, 2))
    or_ = partialmethod(lanewise, "or_", (1, 2))
    xor = partialmethod(lanewise, "xor", (1, 2))
    not_ = partialmethod(lanewise, "not_", (1,))
    abs = partialmethod(lanewise, "abs", (1,))
    neg = partialmethod(lanewise, "neg", (1,))
    relu = partialmethod(lanewise, "relu", (1,))
    exp = partialmethod(lanewise, "exp", (1,))
    ln = log = partialmethod(lanewise, "ln", (1,))
    log2 = partialmethod(lanewise, "log2", (1,))
    log10 = partialmethod(lanewise, "log10", (1,))
    sqrt = partialmethod(lanewise, "sqrt", (1,))

    def shift(self, sign, dst, src, by, mask):
        amounts = [number(x, by.dtype) for x in by.lanes] if isinstance(by, RegTensor) else [by] * src.count
        put(dst, [shifted_left(x, src.dtype, sign * n) for x, n in zip(src.lanes, amounts, strict=True)], mask)

    shift_left = shift_lefts = partialmethod(shift, 1)
    shift_right = shift_rights = partialmethod(shift, -1)

    def mull(self, low, high, a, b, mask):
        products = [number(x, a.dtype) * number(y, a.dtype) for x, y in zip(a.lanes, b.lanes, strict=True)]
        put(low, products, mask)
        put(high, [product >> 32 for product in products], mask)

    def with_carry(self, subtracts, carry, dst, a, b, *masks):
        carries = masks[0].active(4) if len(masks) == 2 else [subtracts] * 64
        rows = zip(a.lanes, b.lanes, carries, masks[-1].active(4), strict=True)
        sums = [on * (x + (y ^ 0xFFFFFFFF * subtracts) + c) for x, y, c, on in rows]
        dst.set(sums)
        carry.set([total >> 32 for total in sums], 4)

    add_carry_out = add_c = partialmethod(with_carry, 0)
    sub_carry_out = sub_c = partialmethod(with_carry, 1)

    def exp_sub(self, dst, a, b, mask, layout):
        rows = list(zip(a.lanes, b.lanes, mask.active(a.size), strict=True))
        results = []
        for *pair, on in rows[LAYOUTS[layout] :: 2] if a.size == 2 else rows:
            wide = [formats.encode(number(x, a.dtype), "float32") for x in pair]
            results.append(on and self.compute("exp", "float32", self.compute("sub", "float32", *wide)))
        dst.set(results)

    def muls_cast(self, dst, src, scalar, mask, layout):
        products = [self.compute("mul", "float32", x, scalar_bits(scalar, "float32")) for x in src.lanes]
        halves = [formats.convert(x, "float32", "float16", saturate=self.compute.saturates_halves) for x in products]
        put(dst.view("uint32"), [half << 16 * LAYOUTS[layout] for half in halves], mask)

    def truncate(self, dst, src, mask, round_mode):
        put(dst, [whole(x, src.dtype, round_mode) for x in src.lanes], mask)

    def CastTrait(self, *fields):
        return fields

    def cast(self, dst, src, mask, trait):
        layout, sat_mode, merge_mode, round_mode = trait
        saturate = sat_mode == "SAT"
        if self.ctrl >> 60 & 1:
            saturate = not self.ctrl >> (59 if dst.dtype in formats.INTEGERS else 48) & 1
        sizes = BITS[src.dtype], BITS[dst.dtype]
        unit_in, unit_out = (2 * bits if 4 in sizes else bits for bits in sizes)  # nibbles go in twos
        wide, whole_source, result = max(unit_in, unit_out), src.lanes, 0
        source = sum(lane << 8 * src.size * at for at, lane in enumerate(whole_source))

        def convert(bits):
            return formats.convert(bits, src.dtype, dst.dtype, round_mode, saturate, bool(self.ctrl >> 50 & 1))

        if len(src.cells) + len(dst.cells) > 2:
            put(dst, list(map(convert, whole_source)), mask, merge_mode)
            return
        for base in range(0, 2048, wide):
            start, end = (base + LAYOUTS[layout] * unit * (unit < wide) for unit in (unit_in, unit_out))
            for k in range(unit_in // sizes[0] if mask.value >> start // 8 & 1 else 0):
                result |= convert((source >> start + k * sizes[0]) % 2 ** sizes[0]) << end + k * sizes[1]
        lanes = [result >> 8 * dst.size * at & 256**dst.size - 1 for at in range(dst.count)]
        put(dst, lanes, mask if merge_mode == "MERGING" else None, merge_mode)

    def compare(self, dst, a, b, mask, mode):
        others = b.lanes if isinstance(b, RegTensor) else [scalar_bits(b, a.dtype)] * a.count
        holds, rows = getattr(operator, mode.lower()), zip(a.lanes, others, mask.active(a.word), strict=True)
        dst.set([on and holds(number(x, a.dtype), number(y, a.dtype)) for x, y, on in rows], a.word)

    compares = compare

    def select(self, dst, a, b, mask):
        if isinstance(dst, MaskReg):
            dst.value = a.value & mask.value | b.value & ~mask.value
        else:
            dst.set([x if on else y for x, y, on in zip(a.lanes, b.lanes, mask.active(dst.word), strict=True)])

    def move(self, dst, src, mask=None):
        if isinstance(dst, MaskReg):
            dst.value = src.value & (mask.value if mask else -1)
        else:
            put(dst, src.lanes, mask, "MERGING")

    def duplicate(self, dst, value, mask=None, mode="ZEROING", pos="LOWEST"):
        lane = value.lanes[-(pos == "HIGHEST")] if isinstance(value, RegTensor) else scalar_bits(value, dst.dtype)
        put(dst, [lane] * dst.count, mask, mode)

    def arange(self, dst, start, order):
        first, steps = scalar_bits(start, dst.dtype), range(dst.count)[:: -1 if order == "DECREASE_ORDER" else 1]
        if dst.dtype in formats.INTEGERS:
            dst.set([first + step for step in steps])
        else:
            dst.set([self.compute("add", dst.dtype, first, scalar_bits(step, dst.dtype)) for step in steps])

    def create_mask(self, dtype, pattern="ALL", registers=1):
        size = width(dtype) // registers
        lanes = 256 // size
        count = int(pattern[2:]) if pattern[:2] == "VL" else {"ALLF": 0, "H": lanes // 2, "Q": lanes // 4}.get(pattern)
        every = {"M3": 3, "M4": 4}.get(pattern, 1)
        return MaskReg([i % every == 0 and (count is None or i < count) for i in range(lanes)], size)

    def update_mask(self, dtype, count, registers=1):
        size = width(dtype) // registers
        return MaskReg([i < count for i in range(256 // size)], size)

    def move_mask(self, dtype):
        return MaskReg([self.sticky_mask >> i // width(dtype) & 1 for i in range(256)])

    def mask_gen_with_reg_tensor(self, dst, src, part):
        bits = bits_of(src.cells[0])[part * src.count :]
        dst.set([bits[i // src.size] for i in range(256)])

    def rearrange(self, arrange, dst0, dst1, a, b, dtype=None):
        if isinstance(dst0, MaskReg):
            size = width(dtype)
            groups = arrange(*([x.value >> at & 2**size - 1 for at in range(0, 256, size)] for x in (a, b)))
            dst0.set(groups[: 256 // size], size)
            dst1.set(groups[256 // size :], size)
        else:
            lanes = arrange(a.lanes, b.lanes)
            dst0.set(lanes[: a.count])
            dst1.set(lanes[a.count :])

    interleave = partialmethod(rearrange, zipped)
    de_interleave = partialmethod(rearrange, lambda a, b: (a + b)[::2] + (a + b)[1::2])

    def pack(self, dst, src, part):
        lanes = src.active(2) if isinstance(dst, MaskReg) else src.lanes
        is_half = isinstance(dst, MaskReg) or len(src.cells) == 1
        dst.set([0] * len(lanes) * (part == "HIGHEST" and is_half) + lanes)

    def unpack(self, dst, src, part):
        if isinstance(dst, MaskReg):
            dst.set(src.active()[128 * (part == "HIGHEST") :][:128], 2)
        else:
            first = src.count - dst.count if part == "HIGHEST" else 0
            dst.set([number(x, src.dtype) for x in src.lanes[first:]])

    def squeeze(self, dst, src, mask, mode="NO_STORE_REG"):
        kept = [x for x, on in zip(src.lanes, mask.active(src.word), strict=True) if on]
        dst.set(kept)
        if mode == "STORE_REG":
            self.squeezed = len(kept) * src.size

    def unsqueeze(self, dst, mask):
        dst.set(accumulate(mask.active(dst.word), initial=0))

    def histograms(self, dst, src, mask, bins, kind):
        values = [x for x, on in zip(src.lanes, mask.active(), strict=True) if on]
        counts = operator.eq if kind == "FREQUENCY" else operator.le
        counters = enumerate(dst.lanes, 128 * (bins == "BIN1"))
        dst.set([old + sum(counts(x, value) for x in values) for value, old in counters])

    def reduction(self, group_bytes, dst, src, mask, kind="SUM"):
        dtype, name = dst.dtype, "add" if kind == "SUM" else kind.lower()
        idle = scalar_bits({"SUM": 0, "MAX": -math.inf, "MIN": math.inf}[kind], dtype)
        rows = zip(src.lanes, mask.active(src.word), strict=True)
        lanes = [scalar_bits(number(x, src.dtype), dtype) if on else idle for x, on in rows]
        plain = Arithmetic(1 << 48)  # integer sums wrap, and Max and Min saturate only what they find
        compute = self.compute if kind == "SUM" and dtype not in formats.INTEGERS else plain
        size = (group_bytes or 2 * src.word) // src.word
        groups = [lanes[at : at + size] for at in range(0, src.count, size)]
        results = [tree(lambda a, b: compute(name, dtype, a, b), group) for group in groups]
        index = [lanes.index(results[0])] if kind != "SUM" and group_bytes == 256 else []
        dst.set(results if kind == "SUM" else [self.compute(name, dtype, x, x) for x in results] + index)

    reduce = partialmethod(reduction, 256)
    reduce_data_block = partialmethod(reduction, 32)
    pair_reduce_elem = partialmethod(reduction, 0)
