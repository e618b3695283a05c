"""Sweeps, on local processes, on threads and on a local Dask cluster."""

import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from support.graph import A2, A5, P3, model, node

import ascend_sim as sim
from ascend_sim.analysis import sweep
from ascend_sim.graph.onnx import registry

X = np.float32([[300, -300]])
MODEL = model([node("Mul", "x,x", "square"), node("Sqrt", "square", "y")], {"x": X}, "y")
SHAPES = [{"x": (1, 8)}, {"x": (512, 512)}]
JOIN = onnx.parser.parse_model("""
    <ir_version: 8, opset_import: ["": 17]>
    join (seq(float[1, 2]) s, int64 k) => (float[n, 2] y) {
        joined = ConcatFromSequence<axis = 0>(s)
        factor = Cast<to = 1>(k)
        y = Mul(joined, factor)
    }""")
needs_fork = pytest.mark.skipif(multiprocessing.get_all_start_methods()[0] != "fork", reason="workers are not forked")


def test_each_point_is_the_sessions_own_estimate(tmp_path):
    onnx.save(MODEL, tmp_path / "m.onnx")
    found = sim.sweep(tmp_path / "m.onnx", [A2, A5.lower()], SHAPES, ["fp16", "origin"])
    assert [(p.soc, p.input_shapes, p.precision_mode) for p in found.points] == [
        (soc, shapes, mode) for soc in (A2, A5) for shapes in SHAPES for mode in ("fp16", "origin")
    ]
    for point in found.points:
        profile = sim.InferenceSession(MODEL, point.soc, precision_mode=point.precision_mode).estimate(
            point.input_shapes
        )
        assert (point.duration_us, point.peak_bytes, point.error) == (profile.duration_us, profile.peak_bytes, None)
    assert f"{found.points[-1].duration_us:,.1f}" in str(found).splitlines()[9]


def test_a_comparison_takes_arrays_or_seeds_them():
    with ThreadPoolExecutor(2) as threads:
        given, seeded = sim.sweep(MODEL, P3, [{"x": X}, SHAPES[0]], compare=True, executor=threads).points
    assert given.first_wrong_node == "n_square" and given.relative_error == pytest.approx(
        1 - 65504**0.5 / 300, abs=1e-3
    )
    assert seeded.first_wrong_node is None and 0.9999 < seeded.cosine <= 1


def test_a_failed_point_leaves_the_others():
    found = sim.sweep(MODEL, [P3, A2], [SHAPES[0], {"x": (3,)}], "mixed_bfloat16")
    causes = ["no bfloat16", "no bfloat16", None, "must have the shape"]
    for point, cause in zip(found.points, causes, strict=True):
        assert (point.error is None and point.duration_us > 0) if cause is None else cause in point.error
    assert "[2] failed: input 'x' must have the shape" in str(found)


@needs_fork
def test_a_worker_that_dies_loses_only_its_own_point(monkeypatch):
    monkeypatch.setattr(registry, "_USERS_PARSERS", {})
    sim.register_operator("Sqrt")(lambda dev, x: os._exit(1) if x.size == 2 else x)
    found = sim.sweep(MODEL, A2, [{"x": (1, size)} for size in range(1, 6)], compare=True)
    assert [point.error is not None for point in found.points] == [False, True, False, False, False]


