"""How blocks wait for each other: SyncAll, cross-core flags, one-way signals and polling, with their deadlocks."""

from __future__ import annotations

import collections
import warnings
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from ascend_sim.errors import KernelError, KernelWarning
from ascend_sim.isa.core_layout import CoreLayout
from ascend_sim.isa.enums import Pipe
from ascend_sim.launch import call_sites, group_flags
from ascend_sim.launch._issuer import current_site
from ascend_sim.launch.block import Block
from ascend_sim.launch.findings import diagnostics
from ascend_sim.launch.group_flags import MAX_UNAWAITED
from ascend_sim.launch.scheduler import BarrierRound, Barriers, BlockScheduler

# A loop without progress is a deadlock once its calls and its events on the tape add up to this many: nothing else
# tells it from a loop that will end. A reread past the data cache is a surer sign, and compiled calls are cheaper.
_MAX_STALL = 1_250_000
_PYTHON_WEIGHTS, _COMPILED_WEIGHTS = (1, 5), (1 / 16, 1)  # of a call, and of such a reread
_MIN_TURN_READS, _MAX_TURN_CALLS = 16, 1 << 16


class _Set(NamedTuple):
    """A set in mode 0 or 1, for which the block itself has yet to wait."""

    barrier: BarrierRound
    site: int


