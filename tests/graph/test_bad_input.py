"""Models and feeds that are wrong get one SimError that names the cause."""

import random

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from support.graph import A5, assert_same, model, node, run

import ascend_sim as sim

X = np.float32([[1, 2, 3]])


def test_every_unsupported_node_is_listed_at_once():
    nodes = [
        node("Frobnicate", "x", "a"), node("Add", "a,a", "b"), node("Twist", "b", "c", domain="com.example"),
        node("Add", "c,c", "d", domain="not.imported"), node("CastLike", "d,x", "e"),
        node("Cast", "e", "y", to=TensorProto.STRING),
    ]  # fmt: skip
    with pytest.raises(sim.SimError) as caught:
        sim.InferenceSession(model(nodes, {"x": X}, "y", opset=13, domains=["com.example"]), A5)
    assert str(caught.value).splitlines()[1:-1] == [
        "  node 'n_a' (Frobnicate, domain ai.onnx, opset 13): unsupported",
        "  node 'n_c' (Twist, domain com.example, opset 1): unsupported",
        "  node 'n_d' (Add, domain not.imported, opset none): the model does not import that domain",
        "  node 'n_e' (CastLike, domain ai.onnx, opset 13): it is supported from opset 15",
    ]
    assert caught.value.status == 561003


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ([node("Add", "x,b", "y"), node("Add", "x,y", "b")], "cycle.*'n_y', 'n_b'"),
        ([node("Add", "x,ghost", "y")], "'n_y' reads 'ghost'"),
        ([node("Add", "x,x", "a")], "outputs 'y'"),
        ([node("Add", "x,x", "y"), node("Dropout", "x", "a,y")], "defines 'y' more than once"),
        ([node("Add", "x", "y")], "input 'b' is missing"),
        ([node("Add", "x,x,x", "y")], "3 inputs"),
        ([node("Add", "x,x", "y,z")], "2 outputs"),
        ([node("Cast", "x", "y")], "attribute 'to' is missing"),
        ([node("Cast", "x", "y", to="FLOAT")], "'to' must be INT, not STRING"),
        ([node("Cast", "x", "y", to=999)], "number 999"),
        ([node("Add", "x,x", "y", alpha=2)], "no attribute 'alpha'"),
        ([node("Constant", "", "y")], "exactly one value"),
        ([node("FillWindowCache", "x,x", "y")], "cache_depth must be at least 1, not left out"),
        ([node("RepeatWithPad", "x,x", "y", capacity=0)], "capacity must be at least 1"),
    ],
)
def test_a_broken_graph_is_refused_at_import(nodes, cause):
    with pytest.raises(sim.SimError, match=cause):
        sim.InferenceSession(model(nodes, {"x": X}, "y"), A5)


def test_the_vendors_operators_start_at_opset_8():
    with pytest.raises(sim.SimError, match="from opset 8"):
        sim.InferenceSession(model([node("RepeatWithPad", "x,x", "y", capacity=1)], {"x": X}, "y", opset=7), A5)


@pytest.mark.parametrize(
    ("nodes", "constant", "cause"),
    [
        ([node("Add", "x,c", "y")], np.float32([1, 2]), "broadcast"),
        ([node("Add", "x,c", "y")], np.float16([1]), "one dtype"),
        ([node("Reshape", "x,c", "y")], np.int64([2, -1]), r"\[1, 3\] cannot be reshaped to \[2, -1\]"),
        ([node("Reshape", "x,c", "y")], np.int64([-1, -1]), "cannot be reshaped"),
        ([node("Reshape", "x,c", "y")], np.int64([3, 1, 0]), "cannot be reshaped"),
        ([node("Reshape", "x,c", "y")], np.float32([3]), "must be integers"),
        ([node("Squeeze", "x,c", "y")], np.int64([1]), "not all of length 1"),
        ([node("Unsqueeze", "x,c", "y")], np.int64([0, -4]), "distinct"),
        ([node("Flatten", "x", "y", axis=3)], 0, "out of range"),
        ([node("ConstantOfShape", "c", "y")], np.int64([-1]), "negative"),
        ([node("ConstantOfShape", "c", "y")], np.int64([1 << 20, 1 << 20]), "memory"),
        ([node("SequenceLength", "x", "y")], 0, "is a tensor, but must be a sequence"),
        ([node("SequenceEmpty", "", "s"), node("Add", "x,s", "y")], 0, "is a sequence, but must be a tensor"),
        ([node("SequenceConstruct", "x", "s"), node("SequenceAt", "s,c", "y")], np.int64(1), "out of range"),
        ([node("SequenceConstruct", "x,c", "y")], np.int32(1), "cannot hold"),
        ([node("FillWindowCache", "x,c", "y", cache_depth=2)], np.int32(1), "must hold a bool"),
    ],
)
def test_an_error_in_a_run_names_its_node(nodes, constant, cause):
    with pytest.raises(sim.SimError, match=f"^node 'n_y'.*{cause}"):
        run(nodes, {"x": X}, "y", {"c": constant})


