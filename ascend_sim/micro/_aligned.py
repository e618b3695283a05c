"""Aligned loads and stores, in the vendor's operand order."""

from __future__ import annotations

import enum
import numbers
from typing import Any, TypeVar

from ascend_sim import dtypes
from ascend_sim.dtypes import dtype_of
from ascend_sim.isa.enums import parse
from ascend_sim.isa.instructions import BLOCK_BYTES, OPCODE_NAMES, OPCODES, PAIR, RECORDS
from ascend_sim.launch.block import Block
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.micro._calls import alike
from ascend_sim.micro._registers import (
    AddrReg,
    MaskReg,
    RegTensor,
    byte_offset,
    in_function,
    integer,
    number,
    number_of,
    post_update,
)

__all__ = ["LoadDist", "MaskDist", "StoreDist", "load_align", "store_align"]

_T = TypeVar("_T")


def _variants(*instructions: str) -> list[str]:
    names = (name.partition(".") for name in OPCODE_NAMES)
    return list(dict.fromkeys(f"DIST_{variant}" for stem, _, variant in names if stem in instructions))


LoadDist = enum.Enum("LoadDist", _variants("load_align"))  # type: ignore[misc]
StoreDist = enum.Enum("StoreDist", _variants("store_align"))  # type: ignore[misc]
MaskDist = enum.Enum("MaskDist", _variants("mask_load_align", "mask_store_align"))  # type: ignore[misc]


class _Operands:
    """Parses a call's positional operands by type, like C++ overloads."""

    def __init__(self, block: Block, call: str, operands: tuple[Any, ...]) -> None:
        self._block, self._call, self._rest = block, call, list(operands)

    def optional(self, kind: type[_T] | Any) -> _T | None:
        return self._rest.pop(0) if self._rest and isinstance(self._rest[0], kind) else None

    def tensor(self) -> LocalTensor:
        return self._block.operand(self._rest.pop(0) if self._rest else None, LocalTensor)

    def step(self, named: int | None) -> int | None:
        """As in C++, the step may follow the address."""
        step = self.optional(numbers.Integral) if named is None else named
        return None if step is None else integer("a step", step)

    def done(self) -> None:
        if self._rest:
            raise self._block.misuse(
                f"{self._call} has no use for the {type(self._rest[0]).__name__} there. Strides go by keyword, "
                "and a load takes a mask only with block_stride"
            )


def _opcode(block: Block, instruction: str, kind: type[enum.Enum], dist: Any, registers: int) -> int:
    name = f"{instruction}.{parse(kind, dist.name if isinstance(dist, enum.Enum) else dist).name.removeprefix('DIST_')}"
    if name not in OPCODES:
        raise block.misuse(f"{instruction} has no {dist}; it has {', '.join(_variants(instruction))}", "unsupported")
    wanted = 2 if RECORDS[name].second else 1
    if registers != wanted:
        raise block.misuse(f"{name} works on {wanted} register{'s' * (wanted - 1)}, not {registers}")
    return OPCODES[name]


class _Address:
    """The checked addressing form of an access: its byte offset, and its Pointer's step."""

    def __init__(
        self, block: Block, tensor: LocalTensor, register: RegTensor | MaskReg, opcode: int, areg: AddrReg | None,
        step: int | None, block_stride: int | None, repeat_stride: int,
    ) -> None:  # fmt: skip
        strided, paired, of_mask = block_stride is not None, number_of(register) & PAIR, isinstance(register, MaskReg)
        ahead = integer("repeat_stride", repeat_stride)
        for is_wrong, message in (
            (areg is not None and (step is not None or strided), "an AddrReg goes with no step or block stride"),
            (ahead and not strided, "repeat_stride needs a block_stride"),
            (ahead and step is not None, "give repeat_stride (before the access) or step (after it), not both"),
            (strided and not 0 <= ahead + (step or 0) <= 0xFFFF, "a stride is from 0 to 65535 blocks"),
            (strided and of_mask, "a predicate has no block-strided form"),
            (paired and (strided or areg is not None), "two-register types have no block-strided or AddrReg form"),
            ((strided or paired) and not OPCODE_NAMES[opcode].endswith(".NORM"),
             "block strides and two-register types have only the NORM distribution"),
        ):  # fmt: skip
            if is_wrong:
                raise block.misuse(message, "unsupported")
        unit = BLOCK_BYTES if strided else 1 if of_mask else dtype_of(tensor).nbytes(1)
        self.offset = byte_offset(areg) + ahead * BLOCK_BYTES
        self.step_bytes = None if step is None else step * unit


