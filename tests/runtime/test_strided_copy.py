"""The host's copies between views, against NumPy's."""

import numpy as np
import pytest
from support.ops import device

from ascend_sim.ops.layout import views


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.int32, np.int64, np.complex128])
def test_random_views(dtype):
    random, dev = np.random.default_rng(0), device("910B", threads=2)
    for _ in range(25):
        shape = random.permutation([random.choice([1, 3, 70, 300]), random.choice([2, 130]), 1, 5])
        x = random.integers(200, size=shape).astype(dtype)
        index, order = tuple(slice(None, None, random.choice([1, 1, 2, -1])) for _ in shape), random.permutation(4)
        expected = x[index].transpose(order)
        padded = np.zeros((*expected.shape[:-1], expected.shape[-1] + random.integers(2)), dtype)
        inside = np.s_[..., : expected.shape[-1]]
        y = dev.tensor(padded)
        views.copier([(dev.tensor(x)[index].transpose(order), y[inside])])()
        padded[inside] = expected
        np.testing.assert_array_equal(y.numpy(), padded)


def test_a_source_that_overlaps_its_target_is_read_first():
    x = device("910B").tensor(np.arange(50_000, dtype=np.int32))
    views.copier([(x[::-1], x)])()
    np.testing.assert_array_equal(x.numpy(), np.arange(50_000)[::-1])
