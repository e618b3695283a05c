"""A Loop that cannot end is refused, a runaway one is stopped, and finite ones run."""

import numpy as np
import pytest
from support.graph import A5, assert_same, body, by_onnxruntime, model, node
from support.passes import parsed

import ascend_sim as sim

X, TRUE = np.float32([1]), np.array(True)
COUNTING = [node("Add", "v,x", "w"), node("Less", "w,top", "again")]


def looping(nodes, count="", scanned=()):
    """The body makes `again` and `w` from `go` and `v`. `k` is carried unchanged."""
    outputs = {"again": TRUE, "w": X, "k": X, **dict.fromkeys(scanned, X)}
    inner = body(nodes, {"i": np.array(0), "go": TRUE, "v": X, "k": X}, outputs)
    loop = node("Loop", f"{count},,x,x", ",".join(["y", "kept", *(f"all_{name}" for name in scanned)]), body=inner)
    proto = model([loop], {"x": X, "top": X}, "y", {"vast": 2**63 - 1, "many": 300, "few": 30})
    return sim.InferenceSession(proto, A5, precision_mode="origin")


@pytest.fixture(autouse=True)
def low_limit(monkeypatch):
    monkeypatch.setenv("ASCEND_SIM_LOOP_LIMIT", "200")


@pytest.mark.parametrize(("count", "cause"), [("", "can never end"), ("vast", "would make 9,223,372")])
@pytest.mark.parametrize(
    "condition",
    [node("Identity", "go", "again"), node("Constant", "", "again", value=TRUE), node("Less", "k,top", "again")],
)
def test_a_loop_whose_condition_cannot_change_is_refused(condition, count, cause):
    with pytest.raises(sim.SimError, match=f"n_y.*{cause}"):
        looping([COUNTING[0], condition], count).run(None, {"x": X, "top": X + 1})


def test_a_condition_that_is_always_false_ends_the_loop():
    assert_same(looping([COUNTING[0], node("Less", "k,top", "again")]).run(None, {"x": X, "top": X}), [2 * X])


@pytest.mark.parametrize("count", ["", "vast"])
def test_any_other_loop_stops_at_a_limit_that_can_be_raised(count, monkeypatch):
    session = looping(COUNTING, count)
    with pytest.raises(sim.SimError, match=r"over 200 steps.*ASCEND_SIM_LOOP_LIMIT"):
        session.run(None, {"x": X, "top": 100 * X})
    monkeypatch.setenv("ASCEND_SIM_LOOP_LIMIT", "400")
    assert_same(session.run(None, {"x": X, "top": 100 * X}), [100 * X])
    monkeypatch.setenv("ASCEND_SIM_LOOP_LIMIT", "lots")
    with pytest.raises(sim.SimError, match="whole number"):
        session.run(None, {"x": X, "top": X})


def test_the_trips_of_an_inner_loop_count():
    inner = body([node("Add", "u,x", "t")], {"j": np.array(0), "on": TRUE, "u": X}, {"on": TRUE, "t": X})
    with pytest.raises(sim.SimError, match="after 7 trips"):
        looping([node("Loop", "few,,v", "w", body=inner), COUNTING[1]]).run(None, {"x": X, "top": 900 * X})


def test_a_loop_whose_values_grow_is_stopped():
    nodes = [node("Concat", "v,v", "w", axis=0), node("Less", "i,vast", "again")]
    with pytest.raises(sim.SimError, match="after 22 trips, and its values have grown"):
        looping(nodes).run(None, {"x": X, "top": X})


def test_a_trip_count_or_a_sequence_is_trusted():
    nodes = [COUNTING[0], node("Identity", "go", "again")]
    assert_same(looping(nodes, "many").run(None, {"x": X, "top": X}), [301 * X])
    step = body([node("Add", "s,row", "t"), node("Identity", "t", "seen")], {"s": X, "row": X}, {"t": X, "seen": X})
    feeds = {"x": X, "rows": np.ones((300, 1), np.float32)}
    proto = model([node("Scan", "x,rows", "last,y", body=step, num_scan_inputs=1)], feeds, "y")
    assert_same(sim.InferenceSession(proto, A5).run(None, feeds), [np.arange(2, 302, dtype=np.float32)[:, None]])


