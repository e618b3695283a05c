"""Worked examples and published vectors, with the expected values written out."""

from functools import partial

import numpy as np
import pytest
from support.micro import DEVICE, evaluate, loaded, padded, run

from ascend_sim import KernelWarning, kernel, micro

INF, NAN = np.inf, np.nan
BYTES = (np.arange(1024) % 251).astype(np.uint8)


@pytest.mark.parametrize(
    ("dtype", "pattern", "first", "b8", "b16", "b32"),
    [
        (np.int8, "ALL", "ffff", range(256), range(128), range(64)),
        (np.float16, "ALL", "5555", range(0, 256, 2), range(128), range(64)),
        (np.float32, "ALL", "1111", range(0, 256, 4), range(0, 128, 2), range(64)),
        (np.float16, "VL3", "1500", [0, 2, 4], [0, 1, 2], [0, 1]),
        (np.float32, "VL3", "110100", [0, 4, 8], [0, 2, 4], [0, 1, 2]),
    ],
)
def test_a_mask_has_a_bit_for_each_byte(dtype, pattern, first, b8, b16, b32):
    def body(bits, *outs):
        mask = micro.create_mask(dtype, pattern)
        micro.store_align(bits, mask)
        for out in outs:
            ones = micro.RegTensor(out.dtype)
            micro.duplicate(ones, 1)
            micro.store_align(out, ones, mask)

    bits, *outs = run(body, np.zeros(32, np.uint8), *(padded(t, []) for t in (np.uint8, np.uint16, np.uint32)))
    assert bits.tobytes().hex().startswith(first)
    assert [np.flatnonzero(out).tolist() for out in outs] == [list(b8), list(b16), list(b32)]


def test_update_mask_walks_down_a_count():
    counts = []
    run(lambda: counts.extend(micro.update_mask(np.float32, 150 - 64 * trip).numpy().sum() for trip in range(4)))
    assert counts == [64, 64, 22, 0]


@pytest.mark.parametrize(
    ("dist", "first"),
    [
        ("NORM", [0, 1, 2, 3, 4]), ("BRC_B8", [0] * 256), ("BRC_B16", [0, 1] * 128), ("BRC_B32", [0, 1, 2, 3] * 64),
        ("US_B8", [0, 0, 1, 1]), ("US_B16", [0, 1, 0, 1, 2, 3]), ("DS_B8", [0, 2, 4]), ("DS_B16", [0, 1, 4, 5]),
        ("UNPACK_B8", [0, 0, 1, 0, 2]), ("UNPACK_B16", [0, 1, 0, 0, 2, 3]), ("UNPACK_B32", [0, 1, 2, 3, 0, 0, 0, 0, 4]),
        ("UNPACK4_B8", [0, 0, 0, 0, 1, 0, 0, 0, 2]), ("BLK", [*range(32)] * 8), ("E2B_B16", [0, 1] * 16 + [2, 3]),
        ("E2B_B32", [0, 1, 2, 3] * 8 + [4]),
    ],
)  # fmt: skip
def test_load_distributions(dist, first):
    def body(out, src):
        micro.store_align(out, loaded(src, dist=dist), micro.create_mask(np.uint8))

    assert run(body, BYTES, BYTES)[0][: len(first)].tolist() == first


def test_a_packing_store_leaves_its_gaps():
    def body(out, src):
        micro.store_align(out, loaded(src), micro.create_mask(np.uint64, "VL2"), dist="PACK_B32")

    out, _ = run(body, np.full(64, 7, np.uint16), padded(np.uint32, [0x11112222, 0x33334444, 0x55556666]))
    assert out[:4].tolist() == [0x2222, 7, 0x6666, 7]


def test_steps_go_where_cpp_has_them():
    def body(out, src):
        source, target, lanes = micro.Pointer(src), micro.Pointer(out), micro.RegTensor(np.int32)
        for _ in range(2):
            micro.load_align(lanes, source, np.int8(64))
            micro.store_align(target, lanes, 8, micro.create_mask(np.int32, "VL8"))

    out, _ = run(body, np.zeros(16, np.int32), np.arange(128, dtype=np.int32))
    assert out.tolist() == [*range(8), *range(64, 72)]


def test_an_address_register_sums_its_terms():
    def body(out, src):
        lanes = micro.RegTensor(np.int32)
        micro.load_align(lanes, src, micro.create_addr_reg(np.int32, 2, 64, 3, 8))
        micro.store_align(out, lanes, micro.create_mask(np.int32))

    assert run(body, np.zeros(64, np.int32), np.arange(256, dtype=np.int32))[0].tolist() == [*range(152, 216)]


