"""A Resize with constant parameters runs natively, and has the bits of the reference that runs any other."""

import numpy as np
import pytest
from support.graph import A5, P3, model, node
from support.ops import bits_of

import ascend_sim as sim
from ascend_sim.graph.reference import Evaluator


def refuse(*_):
    raise AssertionError("the reference ran")


@pytest.mark.parametrize(
    ("soc", "precision_mode", "opset", "scales", "attributes"),
    [
        (P3, "fp16", 19, [1, 1, 2, 3], {"mode": "nearest"}),
        (P3, "fp16", 19, [1, 1, 2.5, 0.5], {"mode": "linear", "coordinate_transformation_mode": "align_corners"}),
        (A5, "origin", 19, [1, 2, 1, 1.5], {"mode": "cubic", "exclude_outside": 1}),
        (A5, "fp16", 19, [1, 1, 0.25, 0.375], {"mode": "linear", "antialias": 1}),
        (A5, "origin", 10, [1, 1, 2, 2], {"mode": "linear"}),
    ],
)
def test_constant_scales_give_the_bits_of_fed_ones(soc, precision_mode, opset, scales, attributes, monkeypatch):
    x, scales = np.random.default_rng(0).normal(size=(2, 9, 40, 56)).astype("f"), {"s": np.float32(scales)}
    x[0, 0, :8], x[1, 2, 3, 4], x[1, 5, 6, 7] = -0.0, np.nan, -np.inf
    nodes = [node("Resize", "x,s" if opset == 10 else "x,,s", "y", **attributes)]

    def resized(feeds, constants):
        proto = model(nodes, feeds, "y", constants, opset)
        return sim.InferenceSession(proto, soc, precision_mode=precision_mode, threads=2).run(None, feeds)[0]

    expected = resized({"x": x, **scales}, {})
    monkeypatch.setattr(Evaluator, "__call__", refuse)
    np.testing.assert_array_equal(bits_of(resized({"x": x}, scales)), bits_of(expected), strict=True)
