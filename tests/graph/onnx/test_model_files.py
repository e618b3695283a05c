"""Files, names, nesting and external data that are wrong get one error that names the cause."""

import os

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from support.cli import call
from support.graph import A5, assert_same, body, model, node

import ascend_sim as sim

X = np.float32([1, 2, 3])
FEEDS = {"x": X}
PLAIN = model([node("Add", "x,w", "y")], FEEDS, "y", {"w": X})


def refused(path, cause):
    """Assert that the library and every model command refuse the file."""
    with pytest.raises(sim.SimError, match=cause):
        sim.InferenceSession(path, A5).run(None, FEEDS)
    for command in ("run", "check", "estimate", "compare"):
        result = call(command, str(path), "--soc", A5, "--input-shape", "x:3")
        assert result.status in (1, 2) and result.err.count("error:") <= 1, (command, result)


def saved(folder, content):
    path = folder / "m.onnx"
    path.write_bytes(content if isinstance(content, bytes) else content.SerializeToString())
    return path


def branching(nodes, inner, outer="y"):
    branch = body(nodes, {}, {inner: X})
    return node("If", "go", outer, then_branch=branch, else_branch=body([node("Neg", "x", "n")], {}, {"n": X}))


def with_branch(nodes):
    return model([branching(nodes, "b")], FEEDS, "y", {"go": True})


def with_functions(*definitions):
    """The model calls `f0`. Each definition is a number and the nodes from `a` to `b`."""
    proto = model([node("f0", "x", "y", domain="own")], FEEDS, "y", domains=["own"])
    for number, nodes in definitions:
        proto.functions.append(helper.make_function("own", f"f{number}", ["a"], ["b"], nodes, proto.opset_import))
    return proto


def chain(length, *calls):
    links = [(at, [node(f"f{at + 1}", *ends, domain="own") for ends in calls]) for at in range(length)]
    return with_functions(*links, (length, [node("Neg", "a", "b")]))


def declaring(output):
    proto = model([node("Add", "x,x", "y")], FEEDS, "y")
    proto.graph.output[0].CopyFrom(output)
    return proto


def named_alike():
    proto = model([node("Neg", "x", "a"), node("Neg", "a", "y")], FEEDS, "y")
    proto.graph.node[0].name = "n_y"
    return proto


BROKEN = {
    "not an ONNX model": [b"", b"\x89PNG\r\n", b"{}" * 99, PLAIN.SerializeToString()[:-9], b"\x3a\x7f" * 9999],
    "cycle": [
        with_branch([node("Neg", "c", "b"), node("Neg", "b", "c")]), with_branch([node("Neg", "y", "b")]),
        with_functions((0, [node("Neg", "c", "b"), node("Neg", "b", "c")])),
    ],
    "'ghost'": [with_branch([node("Neg", "ghost", "b")]), with_functions((0, [node("Neg", "ghost", "b")]))],
    "uses 'x'": [with_functions((0, [node("Add", "a,x", "b")]))],
    "uses 'b'": [with_functions((0, [node("Neg", "a", "c")]))],
    "more than on": [
        with_branch([node("Neg", "x", "b"), node("Split", "x", "c,b", num_outputs=2)]), named_alike(),
        with_functions((0, [node("Neg", "a", "a"), node("Abs", "a", "b")])),
        with_functions(*[(0, [node("Neg", "a", "b")])] * 2),
    ],
    "calls itself": [with_functions((0, [node("f0", "a", "b", domain="own")]))],
    "100 deep": [chain(3000, "ab")],
    "1,000,000 nodes": [chain(60, "ac", "cb")],
    "declares its output 'y'": [
        declaring(helper.make_tensor_value_info("y", TensorProto.INT32, None)),
        declaring(helper.make_tensor_sequence_value_info("y", TensorProto.FLOAT, None)),
    ],
}  # fmt: skip


@pytest.mark.parametrize("cause", BROKEN)
def test_a_broken_model_is_refused(cause, tmp_path):
    for content in BROKEN[cause]:
        refused(saved(tmp_path, content), cause)


def test_what_is_not_a_file_of_a_models_size_is_not_read(tmp_path):
    os.truncate(path := saved(tmp_path, b""), 1 << 32)
    refused(path, "less than 2,147,483,648 bytes")
    refused("/dev/zero", "not a regular file")
    refused(tmp_path, "directory")
    refused("a\0b", "cannot read")
    assert "not a regular file" in call("run", str(saved(tmp_path, PLAIN)), "--soc", A5, "-i", "/dev/zero").err
    assert "not a regular file" in call("replay", "/dev/zero", "--soc", A5).err


def test_a_model_may_come_through_a_pipe():
    reading, writing = os.pipe()
    with open(reading), open(writing, "wb") as stream:
        stream.write(PLAIN.SerializeToString())
        stream.close()
        assert_same(sim.InferenceSession(f"/dev/fd/{reading}", A5).run(None, FEEDS), [2 * X])


