"""A model that waits for data keeps the tasks before its first wait. Each run must equal that of a new session."""

import warnings

import numpy as np
import pytest
from support.graph import A2, P3, assert_same, model, node

import ascend_sim as sim
from ascend_sim.graph.execute.lowering import Lowering

HEAD = [node("Conv", "x,w", "c"), node("Relu", "c", "r"), node("Mul", "r,r", "m")]
TAILS = {
    "NonZero": [
        node("NonZero", "m", "n"),
        node("Cast", "n", "f", to=1),
        node("Add", "c,x", "y"),
        node("Neg", "f", "z"),
    ],
    "a read": [node("ArgMax", "k", "n"), node("TopK", "m,n", "y,i"), node("Reshape", "x,s", "z")],
}
WEIGHTS = {"w": np.eye(16, dtype=np.float32).reshape(16, 16, 1, 1)}


def feeds_of(seed):
    x = np.random.default_rng(seed).standard_normal((1, 16, 4, 4)).astype(np.float32)
    return {
        "x": x * (1000 if seed == 2 else 1),
        "k": np.eye(4, dtype=np.float32)[1 + seed % 3],
        "s": np.int64([-1, 2 << seed]),
    }


def outcome(session, feeds):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        outputs = session.run(None, feeds)
    profile = session.last_profile
    return outputs, (profile.tasks, profile.peak_bytes, [str(each.message) for each in caught])


@pytest.mark.parametrize("soc", [P3, A2])
@pytest.mark.parametrize("tail", TAILS)
def test_later_runs_lower_only_the_tail(soc, tail, monkeypatch):
    proto = model(HEAD + TAILS[tail], feeds_of(0), "y,z", WEIGHTS)
    expected = [outcome(sim.InferenceSession(proto, soc), feeds_of(seed)) for seed in range(4)]
    assert [bool(details[2]) for _, details in expected] == [False, False, True, False]
    session, lowered, lower = sim.InferenceSession(proto, soc), [], Lowering.lower
    monkeypatch.setattr(Lowering, "lower", lambda g, step, x: lowered.append(step.op_type) or lower(g, step, x))
    for seed, (outputs, details) in enumerate(expected):
        actual = outcome(session, feeds_of(seed))
        assert_same(actual[0], outputs)
        assert actual[1] == details
    assert lowered.count("Conv") == 1


def test_a_head_survives_a_failure():
    nodes, w = [node("Gather", "w,i", "g"), node("NonZero", "g", "y")], {"w": np.float32([0, 5])}
    session = sim.InferenceSession(model(nodes, {"i": np.int64([0, 1])}, "y", w), A2)
    assert_same(session.run(None, {"i": np.int64([0, 1])}), [np.int64([[1]])])
    with pytest.raises(sim.SimError, match=r"^node 'n_g'.*7"):
        session.run(None, {"i": np.int64([7, 0])})
    assert_same(session.run(None, {"i": np.int64([1, 1])}), [np.int64([[0, 1]])])
