"""Tests the operator of this folder, with no card: `pytest examples/gated_silu`."""

from pathlib import Path

import numpy as np
import pytest

from ascend_sim import Device, SimError, ascendc

gated_silu = ascendc.load_operator(Path(__file__).parent)


@pytest.fixture
def dev():
    with Device("Ascend910B4") as device:
        yield device


def inputs(shape, dtype):
    return np.random.default_rng(0).standard_normal((2, *shape)).astype(dtype)


@pytest.mark.parametrize("shape", [(1,), (3, 7), (50, 4097), (0, 8)])
@pytest.mark.parametrize(("dtype", "scale", "tolerance"), [(np.float32, 0.5, 1e-5), (np.float16, 1.0, 4e-3)])
def test_it_matches_numpy(dev, shape, dtype, scale, tolerance):
    x, gate = inputs(shape, dtype)
    y = gated_silu(dev.tensor(x), dev.tensor(gate), scale=scale)
    x, gate = x.astype(np.float64), gate.astype(np.float64)
    assert (y.shape, y.dtype) == (shape, dtype)
    np.testing.assert_allclose(y.numpy(), scale * x * gate / (1 + np.exp(-gate)), rtol=tolerance, atol=1e-7)


def test_the_tiling_refuses_unequal_shapes(dev):
    with pytest.raises(SimError, match="x and gate must have one shape"):
        gated_silu(dev.tensor(np.ones(4, np.float32)), dev.tensor(np.ones(5, np.float32)))


def test_the_tiling_is_faster_than_small_tiles(dev):
    call = gated_silu.prepare(*map(dev.tensor, inputs((1 << 17,), np.float32)), scale=0.5)
    assert (call.tiling_key, call.block_dim) == (2, 32)
    call.launch()
    chosen = call.task.cycles
    call.tiling["tile"] = 128
    call.launch()
    assert chosen < call.task.cycles