def nested(depth):
    proto = model([], FEEDS, "y", {"go": True})
    graph, result = proto.graph, "y"
    for level in range(depth):
        graph.node.append(branching([], f"b{level}", result))
        graph, result = next(a.g for a in graph.node[0].attribute if a.name == "then_branch"), f"b{level}"
    graph.node.append(node("Abs", "x", result))
    return proto


def test_bodies_nest_as_deep_as_the_limit(tmp_path):
    assert_same(sim.InferenceSession(saved(tmp_path, nested(30)), A5).run(None, FEEDS), [X])
    refused(saved(tmp_path, nested(40)), "nested")
    with pytest.raises(sim.SimError, match="30 deep"):
        sim.InferenceSession(nested(1500), A5)


def outside(**fields):
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[3], data_location=TensorProto.EXTERNAL)
    for key, value in fields.items():
        tensor.external_data.add(key=key, value=value)
    return tensor


def holders(tensor):
    """Models that give the tensor's values, from each place where one can be."""
    plain, inside, sparse = (model([node("Abs", "w", "y")], FEEDS, "y") for _ in range(3))
    plain.graph.initializer.append(tensor)
    sparse.graph.sparse_initializer.append(
        helper.make_sparse_tensor(tensor, numpy_helper.from_array(np.arange(3)), [3])
    )
    inside.CopyFrom(with_branch([node("Abs", "w", "b")]))
    inside.graph.node[0].attribute[1].g.initializer.append(tensor)
    constant = node("Constant", "", "b", value=tensor)
    top = model([constant], FEEDS, "b")
    return plain, sparse, inside, top, with_branch([constant]), with_functions((0, [constant]))


@pytest.fixture
def folder(tmp_path):
    (inner := tmp_path / "model").mkdir()
    (tmp_path / "other.bin").write_bytes(X.tobytes())
    (inner / "w.bin").write_bytes(bytes(4) + X.tobytes())
    for name, target in {"near": "w.bin", "far": "../other.bin", "up": "..", "self": "self"}.items():
        (inner / name).symlink_to(target)
    os.mkfifo(inner / "pipe")
    return inner


@pytest.mark.parametrize("fields", [{"location": "w.bin", "length": "12"}, {"location": "./near"}])
def test_external_data_is_read_wherever_its_tensor_is(fields, folder):
    for proto in holders(outside(offset="4", **fields)):
        assert_same(sim.InferenceSession(saved(folder, proto), A5).run(None, FEEDS), [X])


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        *[({"location": name}, "outside") for name in ("../other.bin", "{}/w.bin", "far", "up/other.bin")],
        *[({"location": name}, "regular file|no such file") for name in ("absent", "pipe", ".", "self")],
        *[(fields, "not a path") for fields in ({}, {"location": ""}, {"location": "a\0"})],
        *[({"location": "w.bin", key: "-4"}, "whole number") for key in ("offset", "length")],
        *[({"location": "w.bin", key: str(2**64)}, "too few") for key in ("offset", "length")],
        ({"location": "w.bin", "offset": "8", "length": "12"}, "too few"),
        ({"location": "w.bin", "length": "8"}, "do not fit"), ({"location": "w.bin"}, "do not fit"),
    ],
)  # fmt: skip
def test_wrong_external_data_is_refused_wherever_its_tensor_is(fields, cause, folder):
    for proto in holders(outside(**{key: value.format(folder) for key, value in fields.items()})):
        with pytest.raises(sim.SimError, match=cause):
            sim.InferenceSession(saved(folder, proto), A5).run(None, FEEDS)


def test_a_pickle_is_never_loaded(tmp_path):
    class Witness:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "loaded"),)

    np.save(tmp_path / "x.npy", np.array([Witness()]))
    np.savez(tmp_path / "x.npz", x=np.array([Witness()]))
    for name in ("x.npy", "x.npz"):
        result = call("run", str(saved(tmp_path, PLAIN)), "--soc", A5, "-i", str(tmp_path / name))
        assert result.status == 2 and "never loaded" in result.err and not (tmp_path / "loaded").exists()


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError(28, "No space left on device")])
def test_a_write_that_fails_leaves_the_older_files(failure, tmp_path, monkeypatch):
    argv = "run", str(saved(tmp_path, PLAIN)), "--soc", A5, "--input-shape", "x:3"
    flags = ("-o", str(tmp_path / "out.npz")), ("--report", str(tmp_path / "report"))
    assert call(*argv, *flags[0], *flags[1]).status == 0

    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    def fail(*args):
        raise failure

    before = contents()
    monkeypatch.setattr("pathlib.Path.replace", fail)
    for flag in flags:
        assert call(*argv, *flag, "--seed", "1", "--precision-mode", "origin").status in (1, 130)
    assert contents() == before
