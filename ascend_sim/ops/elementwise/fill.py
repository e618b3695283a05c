"""Fill: duplicates one value in UB, and copies it out repeatedly."""

from __future__ import annotations

from collections.abc import Callable

from ascend_sim import dtypes, kernel, micro
from ascend_sim.dtypes import DType, dtype_of
from ascend_sim.errors import SimError, Status, invalid_argument
from ascend_sim.integers import ceil_div
from ascend_sim.isa import scalars
from ascend_sim.isa.instructions import REGISTER_BYTES
from ascend_sim.launch.block import current_block
from ascend_sim.launch.plan import BlockShare, Plan, loop
from ascend_sim.launch.tensors import GlobalTensor, LocalTensor
from ascend_sim.ops.common import tiling, ub_broadcast
from ascend_sim.ops.common.placement import kernels, place
from ascend_sim.runtime import aicpu
from ascend_sim.runtime.context import context_of
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.executor import MAX_RANK, Executor, phase_one
from ascend_sim.runtime.launcher import Launcher, plan_cost, plan_work
from ascend_sim.runtime.tensor import Shape, ShapeLike, Tensor, address_of, as_shape, broadcast_to, host_view

_SPACE = aicpu.TaskSpace("Fill")
_CORE_UNIT = 512
_BUFFERS = 2  # the vendor sizes tiles for two, though one is enough


@micro.vector_function
def _duplicate(dst: LocalTensor, value: LocalTensor, trips: int, lanes: int) -> None:
    loaded, filled = micro.RegTensor(dst.dtype), micro.RegTensor(dst.dtype)
    every = micro.create_mask(dst.dtype)
    micro.load_align(loaded, value, dist="BLK")
    micro.duplicate(filled, loaded, every)
    with loop(trips, (dst, lanes)):
        micro.store_align(dst, filled, every)


def _copy_out(out: GlobalTensor, filled: LocalTensor, count: int) -> None:
    kernel.set_flag("V_MTE3"); kernel.wait_flag("V_MTE3")  # fmt: skip
    for start, length in tiling.tiles(count, filled.size, (out, 1)):
        tiling.move(out[start:], filled, length)


def _register_kernel(out: GlobalTensor, value: GlobalTensor, count: int) -> None:
    lane = dtypes.UNSIGNED_OF_BITS[dtype_of(out).bits]
    lanes, limit = 8 * REGISTER_BYTES // lane.bits, tiling.usable_ub(current_block().host.chip) // _BUFFERS
    trips = min(ceil_div(count, lanes), max(limit // REGISTER_BYTES, 1))
    staged, filled = kernel.alloc(lane, lanes), kernel.alloc(lane, trips * lanes)
    tiling.move(staged, value, 1)
    kernel.set_flag("MTE2_V"); kernel.wait_flag("MTE2_V")  # fmt: skip
    _duplicate(filled, staged, trips, lanes)
    _copy_out(out, filled, count)


def _repeat_kernel(out: GlobalTensor, count: int, bits: int) -> None:
    dtype, value = dtype_of(out), scalars.from_bits(bits, dtype_of(out))
    capacity = tiling.usable_ub(current_block().host.chip) // _BUFFERS
    tile = tiling.equal_tiles(count, capacity // max(dtype.nbytes(1), 2))
    filled = kernel.alloc(dtype, tile)
    if dtype.bits == 8:  # Duplicate has no 8-bit form
        halves = kernel.alloc(dtypes.FLOAT16, tile)
        kernel.duplicate(halves, int(value), tile)
        kernel.cast(filled.view(dtypes.INT8), halves, count=tile)
    else:
        ub_broadcast.duplicate(filled, value, tile)
    _copy_out(out, filled, count)


@tiling.per_device
def _plan(device: Device, dtype: DType, size: int, bits: int | None) -> Plan:
    """The value is the immediate `bits`, or the plan's second tensor if `bits` is None."""
    nbytes = dtype.nbytes(size)
    parts = tiling.pieces(size, tiling.per_core(device.chip, size, nbytes, _CORE_UNIT))
    if bits is None:
        shares = [BlockShare((start, 0), (count,)) for start, count in parts]
        return Plan(context_of(device).core_pool, _register_kernel, [(dtype, size), (dtype, 1)], shares)
    shares = [BlockShare((start,), (count, bits)) for start, count in parts]
    return Plan(context_of(device).core_pool, _repeat_kernel, [(dtype, size)], shares)


def _on_aicore(out: Tensor, value: Tensor) -> tuple[Plan, Callable[[], None]]:
    device, dtype, size = out.device, dtype_of(out), out.size
    if tiling.has_registers(device.chip):
        plan = _plan(device, dtype, size, None)
        return plan, plan_work(plan, (out, value))

    def work() -> None:
        # Duplicate takes a scalar, which is known only at launch. The cycles are the same for every value.
        _plan(device, dtype, size, int.from_bytes(host_view(value).tobytes(), "little")).run((address_of(out),))

    return _plan(device, dtype, size, 0), work


def _shape_in(dims: Tensor) -> Shape:
    if len(dims.shape) != 1 or dtype_of(dims) not in (dtypes.INT32, dtypes.INT64):
        raise invalid_argument(f"the dims of Fill are a shape or a 1-D int32 or int64 tensor, not {dims!r}")
    return as_shape(dims.numpy().tolist())


def fill(
    dims: ShapeLike | Tensor, value: Tensor, *, executor: Executor | None = None, name: str | None = None
) -> Tensor:
    """Return a tensor of the shape `dims`, filled with the one element of `value`.

    If `dims` is a tensor, it is read now, and not at launch.
    """
    given = (dims,) if isinstance(dims, Tensor) else ()
    ex = phase_one(executor, *given, value)
    if value.size != 1:
        raise invalid_argument(f"the value of Fill must have one element, but it is {value!r}")
    device, dtype, name = value.device, dtype_of(value), name or "Fill"
    shape = _shape_in(dims) if isinstance(dims, Tensor) else as_shape(dims)
    if len(shape) > MAX_RANK:  # raises the usual rank error
        phase_one(executor, broadcast_to(value.reshape(()), shape))
    if 0 in shape:
        return ex.alloc_tensor(shape, dtype)
    placement = place(device.chip, "Fill", dtype)
    if not placement.has_kernel:
        found = kernels(device.chip, "Fill")
        assert found is not None
        taken = ", ".join(t.name for t in dtypes.ALL if t in found.aicore + found.aicpu)
        raise SimError(f"{device.soc} has no Fill kernel for {dtype}; it has one for {taken}", Status.OPERATOR_FAILED)

    out, inputs = ex.alloc_tensor(shape, dtype), (*given, value)
    if placement.engine == "AI_CPU":
        attributes = {"index_type": dtype_of(given[0]).name if given else "int64", "T": dtype.name}
        launcher = _SPACE.launcher(
            device, aicpu.FILL, name=name, reason=placement.reason, attributes=attributes, inputs=inputs, outputs=(out,)
        )
    else:
        plan, work = _on_aicore(out, value)
        launcher = Launcher(
            name=name, op_type="Fill", engine=placement.engine, fidelity="instruction", reason=placement.reason,
            inputs=inputs, outputs=(out,), cost=plan_cost(device, plan), work=work,
        )  # fmt: skip
    ex.append(launcher)
    return out
