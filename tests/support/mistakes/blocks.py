"""Blocks that depend on each other's writes without a barrier that orders them."""

from ascend_sim import kernel
from support.checker import A5, F32, X, loaded, mistake, store, sync


@mistake("uninitialised", "if another block writes those bytes, put sync_all()", blocks=2, gives=X[:8])
def gather_without_sync_all(y, x, fixed):
    if kernel.get_block_idx() == 1:
        store(y[512:], loaded(x, 8), 8)
    if fixed:
        kernel.sync_all()
    if kernel.get_block_idx() == 0:
        tile = kernel.alloc(F32, 8)
        kernel.data_copy(tile, y[512:], 8)  # 1
        sync("MTE2_MTE3")
        kernel.data_copy(y, tile, 8)  # 2


@mistake("cross-block", "none joins these two", blocks=3, gives=X[8:16])
def writer_outside_the_barrier(y, x, fixed):
    block, tile = kernel.get_block_idx(), kernel.alloc(F32, 8)
    if block == 2:
        kernel.data_copy(tile, x[8:], 8)
        sync("MTE2_MTE3")
        kernel.data_copy(x, tile, 8)  # 2
    if fixed or block < 2:
        kernel.sync_all(blocks=3 if fixed else 2)
    if block == 0:
        kernel.data_copy(tile, x, 8)  # 1
        sync("MTE2_MTE3")
        kernel.data_copy(y, tile, 8)


@mistake("cross-block", "signals before MTE3 has finished", "flag on MTE3", blocks=2, gives=X[8:16])
def cross_core_flag_on_the_wrong_pipe(y, x, fixed):
    tile = kernel.alloc(F32, 8)
    if kernel.get_block_idx() == 0:
        kernel.data_copy(tile, x[8:], 8)
        sync("MTE2_MTE3")
        kernel.data_copy(x, tile, 8)  # 1
    kernel.cross_core_set_flag(0, "MTE3" if fixed else "V", 1)
    kernel.cross_core_wait_flag(1)
    if kernel.get_block_idx() == 1:
        kernel.data_copy(tile, x, 8)  # 2
        sync("MTE2_MTE3")
        kernel.data_copy(y, tile, 8)


@mistake("cross-block", "but MTE2 does not", soc=A5, blocks=2, gives=X[8:16])
def cross_core_wait_on_the_wrong_pipe(y, x, fixed):
    tile = kernel.alloc(F32, 8)
    if kernel.get_block_idx() == 0:
        kernel.data_copy(tile, x[8:], 8)
        sync("MTE2_MTE3")
        kernel.data_copy(x, tile, 8)  # 1
    kernel.cross_core_set_flag(0, "MTE3", 1)
    kernel.cross_core_wait_flag(1, 0, "MTE2" if fixed else "V")
    if kernel.get_block_idx() == 1:
        kernel.data_copy(tile, x, 8)  # 2
        sync("MTE2_MTE3")
        kernel.data_copy(y, tile, 8)
