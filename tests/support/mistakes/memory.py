"""Bounds, alignment, buffers and queues."""

import numpy as np

from ascend_sim import kernel, micro
from support.checker import A5, F32, X, lanes, loaded, mistake, queue_of, register, store, sync


@mistake("misaligned", "buffer `tile`", "byte offset 4", "32-byte boundary")
def copy_into_element_one(y, x, fixed):
    tile = kernel.alloc(F32, 128)
    kernel.data_copy(tile[8 if fixed else 1 :], x, 64)  # 1


@mistake("copy-rounded-down", "moves 16 of these 20 float32", warns=True, gives=X[:20])
def copy_of_twenty(y, x, fixed):
    tile = loaded(x)
    sync("V_MTE3")
    (kernel.data_copy_pad if fixed else kernel.data_copy)(y, tile, 20)  # 1


@mistake(
    "ub-overflow", "want 327,680 bytes", "196,608 available", "2 x 131,072  buffer `inputs`", " 65,536  buffer `work`"
)
def too_many_buffers(y, x, fixed):
    pipe, inputs, work = kernel.TPipe(), kernel.TQue("VECIN"), kernel.TBuf()
    pipe.init_buffer(inputs, 2, 32768 if fixed else 131072)  # 1
    pipe.init_buffer(work, 65536)


@mistake("ub-overflow", "200 x 1,024  buffer `tile`")
def alloc_in_a_loop(y, x, fixed):
    for _ in range(1 if fixed else 200):
        tile = kernel.alloc(F32, 256)  # 1
    kernel.duplicate(tile, 0, 256)


@mistake("library-scratch", "188,416", warns=True)
def buffer_in_the_library_scratch(y, x, fixed):
    tile, bits = loaded(x, 64), kernel.alloc(np.uint8, 32)
    kernel.alloc(np.uint8, 188_128 if fixed else 190_000)
    kernel.compare(bits, tile, tile, "EQ", 64)
    kernel.select(tile, bits, tile, tile, "VSEL_CMPMASK_SPR", 64)
    kernel.select(tile, bits, tile, 0, "VSEL_TENSOR_SCALAR_MODE", 64)  # 1


@mistake("out-of-bounds", "256 bytes past its end", "counter mode", "128 elements", "mask set", gives=2 * X[:64])
def count_mode_left_on(y, x, fixed):
    tile, out = loaded(x, 128), kernel.alloc(F32, 64)
    kernel.set_mask_count()
    kernel.set_vector_mask(128)  # 1
    kernel.abs(tile, tile, repeat=1)
    if fixed:
        kernel.set_mask_norm()
        kernel.reset_mask()
    kernel.add(out, tile, tile, repeat=1)  # 2
    store(y, out)


@mistake("out-of-bounds", "reads bytes 4000 to 4256 of global tensor `x`", "160 bytes past")
def full_tile_at_the_tail(y, x, fixed):
    kernel.data_copy_pad(kernel.alloc(F32, 64), x[1000:], 24 if fixed else 64)  # 1


@mistake("out-of-bounds", "writes", "buffer `out`", soc=A5, gives=X[:40])
def unmasked_tail_store(y, x, fixed):
    @micro.vector_function
    def copy(dst, src):
        micro.store_align(dst, register(src), lanes(40 if fixed else 64))  # 1

    out = kernel.alloc(F32, 40)
    copy(out, loaded(x))
    store(y, out, 40)


@mistake("out-of-bounds", "index 64", "which has 256 bytes", soc=A5, gives=X[1:64])
def gather_past_the_end(y, x, fixed):
    @micro.vector_function
    def shift(dst, src):
        index, value, mask = micro.RegTensor(np.int32), register(), lanes(63 if fixed else 64)
        micro.arange(index, 1)
        micro.gather(value, src, index.view(np.uint32), mask)  # 1
        micro.store_align(dst, value, mask)

    out = kernel.alloc(F32, 64)
    shift(out, loaded(x))
    store(y, out, 63)


@mistake("scatter-collision", "element 3", warns=True, soc=A5)
def lanes_scatter_to_one_element(y, x, fixed):
    @micro.vector_function
    def put(dst, src):
        index = micro.RegTensor(np.uint32)
        micro.duplicate(index, 3)
        micro.scatter(dst, register(src), index, lanes(1 if fixed else 2))  # 1

    put(kernel.alloc(F32, 64), loaded(x))


