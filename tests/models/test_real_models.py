"""Real models against onnxruntime in float32. They need the network, so they run with `make test-models`."""

import functools

import numpy as np
import onnxruntime
import pytest
from models import zoo
from support.graph import A2, A5, P3

import ascend_sim as sim

BATCH = 2
MIN_COSINE = {"origin": 0.99999, "fp16": 0.999}
MIN_QUANTIZED_COSINE = 0.97


@functools.cache
def feeds_and_expected(name):
    model = zoo.MODELS[name]
    feeds = model.feeds(BATCH)
    (expected,) = onnxruntime.InferenceSession(model.path()).run(None, feeds)
    return feeds, expected


def cosines(actual, expected):
    """One for each item of the batch, so that a good one cannot hide a bad one."""
    a, b = (values.reshape(BATCH, -1).astype(np.float64) for values in (actual, expected))
    return (a * b).sum(1) / (np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1))


@pytest.mark.parametrize("mode", MIN_COSINE)
@pytest.mark.parametrize("soc", [P3, A2, A5])
@pytest.mark.parametrize("name", zoo.MODELS)
def test_a_model_matches_onnxruntime(name, soc, mode):
    feeds, expected = feeds_and_expected(name)
    session = sim.InferenceSession(zoo.MODELS[name].path(), soc, precision_mode=mode)
    (actual,) = session.run(None, feeds)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    is_quantized = name.endswith("quantized")
    assert cosines(actual, expected).min() >= (MIN_QUANTIZED_COSINE if is_quantized else MIN_COSINE[mode])
    if mode == "fp16" and not is_quantized:
        tasks = session.last_profile.tasks
        assert [(task.name, task.reason) for task in tasks if task.fidelity == "reference"] == []


def test_the_sentences_are_padded_by_different_amounts():
    """Padding is what brings in the mask's -3.4e38, which float16 cannot hold."""
    long, short = zoo.sentences(BATCH)["attention_mask"].sum(1)
    assert 2 < short < long < 128
