"""Aligned loads and stores, in the vendor's operand order."""

from __future__ import annotations

import enum
from typing import Any, TypeVar

from ascend_sim import dtypes
from ascend_sim.core import isa
from ascend_sim.core.block import Block
from ascend_sim.core.isa import BLOCK_BYTES, OPCODES
from ascend_sim.core.modes import parse
from ascend_sim.core.tensors import LocalTensor
from ascend_sim.micro._calls import alike
from ascend_sim.micro._registers import AddrReg, MaskReg, Pointer, RegTensor, in_function, number

_T = TypeVar("_T")


def _variants(*instructions: str) -> list[str]:
    names = (name.partition(".") for name in isa.NAMES)
    return list(dict.fromkeys(f"DIST_{variant}" for stem, _, variant in names if stem in instructions))


LoadDist = enum.Enum("LoadDist", _variants("load_align"))  # type: ignore[misc]
StoreDist = enum.Enum("StoreDist", _variants("store_align"))  # type: ignore[misc]
MaskDist = enum.Enum("MaskDist", _variants("mask_load_align", "mask_store_align"))  # type: ignore[misc]


class Operands:
    """Takes a call's operands apart, as C++ overloads would."""

    def __init__(self, block: Block, call: str, operands: tuple[Any, ...]) -> None:
        self._block, self._call, self._left = block, call, list(operands)

    def optional(self, kind: type[_T] | Any) -> _T | None:
        return self._left.pop(0) if self._left and isinstance(self._left[0], kind) else None

    def tensor(self) -> LocalTensor:
        return self._block.operand(self._left.pop(0) if self._left else None, LocalTensor)

    def done(self) -> None:
        if self._left:
            raise self._block.misuse(
                f"{self._call} has no use for a {type(self._left[0]).__name__} there; see its docstring"
            )


def displaced(tensor: LocalTensor, by: AddrReg | int | None) -> LocalTensor:
    offset = by._bytes if isinstance(by, AddrReg) else by
    return tensor._view(tensor._offset + offset, tensor._type, tensor._size) if offset else tensor


def post_update(block: Block, tensor: LocalTensor, size: int) -> None:
    if not isinstance(tensor, Pointer):
        raise block.misuse("this call moves its address along, so it needs a micro.Pointer(tensor)")
    tensor._advance(size)


def _opcode(block: Block, instruction: str, kind: type[enum.Enum], dist: Any, registers: int) -> int:
    name = f"{instruction}.{parse(kind, dist).name.removeprefix('DIST_')}"
    if name not in OPCODES:
        raise block.misuse(f"{instruction} has no {dist}; it has {', '.join(_variants(instruction))}", "unsupported")
    wanted = 2 if isa.MEANINGS[name].second else 1
    if registers != wanted:
        raise block.misuse(f"{name} works on {wanted} register{'s' * (wanted - 1)}, not {registers}")
    return OPCODES[name]


def _step_bytes(tensor: LocalTensor, step: int, *, in_blocks: bool, of_mask: bool) -> int:
    return step * (BLOCK_BYTES if in_blocks else 1 if of_mask else max(tensor._type.bits // 8, 1))


def _check_form(block: Block, dist: Any, first: int, areg: AddrReg | None, step: int | None, strided: bool) -> None:
    is_plain = str(getattr(dist, "name", dist)).upper().removeprefix("DIST_") == "NORM"
    if areg is not None and (step is not None or strided):
        raise block.misuse("an AddrReg cannot be combined with a step or a block stride", "unsupported")
    if not is_plain and (strided or first & isa.PAIR):
        raise block.misuse("block strides and two-register types have only the NORM distribution", "unsupported")
    if first & isa.PAIR and (strided or areg is not None):
        raise block.misuse("two-register types have no block-strided or AddrReg form", "unsupported")


def load_align(
    dst: RegTensor | MaskReg, *operands: Any, dist: Any = "NORM", step: int | None = None,
    block_stride: int | None = None, repeat_stride: int = 0,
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
    given = Operands(block, "load_align", operands)
    second, src, areg = given.optional(RegTensor), given.tensor(), given.optional(AddrReg)
    mask = given.optional(MaskReg) if block_stride is not None else None
    dist = given.optional(str | enum.Enum) or dist
    given.done()
    place = displaced(src, areg or repeat_stride * BLOCK_BYTES)
    if isinstance(dst, MaskReg):
        opcode = _opcode(block, "mask_load_align", MaskDist, dist, 1 if second is None else 2)
        block.register(opcode, dtypes.UINT8.code, number(block, dst, MaskReg), memory=place)
    else:
        targets = alike(block, "load_align", *((dst,) if second is None else (dst, second)))
        opcode = _opcode(block, "load_align", LoadDist, dist, len(targets))
        _check_form(block, dist, targets[0], areg, step, block_stride is not None)
        block.register(
            opcode if block_stride is None else OPCODES["load_blocks"], dst._type.code, targets[0],
            mask=0 if block_stride is None else number(block, mask, MaskReg), dst2=sum(targets[1:]), memory=place,
            block_stride=block_stride,
        )  # fmt: skip
    if step is not None:
        post_update(
            block, src, _step_bytes(src, step, in_blocks=block_stride is not None, of_mask=isinstance(dst, MaskReg))
        )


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
    given = Operands(block, "store_align", operands)
    second, areg = given.optional(RegTensor), given.optional(AddrReg)
    mask = (given.optional(MaskReg) or mask) if isinstance(src, RegTensor) else None
    dist = given.optional(str | enum.Enum) or dist
    given.done()
    place = displaced(block.operand(dst, LocalTensor), areg or repeat_stride * BLOCK_BYTES)
    if isinstance(src, MaskReg):
        opcode = _opcode(block, "mask_store_align", MaskDist, dist, 1 if second is None else 2)
        block.register(opcode, dtypes.UINT8.code, 0, number(block, src, MaskReg), memory=place)
    else:
        sources = alike(block, "store_align", *((src,) if second is None else (src, second)))
        opcode = _opcode(block, "store_align", StoreDist, dist, len(sources))
        _check_form(block, dist, sources[0], areg, step, block_stride is not None)
        if second is not None and step is not None:
            raise block.misuse("a two-register store has no post-update form", "unsupported")
        block.register(
            opcode if block_stride is None else OPCODES["store_blocks"], src._type.code, 0, *sources,
            mask=number(block, mask, MaskReg), memory=place, block_stride=block_stride,
        )  # fmt: skip
    if step is not None:
        post_update(
            block, dst, _step_bytes(dst, step, in_blocks=block_stride is not None, of_mask=isinstance(src, MaskReg))
        )