@mistake("wrong-memory", "from global memory to global memory", gives=X[:64])
def copy_between_global_tensors(y, x, fixed):
    if fixed:
        return store(y, loaded(x))
    return kernel.data_copy(y, x, 64)  # 1


@mistake("wrong-memory", "Copy it into a buffer first")
def arithmetic_on_a_global_tensor(y, x, fixed):
    kernel.abs(kernel.alloc(F32, 64), loaded(x) if fixed else x, 64)  # 1


@mistake("register-left-set", "counter mode", warns=True)
def counter_mode_at_the_end(y, x, fixed):
    kernel.set_mask_count()
    kernel.set_vector_mask(5)  # 1
    if fixed:
        kernel.set_mask_norm()
        kernel.reset_mask()


@mistake("register-left-set", "set_atomic_none()", warns=True)
def atomics_at_the_end(y, x, fixed):
    kernel.set_atomic_add(F32)  # 1
    if fixed:
        kernel.set_atomic_none()


@mistake("deadlock", "alloc_tensor spins for ever", "buffer `queue`")
def alloc_tensor_with_none_free(y, x, fixed):
    queue = queue_of("VECIN", 2 if fixed else 1)
    first = queue.alloc_tensor(F32)  # 1
    second = queue.alloc_tensor(F32)  # 2
    queue.free_tensor(first)
    queue.free_tensor(second)


@mistake("read-after-write", 'set_flag("MTE2_MTE3", 5)', gives=X[:64])
def input_queue_copied_straight_out(y, x, fixed):
    queue = queue_of("VECIN")
    tile = queue.alloc_tensor(F32)
    kernel.data_copy(tile, x, 64)  # 1
    queue.en_que(tile)
    tile = queue.de_que()
    if fixed:
        kernel.set_flag("MTE2_MTE3", 5)
        kernel.wait_flag("MTE2_MTE3", 5)
    kernel.data_copy(y, tile, 64)  # 2
    queue.free_tensor(tile)


@mistake("use-after-free", "used after it was freed")
def use_after_free(y, x, fixed):
    queue = queue_of("VECIN")
    tile = queue.alloc_tensor(F32)
    if not fixed:
        queue.free_tensor(tile)  # 1
    kernel.duplicate(tile, 0, 64)  # 2
    queue.free_tensor(tile)


@mistake("double-free", "freed twice")
def double_free(y, x, fixed):
    queue = queue_of("VECIN")
    tile = queue.alloc_tensor(F32)
    queue.free_tensor(tile)  # 1
    if not fixed:
        queue.free_tensor(tile)  # 2


@mistake("leak", "enqueued and never freed", warns=True)
def leak_in_the_queue(y, x, fixed):
    queue = queue_of("VECIN")
    queue.en_que(queue.alloc_tensor(F32))  # 1
    if fixed:
        queue.free_tensor(queue.de_que())


@mistake("empty-call", "byte 196,608 of a UB of 196,608", warns=True)
def fill_of_nothing_past_ub(y, x, fixed):
    row = kernel.alloc(F32, 64, address=0)
    kernel.duplicate(row[64 if fixed else 49152 :], 0, 0)  # 1


@mistake("filler-reduced", "filler that a copy added", "repeats the first element", warns=True, gives=[X[1:6].sum()])
def sum_over_a_copys_filler(y, x, fixed):
    tile, work, total = kernel.alloc(F32, 8), kernel.alloc(F32, 8), kernel.alloc(F32, 8)
    kernel.data_copy_pad(tile, x[1:], 5)  # 1
    kernel.pipe_barrier("ALL")
    kernel.adds(tile, tile, 0, 8)
    kernel.reduce_sum(total, tile, work, 5 if fixed else 8)
    kernel.pipe_barrier("ALL")
    kernel.data_copy_pad(y, total, 1)  # 2


@mistake("leak", "never freed", warns=True)
def leak(y, x, fixed):
    queue = queue_of("VECIN")
    tile = queue.alloc_tensor(F32)  # 1
    if fixed:
        queue.free_tensor(tile)


