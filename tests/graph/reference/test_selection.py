"""TopK and MaxUnpool, against Python's sort and against places worked out by hand."""

import math

import numpy as np
import pytest
from support.graph import node, run


@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize("k", [1, 9, 30])
def test_top_k_keeps_ties_in_order_and_takes_nan_as_largest(k, largest):
    choices = np.array([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-42, -1e-42, 1, -1, -2.5], np.float32)
    x = np.random.default_rng(k).choice(choices, (40, 3))
    top_k = node("TopK", "x,k", "y,at", axis=0, largest=largest)
    (_, places), _ = run([top_k], {"x": x}, "y,at", {"k": [k]})
    for column, found in zip(x.T.tolist(), places.T.tolist(), strict=True):
        ranks = [(1, 0) if math.isnan(value) else (0, value) for value in column]
        assert found == sorted(range(40), key=ranks.__getitem__, reverse=bool(largest))[:k]


def test_max_unpool_counts_its_indices_in_the_given_output_shape():
    """So do onnxruntime and the vendor's parser. ONNX's test data once counted them in the inferred shape."""
    feeds = {"x": np.float32([[[[5, 6], [7, 8]]]]), "at": np.int64([[[[5, 7], [13, 15]]]])}
    unpool = node("MaxUnpool", "x,at,shape", "y", kernel_shape=[2, 2], strides=[2, 2])
    (y,), _ = run([unpool], feeds, "y", {"shape": [1, 1, 5, 5]})
    assert y[0, 0].tolist() == [[0] * 5, [5, 0, 6, 0, 0], [0, 0, 0, 7, 0], [8, 0, 0, 0, 0], [0] * 5]
