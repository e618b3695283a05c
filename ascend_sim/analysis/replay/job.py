"""The state of a recipe: one row's tensors, without memory, and an executor for its launchers."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Any

from ascend_sim import dtypes, kernel
from ascend_sim.dtypes import DType
from ascend_sim.isa.instructions import BLOCK_BYTES
from ascend_sim.ops.common import host_routines
from ascend_sim.ops.common.data_movement import Flow, Traffic, VectorPasses, traffic_cost
from ascend_sim.ops.common.placement import Placement
from ascend_sim.ops.layout import formats
from ascend_sim.profiling.reading.profiler_csv import OperatorCall, TensorDesc
from ascend_sim.profiling.task import Engine
from ascend_sim.runtime._storage import Slot
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.executor import Executor, launcher_list
from ascend_sim.runtime.launcher import Cost, Launcher, no_work
from ascend_sim.runtime.tensor import Shape, Tensor, as_shape

ROW_LOOP, WIDE_INTEGERS = "row_loop_cycles", "wide_integer_cycles"
ONE_CALL = 1 / 3  # of a row loop's trip, which copies in, computes and copies out


def size(stored: TensorDesc) -> int:
    return math.prod(stored.shape)


def nbytes(*stored: TensorDesc) -> int:
    return sum(dtypes.of(each.dtype).nbytes(size(each)) for each in stored)


def plain_shape(stored: TensorDesc) -> Shape:
    """Return the unblocked shape, with any channels on axis 1."""
    if stored.format in ("NHWC", "NDHWC") and len(stored.shape) == len(stored.format):
        return stored.shape[0], stored.shape[-1], *stored.shape[1:-1]
    return formats.plain_shape(stored.format, stored.shape)


class Job:
    def __init__(self, device: Device, call: OperatorCall, placement: Placement) -> None:
        self.device, self.placement, self.executor = device, placement, Executor(device)
        self.inputs, self.outputs = call.inputs or call.outputs[:1], call.outputs or call.inputs[:1]
        self.x, self.y = max(self.inputs[:2], key=size), self.outputs[0]
        """The main input and output. A shape or an axis may precede the main input."""
        self.attributes: Mapping[str, str] = dict(call.attributes)
        self.launch: dict[str, Any] = {"executor": self.executor, "name": call.op_type}
        self.is_dynamic = not call.is_static and placement.engine != "AI_CPU"
        """Whether the vendor's kernel is for dynamic shapes, and so does more work than ours."""
        self.loops: dict[str, float] = {}
        """That kernel's scalar loop trips, keyed by the timing constant for one trip."""
        self.note: str | None = None
        """What the recipe assumed, where the row does not say."""
        self.weight_bytes: int | None = None
        """What it reads that L2 cannot hold inside a model, if the recipe knows better than the shapes."""

    def loop_over_rows(self, stored: TensorDesc, length: int, trips_each: float = 1) -> None:
        """Count loop trips for rows that are not whole blocks, since each needs its own calls."""
        if dtypes.of(stored.dtype).nbytes(length) % BLOCK_BYTES:
            self.loops[ROW_LOOP] = trips_each * size(stored) / length

    def tensor(self, stored: TensorDesc, shape: Shape | None = None, dtype: DType | None = None) -> Tensor:
        dims, dtype = as_shape(stored.shape if shape is None else shape), dtype or dtypes.of(stored.dtype)
        return Tensor(self.device, Slot(dtype.nbytes(math.prod(dims))), dtype, dims)

    def integers(self, *names: str) -> list[int]:
        """Parse the first of these attributes that the row has."""
        given = next((self.attributes[name] for name in names if name in self.attributes), "")
        numbers = re.findall(r"-?\d+", given.lower().replace("true", "1").replace("false", "0"))
        return list(map(int, numbers))

    def add_task(self, cost: Cost, engine: Engine, tensors: tuple[tuple[Tensor, ...], ...] = ()) -> None:
        """Add the task of a schedule. `tensors` are its inputs and outputs, by default the row's."""
        inputs, outputs = tensors or (tuple(map(self.tensor, side)) for side in (self.inputs, self.outputs))
        launcher = Launcher(
            name=self.launch["name"], op_type=self.placement.vendor_op, engine=engine, reason=self.placement.reason,
            fidelity="reference" if engine == "AI_CPU" else "tile", inputs=inputs, outputs=outputs, cost=cost,
            work=no_work,
        )  # fmt: skip
        launcher_list(self.executor).append(launcher)

    def stream(
        self,
        inputs: tuple[TensorDesc, ...],
        outputs: tuple[TensorDesc, ...],
        passes: int = 0,
        runs: tuple[int, int] = (1, 1),
    ) -> None:
        """Stream these through UB, with `passes` float32 instructions per element of the largest."""
        read, written = (tuple(map(self.tensor, side)) for side in (inputs, outputs))
        largest = max(tensor.size for tensor in read + written)
        work = (VectorPasses(kernel.mul, dtypes.FLOAT32, dtypes.FLOAT32.nbytes(largest), passes),) * bool(passes)
        traffic = Traffic(
            Flow(host_routines.nbytes(*read), runs[0]), Flow(host_routines.nbytes(*written), runs[1]), passes=work
        )
        launcher = Launcher(
            name=self.launch["name"], op_type=self.placement.vendor_op, engine="AI_VECTOR_CORE",
            fidelity="reference", reason=self.placement.reason, inputs=read, outputs=written,
            cost=traffic_cost(self.device, traffic), work=no_work,
        )  # fmt: skip
        launcher_list(self.executor).append(launcher)

    def stream_rest(self) -> None:
        """Stream the other operands that are as large as the main one, such as a residual or a pool's mask."""
        inputs, outputs = (
            tuple(stored for stored in side[1:] if 2 * size(stored) > size(side[0]) and len(stored.shape) > 1)
            for side in (self.inputs, self.outputs)
        )
        if inputs or outputs:
            self.stream(inputs, outputs)
