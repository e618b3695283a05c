"""Buffers and queues at the cube's positions."""

import numpy as np
import pytest
from support.checker import A2, A5, OLD, launch

import ascend_sim as sim
from ascend_sim import kernel

KIB = 1024


def on_cube(function, soc=A2):
    launch(kernel.cube(lambda y, x: function()), soc=soc)


@pytest.mark.parametrize(
    ("soc", "position", "memory", "size"),
    [
        (A2, "A1", "L1", 512 * KIB), (A2, "C1", "L1", 512 * KIB), (A2, "A2", "L0A", 64 * KIB),
        (A2, "B2", "L0B", 64 * KIB), (A2, "CO1", "L0C", 128 * KIB), (A2, "C2", "BT", KIB),
        (A5, "CO1", "L0C", 256 * KIB), (A5, "C2", "BT", 4 * KIB), (A5, "C2PIPE2GM", "FB", 4 * KIB),
        (OLD, "B1", "L1", 1024 * KIB), (OLD, "C2", "L0C", 256 * KIB), ("Ascend310B4", "C2", "BT", KIB),
    ],
)  # fmt: skip
@pytest.mark.parametrize("how", ["alloc", "address", "queue", "pool"])
def test_each_position_holds_what_its_memory_does(soc, position, memory, size, how):
    def fill(extra):
        kernel.alloc(np.uint8, 64)
        if how == "alloc":
            kernel.alloc(np.uint8, size + extra, position=position)
        elif how == "address":
            kernel.alloc(np.uint8, 32 + extra, size - 32, position)
        elif how == "queue":
            kernel.TPipe().init_buffer(kernel.TQue(position), 2, size // 2 + extra)
        else:
            kernel.TPipe().init_buf_pool(kernel.TBufPool(position), size + extra)

    on_cube(lambda: fill(0), soc)
    with pytest.raises(sim.KernelError, match=f"bytes of {memory}, but {soc} has {size:,}") as caught:
        on_cube(lambda: fill(1), soc)
    assert caught.value.kind == "ub-overflow"


@pytest.mark.parametrize(
    ("soc", "position", "event"),
    [
        (A2, "A1", "MTE2_MTE1"), (A2, "B2", "MTE1_M"), (A2, "C2", "MTE1_M"), (A2, "CO1", "M_FIX"),
        (A2, "C2PIPE2GM", "MTE1_FIX"), (A5, "TSCM", "MTE2_MTE1"), (OLD, "CO1", "M_V"), (OLD, "C1", "MTE2_V"),
        (OLD, "CO2", "V_MTE3"), ("Ascend310B4", "CO1", "M_FIX"),
    ],
)  # fmt: skip
def test_a_queue_takes_the_flags_of_its_position(soc, position, event):
    back, ids = "_".join(reversed(event.split("_"))), []

    def cycle():
        pipe, queue = kernel.TPipe(), kernel.TQue(position)
        pipe.init_buffer(queue, 1, 512)
        queue.en_que(queue.alloc_tensor(np.float16))
        ids.append((pipe.fetch_event_id(event), pipe.fetch_event_id(back)))
        queue.free_tensor(queue.de_que())
        ids.append((pipe.fetch_event_id(event), pipe.fetch_event_id(back)))

    on_cube(cycle, soc)
    assert ids == [(1, 0), (0, 1)]


@pytest.mark.parametrize(
    ("soc", "call", "kind", "text"),
    [
        (A2, lambda: kernel.alloc(np.uint8, 32, position="CO2"), "wrong-memory", "CO2, which is global memory"),
        (OLD, lambda: kernel.alloc(np.uint8, 32, position="C2PIPE2GM"), "unsupported", "has no FB"),
        (A2, lambda: kernel.TPipe().init_buffer(kernel.TQue("CO2"), 1, 32), "wrong-memory", "CO1 with Fixpipe"),
        (OLD, lambda: kernel.set_flag("M_FIX"), "unsupported", "has no FIX pipe"),
        (A2, lambda: kernel.TPipe().init_buffer(kernel.TQueBind("A2", "A1"), 1, 32), "queue-misuse", "from A2 to A1"),
        (A2, lambda: kernel.TBufPool("A1").init_buffer(kernel.TBuf("A2"), 32), "wrong-memory", "a pool in L1"),
        (A2, lambda: kernel.alloc(np.uint8, 32, position="A1").get_value(0), "wrong-memory", "wrong memory"),
        (A2, lambda: kernel.set_flag("M_MTE3"), "invalid-call", "not a HardEvent"),
        (A2, lambda: kernel.wait_flag("M_FIX"), "deadlock", "FIX waits for flag M_FIX"),
        (A2, lambda: kernel.set_flag("MTE1_M", 3), "flag-left-set", r"MTE1_M \(id 3\)"),
    ],
)
def test_mistakes(soc, call, kind, text):
    with pytest.raises(sim.KernelError, match=text) as caught:
        on_cube(call, soc)
    assert caught.value.kind == kind
    assert caught.value.lines[-1].file == __file__


def test_a_flag_for_the_other_kind_of_core_does_nothing():
    on_cube(lambda: kernel.wait_flag("MTE2_V"))
    launch(lambda y, x: kernel.wait_flag("M_FIX"))


@pytest.mark.parametrize("mistake", [None, "a new pipe", "a queue's tensor"])
def test_scratch_buffers_outlive_their_destroyed_pipe_until_the_next_allocation(mistake):
    def copy(y, x):
        for _ in range(300):  # more buffers in all than a core can have at once
            pipe, scratch, queue = kernel.TPipe(), kernel.TBuf(), kernel.TQue("VECIN")
            pipe.init_buffer(queue, 1, 32)
            pipe.init_buffer(scratch, 100 * KIB)
            queued = queue.alloc_tensor(np.float32)
            queue.free_tensor(queued)
            pipe.destroy()
        tile = queued if mistake == "a queue's tensor" else scratch.get(np.float32)
        if mistake == "a new pipe":
            kernel.TPipe().init_buffer(kernel.TBuf(), 32)
        kernel.data_copy(tile, x, 8)
        kernel.pipe_barrier("ALL")
        kernel.data_copy(y, tile, 8)

    if mistake is None:
        assert launch(copy)[:8].tolist() == list(range(8))
    else:
        with pytest.raises(sim.KernelError, match="after a TPipe gave its memory back"):
            launch(copy)


def test_only_a_placed_tensor_reaches_the_reserved_top_of_a_950s_ub():
    def through_the_top(y, x, address):
        top = kernel.alloc(np.float32, 64, address)
        kernel.data_copy(top, x, 64)
        kernel.pipe_barrier("ALL")
        kernel.data_copy(y, top, 64)

    dev, values = sim.Device(A5), np.arange(64, dtype=np.float32)
    x, y = dev.tensor(values), dev.empty(64, np.float32)
    with pytest.warns(sim.KernelWarning, match="from 253,952 on"):
        dev.launch(through_the_top, 1, y, x, 256 * KIB - 256)
    assert y.numpy().tolist() == values.tolist()
    with pytest.raises(sim.KernelError, match="ub-overflow"):
        dev.launch(through_the_top, 1, y, x, 256 * KIB - 224)
    with pytest.raises(sim.KernelError, match="has 253,952"):
        launch(lambda y, x: kernel.alloc(np.uint8, 248 * KIB + 1), soc=A5)
    with pytest.warns(sim.KernelWarning, match="from 253,952 on"):
        dev.launch(lambda: kernel.alloc(np.uint8, 256 * KIB), 1, allow="library-scratch")
    with pytest.raises(sim.KernelError, match="has 253,952"):
        dev.launch(lambda: kernel.alloc(np.uint8, 256 * KIB + 1), 1, allow="library-scratch")
