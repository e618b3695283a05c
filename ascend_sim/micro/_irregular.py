"""Unaligned and indexed access, and the barrier between accesses."""

from __future__ import annotations

import enum

from ascend_sim import dtypes
from ascend_sim.dtypes import DType, DTypeLike, dtype_of
from ascend_sim.isa.enums import ACCESS_NAMES, parse
from ascend_sim.isa.instructions import OPCODES, PAIR, REGISTER_BYTES, WITH_AR
from ascend_sim.launch.block import Block
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.micro._calls import alike, typed
from ascend_sim.micro._registers import (
    AddrReg,
    MaskReg,
    Pointer,
    RegTensor,
    UnalignRegForLoad,
    UnalignRegForStore,
    byte_offset,
    has_moved,
    in_function,
    integer,
    number,
    post_update,
)

__all__ = [
    "MemType",
    "clear_spr",
    "gather",
    "gather_b",
    "load",
    "load_unalign",
    "load_unalign_pre",
    "local_mem_bar",
    "scatter",
    "store",
    "store_unalign",
    "store_unalign_post",
]


class MemType(enum.Enum):
    """Kinds of access inside a vector function. A value has a bit for each kind that it covers."""

    VEC_LOAD, VEC_STORE, SCALAR_LOAD, SCALAR_STORE = (1 << bit for bit in range(len(ACCESS_NAMES)))
    VEC_ALL = 0b0011
    SCALAR_ALL = 0b1100


_BARRIERS = {
    "VEC_STORE": ("VEC_LOAD", "VEC_STORE", "SCALAR_LOAD", "SCALAR_STORE"),
    "VEC_LOAD": ("VEC_STORE", "SCALAR_STORE"),
    "SCALAR_STORE": ("VEC_LOAD", "VEC_STORE"),
    "SCALAR_LOAD": ("VEC_STORE",),
    "SCALAR_ALL": ("VEC_ALL",),
    "VEC_ALL": ("VEC_ALL", "SCALAR_ALL"),
}


def local_mem_bar(earlier: MemType | str, later: MemType | str) -> None:
    """Make `later` accesses wait for `earlier` ones. The hardware tracks no dependences through UB."""
    block, first, second = in_function(), parse(MemType, earlier), parse(MemType, later)
    if second.name not in _BARRIERS[first.name]:
        raise block.misuse(
            f"after {first.name}, a barrier can hold only {', '.join(_BARRIERS[first.name])}", "unsupported"
        )
    block.register(OPCODES["local_mem_bar"], dtypes.UINT8.code, count=first.value | second.value << len(ACCESS_NAMES))


def clear_spr(register: str = "AR") -> None:
    """Zero AR, the special register that counts the bytes of a compacted stream."""
    if str(register).upper() != "AR":
        raise in_function().misuse("AR is the only special register that a vector function can clear", "unsupported")
    in_function().register(OPCODES["clear_spr"], dtypes.UINT8.code)


def _offset_or_count(role: str, operand: AddrReg | int | None) -> tuple[AddrReg | None, int | None]:
    if isinstance(operand, AddrReg):
        return operand, None
    return None, None if operand is None else integer(role, operand)


def _unaligned(
    block: Block, name: str, dtype: DType, ureg: int, tensor: LocalTensor, areg: AddrReg | None, dst: int = 0,
    src: int = 0, count: int = 0, flags: int = 0,
) -> None:  # fmt: skip
    at, opcode, code = byte_offset(areg), OPCODES[name], dtype.code
    block.register(opcode, code, dst, src, src2=ureg, dst2=ureg, memory=tensor, offset=at, count=count, flags=flags)


def load_unalign_pre(ureg: UnalignRegForLoad, src: LocalTensor, areg: AddrReg | None = None) -> None:
    """Cache the block that `src` starts in. Call it before the first unaligned load, and after every jump."""
    block = in_function()
    if not isinstance(areg, AddrReg | None):
        raise block.misuse(f"expected an AddrReg, not {type(areg).__name__}")
    buffer, src = number(block, ureg, UnalignRegForLoad), block.operand(src, LocalTensor)
    _unaligned(block, "load_unalign_pre", dtype_of(src), buffer, src, areg)


