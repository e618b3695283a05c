"""Broadcasts, sequences, pads, transposes and filters, each in the least scratch space that its helper gives."""

import numpy as np
import pytest
from ml_dtypes import bfloat16
from support.routines import A2, P310, REGISTERS, assert_holds, blank, numbers, padded, run

import ascend_sim as sim
from ascend_sim import library

MATRICES = [((1, 1), (3, 50)), ((3, 50), (3, 50)), ((1, 96), (5, 96)), ((37, 1), (37, 64)), ((37, 1), (37, 13))]
WIDE = [
    ((2, 1), (2, 2100)),
    ((1, 13), (40, 13)),
    ((1, 70), (3, 70)),
    ((3, 1, 5, 1), (3, 4, 5, 3)),
    ((1, 3, 1), (9, 3, 40)),
]


@pytest.mark.parametrize(
    ("soc", "dtype", "shapes"),
    [(A2, "f4", MATRICES + WIDE[:1]), (A2, "f2", MATRICES), (A2, "i1", MATRICES), (P310, "f4", MATRICES)]
    + [(REGISTERS, dtype, MATRICES + WIDE) for dtype in ("u1", "f2", "f4", "i8")],
)
def test_broadcast(soc, dtype, shapes):
    for small, large in shapes:
        x = numbers(small, dtype)
        least = library.get_broad_cast_max_min_tmp_size(soc, small, large, x.itemsize).min_value

        def body(y, x, tmp):
            library.broadcast(y, x, large, small, tmp)  # noqa: B023

        assert_holds(run(soc, body, blank(np.prod(large), dtype), x, scratch=least), np.broadcast_to(x, large))


def test_a_column_of_whole_blocks_is_broadcast_with_no_scratch_space():
    x = numbers((16, 1), "f4")
    y = run(P310, lambda y, x, tmp: library.broadcast(y, x, (16, 24), (16, 1), tmp), blank(384, "f4"), x, scratch=0)
    assert_holds(y, np.broadcast_to(x, (16, 24)))


@pytest.mark.parametrize("soc", [A2, REGISTERS])
@pytest.mark.filterwarnings("ignore:library-in-place")  # the vendor forbids it, but its own operators do it
def test_a_row_is_broadcast_in_place(soc):
    x = numbers((5, 136), "f4")
    assert_holds(run(soc, lambda x: library.broadcast(x, x, (5, 136), (1, 136)), x), np.tile(x[0], 5))


@pytest.mark.parametrize(
    ("call", "kind", "text"),
    [
        (lambda y, x, tmp: library.broadcast(y, x, (4, 5), (1, 5)), "misaligned", "a repeated row"),
        (lambda y, x, tmp: library.broadcast(y, x, (4, 5), (2, 5)), "invalid-call", "does not broadcast"),
        (lambda y, x, tmp: library.broadcast(y, x, (4, 5), (4, 1), tmp), "ub-overflow", "scratch space"),
        (lambda y, x, tmp: library.broadcast(y, x, (9, 8), (1, 8)), "out-of-bounds", "broadcast"),
        (lambda y, x, tmp: library.broadcast(y, x, (2**31, 8), (1, 8)), "out-of-bounds", "more than UB holds"),
        (lambda y, x, tmp: library.philox_random(y, (0, 0), (0, 0, 0, 0), 4), "unsupported", "950"),
        (lambda y, x, tmp: library.transpose(y, x, "ND2ND_210", (2, 2, 2)), "unsupported", "950"),
        (lambda y, x, tmp: library.pad(y, x, (2, 5), 2, 2, 0), "out-of-range", "do not fit"),
    ],
)
def test_mistakes(call, kind, text):
    with pytest.raises(sim.KernelError, match=text) as caught:
        run(A2, call, blank(64, "f4"), blank(64, "f4"), scratch=64)
    assert (caught.value.kind, caught.value.lines[-1][0]) == (kind, __file__)


