"""Kernels in the styles that real ones use. Any finding fails these, since warnings are errors in tests."""

import numpy as np
import pytest
from support.checker import A2, A5, F32, OLD, X, lanes, launch, loaded, queue_of, register, store, sync

from ascend_sim import kernel, micro

VALID = []


def valid(gives, *socs, blocks=1):
    def add(function):
        VALID.extend(pytest.param(function, gives, soc, blocks, id=f"{function.__name__}-{soc}") for soc in socs)
        return function

    return add


@micro.vector_function
def double(dst, src, count):
    for at in range(0, count, 64):
        value, mask = register(src[at:]), lanes(count - at)
        micro.add(value, value, value, mask)
        micro.store_align(dst[at:], value, mask)


@micro.vector_function
def double_masking_only_the_store(dst, src, count):
    for at in range(0, count, 64):
        value = register(src[at:])
        micro.add(value, value, value, lanes())
        micro.store_align(dst[at:], value, lanes(count - at))


@valid(2 * X[:70], A5)
def tail_load_past_the_buffer(y, x):
    out = kernel.alloc(F32, 70)
    double_masking_only_the_store(out, loaded(x, 72), 70)
    store(y, out, 70)


@valid(2 * X[:40], A5)
def unrolled_loads_that_start_past_the_buffer(y, x):
    @micro.vector_function
    def unrolled(dst, src):
        for at in (0, 64, 128):
            value = register(src[at:])
            micro.add(value, value, value, lanes())
            micro.store_align(dst[at:], value, lanes(40 - at))

    out = kernel.alloc(F32, 40)
    unrolled(out, loaded(x, 40))
    store(y, out, 40)


@valid(X[:64] + 1, A5)
def queues_leave_the_event_ids_to_the_kernel(y, x):
    queue = kernel.TQueBind("VECIN", "VECOUT")
    kernel.TPipe().init_buffer(queue, 1, 256)
    tile = queue.alloc_tensor(F32)
    kernel.data_copy(tile, x, 64)
    queue.en_que(tile, "VECIN", "VECCALC")
    sync("MTE2_V")
    tile = queue.de_que()
    kernel.adds(tile, tile, 1, 64)
    queue.en_que(tile, "VECCALC", "VECOUT")
    tile = queue.de_que()
    kernel.data_copy(y, tile, 64)
    queue.free_tensor(tile)


@valid(X[:64], A2, A5)
def the_same_store_twice(y, x):
    tile = loaded(x)
    store(y, tile)
    kernel.data_copy(y, tile, 64)


@valid(np.full(8, 3), A2, A5)
def one_block_with_no_strides(y, x):
    tile = kernel.alloc(F32, 8)
    kernel.duplicate(tile, 3, 8, 1, 0, 0)
    store(y, tile, 8)


@valid(2 * X[:160], A5)
def two_halves_that_are_not_whole_registers(y, x, double=double):
    both, out = kernel.alloc(F32, 80), kernel.alloc(F32, 160)
    for trip in range(4):
        half = both[trip % 2 * 40 :]
        if trip >= 2:
            kernel.wait_flag("V_MTE2", trip % 2)
        kernel.data_copy(half, x[40 * trip :], 40)
        sync("MTE2_V")
        double(out[40 * trip :], half, 40)
        if trip < 2:
            kernel.set_flag("V_MTE2", trip % 2)
    store(y, out, 160)


@valid(2 * X[:160], A5)
def two_halves_masked_only_at_the_store(y, x):
    two_halves_that_are_not_whole_registers(y, x, double_masking_only_the_store)


def in_place_rows(body, order):
    @micro.vector_function
    def rows(tile):
        for row in order:
            body(tile[40 * row :], tile[40 * row :], 40)

    def rows_in_place(y, x):
        tile = loaded(x, 200)
        rows(tile)
        store(y, tile, 200)

    return rows_in_place


valid(2 * X[:200], A5)(in_place_rows(double, (0, 1, 2, 3, 4)))
valid(2 * X[:200], A5)(in_place_rows(double, (4, 3, 2, 1, 0)))
valid(2 * X[:200], A5)(in_place_rows(double_masking_only_the_store, (0, 1, 2, 3, 4)))


@valid(8 * X[:100], A5)
def passes_in_place_with_only_store_to_load_barriers(y, x):
    @micro.vector_function
    def thrice(tile):
        for _ in range(3):
            double(tile, tile, 100)
            micro.local_mem_bar("VEC_STORE", "VEC_LOAD")

    tile = loaded(x, 104)
    thrice(tile)
    store(y, tile, 100)


@valid(X[63::-1], A5)
def gather_and_store_in_place_after_a_barrier(y, x):
    @micro.vector_function
    def reverse(dst, src):
        index, value = micro.RegTensor(np.int32), register(src)
        micro.store_align(dst, value, lanes())
        micro.local_mem_bar("VEC_STORE", "VEC_LOAD")
        micro.arange(index, 0, "DECREASE_ORDER")
        micro.gather(value, dst, index.view(np.uint32), lanes())
        micro.store_align(dst, value, lanes())

    out = kernel.alloc(F32, 64)
    reverse(out, loaded(x))
    store(y, out)