def test_a_strided_load_fetches_whole_blocks_and_an_idle_one_cannot_fault():
    def body(out, src):
        lanes = micro.RegTensor(np.int32)
        micro.load_align(lanes, src, micro.update_mask(np.int32, 9), block_stride=3)
        micro.store_align(out, lanes, micro.create_mask(np.int32))

    out, _ = run(body, np.ones(64, np.int32), np.arange(32, dtype=np.int32))
    assert out.tolist() == [*range(8), *range(24, 32), *[0] * 48]


@pytest.mark.parametrize(("posts", "end"), [(True, 304), (False, 288)])
def test_an_unaligned_stream_keeps_its_tail_until_post(posts, end):
    def body(out, src):
        lanes, head, tail = micro.RegTensor(np.uint8), micro.UnalignRegForLoad(), micro.UnalignRegForStore()
        target = micro.Pointer(out[48:])
        micro.load_unalign_pre(head, src[48:])
        micro.load_unalign(lanes, head, src[48:])
        micro.store_unalign(target, lanes, tail, 256)
        if posts:
            micro.store_unalign_post(target, tail, 0)

    out, _ = run(body, np.zeros(320, np.uint8), BYTES, check=posts)
    assert out.tolist() == [0] * 48 + BYTES[48:end].tolist() + [0] * (320 - end)


def test_compaction_counts_its_bytes_in_ar():
    @micro.vector_function
    def keep_positive(out, src):
        kept, positive, tail = micro.RegTensor(np.int32), micro.MaskReg(), micro.UnalignRegForStore()
        micro.clear_spr("AR")
        for at in (0, 64):
            lanes = loaded(src[at:])
            micro.compares(positive, lanes, 0, micro.create_mask(np.int32), "GT")
            micro.squeeze(kept, lanes, positive, "STORE_REG")
            micro.store_unalign(out, kept, tail)
        micro.store_unalign_post(out, tail)

    def then_read_ar(out, src):
        keep_positive(out, src)
        counted.append(kernel.get_spr())

    then_read_ar.__wrapped__, counted = keep_positive, []
    values = np.random.default_rng(0).integers(-9, 9, 128, np.int32)
    kept = values[values > 0].tolist()
    assert run(then_read_ar, np.zeros(128, np.int32), values)[0].tolist() == kept + [0] * (128 - len(kept))
    assert counted == [4 * len(kept)]


def test_gathered_bytes_are_zero_extended():
    def body(out, src, index):
        lanes = micro.RegTensor(np.int16)
        micro.gather(lanes, src, loaded(index), micro.create_mask(np.int16, "VL2"))
        micro.store_align(out, lanes, micro.create_mask(np.int16))

    out, *_ = run(body, np.ones(128, np.int16), padded(np.int8, [5, -40]), padded(np.uint16, [1, 0, 60000]))
    assert out[:3].tolist() == [216, 5, 0]


def test_the_highest_lane_wins_a_scatter_with_a_warning():
    def body(out, src, index):
        micro.scatter(out, loaded(src), loaded(index), micro.create_mask(np.int32, "VL3"))

    with pytest.warns(KernelWarning, match="scatter"):
        out, *_ = run(body, np.zeros(8, np.int32), padded(np.int32, [5, 6, 7]), padded(np.uint32, [2, 0, 2]))
    assert out[:3].tolist() == [6, 0, 7]


def with_scalar(call, scalar, **options):
    return lambda *operands: call(*operands[:-1], scalar, operands[-1], **options)


def bits(*patterns):
    return np.array(patterns, np.uint32).view(np.float32)


