"""Block indices, special registers and scalar atomics."""

from __future__ import annotations

from typing import Any

from ascend_sim import dtypes
from ascend_sim.dtypes import DTypeLike, dtype_of
from ascend_sim.engine import chip_rules
from ascend_sim.isa import scalars
from ascend_sim.isa.enums import Memory
from ascend_sim.isa.instructions import OPCODES
from ascend_sim.isa.scalars import Scalar
from ascend_sim.launch._arguments import checked, whole
from ascend_sim.launch.block import ScalarWork, current_block
from ascend_sim.launch.tensors import GlobalTensor, ScalarTensor, scalar_operand

__all__ = [
    "atomic",
    "get_block_idx",
    "get_block_num",
    "get_ctrl_spr",
    "get_reduce_repeat_sum_spr",
    "get_spr",
    "get_ssbuf_base_addr",
    "get_sub_block_idx",
    "get_sub_block_num",
    "get_system_cycle",
    "get_task_ratio",
    "is_aic",
    "is_aiv",
    "reset_ctrl_spr",
    "scalar_operations",
    "set_ctrl_spr",
    "set_deq_scale",
    "write_gm_by_pass_dcache",
]

_CTRL, _AR, _CYCLE, _, _TOTAL = range(5)
_ATOMICS = {"add": OPCODES["add"], "max": OPCODES["max"], "min": OPCODES["min"], "exch": 0, "cas": 0}


@checked
def get_block_idx() -> int:
    """This block's number, from 0. In a mixed kernel the vector cores are numbered through all the groups."""
    block = current_block()
    return block.host.layout.block_idx(block.index)


@checked
def get_block_num() -> int:
    """How many blocks the launch has."""
    return current_block().host.block_dim


@checked
def get_sub_block_idx() -> int:
    """Which of its group's two vector cores this is, in a `mix(1, 2)` kernel. Otherwise 0."""
    return current_block().place.sub_block


@checked
def get_sub_block_num() -> int:
    """How many cores of this kind run each block: 2 on a vector core of a `mix(1, 2)` kernel, and otherwise 1."""
    return current_block().place.sub_blocks


@checked
def get_task_ratio() -> int:
    """The same as `get_sub_block_num`."""
    return current_block().place.sub_blocks


@checked
def is_aic() -> bool:
    """Whether this core has a cube. The coupled cores of the older chips have both units."""
    return current_block().place.is_cube


@checked
def is_aiv() -> bool:
    """Whether this core has a vector unit."""
    return current_block().place.is_vector


@checked
def get_ssbuf_base_addr() -> ScalarTensor:
    """A 950's SSBuffer, as bytes for `get_value` and `set_value`. The cores of a mixed kernel's block share theirs."""
    block = current_block()
    if size := block.host.layout.shared_bytes:
        start, handle = block.place.group * size, len(block.host.argument_names) - 1
        return ScalarTensor(block.host, handle, start, dtypes.UINT8, size, start + size, Memory.SSBUFFER)
    size = block.host.chip.memory_bytes("SSBUFFER")
    if not size:
        raise block.misuse(f"{block.host.chip.name} has no SSBuffer; pass values through global memory", "unsupported")
    tensor = ScalarTensor(block, block.new_handle(), 0, dtypes.UINT8, size, size, Memory.SSBUFFER)
    block.command("place", (tensor,), count=size, args=(0,), part=Memory.SSBUFFER)
    return tensor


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
def reset_ctrl_spr(first_bit: int, last_bit: int) -> None:
    """Restore the reset value of a field of CTRL. For bit 48, that value means saturation."""
    last = whole(last_bit, "last_bit", 63)
    first = whole(first_bit, "first_bit", last)
    set_ctrl_spr(first, last, chip_rules.CTRL_RESET >> first & (2 << last - first) - 1)


@checked
def get_reduce_repeat_sum_spr(dtype: DTypeLike) -> Any:
    """The result of the last `reduce_sum`."""
    return scalars.from_bits(current_block().command("get_special", args=(_TOTAL,), reads=True), dtypes.of(dtype))


@checked
def write_gm_by_pass_dcache(element: GlobalTensor, value: Scalar) -> None:
    """`element.set_value(0, value)`, straight to global memory."""
    block = current_block()
    memory, dtype = (scalar_operand(block, block.operand(element, GlobalTensor)),), dtype_of(element)
    block.command("set_value", memory, count=dtype.nbytes(1), scalar=block.scalar(value, dtype), part=True)


@checked
def atomic(kind: str, element: GlobalTensor, value: Scalar, expected: Scalar = 0) -> Any:
    """A 950's "add", "max", "min", "exch" or "cas" on a tensor's first element. Returns what it held."""
    block = current_block()
    dtype = dtype_of(block.operand(element, GlobalTensor))
    allowed = dtypes.named(block.host.chip.family.scalar_atomics)
    if kind not in _ATOMICS or dtype not in allowed:
        has = f"{', '.join(_ATOMICS)} of {', '.join(map(str, allowed))}" if allowed else "none"
        raise block.misuse(
            f"{block.host.chip.name} has no scalar atomic {kind} of {dtype}; it has {has}", "unsupported"
        )
    args = _ATOMICS[kind], kind == "cas", (block.scalar(expected, dtype) ^ 2**63) - 2**63
    bits = block.command(
        "atomic", (element,), count=dtype.nbytes(1), scalar=block.scalar(value, dtype), args=args, dtype=dtype.code,
        reads=True,
    )  # fmt: skip
    return scalars.from_bits(bits, dtype)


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
def scalar_operations(count: int) -> None:
    """Take the time of `count` dependent scalar operations, since the simulator does not see a kernel's arithmetic."""
    ScalarWork.ARITHMETIC.charge(whole(count, "the count", 2**31 - 1))


@checked
def set_deq_scale(scale: Scalar) -> None:
    """Set the float16 scale of a `cast` from int32 to float16."""
    block = current_block()
    block.command("set_deq_scale", scalar=block.scalar(scale, dtypes.FLOAT16))