def load_unalign(
    dst: RegTensor, ureg: UnalignRegForLoad, src: LocalTensor, areg: AddrReg | int | None = None,
    step: int | None = None,
) -> None:  # fmt: skip
    """Load the 256 bytes at `src`. The first of them come from `ureg`.

    load_unalign(dst, ureg, src)
    load_unalign(dst, ureg, pointer, step)          the Pointer then moves on by `step` elements
    load_unalign(dst, ureg, src, areg, step)        the AddrReg moves on
    """
    block = in_function()
    areg, positional_step = _offset_or_count("a step", areg)
    if positional_step is not None and step is not None:
        raise block.misuse("load_unalign takes one step")
    step = positional_step if step is None else integer("a step", step)
    target, buffer = number(block, dst, RegTensor), number(block, ureg, UnalignRegForLoad)
    ahead = (step or 0) * dtype_of(block.operand(src, LocalTensor)).nbytes(1)
    _unaligned(block, "load_unalign", dtype_of(dst), buffer, src, areg, dst=target, count=ahead)
    if areg is not None or step is not None:
        post_update(block, src if areg is None else areg, ahead)


def store_unalign(
    dst: LocalTensor, src: RegTensor | MaskReg, ureg: UnalignRegForStore, count: int | AddrReg | None = None,
    dtype: DTypeLike | None = None,
) -> None:  # fmt: skip
    """Append to a stream. Bytes that do not fill a block wait in `ureg`, so end with `store_unalign_post`.

    store_unalign(pointer, src, ureg, count)        the first `count` elements; the Pointer moves on
    store_unalign(dst, src, ureg, areg)             all 256 bytes; the AddrReg moves on
    store_unalign(dst, src, ureg)                   what the last `squeeze` kept, at dst + AR; AR moves on
    store_unalign(pointer, predicate, ureg)         a bit for each lane of `dtype`, by default the pointer's
    """
    block = in_function()
    buffer, dst = number(block, ureg, UnalignRegForStore), block.operand(dst, LocalTensor)
    areg, count = _offset_or_count("a count", count)
    if isinstance(src, MaskReg):
        if count is not None:
            raise block.misuse("a predicate is stored whole, with no count", "unsupported")
        name, source = "mask_store_unalign", number(block, src, MaskReg)
        lane = dtype_of(dst) if dtype is None else dtypes.of(dtype)
        size = REGISTER_BYTES // lane.bits
    else:
        name, source, lane = "store_unalign", number(block, src, RegTensor), dtype_of(src)
        if source & PAIR and count is None:
            raise block.misuse("a two-register type is stored by count, not through an AddrReg or AR", "unsupported")
        size = (count or 0) * lane.nbytes(1) if areg is None else REGISTER_BYTES
    through_ar = count is None and areg is None and name == "store_unalign"
    _unaligned(block, name, lane, buffer, dst, areg, src=source, count=size, flags=WITH_AR * through_ar)
    if not through_ar:
        post_update(block, dst if areg is None else areg, size)


def store_unalign_post(dst: LocalTensor, ureg: UnalignRegForStore, step: int | AddrReg | None = None) -> None:
    """Write the bytes that wait in `ureg`. As in C++: give 0 after a Pointer, the AddrReg, or nothing after AR."""
    block = in_function()
    buffer = number(block, ureg, UnalignRegForStore)
    areg, elements = _offset_or_count("a step", step)
    dst = block.operand(dst, LocalTensor)
    through_ar = step is None and not has_moved(dst)
    _unaligned(block, "store_unalign_post", dtype_of(dst), buffer, dst, areg, flags=WITH_AR * through_ar)
    if elements:
        post_update(block, dst, elements * dtype_of(dst).nbytes(1))


