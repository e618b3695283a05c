"""Scalar accesses to global memory that forget the data cache."""

from ascend_sim import kernel
from support.checker import F32, mistake


def forty_twos():
    tile = kernel.alloc(F32, 8)
    kernel.duplicate(tile, 42, 8)
    kernel.pipe_barrier("ALL")
    return tile


def flush(tensor, fixed):
    if fixed:
        kernel.data_cache_clean_and_invalid(tensor, "SINGLE_CACHE_LINE")


@mistake("stale-cache", "a copy has changed byte 4", "not coherent", gives=[42])
def line_read_before_a_copy_changes_it(y, x, fixed):
    x.get_value(15)
    kernel.data_copy(x, forty_twos(), 8)  # 1
    kernel.pipe_barrier("ALL")
    flush(x, fixed)
    y.set_value(0, x.get_value(1))  # 2


@mistake("stale-cache", "block 1 has changed byte 0", blocks=2, gives=[42])
def line_read_before_another_block_changes_it(y, x, fixed):
    x.get_value(0)
    kernel.sync_all()
    if kernel.get_block_idx() == 1:
        kernel.data_copy(x, forty_twos(), 8)  # 1
    kernel.sync_all()
    if kernel.get_block_idx() == 0:
        flush(x, fixed)
        y.set_value(0, x.get_value(0))  # 2


@mistake("stale-cache", "can write the old value back", "whole 64-byte line", gives=[42] * 8 + [1])
def store_to_a_line_that_a_copy_has_changed(y, x, fixed):
    y.set_value(9, 0)
    flush(y, True)
    y.get_value(9)
    kernel.data_copy(y, forty_twos(), 8)  # 1
    kernel.pipe_barrier("ALL")
    flush(y, fixed)
    y.set_value(8, 1)  # 2


@mistake("stale-cache", "holds its line dirty", gives=[42] * 8 + [1])
def copy_into_a_dirty_line(y, x, fixed):
    y.set_value(8, 1)  # 1
    flush(y, fixed)
    kernel.data_copy(y, forty_twos(), 8)  # 2


@mistake("stale-cache", "an uncached store has changed", gives=[42])
def line_read_before_a_store_that_bypasses_it(y, x, fixed):
    x.get_value(0)
    kernel.write_gm_by_pass_dcache(x, 42)  # 1
    flush(x, fixed)
    y.set_value(0, x.get_value(0))  # 2


@mistake("stale-cache", "block 1 has changed byte 0", blocks=2, gives=[42])
def poll_that_never_drops_its_line(y, x, fixed):
    if kernel.get_block_idx() == 1:
        kernel.write_gm_by_pass_dcache(x, 42)  # 1
        return
    while (value := x.get_value(0)) != 42:  # 2
        flush(x, fixed)
    y.set_value(0, value)