def test_the_work_of_a_product_counts():
    square = np.zeros((512, 512), np.float32)
    nodes = [node("MatMul", "v,v", "w"), node("ReduceMax", "w", "top", keepdims=0), node("Less", "top,one", "again")]
    inner = body(nodes, {"i": np.array(0), "go": TRUE, "v": square}, {"again": TRUE, "w": square})
    proto = model([node("Loop", ",,x", "y", body=inner)], {"x": square}, "y", {"one": np.float32(1)})
    with pytest.raises(sim.SimError, match=r"after \d trips"):  # each has 16 steps of operations
        sim.InferenceSession(proto, A5, precision_mode="origin").run(None, {"x": square})


def test_an_estimate_follows_nested_loops_only_so_far(monkeypatch):
    monkeypatch.setattr("ascend_sim.graph.execute.dry_run._MAX_TRIPS_IN_ALL", 100)
    ports = {"i": np.array(0), "go": TRUE, "v": X}, {"go": TRUE, "w": X}
    inner = body([node("Softmax", "u", "t")], {"j": np.array(0), "on": TRUE, "u": X}, {"on": TRUE, "t": X})
    outer = body([node("Loop", "few,,v", "w", body=inner)], *ports)
    proto = model([node("Loop", "few,,x", "y", body=outer)], {"x": X}, "y", {"few": 30})
    profile = sim.InferenceSession(proto, A5, precision_mode="origin").estimate({"x": [1]})
    assert 90 < len(profile.tasks) <= 100 and "followed for only 4 trips" in profile.notes[0]


def test_a_loop_whose_deciding_values_repeat_is_refused_at_once(monkeypatch):
    monkeypatch.delenv("ASCEND_SIM_LOOP_LIMIT")
    with pytest.raises(sim.SimError, match=r"can never end.*repeat after 4 trips"):
        looping([node("Neg", "v", "w"), COUNTING[1]]).run(None, {"x": X, "top": 9 * X})


@pytest.mark.parametrize(
    "step",
    [
        "p = Add(a, x) q = Identity(a) s = Sub(p, q)",
        "p = Identity(b) q = Identity(a) s = Identity(a)",
        "f = Cast<to=1>(i) p = Max(a, f) q = Identity(x) s = Identity(f)",
        "m = Mod(i, two) j = Unsqueeze(m, zero) e = Slice(x, zero, j) p = Identity(a) q = Abs(b) s = ReduceSum(e)",
    ],
)
def test_a_long_loop_gives_the_values_and_tasks_of_one_that_is_lowered_trip_by_trip(step, monkeypatch):
    monkeypatch.delenv("ASCEND_SIM_LOOP_LIMIT")
    proto = parsed(f"""g (float[2] x, int64 n) => (float[2] y, float[2] z, float all)
        <int64 two = {{2}}, int64[1] zero = {{0}}> {{
        r = Neg(x) h = Add(x, x)
        y, z, all = Loop<body = b (int64 i, bool c, float[2] a, float[2] b)
            => (bool d, float[2] p, float[2] q, float s) {{ d = Less(i, n) {step} }}>("", , r, h) }}""")
    for port in (proto.graph.output[2], proto.graph.node[2].attribute[0].g.output[3]):
        port.type.tensor_type.ClearField("shape")
    feeds, profiles = {"x": np.float32([1, 3]), "n": np.array(40)}, []
    for first_trip in (7, 1000):
        for module in ("replay.trips", "control_flow"):
            monkeypatch.setattr(f"ascend_sim.graph.execute.{module}.FIRST_TRIP", first_trip)
        session = sim.InferenceSession(proto, A5)
        assert_same(session.run(None, feeds), by_onnxruntime(proto, feeds))
        profiles.append(session.last_profile)
    replayed, lowered = ([task.name for task in profile.tasks] for profile in profiles)
    assert replayed == lowered and profiles[0].duration_us == pytest.approx(profiles[1].duration_us, rel=0.1)


def test_a_counter_that_float16_stops_is_blamed_on_the_precision_mode(monkeypatch):
    monkeypatch.delenv("ASCEND_SIM_LOOP_LIMIT")
    proto = parsed("""g (float x) => (float y) <float one = {1}, float top = {2100}> {
        y = Loop<body = b (int64 i, bool c, float a) => (bool d, float o) {
            o = Add(a, one) d = Less(o, top) }>("", , x) }""")
    with pytest.raises(sim.SimError, match="float16 counts only to 2048"):
        sim.InferenceSession(proto, A5).run(None, {"x": np.float32(2040)})
