"""Runs a formula on a caller's tensors: in registers where the chip has them, and otherwise in its scratch space."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from ascend_sim import dtypes
from ascend_sim.chips import Family
from ascend_sim.dtypes import DType, dtype_of
from ascend_sim.integers import ceil_div, round_up
from ascend_sim.isa import catalogue, scalars
from ascend_sim.isa.enums import RoundMode
from ascend_sim.isa.instructions import BLOCK_BYTES, REGISTER_BYTES
from ascend_sim.launch._arguments import whole
from ascend_sim.launch.block import current_block
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import Scratch, ordered, refusal
from ascend_sim.library._common.overlaps import Overlap, keep_apart
from ascend_sim.library._common.routines import current_call
from ascend_sim.library._formulas import lowering, registers, tiles
from ascend_sim.library._formulas.expressions import Expr
from ascend_sim.library._math.sizes import NO_SCRATCH, Need

Maths = Callable[..., Any]
"""Takes an expression for each operand, and then the options. It returns one for each result."""


class Single(NamedTuple):
    """An operand whose first element stands for all."""

    tensor: LocalTensor


class _Operand(NamedTuple):
    dtype: DType
    bits: int | None = None
    """Those of a scalar."""
    is_single: bool = False


def typed_scalar(value: Any, dtype: DType) -> Any:
    """Return a tensor as it is, and a caller's number as an element of `dtype`."""
    if isinstance(value, LocalTensor):
        return value
    return scalars.from_bits(current_block().scalar(value, dtype), dtype)


def same_dtype(*tensors: Any) -> DType:
    """Return the dtype of the first tensor, which the others must share. Scalars are passed over."""
    found = [dtype_of(current_block().operand(tensors[0], LocalTensor))]
    found += [dtype_of(each) for each in tensors[1:] if isinstance(each, LocalTensor)]
    if len(set(found)) > 1:
        shown = ", ".join(map(str, found))
        raise refusal(f"the tensors of {current_call().name} must have one dtype, but they are {shown}")
    return found[0]


def _stored(dtype: DType) -> DType:
    return dtypes.UINT8 if dtype is dtypes.BOOL else dtype


def _described(operand: Any) -> _Operand:
    if isinstance(operand, Single):
        return _Operand(_stored(dtype_of(operand.tensor)), is_single=True)
    if isinstance(operand, LocalTensor):
        return _Operand(_stored(dtype_of(operand)))
    return _Operand(_stored(dtypes.of(operand.dtype)), int.from_bytes(operand.tobytes(), "little"))


@functools.lru_cache(maxsize=1024)
def _program(
    family: Family, maths: Maths, operands: tuple[_Operand, ...], options: tuple[Hashable, ...]
) -> registers.RegisterProgram | list[tiles.TileProgram]:
    values: list[Expr] = []
    inputs: list[_Operand] = []
    for operand in operands:
        if operand.bits is None:
            values.append(Expr("input", operand.dtype, detail=len(inputs)))
            inputs.append(operand)
        else:
            values.append(Expr("constant", operand.dtype, detail=scalars.from_bits(operand.bits, operand.dtype)))
    results = maths(*values, *options)
    roots = lowering.lower(family, results if isinstance(results, tuple) else (results,))
    if family.has_micro_api:
        return registers.RegisterProgram(roots, [at for at, each in enumerate(inputs) if each.is_single])
    return [tiles.TileProgram(root) for root in roots]