@valid(X[:200].reshape(5, 40).sum(axis=1), A5)
def row_sums_stored_side_by_side(y, x):
    @micro.vector_function
    def sums(dst, src):
        for row in range(5):
            value = register(src[40 * row :])
            micro.reduce(value, value, lanes(40))
            micro.store_align(dst[row:], value, lanes(1), dist="FIRST_ELEMENT_B32")

    out = kernel.alloc(F32, 5)
    sums(out, loaded(x, 200))
    store(y, out, 5)


@valid(X[:200].reshape(5, 40).max(axis=1), A5)
def row_maxima_through_an_unaligned_store(y, x):
    @micro.vector_function
    def maxima(dst, src):
        pointer, pending = micro.Pointer(dst), micro.UnalignRegForStore()
        for row in range(5):
            value = register(src[40 * row :])
            micro.reduce(value, value, lanes(40), "MAX")
            micro.store_unalign(pointer, value, pending, 1)
        micro.store_unalign_post(pointer, pending, 0)

    out = kernel.alloc(F32, 5)
    maxima(out, loaded(x, 200))
    store(y, out, 5)


@valid([X[:40].sum()], A5)
def select_replaces_a_garbage_tail(y, x):
    @micro.vector_function
    def total(dst, src):
        value, zero = register(src), register()
        micro.duplicate(zero, 0)
        micro.select(value, value, zero, lanes(40))
        micro.reduce(value, value, lanes())
        micro.store_align(dst, value, lanes(1))

    out = kernel.alloc(F32, 1)
    total(out, loaded(x, 40))
    store(y, out, 1)


@valid(X[:40], A5)
def narrowing_and_widening_a_ragged_tail(y, x):
    @micro.vector_function
    def through_half(dst, middle, src):
        wide, half = register(src), micro.RegTensor(np.float16)
        micro.cast(half, wide, lanes(), "cast_trait_float_2_half")
        micro.store_align(middle, half, lanes(40), dist="PACK_B32")
        micro.local_mem_bar("VEC_STORE", "VEC_LOAD")
        micro.load_align(half, middle, dist="UNPACK_B16")
        micro.cast(wide, half, lanes(), "cast_trait_none")
        micro.store_align(dst, wide, lanes(40))

    out = kernel.alloc(F32, 40)
    through_half(out, kernel.alloc(np.float16, 40), loaded(x, 40))
    store(y, out, 40)


@valid(np.where(X[:43] < 20, X[:43], -1), A2, A5)
def compare_over_a_garbage_tail_then_select(y, x):
    tile, out, bits = kernel.alloc(F32, 64), kernel.alloc(F32, 64), kernel.alloc(np.uint8, 32)
    kernel.abs(tile, loaded(x), 43)
    kernel.compares(bits, tile, 20, "LT", 64)
    kernel.select(out, bits, tile, -1, "VSEL_TENSOR_SCALAR_MODE", 43)
    store(y, out, 43)


@valid([X[:21].sum()], A2, A5)
def zero_fill_before_a_partial_copy(y, x):
    tile = kernel.alloc(F32, 64)
    kernel.duplicate(tile, 0, 64)
    sync("V_MTE2")
    kernel.data_copy_pad(tile, x, 21, kernel.DataCopyPadExtParams(True, 0, 3, 0))
    sync("MTE2_V")
    kernel.whole_reduce_sum(tile, tile, 64)
    store(y, tile, 1)


@valid(X[:256].reshape(4, 64)[:, :21].sum(axis=1), A2, A5)
def masked_reduction_of_rows_with_garbage_between(y, x):
    tile, out = kernel.alloc(F32, 256), kernel.alloc(F32, 4)
    kernel.data_copy_pad(tile, x, kernel.DataCopyExtParams(4, 4 * 21, 4 * 43, 5))
    sync("MTE2_V")
    kernel.whole_reduce_sum(out, tile, mask=21, repeat=4)
    kernel.reset_mask()
    store(y, out, 4)


@valid(X.reshape(16, 64).sum(axis=0), OLD, A2, A5)
def accumulator_fed_by_a_queue(y, x):
    inputs, total = queue_of("VECIN", 2), kernel.alloc(F32, 64)
    kernel.duplicate(total, 0, 64)
    for at in range(0, 1024, 64):
        tile = inputs.alloc_tensor(F32)
        kernel.data_copy(tile, x[at:], 64)
        inputs.en_que(tile)
        tile = inputs.de_que()
        kernel.add(total, total, tile, 64)
        inputs.free_tensor(tile)
    store(y, total)


@valid(X[:256].reshape(4, 64).sum(axis=0), OLD, A2)
def accumulating_with_a_repeat_stride_of_zero(y, x):
    tile = loaded(x, 256)
    kernel.add(tile, tile[64:], tile, mask=64, repeat=3, params=kernel.BinaryRepeatParams(1, 1, 1, 0, 8, 0))
    store(y, tile)