@mistake("queue-misuse", "init_buffer")
def queue_with_no_buffers(y, x, fixed):
    queue = queue_of("VECIN") if fixed else kernel.TQue("VECIN")
    tile = queue.alloc_tensor(F32)  # 1
    queue.free_tensor(tile)


@mistake("queue-misuse", "pipe.reset()")
def queue_initialised_twice(y, x, fixed):
    pipe, queue = kernel.TPipe(), kernel.TQue("VECIN")
    pipe.init_buffer(queue, 1, 32)  # 1
    if fixed:
        pipe.reset()
    pipe.init_buffer(queue, 1, 64)  # 2


@mistake("queue-misuse", "depth of 1")
def queue_full(y, x, fixed):
    queue = queue_of("VECIN", 2, depth=2 if fixed else 1)
    for _ in range(2):
        queue.en_que(queue.alloc_tensor(F32))  # 1
    for _ in range(2):
        queue.free_tensor(queue.de_que())


@mistake("queue-misuse", "queue empty")
def queue_empty(y, x, fixed):
    queue = queue_of("VECIN")
    if fixed:
        queue.en_que(queue.alloc_tensor(F32))
    queue.free_tensor(queue.de_que())  # 1


@mistake("queue-misuse", "does not belong")
def freed_to_the_wrong_queue(y, x, fixed):
    inputs, outputs = queue_of("VECIN"), queue_of("VECOUT")
    (inputs if fixed else outputs).free_tensor(inputs.alloc_tensor(F32))  # 1


@mistake("queue-misuse", "still waiting")
def freed_while_queued(y, x, fixed):
    queue = queue_of("VECIN")
    tile = queue.alloc_tensor(F32)
    queue.en_que(tile)  # 1
    queue.free_tensor(queue.de_que() if fixed else tile)  # 2


@mistake("queue-misuse", "all 8 ids of event V_MTE2")
def more_buffers_than_event_ids(y, x, fixed):
    queue = queue_of("VECIN", 8 if fixed else 9)
    for _ in range(9):
        queue.free_tensor(queue.alloc_tensor(F32))  # 1


@mistake("out-of-bounds", soc=A5, gives=X[:64])
def load_from_past_the_buffer_is_stored(y, x, fixed):
    @micro.vector_function
    def move(dst, src):
        value = micro.RegTensor(F32)
        micro.load_align(value, src[0 if fixed else 64 :])  # 1
        micro.store_align(dst, value, micro.create_mask(F32))

    out = kernel.alloc(F32, 64)
    move(out, loaded(x))
    store(y, out)


@mistake("use-after-free", warns=True, gives=X[:64] + 2)
def result_is_read_after_its_free(y, x, fixed):
    queue, out = queue_of("VECOUT"), kernel.alloc(F32, 64)
    tile = queue.alloc_tensor(F32)
    kernel.adds(tile, loaded(x), 1, 64)
    if not fixed:
        queue.free_tensor(tile)  # 1
    kernel.adds(out, tile, 1, 64)  # 2
    if fixed:
        queue.free_tensor(tile)
    store(y, out)


@mistake("use-after-free", warns=True, gives=np.full(64, X[0] + 1))
def one_value_is_read_after_its_free(y, x, fixed):
    queue, out = queue_of("VECOUT"), kernel.alloc(F32, 64)
    tile = queue.alloc_tensor(F32)
    kernel.adds(tile, loaded(x), 1, 64)
    if not fixed:
        queue.free_tensor(tile)  # 1
    kernel.duplicate(out, tile.get_value(0), 64)  # 2
    if fixed:
        queue.free_tensor(tile)
    store(y, out)


@mistake("queue-misuse", "does not belong", warns=True)
def freed_through_a_like_queue(y, x, fixed):
    own, other = queue_of("VECIN"), queue_of("VECIN")
    (own if fixed else other).free_tensor(own.alloc_tensor(F32))  # 1


@mistake("double-free", warns=True, soc=A5)
def freed_twice_with_no_event_id_to_lose(y, x, fixed):
    queue = queue_of("VECIN")
    tile = queue.alloc_tensor(F32)
    queue.free_tensor(tile)  # 1
    if not fixed:
        queue.free_tensor(tile)  # 2