def load_align(
    dst: RegTensor | MaskReg, *operands: Any, mask: MaskReg | None = None, dist: Any = "NORM",
    step: int | None = None, block_stride: int | None = None, repeat_stride: int = 0,
) -> None:  # fmt: skip
    """Load a register or a predicate. A load has no mask, so in a loop's tail it may read past a buffer's end.

        load_align(dst, src)                            any one-register distribution
        load_align(dst0, dst1, src, dist="DINTLV_B32")
        load_align(dst, src, areg)                      from src plus an AddrReg
        load_align(dst, pointer, step=n)                and then move on by n elements (for a predicate, bytes)
        load_align(dst, src, mask, block_stride=n)      blocks n apart; one with no active lane is zero

    With a block stride, `step` counts blocks, and `repeat_stride` blocks are added before the access.
    """
    block = in_function()
    given = _Operands(block, "load_align", operands)
    second, src, areg = given.optional(RegTensor), given.tensor(), given.optional(AddrReg)
    step = given.step(step) if block_stride is None or step is not None else None
    if block_stride is not None:
        mask = given.optional(MaskReg) if mask is None else mask
    elif mask is not None:
        raise block.misuse("a load takes a mask only with block_stride; mask what uses its lanes", "unsupported")
    dist = given.optional(str | enum.Enum) or dist
    given.done()
    form = areg, step, block_stride, repeat_stride
    if isinstance(dst, MaskReg):
        opcode = _opcode(block, "mask_load_align", MaskDist, dist, 1 if second is None else 2)
        address = _Address(block, src, dst, opcode, *form)
        block.register(opcode, dtypes.UINT8.code, number(block, dst, MaskReg), memory=src, offset=address.offset)
    else:
        targets = alike(block, "load_align", *((dst,) if second is None else (dst, second)))
        opcode = _opcode(block, "load_align", LoadDist, dist, len(targets))
        address = _Address(block, src, dst, opcode, *form)
        if len(set(targets)) < len(targets):
            raise block.misuse("the two destinations of load_align must differ", "overlap")
        block.register(
            opcode if block_stride is None else OPCODES["load_blocks"], dtype_of(dst).code, targets[0],
            mask=0 if block_stride is None else number(block, mask, MaskReg), dst2=sum(targets[1:]),
            memory=src, offset=address.offset, block_stride=block_stride,
        )  # fmt: skip
    if address.step_bytes is not None:
        post_update(block, src, address.step_bytes)


def store_align(
    dst: LocalTensor, src: RegTensor | MaskReg, *operands: Any, mask: MaskReg | None = None, dist: Any = "NORM",
    step: int | None = None, block_stride: int | None = None, repeat_stride: int = 0,
) -> None:  # fmt: skip
    """Store a register's active lanes, or a whole predicate. Memory under an inactive lane keeps its contents.

        store_align(dst, src, mask)                     any one-register distribution
        store_align(dst, src0, src1, mask, dist="INTLV_B32")
        store_align(dst, src, areg, mask)
        store_align(dst, predicate)

    `step`, `block_stride` and `repeat_stride` are as in `load_align`. INTLV and FIRST_ELEMENT ignore the mask.
    """
    block = in_function()
    given = _Operands(block, "store_align", operands)
    second, areg = given.optional(RegTensor), given.optional(AddrReg)
    step = given.step(step) if block_stride is None or step is not None else None
    if mask is None and not isinstance(src, MaskReg):
        mask = given.optional(MaskReg)
    dist = given.optional(str | enum.Enum) or dist
    given.done()
    dst, form = block.operand(dst, LocalTensor), (areg, step, block_stride, repeat_stride)
    if isinstance(src, MaskReg):
        opcode = _opcode(block, "mask_store_align", MaskDist, dist, 1 if second is None else 2)
        address = _Address(block, dst, src, opcode, *form)
        if mask is not None:
            raise block.misuse("a predicate is stored whole, with no mask", "unsupported")
        block.register(opcode, dtypes.UINT8.code, 0, number(block, src, MaskReg), memory=dst, offset=address.offset)
    else:
        sources = alike(block, "store_align", *((src,) if second is None else (src, second)))
        opcode = _opcode(block, "store_align", StoreDist, dist, len(sources))
        address = _Address(block, dst, src, opcode, *form)
        if second is not None and step is not None:
            raise block.misuse("a two-register store has no post-update form", "unsupported")
        block.register(
            opcode if block_stride is None else OPCODES["store_blocks"], dtype_of(src).code, 0, *sources,
            mask=number(block, mask, MaskReg), memory=dst, offset=address.offset, block_stride=block_stride,
        )  # fmt: skip
    if address.step_bytes is not None:
        post_update(block, dst, address.step_bytes)
