"""The conversions that host routines share."""

import ml_dtypes
import numpy as np
import pytest
from support.ops import bits_of, device

from ascend_sim import dtypes
from ascend_sim.isa import _lane_loops
from ascend_sim.ops.common import host_routines

HALVES = [np.float16, ml_dtypes.bfloat16]


def hard_floats():
    """Every upper half, with the lower halves that decide a rounding to float16, bfloat16 or HF32."""
    lower = np.uint32([0, 1, 0x7FF, 0x800, 0xFFF, 0x1000, 0x1001, 0x1800, 0x3000, 0x7FFF, 0x8000, 0x8001, 0xF000])
    return (np.arange(1 << 16, dtype=np.uint32)[:, None] << 16 | lower).reshape(-1).view(np.float32)


def assert_same_bits(actual, expected):
    is_nan = np.isnan(expected.astype(np.float32))
    assert actual.dtype == expected.dtype and np.array_equal(np.isnan(actual.astype(np.float32)), is_nan)
    assert np.array_equal(bits_of(actual[~is_nan]), bits_of(expected[~is_nan]))


@pytest.fixture(params=_lane_loops.LEVELS)
def level(request, monkeypatch):
    monkeypatch.setattr(_lane_loops, "LEVEL", request.param)
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize("dtype", HALVES)
def test_every_half_widens_exactly(level, dtype):
    values = np.arange(1 << 16, dtype=np.uint16).view(dtype)
    assert_same_bits(host_routines.read_float32(device("950").tensor(values)), values.astype(np.float32))


@pytest.mark.parametrize("dtype", [*HALVES, np.float32])
@pytest.mark.parametrize("family", ["950", "310B"])
def test_store_rounds_to_nearest_even_and_overflows_as_the_device_does(level, family, dtype):
    values, largest = hard_floats(), float(ml_dtypes.finfo(dtype).max)
    out = device(family).empty(values.shape, dtype)
    host_routines.store(out, values)
    settled = np.where(np.isnan(values), 0, values.clip(-largest, largest)) if family == "310B" else values
    assert_same_bits(out.numpy(), settled.astype(dtype))


def test_a_weight_is_clipped_but_keeps_its_nan(level):
    values = hard_floats()
    assert_same_bits(host_routines.clipped(values, dtypes.FLOAT16), values.clip(-65504, 65504).astype(np.float16))


@pytest.mark.parametrize("length", [0, 1, 3, 8, 15, 17, 1100])
def test_any_view_converts_and_nothing_beside_it_is_written(level, length):
    values = np.random.default_rng(length).normal(size=(3, 4, length)).astype(np.float32)
    for index in (np.s_[...], np.s_[:, 1:3], np.s_[::-1, :, ::2], np.s_[..., 1:], np.s_[..., :1]):
        actual, expected = np.zeros((2, *values.shape), np.float16)
        host_routines.round_into(actual[index], values[index], saturating=False)
        expected[index] = values[index]
        assert_same_bits(actual, expected)
        assert_same_bits(host_routines.as_float32(actual[index].T), expected[index].T.astype(np.float32))
    assert host_routines.as_float32(np.array(1.5, np.float16)) == 1.5
