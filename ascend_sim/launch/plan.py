"""A built-in operator's launch, recorded once for its shapes and types and replayed without Python.

The kernel is recorded with its loops, once for each kind of block, so a plan's cost does not grow with the tensors.
"""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, NoReturn

import numpy as np

from ascend_sim.dtypes import DType, dtype_of
from ascend_sim.engine._runner import InstructionStream, VectorCore
from ascend_sim.engine.vector._decoded_plan import DecodedBlock, DecodedPlan
from ascend_sim.host import fork
from ascend_sim.isa.core_layout import CoreLayout, kernel_type_of
from ascend_sim.launch._encodings import Encoding
from ascend_sim.launch._issuer import region_of
from ascend_sim.launch.block import Block, current_block
from ascend_sim.launch.core_pool import CorePool
from ascend_sim.launch.findings import diagnostics
from ascend_sim.launch.tensors import GlobalTensor, KernelTensor, exact_bytes
from ascend_sim.timing.tapes import PlanTapes

_BYTES_PER_THREAD = 1 << 15  # below this, another thread costs more than it saves


class BlockShare(NamedTuple):
    """One block's part of the work."""

    starts: tuple[int, ...]
    """The block's first element in each tensor."""
    parameters: tuple[Hashable, ...]
    """The kernel's arguments after the tensors. Blocks with equal parameters run the same instructions."""


@contextlib.contextmanager
def loop(trips: int, *steps: tuple[KernelTensor, int], sample: int = 0) -> Iterator[None]:
    """Run the body `trips` times. Each tensor advances by its step in elements on every trip, and is then reset.

    In a kernel, loops may nest. In a vector function they may not, and `update_mask` counts down by itself.
    A long loop's tape has some trips to warm up and as many to measure. `sample` sets how many, if it is not 0.
    """
    block = current_block()
    byte_steps = [(tensor, exact_bytes(dtype_of(tensor), step)) for tensor, step in steps]
    if block.recording is not None:
        start = block.recording.open_loop(block.core, trips)
        yield
        block.recording.close_loop(start, {region_of(tensor).handle: step for tensor, step in byte_steps})
        return
    assert block.program is not None and block.function is None, "only a plan or a recorded function can hold a loop"
    start = block.program.length
    block.command("loop", count=trips, args=(0, sample))
    yield
    for tensor, step in byte_steps:
        block.command("advance", (tensor,), count=step)
    block.program.close_loop(start)
    for tensor, step in byte_steps:
        block.command("advance", (tensor,), count=-trips * step)


def step_buffers(tensors: Iterable[KernelTensor], step: int) -> Iterable[tuple[KernelTensor, int]]:
    """Return the `loop` steps that advance each buffer once, even if several of the tensors share it."""
    return {region_of(tensor).handle: (tensor, step) for tensor in tensors}.values()