def test_wrong_feeds_leave_the_session_usable():
    proto = model([node("Add", "x,x", "y")], {"x": X}, "y")
    proto.graph.input[0].type.tensor_type.shape.dim[1].dim_value = 3
    session = sim.InferenceSession(proto, A5)
    for names, feeds, cause in [
        (None, {}, "'x' is missing"), (None, {"x": X, "z": X}, "'z' is not an input"), (None, [X], "dict"),
        (None, {"x": X.astype(np.float64)}, "float32, not float64"), (None, {"x": X[0]}, "shape"),
        (None, {"x": X[:, :2]}, r"\[None, 3\], not \[1, 2\]"), (None, {"x": "text"}, "array of float32"),
        (None, {"x": [[1], [2, 3]]}, "array of float32"), (None, {"x": None}, "array of float32"),
        (["z"], {"x": X}, "'z' is not an output"), ("y", {"x": X}, "list of output names"),
    ]:  # fmt: skip
        with pytest.raises(sim.SimError, match=cause) as caught:
            session.run(names, feeds)
        assert caught.value.status == 161002
    assert_same(session.run(["y"], {"x": X}), [2 * X])


@pytest.mark.parametrize(
    ("options", "cause"), [({"precision_mode": "fp8"}, "fp16.*origin"), ({"keep_dtype": ["nobody"]}, "'nobody'")]
)
def test_wrong_options_are_refused(options, cause):
    with pytest.raises(sim.SimError, match=cause):
        run([node("Add", "x,x", "y")], {"x": X}, "y", **options)


def test_files_that_are_not_models_are_refused(tmp_path):
    whole = model([node("Add", "x,w", "y")], {"x": X}, "y", {"w": X}).SerializeToString()
    for source in (b"", b"hello, world", whole[: len(whole) // 2], tmp_path / "absent.onnx", tmp_path, 7):
        with pytest.raises(sim.SimError):
            sim.InferenceSession(source, A5)


@pytest.mark.filterwarnings("ignore::ascend_sim.OverflowWarning")
def test_a_corrupted_model_runs_or_gets_a_sim_error():
    nodes = [
        node("Constant", "", "c", value=np.int64([3, 1])), node("Reshape", "x,c", "a"), node("Mul", "a,w", "b"),
        node("Cast", "b", "d", to=TensorProto.INT32), node("SplitToSequence", "d", "s", axis=1),
        node("ConcatFromSequence", "s", "e", axis=0), node("RepeatWithPad", "e,r", "y", capacity=5),
    ]  # fmt: skip
    whole = model(nodes, {"x": X}, "y", {"w": X, "r": np.int32(2)}).SerializeToString()
    rng, refused = random.Random(0), 0
    for _ in range(1500):
        data = bytearray(whole)
        data[rng.randrange(len(data))] = rng.randrange(256)
        try:
            sim.InferenceSession(bytes(data), A5, threads=1).run(None, {"x": X})
        except sim.SimError:
            refused += 1
    assert 500 < refused < 1500


def test_external_data_is_read_only_from_beside_the_model(tmp_path):
    (tmp_path / "model").mkdir()
    path, proto = tmp_path / "model" / "m.onnx", model([node("Add", "x,w", "y")], {"x": X}, "y", {"w": X})
    onnx.save(proto, path, save_as_external_data=True, location="w.bin", size_threshold=0)
    assert_same(sim.InferenceSession(path, A5).run(None, {"x": X}), [2 * X])
    with pytest.raises(sim.SimError, match="by its path"):
        sim.InferenceSession(path.read_bytes(), A5).run(None, {"x": X})

    (tmp_path / "model" / "w.bin").rename(tmp_path / "w.bin")
    with pytest.raises(sim.SimError, match=r"w\.bin"):
        sim.InferenceSession(path, A5).run(None, {"x": X})
    escaping = onnx.load(path, load_external_data=False)
    escaping.graph.initializer[0].external_data[0].value = "../w.bin"
    path.write_bytes(escaping.SerializeToString())
    with pytest.raises(sim.SimError, match="outside"):
        sim.InferenceSession(path, A5)
