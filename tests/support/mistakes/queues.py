"""Stale queue buffers, accesses that a queue does not order, and races between calls that share a line."""

from ascend_sim import kernel
from support.checker import F32, X, loaded, mistake, queue_of, store, sync


@mistake("uninitialised", "left over from before its alloc_tensor", warns=True, gives=[X[64:80].sum()])
def sum_over_the_last_tiles_leftovers(y, x, fixed):
    inbox, total = queue_of("VECIN"), kernel.alloc(F32, 8)
    for start, count in ((0, 64), (64, 16)):
        tile = inbox.alloc_tensor(F32)  # 1
        kernel.data_copy(tile, x[start:], count)
        inbox.en_que(tile)
        tile = inbox.de_que()
        kernel.reduce_sum(total, tile, tile, count if fixed else 64)
        inbox.free_tensor(tile)
    sync("V_MTE3")
    kernel.data_copy_pad(y, total, 1)  # 2


@mistake("read-after-write", "Fix: pass the tensor through its queue: en_que after line", gives=X[:64])
def no_en_que(y, x, fixed):
    inbox, out = queue_of("VECIN"), kernel.alloc(F32, 64)
    tile = inbox.alloc_tensor(F32)
    kernel.data_copy(tile, x, 64)  # 1
    if fixed:
        inbox.en_que(tile)
        tile = inbox.de_que()
    kernel.abs(out, tile, 64)  # 2
    inbox.free_tensor(tile)
    store(y, out)


@mistake("read-after-write", "Fix: a VECIN queue does not order stores", "VECOUT", "TQueBind", gives=X[:64])
def store_from_vecin(y, x, fixed):
    queue = kernel.TQueBind("VECIN", "VECOUT") if fixed else kernel.TQue("VECIN")
    kernel.TPipe().init_buffer(queue, 1, 256)
    tile = queue.alloc_tensor(F32)
    kernel.data_copy(tile, x, 64)  # 1
    queue.en_que(tile)
    tile = queue.de_que()
    kernel.data_copy(y, tile, 64)  # 2
    queue.free_tensor(tile)


@mistake("use-after-free", "freed")
def old_tensor_of_a_buffer_that_is_held_again(y, x, fixed):
    outbox = queue_of("VECOUT")
    old = outbox.alloc_tensor(F32)
    outbox.free_tensor(old)  # 1
    new = outbox.alloc_tensor(F32)
    kernel.duplicate(new if fixed else old, 0, 64)  # 2
    outbox.free_tensor(new)


@mistake("use-after-free", "buffer `first` is used after a TPipe gave its memory back")
def tensor_from_before_a_reset(y, x, fixed):
    pipe, first, second = kernel.TPipe(), kernel.TBuf(), kernel.TBuf()
    pipe.init_buffer(first, 256)
    old = first.get(F32)
    pipe.reset()  # 1
    pipe.init_buffer(second, 256)
    kernel.duplicate(second.get(F32) if fixed else old, 0, 64)  # 2


@mistake("read-after-write", "between the two calls of the function that holds line", gives=X[:8])
def both_copies_in_one_helper(y, x, fixed):
    def copy(dst, src):
        kernel.data_copy(dst, src, 8)  # 1, 2

    tile = kernel.alloc(F32, 8)
    copy(tile, x)
    if fixed:
        sync("MTE2_MTE3")
    copy(y, tile)


@mistake("read-after-write", "between the two calls in line", gives=X[:8])
def both_calls_in_one_line(y, x, fixed):
    tile = loaded(x, 8)
    _ = kernel.abs(tile, tile, 8), fixed and sync("V_MTE3"), kernel.data_copy(y, tile, 8)  # 1, 2


@mistake("write-after-read", "Fix: give the tensor back with free_tensor after line", gives=X[:64])
def reload_without_free_tensor(y, x, fixed):
    inbox, out = queue_of("VECIN"), kernel.alloc(F32, 64)
    tile = inbox.alloc_tensor(F32)
    kernel.data_copy(tile, x, 64)
    inbox.en_que(tile)
    kernel.abs(out, inbox.de_que(), 64)  # 1
    if fixed:
        inbox.free_tensor(tile)
        tile = inbox.alloc_tensor(F32)
    kernel.data_copy(tile, x[64:], 64)  # 2
    inbox.free_tensor(tile)
    store(y, out)


@mistake("read-after-write", "Fix: a VECOUT queue does not order loads", gives=X[:64])
def load_into_vecout(y, x, fixed):
    queue, out = queue_of("VECIN" if fixed else "VECOUT"), kernel.alloc(F32, 64)
    tile = queue.alloc_tensor(F32)
    kernel.data_copy(tile, x, 64)  # 1
    queue.en_que(tile)
    kernel.abs(out, queue.de_que(), 64)  # 2
    queue.free_tensor(tile)
    store(y, out)


@mistake("read-after-write", "Fix: a TQueBind does not order vector calls", gives=X[:64])
def compute_from_a_bound_queue(y, x, fixed):
    queue = kernel.TQue("VECIN") if fixed else kernel.TQueBind("VECIN", "VECOUT")
    kernel.TPipe().init_buffer(queue, 1, 256)
    tile, out = queue.alloc_tensor(F32), kernel.alloc(F32, 64)
    kernel.data_copy(tile, x, 64)  # 1
    queue.en_que(tile)
    kernel.abs(out, queue.de_que(), 64)  # 2
    queue.free_tensor(tile)
    store(y, out)
