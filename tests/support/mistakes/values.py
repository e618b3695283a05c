"""Uninitialised bytes, tracked from their origin to their use."""

import numpy as np

from ascend_sim import kernel, micro
from support.checker import A5, F32, X, lanes, loaded, mistake, register, store, sync


@mistake("uninitialised", "byte 224 stored to global tensor `y`", "buffer `out`", gives=X[:64])
def stored_but_never_written(y, x, fixed):
    out = kernel.alloc(F32, 64)  # 1
    kernel.abs(out, loaded(x), 64 if fixed else 56)
    sync("V_MTE3")
    kernel.data_copy(y, out, 64)  # 2


@mistake("uninitialised", "byte 0 stored", "buffer `total`", gives=[X[:64].sum()])
def accumulator_never_cleared_then_cast_and_reduced(y, x, fixed):
    total = kernel.alloc(F32, 64)  # 1
    half, out = kernel.alloc(np.float16, 64), kernel.alloc(F32, 64)
    kernel.duplicate(total, 0, 64 if fixed else 63)
    kernel.add(total, total, loaded(x), 64)
    kernel.cast(half, total, "CAST_RINT", 64)
    kernel.cast(out, half, "CAST_NONE", 64)
    kernel.reduce_sum(out, out, kernel.alloc(F32, 64), 64)
    sync("V_MTE3")
    kernel.data_copy_pad(y, out, 1)  # 2


@mistake("uninitialised", "a register that was never written", soc=A5, gives=X[:64])
def register_never_written(y, x, fixed):
    @micro.vector_function
    def accumulate(dst, src):
        total = micro.RegTensor(F32)  # 1
        if fixed:
            micro.duplicate(total, 0)
        micro.add(total, total, register(src), lanes())
        micro.store_align(dst, total, lanes())

    out = kernel.alloc(F32, 64)
    accumulate(out, loaded(x))
    sync("V_MTE3")
    kernel.data_copy(y, out, 64)  # 2


@mistake("uninitialised", "beyond the end of", "mask those lanes off", soc=A5, gives=[X[:40].sum()])
def reduction_over_an_unmasked_tail(y, x, fixed):
    @micro.vector_function
    def total(dst, src):
        value = register()
        micro.load_align(value, src)  # 1
        micro.reduce(value, value, lanes(40 if fixed else 64))
        micro.store_align(dst, value, lanes(1))

    out = kernel.alloc(F32, 8)
    total(out, loaded(x, 40))
    sync("V_MTE3")
    kernel.data_copy_pad(y, out, 1)  # 2


@mistake("uninitialised", "buffer `limits`", soc=A5, gives=np.minimum(X[:64], 5))
def select_steered_by_garbage(y, x, fixed):
    @micro.vector_function
    def clamp(dst, src, limits):
        value, five, below = register(src), register(), micro.MaskReg()
        micro.duplicate(five, 5)
        micro.compare(below, value, register(limits), lanes(), "LT")
        micro.select(value, value, five, below)
        micro.store_align(dst, value, lanes())

    limits, out = kernel.alloc(F32, 64), kernel.alloc(F32, 64)  # 1
    if fixed:
        kernel.duplicate(limits, 5, 64)
    clamp(out, loaded(x), limits)
    sync("V_MTE3")
    kernel.data_copy(y, out, 64)  # 2


@mistake("uninitialised", "index or mask of lane 8", "buffer `offsets`", gives=[3] * 16)
def gather_with_garbage_offsets(y, x, fixed):
    offsets, out = kernel.alloc(np.uint32, 16), kernel.alloc(F32, 16)  # 1
    kernel.duplicate(offsets, 12, 16 if fixed else 8)
    kernel.gather(out, loaded(x), offsets, 0, 16)  # 2
    store(y, out, 16)


@mistake("uninitialised", "buffer `table`", gives=[1] * 8)
def gather_of_garbage(y, x, fixed):
    table, offsets, out = kernel.alloc(F32, 16), kernel.alloc(np.uint32, 8), kernel.alloc(F32, 8)  # 1
    kernel.duplicate(table, 1, 8)
    kernel.duplicate(offsets, 28 if fixed else 32, 8)
    kernel.gather(out, table, offsets, 0, 8)
    sync("V_MTE3")
    kernel.data_copy(y, out, 8)  # 2


@mistake("uninitialised", "value read at byte 8", gives=[4])
def scalar_read_of_garbage(y, x, fixed):
    tile = kernel.alloc(F32, 8)  # 1
    tile.set_value(2 if fixed else 1, 4)
    y.set_value(0, tile.get_value(2))  # 2


@mistake("uninitialised", "padding", "is_pad", gives=[0, 1, 2, 9])
def padding_with_no_value(y, x, fixed):
    tile = kernel.alloc(F32, 8)
    kernel.data_copy_pad(tile, x, 3, kernel.DataCopyPadExtParams(fixed, 0, 5, 9))  # 1
    sync("MTE2_MTE3")
    kernel.data_copy(y, tile, 8)  # 2


@mistake("uninitialised", "bytes of global tensor `y`", gives=X[:64])
def copy_of_an_empty_tensor(y, x, fixed):
    tile = kernel.alloc(F32, 64)
    kernel.data_copy(tile, (x if fixed else y)[0:], 64)  # 1
    sync("MTE2_MTE3")
    kernel.data_copy(y, tile, 64)  # 2


@mistake("uninitialised", "an atomic", "atomics do not", gives=2 * X[:64])
def atomic_add_to_an_empty_tensor(y, x, fixed):
    tile = loaded(x)
    sync("V_MTE3")
    if fixed:
        kernel.data_copy(y, tile, 64)
        kernel.pipe_barrier("MTE3")
    kernel.set_atomic_add(F32)
    kernel.data_copy(y, tile, 64)  # 1
    kernel.set_atomic_none()


@mistake("overwritten-unread", "buffer `out`", warns=True, gives=2 * X[:64] + 1)
def result_overwritten(y, x, fixed):
    tile, out = loaded(x), kernel.alloc(F32, 64)
    kernel.muls(out, tile, 2, 64)  # 1
    kernel.adds(out, out if fixed else tile, 1, 64)  # 2
    store(y, out)