class CrossCore:
    """One launch's barriers and flags. `run_block` starts a later block while an earlier one waits."""

    def __init__(self, layout: CoreLayout, run_block: Callable[[int], None], *, check: bool) -> None:
        self._layout, self._run_block, self._check = layout, run_block, check
        self._barriers, self._counters = Barriers(), group_flags.Counters()
        self._unawaited: dict[tuple[int, int], list[_Set]] = collections.defaultdict(list)
        """By block and flag id."""
        self._waiting: dict[int, tuple[str, int]] = {}
        """By block: the call in which it waits, and its site."""
        self._turns: dict[int, tuple[int, int]] = {}
        """By block: the launch's progress when it last yielded, and the rereads that its turn was given."""
        self.scheduler: BlockScheduler | None = None
        """Created when a block first waits. From then on it starts the remaining blocks."""
        self.mailboxes: dict[int, Any] = {}
        """By group: the messages of the library's Matmul."""

    def new_signal(self, sender: int) -> BarrierRound:
        """A signal inside a group that needs no flag id. It is sent once."""
        return self._barriers.new_round((sender,))

    def send(self, block: Block, signal: BarrierRound, pipe: Pipe) -> None:
        signal.join(block.index, block.command("arrive", args=(pipe.value, signal.number, 1), reads=True))

    def receive(self, block: Block, signal: BarrierRound, call: str, duty: str) -> None:
        self._wait(block, signal, call, f"make every core {duty}", is_in_group=True)

    def wait_behind_others(self, block: Block, condition: BarrierRound, call: str, duty: str) -> None:
        """Wait, with no signal, and then let every block that can run go first."""
        self._park(block, condition, call, f"make every core {duty}", is_in_group=False)
        self._scheduler_from(block).step_aside(block.index)

    def sync_all(self, block: Block, members: Sequence[int], flags: Sequence[int]) -> None:
        """`flags` are the ids that the chip's SyncAll uses."""
        for flag in flags if self._layout.is_mixed else ():
            self._warn_if_in_use(block, flag, "sync_all", with_group_flags=True)
        barrier = self._arrive(block, "sync_all", members, Pipe.PIPE_ALL.value)
        self._wait(block, barrier, "sync_all", "make every block call sync_all")

    def notify(self, block: Block, channel: Hashable, members: range, member: int) -> None:
        """Signal as one of `members` once the block's work so far is done. The block does not wait for the others."""
        self._signal(block, channel, members, member, Pipe.PIPE_ALL.value)

    def wait_notify(self, block: Block, channel: Hashable, members: range, call: str, duty: str) -> None:
        if self._layout.block_dim > self._layout.max_groups:
            raise block.misuse(
                f"{call} needs all blocks to run at once; launch at most {self._layout.max_groups}", "deadlock"
            )
        barrier = self._barriers.next_for(("waits", block.index), channel, members)
        self._wait(block, barrier, call, f"make every block {duty}")

    def set_flag(self, block: Block, flag: int, members: Sequence[int], pipe: int) -> None:
        """Set a flag in mode 0 or 1, where the blocks that set it are those that wait."""
        unawaited = self._unawaited[block.index, flag]
        if len(unawaited) == MAX_UNAWAITED:
            raise block.misuse(
                f"cross-core flag {flag} counts only {MAX_UNAWAITED} sets; wait for one first", "flag-set-twice"
            )
        unawaited.append(_Set(self._arrive(block, flag, members, pipe), current_site()))

    def wait_flag(self, block: Block, flag: int, pipe: int) -> None:
        """Modes 0 to 2 share their counters. A block that has made no set of its own waits for the other kind."""
        if unawaited := self._unawaited[block.index, flag]:
            call, duty = f"cross_core_wait_flag({flag})", f"make every block set flag {flag}, in one mode,"
            self._wait(block, unawaited.pop(0).barrier, call, duty, pipe)
        elif self._layout.is_mixed:
            self.wait_in_group(block, 2, flag, pipe)
        else:
            raise block.misuse(
                f"cross-core flag {flag} needs a set from every block that waits, but this one has made none. "
                "Call cross_core_set_flag first. To wait for the other kind of core, declare the kernel as mix(1, 2).",
                "deadlock",
            )

    def set_in_group(self, block: Block, mode: int, flag: int, pipe: int) -> None:
        """Signal the other kind of core.

        A cube core then lets its vector cores run, as they would on a chip. So a kernel that relies on their speed, and
        whose race is allowed, gets the values that it is meant to.
        """
        channel = group_flags.channel(self._layout, block.index, mode, flag, sends=True)
        if mode == 2:
            self._warn_if_in_use(block, flag, "this set in mode 2", with_group_flags=False)
        if not (room := group_flags.Room(self._counters, channel, block.index)).is_complete:
            overflow = block.misuse(
                f"cross-core flag {flag} counts only {MAX_UNAWAITED} sets, and "
                f"{self._layout.name(room.first_absent)} waits for none of them before this one",
                "flag-set-twice",
            )
            self._scheduler_from(block).wait(block.index, room, lambda has_ended: overflow)
        self._signal(block, channel, channel.senders, block.index, pipe)
        self._counters.sets[channel, block.index] += 1
        self._counters.last_sites[channel, block.index] = current_site()
        if block.place.is_cube:
            self._scheduler_from(block).step_aside(block.index)

    def wait_in_group(self, block: Block, mode: int, flag: int, pipe: int) -> None:
        channel = group_flags.channel(self._layout, block.index, mode, flag, sends=False)
        barrier = self._barriers.next_for(("waits", block.index), channel, channel.senders)
        who = "both vector cores" if len(channel.senders) > 1 else self._layout.name(channel.senders[0])
        their_id = channel.flag + group_flags.IDS * block.place.sub_block * (mode == 4)
        duty = f"make {who} set flag {their_id} in mode {mode}"
        self._wait(block, barrier, f"cross_core_wait_flag({flag})", duty, pipe, is_in_group=True)
        self._counters.waits[channel, block.index] += 1

    def warn_of_flags_left(self) -> None:
        """After the last block of a kernel that uses the cube: a counter that is not 0 outlives the launch."""
        if not (self._check and self._layout.cubes):
            return
        own = self._unawaited.items()
        left = [(sets[-1].site, index, flag, index, len(sets)) for (index, flag), sets in own if sets]
        for (channel, index), site in self._counters.last_sites.items():
            if count := self._counters.unawaited(channel, index):
                left.append((site, index, channel.flag, self._counters.slowest(channel), count))
        for site, index, flag, waiter, count in {each[0]: each for each in reversed(left)}.values():
            text = (
                f"flag-left-set in {self._layout.name(index)}: {self._layout.name(waiter)} never waits for {count} of "
                f"the sets of cross-core flag {flag}, which can release a wait in the next kernel\n"
                f"{diagnostics.quote(site)}\nFix: wait for each set before the kernel ends."
            )
            line, block_idx = call_sites.line_of(site), self._layout.place(index).block_idx
            warnings.warn_explicit(KernelWarning(text, "flag-left-set", block_idx, (line,)), None, *line)

    def _warn_if_in_use(self, block: Block, flag: int, user: str, *, with_group_flags: bool) -> None:
        """An id may change its mode only when it is idle."""
        if not (self._check and self._layout.is_mixed):
            return
        sites = [each.site for each in self._unawaited[block.index, flag]]
        if with_group_flags:
            incoming = group_flags.channel(self._layout, block.index, 2, flag, sends=False)
            waits = self._counters.waits[incoming, block.index]
            ahead = (sender for sender in incoming.senders if self._counters.sets[incoming, sender] > waits)
            sites += [self._counters.last_sites[incoming, sender] for sender in ahead]
        if sites:
            block.warn(
                "flag-shared",
                f"{user} uses cross-core flag {flag} before the wait for its set in line "
                f"{call_sites.line_of(sites[0]).line}, so either can release the other's wait; use another id",
            )

    def yield_turn(self, block: Block) -> None:
        """Let the others run while a block polls. The lowest poller's turns use up `_MAX_STALL`; the rest get half."""
        progress, calls, events, rereads = block.core.begin_yield()
        pollers = list(self._scheduler_from(block).pollers) if self._layout.runs > 1 else []
        is_lowest = all(block.index < other for other in pollers)
        per_call, per_reread = _COMPILED_WEIGHTS if call_sites.is_cpp(block.core.fault()["site"]) else _PYTHON_WEIGHTS
        if is_lowest and max(per_call * calls + events, per_reread * rereads) >= _MAX_STALL:
            block.fail()
        last_progress, reads = self._turns.get(block.index, (-1, 0))
        reads = min(2 * reads, _MAX_TURN_CALLS) if progress == last_progress else _MIN_TURN_READS
        self._turns[block.index] = progress, reads
        if self.scheduler is not None:
            self.scheduler.yield_turn(block.index)
        block.core.end_yield(reads, _MAX_TURN_CALLS if is_lowest else _MAX_TURN_CALLS // (2 * len(pollers)))

    def _scheduler_from(self, block: Block) -> BlockScheduler:
        if self.scheduler is None:
            self.scheduler = BlockScheduler(block.index, self._layout, self._run_block)
        return self.scheduler

    def _arrive(self, block: Block, channel: int | str, members: Sequence[int], pipe: int) -> BarrierRound:
        def signal(barrier: BarrierRound) -> int:
            return block.command("arrive", args=(pipe, barrier.number, len(members)), reads=True)

        return self._barriers.arrive(channel, members, block.index, signal)

    def _signal(self, block: Block, channel: Hashable, members: Sequence[int], member: int, pipe: int) -> None:
        barrier = self._barriers.next_for(("signals", member), channel, members)
        barrier.join(member, block.command("arrive", args=(pipe, barrier.number, len(members)), reads=True))

    def _stuck_in_group(self, block: Block) -> Iterator[str]:
        """The other waits of a mixed kernel's block, and its sets that nobody took. Any may be the mistake."""
        layout = self._layout
        first = block.place.group * layout.group_size
        for index in range(first, first + layout.group_size) if layout.is_mixed else ():
            if index != block.index and index in self._waiting:
                call, site = self._waiting[index]
                yield f"\n{layout.name(index)} is in {call}:\n{diagnostics.quote(site)}"
            for (setter, flag), sets in self._unawaited.items():
                if setter == index and sets:
                    what = f"flag {flag} in mode 0 or 1, which only its own kind of core sees"
                    yield f"\n{layout.name(index)} has set {what}:\n{diagnostics.quote(sets[0].site)}"
            for (channel, sender), site in self._counters.last_sites.items():
                if sender == index and self._counters.unawaited(channel, sender):
                    waiter = layout.name(self._counters.slowest(channel))
                    what = f"flag {channel.flag} in mode {channel.mode}, and {waiter} has not taken it"
                    yield f"\n{layout.name(index)} has set {what}:\n{diagnostics.quote(site)}"

    def _wait(
        self, block: Block, barrier: BarrierRound, call: str, duty: str, pipe: int = Pipe.PIPE_ALL.value, *,
        is_in_group: bool = False,
    ) -> None:  # fmt: skip
        if not (is_in_group and barrier.is_complete):
            self._park(block, barrier, call, duty, is_in_group=is_in_group)
        args = pipe, barrier.number, len(barrier.members)
        block.command("depart", count=barrier.cycle, args=args, part=is_in_group)

    def _park(self, block: Block, barrier: BarrierRound, call: str, duty: str, *, is_in_group: bool) -> None:
        layout, members = self._layout, barrier.members
        blocks = members[-1] // layout.group_size - members[0] // layout.group_size + 1 if members else 0
        if blocks > layout.max_groups:
            raise block.misuse(
                f"{call} waits for all {blocks} blocks, but {layout.chip.name} runs only "
                f"{layout.max_groups} at a time, and the rest start only when these end. "
                f"Launch at most {layout.max_groups} blocks.",
                "deadlock",
            )
        site = current_site()

        def deadlock(has_ended: bool) -> KernelError:
            absent = barrier.first_absent
            ended = "ends without setting it" if is_in_group else "ends without reaching it"
            why = ended if has_ended else "is waiting for something else"
            fix = f"{duty} the same number of times, and wait in the same order"
            if is_in_group:
                matched = "give each wait above a set with its id and mode, made before the setter itself waits"
                fix = f"{duty} once for each wait" if has_ended else matched
            if absent >= layout.runs:
                why, fix = "is not in the launch", f"launch {'an even number of' if 'flag' in call else 'more'} blocks"
            text = f"deadlock in {block.name}: {call} waits for {layout.name(absent)}, which {why}"
            lines, others = (call_sites.line_of(site),), "".join(self._stuck_in_group(block))
            return KernelError(
                f"{text}\n{diagnostics.quote(site)}{others}\nFix: {fix}.", "deadlock", block.place.block_idx, lines
            )

        self._waiting[block.index] = call, site
        self._scheduler_from(block).wait(block.index, barrier, deadlock)
        del self._waiting[block.index]
