"""Prepares AICPU tasks, shards them over the chip's cores, times them and runs them."""

from __future__ import annotations

import functools
import math
import threading
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

from ascend_sim import dtypes
from ascend_sim.chips import Chip
from ascend_sim.dtypes import DType, dtype_of
from ascend_sim.errors import SimError, Status
from ascend_sim.integers import ceil_div
from ascend_sim.runtime import _aicpu_kernels
from ascend_sim.runtime._aicpu_kernels import Kind, Operation
from ascend_sim.runtime.context import context_of
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.launcher import Cost, Launcher
from ascend_sim.runtime.tensor import Shape, Tensor, broadcast_to, byte_offset, storage_of
from ascend_sim.timing.task_timing import Misses, Timing

DTYPES = dtypes.named("bool ints float16 bfloat16 float32 float64 complex64 complex128")
_KINDS = {t: Kind.BFLOAT if t is dtypes.BFLOAT16 else Kind[t.kind.upper()] for t in DTYPES}
_BYTES_PER_HOST_THREAD = 64 << 10  # less than this is done before another thread wakes


class Thresholds(NamedTuple):
    """Sharding thresholds, in output elements unless the name says bytes."""

    serial_below: int = 0
    four_workers_up_to: int = 0
    serial_below_bytes: int = 0
    unit_bytes: int = 0


class NativeKernel(NamedTuple):
    """A native kernel, and how it is sharded when its inputs have equal shapes and when they broadcast."""

    operation: Operation
    arity: int
    equal: Thresholds
    broadcasting: Thresholds


_BY_BYTES = Thresholds(serial_below_bytes=192 << 10, unit_bytes=256 << 10)
FILL = NativeKernel(Operation.FILL, 1, Thresholds(7168, 35840), Thresholds(7168, 35840))
CAST = NativeKernel(Operation.CAST, 1, Thresholds(), Thresholds())
ADD = NativeKernel(Operation.ADD, 2, _BY_BYTES, _BY_BYTES)
MUL = NativeKernel(Operation.MUL, 2, Thresholds(7168), Thresholds(6144))


class Shards(NamedTuple):
    """Contiguous ranges of `block` elements; the last may be shorter."""

    number: int
    block: int


def parallel_for(total: int, unit: int, cores: int) -> Shards:
    """Split `total` elements as the AICPU's scheduler does when a kernel asks for pieces of `unit`."""
    if cores <= 1 or total <= 1:
        return Shards(1, max(total, 1))
    wanted = min(2 * cores, ceil_div(total, min(max(unit, 1), total)))
    block = ceil_div(total, wanted)
    return Shards(ceil_div(total, block), block)


