"""The calls that move elements about, the compound calls, placed buffers, and signals between blocks."""

import numpy as np
import pytest
from support.kernel import A2, REGISTERS, device, fault, in_ub

from ascend_sim import KernelError, kernel, micro

DEV = device(REGISTERS)
RNG = np.random.default_rng(5)
A, B = RNG.integers(-60, 60, (2, 256)).astype(np.float16)


def result(body, dtype, *arrays, soc=REGISTERS, size=256):
    return in_ub(device(soc), body, np.zeros(size, dtype), *arrays)


@pytest.mark.parametrize(
    ("call", "dtype", "expected"),
    [
        (kernel.add_relu, "f2", np.maximum(A + B, 0)),
        (kernel.sub_relu, "f2", np.maximum(A - B, 0)),
        (kernel.mul_add_relu, "f2", np.maximum(B, 0)),
        (kernel.abs_sub, "f2", abs(A - B)),
        (kernel.prelu, "f2", np.where(A < 0, A * B, A)),
        (kernel.add_relu_cast, "i1", np.maximum(A + B, 0)),
        (kernel.mul_cast, "u1", np.clip(A * B, 0, 255)),
        (kernel.mul_add_dst, "f4", A.astype("f4") * B),
        (kernel.exp_sub, "f4", np.exp(np.clip(A, -9, 9).astype("f8") - np.clip(B, -9, 9)).astype("f4")),
        (lambda c, a, _, n: kernel.axpy(c, a, 3, n), "f4", 3 * A),
        (lambda c, a, _, n: kernel.neg(c, a, n), "f2", -A),
        (lambda c, a, _, n: kernel.subs(c, a, 3, n), "f2", A - 3),
        (lambda c, a, _, n: kernel.divs(c, a, 4, n), "f2", A / 4),
        (lambda c, a, _, n: kernel.create_vec_index(c, -7, n), "i4", np.arange(256) - 7),
    ],
)
def test_compound_calls(call, dtype, expected):
    a, b = (np.clip(each, -9, 9) if call is kernel.exp_sub else each for each in (A, B))
    got = result(lambda *tensors: call(*tensors, 250), dtype, a, b)
    np.testing.assert_array_equal(got, np.where(np.arange(256) < 250, expected, 0))


def test_integer_calls():
    a, b = RNG.integers(-(2**31), 2**31, (2, 128), np.int32)
    low_high = result(lambda c, x, y: kernel.mull(c, c[128:], x, y, 128), "i4", a, b).reshape(2, 128)
    assert (low_high.T.copy().view(np.int64).ravel() == a.astype(np.int64) * b).all()
    shifted = result(lambda c, x, y: kernel.shift_right(c, x, y, 128), "i4", a, b % 32, size=128)
    assert (shifted == a >> b % 32).all()

    def dequantise(c, x, y):
        kernel.set_deq_scale(0.5)
        kernel.add_deq_relu(c, x, y, 128)

    assert (
        result(dequantise, "f2", a >> 24, b >> 24, soc=A2, size=128) == np.maximum((a >> 24) + (b >> 24), 0) / 2
    ).all()


def test_transposes():
    def in_place(c, a):
        kernel.copy(c, a, 256)
        kernel.transpose(c, c)

    def by_blocks(c, a):
        kernel.trans_data_to_5hd(*([t[8 * i :] for i in range(16)] for t in (c, a)), kernel.TransDataTo5HDParams())

    assert (result(in_place, "f2", A) == A.reshape(16, 16).T.ravel()).all()
    assert (result(by_blocks, "f4", A.astype("f4"), size=128) == A[:128].reshape(16, 8).T.ravel()).all()
    last = result(lambda c, a: kernel.transpose(c, a, "TRANSPOSE_NCHW2NHWC", (2, 4, 2, 16)), "f2", A)
    assert (last == A.reshape(2, 4, 2, 16).transpose(0, 2, 3, 1).ravel()).all()
    zipped = result(lambda c, a, b: kernel.interleave(c, c[128:], a, b, 128), "f2", A, B)
    assert (zipped == np.stack([A[:128], B[:128]], 1).ravel()).all()
    assert (
        result(lambda c, a: kernel.de_interleave(c, c[128:], a, None, 256), "f2", zipped) == [*A[:128], *B[:128]]
    ).all()


