"""The cycles of moving data through UB, for tasks whose values come from the host."""

from __future__ import annotations

from ascend_sim import dtypes, kernel
from ascend_sim.core.isa import BLOCK_BYTES, REGISTER_BYTES
from ascend_sim.core.plan import Plan, Share, loop
from ascend_sim.core.tensors import GlobalTensor
from ascend_sim.ops import tiling
from ascend_sim.ops.tiling import ceil_div, round_up
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.launcher import Cost, plan_cost


def _copy_kernel(dst: GlobalTensor, src: GlobalTensor, trips: int, read: int, written: int) -> None:
    queue = kernel.TQueBind("VECIN", "VECOUT")
    kernel.TPipe().init_buffer(queue, 2, max(read, written))
    with loop(trips, (dst, written), (src, read)):
        tile = queue.alloc_tensor(dtypes.UINT8)
        if read:
            kernel.data_copy(tile, src, read)
        queue.en_que(tile)
        tile = queue.de_que()
        if written:
            kernel.data_copy(dst, tile, written)
        queue.free_tensor(tile)


@tiling.per_device
def copy_cost(device: Device, read_bytes: int, written_bytes: int) -> Cost:
    """What it takes to read so many bytes into UB and write so many out, over the cores and double-buffered."""
    chip, size = device.chip, max(read_bytes, written_bytes, 1)
    share = tiling.per_core(chip, size, driving_bytes=size, unit=REGISTER_BYTES, output_bytes=size)
    blocks = ceil_div(size, share)
    trips = ceil_div(share, tiling.usable_ub(chip) // 2 // REGISTER_BYTES * REGISTER_BYTES)
    read, written = (round_up(ceil_div(total, blocks * trips), BLOCK_BYTES) for total in (read_bytes, written_bytes))
    shares = [Share((index * trips * written, index * trips * read), (trips, read, written)) for index in range(blocks)]
    operands = [(dtypes.UINT8, blocks * trips * part) for part in (written, read)]
    return plan_cost(device, Plan(device._processor, _copy_kernel, operands, shares))
