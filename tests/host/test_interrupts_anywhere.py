"""Wherever a Ctrl-C lands, it reaches the caller, and the same work succeeds afterwards.

Python takes a signal as a function starts or a built-in returns. A profiler sees both, so it can raise the interrupt
at a chosen place, with no clock and no luck.
"""

import contextvars
import functools
import gc
import inspect
import os
import sys

import numpy as np
import pytest
import threadpoolctl
from support import ROOT
from support.fuzz import sample
from support.graph import A2, A5, assert_same, body, model, node

import ascend_sim as sim
from ascend_sim import ascendc, kernel, micro
from ascend_sim.graph.reference import guard

X, TRUE = np.arange(64, dtype=np.float32), np.array(True)
OURS, THEIRS = os.path.dirname(sim.__file__), ("contextlib.py", "weakref.py")


def a_loop():
    inner = body([node("Add", "v,x", "w")], {"i": np.array(0), "go": TRUE, "v": X}, {"go": TRUE, "w": X})
    feeds = {"x": X, "n": np.array(2)}
    session = sim.InferenceSession(model([node("Loop", "n,,x", "y", body=inner)], feeds, "y"), A2, threads=1)
    return lambda: assert_same(session.run(None, feeds), [3 * X])


def a_plan_and_its_replay():
    nodes = [node("MatMul", "x,w", "m"), node("Relu", "m", "r"), node("Neg", "r", "y")]
    proto = model(nodes, {"x": X}, "y", {"w": np.eye(64, dtype=np.float32)})
    session = sim.InferenceSession(proto, A5, threads=1)
    return lambda: [assert_same(session.run(None, {"x": x}), [-x]) for x in (X, 2 * X)]


def a_node_on_the_reference():
    feeds = {"x": X, "axis": np.array(0)}
    session = sim.InferenceSession(model([node("CumSum", "x,axis", "y")], feeds, "y"), A5, threads=1)
    return lambda: assert_same(session.run(None, feeds), [X * (X + 1) / 2])


def operators_on_a_device_that_ends():
    return lambda: assert_same(sim.ops.cast(sim.Device(A2, threads=1).tensor(X), "int32").numpy(), X.astype(np.int32))


def a_stream():
    device = sim.Device(A2, threads=1)
    x = device.tensor(X)

    def work():
        executor, stream = sim.Executor(device), device.stream()
        with device.profile() as profile:
            y = sim.ops.add(x, x, executor=executor)
            executor.launch(stream)
            stream.synchronize()
        assert_same(y.numpy(), 2 * X)
        assert len(profile.tasks) == 1

    return work


def a_kernel():
    @micro.vector_function
    def double(buffer):
        x = micro.RegTensor(np.float32)
        micro.load_align(x, buffer)
        micro.add(x, x, x, micro.create_mask(np.float32))
        micro.store_align(buffer, x, micro.create_mask(np.float32))

    def twice(y, x):
        buffer, start = kernel.alloc(np.float32, 64), 32 * kernel.get_block_idx()
        kernel.data_copy(buffer, x, 64)
        kernel.pipe_barrier("ALL")
        double(buffer)
        kernel.pipe_barrier("ALL")
        kernel.data_copy(y[start:], buffer[start:], 32)

    device = sim.Device(A5, threads=2)

    def work():
        device.launch(twice, 2, y := device.empty(64, np.float32), device.tensor(X))
        assert_same(y.numpy(), 2 * X)

    return work


def blocks_at_a_barrier():
    def fill(y):
        buffer = kernel.alloc(np.float32, 32)
        kernel.duplicate(buffer, 1, 32)
        kernel.sync_all()
        kernel.data_copy(y[32 * kernel.get_block_idx() :], buffer, 32)

    device = sim.Device(A2, threads=2)

    def work():
        device.launch(fill, 2, y := device.empty(64, np.float32))
        assert_same(y.numpy(), X**0)

    return work


@functools.cache
def compiled_add():
    return ascendc.compile(ROOT / "examples/add.asc").add


def a_kernel_in_ascend_c():
    add, device = compiled_add(), sim.Device(A5, threads=1)

    def work():
        device.launch(add, 1, z := device.empty(64, np.float32), device.tensor(X), device.tensor(X), 64)
        assert_same(z.numpy(), 2 * X)

    return work


def watch(work, at_place):
    def profiler(frame, event, _):
        # Closing a generator looks like a call, but takes no signal.
        is_call = event == "call" and not frame.f_code.co_flags & inspect.CO_GENERATOR
        if is_call or event == "c_return":
            if frame.f_code.co_filename.startswith(OURS):
                at_place((frame.f_code, frame.f_lineno))
            elif frame.f_code.co_filename.endswith(THEIRS):
                at_place((frame.f_code, frame.f_lineno, frame.f_back.f_code))

    gc.disable()  # or what other work left behind would be finalised here
    sys.setprofile(profiler)
    try:
        work()
    finally:
        sys.setprofile(None)
        gc.enable()


def interrupt(work, place):
    """Raise KeyboardInterrupt at `place`. Return whether the work reached it."""
    raised = []

    def at_place(here):
        if here == place:
            raised.append(KeyboardInterrupt())
            raise raised[0]  # which also removes the profiler

    try:
        watch(work, at_place)
    except KeyboardInterrupt as caught:
        assert [caught] == raised
        # While its traceback lives, a clean-up that was put off has not yet run.
        with pytest.raises(sim.KernelError, match="belongs inside a kernel"):
            kernel.get_block_idx()
        assert not guard._IS_QUIET.get()
    else:
        assert not raised, "it was swallowed"
    return bool(raised)


@pytest.mark.parametrize(
    "prepare",
    [a_loop, a_plan_and_its_replay, a_node_on_the_reference, operators_on_a_device_that_ends, a_stream, a_kernel,
     blocks_at_a_barrier, a_kernel_in_ascend_c],
)  # fmt: skip
def test_at_each_place(prepare):
    prepare()()  # for the imports
    places, reached, threads = {}, 0, threadpoolctl.threadpool_info()
    watch(prepare(), places.setdefault)
    tried = sample(places, 300)
    for place in tried:
        work = prepare()
        try:
            reached += interrupt(work, place)
            work()
        except Exception as error:
            error.add_note(f"interrupted at {place}")
            raise
    assert reached > len(tried) / 2
    assert threadpoolctl.threadpool_info() == threads


def test_the_collector_sets_no_context_variable_when_it_closes_a_profile():
    """An interrupt can leave a profile to the collector. Python 3.11 crashes if one `set` runs inside another."""
    device = sim.Device(A2, threads=1)
    abandoned = device.profile()
    profile, before = abandoned.__enter__(), dict(contextvars.copy_context())
    del abandoned
    assert all(value is before[variable] for variable, value in contextvars.copy_context().items())
    sim.ops.cast(device.tensor(X), "int32")
    assert not profile.tasks
