"""Issues a lowered expression as tensor-level calls, in as few scratch tiles as their lifetimes allow."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence

from ascend_sim import dtypes
from ascend_sim.dtypes import dtype_of
from ascend_sim.integers import ceil_div
from ascend_sim.isa.instructions import REGISTER_BYTES
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import ordered
from ascend_sim.library._formulas.expressions import Expr, topological_order

_NO_WORK = ("input", "constant", "view")
_MAX_COMPARE_LANES = 128


def _tile_owner(value: Expr) -> Expr:
    """Return the value that owns this value's tile."""
    return _tile_owner(value.args[0]) if value.op == "view" else value


def element_bits(value: Expr) -> int:
    return 1 if value.dtype is dtypes.BOOL else value.dtype.bits


def compare_lanes(tile: LocalTensor) -> int:
    """The elements in a repeat of Compare, whose count form takes only whole repeats before the 950."""
    return min(8 * REGISTER_BYTES // dtype_of(tile).bits, _MAX_COMPARE_LANES)


class TileProgram:
    """An expression's steps, and the scratch tile of each but the last."""

    def __init__(self, root: Expr) -> None:
        if _tile_owner(root).op == "input":
            root = Expr("or", root.dtype, (root, root))  # a copy
        self.steps = [value for value in topological_order(root) if value.op not in _NO_WORK]
        self.widths: list[int] = []
        """Each tile's bits per element."""
        self._tiles: dict[Expr, int] = {}
        last_reader = {_tile_owner(arg): step for step in self.steps for arg in step.args}
        free: list[int] = []
        for step in self.steps[:-1]:
            owners = (x for x in map(_tile_owner, step.args) if x in self._tiles and last_reader[x] is step)
            ending = sorted({self._tiles[x] for x in owners})
            # A result may replace its own operand, unless it comes from a sequence of instructions.
            usable = free if step.op == "cast" else ending + free
            tile = next((tile for tile in usable if self.widths[tile] == element_bits(step)), len(self.widths))
            if tile == len(self.widths):
                self.widths.append(element_bits(step))
            self._tiles[step], free = tile, [each for each in ending + free if each != tile]

    def inputs_read_after(self, position: int) -> set[int]:
        """The inputs that the steps after this one read."""
        owners = (_tile_owner(arg) for step in self.steps[position + 1 :] for arg in step.args)
        return {owner.detail for owner in owners if owner.op == "input"}

    @functools.cached_property
    def tile_in_result(self) -> int | None:
        """One of several scratch tiles that the result's own tile can stand in for, even if that is an input."""
        last = self.steps[-1]
        if len(self.widths) < 2 or last.op == "cast":
            return None
        for tile, width in enumerate(self.widths):
            first = next(at for at, step in enumerate(self.steps) if self._tiles.get(step) == tile)
            if width == element_bits(last) and not self.inputs_read_after(first - (self.steps[first].op == "cast")):
                return tile
        return None

    def calls(
        self, out: LocalTensor, inputs: Sequence[LocalTensor], scratch: Sequence[LocalTensor]
    ) -> Iterator[tuple[Expr, LocalTensor, list[LocalTensor]]]:
        """Yield each step with its destination and its sources. A scalar operand, always the last, is left out."""

        def tile_of(value: Expr) -> LocalTensor:
            owner = _tile_owner(value)
            tile = scratch[self._tiles[owner]] if owner in self._tiles else out
            tile = inputs[owner.detail] if owner.op == "input" else tile
            return tile.view(dtypes.UINT8 if value.dtype is dtypes.BOOL else value.dtype)

        for step in self.steps:
            yield step, tile_of(step), [tile_of(arg) for arg in step.args if arg.op != "constant"]


def issue(step: Expr, dst: LocalTensor, sources: Sequence[LocalTensor], count: int) -> None:
    """Issue a step that is one instruction. A comparison takes whole repeats, or less than one."""
    scalars = [arg.detail for arg in step.args[len(sources) :]]
    if step.op in ("and", "or"):
        call = ordered.and_ if step.op == "and" else ordered.or_
        call(*(tile.view(dtypes.UINT16) for tile in (dst, *sources)), ceil_div(step.dtype.nbytes(count), 2))
    elif step.op == "duplicate":
        lane = dtypes.UNSIGNED_OF_BITS[step.dtype.bits]
        ordered.duplicate(dst.view(lane), scalars[0].view(lane.numpy), count)
    elif step.op == "convert":
        ordered.cast(dst, sources[0], "NONE" if step.detail == "fits" else step.detail, count)
    elif step.op == "select":
        bits, yes, no = sources[0], sources[1], scalars[0] if scalars else sources[2]
        ordered.select(dst, bits, yes, no, "VSEL_TENSOR_SCALAR_MODE" if scalars else "VSEL_TENSOR_TENSOR_MODE", count)
    elif step.dtype is dtypes.BOOL:
        extent = (count, 1) if count < compare_lanes(sources[0]) else (count,)
        getattr(ordered, step.op)(dst, *sources, *scalars, step.detail, *extent)
    else:
        getattr(ordered, step.op)(dst, *sources, *scalars, count)