@valid(X[:256].reshape(4, 64).sum(axis=0), OLD, A2, A5)
def folding_in_halves(y, x):
    tile = loaded(x, 256)
    for half in (128, 64):
        kernel.add(tile, tile, tile[half:], half)
    store(y, tile)


@valid(X[:256], OLD, A2, A5)
def narrowing_cast_in_place(y, x):
    tile, out = loaded(x, 256), kernel.alloc(F32, 256)
    kernel.cast(tile.view(np.float16), tile, "CAST_NONE", 256)
    kernel.cast(out, tile.view(np.float16), "CAST_NONE", 256)
    store(y, out, 256)


@valid(X[:256].reshape(4, 64).max(axis=1), OLD, A2, A5)
def scalars_collected_from_reductions(y, x):
    tile, largest, work, out = loaded(x, 256), kernel.alloc(F32, 8), kernel.alloc(F32, 64), kernel.alloc(F32, 8)
    kernel.duplicate(out, 0, 8)
    for row in range(4):
        kernel.reduce_max(largest, tile[64 * row :], work, 64)
        out.set_value(row, largest.get_value(0))
    kernel.data_copy(y, out, 8)


@valid(X[:256], OLD, A2, A5)
def straight_through_a_bound_queue(y, x):
    with kernel.TPipe() as pipe:
        queue = kernel.TQueBind("VECIN", "VECOUT")
        pipe.init_buffer(queue, 2, 128)
        for at in range(0, 256, 32):
            tile = queue.alloc_tensor(F32)
            kernel.data_copy(tile, x[at:], 32)
            queue.en_que(tile)
            tile = queue.de_que()
            kernel.data_copy(y[at:], tile, 32)
            queue.free_tensor(tile)


@valid(X[:256].reshape(4, 64).sum(axis=0), OLD, A2, A5, blocks=4)
def sync_all_through_a_workspace(y, x):
    block, workspace = kernel.get_block_idx(), y[512:]
    store(workspace[64 * block :], loaded(x[64 * block :]))
    kernel.sync_all()
    parts = loaded(workspace, 256)
    for half in (128, 64):
        kernel.add(parts, parts, parts[half:], half)
    store(y[16 * block :], parts[16 * block :], 16)


@valid(X[:256].reshape(4, 64).sum(axis=0), OLD, A2, A5, blocks=4)
def atomics_after_one_block_clears(y, x):
    if kernel.get_block_idx() == 0:
        zeros = kernel.alloc(F32, 64)
        kernel.duplicate(zeros, 0, 64)
        store(y, zeros)
    kernel.sync_all()
    kernel.set_atomic_add(F32)
    store(y, loaded(x[64 * kernel.get_block_idx() :]))
    kernel.set_atomic_none()


@valid(X[:63], A2, A5, blocks=3)
def neighbours_write_parts_of_one_block(y, x):
    start = 21 * kernel.get_block_idx()
    store(y[start:], loaded(x[start:], 24), 21)


@valid(X[:64].reshape(4, 16).T.ravel(), A2, A5, blocks=4)
def blocks_write_interleaved_columns(y, x):
    block, tile = kernel.get_block_idx(), kernel.alloc(F32, 128)
    kernel.data_copy_pad(tile, x[16 * block :], kernel.DataCopyExtParams(16, 4))
    sync("MTE2_MTE3")
    kernel.data_copy_pad(y[block:], tile, kernel.DataCopyExtParams(16, 4, 0, 12))


@pytest.mark.parametrize("soc", [A2, A5])
def test_what_needs_no_flag_to_or_from_the_scalar_unit(soc):
    def normalise(y, x):
        tile, total, work, other = loaded(x), *(kernel.alloc(F32, 64) for _ in range(3))
        kernel.reduce_sum(total, tile, work, 64)
        mean = total.get_value(0) / 64  # the sum ends on the scalar unit
        kernel.duplicate(total, 1, 8)  # the read is over
        sync("V_S")
        total.set_value(0, mean)
        kernel.duplicate(other, 0, 64)  # outlasts the scalar store
        store(y, total, 8)

    assert launch(normalise, soc=soc, auto_sync=False)[:8].tolist() == [31.5, *[1] * 7]


def test_a_long_index_orders_its_own_instructions():
    def count(y, x):
        tile = kernel.alloc(F32, 256)
        kernel.create_vec_index(tile, 0, 256)
        store(y, tile, 256)

    np.testing.assert_array_equal(launch(count, auto_sync=False)[:256], X[:256])


@pytest.mark.parametrize("options", [{}, {"threads": 2}, {"record": False}], ids=str)
@pytest.mark.parametrize(("function", "gives", "soc", "blocks"), VALID)
def test_it_runs_clean(function, gives, soc, blocks, options):
    np.testing.assert_array_equal(launch(function, soc=soc, blocks=blocks, **options)[: len(gives)], gives)