@pytest.mark.parametrize(
    ("soc", "dtype"), [(P310, "i2"), (A2, "f2"), (A2, "i4"), (A2, "f4"), (REGISTERS, "f2"), (REGISTERS, "i8")]
)
@pytest.mark.parametrize("count", [3, 21, 300])
def test_arange(soc, dtype, count):
    unit = 32 // np.dtype(dtype).itemsize
    written = count if soc == REGISTERS or count < unit else count + -count % unit
    assert_holds(run(soc, lambda y: library.arange(y, -7, 3, count), blank(count, dtype)), np.arange(written) * 3 - 7)


def philox(key, counter, rounds):
    (k0, k1), (a, b, c, d) = key, (counter >> at & 0xFFFFFFFF for at in range(0, 128, 32))
    for _ in range(rounds):
        (high0, low0), (high1, low1) = divmod(a * 0xD2511F53, 2**32), divmod(c * 0xCD9E8D57, 2**32)
        a, b, c, d = high1 ^ b ^ k0, low1, high0 ^ d ^ k1, low0
        k0, k1 = (k0 + 0x9E3779B9) % 2**32, (k1 + 0xBB67AE85) % 2**32
    return a, b, c, d


def test_philox_gives_the_known_answer_of_random123():
    key, counter = (0xA4093822, 0x299F31D0), (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344)
    y = run(REGISTERS, lambda y: library.philox_random(y, key, counter, 4, rounds=10), blank(4, "u4"))
    assert_holds(y, [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1])


@pytest.mark.parametrize(("rows", "count", "stride"), [(1, 843, None), (50, 12, 20)])
def test_philox_carries_through_its_counter(rows, count, stride):
    def body(y):
        library.philox_random(y, (1, 2), (2**32 - 9, 2**32 - 1, 2**32 - 1, 5), count, rows=rows, stride=stride)

    stream = [philox((1, 2), (6 << 96) - 9 + group, 7) for group in range(250)]
    words = np.array(stream, "u4").reshape(rows, -1)[:, :count]
    assert_holds(run(REGISTERS, body, blank(words.size, "u4")), words)
    assert_holds(run(REGISTERS, body, blank(words.size, "f4")), (words % 2**23) / 2**23)


@pytest.mark.parametrize(("soc", "dtype"), [(P310, "f2"), (A2, "f4"), (REGISTERS, "i2")])
def test_pad_and_un_pad(soc, dtype):
    x = numbers((4, 301), dtype)
    wide = np.pad(x, [(0, 0), (1, 2)], constant_values=99)
    least = library.get_pad_max_min_tmp_size(soc, x.shape, x.itemsize).min_value
    y = run(
        soc, lambda y, x, tmp: library.pad(y, x, (4, 301), 1, 2, 99, tmp), blank(wide.size, dtype), x, scratch=least
    )
    assert_holds(y, wide)
    assert_holds(run(soc, lambda y, x: library.un_pad(y, x, (4, 304), 3), blank(x.size, dtype), wide), wide[:, :-3])
    y = run(soc, lambda y, x: library.pad(y, x, (4, 304), 0, 5, 7), blank(wide.size, dtype), wide)
    assert_holds(y, np.pad(wide[:, :-5], [(0, 0), (0, 5)], constant_values=7))


def nz(x):
    x = padded(x, 16, 0)
    return x.reshape(*x.shape[:-1], -1, 16).swapaxes(-2, -3)


@pytest.mark.parametrize(("soc", "dtype", "depth"), [(A2, "f2", 32), (A2, "f4", 20), (P310, "f2", 6)])
def test_transposes_from_fractals(soc, dtype, depth):
    heads = numbers((2, 3, 16, depth), dtype)
    joined = heads.swapaxes(1, 2).reshape(2, 16, -1)
    for kind, x, expected in [
        ("NZ2ND_0213", heads, padded(heads, 16, 0).swapaxes(1, 2)),
        ("NZ2NZ_0213", heads, nz(heads.swapaxes(1, 2))),
        ("NZ2NZ_012_WITH_N", joined, nz(heads)),
        ("NZ2ND_012_WITH_N", joined, padded(heads, 16, 0)),
        ("NZ2ND_012_WITHOUT_N", heads, padded(joined, 16, 0)),
        ("NZ2NZ_012_WITHOUT_N", heads, nz(joined)),
    ]:
        least = library.get_transpose_max_min_tmp_size(soc, heads.shape, x.itemsize, kind).min_value

        def body(y, x, tmp):
            library.transpose(y, x, f"TRANSPOSE_{kind}", heads.shape, tmp)  # noqa: B023

        assert_holds(run(soc, body, blank(expected.size, dtype), nz(x), scratch=least), expected)