def shard(limits: Thresholds, total: int, element_bytes: int, cores: int) -> Shards:
    if total < limits.serial_below or total * element_bytes < limits.serial_below_bytes:
        return Shards(1, max(total, 1))
    workers = max(1, cores - 2)
    if total <= limits.four_workers_up_to:
        workers = min(workers, 4)
    return parallel_for(total, limits.unit_bytes // element_bytes or total // workers, cores)


class _AicpuDemand(NamedTuple):
    read_bytes: int
    written_bytes: int
    multiply_adds: int
    shards: Shards
    elements: int
    visits: int = 0
    """The elements that it addresses or compares one by one."""

    def timing(self, chip: Chip, misses: Misses) -> Timing:
        """The busiest core sets the time. The AICPU is too slow for L2 hits to matter."""
        rounds = ceil_div(self.shards.number, chip.aicpu_cores)
        share = min(1.0, rounds * self.shards.block / max(self.elements, 1))
        moving = (self.read_bytes + self.written_bytes) / chip.timing("aicpu_core_gbps")
        computing = self.multiply_adds / chip.timing("aicpu_core_gmacs") + self.visits * chip.timing("aicpu_visit_ns")
        busy_us = max(moving, computing) * share / 1e3
        return Timing(
            min(self.shards.number, chip.aicpu_cores), math.ceil(busy_us * chip.mhz),
            chip.timing("aicpu_launch_us") + busy_us, {}, "AICPU", self.read_bytes, self.written_bytes,
            round(misses.read + misses.written_back), 2 * self.multiply_adds,
        )  # fmt: skip


def _loops(out: Tensor, inputs: tuple[Tensor, ...]) -> tuple[Shape, list[Shape]]:
    """The fewest nested loops that visit the output, and each operand's strides along them, in bytes."""
    operands = [broadcast_to(tensor, out.shape) for tensor in (out, *inputs)]
    lengths: list[int] = []
    steps: list[Shape] = []
    for axis, length in enumerate(out.shape):
        step = tuple(tensor.strides[axis] * dtype_of(tensor).bits // 8 for tensor in operands)
        if steps and steps[-1] == tuple(length * stride for stride in step):
            lengths[-1], steps[-1] = lengths[-1] * length, step
        elif length != 1:
            lengths.append(length)
            steps.append(step)
    return tuple(lengths) or (1,), list(zip(*steps, strict=True)) or [(0,)] * len(operands)


def _native(
    kernel: NativeKernel, kinds: tuple[Kind, ...], tensors: tuple[Tensor, ...], shards: Shards
) -> Callable[[], None]:
    out, device = tensors[0], tensors[0].device
    if not out.is_contiguous:
        raise SimError(f"an AICPU kernel writes a contiguous tensor, but {out!r} is strided", Status.OPERATOR_FAILED)
    shape, strides = _loops(out, tensors[1:])
    threads = min(device.chip.aicpu_cores, 1 + sum(tensor.nbytes for tensor in tensors) // _BYTES_PER_HOST_THREAD)

    def work() -> None:
        operands = [
            (storage_of(t).address, storage_of(t).size, byte_offset(t), steps, kind, dtype_of(t).bits // 8)
            for t, steps, kind in zip(tensors, strides, kinds, strict=True)
        ]
        pool = context_of(device).aicpu_pool
        failed = _aicpu_kernels.run(pool, threads, kernel.operation, shape, operands, shards.block)
        if failed >= 0:
            raise IndexError(f"shard {failed} of {shards.number} reached outside the memory of a tensor")

    return work


def routine_cost(device: Device, inputs: tuple[Tensor, ...], outputs: tuple[Tensor, ...], multiply_adds: int) -> Cost:
    """The cost of a task that runs whole, on one core."""
    read, written = (sum(tensor.nbytes for tensor in tensors) for tensors in (inputs, outputs))
    return Cost(device.chip, _AicpuDemand(read, written, multiply_adds, Shards(1, 1), 1))


def loop_cost(device: Device, read_bytes: int, written_bytes: int, visits: int) -> Cost:
    """The cost of a task that moves these bytes, and addresses or compares `visits` elements one by one."""
    return Cost(device.chip, _AicpuDemand(read_bytes, written_bytes, 0, Shards(1, 1), 1, visits))


class TaskSpace:
    """Caches one call site's prepared tasks by thread, dtypes and attributes, but not by shapes."""

    def __init__(self, op_type: str, *, limit: int = 32768) -> None:
        self.op_type = op_type
        self._prepared = functools.lru_cache(limit)(self._prepare)

    @property
    def cached_tasks(self) -> int:
        return self._prepared.cache_info().currsize

    def _prepare(self, operation: Operation | None, types: tuple[DType, ...], *_key: Hashable) -> tuple[Kind, ...]:
        """Check the dtypes, and return the element kind of each operand."""
        if operation is None:
            return ()
        if not set(types) <= set(DTYPES) or (operation != Operation.CAST and len(set(types)) > 1):
            raise SimError(
                f"the AICPU has no {self.op_type} from {' and '.join(map(str, types[1:]))} to {types[0]}; "
                f"its dtypes are {', '.join(map(str, DTYPES))}",
                Status.OPERATOR_FAILED,
            )
        return tuple(_KINDS[dtype] for dtype in types)

    def launcher(
        self, device: Device, kernel: NativeKernel | Callable[[], None], *, name: str, reason: str,
        attributes: Mapping[str, Any], inputs: tuple[Tensor, ...], outputs: tuple[Tensor, ...],
        moved_bytes: int | None = None, multiply_adds: int = 0, cost: Cost | None = None,
    ) -> Launcher:  # fmt: skip
        """A native kernel is sharded, and reads the last of `inputs`. A Python routine runs whole, on one core."""
        key = threading.get_ident(), tuple(dtype_of(tensor) for tensor in inputs), repr(attributes)
        if isinstance(kernel, NativeKernel):
            (out,), read = outputs, inputs[-kernel.arity :]
            kinds = self._prepared(kernel.operation, tuple(dtype_of(tensor) for tensor in (out, *read)), key)
            limits = kernel.equal if all(tensor.shape == out.shape for tensor in read) else kernel.broadcasting
            total, shards = out.size, shard(limits, out.size, dtype_of(out).bits // 8, device.chip.aicpu_cores)
            if kernel is FILL:
                read = (read[0].reshape(()),)
            routine = _native(kernel, kinds, (out, *read), shards)
        else:
            self._prepared(None, (), key)
            total, shards, routine = 1, Shards(1, 1), kernel

        def work() -> None:
            try:
                routine()
            except MemoryError:
                raise
            except Exception as error:
                raise SimError(
                    f"the AICPU task {name!r} ({self.op_type}) failed: {error}", Status.AICPU_EXCEPTION
                ) from error

        if moved_bytes is None:
            moved_bytes = sum(tensor.nbytes for tensor in (*inputs, *outputs))
        written = min(moved_bytes, sum(tensor.nbytes for tensor in outputs))
        return Launcher(
            name=name, op_type=self.op_type, engine="AI_CPU", fidelity="reference", reason=reason,
            attributes=attributes, inputs=inputs, outputs=outputs, work=work,
            cost=cost or Cost(device.chip, _AicpuDemand(moved_bytes - written, written, multiply_adds, shards, total)),
        )  # fmt: skip


task_space = functools.cache(TaskSpace)  # one for each operator type