def test_indexed_access():
    order = RNG.permutation(256)
    offsets = (2 * order).astype(np.uint32)
    gathered = result(lambda c, a, at: kernel.gather(c, a, at, 0, 100, 2, 8), "f2", A, offsets)
    assert (gathered == np.where(np.arange(256) % 128 < 100, A[order], 0)).all()
    assert (result(lambda c, a, at: kernel.scatter(c, a, at, 0, 256), "f2", A, offsets)[order] == A).all()
    blocks = result(lambda c, a, at: kernel.gatherb(c, a, at, 2), "f2", A, np.arange(480, -1, -32, dtype=np.uint32))
    assert (blocks == A.reshape(16, 16)[::-1].ravel()).all()
    with pytest.raises(KernelError, match="out-of-bounds"):
        result(lambda c, a, at: kernel.scatter(c, a, at, 2, 256), "f2", A, offsets)

    def compact(c, a, bits):
        assert kernel.gather_mask(c, a, bits, 250, kernel.GatherMaskParams()) == (A[:250] > 0).sum()

    kept = A[:250][A[:250] > 0]
    assert (result(compact, "f2", A, np.packbits(A > 0, bitorder="little"))[: kept.size] == kept).all()


@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_sorting_is_descending_and_stable(dtype):
    def sort(c, scores, indices):
        runs, each = kernel.alloc(dtype, c.size), c.size // 4
        kernel.sort32(runs, scores, indices, 4)
        kernel.mrg_sort(c, [runs[each * i :] for i in range(4)], [32] * 4)
        assert kernel.get_mrg_sort_result() == (32, 32, 32, 32)

    scores, width = A[:128].astype(dtype), 8 // np.dtype(dtype).itemsize
    records = result(sort, dtype, scores, np.arange(128, dtype=np.uint32), soc=A2, size=128 * width)
    order = np.argsort(-scores, kind="stable")
    assert (records[::width] == scores[order]).all() and (records.view(np.uint32)[1::2] == order).all()


def test_the_compare_register():
    def smaller(c, a, b):
        kernel.compare(None, a, b, "LT", 128, 1)
        kernel.select(c, None, a, b, "VSEL_CMPMASK_SPR", 128, 1)
        kernel.get_cmp_mask(c[128:])

    got = result(smaller, "f2", A, B, soc=A2)
    assert (got[:128] == np.minimum(A, B)[:128]).all()
    assert got[128:136].tobytes() == np.packbits(A[:128] < B[:128], bitorder="little").tobytes()


def copied_in(copy, size, x):
    def run(z, source):
        local = kernel.alloc(x.dtype, size)
        copy(local, source)
        kernel.pipe_barrier("ALL")
        kernel.data_copy_pad(z, local, size)

    z = DEV.empty(size, x.dtype)
    DEV.launch(run, 1, z, DEV.tensor(x))
    return z.numpy()


def test_copies_that_change_a_layout():
    x, loops = A[:60].reshape(3, 20), [kernel.NdDmaLoop(20, 1, 3, 1, 2), kernel.NdDmaLoop(1, 6, 20, 0, 1)]
    for padding, mode in ((7, {"constant_values": 7}), (None, {"mode": "edge"})):
        got = copied_in(lambda dst, src, padding=padding: kernel.data_copy_nd(dst, src, loops, padding), 126, x)
        assert (got == np.pad(x.T, ((0, 1), (1, 2)), **mode).ravel()).all()
    params = kernel.Nd2NzParams(1, 3, 20, 0, 20, 3, 1, 0)
    fractals = np.pad(x, ((0, 0), (0, 12))).reshape(3, 2, 16).swapaxes(0, 1)
    assert (copied_in(lambda dst, src: kernel.data_copy_nd2nz(dst, src, params), 96, x) == fractals.ravel()).all()
    z = DEV.empty(96, "f2")

    def out(z, source):
        local = kernel.alloc("f2", 96)
        kernel.data_copy(local, source, 96)
        kernel.pipe_barrier("ALL")
        kernel.data_copy_nz2nd(z, local, kernel.Nz2NdParams(1, 3, 32, 1, 3, 32, 1))

    DEV.launch(out, 1, z, DEV.tensor(fractals))
    assert (z.numpy().reshape(3, 32)[:, :20] == x).all()
    axes = (
        [kernel.SliceInfo(0, 31, 0, 1, 32), kernel.SliceInfo(0, 1, 0, 1, 2)],
        [kernel.SliceInfo(4, 39, 4, 1, 64), kernel.SliceInfo(1, 3, 1, 1, 4)],
    )
    picked = A.reshape(4, 64)[1::2][:, np.r_[4:20, 24:40]]
    assert (copied_in(lambda dst, src: kernel.data_copy_slice(dst, src, *axes), 64, A) == picked.ravel()).all()

    def looped(dst, src):
        kernel.set_loop_mode_para(kernel.LoopModeParams(2, 3, 96, 32, 32, 64), "OUT_TO_UB")
        kernel.data_copy(dst, src, 16)
        kernel.reset_loop_mode_para("OUT_TO_UB")

    assert (copied_in(looped, 96, A) == A[:96].reshape(2, 3, 16).swapaxes(0, 1).ravel()).all()


