"""Parses a vector call's extent, in count form or mask form, and manages the sticky mask.

With `count`, a call covers the first `count` elements. Otherwise it runs `repeat` times over 256 bytes of each
operand, at the strides of `params`, on the lanes of `mask`. The default is the sticky mask: the last one set.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ParamSpec

import numpy as np

from ascend_sim.dtypes import DType, dtype_of
from ascend_sim.isa.enums import parse
from ascend_sim.isa.instructions import COUNTED, KEEP_SUBNORMALS, OPCODES
from ascend_sim.launch._arguments import checked, checked_methods, whole
from ascend_sim.launch.block import Block, current_block
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.micro import Algo

__all__ = [
    "BinaryRepeatParams",
    "BrcbRepeatParams",
    "CopyRepeatParams",
    "UnaryRepeatParams",
    "reset_mask",
    "set_mask_count",
    "set_mask_norm",
    "set_vector_mask",
]

Mask = int | Sequence[int]
"""The first n lanes, or a bit for each lane in two 64-bit words, the low one first."""

_P = ParamSpec("_P")
_ALL_BITS = 2**64 - 1
_WITH_ALGO = ("exp", "ln", "sqrt", "rsqrt", "reciprocal", "div")


@checked_methods
@dataclass(frozen=True)
class UnaryRepeatParams:
    """Strides in 32-byte blocks, start to start: between the blocks of a repeat, and between repeats."""

    dst_blk_stride: int = 1
    src_blk_stride: int = 1
    dst_rep_stride: int = 8
    src_rep_stride: int = 8


@checked_methods
@dataclass(frozen=True)
class BinaryRepeatParams:
    """Like `UnaryRepeatParams`, for two sources."""

    dst_blk_stride: int = 1
    src0_blk_stride: int = 1
    src1_blk_stride: int = 1
    dst_rep_stride: int = 8
    src0_rep_stride: int = 8
    src1_rep_stride: int = 8


CopyRepeatParams = UnaryRepeatParams


@checked_methods
@dataclass(frozen=True)
class BrcbRepeatParams:
    """The destination's strides of a `brcb`."""

    dst_blk_stride: int = 1
    dst_rep_stride: int = 8


MASK_FORM = ("mask", "repeat", "params")


@checked
def set_vector_mask(mask: Mask, low: int | None = None) -> None:
    """Set the sticky mask, which in counter mode is the number of elements. Two arguments are the high and low word."""
    block = current_block()
    words: Any = mask if low is None else (low, mask)
    if isinstance(words, np.ndarray):
        words = words.tolist()
    if not isinstance(words, list | tuple):
        block.command("set_vector_mask", count=whole(words, "a mask that is not two 64-bit words"))
    elif len(words) == 2:
        signed = tuple((whole(word, "a word of the mask", _ALL_BITS) ^ 2**63) - 2**63 for word in words)
        block.command("set_vector_mask", count=-1, args=signed)
    else:
        raise block.misuse(f"a bit mask is two 64-bit words, the low one first, not {mask!r}", "out-of-range")


@checked
def reset_mask() -> None:
    """Activate every lane of the sticky mask."""
    set_vector_mask((_ALL_BITS, _ALL_BITS))


@checked
def set_mask_count() -> None:
    """Counter mode: the sticky mask is a number of elements, and `repeat` is ignored."""
    current_block().command("set_mask_mode", args=(True,))


@checked
def set_mask_norm() -> None:
    """Normal mode: the sticky mask picks the lanes of every repeat."""
    current_block().command("set_mask_mode", args=(False,))


def compare_mask(dtype: DType) -> LocalTensor:
    """Return the CMPMASK register as a tensor."""
    block = current_block()
    tensor = LocalTensor(block, block.new_handle(), 0, dtype, 128 // dtype.bits)
    block.command("compare_mask", (tensor,))
    return tensor


def same_type(block: Block, name: str, *tensors: LocalTensor) -> None:
    first = dtype_of(block.operand(tensors[0], LocalTensor))
    for tensor in tensors[1:]:
        if dtype_of(block.operand(tensor, LocalTensor)) is not first:
            shown = ", ".join(str(dtype_of(block.operand(each, LocalTensor))) for each in tensors)
            raise block.misuse(
                f"the tensors of {name} must have one dtype, but they are {shown}; use kernel.cast or view"
            )


def arguments(
    call: str, given: tuple[Any, ...], named: dict[str, Any], mask_form: tuple[str, ...] = MASK_FORM,
    count_form: tuple[str, ...] = ("count",),
) -> dict[str, Any]:  # fmt: skip
    """Name the arguments after a call's operands, by the count form or the mask form."""
    if "algo" in named and call in _WITH_ALGO:
        rest = {name: value for name, value in named.items() if name != "algo"}
        return arguments(call, given, rest) | {"algo": parse(Algo, named["algo"])}
    if len(given) == 1 and not named:
        if given[0] is not None:
            return {"count": given[0]}
    else:
        for names, needed in ((count_form, "count"), (mask_form, "repeat")):
            found = dict(zip(names, given, strict=False)) | named
            fits = len(found) == len(given) + len(named) and found.keys() <= set(names)
            # (count, cal_index) and (mask, repeat) differ only in that the second is a bool.
            if fits and found.get(needed) is not None and (needed == "repeat" or not any(map(_is_number, given[1:]))):
                return found
    raise current_block().misuse(
        f"after its operands, {call} takes either ({', '.join(count_form)}) or ({', '.join(mask_form)}), "
        "of which the count or the repeat is needed"
    )


def _is_number(value: object) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def _strides(params: UnaryRepeatParams | BinaryRepeatParams) -> tuple[tuple[int, int], ...]:
    dst = params.dst_blk_stride, params.dst_rep_stride
    if isinstance(params, UnaryRepeatParams):
        return dst, (params.src_blk_stride, params.src_rep_stride)
    return dst, (params.src0_blk_stride, params.src0_rep_stride), (params.src1_blk_stride, params.src1_rep_stride)


def issue(
    block: Block, name: str, dtype: int, memory: tuple[LocalTensor | None, ...], extent: dict[str, Any],
    strides: tuple[tuple[int | None, int | None], ...] = (), **fields: Any,
) -> None:  # fmt: skip
    """Issue one instruction. `extent` comes from `arguments`."""
    flags = KEEP_SUBNORMALS if "algo" in extent and extent["algo"].name.endswith("FTZ_FALSE") else 0
    if "count" in extent:
        block.tensor(OPCODES[name], dtype, memory, count=extent["count"], flags=flags | COUNTED, **fields)
        return
    if (params := extent.get("params")) is not None:
        wanted = BinaryRepeatParams if len(memory) > 2 else UnaryRepeatParams
        if not isinstance(params, wanted):
            raise block.misuse(f"the params of this call are {wanted.__name__}, not {params!r}")
        strides = _strides(params)
    if (mask := extent.get("mask")) is not None:
        set_vector_mask(mask)
    block.tensor(OPCODES[name], dtype, memory, count=extent["repeat"], flags=flags, strides=strides, **fields)


def named_call(call: Callable[_P, None], name: str, doc: str) -> Callable[_P, None]:
    """Give a generated call its name, docstring and argument checks."""
    call.__name__ = call.__qualname__ = name
    call.__doc__ = doc
    return checked(call)
