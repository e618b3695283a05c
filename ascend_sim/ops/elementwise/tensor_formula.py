"""Runs a lowered expression as tensor-level calls, in as few scratch tiles as their lifetimes allow."""

from __future__ import annotations

from collections.abc import Sequence

from ascend_sim import dtypes, kernel
from ascend_sim.chips import Family
from ascend_sim.dtypes import DType, dtype_of
from ascend_sim.integers import ceil_div, round_up
from ascend_sim.isa.instructions import BLOCK_BYTES, REGISTER_BYTES
from ascend_sim.launch.plan import loop, step_buffers
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.ops.casts.conversion import conversions
from ascend_sim.ops.common.elementwise_schedule import Body, Formula
from ascend_sim.ops.elementwise import register_formula
from ascend_sim.ops.elementwise.expressions import Expr, topological_order

_NO_WORK = ("input", "constant", "view")
_MAX_REPEAT_LANES = 128  # on chips whose Compare takes only whole repeats


def _tile_owner(value: Expr) -> Expr:
    """Return the value that owns this value's tile."""
    return _tile_owner(value.args[0]) if value.op == "view" else value


def _bits(value: Expr) -> int:
    return 1 if value.dtype is dtypes.BOOL else value.dtype.bits


def _lanes(tile: LocalTensor) -> int:
    return 8 * REGISTER_BYTES // dtype_of(tile).bits


def _assign_tiles(steps: Sequence[Expr]) -> tuple[dict[Expr, int], list[int]]:
    """Return the scratch tile of each step but the last, and each tile's bits per element."""
    last_reader = {_tile_owner(arg): step for step in steps for arg in step.args}
    tiles: dict[Expr, int] = {}
    widths: list[int] = []
    free: list[int] = []
    for step in steps[:-1]:
        ending = sorted({tiles[x] for x in map(_tile_owner, step.args) if x in tiles and last_reader[x] is step})
        # A result may replace its own operand, unless it comes from a sequence of instructions.
        usable = free if step.op == "cast" else ending + free
        tiles[step] = next((tile for tile in usable if widths[tile] == _bits(step)), len(widths))
        if tiles[step] == len(widths):
            widths.append(_bits(step))
        free = [tile for tile in ending + free if tile != tiles[step]]
    return tiles, widths


def _choose(bits: LocalTensor, mode: str, tiles: Sequence[LocalTensor], count: int) -> None:
    dst, a, b, yes, no = tiles
    lanes = _lanes(a)
    with loop(ceil_div(count, lanes), *step_buffers(tiles, lanes)):
        kernel.compare(bits, a, b, mode, lanes)
        kernel.select(dst, bits, yes, no, "VSEL_CMPMASK_SPR", lanes)


def _issue(step: Expr, dst: LocalTensor, sources: Sequence[LocalTensor], count: int) -> None:
    """Issue one step. `sources` omits a scalar operand, which is always the last."""
    scalars = [arg.detail for arg in step.args[len(sources) :]]
    if step.op in ("and", "or"):
        call = kernel.and_ if step.op == "and" else kernel.or_
        call(*(tile.view(dtypes.UINT16) for tile in (dst, *sources)), ceil_div(step.dtype.nbytes(count), 2))
    elif step.op == "duplicate":
        lane = dtypes.UNSIGNED_OF_BITS[step.dtype.bits]
        kernel.duplicate(dst.view(lane), scalars[0].view(lane.numpy), count)
    elif step.op == "convert":
        kernel.cast(dst, sources[0], "NONE" if step.detail == "fits" else step.detail, count)
    elif step.op == "select":
        bits, yes, no = sources[0], sources[1], scalars[0] if scalars else sources[2]
        kernel.select(dst, bits, yes, no, "VSEL_TENSOR_SCALAR_MODE" if scalars else "VSEL_TENSOR_TENSOR_MODE", count)
    elif step.dtype is dtypes.BOOL:
        repeats_only = round_up(count, min(_lanes(sources[0]), _MAX_REPEAT_LANES))
        getattr(kernel, step.op)(dst, *sources, *scalars, step.detail, repeats_only)
    else:
        getattr(kernel, step.op)(dst, *sources, *scalars, count)


def formula(family: Family, root: Expr, output: DType, inputs: tuple[DType, ...]) -> Formula:
    """Return a lowered expression's formula."""
    if family.has_micro_api and (fused := register_formula.formula(family, root, output, inputs)):
        return fused
    if _tile_owner(root).op == "input":
        root = Expr("or", root.dtype, (root, root))  # a copy
    steps = [value for value in topological_order(root) if value.op not in _NO_WORK]
    tiles, widths = _assign_tiles(steps)
    pairs = dict.fromkeys((step.args[0].dtype, step.dtype) for step in steps if step.op == "cast")
    casts = conversions(family, *pairs) if pairs else None
    chooses = any(step.op == "choose" for step in steps)

    def prepare(capacity: int) -> Body:
        scratch = [kernel.alloc(dtypes.UINT8, capacity * width // 8) for width in widths]
        convert = casts.prepare(capacity) if casts else None
        chosen = kernel.alloc(dtypes.UINT8, BLOCK_BYTES) if chooses else None

        def body(out: LocalTensor, *operands_and_count: LocalTensor | int) -> None:
            *operands, count = operands_and_count

            def tile_of(value: Expr) -> LocalTensor:
                owner = _tile_owner(value)
                tile = (
                    operands[owner.detail] if owner.op == "input" else scratch[tiles[owner]] if owner in tiles else out
                )
                assert isinstance(tile, LocalTensor)
                return tile.view(dtypes.UINT8 if value.dtype is dtypes.BOOL else value.dtype)

            assert isinstance(count, int)
            for step in steps:
                dst, sources = tile_of(step), [tile_of(arg) for arg in step.args if arg.op != "constant"]
                if convert and step.op == "cast":
                    convert(dst, sources[0], count)
                elif chosen is not None and step.op == "choose":
                    _choose(chosen, step.detail, (dst, *sources), count)
                else:
                    _issue(step, dst, sources, count)

        return body

    made = Formula(output, inputs, prepare, sum(widths), BLOCK_BYTES * (widths.count(1) + chooses))
    if casts is None:
        return made
    return made._replace(
        scratch_bits=made.scratch_bits + casts.scratch_bits, fixed_bytes=made.fixed_bytes + casts.fixed_bytes,
        tile_unit=max(made.tile_unit, casts.unit),
    )  # fmt: skip
