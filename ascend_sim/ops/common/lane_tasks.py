"""Runs an elementwise task's instructions straight on its tensors, if the checker is off and they allow it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from ascend_sim import kernel
from ascend_sim.engine.vector._lane_program import MAX_TENSORS, TILE_ELEMENTS, LaneProgram, LaneTask
from ascend_sim.host._routines import Routine
from ascend_sim.launch._issuer import region_of
from ascend_sim.launch.block import current_block
from ascend_sim.launch.plan import BlockShare, Plan
from ascend_sim.ops.common import loop_nest, tiling
from ascend_sim.runtime._work import Work
from ascend_sim.runtime.context import context_of
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.launcher import run_on_engine
from ascend_sim.runtime.tensor import Tensor

if TYPE_CHECKING:
    from ascend_sim.ops.common.elementwise_schedule import Formula


@tiling.per_device
def _program(device: Device, formula: Formula) -> LaneProgram | None:
    bits = [dtype.bits for dtype in formula.types]
    size = TILE_ELEMENTS * (sum(bits) + formula.scratch_bits) // 8 + formula.fixed_bytes
    fits = len(bits) <= MAX_TENSORS and 2 * size <= tiling.usable_ub(device.chip)
    if not fits or min(bits) < 8 or TILE_ELEMENTS % formula.tile_unit:
        return None
    handles, body = list[int](), list[int]()

    def one_tile() -> None:
        tiles, stream = [kernel.alloc(dtype, TILE_ELEMENTS) for dtype in formula.types], current_block().program
        assert formula.prepare is not None and stream is not None
        compute = formula.prepare(TILE_ELEMENTS)
        handles.extend(region_of(tile).handle for tile in tiles)
        body.append(stream.length)
        compute(*tiles, TILE_ELEMENTS)
        body.append(stream.length)

    plan = Plan(context_of(device).core_pool, one_tile, [], [BlockShare((), ())])
    with plan.started(0) as (core, stream):
        program = LaneProgram(core, [(each, n // 8) for each, n in zip(handles, bits, strict=True)], stream, *body)
    return program if program.is_complete else None


def work(
    formula: Formula, plan: Plan, out: Tensor, inputs: Sequence[Tensor], on_cores: Callable[[], None] | None
) -> Work:
    """Return a task's work. The inputs are dense, and broadcast to `out`. `on_cores` takes the place of the plan."""

    def bind() -> Routine | None:
        core_pool = context_of(out.device).core_pool
        if core_pool.checks_built_ins or (program := _program(out.device, formula)) is None:
            return None if on_cores else plan.routine()
        shapes = [out.shape if x.size == out.size else x.shape for x in inputs]
        return LaneTask(program, core_pool.pool, *loop_nest.nest(out.shape, shapes))

    tensors = (out, *inputs)
    return Work(bind, tensors, on_cores or functools.partial(run_on_engine, plan, tensors))