@pytest.mark.parametrize(
    ("soc", "dtype", "kind", "shape", "order"),
    [
        (A2, "f2", "ND2ND_ONLY", (32, 16), (1, 0)),
        (A2, "f4", "ND2ND_ONLY", (32, 48), (1, 0)),
        (REGISTERS, "f4", "ND2ND_021", (70, 3), (1, 0)),
        (REGISTERS, "u1", "ND2ND_021", (3, 5, 7), (0, 2, 1)),
        (REGISTERS, "f2", "ND2ND_102", (3, 5, 77), (1, 0, 2)),
        (REGISTERS, "f2", "ND2ND_210", (3, 5, 17), (2, 1, 0)),
    ],
)
def test_plain_transposes(soc, dtype, kind, shape, order):
    x = numbers(shape, dtype)
    assert_holds(
        run(soc, lambda y, x: library.transpose(y, x, kind, shape), blank(x.size, dtype), x), x.transpose(order)
    )


@pytest.mark.parametrize("layout", ["NDC1HWC0", "FRACTAL_Z_3D"])
def test_trans_data(layout):
    shape, x = (2, 18, 2, 3, 6), numbers((2, 18, 2, 18), "f2")
    blocked = np.pad(x, [(0, 14 * (layout != "NDC1HWC0")), (0, 14), (0, 0), (0, 0)]).reshape(-1, 2, 16, 2, 18)
    blocked = blocked.transpose((0, 3, 1, 4, 2) if layout == "NDC1HWC0" else (3, 1, 4, 0, 2))
    y = run(A2, lambda y, x: library.trans_data(y, x, "NCDHW", layout, shape), blank(blocked.size, "f2"), padded(x))
    assert_holds(y, blocked)
    back = run(A2, lambda y, x: library.trans_data(y, x, layout, "NCDHW", shape), blank(padded(x).size, "f2"), blocked)
    assert_holds(back, padded(x, fill=0))


@pytest.mark.parametrize(("soc", "dtype"), [(P310, "f2"), (A2, "f4"), (REGISTERS, bfloat16), (REGISTERS, "f4")])
@pytest.mark.parametrize(("by_bits", "unit"), [(False, 1), (False, 64), (True, 1), (True, 32)])
def test_drop_out(soc, dtype, by_bits, unit):
    x, kept = numbers((3, 208), dtype), numbers((3, 208), "u1", 0, 2)
    mask = padded(np.packbits(kept, -1, "little") if by_bits else kept, unit)

    def body(y, x, mask, tmp):
        library.drop_out(y, x, mask, 0.25, (3, 208), tmp, mask_pitch=pitch)

    pitch, least = mask.shape[1], library.get_drop_out_max_min_tmp_size(soc, x.shape, x.itemsize).min_value
    assert_holds(run(soc, body, blank(x.size, dtype), x, mask, scratch=least), x.astype("f4") * kept * 4)


@pytest.mark.parametrize("soc", [A2, REGISTERS])
@pytest.mark.parametrize(("dtype", "mask_type"), [("f2", "?"), ("f4", "i1"), ("f4", "u2"), ("f2", "u4")])
def test_select_with_bytes_mask(soc, dtype, mask_type):
    x, mask = numbers((3, 144), dtype), (numbers((3, 160), "i8", 0, 2) * -128).astype(mask_type)
    for is_first in (True, False):

        def body(y, x, mask, tmp):
            sources = (x, 99) if is_first else (99, x)  # noqa: B023
            library.select_with_bytes_mask(y, *sources, mask, (3, 144), tmp, mask_pitch=160)

        y = run(soc, body, blank(x.size, dtype), x, mask, scratch=1024)
        assert_holds(y, np.where((mask[:, :144] == 0) == is_first, x, 99))
