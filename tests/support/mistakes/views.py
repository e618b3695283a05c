"""Views with an end of their own, and a reduction's work space."""

import numpy as np

from ascend_sim import kernel, micro
from support.checker import A5, F32, X, lanes, loaded, mistake, register, store, sync


@mistake("out-of-bounds", "writes bytes 0 to 512", "256 bytes past the end of its view", gives=2 * X[:128])
def count_longer_than_the_slice(y, x, fixed):
    tile, out = loaded(x, 128), kernel.alloc(F32, 128)
    kernel.add(out[: 128 if fixed else 64], tile, tile, 128)  # 1
    store(y, out, 128)


@mistake("out-of-bounds", "buffer `scratch`", "its view (at byte 96)", gives=np.ones(24))
def past_the_last_block_of_a_carved_view(y, x, fixed):
    scratch = kernel.TBuf()
    kernel.TPipe().init_buffer(scratch, 1024)
    part = scratch.get_with_offset(F32, 9, 32)[8:].view(np.int32).view(F32)
    kernel.duplicate(part, 1, 8 if fixed else 9)  # 1
    kernel.duplicate(scratch.get(F32, 24), 1, 8)
    kernel.duplicate(scratch.get(F32)[8:], 1, 8)
    store(y, scratch.get(F32, 24), 24)


@mistake("out-of-bounds", "global tensor `y`", "4 bytes past the end of its view", gives=X[:8])
def store_past_a_global_slice(y, x, fixed):
    store_to = y[: 8 if fixed else 7]
    tile = loaded(x)
    sync("V_MTE3")
    kernel.data_copy(store_to, tile, 8)  # 1


@mistake("out-of-bounds", "past the end of its view", soc=A5, gives=X[:64])
def vector_function_past_its_argument(y, x, fixed):
    @micro.vector_function
    def copy(dst, src):
        micro.store_align(micro.Pointer(dst), register(src), lanes())  # 1

    out = kernel.alloc(F32, 64)
    copy(out[: 64 if fixed else 32], loaded(x))
    store(y, out)


@mistake("uninitialised", "beyond the end of a view of buffer `tile`", soc=A5, gives=X[:64])
def register_load_past_its_argument(y, x, fixed):
    @micro.vector_function
    def copy(dst, src):
        value = micro.RegTensor(F32)
        micro.load_align(value, src)  # 1
        micro.store_align(dst, value, lanes())

    out = kernel.alloc(F32, 64)
    copy(out, loaded(x)[: 64 if fixed else 32])
    sync("V_MTE3")
    kernel.data_copy(y, out, 64)  # 2


@mistake("uninitialised", "beyond the end of global tensor `x`", "only the elements that the tensor has", gives=X[-4:])
def tail_read_past_the_tensor_is_used(y, x, fixed):
    tile = kernel.alloc(F32, 8)
    kernel.data_copy(tile, x[1020:], 8)  # 1
    sync("MTE2_MTE3")
    kernel.data_copy_pad(y, tile, 4 if fixed else 8)  # 2


@mistake("misaligned", "buffer `work`", "byte offset 4", gives=[X[:64].sum()])
def work_off_its_boundary(y, x, fixed):
    tile, work = loaded(x), kernel.alloc(F32, 16)
    kernel.reduce_sum(tile, tile, work[8 if fixed else 1 :], 64)  # 1
    store(y, tile, 1)


@mistake("out-of-bounds", "writes bytes 0 to 64 of buffer `work`", gives=[X.sum()])
def work_too_small(y, x, fixed):
    tile, work = loaded(x, 1024), kernel.alloc(F32, 16 if fixed else 8)
    kernel.reduce_sum(tile, tile, work, 1024)  # 1
    store(y, tile, 1)


@mistake("uninitialised", "buffer `tile`", "as its work space", gives=X[:64])
def live_data_as_work(y, x, fixed):
    tile, total = loaded(x), kernel.alloc(F32, 8)
    kernel.reduce_sum(total, tile, total if fixed else tile, 64)  # 1
    sync("V_MTE3")
    kernel.data_copy(y, tile, 64)  # 2


@mistake("out-of-bounds", "index 32", "whose view ends at byte 128", soc=A5, gives=X[:64])
def gather_past_its_argument(y, x, fixed):
    @micro.vector_function
    def copy(dst, src):
        index, value = micro.RegTensor(np.int32), register()
        micro.arange(index, 0)
        micro.gather(value, src, index.view(np.uint32), lanes())  # 1
        micro.store_align(dst, value, lanes())

    out = kernel.alloc(F32, 64)
    copy(out, loaded(x)[: 64 if fixed else 32])
    store(y, out)
