"""Launches a user's kernel: an ordinary function, called once for each block, in order.

With one host thread, each instruction runs as it is issued. With more, a block's instructions are stored until it reads
data that `_lookahead` cannot give it. Blocks that never do join a wave, which the worker threads run without the GIL
while later blocks are issued.
A dry run of each block gives its tape, and shows any conflict with an earlier one, which ends the wave. Each wave waits
for the one before, so results never depend on the threads. The cores of a mixed kernel wait for each other, so none of
them is stored.
"""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TextIO, TypeVar

import numpy as np

from ascend_sim import dtypes
from ascend_sim.engine._runner import InstructionStream, VectorCore
from ascend_sim.errors import KernelError
from ascend_sim.host import memory
from ascend_sim.isa.core_layout import CoreLayout, kernel_type_of
from ascend_sim.launch import instruction_log
from ascend_sim.launch._encodings import Encoding
from ascend_sim.launch._lookahead import Lookahead
from ascend_sim.launch.block import Block, is_debugged
from ascend_sim.launch.core_pool import CorePool, GlobalMemory
from ascend_sim.launch.cross_core import CrossCore
from ascend_sim.launch.findings import diagnostics, kinds
from ascend_sim.launch.scheduler import BlockScheduler
from ascend_sim.launch.tensors import GlobalTensor
from ascend_sim.timing.tapes import LaunchTapes

_T = TypeVar("_T")
_ALIGNMENT, _POISON = 512, 0xFF
_MIN_STORED = 200  # instructions that are worth handing to the workers
_MAX_WAVE_LENGTH, _MAX_WAVE_BLOCKS = 100_000, 1024  # an instruction takes about 200 bytes


@dataclass(frozen=True)
class LaunchOptions:
    check: bool
    auto_sync: bool
    record: bool
    log: TextIO | None
    allow: tuple[str, ...]


def _parameter_names(function: Callable[..., object], count: int) -> list[str]:
    """Return the kernel's name for each of its arguments."""
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return [f"argument {index}" for index in range(count)]
    try:
        bound = signature.bind(*range(count)).arguments
    except TypeError as error:
        raise KernelError(f"the launch passes {count} arguments to a kernel that takes {signature}: {error}") from None
    names = []
    for name, value in bound.items():
        names += [f"{name}[{index}]" for index in range(len(value))] if isinstance(value, tuple) else [name]
    return names


