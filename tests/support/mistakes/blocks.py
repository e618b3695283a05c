"""Blocks that depend on each other's writes without a barrier."""

from ascend_sim import kernel
from support.checker import F32, X, loaded, mistake, store, sync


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


@mistake("deadlock", "same value at byte 0 of global tensor `x`", "sync_all()", blocks=2, gives=[7])
def polling_for_another_block(y, x, fixed):
    if kernel.get_block_idx() == 1:
        x.set_value(0, 7)
        kernel.data_cache_clean_and_invalid(x)
    if fixed:
        kernel.sync_all()
    if kernel.get_block_idx() == 0:
        while x.get_value(0) * x.get_value(16) == 0:  # 1
            kernel.data_cache_clean_and_invalid(x)
        y.set_value(0, x.get_value(0))
