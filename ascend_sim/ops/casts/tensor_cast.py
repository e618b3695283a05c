"""Runs a cast route as tensor-level calls, on chips that compute from UB to UB."""

from __future__ import annotations

from collections.abc import Sequence

from ascend_sim import dtypes, kernel
from ascend_sim.dtypes import dtype_of
from ascend_sim.integers import ceil_div, round_up
from ascend_sim.isa.instructions import BLOCK_BYTES, REGISTER_BYTES
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._tiles import grids
from ascend_sim.ops.casts.routes import CastStep, Route, widest_bits
from ascend_sim.ops.common import ub_broadcast

_WITH_CONSTANT = ("and", "min")
_REUSE_CONSTANT = kernel.BinaryRepeatParams(src1_rep_stride=0)


def _instructions(route: Route) -> list[CastStep]:
    return [step for step in route if step.action != "as"]


def _scratch_buffers(routes: Sequence[Route]) -> int:
    """Intermediate results alternate between two buffers."""
    return min(max(1, *(len(_instructions(route)) for route in routes)) - 1, 2)


def scratch_bits(routes: Sequence[Route]) -> int:
    """The scratch needed per element of a tile."""
    return _scratch_buffers(routes) * max(map(widest_bits, routes))


def constant_bytes(routes: Sequence[Route]) -> int:
    return REGISTER_BYTES * sum(step.action in _WITH_CONSTANT for route in routes for step in route)


class Converter:
    """Owns the scratch and constants of `routes`, for tiles of up to `capacity` elements."""

    def __init__(self, routes: Sequence[Route], capacity: int) -> None:
        size = capacity * max(map(widest_bits, routes)) // 8
        self._scratch = [kernel.alloc(dtypes.UINT8, size) for _ in range(_scratch_buffers(routes))]
        self._constants: dict[CastStep, LocalTensor] = {}
        for step in (step for route in routes for step in route if step.action in _WITH_CONSTANT):
            repeat = self._constants[step] = kernel.alloc(dtypes.UINT8, REGISTER_BYTES).view(step.src)
            ub_broadcast.duplicate(repeat, step.constant, repeat.size)

    def __call__(self, dst: LocalTensor, src: LocalTensor, count: int, route: Route) -> None:
        steps = _instructions(route)
        if not steps:
            kernel.data_copy(dst.view("uint8"), src.view("uint8"), round_up(dtype_of(src).nbytes(count), BLOCK_BYTES))
        for at, step in enumerate(steps):
            result = dst if at == len(steps) - 1 else self._scratch[at % 2]
            self._issue(step, result.view(step.dst), src.view(step.src), count)
            src = result

    def _issue(self, step: CastStep, dst: LocalTensor, src: LocalTensor, count: int) -> None:
        if step.action == "cast":
            kernel.cast(dst, src, step.round_mode, count)
        elif step.action == "abs":
            kernel.abs(dst, src, count)
        elif step.action in _WITH_CONSTANT:
            # And has no scalar form, and neither has Min on the 910.
            call, lane = (kernel.and_, dtypes.UINT16) if step.action == "and" else (kernel.min, step.src)
            dst, src, constant = dst.view(lane), src.view(lane), self._constants[step].view(lane)
            for first, repeats in grids.repeat_batches(ceil_div(step.src.nbytes(count), REGISTER_BYTES)):
                at = first * constant.size
                call(dst[at:], src[at:], constant, repeat=repeats, mask=constant.size, params=_REUSE_CONSTANT)
        else:
            (kernel.shift_left if step.action == "shift_left" else kernel.shift_right)(dst, src, step.constant, count)