def test_placed_tensors_share_bytes_and_races():
    def run(z, waits):
        first, second = kernel.alloc("i4", 16, 64), kernel.alloc("i4", 16, 128)
        kernel.duplicate(first, 1, 16)
        kernel.duplicate(second, 2, 16)
        if waits:
            kernel.pipe_barrier("ALL")
        kernel.data_copy(z, kernel.alloc("i4", 16, 96), 16)
        assert first.get_value(15) + second.get_value(0) == 3

    z = DEV.empty(16, "i4")
    DEV.launch(run, 1, z, True)
    assert z.numpy().tolist() == [1] * 8 + [2] * 8
    assert fault(DEV, run, z, False).kind == "read-after-write"


def test_a_pool_is_used_again_after_a_reset():
    def run(size, keeps):
        pipe, pool, scratch = kernel.TPipe(), kernel.TBufPool(), kernel.TBuf()
        pipe.init_buf_pool(pool, 160 << 10)
        for _ in range(600):
            queue = kernel.TQue("VECCALC")
            pool.init_buffer(queue, 2, size)
            pool.init_buffer(scratch, 32)
            queue.free_tensor(queue.alloc_tensor("f4"))
            kept = scratch.get("f4")
            pool.reset()
        if keeps:
            kernel.duplicate(kept, 0, 8)

    DEV.launch(run, 1, 64 << 10, False)
    assert fault(DEV, run, 80 << 10, False).kind == "ub-overflow"
    assert "reset" in str(fault(DEV, run, 32, True))


@pytest.mark.parametrize("way", ["ib", "next", "group"])
def test_one_way_signals_order_blocks(way):
    def run(z, flags):
        index, local = kernel.get_block_idx(), kernel.alloc("i4", 8)
        barrier, first = kernel.GroupBarrier(flags, 1, 1), way != "next"
        waits = {"ib": lambda: kernel.ib_wait(flags, local, 1, 0), "group": lambda: barrier.wait(0)}
        signals = {"ib": lambda: kernel.ib_set(flags, local, 1, 0), "group": lambda: barrier.arrive(0)}
        if index != first:
            waits.get(way, lambda: kernel.wait_pre_block(flags, local))()
        kernel.init_global_memory(z, 8, 5 if index == first else 9)
        if index == first:
            signals.get(way, lambda: kernel.notify_next_block(flags, local))()

    z = DEV.empty(8, "i4")
    task = DEV.launch(run, 2, z, DEV.empty(64, "i4"))
    assert z.numpy().tolist() == [9] * 8
    assert task.cycles > 1.5 * DEV.launch(lambda z: kernel.init_global_memory(z, 8, 0), 1, z).cycles


def test_scalar_atomics():
    def run(z):
        index = kernel.get_block_idx()
        assert kernel.atomic("add", z, 2) == 2 * index
        kernel.atomic("max", z[1:], 7 - index)
        kernel.atomic("cas", z[2:], index + 1, 0)

    z = DEV.tensor(np.zeros(3, np.uint32))
    DEV.launch(run, 4, z)
    assert z.numpy().tolist() == [8, 7, 1]
    assert fault(device(A2), run, device(A2).tensor(np.zeros(3, np.uint32))).kind == "unsupported"


@pytest.mark.parametrize("record", [False, True])
def test_stores_may_slide_over_each_other_and_into_free_ub(record):
    @micro.vector_function
    def slide(dst, step):
        value, mask = micro.RegTensor("i4"), micro.create_mask("i4")
        for trip in range(4):
            micro.duplicate(value, trip)
            micro.store_align(dst[trip * step :], value, mask)

    def run(z, step, neighbour):
        local = kernel.alloc("i4", 128)
        if neighbour:
            kernel.alloc("i4", 8)
        slide(local, step)
        kernel.pipe_barrier("ALL")
        kernel.data_copy(z, local, 128)

    z = DEV.empty(128, "i4")
    DEV.launch(run, 1, z, 32, False, record=record)
    assert (z.numpy() == np.arange(4).repeat(32)).all()
    kinds = [fault(DEV, run, z, *case, record=record).kind for case in ((32, True), (64, False), (0, False))]
    assert kinds == ["out-of-bounds", "out-of-bounds", "write-after-write"]
