"""Times a `reference` task as a series of stages, each scheduled like a built-in operator's task."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from ascend_sim import dtypes, kernel
from ascend_sim.chips import Chip
from ascend_sim.dtypes import DType
from ascend_sim.ops.common.data_movement import Flow, Traffic, VectorPasses, traffic_cost
from ascend_sim.ops.cube import CubeSchedule
from ascend_sim.ops.cube.formats import format_of
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.launcher import Cost
from ascend_sim.timing.task_timing import Demand, Misses, Timing, ai_core_timing, dram_cycles, rates


class Products(NamedTuple):
    """A cube stage: a batched matmul of A[m, k] and B[k, n], repeated `times` times."""

    batch: int
    m: int
    n: int
    k: int
    times: int = 1

    def cost(self, device: Device, dtype: DType) -> Cost:
        batch, m, n, k, _ = self
        operands = dtype.nbytes(batch * m * k), dtype.nbytes(batch * k * n)
        form = format_of(device.chip, dtype)
        return CubeSchedule(batch, m, n, k, form, *operands, dtype.bits // 8, transposed=(False, False)).cost(device)


class VectorStage(NamedTuple):
    """A vector stage: read `elements`, apply `passes` float32 instructions and write them, `times` times."""

    elements: int
    passes: int
    times: int = 1

    def cost(self, device: Device, dtype: DType) -> Cost:
        flow = Flow(dtype.nbytes(self.elements))
        work = VectorPasses(kernel.mul, dtypes.FLOAT32, dtypes.FLOAT32.nbytes(self.elements), self.passes)
        return traffic_cost(device, Traffic(flow, flow, passes=(work,)))


Stage: TypeAlias = Products | VectorStage
"""The product of its fields is its count of multiply-adds."""


def _spilled(chip: Chip, demand: Demand) -> Misses:
    """A stage finds its operands in L2, unless they are too large for it."""
    fits = demand.read_bytes + demand.written_bytes <= chip.l2_bytes
    return Misses(0, 0) if fits else Misses(demand.read_bytes, demand.written_bytes)


class _Staged(NamedTuple):
    """A task whose stages run in sequence, overlapped with the transfer of the node's operands."""

    moving: Demand
    stages: tuple[tuple[Stage, Demand], ...]
    is_on_cube: bool

    @property
    def read_bytes(self) -> int:
        return self.moving.read_bytes

    @property
    def written_bytes(self) -> int:
        return self.moving.written_bytes

    def timing(self, chip: Chip, misses: Misses) -> Timing:
        moving = self.moving.timing(chip, misses)
        pipes: Counter[str] = Counter()
        blocks = cycles = operations = read = spilled = 0
        for stage, demand in self.stages:
            once, times = demand.timing(chip, _spilled(chip, demand)), stage.times
            pipes.update({pipe: times * busy for pipe, busy in once.pipe_cycles.items()})
            blocks = max(blocks, once.block_dim)
            cycles += times * once.cycles
            operations += times * once.operations
            read += times * once.read_bytes
            spilled += times * once.dram_bytes
        dram_bytes = max(moving.dram_bytes, spilled)
        return ai_core_timing(
            chip, misses, min(blocks, chip.cube_cores) if self.is_on_cube else max(blocks, moving.block_dim),
            max(cycles, moving.cycles), dict(pipes | Counter(moving.pipe_cycles)),
            dram=dram_cycles(chip, dram_bytes, 0), l2=read / rates(chip).l2_read_rate, read_bytes=self.read_bytes,
            written_bytes=self.written_bytes, dram_bytes=dram_bytes, operations=operations,
            start_us=chip.timing("cube_launch_us") if self.is_on_cube else 0,
        )  # fmt: skip


def staged_cost(device: Device, moving: Cost, stages: Sequence[Stage], dtype: DType) -> Cost:
    """The cost of `stages` on the AI Core. `moving` is the cost of moving the node's bytes."""
    demands = tuple((stage, stage.cost(device, dtype).demand) for stage in stages)
    is_on_cube = any(isinstance(stage, Products) for stage in stages)
    return Cost(device.chip, _Staged(moving.demand, demands, is_on_cube))