def _addresses(tensors: Sequence[GlobalMemory]) -> tuple[list[int], int]:
    """Return each tensor's simulated address, and the end of the last. Views of one storage keep their distance."""
    storages = [index if each.storage is None else each.storage for index, each in enumerate(tensors)]
    sizes: dict[Hashable, int] = {}
    for storage, each in zip(storages, tensors, strict=True):
        sizes[storage] = max(sizes.get(storage, 0), each.start + each.dtype.nbytes(each.size))
    bases, end = {}, 0
    for storage, size in sizes.items():
        bases[storage], end = end, end + (size // _ALIGNMENT + 2) * _ALIGNMENT
    return [bases[storage] + each.start for storage, each in zip(storages, tensors, strict=True)], end


@dataclass
class _Group:
    """The cores of one block of a mixed kernel. They are kept until all have ended."""

    lease: contextlib.ExitStack
    cores: list[VectorCore]
    running: int


class KernelLaunch:
    """One launch. Each `GlobalMemory` in `arguments`, alone or in a list, reaches the kernel as a `GlobalTensor`."""

    def __init__(
        self,
        core_pool: CorePool,
        kernel: Callable[..., object],
        block_dim: int,
        arguments: Sequence[Any],
        options: LaunchOptions,
    ) -> None:
        self.chip, self.block_dim, self.is_cancelled = core_pool.chip, block_dim, False
        self.allow, self.layout = options.allow, CoreLayout(self.chip, kernel_type_of(kernel), block_dim)
        self._names: list[str] = []
        self.argument_names: Sequence[str] = self._names
        self.auto_sync, self.checks = options.auto_sync, options.check
        self._core_pool, self._kernel, self._options = core_pool, kernel, options
        self._memory: list[GlobalMemory] = []
        names = _parameter_names(kernel, len(arguments))
        self._arguments = [self._kernel_argument(name, value) for name, value in zip(names, arguments, strict=True)]
        self._shared = self._add_shared_buffers()
        self._runner = core_pool.new_runner(
            [each.address for each in self._memory], [each.dtype.nbytes(each.size) for each in self._memory],
            self.layout, written=[each.written for each in self._memory],
            padding=[each.padding for each in self._memory], allowed=kinds.codes_of(options.allow),
            check=options.check, auto_sync=options.auto_sync, uncached=self._shared is not None,
        )  # fmt: skip
        self._uses_waves = self.may_record and block_dim > 1 and core_pool.pool.threads > 1 and not self.layout.is_mixed
        if core_pool.is_dry:
            self._runner.make_dry()
            self._uses_waves = False
        self.encodings: dict[Hashable, Encoding | None] = {}
        self._groups: dict[int, _Group] = {}
        self._wave_cores: list[VectorCore] = []
        self._stored: dict[int, InstructionStream] = {}
        self._stored_length, self._wave_length, self._lookahead = 0, 0, Lookahead()
        self._tapes: dict[int, bytes] = {}
        self._warnings: list[dict[str, Any]] = []
        self._cross_core: CrossCore | None = None
        self._deferred_fault: BaseException | None = None
        """The fault of a stored instruction. It is raised at a later call, and again if the kernel catches it."""

    @property
    def may_record(self) -> bool:
        """Whether to record. This is checked at each call, since `breakpoint()` can start a debugger mid-launch."""
        return self._options.record and self._options.log is None and not is_debugged()

    @property
    def cross_core(self) -> CrossCore:
        self._cross_core = self._cross_core or CrossCore(self.layout, self._run_block, check=self._options.check)
        return self._cross_core

    @property
    def _scheduler(self) -> BlockScheduler | None:
        return self._cross_core.scheduler if self._cross_core else None

    def _kernel_argument(self, name: str, value: Any) -> Any:
        if isinstance(value, GlobalMemory):
            self._memory.append(value)
            self._names.append(name)
            return GlobalTensor(self, len(self._memory) - 1, 0, value.dtype, value.size)
        if type(value) in (list, tuple) and any(isinstance(item, GlobalMemory) for item in value):
            return type(value)(self._kernel_argument(f"{name}[{index}]", item) for index, item in enumerate(value))
        return value

    def _add_shared_buffers(self) -> GlobalMemory | None:
        """Give each group its SSBuffer. They count as one more tensor, so that a core can poll for another's store."""
        size = self.block_dim * self.layout.shared_bytes
        if not size:
            return None
        memory.require(2 * size, "the groups' SSBuffers")
        data, written = np.full(size, _POISON, np.uint8), np.zeros(size, np.uint8)
        shared = GlobalMemory(dtypes.UINT8, size, data.ctypes.data, written.ctypes.data, flags=(data, written))
        self._kernel_argument("SSBuffer", shared)
        return shared

    def run(self, time: Callable[[LaunchTapes], _T]) -> tuple[LaunchTapes, _T]:
        """Return the tapes and what `time` makes of them. It is called while the last wave runs, if there is one."""
        timed: list[_T] = []
        try:
            threads = min(self._core_pool.pool.threads, self.block_dim) if self._uses_waves else 0
            with self._core_pool.cores(threads) as self._wave_cores:
                try:
                    self._run_blocks()
                    self._hand_over()
                    if self._wave_length:
                        timed.append(time(self._all_tapes()))
                    self._finish_wave()
                except Exception:
                    if not (self._runner.race() and self._runner.was_misled):
                        raise
                finally:
                    self._runner.abandon()
            if race := self._runner.race():
                raise diagnostics.error(race, self)
            if self._cross_core is not None:
                self._cross_core.warn_of_flags_left()
        finally:
            diagnostics.issue_warnings(self._warnings + self._runner.warnings(), self)
        tapes = self._all_tapes()
        return tapes, timed[0] if timed else time(tapes)

    def _all_tapes(self) -> LaunchTapes:
        tapes = [self._tapes[index] for index in range(self.layout.runs)]
        return LaunchTapes(tapes, *_addresses(self._memory), self.layout)

    def accesses(self) -> list[tuple[int, int, bool, bool]]:
        """After a checked run: (host address, size, writes, is_atomic) for each range of global memory that it used."""
        hidden = range(self._shared.address, self._shared.address + self._shared.size) if self._shared else ()
        return [access for access in self._runner.accesses() if access[0] not in hidden]

    def _run_blocks(self) -> None:
        try:
            for index in range(self.layout.runs):
                self._run_block(index)
                if self._scheduler is not None:
                    self._scheduler.finish()
                    break
        except BaseException as failure:
            if self._scheduler is not None:
                self.is_cancelled = True
                self._scheduler.abandon(failure)
            raise

    @contextlib.contextmanager
    def _core_in_group(self, index: int) -> Iterator[list[VectorCore]]:
        number, member = divmod(index, self.layout.group_size)
        if not member:
            lease = contextlib.ExitStack()
            cores = lease.enter_context(self._core_pool.cores(self.layout.group_size))
            self._groups[number] = _Group(lease, cores, len(cores))
            if (failed := self._runner.start_group(cores, index)) is not None:
                raise diagnostics.error(failed.fault(), self, failed)
        group = self._groups[number]
        yield [group.cores[member]]
        group.running -= 1
        if not group.running:
            self._groups.pop(number).lease.close()

    def _run_block(self, index: int) -> None:
        with self._core_in_group(index) if self.layout.is_mixed else self._core_pool.cores(1) as (core,):
            log = None if self._options.log is None else instruction_log.InstructionLog(self._options.log)
            block = Block(self, index, core, stored=not self.layout.is_mixed, log=log)
            try:
                block.run(self._call_kernel, block)
            except Exception:
                if block.program is None:
                    core.report_pending()
                raise
            finally:
                if block.program is None:
                    self._warnings += core.warnings()
            if block.program is None:
                self._tapes[index] = core.tape()
            else:
                self._store(index, block.program)
        if self._stored_length > _MIN_STORED:
            self._hand_over()
        if self._scheduler is not None:
            self._scheduler.run_next()

    def _call_kernel(self, block: Block) -> None:
        if self._uses_waves and self._scheduler is None and self._runner.start_books(block.core, block.index):
            block.lookahead = self._lookahead
            self._lookahead.begin_block()
        else:
            block.catch_up()
        try:
            result = self._kernel(*self._arguments)
        except Exception:
            block.catch_up()  # a fault in what was issued earlier comes first
            raise
        if self._deferred_fault is not None:
            raise self._deferred_fault
        if inspect.isgenerator(result) or inspect.iscoroutine(result):
            result.close()
            raise KernelError("a kernel is an ordinary function; one with `yield` or `async` would never run")
        for resident in block.residents.values():
            resident.finish()
        block.command("finish")

    def catch_up(self, block: Block) -> None:
        program, block.program = block.program, None
        assert program is not None
        self._lookahead.has_missed_stores = True
        self._runner.resume(block.core, block.index, InstructionStream())  # clears the last block's warnings
        try:
            self._run_stored()
            if not self._runner.resume(block.core, block.index, program):
                block.fail()
        except BaseException as fault:
            self._deferred_fault = self._deferred_fault or fault
            raise

    def _store(self, index: int, program: InstructionStream) -> None:
        self._stored[index] = program
        self._stored_length += program.length
        self._runner.set_stored_to(self._lookahead.stored_to(len(self._memory)))
        if self._runner.dry_run(core := self._wave_cores[0], index, program):
            self._tapes[index] = core.tape()
        else:
            self._hand_over(in_order=True)  # running it for real finds the same fault, or an earlier one

    def _run_stored(self) -> None:
        self._hand_over()
        self._finish_wave()

    def _hand_over(self, *, in_order: bool = False) -> None:
        """Add the stored blocks to the running wave, or begin a new one with them."""
        stored, length, self._stored, self._stored_length = self._stored, self._stored_length, {}, 0
        if not stored:
            return
        in_order |= self._runner.take_conflict()
        cores, programs = self._wave_cores[: 1 if in_order else None], list(stored.values())
        if in_order or self._wave_length > _MAX_WAVE_LENGTH or not self._runner.extend(programs):
            self._finish_wave()
            self._runner.start(cores, self._core_pool.pool, min(stored), programs, room=_MAX_WAVE_BLOCKS)
        self._wave_length += length
        if in_order:
            self._finish_wave()

    def _finish_wave(self) -> None:
        (warnings, failed), self._wave_length = self._runner.finish(), 0
        self._warnings += warnings
        if failed is not None:
            raise diagnostics.error(failed.fault(), self, failed) from None
