"""TPipe, its queues and buffers, flags and Mutex."""

import numpy as np
import pytest
from support.kernel import REGISTERS, device, every_family, fault, flag, in_ub

from ascend_sim import kernel

VALUES = np.arange(640, dtype=np.float32)


def result_of(dev, fn, *args, **options):
    y = dev.empty(640, np.float32)
    dev.launch(fn, 1, y, dev.tensor(VALUES), *args, **options)
    return y.numpy()


@every_family
@pytest.mark.parametrize("buffers", [1, 2, 4])
def test_queues_and_scratch(soc, buffers):
    def triple(y, x):
        pipe, inbox, outbox, scratch = kernel.TPipe(), kernel.TQue("VECIN"), kernel.TQue("VECOUT"), kernel.TBuf()
        pipe.init_buffer(inbox, buffers, 250)
        pipe.init_buffer(outbox, buffers, 256)
        pipe.init_buffer(scratch, 512)
        twice = scratch.get_with_offset(np.float32, 64, 256)
        for at in range(0, 640, 64):
            src = inbox.alloc_tensor(np.float32)
            kernel.data_copy(src, x[at:], 64)
            inbox.en_que(src)
            src, dst = inbox.de_que(), outbox.alloc_tensor(np.float32)
            kernel.add(twice, src, src, 64)
            kernel.add(dst, scratch.get(np.float32)[64:], src, 64)
            inbox.free_tensor(src)
            outbox.en_que(dst)
            dst = outbox.de_que(np.float32)
            kernel.data_copy(y[at:], dst, 64)
            outbox.free_tensor(dst)

    assert (result_of(device(soc), triple) == 3 * VALUES).all()


@every_family
def test_a_bound_queue_is_first_in_first_out_and_a_reset_frees_everything(soc):
    def relay(y, x):
        pipe = kernel.TPipe()
        for _ in range(70):  # more queues and bytes than fit at once
            queue = kernel.TQueBind("VECIN", "VECOUT", 2)
            pipe.init_buffer(queue, 2, 8192)
            for at in (0, 320):
                assert queue.has_idle_buffer() and queue.vacant_in_que()
                tile = queue.alloc_tensor(np.float32)
                kernel.data_copy(tile, x[at:], 320)
                queue.en_que(tile)
            assert (queue.has_idle_buffer(), queue.vacant_in_que(), queue.get_tensor_count_in_que()) == (
                False,
                False,
                2,
            )
            for at in (0, 320):
                tile = queue.de_que()
                kernel.data_copy(y[at:], tile, 320)
                queue.free_tensor(tile)
            assert not queue.has_tensor_in_que()
            pipe.reset()

    assert (result_of(device(soc), relay) == VALUES).all()


@pytest.mark.parametrize(("soc", "ids"), [("Ascend910A", 4), ("Ascend910B4", 8)])
def test_event_ids(soc, ids):
    def take(wanted):
        pipe = kernel.TPipe()
        assert pipe.fetch_event_id("V_S") == pipe.fetch_event_id("V_S") == 0
        assert [pipe.alloc_event_id("V_S") for _ in range(wanted)] == list(range(wanted))
        assert pipe.alloc_event_id("S_V") == 0
        pipe.release_event_id("V_S", 2)
        assert pipe.alloc_event_id("V_S") == 2

    device(soc).launch(take, 2, ids)
    assert fault(device(soc), take, ids + 1).kind == "queue-misuse"
    device(soc).launch(flag, 1, "V_MTE3", ids - 1)
    assert fault(device(soc), flag, "V_MTE3", ids).kind == "out-of-range"


def test_a_freed_buffer_keeps_its_id_until_free_all_event():
    def run():
        with kernel.TPipe() as pipe:
            queue = kernel.TQue("VECIN")
            pipe.init_buffer(queue, 2, 32)
            for _ in range(2):
                queue.free_tensor(queue.alloc_tensor(np.uint8))
            seen.append(pipe.fetch_event_id("V_MTE2"))
            kernel.TQue("VECIN").free_all_event()  # it has no buffers, so nothing happens
            seen.append(pipe.fetch_event_id("V_MTE2"))
            queue.free_all_event()
            seen.append(pipe.fetch_event_id("V_MTE2"))

    seen = []
    device().launch(run, 1)
    assert seen == [2, 2, 0]


def doubled(steps):
    """A kernel from steps such as "load +MTE2_V -MTE2_V": + sets a flag, - waits, < locks and > unlocks."""

    def run(y, x):
        tile = kernel.alloc(np.float32, 640)
        work = {
            "load": lambda: kernel.data_copy(tile, x, 640),
            "add": lambda: kernel.add(tile, tile, tile, 640),
            "store": lambda: kernel.data_copy(y, tile, 640),
        }
        sync = {"+": kernel.set_flag, "-": kernel.wait_flag, "<": kernel.Mutex.lock, ">": kernel.Mutex.unlock}
        for step in steps.split():
            if step in work:
                work[step]()
            elif step[0] == "|":
                kernel.pipe_barrier(step[1:])
            else:
                sync[step[0]](step[1:], 3)

    return run


@pytest.mark.parametrize(
    "steps",
    [
        "load -MTE2_V +MTE2_V add -V_MTE3 +V_MTE3 store",
        "-V_MTE3 -MTE2_V load +MTE2_V add +V_MTE3 store",
        "load |ALL add |ALL store",
        "<MTE2 load >MTE2 <V add >V <MTE3 store >MTE3 <MTE2 load >MTE2 <V add >V <MTE3 store >MTE3",
    ],
)
def test_ways_to_order_the_pipes(steps):
    assert (result_of(device(REGISTERS), doubled(steps)) == 2 * VALUES).all()


@pytest.mark.parametrize(
    ("steps", "kind"),
    [
        ("-MTE2_V", "deadlock"),
        ("load -MTE2_V add +MTE2_V", "deadlock"),
        ("-MTE2_V |ALL +MTE2_V", "deadlock"),
        ("-MTE2_V -MTE2_V +MTE2_V", "deadlock"),
        ("-MTE2_V -V_MTE2 +MTE2_V +V_MTE2", "deadlock"),
        ("-V_S +V_S", "deadlock"),
        ("-MTE2_V +MTE2_V load add", "read-after-write"),
        ("<V <MTE2", "deadlock"),
        (">V", "mutex-misuse"),
        ("<V >MTE2", "mutex-misuse"),
        ("<V", "mutex-misuse"),
        ("<MTE2 >MTE2 load <V add >V", "read-after-write"),
        ("<MTE2 load >MTE2 <MTE2 load >MTE2", "write-after-write"),
    ],
)
def test_ways_that_do_not(steps, kind):
    dev = device(REGISTERS)
    assert fault(dev, doubled(steps), dev.tensor(VALUES), dev.tensor(VALUES)).kind == kind


def test_only_a_950_has_a_mutex():
    assert fault(device(), kernel.Mutex.lock, "V", 0).kind == "unsupported"


def test_explicit_flags_stand_in_for_automatic_sync():
    def body(x):
        kernel.adds(x, x, 1, 8)
        kernel.pipe_barrier("V")
        kernel.muls(x, x, 2, 8)
        flag("V_S")
        x.set_value(0, x.get_value(7))
        flag("S_V")
        kernel.adds(x, x, 1, 8)

    assert list(in_ub(device(), body, VALUES[:8], auto_sync=False)) == [17, 5, 7, 9, 11, 13, 15, 17]
