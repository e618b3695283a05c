"""Adapters for the C++ calls that differ from their Python form. The headers call them as `own.<name>`."""

from __future__ import annotations

import os
from typing import Any, NoReturn

from ascend_sim import kernel, micro
from ascend_sim.ascendc import _bridge
from ascend_sim.dtypes import FLOAT32, HIFLOAT8, DType, dtype_of
from ascend_sim.isa import _lane_loops, scalars
from ascend_sim.isa.enums import Memory, RoundMode
from ascend_sim.isa.scalars import Bits
from ascend_sim.kernel import _positions
from ascend_sim.kernel._buffers import _queue_of, pool_of
from ascend_sim.kernel._shuffles import compact
from ascend_sim.kernel._sync import pipes_of
from ascend_sim.kernel._system import _AR
from ascend_sim.launch._issuer import region_of
from ascend_sim.launch.block import FunctionScope, current_block
from ascend_sim.launch.tensors import GlobalTensor, KernelTensor, LocalTensor, memory_of, scalar_operand

REGISTER_MAKERS = frozenset(
    f"micro.{name}"
    for name in "RegTensor MaskReg UnalignRegForLoad UnalignRegForStore create_mask update_mask move_mask".split()  # noqa: SIM905
)
_STANDARD_OUTPUT = 1
_DUMPED_AS = {Memory.BT: "BIAS", Memory.FB: "FIXBUF"}


def refuse(kind: str, message: str) -> NoReturn:
    raise current_block().misuse(message.strip(), kind)


def warn(kind: str, message: str) -> None:
    current_block().warn(kind, message)


def architecture() -> int:
    return current_block().host.chip.family.npu_arch


def system_workspace_bytes() -> int:
    return current_block().host.chip.family.system_workspace_bytes


def begin_function() -> None:
    block = current_block()
    block.command("begin_function")
    block.function = FunctionScope(block)


def end_function() -> None:
    block = current_block()
    block.function = None
    block.command("end_function")


def has_preset_flags() -> bool:
    return not kernel.is_aiv()


def pipe() -> kernel.TPipe:
    """On a cube core, the vendor's TPipe keeps three event ids for its Matmul."""
    made = kernel.TPipe()
    for _ in range(3 * has_preset_flags()):
        made.alloc_event_id("M_MTE1")
    return made


def queue(source: str, destination: str, depth: int) -> kernel.TQueBind:
    return kernel.TQue(source, depth) if source == destination else kernel.TQueBind(source, destination, depth)


def queue_number(owner: kernel.TQueBind) -> int:
    state = _queue_of(owner)
    return state.number if state.block is current_block() else -1


def queue_bytes(owner: kernel.TQueBind) -> int:
    return _queue_of(owner).buffer_bytes


def queue_command(name: str, number: int, tensor: LocalTensor) -> LocalTensor:
    current_block().command(name, (tensor,), args=(number,))
    return tensor


def fetch_event_id(_: kernel.TPipe, event: str, reserves: bool = False) -> None:
    """Only issue the command. The bridge takes its result from the engine."""
    current_block().command("take_event_id", args=(*pipes_of(event), reserves))


def alloc_event_id(owner: kernel.TPipe, event: str) -> None:
    fetch_event_id(owner, event, reserves=True)


def seek(pool: kernel.TBufPool, address: int | None = None) -> int:
    """Return the address of a pool's next buffer, after moving it to `address` if given."""
    state = pool_of(pool)
    if address is not None:
        state.used = address - state.start
    return state.start + state.used


def init_buffer_at(pool: kernel.TBufPool, address: int, owner: kernel.TQueBind | kernel.TBuf, *sizes: int) -> None:
    before = seek(pool)
    seek(pool, address)
    pool.init_buffer(owner, *sizes)
    seek(pool, before)


def place(position: str, address: int, size: int) -> LocalTensor:
    """Place a tensor whose fields the kernel has set. A card ignores the size, so 0 or too much means all the rest."""
    chip = current_block().host.chip
    room = max(chip.memory_bytes(_positions.local_memory_at(chip, kernel.TPosition[position]).name) - address, 0)
    return kernel.alloc("uint8", min(size or room, room), address, position)


def bitwise(name: str, dst: LocalTensor, a: LocalTensor, b: LocalTensor, count: int) -> None:
    """Before the 950, the count form of And and Or takes 32-bit tensors as 16-bit ones, and counts those."""
    if dtype_of(dst).bits == 32 and current_block().host.chip.family.vector_unit != "register":
        dst, a, b = (tensor.view("uint16") for tensor in (dst, a, b))
    getattr(kernel, name)(dst, a, b, count)


def _bits(value: Any) -> int:
    return int.from_bytes(value.tobytes(), "little")


def atomic(*arguments: Any) -> int:
    return _bits(kernel.atomic(*arguments))


def last_total() -> int:
    return _bits(kernel.get_reduce_repeat_sum_spr("uint64"))


