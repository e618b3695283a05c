"""A run that is planned from the one before it gives what a new session gives."""

import functools
import warnings

import numpy as np
import pytest
from support import passes
from support.fuzz import each_seed
from support.generators import fusable_graphs as graphs
from support.generators import random_graphs
from support.graph import A2, A5, P3, by_onnxruntime

import ascend_sim as sim
from ascend_sim.graph.compiler import Compiler
from ascend_sim.graph.execute.lowering import Lowering
from ascend_sim.graph.execute.schedule import Schedule

MOTIFS = [
    graphs.add_rms_norm, graphs.attention, graphs.chain, graphs.conv_mul_add, graphs.gelu, graphs.halves,
    graphs.inception, graphs.layer_norm, graphs.matmul_bias, graphs.pad_conv, graphs.repeats, graphs.residual_block,
]  # fmt: skip
ATTEND = """
    k = Concat<axis=0>(past, q)  kt = Transpose(k)  s = MatMul(q, kt)
    length = Shape<end=1>(k)  count = Squeeze(length)  at = Range(zero, count, one)  far = Cast<to=1>(at)
    near = Sub(s, far)  p = Softmax(near)  mixed = MatMul(p, k)
"""
DECODER = f"""(float[1,2] x, float[n,2] past) => (float[1,2] y, float[m,2] k)
    <float[2,2] w = {{1, -2, 0.5, 3}}, int64 zero = {{0}}, int64 one = {{1}}> {{
    a = MatMul(x, w)  b = Relu(a)  q = Add(b, x)  {ATTEND}  c = MatMul(mixed, w)  y = Sigmoid(c) }}"""
MERGED = f"""(float[1,2] x, float[n,2] past, bool cached) => (float[1,2] y, float[m,2] present)
    <int64 zero = {{0}}, int64 one = {{1}}> {{
    r = Relu(x)  q = Abs(r)  v, present = If(cached) <
        then_branch = t () => (float[1,2] o, float[m,2] k) {{ {ATTEND}  o = Add(mixed, r) }},
        else_branch = e () => (float[1,2] o, float[m,2] k) {{ o = Neg(q)  k = Exp(q) }}>
    y = Add(v, q) }}"""


def parsed(text):
    return passes.parsed(f"g {text}", opset=18)


def normal(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape, np.float32)


def observed(session, feeds):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            outputs = session.run(None, feeds)
        except sim.SimError as error:
            return str(error)
    return [(x.shape, x.tobytes()) for x in outputs], vars(session.last_profile), [str(w.message) for w in caught]


def assert_like_new_sessions(proto, runs, soc=P3, **options):
    make = functools.partial(sim.InferenceSession, proto, soc, threads=1, **options)
    session = make()
    found = [observed(session, feeds) for feeds in runs]
    assert found == [observed(make(), feeds) for feeds in runs]
    return found


def step(length, **others):
    return {"x": normal(1, 2) * length, "past": normal(length, 2)} | others


def calls_of(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given, **named: calls.append(given[1:]) or original(*given, **named))
    return calls


@pytest.mark.parametrize("soc", [P3, A5])
def test_a_growing_cache(soc):
    assert_like_new_sessions(parsed(DECODER), [step(n) for n in (0, 1, 2, 3, 3, 15, 2, 16, 0)], soc)


@pytest.mark.parametrize(("text", "others"), [(DECODER, {}), (MERGED, {"cached": np.array(True)})])
def test_only_the_nodes_that_see_the_cache_are_lowered_again(monkeypatch, text, others):
    session = sim.InferenceSession(proto := parsed(text), A2, precision_mode="origin")
    for length in 3, 4, 5:
        session.run(None, step(length, **others))
    copied, lowered = calls_of(monkeypatch, Compiler, "copy_for"), calls_of(monkeypatch, Lowering, "lower")
    timed = calls_of(monkeypatch, Schedule, "profile")
    outputs = session.run(None, feeds := step(6, **others))
    assert not copied and not timed
    assert [node.op_type for node, _ in lowered if not node.bodies] == ["Concat", "MatMul", "Sub", "Softmax", "MatMul"]
    for output, wanted in zip(outputs, by_onnxruntime(proto, feeds), strict=True):
        np.testing.assert_allclose(output, wanted, 1e-4, 1e-6)
    assert session.last_profile is session.last_profile and len(timed) == 1


def test_a_fed_condition_chooses_the_plan(monkeypatch):
    runs = [step(abs(n), cached=np.array(n > 0)) for n in (-2, 2, -2, 3, 4, -5, 6, 7)]
    assert_like_new_sessions(parsed(MERGED), runs)
    session = sim.InferenceSession(parsed(MERGED), P3)
    first = [observed(session, feeds) for feeds in runs[:2]]
    lowered = calls_of(monkeypatch, Lowering, "lower")
    assert [observed(session, feeds) for feeds in runs[:2]] == first and first[0] != first[1] and not lowered


def test_a_fed_shape_chooses_the_plan():
    proto = parsed("(float[12] x, int64[2] dims) => (float[n,m] y) { a = Reshape(x, dims)  y = Softmax(a) }")
    runs = [{"x": normal(12), "dims": np.int64([n, -1])} for n in (1, 2, 3, 4, 5, 6, 2, 12, 1)]
    assert [isinstance(each, str) for each in assert_like_new_sessions(proto, runs)].count(True) == 1


