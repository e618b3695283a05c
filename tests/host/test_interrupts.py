"""Ctrl-C ends a run that is under way, and the device or session goes on.

Each run is far longer than the wait for the signal. Nothing is timed: one that ignored it would have all its results.
"""

import contextlib
import gc
import itertools
import multiprocessing
import signal
import sys
import threading
import time
import traceback

import numpy as np
import pytest
from support.cli import call
from support.graph import A2, A5, assert_same, body, by_onnxruntime, model, node

import ascend_sim as sim
from ascend_sim import kernel
from ascend_sim.host._threads import ThreadPool
from ascend_sim.launch import plan
from ascend_sim.runtime import _aicpu_kernels
from ascend_sim.runtime._aicpu_kernels import Kind, Operation
from ascend_sim.runtime.pieces import PIECE, pieces

X, TRUE = np.float32([1]), np.array(True)


def is_inside(function):
    frames = traceback.walk_stack(sys._current_frames()[threading.main_thread().ident])
    return any(frame.f_code.co_qualname == function for frame, _ in frames)


@contextlib.contextmanager
def ctrl_c(when=None):
    """It comes once `when()` holds, or by default once the process has worked for 0.1 s, however busy the host is."""
    gc.collect()  # or the signal might land in the finaliser of what another library left behind
    start, ended = time.process_time(), threading.Event()

    def press():
        while not ended.wait(0.02):
            if when() if when else time.process_time() > start + 0.1:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                return

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        threading.Thread(target=press).start()
        yield
    finally:
        ended.set()
        signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_plan_inside_the_engine(threads):
    def spin(out, trips):
        buffer, spare = kernel.alloc(np.float32, 16384), kernel.alloc(np.float32, 16384)
        kernel.duplicate(buffer, 1, 16384)
        with plan.loop(trips):
            kernel.ln(spare, buffer, 16384)
        kernel.pipe_barrier("ALL")
        kernel.data_copy(out, buffer, 8)

    device = sim.Device(A2, threads=threads)
    out = device.tensor(np.zeros(1 << 18, np.float32))

    def planned(*trips):
        shares = [plan.Share((8 * at,), (count,)) for at, count in enumerate(trips)]
        return plan.Plan(device._processor, spin, [(out._type, out.size)], shares)

    # The calling thread may itself be busy, or be waiting for a worker.
    for long in (planned(10**5, 10**5), planned(100, 10**5)):
        with pytest.raises(KeyboardInterrupt), ctrl_c():
            long.run([out._address])
        assert not out.numpy()[8:].any()
    planned(1, 1).run([out._address])
    assert out.numpy().sum() == 16


def test_an_aicpu_kernel():
    memory, pool = np.int32([0, 1]), ThreadPool(1)
    operands = [(memory.ctypes.data, 8, offset, [0, 0], Kind.INT, 4) for offset in (0, 0, 4)]
    with pytest.raises(KeyboardInterrupt), ctrl_c():
        _aicpu_kernels.run(pool, 1, Operation.ADD, [2**31 - 1, 1], operands, 2**40)  # it counts its elements
    assert 0 < memory[0] < 2**31 - 1


@pytest.mark.parametrize("barriers_after", [0, 1])  # the launching thread waits for the other block, or is parked
def test_a_users_kernel(barriers_after):
    spinning = threading.Event()

    def spin(out, trips):
        buffer = kernel.alloc(np.float32, 8)
        kernel.duplicate(buffer, 1, 8)
        kernel.sync_all()
        for _ in trips if kernel.get_block_idx() else ():
            spinning.set()
            kernel.duplicate(buffer, 1, 8)
        for _ in range(barriers_after):
            kernel.sync_all()
        kernel.pipe_barrier("ALL")
        kernel.data_copy(out[8 * kernel.get_block_idx() :], buffer, 8)

    device, trips = sim.Device(A2, threads=2), itertools.repeat(0, 10**7)
    out = device.tensor(np.zeros(16, np.float32))
    with pytest.raises(KeyboardInterrupt), ctrl_c(spinning.is_set):
        device.launch(spin, 2, out, trips)
    assert "block 1" not in [thread.name for thread in threading.enumerate()]
    assert next(trips, None) == 0 and not out.numpy()[8:].any()
    device.launch(spin, 2, out, ())
    assert out.numpy().all()


def long_loop():
    inner = body([node("Add", "v,x", "w")], {"i": np.array(0), "go": TRUE, "v": X}, {"go": TRUE, "w": X})
    return model([node("Loop", "n,,x", "y", body=inner)], {"x": X, "n": np.array(0)}, "y")


def test_a_loop():
    session = sim.InferenceSession(long_loop(), A5)
    with pytest.raises(KeyboardInterrupt), ctrl_c():
        session.run(None, {"x": X, "n": np.array(10**5)})
    assert_same(session.run(None, {"x": X, "n": np.array(2)}), [3 * X])


