"""A run's host cost, measured by counts instead of time and memory."""

import gc
import random
import sys
import tracemalloc

import numpy as np
import pytest
import threadpoolctl
from support.graph import A2, model, node

import ascend_sim as sim
from ascend_sim.graph.reference import Evaluator
from ascend_sim.ops import sequences
from ascend_sim.runtime import l2_residency, workspace
from ascend_sim.runtime._storage import Slot
from ascend_sim.runtime.context import context_of

X = np.ones(8, np.float32)


def lines_run(action):
    count, before = 0, sys.gettrace()

    def trace(frame, event, argument):
        nonlocal count
        count += event == "line"
        return trace

    sys.settrace(trace)
    try:
        action()
    finally:
        sys.settrace(before)
    return count


def fan(op_type, count):
    """Every result lives until the last node, and each has a weight of its own."""
    nodes = [node("Add", f"x,w{at}", f"a{at}") for at in range(count)]
    nodes += [node(op_type, f"a{at}", f"b{at}") for at in range(count)]
    nodes.append(node("Concat", ",".join(f"b{at}" for at in range(count)), "y", axis=0))
    return model(nodes, {"x": X}, "y", {f"w{at}": X + at for at in range(count)})


@pytest.mark.parametrize("op_type", ["Softmax", "Sin"])
def test_work_grows_in_step_with_the_width_of_a_graph(op_type):
    def cost(count):
        graph = fan(op_type, count)
        return lines_run(lambda: sim.InferenceSession(graph, A2).run(None, {"x": X}))

    cost(2)  # imports, and tables that are read once
    small, middle, large = cost(20), cost(40), cost(240)
    assert (large - middle) / 200 < 1.03 * (middle - small) / 20


@pytest.mark.parametrize("seed", range(20))
def test_a_tensor_takes_the_last_free_bucket(seed):
    chance, lives = random.Random(seed), {}
    for at in range(chance.randrange(1, 70)):
        first_write = at + chance.randrange(8)
        last_read = chance.choice([None, first_write + 1, first_write + 3, first_write + 20])
        lives[Slot(chance.randrange(1, 99))] = workspace.Lifetime(first_write, last_read, is_kept=chance.random() < 0.1)
    expected = []
    for slot, life in lives.items():
        free = [
            each for each in expected if not lives[each[-1]].is_result and lives[each[-1]].last_read < life.first_write
        ]
        if free:
            free[-1].append(slot)
        else:
            expected.append([slot])
    assert workspace.buckets(lives.items()) == [(each, max(slot.size for slot in each)) for each in expected]


def test_a_warm_launch_does_not_time_its_task_again():
    device = sim.Device(A2)
    a, b = device.tensor(X), device.tensor(X)
    sim.ops.add(a, b)
    before = l2_residency._cached_timing.cache_info()
    sim.ops.add(b, a)
    assert l2_residency._cached_timing.cache_info().misses == before.misses
    sim.ops.add(device.tensor(np.ones(77, np.float32))[3:11], a)
    assert l2_residency._cached_timing.cache_info().misses == before.misses + 1


def test_a_warm_run_of_one_node_is_short():
    session = sim.InferenceSession(model([node("Add", "x,x", "y")], {"x": X}, "y"), A2)
    session.run(None, {"x": X})
    assert lines_run(lambda: session.run(None, {"x": X})) < 400


def test_a_warm_run_has_no_python_for_each_task():
    def cost(layers):
        nodes, x = [], np.ones((8, 8), np.float32)
        for at in range(layers):
            nodes += [node("MatMul", f"x{at},w", f"a{at}"), node("Tanh", f"a{at}", f"b{at}")]
            nodes += [node("Transpose", f"b{at}", f"c{at}"), node("LayerNormalization", f"c{at},g", f"x{at + 1}")]
        session = sim.InferenceSession(model(nodes, {"x0": x}, f"x{layers}", {"w": x, "g": X}), "Ascend310P3")
        for _ in range(2):
            session.run(None, {"x0": x})
        return lines_run(lambda: session.run(None, {"x0": x})), len(session.last_profile.tasks)

    (short, few), (long, many) = cost(2), cost(12)
    assert many >= few + 20 and long < short + 10


def test_runs_with_new_shapes_leave_no_tensors_behind():
    session = sim.InferenceSession(model([node("Add", "x,x", "y")], {"x": X}, "y"), A2)

    def tensors_after(sizes):
        for size in sizes:
            session.run(None, {"x": np.ones(size, np.float32)})
        gc.collect()
        return sum(type(each) is sim.Tensor and each.device is session.device for each in gc.get_objects())

    assert tensors_after(range(2, 20)) == tensors_after(range(20, 60))


def test_the_reference_holds_blas_to_one_thread(monkeypatch):
    seen, evaluate = [], Evaluator._evaluate

    def watched(self, inputs):
        seen.extend(found["num_threads"] for found in threadpoolctl.threadpool_info() if found["user_api"] == "blas")
        return evaluate(self, inputs)

    monkeypatch.setattr(Evaluator, "_evaluate", watched)
    with threadpoolctl.threadpool_limits(2):
        sim.InferenceSession(model([node("Sin", "x", "y")], {"x": X}, "y"), A2).run(None, {"x": X})
    assert set(seen) == {1}


def test_a_large_graph_spaces_out_collections_only_while_it_runs():
    seen, before = [], gc.get_threshold()
    nodes = [node("Identity", f"v{at}", f"v{at + 1}") for at in range(2000)]
    session = sim.InferenceSession(model([*nodes, node("Neg", "v2000", "y")], {"v0": X}, "y"), A2)
    context_of(session.device).on_task = lambda name: seen.append(gc.get_threshold()[0])
    session.run(None, {"v0": X})
    assert min(seen) > before[0] and gc.get_threshold() == before


def test_appending_to_a_sequence_copies_nothing():
    device = sim.Device(A2)
    x, chain = device.tensor(X), [sequences.empty(device, np.float32)]
    tracemalloc.start()
    for _ in range(2000):
        chain.append(sequences.insert(chain[-1], x))
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    branch = sequences.insert(chain[5], device.tensor(X + 1))
    assert held < 2000 * 1000 and [len(each) for each in chain] == list(range(2001))
    assert (branch[5].numpy()[0], chain[6][5].numpy()[0]) == (2, 1)
