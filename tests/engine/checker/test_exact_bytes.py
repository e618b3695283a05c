"""Two unordered accesses race if they share a byte, and only then."""

import numpy as np
import pytest
from support.checker import A5, F32, X, launch, loaded, queue_of, store

import ascend_sim as sim
from ascend_sim import kernel, micro


def verdict(function, **options):
    try:
        launch(function, **options)
    except sim.KernelError as error:
        return error.kind
    return "clean"


@pytest.mark.parametrize(("at", "kind"), [(2, "write-after-read"), (3, "clean")])
def test_a_scalar_store_beside_a_copys_source(at, kind):
    def body(y, x):
        tile = loaded(x, 8)
        kernel.pipe_barrier("ALL")
        kernel.data_copy_pad(y, tile, 3)
        tile.set_value(at, 0)

    assert verdict(body, auto_sync=False) == kind


@pytest.mark.parametrize(("at", "kind"), [(1, "read-after-write"), (5, "clean")])
def test_a_later_store_to_the_same_block_hides_nothing(at, kind):
    def body(y, x):
        tile = loaded(x, 8)
        kernel.pipe_barrier("ALL")
        kernel.duplicate(tile, 1, 2)
        tile.set_value(7, 0)
        tile.get_value(at)

    assert verdict(body, auto_sync=False) == kind


@pytest.mark.parametrize("start", [0, 9, 10, 4095])
@pytest.mark.parametrize("size", [1, 4])
def test_two_blocks_store_odd_bytes(start, size):
    def body(y, x):
        tile, mine = loaded(x, 8).view(np.uint8), ((start, size), (12, 4084))[kernel.get_block_idx()]
        kernel.pipe_barrier("ALL")
        for offset in range(mine[0], min(sum(mine), 4096), 29):
            kernel.data_copy_pad(y.view(np.uint8)[offset:], tile, min(29, sum(mine) - offset, 4096 - offset))

    assert verdict(body, blocks=2) == ("cross-block" if start + size > 12 else "clean")


def test_a_store_that_needs_a_later_load_follows_the_earlier_ones():
    @micro.vector_function
    def pack_sums(tile):
        row, every = micro.RegTensor(F32), micro.create_mask(F32)
        for index in range(2):
            micro.load_align(row, tile[64 * index :])
            micro.reduce(row, row, every)
            micro.store_align(tile[index:], row, every, dist="DIST_FIRST_ELEMENT_B32")

    def body(y, x):
        tile = loaded(x, 128)
        pack_sums(tile)
        store(y, tile, 2)

    assert launch(body, soc=A5)[:2].tolist() == [X[:64].sum(), X[64:128].sum()]


@pytest.mark.parametrize("written", [64, 56])
def test_a_leftover_that_only_warns_does_not_hide_bytes_that_never_had_a_value(written):
    def body(y, x):
        queue = queue_of("VECCALC")
        tile = queue.alloc_tensor(F32)
        kernel.duplicate(tile, 3, written)
        queue.free_tensor(tile)
        tile = queue.alloc_tensor(F32)
        store(y, tile)
        queue.free_tensor(tile)

    if written == 64:
        with pytest.warns(sim.KernelWarning, match="left over"):
            assert (launch(body)[:64] == 3).all()
    else:
        assert verdict(body) == "uninitialised"


def test_filler_that_stays_in_its_lanes_or_loses_a_maximum_or_was_asked_for_is_silent():
    def body(y, x):
        tile, work = kernel.alloc(F32, 8), kernel.alloc(F32, 8)
        kernel.data_copy_pad(tile, x[1:], 5)
        kernel.pipe_barrier("ALL")
        kernel.data_copy(y, tile, 8)
        kernel.pipe_barrier("ALL")
        kernel.reduce_max(tile, tile, work, 8)
        store(y[16:], tile, 1)
        kernel.pipe_barrier("ALL")
        kernel.data_copy_pad(tile, x[1:], 5, kernel.DataCopyPadExtParams(True, 0, 3, 0))
        kernel.pipe_barrier("ALL")
        kernel.reduce_sum(tile, tile, work, 8)
        store(y[8:], tile, 1)

    assert launch(body)[[*range(9), 16]].tolist() == [1, 2, 3, 4, 5, 1, 1, 1, 15, 5]