KEEP = {"algo": "PRECISION_0ULP_FTZ_FALSE"}
LANES = {  # call, dtype, operands, the first lanes of the result, options
    "zeroing": (with_scalar(micro.duplicate, 5), np.int32, [], [5, 5, 0, 0], {"active": [0, 1]}),
    "merging": (with_scalar(micro.duplicate, 5, mode="MERGING"), np.int32, [], [5, 5, 9, 9], {"active": [0, 1]}),
    "arange down": (lambda d, m: micro.arange(d, 10, "DECREASE_ORDER"), np.int16, [], range(137, 9, -1), {}),
    "arange wraps": (lambda d, m: micro.arange(d, 126), np.int8, [], [126, 127, -128], {}),
    "arange rounds": (
        lambda d, m: micro.arange(d, -65504), np.float16, [],
        np.repeat([-65504, -65472, -65440, -65408, -65376], [16, 33, 31, 33, 15]), {},
    ),
    "abs wraps": (micro.abs, np.int8, [[-128, -3]], [-128, 3], {}),
    "max": (micro.max, np.float32, [[-0.0, 1], [0.0, NAN]], bits(0, 0x7FFFFFFF), {}),
    "min": (micro.min, np.float32, [[0.0], [-0.0]], [-0.0], {}),
    "relu": (micro.relu, np.float32, [[-0.0, -2, 3]], [0.0, 0.0, 3], {}),
    "div by 0": (micro.div, np.int64, [[7, -7], [0, 2]], [-1, -3], {}),
    "shift left": (with_scalar(micro.shift_lefts, 1), np.int16, [[0xAAAA - 0x10000]], [0x5554], {}),
    "shift out": (with_scalar(micro.shift_rights, 16), np.int16, [[-5, 5]], [-1, 0], {}),
    "flushed divisor": (micro.div, np.float32, [bits(0x3F800000, 0x14440B), bits(0x8036A794, 0x53E3CF)],
                        bits(0xFF800000, 0x7FFFFFFF), {}),
    "kept divisor": (partial(micro.div, **KEEP), np.float32, [bits(0x3F800000, 0x14440B), bits(0x8036A794, 0x53E3CF)],
                     bits(0xFF15E301, 0x3E775FBC), {}),
    "sqrt": (partial(micro.sqrt, **KEEP), np.float32, [bits(0x776672)], bits(0x1FF7402B), {}),
    "exp": (micro.exp, np.float32, [[-INF, 0, -100]], [0, 1, 0], {}),
    "ln": (micro.ln, np.float32, [[0.0, -0.0, 1]], [-INF, -INF, 0], {}),
    "half overflows": (micro.add, np.float16, [[60000], [60000]], [INF], {}),
    "half saturates": (micro.add, np.float16, [[60000, NAN], [60000, 1]], [65504, 0], {"ctrl": {48: 0}}),
    "integers saturate": (micro.add, np.int8, [[100, -100], [100, -100]], [127, -128], {"ctrl": {53: 1}}),
    "tree sum": (micro.reduce, np.float16, [[2048, 1, 1, 1]], [2050, 0], {}),
    "wide sum": (micro.reduce, np.int16, [[30000, 30000]], [60000, 0], {"result": np.int32}),
    "first maximum": (partial(micro.reduce, kind="MAX"), np.float32, [[3, 7, 7, 1]], bits(0x40E00000, 1, 0), {}),
    "empty maximum": (partial(micro.reduce, kind="MAX"), np.float32, [[3]], [-INF, 0], {"active": []}),
    "first NaN": (partial(micro.reduce, kind="MIN"), np.float32, [[3, 1, NAN, NAN]], bits(0x7FFFFFFF, 2), {}),
    "block sums": (micro.reduce_data_block, np.int32, [[1] * 64], [8] * 8 + [0], {}),
    "pair sums": (micro.pair_reduce_elem, np.float32, [[1, 2, 3, 4]], [3, 3], {"active": [0, 1, 2]}),
    "squeeze": (micro.squeeze, np.int32, [[5, 6, 7, 8]], [6, 8, 0, 0], {"active": [1, 3]}),
    "unsqueeze": (micro.unsqueeze, np.int32, [], [0, 1, 1, 2, 3, 3], {"active": [0, 2, 3]}),
    "histogram": (micro.histograms, np.uint8, [[1, 1, 2]], [9, 11, 10], {"active": [0, 1, 2], "result": np.uint16}),
}  # fmt: skip


@pytest.mark.parametrize(("call", "dtype", "operands", "first", "options"), LANES.values(), ids=LANES)
def test_lanes(call, dtype, operands, first, options):
    found = evaluate(call, dtype, *operands, **options)
    assert found[: len(first)].tobytes() == np.array(first, found.dtype).tobytes()


def test_a_carry_from_the_five_operand_sub_means_no_borrow():
    def borrows(dst, a, b, mask):
        carry = micro.MaskReg()
        micro.sub(carry, dst, a, b, mask)
        micro.duplicate(dst, 1, carry)

    assert evaluate(borrows, np.uint32, [5, 3, 4], [3, 5, 4])[:3].tolist() == [1, 0, 1]


def test_registers_and_masks_print_their_lanes(capsys):
    def body():
        lanes = micro.RegTensor(np.int32)
        micro.duplicate(lanes, 5, micro.create_mask(np.int32, "VL2"), "MERGING")
        print(lanes, micro.create_mask(np.float32, "VL3"), sep="\n")

    DEVICE.launch(micro.vector_function(body), 1)
    register, mask = capsys.readouterr().out.splitlines()
    assert register == "RegTensor<int32>[5 5" + " ?" * 62 + "]"
    assert mask == "MaskReg<b32>[11100000" + " 00000000" * 7 + "] 3 of 64 lanes active"


def test_underscores_in_a_guessed_name_do_not_count():
    assert (micro.un_pack, micro.deinterleave) == (micro.unpack, micro.de_interleave)
    with pytest.raises(AttributeError, match=r"nearest are reduce\b"):
        _ = micro.reduce_sum
