"""`Launcher`: a task that phase one has described and phase two will run."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ascend_sim.chips import Chip
from ascend_sim.dtypes import dtype_of
from ascend_sim.launch.plan import Plan
from ascend_sim.profiling.task import Engine, Fidelity, Operand, Task
from ascend_sim.runtime._storage import Slot
from ascend_sim.runtime._work import Work
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.tensor import Tensor, address_of
from ascend_sim.timing.task_timing import Demand, Misses, Timing


class Cost(NamedTuple):
    """A task's demand, and the chip that it was planned for. The properties assume that L2 never hits."""

    chip: Chip
    demand: Demand

    @property
    def uncached(self) -> Timing:
        return self.demand.timing(self.chip, Misses(self.demand.read_bytes, self.demand.written_bytes))

    @property
    def block_dim(self) -> int:
        return self.uncached.block_dim

    @property
    def cycles(self) -> int:
        return self.uncached.cycles

    @property
    def duration_us(self) -> float:
        return self.uncached.duration_us

    @property
    def pipe_cycles(self) -> Mapping[str, int]:
        return self.uncached.pipe_cycles


def plan_cost(device: Device, plan: Plan) -> Cost:
    """The cost of a plan on the vector cores."""
    return Cost(device.chip, plan.demand)


def run_on_engine(plan: Plan, tensors: Sequence[Tensor]) -> None:
    plan.run_on_engine([address_of(tensor) for tensor in tensors])


def plan_work(plan: Plan, tensors: Sequence[Tensor]) -> Work:
    """The work of a launcher that runs a plan."""
    return Work(plan.routine, tensors, functools.partial(run_on_engine, plan, tensors))


_operand = functools.lru_cache(maxsize=1024)(Operand)


def _operands(tensors: tuple[Tensor, ...]) -> tuple[Operand, ...]:
    return tuple([_operand(dtype_of(tensor).name, tensor.shape) for tensor in tensors])


@dataclass(kw_only=True, eq=False)
class Launcher:
    name: str
    op_type: str
    engine: Engine
    fidelity: Fidelity
    reason: str
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    cost: Cost  # known in phase one, since timing needs no data
    work: Callable[[], None]
    """Computes the outputs. Workspace tensors have addresses only while it runs, so it must not keep them."""
    attributes: Mapping[str, Any] = field(default_factory=dict)
    scratch_bytes: int = 0
    """The global memory that the kernel needs for itself while it runs."""
    schedule: object = None
    """The element-wise formula or cube schedule that UB fusion needs to merge it with another task."""
    temporaries: tuple[Slot, ...] = ()
    """The results inside a fused task. A chip keeps them on the core, but `work` needs memory for them."""

    def describe(self, timing: Timing | None = None) -> Task:
        """The task's record. By default, L2 never hits."""
        return Task(
            name=self.name, op_type=self.op_type, engine=self.engine, reason=self.reason, fidelity=self.fidelity,
            attributes=dict(self.attributes), inputs=_operands(self.inputs), outputs=_operands(self.outputs),
            **(timing or self.cost.uncached)._asdict(),
        )  # fmt: skip


def no_work() -> None:
    """The `work` of a launcher that only takes time."""
