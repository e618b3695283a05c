"""Times the data movement of tasks whose values are computed on the host.

A task's `Traffic` is cut into equal tiles, which a plan runs on the pipes without data.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ascend_sim import dtypes, kernel
from ascend_sim.chips import Chip
from ascend_sim.dtypes import DType, dtype_of
from ascend_sim.integers import ceil_div, round_up
from ascend_sim.isa.instructions import BLOCK_BYTES, REGISTER_BYTES
from ascend_sim.launch.plan import BlockShare, Plan, loop
from ascend_sim.launch.tensors import GlobalTensor, LocalTensor
from ascend_sim.ops.common import tiling
from ascend_sim.runtime.context import context_of
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.launcher import Cost
from ascend_sim.runtime.tensor import Shape, Tensor

_MAX_BURSTS = 4095
PACK, _RAGGED_TRANSPOSE = "pack_cycles", "ragged_transpose_cycles"
# ops-math's conversion/transpose/op_host/arch35: a smaller tensor, or a shorter axis, moves element by element.
_MIN_TILED_BYTES, _MIN_TILED_ELEMENTS = 4_000_000, 32
_SHUFFLE_PASSES = 2  # assumed: the vendor's kernels transpose 16 x 16 blocks there and back


class Flow(NamedTuple):
    """The data moved in one direction between global memory and UB."""

    nbytes: int
    runs: int = 1
    """The number of contiguous runs in global memory. Each is a burst."""
    copies: int = 1
    """The minimum number of instructions: one instruction's bursts are evenly spaced."""
    is_ragged: bool = False
    """Whether the bursts are unaligned to memory requests."""


class VectorPasses(NamedTuple):
    """Vector work: a two-source call, `times` times over `size` bytes."""

    call: Callable[[LocalTensor, LocalTensor, LocalTensor, int], None]
    dtype: DType
    size: int
    times: int


class Traffic(NamedTuple):
    read: Flow
    written: Flow
    shuffled: int = 0
    """The bytes that the vector unit rearranges, because DMA places only whole blocks in UB."""
    passes: tuple[VectorPasses, ...] = ()
    is_serial: bool = False
    """Whether the kernel has one buffer, so that a tile is written before the next is read."""
    rows: int = 1
    """The kernel deals out this many rows, and starts a core for each even if they are short."""
    stalls: tuple[tuple[str, float], ...] = ()
    """Further steps, on all cores together: a timing constant, and how many of it."""
    is_scattered: bool = False
    """Whether successive bursts lie far apart, as when axes are permuted."""


def combined(parts: Sequence[Traffic]) -> Traffic:
    """Sum the traffic of `parts`."""
    reads, writes, shuffled, passes, serial, rows, stalls, scattered = zip(*parts, strict=True)

    def total(flows: Sequence[Flow]) -> Flow:
        sizes, runs, copies, ragged = zip(*flows, strict=True)
        return Flow(sum(sizes), sum(runs), sum(copies), any(ragged))

    work, steps = (tuple(itertools.chain(*each)) for each in (passes, stalls))
    return Traffic(total(reads), total(writes), sum(shuffled), work, any(serial), max(rows), steps, any(scattered))


def repacked(read: Flow, written: Flow, rows: int, constant: str = PACK) -> Traffic:
    """Return the traffic of a kernel that puts elements, one by one, at other places in their blocks."""
    blocks = max(read.nbytes, written.nbytes) / BLOCK_BYTES
    return Traffic(read, written, is_serial=True, rows=rows, stalls=((constant, blocks),))


def needs_shuffle(run_bytes: int) -> bool:
    """Whether runs of this length are better packed by the vector unit than sent as bursts."""
    return run_bytes < REGISTER_BYTES and run_bytes % BLOCK_BYTES != 0


def _contiguous_run(axes: Iterable[tuple[int, int]]) -> tuple[int, int]:
    """Return the contiguous run's length and pitch. `axes` has (stride, length) pairs, innermost first."""
    run = 1
    for stride, length in axes:
        if stride != run:
            return run, stride
        run *= length
    return run, run


