"""Times a kernel that is described by its loops of copies, vector calls and scalar accesses.

It is for kernels that wait for an index, for one row or for the last sum. `data_movement` times those that only stream.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias

from ascend_sim import dtypes, kernel
from ascend_sim.chips import Chip
from ascend_sim.integers import ceil_div, round_up
from ascend_sim.isa import catalogue
from ascend_sim.isa.instructions import BLOCK_BYTES, REGISTER_BYTES
from ascend_sim.launch.block import ScalarWork
from ascend_sim.launch.plan import BlockShare, Plan, loop
from ascend_sim.launch.tensors import GlobalTensor, LocalTensor
from ascend_sim.ops.common import tiling
from ascend_sim.runtime import aicpu
from ascend_sim.runtime.context import context_of
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.launcher import Cost
from ascend_sim.runtime.tensor import Tensor

TILE_BYTES = 32 << 10
"""What a kernel takes into one buffer of UB."""
TILE_INDICES = TILE_BYTES // 8
TILE_ROWS = 128
"""The most rows of a tile that are copied one by one."""
BLOCK_RATE = REGISTER_BYTES // BLOCK_BYTES
"""The passes that a move of one block a cycle is worth."""
RECORD_BYTES = 8
"""What a sort takes for a score and its index."""

_GLOBAL_BYTES = 1 << 30
_WARP = 32  # the threads that run as one, on a chip with registers
_SAMPLED_TRIPS = 4
_GROUPS = 4  # of cores that are timed apart, since cores that wait fall out of step and take turns at memory


@dataclass(frozen=True)
class Read:
    """A copy into UB, of `bursts` separate runs. It waits for nothing."""

    nbytes: int
    bursts: int = 1


@dataclass(frozen=True)
class Write:
    """A copy out of UB, once the reads and the vector calls before it have ended."""

    nbytes: int
    bursts: int = 1


@dataclass(frozen=True)
class Vector:
    """Calls over `nbytes`, after the reads so far. Each needs the last one's result. A sort takes 8-byte records."""

    nbytes: int
    times: int = 1
    call: Literal["add", "exp", "div", "reduce", "gather", "sort", "merge"] = "add"


@dataclass(frozen=True)
class Scalar:
    """The scalar unit's loads and stores in UB."""

    accesses: int


@dataclass(frozen=True)
class Wait:
    """The scalar unit waits for every pipe."""


@dataclass(frozen=True)
class Loop:
    trips: int
    steps: Steps


Step: TypeAlias = Read | Write | Vector | Scalar | Wait | Loop
Steps: TypeAlias = tuple[Step, ...]


class Schedule(NamedTuple):
    """The steps of the busiest core, which stands for all `cores`."""

    cores: int
    steps: Steps
    visits: int = 0
    """The elements that an AICPU kernel would address or compare one by one."""
    touched: int | None = None
    """The bytes that it would read, and also write, if those are not its whole operands."""
    scattered: int = 0
    """The rows, on all cores, that lie wherever an index says. Each opens a page of DRAM."""
    divisions: int = 0
    """The scalar unit's 64-bit divisions on all cores, which wrap negative indices and split positions into axes."""


def cut(nbytes: int) -> tuple[int, int]:
    """Cut a row into equal pieces that fit a tile. Return their number and their bytes."""
    pieces = ceil_div(nbytes, TILE_BYTES)
    return pieces, ceil_div(nbytes, pieces)


def tiled(chip: Chip, units: int, limit: int, tile: Callable[[int], Iterable[Step]], *, least: int = 1) -> Schedule:
    """Give each core an equal share of `units`, or `least`. It takes them in equal tiles of at most `limit`."""
    share = min(max(ceil_div(units, chip.vector_cores), least), units)
    trips = ceil_div(share, max(limit, 1))
    return Schedule(ceil_div(units, share), (Loop(trips, tuple(tile(ceil_div(share, trips)))),))