ONLY_AT_SIX = {
    "a sum of equal shapes joins its norm": """(float[n,8] x, float[n,8] z) => (float[n,8] y)
        <float[8] g = {1, 2, 3, 4, 5, 6, 7, 8}> { s = Add(x, z)  y = LayerNormalization(s, g, g) }""",
    "two slices are the same": """(float[n,8] x, float[n,8] z) => (float[n,8] y, float[n,8] v)
        <int64[1] zero = {0}, int64[1] six = {6}> { e = Concat<axis=0>(x, x)  n = Shape<end=1>(x)
        a = Slice(e, zero, n)  b = Slice(e, zero, six)  y = Exp(a)  v = Exp(b) }""",
    "another branch is taken": """(float[n,8] x, float[n,8] z) => (float[n,8] y) <int64[1] six = {6}> {
        n = Shape<end=1>(x)  is = Equal(n, six)  y = If(is) <
        then_branch = t () => (float[n,8] a) { a = Neg(x) }, else_branch = e () => (float[n,8] b) { b = Abs(x) }> }""",
    "a power is a square": """(float[n,8] x, float[n,8] z) => (float[n,8] y)
        <int64[1] four = {4}, int64[1] last = {-1}, float tiny = {0.1}> { n = Shape<end=1>(x)  m = Sub(n, four)
        e = Cast<to=1>(m)  a = Abs(x)  p = Pow(a, e)  mean = ReduceMean(p, last)  v = Add(mean, tiny)  r = Sqrt(v)
        d = Div(a, r)  y = Mul(d, tiny) }""",
}


@pytest.mark.parametrize("case", ONLY_AT_SIX)
def test_a_length_at_which_the_passes_decide_otherwise(case):
    runs = [{"x": normal(n, 8), "z": normal(n if n in (3, 6) else 1, 8)} for n in (2, 3, 4, 5, 7, 6, 8)]
    found = assert_like_new_sessions(parsed(ONLY_AT_SIX[case]), runs, A2)
    assert len({tuple(task.op_type for task in profile["tasks"]) for _, profile, _ in found[4:7]}) == 2


def test_an_overflow_is_reported_at_its_step_alone():
    runs = [step(n) for n in range(2, 8)]
    runs[4]["x"] = np.float32([[6e4, 6e4]])
    assert [len(each[2]) for each in assert_like_new_sessions(parsed(DECODER), runs)] == [0, 0, 0, 0, 1, 0]


def test_a_clipped_constant_is_reported_only_when_its_branch_runs():
    proto = parsed("""(float[n] x, bool up) => (float[n] y) <float big = {1e6}> { y = If(up) <
        then_branch = t () => (float[n] a) { a = Mul(x, big) }, else_branch = e () => (float[n] b) { b = Neg(x) }> }""")
    runs = [{"x": normal(n), "up": np.array(n in (5, 6))} for n in range(2, 8)]
    assert [len(each[2]) for each in assert_like_new_sessions(proto, runs)] == [0, 0, 0, 1, 1, 0]


def test_a_failed_step_leaves_the_last_profile_and_spoils_no_later_one():
    proto = parsed("(float[n,2] x, int64[1] i) => (float[1,2] y) { e = Exp(x)  y = Gather(e, i) }")
    runs = [{"x": normal(n, 2), "i": np.int64([99 if n == 6 else 0])} for n in range(2, 9)]
    assert "99" in assert_like_new_sessions(proto, runs)[4]
    session = sim.InferenceSession(proto, P3)
    for feeds in runs[:4]:
        session.run(None, feeds)
    with pytest.raises(sim.SimError, match="99"):
        session.run(None, runs[4])
    assert session.last_profile.tasks == session.estimate({"x": (5, 2)}).tasks


def test_an_open_profile_gets_every_step():
    session = sim.InferenceSession(parsed(DECODER), P3)
    with session.device.profile() as profile:
        for length in range(2, 7):
            session.run(None, step(length))
    assert profile.tasks == [task for n in range(2, 7) for task in session.estimate({"past": (n, 2)}).tasks]


def random_trial(rng):
    if rng.random() < 0.5:
        proto, feeds = random_graphs.random_model(rng)
    else:
        proto, feeds = graphs.random_model(rng, rng.choices(MOTIFS, k=2))
    axis = rng.choice([0, rng.randrange(feeds["x"].ndim)]) - feeds["x"].ndim

    def resized(x, length):
        if x.dtype != np.float32 or x.ndim < -axis or x.shape[axis] != feeds["x"].shape[axis]:
            return x
        return np.resize(x, (*x.shape[:axis], length, *x.shape[axis:][1:]))

    runs = [{name: resized(x, n) for name, x in feeds.items()} for n in rng.sample([1, 2, 3, 4, 5, 8, 16, 17], 6)]
    soc, mode = rng.choice([P3, A2, A5]), rng.choice(["fp16", "origin"])
    found = assert_like_new_sessions(proto, runs, soc, precision_mode=mode)
    return not any(isinstance(each, str) for each in found)


def test_random_graphs():
    assert any(each_seed(4, random_trial))