def _tile_runs(axes: Sequence[tuple[int, int, int]], capacity: int) -> tuple[int, int]:
    """Grow a tile, shorter run first, and return its run lengths in the source and the target.

    Each axis is (target stride, length, source stride).
    """
    extents = dict.fromkeys(axes, 1)

    def run(side: int) -> tuple[int, tuple[int, int, int] | None]:
        """Return the run's length, and the axis along which it can grow."""
        length = 1
        for axis in sorted(axes, key=lambda axis: abs(axis[side])):
            if abs(axis[side]) != length:
                break
            length *= extents[axis]
            if extents[axis] < axis[1]:
                return length, axis
        return length, None

    while (spare := capacity // math.prod(extents.values())) > 1:
        growing = [(length, axis) for length, axis in (run(2), run(0)) if axis]
        if not growing:
            break
        axis = min(growing)[1]
        extents[axis] = min(extents[axis] * min(spare, 2), axis[1])
    return run(2)[0], run(0)[0]


def _is_ragged_transpose(chip: Chip, dtype: DType, axes: Sequence[tuple[int, int, int]]) -> bool:
    """Whether the innermost axes of the two sides are not whole blocks, so that whole squares cannot be transposed."""

    def inner_length(side: int) -> int:
        ordered = sorted(axes, key=lambda axis: abs(axis[side]))
        length, other = 1, ordered[0][2 - side]
        for axis in ordered:  # axes that are neighbours on both sides count as one
            if axis[2 - side] != other * length:
                break
            length *= axis[1]
        return length

    lengths = inner_length(0), inner_length(2)
    if not any(dtype.nbytes(length) % BLOCK_BYTES for length in lengths):
        return False
    is_small = dtype.nbytes(math.prod(axis[1] for axis in axes)) < _MIN_TILED_BYTES
    return not tiling.has_registers(chip) or is_small or min(lengths) < _MIN_TILED_ELEMENTS


def strided(source: Tensor, target: Tensor, *, pads_rows: bool = False) -> Traffic:
    """Return the traffic of a copy between two views of one shape.

    With `pads_rows`, the kernel fills each row up to whole blocks in UB, so that any lengths transpose quickly.
    """
    return _strided(source.device.chip, dtype_of(source), source.shape, source.strides, target.strides, pads_rows)


@functools.lru_cache(maxsize=4096)
def _strided(chip: Chip, dtype: DType, shape: Shape, source: Shape, target: Shape, pads_rows: bool) -> Traffic:
    axes = sorted((abs(to), n, of if to > 0 else -of) for n, of, to in zip(shape, source, target, strict=True) if n > 1)
    total, distinct = math.prod(shape), math.prod(n for _, n, of in axes if of)
    read_run, pitch = _contiguous_run(sorted((abs(of), n) for _, n, of in axes if of))
    write_run, _ = _contiguous_run((to, n) for to, n, _ in axes)
    shared = min(
        write_run, _contiguous_run((of, n) for _, n, of in axes)[0]
    )  # contiguous, and in one order, on both sides
    is_short = dtype.nbytes(shared) < chip.timing("request_bytes") and shared < min(read_run, write_run)
    is_shuffled = shared < total and (is_short or needs_shuffle(dtype.nbytes(shared)))
    is_reordered = is_shuffled and distinct == total and shared < min(read_run, write_run)
    if is_reordered:
        read_run, write_run = _tile_runs(axes, 8 * tiling.usable_ub(chip) // (4 * dtype.bits))
    elif is_shuffled and read_run < pitch and dtype.nbytes(pitch) <= chip.timing("request_bytes"):
        read_run = distinct = distinct // read_run * pitch  # the gaps would be fetched anyway
    elif not is_shuffled and shared < write_run:
        read_run = shared  # the inbound bursts reorder the runs
    read, written = dtype.nbytes(distinct), dtype.nbytes(total)

    def flow(size: int, elements: int, run: int, side: int) -> Flow:
        steps = [abs(axis[side]) for axis in axes if abs(axis[side]) >= run]
        is_ragged = any(dtype.nbytes(step) % chip.timing("request_bytes") for step in steps)
        return Flow(size, ceil_div(elements, run), is_ragged=is_ragged)

    flows = flow(read, distinct, read_run, 2), flow(written, total, write_run, 0)
    inner = math.prod(n for _, n, _ in itertools.takewhile(lambda axis: not axis[2], axes))  # copies of one element
    rows = 1 if pads_rows else total // max(shared, inner)
    is_permuted = distinct == total and any(abs(a[2]) > abs(b[2]) for a, b in itertools.pairwise(axes))
    if is_shuffled and needs_shuffle(dtype.nbytes(max(shared, inner))) and not pads_rows:
        if not is_reordered and dtype.nbytes(inner) < BLOCK_BYTES:
            return repacked(*flows, rows)
        if is_reordered and (shared > 1 or _is_ragged_transpose(chip, dtype, axes)):
            return repacked(*flows, rows, _RAGGED_TRANSPOSE if shared == 1 else PACK)
    if dtype.nbytes(inner) > BLOCK_BYTES and dtype.nbytes(inner) % BLOCK_BYTES:  # each row is filled and sent alone
        flows = flows[0], Flow(written, rows, rows)
    return Traffic(
        *flows, shuffled=max(read, written) if is_shuffled else 0, is_serial=distinct >= total, rows=rows,
        is_scattered=is_permuted and not pads_rows,
    )  # fmt: skip


class _Transfer(NamedTuple):
    """The DMA for one tile: `copies` instructions, each moving `bursts` bursts of `blocks` 32-byte blocks."""

    copies: int
    bursts: int
    blocks: int
    gap: int

    @classmethod
    def of(cls, flow: Flow, tiles: int, request_blocks: int) -> _Transfer:
        copies = ceil_div(flow.copies, tiles)
        bursts = ceil_div(flow.runs, tiles * copies)
        blocks = ceil_div(flow.nbytes, tiles * copies * bursts * BLOCK_BYTES)
        # A gap stops bursts from merging. Its length sets the next burst's offset in a request.
        pitch = round_up(blocks + (bursts > 1), request_blocks) + flow.is_ragged
        return cls(copies, bursts, blocks, pitch - blocks)

    @property
    def span(self) -> int:
        """The bytes of global memory that the tile covers."""
        return self.copies * self.bursts * (self.blocks + self.gap) * BLOCK_BYTES

    def issue(self, dst: GlobalTensor | LocalTensor, src: GlobalTensor | LocalTensor) -> None:
        if self.blocks:
            in_global, gaps = (src, (self.gap, 0)) if isinstance(src, GlobalTensor) else (dst, (0, self.gap))
            step = self.span // self.copies
            with loop(self.copies, (in_global, step)) if self.copies > 1 else contextlib.nullcontext():
                kernel.data_copy(dst, src, kernel.DataCopyParams(self.bursts, self.blocks, *gaps))


def _tile_kernel(
    dst: GlobalTensor, src: GlobalTensor, trips: int, capacity: int, read: _Transfer, written: _Transfer,
    work: tuple[VectorPasses, ...], buffers: int,
) -> None:  # fmt: skip
    queues = [kernel.TQue("VECIN"), kernel.TQue("VECOUT")] if work else [kernel.TQueBind("VECIN", "VECOUT")]
    pipe, inbound, outbound = kernel.TPipe(), queues[0], queues[-1]
    for queue in queues:
        pipe.init_buffer(queue, buffers, capacity)
    with loop(trips, (dst, written.span), (src, read.span)):
        tile = inbound.alloc_tensor(dtypes.UINT8)
        read.issue(tile, src)
        inbound.en_que(tile)
        if work:
            tile, result = inbound.de_que(), outbound.alloc_tensor(dtypes.UINT8)
            for call, dtype, size, times in work:
                with loop(times):
                    call(result.view(dtype), tile.view(dtype), tile.view(dtype), size * 8 // dtype.bits)
            outbound.en_que(result)
            inbound.free_tensor(tile)
        tile = outbound.de_que()
        written.issue(dst, tile)
        outbound.free_tensor(tile)
        if buffers == 1:
            kernel.pipe_barrier("ALL")


@tiling.per_device
def traffic_cost(device: Device, traffic: Traffic) -> Cost:
    """Time `traffic`, split across the vector cores."""
    chip, flows = device.chip, (traffic.read, traffic.written)
    shuffle = VectorPasses(kernel.or_, dtypes.UINT16, traffic.shuffled, _SHUFFLE_PASSES)
    work = [each for each in (shuffle, *traffic.passes) if each.size and each.times]
    size = max(traffic.read.nbytes, traffic.written.nbytes, 1)
    share = tiling.per_core(chip, size, size, REGISTER_BYTES)
    by_rows = min(traffic.rows, traffic.written.nbytes // BLOCK_BYTES, chip.vector_cores)
    blocks = max(ceil_div(size, share), 1 if tiling.has_registers(chip) else by_rows)
    share = ceil_div(size, blocks)

    capacity = min(tiling.usable_ub(chip) // (4 if work else 2), _MAX_BURSTS * BLOCK_BYTES)
    capacity -= capacity % REGISTER_BYTES
    # In UB a burst is padded to a block, and rounding can double a tile's bursts.
    ub_sizes = [flow.nbytes + 2 * BLOCK_BYTES * flow.runs for flow in flows if flow.runs > 1]
    ub_sizes += [each.size for each in work]
    trips = ceil_div(max(share, ceil_div(max(ub_sizes, default=0), blocks)), capacity)
    request_blocks = max(int(chip.timing("request_bytes")) // BLOCK_BYTES, 1)
    read, written = (_Transfer.of(flow, blocks * trips, request_blocks) for flow in flows)
    tile_work = tuple(each._replace(size=round_up(ceil_div(each.size, blocks * trips), BLOCK_BYTES)) for each in work)

    spans = trips * written.span, trips * read.span
    parameters = trips, capacity, read, written, tile_work, 2 - traffic.is_serial
    shares = [BlockShare((index * spans[0], index * spans[1]), parameters) for index in range(blocks)]
    operands = [(dtypes.UINT8, blocks * span) for span in spans]
    demand = Plan(context_of(device).core_pool, _tile_kernel, operands, shares).demand
    stalls = tuple((constant, count / blocks) for constant, count in traffic.stalls)
    bursts = traffic.is_scattered * sum(flow.runs for flow in flows)
    return Cost(chip, demand._replace(stalls=stalls, is_serial=traffic.is_serial, scattered_bursts=bursts))


def copy_cost(device: Device, read_bytes: int, written_bytes: int) -> Cost:
    """Time a contiguous read into UB and a contiguous write out of it."""
    return traffic_cost(device, Traffic(Flow(read_bytes), Flow(written_bytes)))