def streamed(chip: Chip, read: int, written: int, *work: Vector) -> Schedule:
    """Stream bytes through UB with this work on them, in a core for every 4 KiB."""
    unit, size = 4 << 10, max(read, written, 1)

    def tile(units: int) -> Steps:
        def part(nbytes: int) -> int:
            return round_up(ceil_div(nbytes * min(units * unit, size), size), BLOCK_BYTES)

        return Read(part(read)), *(replace(each, nbytes=part(each.nbytes)) for each in work), Write(part(written))

    return tiled(chip, ceil_div(size, unit), TILE_BYTES // unit, tile)


def each_row(chip: Chip, rows: int, *steps: Step) -> Steps:
    """A scalar loop over rows. A chip with registers gives each row a thread, so that no row waits for another."""
    if not tiling.has_registers(chip):
        return (Loop(rows, steps),)
    together: list[Step] = []
    for step in steps:
        if isinstance(step, Read | Write):
            together.append(replace(step, bursts=rows * step.bursts))
        elif isinstance(step, Vector):
            together.append(replace(step, nbytes=rows * step.nbytes))
        elif isinstance(step, Scalar):
            together.append(Scalar(rows * step.accesses))
        elif isinstance(step, Loop):
            together += each_row(chip, rows * step.trips, *step.steps)
    return tuple(together)


def has_instruction(chip: Chip, name: str) -> bool:
    return bool(catalogue.tensor_instructions(chip.family.instruction_set).get(name))


def _threads(chip: Chip) -> int:
    return _WARP if tiling.has_registers(chip) else 1


def _repeated(trips: int) -> contextlib.AbstractContextManager[None]:
    return loop(trips, sample=_SAMPLED_TRIPS) if trips > 1 else contextlib.nullcontext()


class _Issuer:
    """Issues steps on buffers that hold no data."""

    def __init__(self, chip: Chip, memory: GlobalTensor) -> None:
        self._chip, self._memory, self._unseen = chip, memory, dict[str, set[str]](V=set(), MTE3=set(), S=set())
        self._request = max(int(chip.timing("request_bytes")) // BLOCK_BYTES, 1)
        self._room = min(2 * TILE_BYTES, tiling.usable_ub(chip) // 3) // BLOCK_BYTES
        self._call_bytes = min(TILE_BYTES, tiling.usable_ub(chip) // 5 // REGISTER_BYTES * REGISTER_BYTES)
        self._sums = kernel.alloc(dtypes.FLOAT32, self._call_bytes // 4)
        self._tile = kernel.alloc(dtypes.UINT8, self._room * BLOCK_BYTES)  # parts the other two into different banks
        self._terms = kernel.alloc(dtypes.FLOAT32, self._call_bytes // 4)

    def _after(self, pipe: str) -> None:
        """Make `pipe` wait for the work that it has not waited for yet."""
        for source in sorted(self._unseen[pipe]):
            kernel.set_flag(f"{source}_{pipe}")
            kernel.wait_flag(f"{source}_{pipe}")
        self._unseen[pipe].clear()

    def _note(self, source: str, *waiters: str) -> None:
        for pipe in waiters:
            self._unseen[pipe].add(source)

    def _copy(self, step: Read | Write) -> None:
        """A copy that exceeds the buffer is a loop of equal ones."""
        blocks = ceil_div(step.nbytes, BLOCK_BYTES)
        pieces = ceil_div(blocks, self._room)
        groups = ceil_div(step.bursts, max(self._room // blocks, 1))
        is_ragged = pieces == 1 and blocks % self._request != 0  # most such runs start inside a request
        blocks, bursts = ceil_div(blocks, pieces), ceil_div(step.bursts, groups)
        gap = round_up(blocks + 1, self._request) - blocks
        memory = self._memory[BLOCK_BYTES * is_ragged :]
        with _repeated(pieces * groups):
            if isinstance(step, Read):
                kernel.data_copy(self._tile, memory, kernel.DataCopyParams(bursts, blocks, gap, 0))
                self._note("MTE2", "V", "MTE3", "S")
            else:
                self._after("MTE3")
                kernel.data_copy(memory, self._tile, kernel.DataCopyParams(bursts, blocks, 0, gap))
                self._note("MTE3", "S")
            if pieces * groups > _SAMPLED_TRIPS:  # only a loop that waits is extrapolated
                self._note("MTE2", "V")
                self._after("V")

    def _sort(self, call: str, dst: LocalTensor, src: LocalTensor, records: int) -> None:
        """Without Sort32, a record is a region proposal of eight elements."""
        is_recent = has_instruction(self._chip, "sort32")
        if call == "sort" and is_recent:
            kernel.sort32(dst, src, src.view(dtypes.UINT32), ceil_div(records, 32))
        elif call == "sort":
            kernel.rp_sort16(dst, src, ceil_div(records, 16))
        else:
            (kernel.mrg_sort if is_recent else kernel.mrg_sort4)(dst, [src] * 4, [ceil_div(records, 4)] * 4)

    def _call(self, call: str, nbytes: int) -> None:
        sums, terms, count = self._sums, self._terms, ceil_div(nbytes, 4)
        halves = sums.view(dtypes.FLOAT16), terms.view(dtypes.FLOAT16)
        if call in ("add", "div"):
            getattr(kernel, call)(sums, terms, terms, count)
        elif call == "exp":
            kernel.exp(sums, terms, count)
        elif call == "reduce":
            kernel.whole_reduce_max(*halves, REGISTER_BYTES // 2, ceil_div(nbytes, REGISTER_BYTES), 1, 1, BLOCK_RATE)
        elif call == "gather":
            kernel.gather(sums, terms, terms.view(dtypes.UINT32), 0, count)
        else:
            self._sort(call, *halves, ceil_div(nbytes, RECORD_BYTES))

    def _vector(self, step: Vector) -> None:
        calls = ceil_div(step.nbytes, self._call_bytes // (1 + (step.call in ("sort", "merge"))))
        self._after("V")
        with _repeated(calls * step.times):
            self._call(step.call, ceil_div(step.nbytes, calls))
        self._note("V", "MTE3", "S")

    def issue(self, steps: Steps) -> None:
        for step in steps:
            if isinstance(step, Read | Write) and step.nbytes and step.bursts:
                self._copy(step)
            elif isinstance(step, Vector) and step.nbytes and step.times:
                self._vector(step)
            elif isinstance(step, Scalar) and step.accesses:
                ScalarWork.ELEMENT_ACCESS.charge(ceil_div(step.accesses, _threads(self._chip)))
            elif isinstance(step, Wait):
                self._after("S")
                for sources in self._unseen.values():
                    sources.clear()
            elif isinstance(step, Loop) and step.trips:
                with _repeated(step.trips):
                    self.issue(step.steps)
                    if step.trips > TILE_ROWS and not any(isinstance(each, Wait | Vector) for each in step.steps):
                        self._note("MTE2", "V")
                        self._after("V")


def _kernel(memory: GlobalTensor, chip: Chip, steps: Steps) -> None:
    _Issuer(chip, memory).issue(steps)


@tiling.per_device
def core_cost(device: Device, cores: int, steps: Steps, scattered: int = 0, divisions: int = 0) -> Cost:
    """Time `steps` on each of `cores` vector cores."""
    shares = [BlockShare((0,), (device.chip, steps))] * cores
    demand = Plan(context_of(device).core_pool, _kernel, [(dtypes.UINT8, _GLOBAL_BYTES)], shares).demand
    groups = tuple(len(range(first, cores, _GROUPS)) for first in range(min(cores, _GROUPS)))
    stalls = (("scalar_division", divisions / cores / _threads(device.chip)),)
    demand = demand._replace(tapes=demand.tapes * len(groups), blocks=groups, scattered_bursts=scattered, stalls=stalls)
    return Cost(device.chip, demand)


def cost(
    device: Device, schedule: Schedule, inputs: Sequence[Tensor], outputs: Sequence[Tensor], *, on_aicpu: bool
) -> Cost:
    """Time a schedule on the engine that its task is placed on."""
    if not on_aicpu:
        return core_cost(device, schedule.cores, schedule.steps, schedule.scattered, schedule.divisions)
    read, written = (sum(tensor.nbytes for tensor in side) for side in (inputs, outputs))
    if schedule.touched is not None:
        read, written = min(read, schedule.touched), min(written, schedule.touched)
    return aicpu.loop_cost(device, read, written, schedule.visits)