def load(dst: RegTensor, src: LocalTensor) -> None:
    """Load from any element's address."""
    ureg = UnalignRegForLoad()
    load_unalign_pre(ureg, src)
    load_unalign(dst, ureg, src)


def store(dst: LocalTensor, src: RegTensor, count: int | None = None) -> None:
    """Store the first `count` lanes, or all, at any element's address."""
    ureg, pointer = UnalignRegForStore(), Pointer(dst)
    words = 2 if number(in_function(), src, RegTensor) & PAIR else 1
    store_unalign(pointer, src, ureg, words * REGISTER_BYTES // dtype_of(src).nbytes(1) if count is None else count)
    store_unalign_post(pointer, ureg, 0)


def _indexed(block: Block, name: str, data: RegTensor, base: LocalTensor, index: RegTensor, mask: MaskReg) -> None:
    register, element = number(block, data, RegTensor), dtype_of(block.operand(base, LocalTensor))
    if name == "gather" and element.bits <= 8:
        if dtype_of(data).bits != 16:
            raise block.misuse(f"gathered bytes land in 16-bit lanes, not in {dtype_of(data)}")
    elif dtype_of(data).nbytes(1) != element.nbytes(1):
        raise block.misuse(f"{name} moves {element} elements, but the register is {dtype_of(data)}")
    allowed = {8: (dtypes.UINT32, dtypes.UINT64), 4: (dtypes.UINT32,)}.get(element.nbytes(1), (dtypes.UINT16,))
    if register & PAIR and element.nbytes(1) == 4:
        allowed = (dtypes.UINT16,)
    indices = typed(block, f"indices for {element}", index, *allowed)
    if dtype_of(index).bits == 64 and (indices ^ register) & PAIR:
        raise block.misuse("uint64 indices must take as many registers as the data")
    registers = (register, 0) if name == "gather" else (0, register)
    governing = number(block, mask, MaskReg)
    block.register(
        OPCODES[name], element.code, *registers, indices, governing, memory=base, count=dtype_of(index).nbytes(1)
    )


def gather(dst: RegTensor, src: LocalTensor | RegTensor, index: RegTensor, mask: MaskReg | None = None) -> None:
    """dst[i] = src[index[i]]. From a tensor it needs a mask; from a register it has none, and indices wrap.

    Indices are uint16 for 8- and 16-bit elements, uint32 for 32-bit ones, and either of uint32 and uint64 for 64-bit.
    """
    block = in_function()
    if not isinstance(src, RegTensor):
        _indexed(block, "gather", dst, src, index, mask)  # type: ignore[arg-type]
        return
    if mask is not None:
        raise block.misuse("a gather between registers has no mask")
    registers = alike(block, "gather", dst, src)
    if registers[0] & PAIR:
        raise block.misuse("a gather between registers takes no two-register type", "unsupported")
    lane_bits = max(dtype_of(dst).bits, 8)
    indices = typed(block, f"indices for {dtype_of(dst)}", index, dtypes.UNSIGNED_OF_BITS[lane_bits])
    block.register(OPCODES["gather_register"], dtype_of(dst).code, *registers, indices)


def gather_b(dst: RegTensor, src: LocalTensor, index: RegTensor, mask: MaskReg) -> None:
    """Block k comes from byte index[k] of `src` if mask bit 4 * k is set, and is 0 otherwise."""
    block = in_function()
    target, indices = number(block, dst, RegTensor), typed(block, "the byte offsets", index, dtypes.UINT32)
    governing = number(block, mask, MaskReg)
    if target & PAIR:
        raise block.misuse("gather_b takes no two-register type", "unsupported")
    block.register(
        OPCODES["gather_b"], dtype_of(dst).code, target, 0, indices, governing, memory=block.operand(src, LocalTensor)
    )


def scatter(dst: LocalTensor, src: RegTensor, index: RegTensor, mask: MaskReg) -> None:
    """dst[index[i]] = src[i]. 8-bit elements are the even bytes of `src`, under a 16-bit mask."""
    _indexed(in_function(), "scatter", src, dst, index, mask)