def last_extreme(results: int, is_kept: bool) -> int:
    """Return the last whole-tensor maximum or minimum. The engine keeps no per-repeat result."""
    chip = current_block().host.chip
    if results != chip.family.max_min_spr_results:
        has = ("no", "only the one-argument", "only the two-argument")[chip.family.max_min_spr_results]
        refuse("unsupported", f"{chip.name} has {has} GetReduceRepeatMaxMinSpr")
    if not is_kept:
        refuse(
            "unsupported",
            "GetReduceRepeatMaxMinSpr is supported only when the last reduction was ReduceMax or ReduceMin",
        )
    return last_total()


def gather_mask(*arguments: Any) -> int:
    """The result is the number of bytes that it keeps."""
    compact(*arguments)
    return current_block().command("get_special", args=(_AR,))


def merged_from(index: int) -> int:
    return kernel.get_mrg_sort_result()[index]


def clean_entire_cache() -> None:
    current_block().command("clean_cache", args=(True,))


def touch(tensor: LocalTensor) -> NoReturn:
    """Raise the error for GetPhyAddr on a tensor that has no place in UB."""
    get_value(tensor.view("uint8"))
    refuse("wrong-memory", "this tensor has no place in UB")


def get_value(element: KernelTensor, bypasses_cache: bool = False) -> int:
    block, size = current_block(), dtype_of(element).bits // 8
    return block.command("get_value", (scalar_operand(block, element),), count=size, part=bypasses_cache)


def set_value(element: KernelTensor, value: Bits) -> None:
    element.set_value(0, value)


def set_flag(source: str, destination: str, event_id: int) -> None:
    kernel.set_flag(_event(source, destination), event_id)


def wait_flag(source: str, destination: str, event_id: int) -> None:
    kernel.wait_flag(_event(source, destination), event_id)


def _event(*pipes: str) -> str:
    return "_".join(pipe.removeprefix("PIPE_") for pipe in pipes)


def copy_in_padded(
    dst: LocalTensor, src: GlobalTensor, bursts: Any, is_pad: bool, left: int, right: int, value: Bits, compact: bool
) -> None:
    kernel.data_copy_pad(dst, src, bursts, kernel.DataCopyPadExtParams(is_pad, left, right, value), compact=compact)


def fixpipe(
    dst: KernelTensor, src: LocalTensor, layout: str, is_to_ub: bool, scales: LocalTensor | None, params: Any
) -> None:
    """On a 950 the configuration chooses between L1 and UB, and the tensor gives only the address."""
    memory = memory_of(dst)
    is_asked = isinstance(params, kernel.FixpipeParamsArch3510) and memory in (Memory.UB, Memory.L1)
    if is_asked and is_to_ub != (memory is Memory.UB):
        refuse(
            "wrong-memory",
            f"this Fixpipe's destination is in {memory.name}, so its FixpipeConfig must have isToUB = "
            f"{str(not is_to_ub).lower()}",
        )
    kernel.fixpipe(dst, src, params, layout, scales)


def cast_register(dst: micro.RegTensor, src: micro.RegTensor, mask: micro.MaskReg, *trait: str) -> None:
    micro.cast(dst, src, mask, micro.CastTrait(*trait))


def convert(value: Bits, src: DType, dst: DType, round_mode: str) -> int:
    saturates = scalars.SATURATE * (dst.kind != "float")
    return _lane_loops.convert(value.bits, scalars.conversion(src, dst, RoundMode[round_mode]) | saturates)


def dump(source: KernelTensor | micro.RegTensor, label: int, count: int, row: int = 0) -> None:
    position = "REG"
    if isinstance(source, KernelTensor):
        region, memory = region_of(source), memory_of(source)
        if memory not in (Memory.UB, Memory.GM):
            kernel.pipe_barrier("PIPE_ALL")  # as the vendor's does, and its samples rely on that
        position, place = _DUMPED_AS.get(memory, memory.name), (region.owner, region.handle, region.offset)
        if isinstance(source, GlobalTensor):
            source = GlobalTensor(*place, dtype_of(source), count)
        else:
            source = LocalTensor(*place, dtype_of(source), count, -1, memory)
    values = source.numpy()[:count].tolist()
    if dtype_of(source) is HIFLOAT8:  # NumPy has only its bytes
        words = (convert(Bits(byte), HIFLOAT8, FLOAT32, "CAST_NONE") for (byte,) in values)
        values = [float(scalars.from_bits(word, FLOAT32)) for word in words]
    shown = [f"{value:f}" if isinstance(value, float) else str(value) for value in values]
    step = row or len(shown) or 1
    rows = ",\n".join(f"[{', '.join(shown[at : at + step])}]" for at in range(0, len(shown) or 1, step))
    heading = f"DumpTensor: desc={label}, data_type={dtype_of(source)}, position={position}, dump_size={count}"
    _bridge.flush_output()  # keep the order with the kernel's printf
    with os.fdopen(_STANDARD_OUTPUT, "w", closefd=False) as output:
        print(heading, f"[{rows}]" if row else rows, sep="\n", file=output)
