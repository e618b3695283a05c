"""Where a block is in its launch, and the core's special registers."""

from __future__ import annotations

from ascend_sim import dtypes
from ascend_sim.core.block import current_block
from ascend_sim.core.scalars import Scalar

_CTRL, _AR, _CYCLE = range(3)


def get_block_idx() -> int:
    """This block's number, from 0."""
    return current_block().index


def get_block_num() -> int:
    """How many blocks the launch has."""
    return current_block().host.block_dim


def set_ctrl_spr(first_bit: int, last_bit: int, value: int) -> None:
    """Write a field of CTRL, which holds the overflow modes. It lasts until the block ends."""
    block = current_block()
    if not 0 <= value < 2**64:
        raise block.misuse(f"a field of CTRL cannot hold {value}", "out-of-range")
    block.command("set_ctrl", args=(first_bit, last_bit), scalar=value)


def get_ctrl_spr(first_bit: int, last_bit: int) -> int:
    """Read a field of CTRL."""
    block = current_block()
    if not 0 <= first_bit <= last_bit < 64:
        raise block.misuse(f"CTRL has no bits {first_bit} to {last_bit}", "out-of-range")
    return block.command("get_special", args=(_CTRL,), reads=True) >> first_bit & (2 << last_bit - first_bit) - 1


def get_spr() -> int:
    """AR: the bytes that a vector function has compacted since `micro.clear_spr`."""
    return current_block().command("get_special", args=(_AR,), reads=True)


def get_system_cycle() -> int:
    """The system counter as the scalar unit sees it now. It does not run at the core's clock."""
    block = current_block()
    chip = block.host.chip
    return int(block.command("get_special", args=(_CYCLE,), reads=True) * chip.family.system_counter_mhz / chip.mhz)


def set_deq_scale(scale: Scalar) -> None:
    """The float16 factor of a `cast` from int32 to float16."""
    block = current_block()
    block.command("set_deq_scale", scalar=block.scalar(scale, dtypes.FLOAT16))
