"""Races and deadlocks."""

from ascend_sim import kernel, micro
from support.checker import A5, F32, X, lanes, loaded, mistake, register, store, sync


@mistake("read-after-write", "first store (MTE3) reads buffer `out`", 'add set_flag("V_MTE3") after', gives=2 * X[:64])
def store_waits_on_the_scalar_pipe(y, x, fixed):
    tile, out = loaded(x), kernel.alloc(F32, 64)
    kernel.add(out, tile, tile, 64)  # 1
    sync("V_MTE3" if fixed else "S_MTE3")
    kernel.data_copy(y, out, 64)  # 2


@mistake("write-after-read", "the third load (MTE2) writes buffer `ping`", "earlier trip", gives=2 * X[:256])
def ping_pong_with_no_backward_flag(y, x, fixed):
    ping, pong, out = kernel.alloc(F32, 64), kernel.alloc(F32, 64), kernel.alloc(F32, 256)
    for side in range(2 * fixed):
        kernel.set_flag("V_MTE2", side)
    for trip, tile in enumerate((ping, pong, ping, pong)):
        if fixed:
            kernel.wait_flag("V_MTE2", trip % 2)
        kernel.data_copy(tile, x[64 * trip :], 64)  # 2
        sync("MTE2_V")
        kernel.add(out[64 * trip :], tile, tile, 64)  # 1
        if fixed:
            kernel.set_flag("V_MTE2", trip % 2)
    for side in range(2 * fixed):
        kernel.wait_flag("V_MTE2", side)
    store(y, out, 256)


@mistake("write-after-write", 'add pipe_barrier("MTE2")', gives=X[8:16])
def overlapping_loads(y, x, fixed):
    tile = kernel.alloc(F32, 64)
    kernel.data_copy(tile, x, 64)  # 1
    if fixed:
        kernel.pipe_barrier("MTE2")
    kernel.data_copy(tile, x[8:], 8)  # 2
    sync("MTE2_MTE3")
    kernel.data_copy(y, tile, 64)


@mistake("write-after-write", 'set_flag("V_MTE2")', gives=[0, 1, 2, 3, 4, 5, 6, 7, 0])
def zero_fill_races_with_the_load(y, x, fixed):
    tile = kernel.alloc(F32, 64)
    kernel.duplicate(tile, 0, 64)  # 1
    if fixed:
        sync("V_MTE2")
    kernel.data_copy(tile, x, 8)  # 2
    sync("MTE2_MTE3")
    kernel.data_copy(y, tile, 64)


@mistake("read-after-write", 'add pipe_barrier("V")', auto_sync=False, gives=2 * X[:64] + 1)
def dependent_vector_calls_without_auto_sync(y, x, fixed):
    tile, out = loaded(x), kernel.alloc(F32, 64)
    kernel.add(out, tile, tile, 64)  # 1
    if fixed:
        kernel.pipe_barrier("V")
    kernel.adds(out, out, 1, 64)  # 2
    store(y, out)


@mistake("read-after-write", 'set_flag("MTE2_S")', auto_sync=False, gives=[3])
def scalar_read_without_auto_sync(y, x, fixed):
    tile = kernel.alloc(F32, 64)
    kernel.data_copy(tile, x, 64)  # 1
    if fixed:
        sync("MTE2_S")
    y.set_value(0, tile.get_value(3))  # 2


@mistake("read-after-write", 'set_flag("S_MTE3")', auto_sync=False, gives=[7])
def scalar_write_without_auto_sync(y, x, fixed):
    tile = kernel.alloc(F32, 8)
    tile.set_value(0, 7)  # 1
    if fixed:
        sync("S_MTE3")
    kernel.data_copy_pad(y, tile, 1)  # 2


@mistake("read-after-write", 'local_mem_bar("VEC_STORE", "VEC_LOAD")', "called at", soc=A5, gives=X[:64])
def reload_in_a_vector_function(y, x, fixed):
    @micro.vector_function
    def twice(dst, middle, src):
        value = register(src)
        micro.store_align(middle, value, lanes())  # 1
        if fixed:
            micro.local_mem_bar("VEC_STORE", "VEC_LOAD")
        micro.load_align(value, middle)  # 2
        micro.store_align(dst, value, lanes())

    out = kernel.alloc(F32, 64)
    twice(out, kernel.alloc(F32, 64), loaded(x))
    store(y, out)


@mistake("write-after-read", 'local_mem_bar("VEC_LOAD", "VEC_STORE")', soc=A5, gives=X[:64])
def store_over_a_load_that_is_used_later(y, x, fixed):
    @micro.vector_function
    def take(dst, src):
        value, zero = register(), register()
        micro.duplicate(zero, 0)
        micro.load_align(value, src)  # 1
        if fixed:
            micro.local_mem_bar("VEC_LOAD", "VEC_STORE")
        micro.store_align(src, zero, lanes())  # 2
        micro.store_align(dst, value, lanes())

    out = kernel.alloc(F32, 64)
    take(out, loaded(x))
    store(y, out)


