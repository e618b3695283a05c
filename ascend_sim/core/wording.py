"""The words for each code that the engine reports. `values` mean what the `fail` call for that code passes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from ascend_sim import dtypes
from ascend_sim.chips import Chip, all_chips
from ascend_sim.core import catalogue, isa, sites, target
from ascend_sim.core.modes import ACCESS_NAMES, PIPE_NAMES, RegLayout, RoundMode


@dataclass
class Finding:
    """`Finding` of `_state.pxd`, with what is needed to name things."""

    code: str
    subject: str
    block: int
    site: int
    caller: int
    other_site: int
    other_caller: int
    buffer_site: int
    argument: int
    pipe: int
    other_pipe: int
    buffer_size: int
    values: list[int]
    chip: Chip
    argument_names: Sequence[str]
    buffers: list[tuple[int, int]]

    def name(self, site: int, argument: int) -> str:
        if argument >= 0:
            return f"global tensor `{self.argument_names[argument]}`"
        name = sites.buffer_name(site)
        return f"buffer `{name}`" if name else f"the buffer from line {sites.line_of(site).line}"

    @property
    def buffer(self) -> str:
        return self.name(self.buffer_site, self.argument)

    @property
    def event(self) -> str:
        return f"{PIPE_NAMES[self.other_pipe]}_{PIPE_NAMES[self.pipe]}"

    def dtype(self, index: int) -> dtypes.DType:
        return dtypes.ALL[self.values[index]]


@dataclass
class Words:
    cause: str
    fix: str = ""
    kind: str = ""
    """The class of mistake, if it is broader than the code."""
    earlier: str = ""
    here: str = ""
    details: list[str] = field(default_factory=list)


def _listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items)) or "none"


def _race(f: Finding) -> Words:
    later, _, earlier = f.code.split("-")
    first, second = PIPE_NAMES[f.other_pipe], PIPE_NAMES[f.pipe]
    count = "" if f.subject == "global" else f" (instruction {f.values[1]} on that pipe)"
    doing = {"read": "reading", "write": "writing"}[earlier]
    words = Words(f"{second} {later}s {f.buffer} at byte {f.values[0]}{count} while {first} may still be {doing} it")
    words.earlier, words.here = f"{earlier:5} {first}", f"{later:5} {second}"
    if f.subject != "global" and f.values[2] >= 0:
        words.cause = f"a vector function {later}s {f.buffer} at byte {f.values[0]} while it may still be {doing} it"
        words.details = [
            "Inside a vector function, the hardware tracks dependences through registers but not through UB."
        ]
        words.fix = (
            f'add micro.local_mem_bar("{ACCESS_NAMES[f.values[2]]}", "{ACCESS_NAMES[f.values[3]]}") between them.'
        )
        return words
    after, before = (sites.line_of(caller if caller > 0 else site).line
                     for site, caller in ((f.other_site, f.other_caller), (f.site, f.caller)))  # fmt: skip
    if first == second:
        words.details = [f"{first} starts its instructions in order, but one may start before the last has finished."]
        words.fix = f'add pipe_barrier("{first}") between line {after} and line {before}.'
    else:
        words.details = [f"{first} and {second} run independently, and no flag orders these two accesses."]
        words.fix = f'add set_flag("{f.event}") after line {after} and wait_flag("{f.event}") before line {before}.'
    return words


def _cross_block(f: Finding) -> Words:
    first, second = ("write" if writes else "read" for writes in f.values[2:])
    return Words(
        f"block {f.block} {second}s {f.buffer} at byte {f.values[0]}, which block {f.values[1]} {first}s, in no fixed order",
        "give each block its own bytes, " + ("add atomically with set_atomic_add, " if first == second else "")
        + "or put sync_all() between the two.",
        earlier=f"block {f.values[1]} {first}", here=f"block {f.block} {second}",
    )  # fmt: skip


def _with_mask(f: Finding, words: Words) -> Words:
    if f.subject in ("counter", "normal"):
        words.earlier, words.here = "mask set", "used"
    if f.subject == "counter":
        words.details = [
            f"The mask is still in counter mode, so this call covers {f.values[3]} elements, whatever its repeat."
        ]
        words.fix = "call set_mask_norm() and reset_mask() after the calls that count, or give this call a count."
    return words


def _out_of_bounds(f: Finding) -> Words:
    start, size, writes, _ = f.values
    over = f"{start + size - f.buffer_size} bytes past its end" if start >= 0 else "before its start"
    cause = f"{'writes' if writes else 'reads'} bytes {start} to {start + size} of {f.buffer}, {over}"
    return _with_mask(f, Words(
        f"this call {cause} (it has {f.buffer_size} bytes)",
        "shorten the access, or make the buffer larger." if f.argument < 0
        else "limit the count to what is left of the tensor; data_copy_pad moves any number of elements.",
    ))  # fmt: skip


def _misaligned(f: Finding) -> Words:
    offset, alignment = f.values[:2]
    return _with_mask(f, Words(
        f"the access to {f.buffer} starts at byte offset {offset}, but must start on a {alignment}-byte boundary",
        f"start at a multiple of {alignment} bytes, such as byte {offset - offset % alignment}.",
    ))  # fmt: skip


def _invalid(what: str) -> Callable[[Finding], Words]:
    def words(f: Finding) -> Words:
        source = f.name(f.values[1], f.values[2])
        why, label, fix = {
            "buffer": (f"bytes of {source} that were never written", "allocated", "write them first, or use fewer."),
            "register": ("a register that was never written", "declared", "write the register first, or mask those lanes off."),
            "overread": (f"bytes beyond the end of {source}", "read", "mask those lanes off, or make the buffer larger."),
            "padding": ("padding that was given no value", "padded", "set is_pad and a padding_value."),
            "global": (f"bytes of {source} that were never written", "read", "fill that tensor before the launch."),
        }.get(f.subject, ("bytes that were never written", "", "write them first."))  # fmt: skip
        return Words(f"{what.format(f=f, at=f.values[0])} comes from {why}", fix, "uninitialised", label, "used")

    return words


def _instruction(f: Finding) -> tuple[bool, str, str]:
    level, opcode = divmod(f.values[0], 1 << 16)
    name = isa.NAMES[opcode]
    shown = f"a Cast from {f.dtype(1)} to {f.dtype(2)}" if name == "cast" else f"{name} of {f.dtype(1)}"
    return level == isa.TENSOR, name, shown


def _casts(f: Finding) -> dict[tuple[dtypes.DType, dtypes.DType], catalogue.CastModes]:
    return catalogue.tensor_casts(f.chip.family) if _instruction(f)[0] else catalogue.register_casts()


def _unsupported(f: Finding) -> Words:
    on_tensors, name, shown = _instruction(f)
    words = Words(
        f"{f.chip.name} has no instruction for {shown}", "cast to a type that it has, compute, and cast back."
    )
    if name == "cast":
        src, dst, pairs = f.dtype(1), f.dtype(2), _casts(f)
        words.details = [f"From {src} it casts to: {_listed(d for s, d in pairs if s is src)}.",
                         f"To {dst} it casts from: {_listed(s for s, d in pairs if d is dst)}."]  # fmt: skip
        middle = [d for s, d in pairs if s is src and d is not src and (d, dst) in pairs]
        words.fix = f"cast twice, through {' or '.join(map(str, middle))}." if middle else "choose one of those pairs."
        if src is dst:
            words.fix = "copy the data instead, as there is nothing to convert."
    else:
        table = (
            catalogue.tensor_instructions(f.chip.family.instruction_set)
            if on_tensors
            else catalogue.register_instructions()
        )
        words.details = [f"On this chip, {name} takes: {_listed(table.get(name, ()))}."]
        words.fix = (
            words.fix if table.get(name) else "build it from other instructions; docs/instructions.md lists them."
        )
    return words


def _round_mode(f: Finding) -> Words:
    _, name, shown = _instruction(f)
    legal = (
        _casts(f)[f.dtype(1), f.dtype(2)].rounds if name == "cast" else catalogue.round_modes(isa.MEANINGS[name].rounds)
    )
    return Words(f"on {f.chip.name}, {shown} cannot round with {RoundMode(f.values[3]).name}",
                 f"use one of {_listed(mode.name for mode in legal)}.", "unsupported")  # fmt: skip


def _layout(f: Finding) -> Words:
    _, name, shown = _instruction(f)
    if name == "mask_gen_with_reg_tensor":
        return Words(f"{shown} has no part {f.values[3]}", f"use 0 to {f.dtype(1).bits - 1}.", "unsupported")
    count = catalogue.layouts(f.dtype(1), f.dtype(2)) if name == "cast" else 2
    return Words(f"{shown} cannot have the layout {RegLayout(f.values[3]).name}",
                 f"use one of {_listed(RegLayout(part).name for part in range(count))}.", "unsupported")  # fmt: skip


def _no_copy_pad(f: Finding) -> Words:
    most = f.chip.family.copy_pad_bits
    if f.values[1]:
        return Words("data_copy_pad only moves data between global memory and UB", "use data_copy.", "unsupported")
    if f.values[2] and most:
        return Words(f"{f.chip.name} has no compact mode for data_copy_pad", "use the normal mode.", "unsupported")
    return Words(
        f"{f.chip.name} has no DataCopyPad" + (f" for {f.dtype(0)}, only for elements of up to {most} bits" if most else ""),
        "view the tensors as a narrower type." if most
        else "use data_copy, which moves whole 32-byte blocks, and finish a ragged tail by overlapping the last block.",
        "unsupported",
    )  # fmt: skip


def _no_micro_api(f: Finding) -> Words:
    return Words(
        f"{f.chip.name} has no micro API; it has the tensor-level calls, such as kernel.add and kernel.cast",
        f"use those, or a chip with vector registers: {_listed(c.name for c in all_chips() if c.family.has_micro_api)}.",
        "unsupported",
    )


def _no_atomic(f: Finding) -> Words:
    name, allowed = list(target.atomics(f.chip.family).items())[f.values[0] - 1]
    return Words(
        f"{f.chip.name} has no atomic {name} of {f.dtype(1)}; it has it for: {_listed(allowed)}", kind="unsupported"
    )


def _ub_overflow(f: Finding) -> Words:
    wanted, available = f.values[:2]
    return Words(
        f"the buffers want {wanted:,} bytes of UB, but {f.chip.name} has {available:,} available",
        f"free {wanted - available:,} bytes, with smaller tiles or fewer buffers.",
        details=[f"  {size:>9,}  {f.name(site, -1)}, line {sites.line_of(site).line}" for site, size in f.buffers],
    )


def _use_after_free(f: Finding) -> Words:
    if f.subject == "free":
        return Words(f"{f.buffer} is freed twice", "free each tensor once.", "double-free", "freed", "freed")
    return Words(f"{f.buffer} is used after it was freed", "free it after its last use.", earlier="freed", here="used")


def _left_set(f: Finding) -> Words:
    state, fix = {"mask": ("the mask in counter mode", "set_mask_norm() and reset_mask()"),
                  "atomic": ("atomics switched on", "set_atomic_none()")}[f.subject]  # fmt: skip
    return Words(
        f"the kernel ends with {state}, which the next kernel on this core inherits", f"call {fix} before the end."
    )


_WORDINGS: dict[str, Callable[[Finding], Words]] = {
    # Memory
    "out-of-bounds": _out_of_bounds,
    "misaligned": _misaligned,
    "ub-overflow": _ub_overflow,
    "use-after-free": _use_after_free,
    "index-out-of-bounds": lambda f: Words(
        f"index {f.values[0] % 2**64} leads to byte {f.values[1]} of {f.buffer}, which has {f.buffer_size} bytes",
        "keep the indices inside the buffer, or mask those lanes off.", "out-of-bounds"),
    "wrong-memory": lambda f: Words(f"{f.buffer} is in the wrong memory for this call"),
    "unknown-buffer": lambda f: Words("this tensor was never allocated", kind="invalid-call"),
    "global-to-global": lambda f: Words(
        "a core cannot copy from global memory to global memory", "copy into a buffer, and then out.", "wrong-memory"),
    "library-scratch": lambda f: Words(
        f"the buffers reach byte {f.values[1]:,} of UB, and some library calls use everything from {f.values[0]:,} on",
        "keep below that if the real kernel makes such calls."),
    # Values
    "uninitialised": _invalid("byte {at} stored to {f.buffer}"),
    "uninitialised-scalar": _invalid("the value read at byte {at} of {f.buffer}"),
    "invalid-index": _invalid("the index or mask of lane {at}"),
    "atomic-on-uninitialised": lambda f: Words(
        f"an atomic combines with byte {f.values[0]} of {f.buffer}, which was never written",
        "clear the tensor before the launch; atomics do not.", "uninitialised"),
    "overwritten-unread": lambda f: Words(
        f"a whole result in {f.buffer} is overwritten, and nothing read it",
        "check which tensor is the destination, or drop the first write.", earlier="written", here="overwritten"),
    "scatter-collision": lambda f: Words(
        f"several lanes scatter to element {f.values[1]} of {f.buffer}; the chip does not say which wins",
        "make the indices distinct, or mask all but one off."),
    # Order
    "read-after-write": _race,
    "write-after-read": _race,
    "write-after-write": _race,
    "cross-block": _cross_block,
    "overlap": lambda f: _with_mask(f, Words(
        f"this call's source and destination overlap in {f.buffer}, at byte {f.values[0]}",
        "make them the same or keep them apart; no repeat may read what an earlier one wrote.")),
    "shared-cache-line": lambda f: Words(
        f"blocks {f.values[1]} and {f.block} write the same 64-byte line of {f.buffer}, near byte {f.values[0]}; "
        "a set_value writes its whole line back, so one of them is lost",
        "give each block its own lines, or store through UB with data_copy_pad.", "cross-block",
        f"block {f.values[1]}", f"block {f.block}"),
    "stale-cache": lambda f: Words(
        f"byte {f.values[0]} of {f.buffer} is accessed while a set_value to it may still be in a core's data cache",
        "call data_cache_clean_and_invalid after the set_value.", earlier="cached", here="accessed"),
    "wait-without-set": lambda f: Words(
        f"{PIPE_NAMES[f.pipe]} waits for flag {f.event} (id {f.values[0]}), but no set_flag comes before it",
        f'add set_flag("{f.event}", {f.values[0]}) first. In a loop, set it once before the first trip.', "deadlock"),
    "flag-set-twice": lambda f: Words(
        f"flag {f.event} (id {f.values[0]}) is set again before any wait; it is one bit, so a later wait can hang",
        "wait for it first, or use another id.", earlier="set", here="set"),
    "flag-left-set": lambda f: Words(
        f"flag {f.event} (id {f.values[0]}) is still set when the kernel ends, and would release a wait in the next kernel",
        f'add wait_flag("{f.event}", {f.values[0]}) before the end.'),
    "register-left-set": _left_set,
    # Queues
    "no-free-buffer": lambda f: Words(
        f"alloc_tensor spins for ever, as all {f.values[0]} of the queue's buffers ({f.buffer}) are in use",
        "call free_tensor first, or give the queue more buffers.", "deadlock", "held since", "waits"),
    "no-event-id": lambda f: Words(
        f"all {f.values[0]} ids of event {f.event} are taken",
        "use fewer buffers at this position, or call free_all_event on a queue that is finished.", "queue-misuse"),
    "queue-not-initialised": lambda f: Words("this queue has no buffers", "call pipe.init_buffer first.", "queue-misuse"),
    "queue-initialised-twice": lambda f: Words(
        "this queue already has its buffers", "call pipe.reset() first, or use a new queue.", "queue-misuse"),
    "queue-full": lambda f: Words(
        f"en_que finds the queue full, at its depth of {f.values[0]}", "call de_que first, or raise the depth.", "queue-misuse"),
    "queue-empty": lambda f: Words("de_que finds the queue empty", "call en_que first.", "queue-misuse"),
    "wrong-queue": lambda f: Words(
        f"{f.buffer} does not belong to this queue", "use the queue that it came from.", "queue-misuse"),
    "still-queued": lambda f: Words(
        f"{f.buffer} is still waiting in its queue", "call de_que first.", "queue-misuse", "enqueued", "used"),
    "leak": lambda f: Words(f"a tensor of {f.buffer} is never freed", "pass it to free_tensor after its last use."),
    # What the chip lacks
    "unsupported": _unsupported,
    "round-mode": _round_mode,
    "layout": _layout,
    "no-copy-pad": _no_copy_pad,
    "no-micro-api": _no_micro_api,
    "no-atomic": _no_atomic,
    "merge-mode": lambda f: Words(
        f"{_instruction(f)[2]} cannot use MERGING here; Duplicate, Add, Max and Min can, and so can a Cast with "
        "layout ZERO and no 4-bit type", "use ZEROING, and then a masked move.", "unsupported"),
    "two-registers": lambda f: Words(f"{_instruction(f)[2]} has no two-register form", kind="unsupported"),
    "saturation-unset": lambda f: Words(
        "CTRL bit 60 is 0, so this Cast follows its trait's sat_mode, but that is UNKNOWN", "use SAT or NO_SAT.", "unsupported"),
    "partial-compare": lambda f: Words(
        f"on {f.chip.name}, compare takes only whole repeats of {f.values[1]} elements, not a count of {f.values[0]}",
        "round the count up; the extra bits do no harm.", "unsupported"),
    "count-form-only": lambda f: Words(
        "8-bit types have more lanes than the mask has bits", "give this call a count.", "unsupported"),
    # Arguments
    "out-of-range": lambda f: Words(f"{f.subject} is {f.values[0]}, but must be from {f.values[1]} to {f.values[2]}"),
    "odd-count": lambda f: Words(
        f"4-bit elements come two to a byte, so the count {f.values[0]} must be even", kind="out-of-range"),
    "partial-element": lambda f: Words(
        f"{f.values[0]} bytes is not a whole number of {f.dtype(1)} elements", "block_len counts bytes here.", "out-of-range"),
    "copy-rounded-down": lambda f: Words(
        f"data_copy moves whole 32-byte blocks, so it moves {f.values[1]} of these {f.values[0]} {f.dtype(2)} elements",
        "use data_copy_pad, or round the count up." if f.chip.family.copy_pad_bits else "round the count up."),
    "empty-copy": lambda f: Words(f"what an empty copy does on {f.chip.name} is not published; here it does nothing"),
    "outside-function": lambda f: Words("micro calls belong inside a @micro.vector_function", kind="invalid-call"),
    "inside-function": lambda f: Words(
        "a vector function can make only micro calls", "move this call into the kernel that calls it.", "invalid-call"),
    "unknown-instruction": lambda f: Words("the engine has no such instruction", kind="invalid-call"),
    "host-memory": lambda f: Words("the host ran out of memory"),
}  # fmt: skip

CODES = frozenset(_WORDINGS)


def word(finding: Finding) -> Words:
    return _WORDINGS[finding.code](finding)
