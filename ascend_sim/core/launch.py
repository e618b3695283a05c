"""Launching a user's kernel: an ordinary function, called once for each block, in order.

With one host thread each instruction runs as it is issued. With more, a block's instructions are
stored until it reads data, and the blocks that never do are then run side by side without the GIL.
They are first rehearsed without data, which gives their cycles and shows whether any touch the same
bytes. If so they run in order, so that results never depend on the threads.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TextIO

from ascend_sim.core import findings, logbook, sites
from ascend_sim.core._issuer import current_site
from ascend_sim.core._runs import Program
from ascend_sim.core.barrier import Meeting, Meetings, Turns
from ascend_sim.core.block import Block, is_debugged, running
from ascend_sim.core.modes import Pipe
from ascend_sim.core.processor import BlockTiming, GlobalMemory, Processor, Timing
from ascend_sim.core.tensors import GlobalTensor
from ascend_sim.errors import KernelError

_MOST_STORED = 100_000  # instructions, at about 200 bytes each
_MOST_UNAWAITED = 15  # a cross-core flag is a 4-bit counter


@dataclass(frozen=True)
class Options:
    check: bool
    auto_sync: bool
    record: bool
    log: TextIO | None


def _parameter_names(function: Callable[..., object], count: int) -> list[str]:
    """What the kernel calls each of its arguments."""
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


class Launch:
    """`arguments` go to the kernel as they are, but for each `GlobalMemory`, alone or in a list."""

    def __init__(
        self,
        processor: Processor,
        kernel: Callable[..., object],
        block_dim: int,
        arguments: Sequence[Any],
        options: Options,
    ) -> None:
        self.chip, self.block_dim = processor.chip, block_dim
        self._names: list[str] = []
        self.argument_names: Sequence[str] = self._names
        self._processor, self._kernel, self._options = processor, kernel, options
        self._memory: list[GlobalMemory] = []
        names = _parameter_names(kernel, len(arguments))
        self._arguments = [self._as_seen(name, value) for name, value in zip(names, arguments, strict=True)]
        self._run = processor.start_run(self._memory, block_dim, check=options.check, auto_sync=options.auto_sync)
        self._stores = self.records and block_dim > 1 and processor.pool.threads > 1
        self._stored: list[Program] = []
        self._stored_length = 0
        self._timings: dict[int, BlockTiming] = {}
        self._warnings: list[dict[str, Any]] = []
        self._meetings = Meetings()
        self._turns: Turns | None = None

    @property
    def records(self) -> bool:
        """Asked at each call, since `breakpoint()` can start a debugger in the middle of a launch."""
        return self._options.record and self._options.log is None and not is_debugged()

    def _as_seen(self, name: str, value: Any) -> Any:
        if isinstance(value, GlobalMemory):
            self._memory.append(value)
            self._names.append(name)
            return GlobalTensor(self, len(self._memory) - 1, 0, value.dtype, value.size)
        if type(value) in (list, tuple) and any(isinstance(item, GlobalMemory) for item in value):
            return type(value)(self._as_seen(f"{name}[{index}]", item) for index, item in enumerate(value))
        return value

    def run(self) -> Timing:
        try:
            self._run_blocks()
            if self._options.check and (race := self._run.find_race()):
                raise findings.error(race, self)
        finally:
            findings.issue_warnings(self._warnings, self)
        return self._processor.spread([self._timings[index] for index in range(self.block_dim)])

    def _run_blocks(self) -> None:
        try:
            for index in range(self.block_dim):
                self._run_block(index)
                if self._turns is not None:
                    break
        except BaseException as failure:
            if self._turns is not None:
                self._turns.close(failure)
            raise
        if self._turns is not None:
            self._turns.close(None)
        self._run_stored()

    def _run_block(self, index: int) -> None:
        with self._processor.units(1) as (unit,):
            log = None if self._options.log is None else logbook.Logbook(self._options.log)
            block = Block(self, index, unit, stored=True, log=log)
            try:
                with running(block):
                    self._call_kernel(block)
            finally:
                if block.program is None:
                    self._warnings += unit.warnings()
            if block.program is None:
                self._timings[index] = unit.timing()
            else:
                self._stored.append(block.program)
                self._stored_length += block.program.length
        if self._stored_length > _MOST_STORED:
            self._run_stored()
        if self._turns is not None:
            self._turns.pass_on()

    def _call_kernel(self, block: Block) -> None:
        if not self._stores or self._turns is not None:
            block.catch_up()
        try:
            result = self._kernel(*self._arguments)
        except Exception:
            block.catch_up()  # a fault in what was issued earlier comes first
            raise
        if inspect.isgenerator(result) or inspect.iscoroutine(result):
            result.close()
            raise KernelError("a kernel is an ordinary function; one with `yield` or `async` would never run")
        block.command("finish")

    def catch_up(self, block: Block) -> None:
        program, block.program = block.program, None
        assert program is not None
        self._run.resume(block.unit, block.index, Program())  # so that it holds no other block's warnings
        self._run_stored()
        if not self._run.resume(block.unit, block.index, program):
            block.fail()

    def _run_stored(self) -> None:
        programs, self._stored, self._stored_length = self._stored, [], 0
        if not programs:
            return
        first, logged, in_order = len(self._timings), self._run.logged, False
        with self._processor.units(min(len(programs), self._processor.pool.threads)) as units:
            for index, program in enumerate(programs, first):
                if not self._run.rehearse(units[0], index, program):
                    in_order = True  # running it for real finds the same fault, or an earlier one
                    break
                self._timings[index] = units[0].timing()
            in_order = in_order or self._run.find_race(logged, atomics_conflict=True) is not None
            warnings, failed = self._run.perform(
                units[:1] if in_order else units, self._processor.pool, first, programs
            )
            self._warnings += warnings
            if failed is not None:
                raise findings.error(failed.fault(), self, failed) from None

    def sync_all(self, block: Block) -> None:
        meeting = self._arrive(block, "sync_all", range(self.block_dim), Pipe.PIPE_ALL.value)
        self._wait(block, meeting, "sync_all", "call sync_all")

    def set_cross_core(self, block: Block, flag: int, members: range, pipe: int) -> None:
        unawaited = self._meetings.unawaited[block.index, flag]
        if len(unawaited) == _MOST_UNAWAITED:
            raise block.misuse(
                f"cross-core flag {flag} counts only {_MOST_UNAWAITED} sets; wait for one first", "flag-set-twice"
            )
        unawaited.append(self._arrive(block, flag, members, pipe))

    def wait_cross_core(self, block: Block, flag: int) -> None:
        unawaited = self._meetings.unawaited[block.index, flag]
        if not unawaited:
            raise block.misuse(
                f"cross-core flag {flag} needs a set from every block that waits, but this one has made none. "
                "Call cross_core_set_flag first.",
                "deadlock",
            )
        self._wait(block, unawaited.pop(0), f"cross_core_wait_flag({flag})", f"set flag {flag}, in one mode,")

    def _arrive(self, block: Block, channel: int | str, members: range, pipe: int) -> Meeting:
        return self._meetings.arrive(channel, members, block.index, block.command("arrive", args=(pipe,), reads=True))

    def _wait(self, block: Block, meeting: Meeting, call: str, duty: str) -> None:
        if len(meeting.members) > self.chip.vector_cores:
            raise block.misuse(
                f"{call} waits for all {len(meeting.members)} blocks, but {self.chip.name} runs only "
                f"{self.chip.vector_cores} at a time, and the rest start only when these end. "
                f"Launch at most {self.chip.vector_cores} blocks.",
                "deadlock",
            )
        site = current_site()

        def stuck(has_ended: bool) -> KernelError:
            absent = meeting.first_absent
            why = "ends without reaching it" if has_ended else "is waiting for something else"
            fix = f"make every block {duty} the same number of times, and wait in the same order"
            if absent >= self.block_dim:
                why, fix = "is not in the launch", "launch an even number of blocks"
            text = f"deadlock in block {block.index}: {call} waits for block {absent}, which {why}"
            return KernelError(
                f"{text}\n{findings.quote(site)}\nFix: {fix}.", "deadlock", block.index, (sites.line_of(site),)
            )

        self._turns = self._turns or Turns(block.index, self.block_dim, self._run_block)
        self._turns.wait(block.index, meeting, stuck)
        block.command("depart", count=meeting.cycle, args=(self._meetings.depart(block.index, meeting),))
