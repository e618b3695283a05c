"""Where a block is in its launch, and the core's special registers."""

from __future__ import annotations

from ascend_sim import dtypes
from ascend_sim.core.block import current_block
from ascend_sim.core.calls import checked, whole
from ascend_sim.core.scalars import Scalar

_CTRL, _AR, _CYCLE = range(3)


@checked
def get_block_idx() -> int:
    """This block's number, from 0."""
    return current_block().index


@checked
def get_block_num() -> int:
    """How many blocks the launch has."""
    return current_block().host.block_dim


@checked
def get_sub_block_idx() -> int:
    """0: only in a kernel that also uses the cube does a block span two vector cores."""
    current_block()
    return 0


@checked
def get_task_ratio() -> int:
    """1, the vector cores in each block of a vector kernel."""
    current_block()
    return 1


@checked
def set_ctrl_spr(first_bit: int, last_bit: int, value: int) -> None:
    """Write a field of CTRL, which holds the overflow modes. It lasts until the block ends."""
    bits = whole(value, "the value of a field of CTRL", 2**64 - 1)
    current_block().command("set_ctrl", args=(first_bit, last_bit), scalar=bits)


@checked
def get_ctrl_spr(first_bit: int, last_bit: int) -> int:
    """Read a field of CTRL."""
    last = whole(last_bit, "last_bit", 63)
    first = whole(first_bit, "first_bit", last)
    return current_block().command("get_special", args=(_CTRL,), reads=True) >> first & (2 << last - first) - 1


@checked
def get_spr() -> int:
    """AR: the bytes that a vector function has compacted since `micro.clear_spr`."""
    return current_block().command("get_special", args=(_AR,), reads=True)


@checked
def get_system_cycle() -> int:
    """The system counter as the scalar unit sees it now. It does not run at the core's clock."""
    block = current_block()
    chip = block.host.chip
    return int(block.command("get_special", args=(_CYCLE,), reads=True) * chip.family.system_counter_mhz / chip.mhz)


@checked
def set_deq_scale(scale: Scalar) -> None:
    """The float16 factor of a `cast` from int32 to float16."""
    block = current_block()
    block.command("set_deq_scale", scalar=block.scalar(scale, dtypes.FLOAT16))