def run(
    maths: Maths, outs: Sequence[LocalTensor], operands: Sequence[Any], count: int | None, *options: Hashable,
    scratch: LocalTensor | None = None, need: Need = NO_SCRATCH,
) -> int:  # fmt: skip
    """Compute `count` elements, by default as many as the first tensor among the operands has, and return that count.

    An operand is a tensor, a `Single` or a NumPy scalar. Without registers, the results are computed one by one.
    """
    block = current_block()
    tensors = [each.tensor if isinstance(each, Single) else each for each in operands]
    inputs = tuple(block.operand(each, LocalTensor) for each in tensors if not hasattr(each, "tobytes"))
    if not inputs:
        raise refusal(f"at least one source of {current_call().name} must be a tensor")
    count = whole(inputs[0].size if count is None else count, "the count", 8 * block.host.chip.ub_bytes)
    program = _program(block.host.chip.family, maths, tuple(map(_described, operands)), options)
    if isinstance(program, registers.RegisterProgram):
        registers.run(program, tuple(outs), inputs, count)
        return count
    for each, out in zip(program, outs, strict=True):
        works_in_out = not each.widths or (not need.factor and each.widths == [dtype_of(out).bits])
        reread = each.inputs_read_after(0) if works_in_out else ()
        for at, source in enumerate(inputs):
            overlap = Overlap.WRONG if at in reread else Overlap.WRONG_IF_AHEAD
            keep_apart(out, dtype_of(out).nbytes(count), source, dtype_of(source).nbytes(count), overlap)
        if works_in_out:
            _issue(each, out, inputs, [out], count)
        elif count:
            _in_scratch(each, out, inputs, count, scratch, need)
    return count


def _tile_bytes(elements: int, width: int) -> int:
    return round_up(ceil_div(elements * width, 8), BLOCK_BYTES)


def _in_scratch(
    program: tiles.TileProgram, out: LocalTensor, inputs: Sequence[LocalTensor], count: int,
    scratch: LocalTensor | None, need: Need,
) -> None:  # fmt: skip
    """Work in pieces that fit the space, and in no more of it than the vendor says that its call can use."""
    unit, size = 8 * BLOCK_BYTES // min(dtype_of(each).bits for each in (out, *inputs)), dtype_of(out).nbytes(count)
    widths = [width for tile, width in enumerate(program.widths) if tile != program.tile_in_result]
    smallest = sum(_tile_bytes(unit, width) for width in widths)
    # The vendor's routines manage in a part of what their helpers ask, and some operators leave them no more.
    space = Scratch(scratch, max(smallest, min(need.least // 4, need.factor * round_up(size, BLOCK_BYTES))))
    budget = min(space.size, max(need.sizes(size).max_value, smallest))
    piece = min(round_up(count, unit), 8 * budget // sum(widths) // unit * unit)
    while sum(_tile_bytes(piece, width) for width in widths) > budget:
        piece -= unit
    work = [space.take(dtypes.UINT8, _tile_bytes(piece, width)) for width in widths]
    space.discard_taken()
    # Compare takes whole repeats or a part of one. Whole repeats are also the fastest.
    compared = [step.args[0].dtype.bits for step in program.steps if step.dtype is dtypes.BOOL]
    lanes, at = 8 * REGISTER_BYTES // min(compared or program.widths), 0
    while at < count:
        size = min(piece, count - at)
        if size > lanes and (compared or at + size < count):
            size -= size % lanes
        own = work.copy()
        if program.tile_in_result is not None:
            own.insert(program.tile_in_result, out[at:])
        _issue(program, out[at:], [each[at:] for each in inputs], own, size)
        at += size


def _issue(
    program: tiles.TileProgram, out: LocalTensor, inputs: Sequence[LocalTensor], work: Sequence[LocalTensor], count: int
) -> None:
    for step, dst, sources in program.calls(out, inputs, work):
        if step.op == "cast":
            convert(dst, sources[0], count)
        else:
            tiles.issue(step, dst, sources, count)


def convert(dst: LocalTensor, src: LocalTensor, *extent: Any) -> None:
    """One Cast, which rounds a float to nearest even and an integer toward zero."""
    modes = catalogue.tensor_casts(current_block().host.chip.family)[dtype_of(src), dtype_of(dst)].rounds
    nearest = "RINT" if RoundMode.CAST_RINT in modes else "NONE"
    ordered.cast(dst, src, nearest if dtype_of(dst).kind == "float" else "TRUNC", *extent)