def test_a_dask_cluster_gives_the_same_points():
    distributed = pytest.importorskip("distributed")
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster) as client:
        remote = sim.sweep(MODEL, [A2, P3], [*SHAPES, {}], executor=client.get_executor())
    with ThreadPoolExecutor(1) as thread:
        assert remote == sim.sweep(MODEL, [A2, P3], [*SHAPES, {}], executor=thread)
    assert [point.error is None for point in remote.points] == [True, True, False] * 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"socs": []}, "chips"),
        ({"socs": "Ascend1"}, "unknown chip"),
        ({"input_shapes": [(1, 2)]}, "dicts"),
        ({"executor": 2}, "Executor"),
        ({"model": "absent.onnx"}, "cannot read absent.onnx"),
        ({"model": None}, "a model is a path"),
        ({"model": sim.InferenceSession(MODEL, A2)}, "a model is a path"),
        ({"model": b"text"}, "not an ONNX model"),
        ({"model": model([node("Mystery", "x", "y")], {"x": X}, "y")}, "Mystery"),
        ({"precision_modes": ["fp16", "fp17"]}, "no precision mode 'fp17'"),
        ({"keep_dtype": ["nobody"]}, "nobody"),
        ({"keep_dtype": 3}, "keep_dtype"),
        ({"input_shapes": [SHAPES[0], {"z": (1,)}]}, "'z' is not an input"),
        ({"input_shapes": None}, "'x' is missing"),
        ({"model": JOIN, "input_shapes": {"s": (2,)}}, "list of arrays"),
        *(({"tolerance": wrong}, "tolerance") for wrong in (None, "a", np.nan, np.inf, -1)),
    ],
)
def test_a_wrong_call_is_refused_before_any_work(arguments, cause):
    with pytest.raises(sim.SimError, match=cause):
        sim.sweep(**{"model": MODEL, "socs": A2, "input_shapes": SHAPES} | arguments)


def test_sequences_and_numpy_scalars_are_values():
    inputs = [{"s": [X, X, X], "k": np.int64(factor)} for factor in (2, 300)]
    fits, overflows = sim.sweep(JOIN, A2, inputs, compare=True, keep_dtype=None).points
    assert fits.input_shapes == {"s": (3,), "k": ()}
    assert fits.relative_error == 0 and overflows.relative_error > 0.01


def test_a_model_from_a_pipe_or_a_view_reaches_every_point(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    (writer := threading.Thread(target=pipe.write_bytes, args=[MODEL.SerializeToString()], daemon=True)).start()
    with ThreadPoolExecutor(1) as thread:
        piped = sim.sweep(pipe, A2, SHAPES, executor=thread)
    writer.join()
    assert piped == sim.sweep(memoryview(MODEL.SerializeToString()), A2, SHAPES) and piped.points[1].duration_us


def test_the_model_that_was_read_for_the_check_is_not_kept(monkeypatch):
    graphs, seen, read = [], [], sweep.loading.read

    def watched(source, **keywords):
        graphs.append(weakref.ref((imported := read(source, **keywords)).graph))
        return imported

    monkeypatch.setattr(sweep.loading, "read", watched)
    monkeypatch.setattr(sweep, "_work", lambda job: seen.append((graphs[0](), job.model is MODEL)) or job.point)
    gc.disable()
    try:
        with ThreadPoolExecutor(1) as thread:
            sim.sweep(MODEL, A2, SHAPES[0], executor=thread)
    finally:
        gc.enable()
    assert seen == [(None, True)]


@needs_fork
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_workers_end_with_a_parent_that_is_killed(number):
    script = """if True:
        import os, time
        from ascend_sim.analysis import workers
        def stay(job):
            os.write(1, b"started\\n")
            time.sleep(600)
        list(workers.on_processes(stay, dict.fromkeys(range(2))))"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, start_new_session=True) as parent:
        assert parent.stdout.readline() == b"started\n"
        parent.send_signal(number)
        try:
            parent.communicate(timeout=120)  # the pipe ends once no worker holds it
        except subprocess.TimeoutExpired:
            os.killpg(parent.pid, signal.SIGKILL)
            raise
    assert parent.returncode == -number


@needs_fork
def test_ctrl_c_in_a_hook_of_fork_is_not_lost():
    script = """if True:
        import multiprocessing, os, signal
        from ascend_sim.analysis import workers
        signal.signal(signal.SIGINT, signal.default_int_handler)
        os.register_at_fork(after_in_parent=lambda: signal.raise_signal(signal.SIGINT))
        try:
            list(workers.on_processes(str, dict.fromkeys(range(2))))
        except KeyboardInterrupt:
            print("interrupted", multiprocessing.active_children())"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("interrupted []\n", "")
