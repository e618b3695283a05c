"""LSTM and GRU: at each step, a product on the cube, then the gates on the vector unit, and a wait for all cores.

It follows `rnn/dynamic_rnn` of hicann/ops-nn, and for the coupled cores `dynamic_rnn` of CANN 8.1.
"""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from ascend_sim.chips import Chip
from ascend_sim.dtypes import DType
from ascend_sim.ops.common import steps
from ascend_sim.ops.common.steps import Read, Steps, Vector, Write
from ascend_sim.ops.cube import CubeSchedule
from ascend_sim.ops.cube.formats import format_of
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.launcher import Cost
from ascend_sim.timing.task_timing import Demand, Misses, Timing, ai_core_timing, dram_cycles

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}

_SUM_BYTES = 4
_PLAIN_CALLS = 6  # beside each activation's Exp and Div: to cast, add, scale and mix into the state
_MIN_LANES, _MAX_LANES = 256, 2048  # of the state: that start another core, and in a tile


class Layer(NamedTuple):
    gates: int
    steps: int
    batch: int
    inputs: int
    hidden: int
    directions: int = 1


class _Recurrence(NamedTuple):
    layer: Layer
    ahead: Demand | None
    """The product of all steps' inputs, unless each step's product includes its input."""
    product: Demand
    gates: Demand
    read_bytes: int
    written_bytes: int

    def timing(self, chip: Chip, misses: Misses) -> Timing:
        """Each direction pays for its misses once. Later steps find the weights in L2, if they fit."""
        layer, is_split = self.layer, chip.family.has_split_cores
        missing = min(misses.read / self.read_bytes, 1)
        spilling = float(self.product.read_bytes > chip.l2_bytes)
        phases = [(self.product, missing, 1), (self.product, spilling, layer.steps - 1), (self.gates, 0, layer.steps)]
        phases += [(self.ahead, missing, 1)] if self.ahead else []
        pipes: Counter[str] = Counter()
        cycles = operations = dram_bytes = blocks = 0
        for demand, share, times in phases:
            once, times = demand.timing(chip, Misses(share * demand.read_bytes, 0)), times * layer.directions
            pipes.update({pipe: times * busy for pipe, busy in once.pipe_cycles.items()})
            cycles, operations = cycles + times * once.cycles, operations + times * once.operations
            dram_bytes, blocks = dram_bytes + times * once.dram_bytes, max(blocks, once.block_dim)
        # Separate cores hand over twice a step, and set the cube up for each product.
        waits = 2 * chip.timing("sync_all") + chip.timing("cube_launch_us") * chip.mhz
        waits = waits if is_split else chip.timing("sync_all") * (blocks > 1)
        cycles += round(layer.directions * layer.steps * waits)
        return ai_core_timing(
            chip, misses, min(blocks, chip.cube_cores), cycles, dict(pipes), dram=dram_cycles(chip, dram_bytes, 0),
            l2=0, read_bytes=self.read_bytes, written_bytes=self.written_bytes, dram_bytes=dram_bytes,
            operations=operations, start_us=chip.timing("cube_launch_us"),
        )  # fmt: skip


def cost(device: Device, dtype: DType, layer: Layer) -> Cost:
    """Time a layer whose operands the cube takes. No length may be 0."""
    chip, width, columns = device.chip, dtype.nbytes(1), layer.gates * layer.hidden
    activations = layer.gates + (layer.gates == GATES["LSTM"])

    def product(rows: int, depth: int) -> Demand:
        sizes = width * rows * depth, width * depth * columns
        plain = (False, False) if chip.family.has_split_cores else None
        form = format_of(chip, dtype)
        return CubeSchedule(1, rows, columns, depth, form, *sizes, _SUM_BYTES, transposed=plain).cost(device).demand

    def gates(lanes: int) -> Steps:
        size = lanes * _SUM_BYTES
        activation = Vector(size, _PLAIN_CALLS), Vector(size, 1, "exp"), Vector(size, 1, "div")
        return Read(size, layer.gates + 1), *activation * activations, Write(lanes * width, 2)

    is_joined = layer.gates == GATES["LSTM"] and not chip.family.has_split_cores
    vectors = steps.tiled(chip, layer.batch * layer.hidden, _MAX_LANES, gates, least=_MIN_LANES)
    tokens, weights = layer.steps * layer.batch, layer.directions * columns * (layer.inputs + layer.hidden)
    demand = _Recurrence(
        layer, None if is_joined else product(tokens, layer.inputs),
        product(layer.batch, layer.hidden + layer.inputs * is_joined),
        steps.core_cost(device, vectors.cores, vectors.steps).demand,
        width * (tokens * layer.inputs + weights), width * layer.directions * tokens * layer.hidden,
    )  # fmt: skip
    return Cost(chip, demand)
