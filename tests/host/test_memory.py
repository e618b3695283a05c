"""A size that the chip or the host cannot hold is refused before any memory is touched.

The host is made to look small, so that a check that is missing costs a gigabyte and not the machine.
"""

import tracemalloc
import zipfile

import numpy as np
import pytest
from support.cli import call
from support.graph import A5, assert_same, model, node

import ascend_sim as sim
from ascend_sim.host import memory

ONE, GIGABYTE = np.ones(1, np.float32), 1 << 28  # of float32
HOSTS = {
    "plain": {"proc/meminfo": "MemAvailable: 400000 kB"},
    "in a group": {
        "proc/meminfo": "MemAvailable: 99000000 kB", "proc/self/cgroup": "0::/a/b",
        "sys/fs/cgroup/a/b/memory.max": "max", "sys/fs/cgroup/a/memory.max": "9400000000",
        "sys/fs/cgroup/a/memory.stat": "anon 9000000000",
    },
    "in an older group": {
        "proc/meminfo": "MemAvailable: 99000000 kB", "proc/self/cgroup": "5:cpu:/\n4:memory:/elsewhere",
        "sys/fs/cgroup/memory/memory.limit_in_bytes": "400000000",
    },
}  # fmt: skip


@pytest.fixture(autouse=True)
def small_host(request, tmp_path, monkeypatch):
    for name, content in HOSTS[getattr(request, "param", "plain")].items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    monkeypatch.setattr(memory, "ROOT", tmp_path)


# A node that makes about `n` elements, and its inputs.
GROWING = {
    "ConstantOfShape": lambda n: ({}, {"s": [n]}),
    "Expand": lambda n: ({}, {"x": ONE, "s": [n]}),
    "Tile": lambda n: ({}, {"x": ONE, "s": [n]}),
    "Range": lambda n: ({}, {"a": 0, "b": n, "c": 1}),
    "Pad": lambda n: ({}, {"x": ONE, "s": [0, n - 1]}),
    "Resize": lambda n: ({}, {"x": ONE, "": None, " ": None, "s": [n]}),
    "OneHot": lambda n: ({}, {"i": [0], "n": n, "v": np.float32([0, 1])}),
    "HannWindow": lambda n: ({}, {"n": n}),
    "RandomNormal": lambda n: ({"shape": [n]}, {}),
    "MaxUnpool": lambda n: ({"kernel_shape": [1]}, {"x": ONE[None, None], "i": [[[0]]], "s": [1, 1, n]}),
    "Conv": lambda n: ({"pads": [0, n - 1]}, {"x": ONE[None, None], "w": ONE[None, None]}),
    "RepeatWithPad": lambda n: ({"capacity": n}, {"x": ONE, "r": np.int32(1)}),
    "FillWindowCache": lambda n: ({"cache_depth": n}, {"x": ONE, "c": False}),
}


def growing(op_type, n, is_fed):
    attributes, inputs = GROWING[op_type](n)
    given = {name: np.asarray(value) for name, value in inputs.items() if name.strip()}
    nodes, feeds = [node(op_type, ",".join(map(str.strip, inputs)), "y", **attributes)], given if is_fed else {}
    return model(nodes, feeds, "y", {} if is_fed else given), feeds


@pytest.mark.parametrize("is_fed", [False, True])
@pytest.mark.parametrize("op_type", GROWING)
def test_a_result_beyond_the_host_or_the_chip_is_refused(op_type, is_fed):
    for n in (GIGABYTE, 1 << 40, 1 << 62, -5):
        proto, feeds = growing(op_type, n, is_fed)
        if n < 0 and op_type == "Range":
            continue
        with pytest.raises(sim.SimError, match="memory" if 0 < n < 1 << 62 else None):
            sim.InferenceSession(proto, A5, precision_mode="origin").run(None, feeds)


@pytest.mark.parametrize(
    ("only", "constants"),
    [
        (node("Tile", "x,r", "y"), {"r": [2, 1, 1 << 62]}),
        (node("RNN", "x,x,x", "y", hidden_size=1 << 62), {}),
        (node("MaxPool", "x", "y", kernel_shape=[1 << 40], auto_pad="SAME_UPPER"), {}),
    ],
)
def test_a_size_that_overflows_is_refused(only, constants):
    x = np.ones((2, 2, 2), np.float32)
    with pytest.raises(sim.SimError, match="n_y"):
        sim.InferenceSession(model([only], {"x": x}, "y", constants), A5).run(None, {"x": x})
    with pytest.raises(sim.SimError, match="n_y"):
        sim.InferenceSession(model([only], {"x": x}, "y", constants), A5).estimate({"x": x.shape})
    if constants:
        with pytest.raises(sim.SimError, match="n_y"):
            sim.InferenceSession(model([only], {}, "y", constants | {"x": x}), A5).run(None, {})


