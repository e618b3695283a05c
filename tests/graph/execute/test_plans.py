"""Changing shapes, the cache of plans, memory, and estimates."""

import dataclasses
import gc
import weakref
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from support.graph import A2, A5, P3, assert_same, by_onnxruntime, model, node

import ascend_sim as sim
from ascend_sim.graph.execute.replay.plans import PLANS_KEPT

X = np.float32([[1, -2, 3], [0, 5, -6]])
LIGHT = sorted((Path(onnx.__file__).parent / "backend" / "test" / "data" / "light").glob("*.onnx"))


def test_a_plan_is_replayed_on_new_values_and_the_cache_is_bounded():
    nodes = [
        node("Flatten", "x", "f", axis=0),
        node("Relu", "f", "r"),
        node("Shape", "x", "s"),
        node("Reshape", "r,s", "y"),
    ]
    session = sim.InferenceSession(model(nodes, {"x": X}, "y,f,s"), A2)
    rng, results = np.random.default_rng(0), []
    for rows in [*range(1, PLANS_KEPT + 3), 2, 2, PLANS_KEPT, PLANS_KEPT]:
        x = rng.integers(-9, 9, (rows, 3)).astype(np.float32)
        results.append((x.copy(), session.run(None, {"x": x})))
        x[...] = 77
    for x, outputs in results:
        assert_same(outputs, [np.maximum(x, 0), x.reshape(1, -1), np.int64(x.shape)])
    assert len(session._runner_for({})._plans) == PLANS_KEPT


def test_a_replay_gives_the_same_profile_and_survives_a_failure():
    session = sim.InferenceSession(model([node("Gather", "w,i", "y")], {"i": np.int64([0])}, "y", {"w": X}), A2)
    session.run(None, {"i": np.int64([0])})
    first = session.last_profile
    with pytest.raises(sim.SimError, match=r"^node 'n_y'.*7"):
        session.run(None, {"i": np.int64([7])})
    assert_same(session.run(None, {"i": np.int64([1])}), [X[1:]])
    assert session.last_profile is not first and session.last_profile.tasks == first.tasks


@pytest.mark.parametrize("mode", ["origin", "fp16"])
def test_shapes_may_depend_on_data(mode):
    nodes = [
        node("Relu", "x", "r"), node("NonZero", "r", "where"), node("Transpose", "where", "t"),
        node("GatherND", "x,t", "picked"), node("Reshape", "x,dims", "folded"), node("Mul", "picked,picked", "y"),
    ]  # fmt: skip
    proto = model(nodes, {"x": X, "dims": np.int64([6])}, "y,folded")
    ours, theirs = (
        sim.InferenceSession(proto, P3, precision_mode=mode),
        onnxruntime.InferenceSession(proto.SerializeToString()),
    )
    for x, dims in ((X, [1, 6]), (-X, [3, 2]), (0 * X, [6, 1])):
        feeds = {"x": x, "dims": np.int64(dims)}
        assert_same(ours.run(None, feeds), theirs.run(None, feeds))
    (note,) = ours.estimate({"x": X.shape, "dims": [2]}).notes
    assert "leave out 5 nodes" in note and "'n_where' (NonZero)" in note and "'n_folded'" in note


def test_the_peak_counts_weights_inputs_and_reused_workspace():
    x, reserved = np.ones(1 << 16, np.float32), (1 << 18) + 512
    nodes = [node("Add", f"v{at - 1}" * bool(at) + "x" * (not at) + ",w", f"v{at}") for at in range(30)]
    session = sim.InferenceSession(model(nodes, {"x": x}, "v29", {"w": x}), A5, precision_mode="origin")
    session.run(None, {"x": x})
    # The weight, the input, and two buffers that take turns.
    assert (session.last_profile.weight_bytes, session.last_profile.peak_bytes) == (reserved, 4 * reserved)
    assert "Peak memory: 1.0 MiB, of which 256.5 KiB are weights" in str(session.last_profile)


def test_what_earlier_runs_have_left_gives_way_when_memory_is_short():
    chip, x = dataclasses.replace(sim.Device(A2).chip, dram_bytes=1 << 17), np.ones((64, 64), np.float32)
    sliced = model([node("Slice", "x,at,end", "y")], {"x": x, "at": np.int64([0])}, "y", {"end": np.int64([64])})
    session = sim.InferenceSession(sliced, chip)
    for at in [*range(6)] * 2:
        assert_same(session.run(None, {"x": x, "at": np.int64([at])}), [x[at:]])
    joined = model([node("ConcatFromSequence", "s", "c", axis=0), node("Neg", "c", "y")], {"s": [x]}, "y")
    session = sim.InferenceSession(joined, chip)
    for _ in range(3):
        assert_same(session.run(None, {"s": [x, x]}), [-np.vstack([x, x])])
    with pytest.raises(sim.SimError, match="out of device memory"):
        session.run(None, {"s": [x] * 5})
    assert session.last_profile.tasks[-1].outputs[0].shape == (128, 64)


def test_a_session_does_not_keep_the_callers_array():
    session = sim.InferenceSession(model([node("NonZero", "x", "y")], {"x": X}, "y"), A2)
    given = weakref.ref(x := X.copy())
    session.run(None, {"x": x})
    del x
    gc.collect()
    assert given() is None


def test_an_opset_beyond_the_converter_is_noted():
    for opset, count in ((18, 0), (21, 1)):
        session = sim.InferenceSession(model([node("Relu", "x", "y")], {"x": X}, "y", opset=opset), A5)
        session.run(None, {"x": X})
        assert str(session.last_profile).count(f"opset {opset} is beyond the vendor's converter") == count


@pytest.mark.parametrize(
    ("shapes", "cause"), [({}, "'x' is missing"), ({"x": [2]}, "shape"), ({"x": [1, 2], "z": []}, "'z'")]
)
def test_an_estimate_needs_the_open_shapes(shapes, cause):
    with pytest.raises(sim.SimError, match=cause):
        sim.InferenceSession(model([node("Relu", "x", "y")], {"x": X}, "y"), A5).estimate(shapes)


@pytest.mark.parametrize("path", LIGHT, ids=lambda path: path.stem)
def test_the_light_networks_match_onnxruntime_and_their_estimates(path):
    proto = onnx.load(path)
    if (last := proto.graph.node[-1]).op_type == "Softmax":  # the logits are huge, and equal but for their last place
        last.op_type = "Identity"
    session = sim.InferenceSession(proto, A2, precision_mode="origin", allow_hf32=False)
    (described,) = session.get_inputs()
    feeds = {described.name: np.random.default_rng(0).random(described.shape, np.float32)}
    np.testing.assert_allclose(session.run(None, feeds)[0], by_onnxruntime(proto, feeds)[0], rtol=1e-3)
    estimate, profile = session.estimate(), session.last_profile
    assert (estimate.tasks, estimate.peak_bytes) == (profile.tasks, profile.peak_bytes)


def test_there_are_nine_light_networks():
    assert len(LIGHT) == 9