class Plan:
    """A built-in kernel, recorded once and replayed.

    Each block runs `kernel(*tensors, *share.parameters)`. `operands` gives each tensor's dtype and size.
    The last `workspaces` tensors are scratch, which each run allocates. It may be a vector kernel or a cube kernel.
    """

    may_record, is_cancelled, auto_sync, checks = True, False, True, False
    allow: tuple[str, ...] = ()

    def __init__(
        self,
        core_pool: CorePool,
        kernel: Callable[..., None],
        operands: Sequence[tuple[DType, int]],
        shares: Sequence[BlockShare],
        workspaces: int = 0,
    ) -> None:
        self.chip, self.block_dim = core_pool.chip, len(shares)
        self.layout = CoreLayout(self.chip, kernel_type_of(kernel), self.block_dim)
        assert not self.layout.is_mixed, "a plan's cores cannot wait for each other"
        self.argument_names: Sequence[str] = [f"operand {index}" for index in range(len(operands))]
        self._core_pool, self._operands, self._workspaces = core_pool, operands, workspaces
        self.encodings: dict[Hashable, Encoding | None] = {}
        bits = np.array([dtype.bits for dtype, _ in operands], np.int64)
        cursors = np.array([share.starts for share in shares], np.int64) * bits // 8
        self._cursors = [row.tobytes() for row in cursors]
        self._all_cursors, self._sizes = cursors.tobytes(), [dtype.nbytes(size) for dtype, size in operands]
        self._threads = max(1, min(core_pool.pool.threads, len(shares), sum(self._sizes) // _BYTES_PER_THREAD))

        kinds: dict[tuple[Hashable, ...], tuple[InstructionStream, bytes]] = {}
        for index, share in enumerate(shares):
            if share.parameters not in kinds:
                kinds[share.parameters] = self._record(kernel, index, share)
        self._programs = [kinds[share.parameters][0] for share in shares]
        blocks = Counter(share.parameters for share in shares)
        tapes = tuple(tape for _, tape in kinds.values())
        demand = PlanTapes(tapes, tuple(blocks.values()), kernel_type=self.layout.kernel_type)
        self.demand = demand.with_byte_counts(self.chip)

    def _record(self, kernel: Callable[..., None], index: int, share: BlockShare) -> tuple[InstructionStream, bytes]:
        tensors = [GlobalTensor(self, handle, 0, dtype, size) for handle, (dtype, size) in enumerate(self._operands)]
        null_addresses = [0] * len(tensors)
        with self._core_pool.cores(1) as (core,):
            block = Block(self, index, core, stored=True)
            block.run(kernel, *tensors, *share.parameters)
            block.command("finish")
            assert block.program is not None
            run = self._core_pool.new_runner(null_addresses, self._sizes, self.layout, check=False, built_in=True)
            if not run.dry_run(core, index, block.program, self._cursors[index]):
                block.fail()
            return block.program, core.tape()

    def catch_up(self, block: Block) -> None:
        raise block.misuse("a plan cannot read data, and must use loops to stay short")

    @property
    def cross_core(self) -> NoReturn:
        raise current_block().misuse("a plan's blocks cannot wait for each other")

    @contextlib.contextmanager
    def started(self, block: int) -> Iterator[tuple[VectorCore, InstructionStream]]:
        """Lend a core that is about to run a block, and the block's instructions. Its tensors have no memory."""
        run = self._core_pool.new_runner([0] * len(self._sizes), self._sizes, self.layout, check=False, built_in=True)
        with self._core_pool.cores(1) as (core,):
            run.resume(core, block, InstructionStream())
            yield core, self._programs[block]

    @fork.cached_property
    def _decoded(self) -> DecodedPlan | None:
        kinds: dict[InstructionStream, DecodedBlock] = {}
        for program, index in dict(zip(self._programs, range(self.block_dim), strict=True)).items():
            with self.started(index) as started:
                kinds[program] = DecodedBlock(*started)
            if not kinds[program].is_complete:
                return None
        blocks, pool = [kinds[program] for program in self._programs], self._core_pool.pool
        lend = self._core_pool.lender(self._threads)
        return DecodedPlan(blocks, self._sizes, self._all_cursors, self._workspaces, pool, lend)

    def routine(self) -> DecodedPlan | None:
        """The blocks in their decoded form, or None if they need the engine."""
        return None if self._core_pool.checks_built_ins else self._decoded

    def run(self, addresses: Sequence[int]) -> None:
        """Run every block, on the tensors at these host addresses."""
        if not ((routine := self.routine()) and routine(addresses)):
            self.run_on_engine(addresses)

    def run_on_engine(self, addresses: Sequence[int]) -> None:
        """The same, instruction by instruction."""
        core_pool, check = self._core_pool, self._core_pool.checks_built_ins
        workspaces = [np.empty(size, np.uint8) for size in self._sizes[len(self._sizes) - self._workspaces :]]
        addresses = [*addresses, *(workspace.ctypes.data for workspace in workspaces)]
        run = core_pool.new_runner(addresses, self._sizes, self.layout, check=check, built_in=True)
        with core_pool.cores(self._threads) as cores:
            try:
                run.start(cores, core_pool.pool, 0, self._programs, self._all_cursors)
                warnings, failed = run.finish()
            finally:
                run.abandon()
            if warnings:
                diagnostics.issue_warnings(warnings, self)
            if failed is not None:
                raise diagnostics.error(failed.fault(), self, failed)
            for index, program in enumerate(self._programs if check else ()):
                run.dry_run(cores[0], index, program, self._cursors[index])
        if check and (race := run.race()):
            raise diagnostics.error(race, self)