@mistake("write-after-write", 'local_mem_bar("VEC_STORE", "VEC_STORE")', soc=A5, gives=[0, 1, 9])
def two_stores_in_a_vector_function(y, x, fixed):
    @micro.vector_function
    def patch(dst, src):
        nine = register()
        micro.duplicate(nine, 9)
        micro.store_align(dst, nine, lanes())  # 1
        if fixed:
            micro.local_mem_bar("VEC_STORE", "VEC_STORE")
        micro.store_align(dst, register(src), lanes(2))  # 2

    out = kernel.alloc(F32, 64)
    patch(out, loaded(x))
    store(y, out)


@mistake("read-after-write", 'set_flag("V_MTE3")', soc=A5, gives=X[:64])
def store_of_what_a_vector_function_wrote_and_reloaded(y, x, fixed):
    @micro.vector_function
    def twice(dst, middle, src):
        micro.store_align(middle, register(src), lanes())  # 1
        micro.local_mem_bar("VEC_STORE", "VEC_LOAD")
        micro.store_align(dst, register(middle), lanes())

    middle = kernel.alloc(F32, 64)
    twice(kernel.alloc(F32, 64), middle, loaded(x))
    if fixed:
        sync("V_MTE3")
    kernel.data_copy(y, middle, 64)  # 2


@mistake("overlap", "source and destination overlap", gives=X[:64] + 1)
def destination_shifted_over_its_source(y, x, fixed):
    tile = loaded(x, 128)
    out = tile[64 if fixed else 8 :]
    kernel.adds(out, tile, 1, 64)  # 1
    store(y, out)


@mistake("read-after-write", "global tensor `y`", 'set_flag("MTE3_MTE2")', gives=X[:64])
def reload_from_global_memory(y, x, fixed):
    tile, again = loaded(x), kernel.alloc(F32, 64)
    sync("V_MTE3")
    kernel.data_copy(y, tile, 64)  # 1
    if fixed:
        sync("MTE3_MTE2")
    kernel.data_copy(again, y, 64)  # 2


@mistake("cross-block", "block 1 writes global tensor `y` at byte 224", "block 0 writes", blocks=2, gives=X[:64])
def blocks_write_the_same_bytes(y, x, fixed):
    tile = loaded(x)
    sync("V_MTE3")
    kernel.data_copy(y[kernel.get_block_idx() * (64 if fixed else 56) :], tile, 64)  # 1, 2


@mistake("cross-block", "block 1 reads", "sync_all()", blocks=2, gives=X[:64])
def block_reads_what_another_writes(y, x, fixed):
    tile = loaded(x)
    sync("V_MTE3")
    if kernel.get_block_idx() == 0:
        kernel.data_copy(y, tile, 64)  # 1
    if fixed:
        kernel.sync_all()
    if kernel.get_block_idx() == 1:
        kernel.data_copy(kernel.alloc(F32, 64), y, 64)  # 2


@mistake("cross-block", "same 64-byte line", blocks=2, gives=[1])
def scalars_share_a_cache_line(y, x, fixed):
    y.set_value(kernel.get_block_idx() * (16 if fixed else 1), 1)  # 1, 2


@mistake("stale-cache", "data_cache_clean_and_invalid", gives=[5])
def load_of_a_cached_scalar(y, x, fixed):
    x.set_value(0, 5)  # 1
    if fixed:
        kernel.data_cache_clean_and_invalid(x)
    tile = kernel.alloc(F32, 64)
    kernel.data_copy(tile, x, 64)  # 2
    sync("MTE2_MTE3")
    kernel.data_copy(y, tile, 64)


@mistake("stale-cache", "global tensor `y`", blocks=2, gives=[5])
def sync_all_does_not_write_the_cache_back(y, x, fixed):
    if kernel.get_block_idx() == 0:
        y.set_value(0, 5)  # 1
        if fixed:
            kernel.data_cache_clean_and_invalid(y, "SINGLE_CACHE_LINE")
    kernel.sync_all()
    if kernel.get_block_idx() == 1:
        y.get_value(0)  # 2


@mistake("deadlock", "MTE2_V (id 1)", 'set_flag("MTE2_V", 1)')
def wait_with_no_set(y, x, fixed):
    kernel.set_flag("MTE2_V", 1 if fixed else 0)
    kernel.wait_flag("MTE2_V", 1)  # 1


@mistake("deadlock", "all 41 blocks", "only 40", blocks=41)
def sync_all_with_more_blocks_than_cores(y, x, fixed):
    if not fixed:
        kernel.sync_all()  # 1


@mistake("deadlock", "block 1, which ends without reaching it", blocks=3)
def a_block_skips_sync_all(y, x, fixed):
    if fixed or kernel.get_block_idx() != 1:
        kernel.sync_all()  # 1


@mistake("flag-set-twice", "V_MTE3 (id 0)")
def flag_set_twice(y, x, fixed):
    kernel.set_flag("V_MTE3")  # 1
    kernel.set_flag("V_MTE3", int(fixed))  # 2
    kernel.wait_flag("V_MTE3")
    kernel.wait_flag("V_MTE3", int(fixed))


@mistake("flag-left-set", 'wait_flag("V_MTE2", 2)')
def set_with_no_wait(y, x, fixed):
    kernel.set_flag("V_MTE2", 2)  # 1
    if fixed:
        kernel.wait_flag("V_MTE2", 2)