@pytest.mark.parametrize(
    ("only", "constants"),
    [
        (
            node("Einsum", "a,b", "y", equation="bij,bjk->bik"),
            {"a": np.ones((1, 100, 1)), "b": np.ones((4000, 1, 100))},
        ),
        (node("Einsum", "a,b", "y", equation="ij,ij->ij"), {"a": np.ones((6400, 1)), "b": np.ones((1, 6400))}),
        (node("Einsum", "a,b", "y", equation="...i,...j"), {"a": np.ones((1, 6400)), "b": np.ones((1, 6400))}),
        (node("Pad", "x,pads,,axes", "y"), {"x": ONE, "pads": [0, GIGABYTE // 4], "axes": np.int32([0])}),
        (node("OneHot", "i,n,v", "y"), {"i": np.zeros(2000, int), "n": np.int16(30000), "v": np.float32([0, 1])}),
    ],
)
def test_a_result_is_refused_before_it_is_computed(only, constants):
    with pytest.raises(sim.SimError, match=f"memory for the result of {only.op_type}"):
        sim.InferenceSession(model([only], {}, "y", constants), A5).run(None, {})


def test_a_session_goes_on_after_a_refusal_that_took_no_memory():
    proto, feeds = growing("OneHot", 1 << 25, is_fed=True)  # each of whose arrays would fit
    session = sim.InferenceSession(proto, A5)
    tracemalloc.start()
    try:
        with pytest.raises(sim.SimError, match="OneHot") as caught:
            session.run(None, feeds | {"i": np.int64([0, 0])})
        assert caught.value.status == 207001 and tracemalloc.get_traced_memory()[1] < 1 << 24
    finally:
        tracemalloc.stop()
    assert_same(session.run(None, feeds | {"n": np.array(2)}), [np.float32([[1, 0]])])


@pytest.mark.parametrize("op_type", ["Add", "MatMul", "Einsum"])
def test_a_product_of_small_operands_may_be_too_large(op_type):
    operands = {"a": np.ones((1 << 14, 1), np.float32), "b": np.ones((1, 1 << 14), np.float32)}
    nodes = [node(op_type, "a,b", "y", **{"equation": "ik,kj"} if op_type == "Einsum" else {})]
    for feeds, constants in ((operands, {}), ({}, operands)):
        with pytest.raises(sim.SimError, match="host has too little memory"):
            sim.InferenceSession(model(nodes, feeds, "y", constants), A5).run(None, feeds)


@pytest.mark.parametrize("small_host", HOSTS, indirect=True)
def test_a_device_refuses_what_its_host_lacks():
    device = sim.Device(A5)
    one, executor = device.tensor(ONE), sim.Executor(device)
    for _ in range(8):
        sim.ops.fill([GIGABYTE // 8], one, executor=executor)
    for attempt in (
        lambda: device.empty(GIGABYTE, np.float32), lambda: sim.ops.fill([GIGABYTE], one), executor.launch,
        lambda: device.tensor(np.broadcast_to(ONE, GIGABYTE)), one.as_strided([GIGABYTE], [0]).numpy,
    ):  # fmt: skip
        with pytest.raises(sim.SimError, match="host has too little memory"):
            attempt()
    assert sim.ops.fill([2], one).numpy().tolist() == [1, 1]


def test_the_command_line_refuses_inputs_that_the_host_cannot_hold(tmp_path):
    (path := tmp_path / "m.onnx").write_bytes(model([node("Neg", "x", "y")], {"x": ONE}, "y").SerializeToString())
    with zipfile.ZipFile(tmp_path / "x.npz", "w") as archive:
        archive.writestr("x.npy", b"")
        archive.getinfo("x.npy").file_size = 1 << 30
    with open(tmp_path / "x.npy", "wb") as sparse:
        sparse.truncate(1 << 30)
    for flags in (["--input-shape", f"x:{GIGABYTE}"], *(["-i", str(tmp_path / name)] for name in ("x.npz", "x.npy"))):
        result = call("run", str(path), "--soc", A5, *flags)
        assert result.status in (1, 2) and "too little memory" in result.err
    assert call("estimate", str(path), "--soc", A5, "--input-shape", f"x:{GIGABYTE}").status == 0
