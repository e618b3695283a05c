"""Compare, Select, brcb and gather."""

import numpy as np
import pytest
from support.kernel import assert_same, device, device_of, every_model, in_ub, random_mask, samples
from support.reference.repeats import DTYPES, active_lanes, dtype_of, positions

import ascend_sim as sim
from ascend_sim import kernel

MODES = ["EQ", "NE", "LT", "LE", "GT", "GE"]
SELECTS = ["VSEL_CMPMASK_SPR", "VSEL_TENSOR_SCALAR_MODE", "VSEL_TENSOR_TENSOR_MODE"]


@every_model
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("call", ["compare", "compares"])
@pytest.mark.parametrize("strided", [False, True])
def test_compare_writes_a_bit_for_each_lane(model, call, mode, strided):
    rng = np.random.default_rng(5)

    def body(bits, a, b):
        params = (
            kernel.BinaryRepeatParams(1, 2, 0, 8, 1, 8) if call == "compare" else kernel.UnaryRepeatParams(1, 2, 8, 1)
        )
        extent = (a.size // 4, 3, params) if strided else (a.size // 4 * 3,)
        getattr(kernel, call)(bits, a, b if call == "compare" else b.get_value(0), mode, *extent)

    for dtype in (dtype for dtype in map(dtype_of, model.dtypes(f"{call}.{mode}")) if dtype.itemsize > strided):
        lanes = np.arange(256 // dtype.itemsize)
        a, b = (samples(rng, dtype, 4 * lanes.size - 1) for _ in range(2))
        b[:] = b if call == "compare" else b[0]
        x, y = (
            np.concatenate([positions(lanes, repeat, *(strides if strided else (1, 8)), dtype) for repeat in range(3)])
            for strides in ((2, 1), (0, 8))
        )
        expected = np.full(128, 0xA5, np.uint8)
        expected[: x.size // 8] = np.packbits(model.compare(mode, a[x], b[y]), bitorder="little")
        assert_same(in_ub(device_of(model), body, np.full(128, 0xA5, np.uint8), a, b), expected, dtype)


def test_an_older_compare_follows_its_repeat_in_counter_mode():
    def body(bits, a):
        kernel.set_mask_count()
        kernel.set_vector_mask(8)
        kernel.compares(bits, a, 0, "GT", None, 2)
        kernel.set_mask_norm()
        kernel.reset_mask()

    assert list(in_ub(device(), body, np.zeros(32, np.uint8), np.ones(128, np.float32))) == [255] * 16 + [0] * 16


def test_only_a_950_compares_part_of_a_repeat():
    def body(bits, a):
        kernel.compares(bits, a, 0, "GT", 72)

    arrays = np.zeros(32, np.uint8), np.ones(128, np.float32)
    assert list(in_ub(device("Ascend950PR_9589"), body, *arrays)[:10]) == [255] * 9 + [0]
    with pytest.raises(sim.KernelError, match="whole repeats"):
        in_ub(device(), body, *arrays)


@every_model
@pytest.mark.parametrize("mode", SELECTS)
def test_select(model, mode):
    rng = np.random.default_rng(6)

    def run(*extent):
        def body(dst, bits, x, y):
            kernel.select(dst, bits, x, b[0] if "SCALAR" in mode else y, mode, *extent)

        return in_ub(device_of(model), body, old, packed, a, b)

    for dtype in map(dtype_of, model.dtypes(f"select.{mode}")):
        lanes = 256 // dtype.itemsize
        old, a, b = (samples(rng, dtype, 4 * lanes) for _ in range(3))
        b[:] = b[0] if "SCALAR" in mode else b
        packed = rng.integers(0, 256, 256, np.uint8)
        bits = np.resize(np.unpackbits(packed, bitorder="little")[: lanes if "SPR" in mode else None], old.size)
        for count in (0, 1, lanes, 3 * lanes + 9):
            assert_same(run(count), np.concatenate([np.where(bits, a, b)[:count], old[count:]]), count)
        for _ in range(4 if dtype.itemsize > 1 else 0):
            mask, expected = random_mask(rng, dtype), old.copy()
            on = active_lanes(mask, dtype)
            for repeat in range(3):
                to, x, y = (positions(on, repeat, *strides, dtype) for strides in ((1, 9), (2, 0), (0, 1)))
                expected[to] = np.where(bits[repeat * lanes + on], a[x], b[y])
            assert_same(run(mask, 3, kernel.BinaryRepeatParams(1, 2, 0, 9, 0, 1)), expected, mask)


@every_model
@pytest.mark.parametrize(("block_stride", "repeat_stride"), [(1, 8), (2, 17), (3, 1)])
def test_brcb_fills_a_block_with_each_element(model, block_stride, repeat_stride):
    rng = np.random.default_rng(7)

    def body(dst, src):
        kernel.set_vector_mask(1)  # which brcb ignores
        kernel.brcb(dst, src, 3, kernel.BrcbRepeatParams(block_stride, repeat_stride))

    for dtype in map(dtype_of, model.dtypes("brcb")):
        old, source = samples(rng, dtype, 2048 // dtype.itemsize), samples(rng, dtype, 24)
        expected = old.copy().reshape(-1, 32 // dtype.itemsize)
        for index in range(24):
            expected[index // 8 * repeat_stride + index % 8 * block_stride] = source[index]
        assert_same(in_ub(device_of(model), body, old, source), expected.reshape(-1))


@every_model
@pytest.mark.parametrize("count", [0, 1, 63, 64, 65, 128, 200])
def test_gather_takes_byte_offsets(model, count):
    rng = np.random.default_rng(8)
    for dtype in map(dtype_of, model.dtypes("gather")):
        old, source, indices = samples(rng, dtype, 200), samples(rng, dtype, 300), rng.integers(0, 280, 200)
        offsets = (indices * dtype.itemsize).astype(np.uint32)
        got = in_ub(device_of(model), lambda *tensors: kernel.gather(*tensors, 32, count), old, source, offsets)
        assert_same(got, np.concatenate([source[32 // dtype.itemsize + indices[:count]], old[count:]]))


@pytest.mark.parametrize("check", [True, False])
def test_gather_checks_its_offsets(check):
    arrays = np.zeros(8, np.float32), np.zeros(8, np.float32), np.full(8, 32, np.uint32)
    with pytest.raises(sim.KernelError) as caught:
        in_ub(device(), lambda *tensors: kernel.gather(*tensors, 0, 8), *arrays, check=check)
    assert caught.value.kind == "out-of-bounds"


CALLS = {
    **{f"compare.{m}": lambda x, bits, m=m: kernel.compare(bits, x, x, m, 256) for m in ("EQ", "LT")},
    **{f"compares.{m}": lambda x, bits, m=m: kernel.compares(bits, x, 1, m, 256) for m in ("EQ", "LT")},
    **{f"select.{m}": lambda x, bits, m=m: kernel.select(x, bits, x, 1 if "SCALAR" in m else x, m, 8) for m in SELECTS},
    "brcb": lambda x, _: kernel.brcb(x, x, 1),
    "gather": lambda x, bits: kernel.gather(x, x, bits.view(np.uint32), 0, 8),
    **{f"reduce_{k}": lambda x, _, k=k: getattr(kernel, f"reduce_{k}")(x, x, x, 8) for k in ("sum", "max", "min")},
    **{
        name: lambda x, _, name=name: getattr(kernel, name)(x, x, 8)
        for name in ("whole_reduce_sum", "whole_reduce_max", "block_reduce_sum", "block_reduce_min", "pair_reduce_sum")
    },
}


@every_model
@pytest.mark.parametrize("call", CALLS)
def test_other_dtypes_are_refused_with_those_that_the_chip_has(model, call):
    for name in set(DTYPES) - set(model.dtypes(call)):
        with pytest.raises(sim.KernelError) as caught:
            in_ub(device_of(model), CALLS[call], np.zeros(256, dtype_of(name)), np.zeros(32, np.uint8))
        assert caught.value.kind == "unsupported"
        assert all(legal in str(caught.value) for legal in model.dtypes(call))