def test_one_long_call_of_the_reference():
    feeds = {"x": np.ones(1 << 22, np.float32), "y": X}
    session = sim.InferenceSession(model([node("Einsum", "x,y", "z", equation="i,j->")], feeds, "z"), A5)
    begun, released, finished = threading.Event(), threading.Event(), []

    def deaf(inputs):
        begun.set()
        with contextlib.suppress(KeyboardInterrupt):
            released.wait()
        finished.append(True)

    session._graph.nodes[0].evaluator._evaluate = deaf
    with pytest.raises(KeyboardInterrupt), ctrl_c(lambda: begun.is_set() and is_inside("Future.result")):
        session.run(None, feeds)
    released.set()
    assert not finished
    del session._graph.nodes[0].evaluator._evaluate
    assert session.run(None, {"x": X, "y": X}) == [1]


def test_compare_and_sweep(tmp_path):
    (path := tmp_path / "m.onnx").write_bytes(long_loop().SerializeToString())
    np.savez(tmp_path / "in.npz", **(feeds := {"x": X, "n": np.array(10**5)}))
    with ctrl_c(lambda: is_inside("_Trips.go")):
        assert call("compare", str(path), "--soc", A5, "-i", str(tmp_path / "in.npz")).status == 130
    others = set(multiprocessing.active_children())
    with pytest.raises(KeyboardInterrupt), ctrl_c(lambda: is_inside("as_completed")):
        sim.sweep(path, [A2, A5], feeds, ["fp16", "origin"], compare=True)
    assert set(multiprocessing.active_children()) <= others


@pytest.mark.parametrize("shape", [(), (2 * PIECE + 1,), (2, 1, PIECE + 1), (3, 5, PIECE // 7)])
def test_the_pieces_of_an_array_are_short_and_cover_it_once(shape):
    counts = np.zeros(shape, np.uint8)
    for piece in pieces(shape):
        assert counts[piece].size <= PIECE and counts[piece].ndim == len(shape)
        counts[piece] += 1
    assert (counts == 1).all()


def test_hosted_operators_work_in_pieces(monkeypatch):
    feeds = {"x": np.arange(360.0).reshape(2, 5, 6, 6), "b": np.arange(6.0)}
    nodes = [node("Div", "x,x", "a"), node("Max", "x,b", "m"), node("MaxPool", "m", "p", kernel_shape=[2, 2])]
    proto = model([*nodes, node("Transpose", "p", "t")], feeds, "a,t")
    whole = sim.InferenceSession(proto, A5).run(None, feeds)
    for module in ("runtime.pieces", "ops.pooling"):
        monkeypatch.setattr(f"ascend_sim.{module}.PIECE", 20)
    assert_same(sim.InferenceSession(proto, A5).run(None, feeds), whole)


@pytest.mark.parametrize("piece", [4, 20, 100])
def test_gathers_pads_and_wide_reductions_work_in_pieces(monkeypatch, piece):
    monkeypatch.setattr("ascend_sim.runtime.pieces.PIECE", piece)
    feeds = {"x": np.random.default_rng(0).integers(-99, 99, (3, 4, 5, 6))}
    constants = {"picks": [[2, -1, 0], [1, 1, 2]], "pads": [1, 0, 2, 3, 2, 1, 0, 4], "a": [1, 3], "b": [0, 2]}
    nodes = [node("Gather", "x,picks", f"gather{axis}", axis=axis) for axis in range(4)]
    nodes += [node("Pad", "x,pads", mode, mode=mode) for mode in ("constant", "edge", "reflect")]
    nodes += [node(op, f"x,{axes}", op + axes) for op in ("ReduceSum", "ReduceMin") for axes in "ab"]
    proto = model(nodes, feeds, ",".join(each.output[0] for each in nodes), constants)
    session = sim.InferenceSession(proto, A2, precision_mode="origin")
    assert_same(session.run(None, feeds), by_onnxruntime(proto, feeds))
    assert {task.fidelity for task in session.last_profile.tasks if task.name.startswith("n_Reduce")} == {"tile"}


@pytest.mark.parametrize("dtype", [None, "float16", "int4"])
def test_an_upload_works_in_pieces(monkeypatch, dtype):
    monkeypatch.setattr("ascend_sim.runtime.pieces.PIECE", 7)
    values = np.random.default_rng(0).integers(-8, 8, (3, 5, 9)).T
    np.testing.assert_array_equal(sim.Device(A5).tensor(values, dtype).numpy().astype(int), values)


def test_an_ascend_c_block_on_another_thread(tmp_path):
    (source := tmp_path / "spin.asc").write_text("""
        #include "kernel_operator.h"
        using namespace AscendC;
        __global__ __aicore__ void spin(__gm__ float* out, int trips) {
            LocalTensor<float> buffer = LocalMemAllocator<Hardware::UB>().Alloc<float, 8>();
            SyncAll();
            for (int trip = 0; trip < trips * GetBlockIdx(); ++trip) Duplicate(buffer, 1.0f, 8);
            out[GetBlockIdx()] = 1;
        }""")
    spin, device = sim.ascendc.compile(source, soc=A2).spin, sim.Device(A2)
    out = device.tensor(np.zeros(2, np.float32))
    with pytest.raises(KeyboardInterrupt), ctrl_c(lambda: is_inside("Thread.join")):
        device.launch(spin, 2, out, 2 * 10**7)
    assert out.numpy().tolist() == [1, 0]
    device.launch(spin, 2, out, 1)
    assert out.numpy().all()
