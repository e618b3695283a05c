"""The message for each code that the engine reports. A finding's `values` are the arguments of its `fail` call."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from ascend_sim.isa.enums import MEMORY_NAMES, PIPE_NAMES
from ascend_sim.launch import call_sites
from ascend_sim.launch.findings import cache_messages, core_messages, cube_messages, race_messages, unsupported_messages
from ascend_sim.launch.findings.finding import Finding, Message


def _with_mask(f: Finding, message: Message) -> Message:
    if f.subject in ("counter", "normal"):
        message.earlier, message.here = "mask set", "used"
    if f.subject == "counter":
        message.details = [
            f"The mask is still in counter mode, so this call covers {f.values[3]} elements, whatever its repeat."
        ]
        message.fix = "call set_mask_norm() and reset_mask() before this call, or give it a count."
    return message


def _out_of_bounds(f: Finding) -> Message:
    start, size, writes, is_packed = f.values
    access = f"this call {'writes' if writes else 'reads'} bytes {start} to {start + size} of {f.buffer}"
    if is_packed and not f.subject:
        return Message(
            f"{access}, which ends at byte {f.view_end}", "halve the count.",
            details=["The count of a data_copy of 4-bit elements is in bytes."],
        )  # fmt: skip
    if f.is_in_view and start >= 0:
        return _with_mask(f, Message(
            f"{access}, {start + size - f.view_end} bytes past the end of its view (at byte {f.view_end})",
            "shorten the access, or take a longer view.",
        ))  # fmt: skip
    over = f"{start + size - f.buffer_size} bytes past its end" if start >= 0 else "before its start"
    return _with_mask(f, Message(
        f"{access}, {over} (it has {f.buffer_size} bytes)",
        "shorten the access, or make the buffer larger." if f.argument < 0
        else "limit the count to what is left of the tensor; " + (
            "data_copy_pad moves any number of elements." if f.chip.family.copy_pad_bits
            else "for a ragged tail, copy the 32 bytes that end where the tensor does."),
    ))  # fmt: skip


def _index_out_of_bounds(f: Finding) -> Message:
    limit = f"whose view ends at byte {f.view_end}" if f.is_in_view else f"which has {f.buffer_size} bytes"
    return Message(
        f"index {f.values[0] % 2**64} leads to byte {f.values[1]} of {f.buffer}, {limit}",
        f"keep the indices inside the {'view' if f.is_in_view else 'buffer'}, or mask those lanes off.",
        "out-of-bounds",
    )


def _misaligned(f: Finding) -> Message:
    offset, alignment = f.values[:2]
    return _with_mask(f, Message(
        f"the access to {f.buffer} starts at byte offset {offset}, but must start on a {alignment}-byte boundary",
        f"start at a multiple of {alignment} bytes, such as byte {offset - offset % alignment}.",
    ))  # fmt: skip


def _barrier(f: Finding) -> str:
    """Name what orders one block's write before another's read on this chip."""
    if f.layout.is_mixed:
        return "a cross-core flag"
    return "sync_all()" if f.chip.family.has_sync_all else "the end of the launch"


def _or_another_block(f: Finding, fix: str) -> str:
    """Extend a fix: blocks run in turn, so a read that races with a later block's write looks uninitialised."""
    if f.layout.runs == 1:
        return fix
    return f"if another block writes those bytes, put {_barrier(f)} between its write and this read. Otherwise, {fix}"


def _invalid(what: str) -> Callable[[Finding], Message]:
    def explain(f: Finding) -> Message:
        source = f.name(*f.values[1:])
        why, label, fix = {
            "buffer": (f"bytes of {source} that were never written", "allocated",
                       "write them first, or lower the count or the mask so that they are not used."),
            "stale": (f"bytes of {source} that are left over from before its alloc_tensor", "allocated",
                      "lower the count or the mask to what this tile holds, or write them first. "
                      "Keep what must outlive a tile in a TBuf."),
            "work": (f"bytes of {source} that a reduction used as its work space", "reduced",
                     "give the reduction a work tensor of its own."),
            "scratch": (f"bytes of {source} that a library call used as its work space", "called",
                        "keep the call's scratch space, its destination and its sources apart, and expect no values "
                        "in the scratch space or in a source that the call may reuse."),
            "register": ("a register that was never written", "declared",
                         "write the register first, or mask those lanes off."),
            "overread": (f"bytes beyond the end of {source}", "read",
                         "mask those lanes off, or make the buffer larger." if f.values[2] < 0
                         else "use only the elements that the tensor has: lower the count, or mask the rest off."),
            "beyond-view": (f"bytes beyond the end of a view of {source}", "read",
                            "mask those lanes off, or take a longer view."),
            "filler": (f"a sum over the filler that a copy added to fill a 32-byte block of {source}", "padded",
                       "reduce only the elements that were copied, or set right_padding and a padding_value."),
            "padding": ("padding that was given no value", "padded", "set is_pad and a padding_value."),
            "pad-register": ("the padding of a 3D load, whose value the kernel has not set", "loaded",
                             "call set_load_data_padding_value first."),
            "result-padding": (f"the part of {source} beyond an Mmad's m and n", "computed",
                               "move only m rows and n columns out of L0C, with a src_stride of m rounded up to 16. "
                               "Or give Mmad the padded sizes."),
            "unstarted-sum": (f"a sum that adds to {source}, which was never written for it", "added to",
                              "set cmatrix_init_val on the first product of the sum."),
            "operand": (f"elements of {source}, or scales, that were never written for this product", "multiplied",
                        "Mmad's m, n and k fix where it reads. Make them match the copies and the loads, and "
                        "make each pitch in L1 a multiple of 16 rows."),
            "vector-operand": (f"elements of {source} that were never written; with m = 1, Mmad reads A as a plain "
                               "vector and not as fractals", "multiplied",
                               "load A as one row, or use m = 2 and store one row. A 950 also has disable_gemv."),
            "bias": ("a bias that was never written", "added", "copy n values to position C2 first."),
            "global": (f"bytes of {source} that were never written", "read",
                       _or_another_block(f, "fill that tensor before the launch.")),
        }.get(f.subject, ("bytes that were never written", "", "write them first."))  # fmt: skip
        message = Message(f"{what.format(f=f, at=f.values[0])} comes from {why}", fix, "uninitialised", label, "used")
        if f.subject == "buffer" and f.layout.is_mixed:
            message.fix = _or_another_block(f, fix)
        if f.subject == "filler":
            message.kind = "filler-reduced"
            message.details = ["With no left or right padding, the chip repeats the first element up to the boundary."]
        return message

    return explain


def _ub_overflow(f: Finding) -> Message:
    wanted, available = f.values[:2]
    buffers = Counter((f.name(site, -1, ordinal), site, size) for site, ordinal, size in f.buffers)
    return Message(
        f"the buffers want {wanted:,} bytes of {MEMORY_NAMES[f.memory]}, but {f.chip.name} has {available:,} available",
        f"free {wanted - available:,} bytes, with smaller tiles or fewer buffers.",
        details=[
            f"  {f'{count} x ' * (count > 1) + f'{size:,}':>15}  {name}, line {call_sites.line_of(site).line}"
            for (name, site, size), count in buffers.items()
        ],
    )


def _padding(f: Finding) -> Message:
    start, size = f.values[:2]
    return Message(
        f"this call writes {start + size - f.buffer_size} bytes past the end of {f.buffer} ({f.buffer_size} bytes), "
        "into the padding that its allocator adds",
        "allocate those bytes too, or shorten the store: in a view of a larger tensor, other data lies there.",
    )


def _leak(f: Finding) -> Message:
    if f.values[0]:
        return Message(f"a tensor of {f.buffer} is enqueued and never freed", "call de_que, and then free_tensor.")
    return Message(f"a tensor of {f.buffer} is never freed", "pass it to free_tensor after its last use.")


def _polling(f: Finding) -> Message:
    cause = f"this loop keeps reading the same value at byte {f.values[0]} of {f.buffer}"
    if f.argument < 0:
        return Message(
            f"{cause}, and no other block can reach UB", "to wait for a flag, copy it on every trip.", "deadlock"
        )
    others = "no other block can change it" if f.layout.runs > 1 else "the launch has no other block to change it"
    details = []
    if f.block_dim > f.layout.max_groups:
        details = [f"{f.chip.name} runs {f.layout.max_groups} blocks at a time; the rest start only when these end."]
    return Message(
        f"{cause}, and {others}",
        "have a block store the value that it waits for. If the loop is not waiting, read the value once before it.",
        "deadlock", details=details,
    )  # fmt: skip


def _left_set(f: Finding) -> Message:
    state, fix = {"mask": ("the mask in counter mode", "set_mask_norm() and reset_mask()"),
                  "atomic": ("atomics switched on", "set_atomic_none()"),
                  "hf32": ("HF32 switched on", "set_hf32_mode(False)")}[f.subject]  # fmt: skip
    return Message(
        f"the kernel ends with {state}, which the next kernel on this core inherits", f"call {fix} before the end."
    )


_MESSAGES: dict[str, Callable[[Finding], Message]] = {
    # Memory
    "out-of-bounds": _out_of_bounds,
    "misaligned": _misaligned,
    "ub-overflow": _ub_overflow,
    "padding": _padding,
    "empty-call": lambda f: Message(
        f"this call covers no elements, but its address in {f.buffer} is byte {f.values[0]:,} of a "
        f"{MEMORY_NAMES[f.memory]} of {f.values[1]:,}; a 910B2 is reported to stop at that",
        "skip the call when its count is 0."),
    "use-after-free": lambda f: Message(
        f"{f.buffer} is used after it was freed", "free it after its last use.", earlier="freed", here="used"),
    "double-free": lambda f: Message(
        f"{f.buffer} is freed twice", "free each tensor once.", earlier="freed", here="freed"),
    "use-after-reset": lambda f: Message(
        f"{f.buffer} is used after a TPipe gave its memory back",
        "reset the pipe after the last use, or take a tensor from a new buffer.", "use-after-free", "reset", "used"),
    "index-out-of-bounds": _index_out_of_bounds,
    "wrong-memory": lambda f: Message(f"{f.buffer} is in {MEMORY_NAMES[f.memory]}, the wrong memory for this call"),
    "unknown-buffer": lambda f: Message("this tensor was never allocated", kind="invalid-call"),
    "global-to-global": lambda f: Message(
        "a core cannot copy from global memory to global memory", "copy into a buffer, and then out.", "wrong-memory"),
    "library-scratch": lambda f: Message(
        f"the buffers reach byte {f.values[1]:,} of UB, and from {f.values[0]:,} on it is scratch space for some calls",
        "keep below that. Select's modes 1 and 2 and AddDeqRelu write there, and a 950 spills registers there."),
    # Values
    "uninitialised": _invalid("byte {at} stored to {f.buffer}"),
    "uninitialised-scalar": _invalid("the value read at byte {at} of {f.buffer}"),
    "invalid-index": _invalid("the index or mask of lane {at}"),
    "atomic-on-uninitialised": lambda f: Message(
        f"an atomic combines with byte {f.values[0]} of {f.buffer}, which was never written",
        _or_another_block(f, "clear the tensor before the launch; atomics do not."), "uninitialised"),
    "overwritten-unread": lambda f: Message(
        f"a whole result in {f.buffer} is overwritten, and nothing read it",
        "check which tensor is the destination, or drop the first write.", earlier="written", here="overwritten"),
    "scatter-collision": lambda f: Message(
        f"several lanes scatter to element {f.values[1]} of {f.buffer}; the chip does not say which wins",
        "make the indices distinct, or mask all but one off."),
    # Order
    "read-after-write": race_messages.race,
    "write-after-read": race_messages.race,
    "write-after-write": race_messages.race,
    "cross-block": race_messages.cross_block,
    "overlap": lambda f: _with_mask(f, Message(
        f"this call's source and destination overlap in {f.buffer}, at byte {f.values[0]}",
        "make them the same or keep them apart; no repeat may read what an earlier one wrote.")),
    "source-overwritten": lambda f: Message(
        f"this call writes its destination before it has finished with a source, and they overlap in {f.buffer}, at "
        f"byte {f.values[0]}", "give the destination its own buffer.", "overlap"),
    "library-in-place": lambda f: Message(
        f"this call's destination in {f.buffer} is also a source. The vendor does not support that, so a card's result "
        "may differ", "give the destination its own buffer."),
    "shared-cache-line": cache_messages.shared_line,
    "stale-cache": cache_messages.stale,
    "wait-without-set": lambda f: Message(
        f"{PIPE_NAMES[f.pipe]} waits for flag {f.event} (id {f.values[0]}), but no set_flag comes before it",
        f'add set_flag("{f.event}", {f.values[0]}) first. In a loop, set it once before the first trip.', "deadlock"),
    "polling": _polling,
    "flag-set-twice": lambda f: Message(
        f"flag {f.event} (id {f.values[0]}) is set again before any wait; it is one bit, so a later wait can hang",
        "wait for it first, or use another id.", earlier="set", here="set"),
    "flag-left-set": lambda f: Message(
        f"flag {f.event} (id {f.values[0]}) is still set when the kernel ends, "
        "and would release a wait in the next kernel",
        f'add wait_flag("{f.event}", {f.values[0]}) before the end.'),
    "no-mutex": lambda f: Message(f"{f.chip.name} has no Mutex", "use set_flag and wait_flag.", "unsupported"),
    "mutex-locked-twice": lambda f: Message(
        f"mutex {f.values[0]} is locked again before its unlock", "unlock it first.", "deadlock", "locked", "locked"),
    "mutex-not-held": lambda f: Message(
        f"{PIPE_NAMES[f.values[1]]} unlocks mutex {f.values[0]}, which it does not hold",
        "lock it on the same pipe first.", "mutex-misuse"),
    "mutex-left-locked": lambda f: Message(
        f"mutex {f.values[0]} is still locked when the kernel ends", "unlock it on the same pipe.", "mutex-misuse"),
    "register-left-set": _left_set,
    # Queues
    "no-free-buffer": lambda f: Message(
        f"alloc_tensor spins for ever, as all {f.values[0]} of the queue's buffers ({f.buffer}) are in use",
        "call free_tensor first, or give the queue more buffers.", "deadlock", "held since", "waits"),
    "no-event-id": lambda f: Message(
        f"all {f.values[0]} ids of event {f.event} are taken",
        "use fewer buffers at this position, or call free_all_event on a queue that is finished.", "queue-misuse"),
    "queue-not-initialised": lambda f: Message(
        "this queue has no buffers", "call pipe.init_buffer first.", "queue-misuse"),
    "queue-initialised-twice": lambda f: Message(
        "this queue already has its buffers", "call pipe.reset() first, or use a new queue.", "queue-misuse"),
    "queue-full": lambda f: Message(
        f"en_que finds the queue full, at its depth of {f.values[0]}",
        "call de_que first, or raise the depth.", "queue-misuse"),
    "queue-empty": lambda f: Message("de_que finds the queue empty", "call en_que first.", "queue-misuse"),
    "wrong-queue": lambda f: Message(
        f"{f.buffer} does not belong to this queue", "use the queue that it came from.", "queue-misuse"),
    "still-queued": lambda f: Message(
        f"{f.buffer} is still waiting in its queue", "call de_que first.", "queue-misuse", "enqueued", "used"),
    "leak": _leak,
    # What the chip lacks
    **core_messages.MESSAGES,
    **cube_messages.MESSAGES,
    "unsupported": unsupported_messages.unsupported,
    "round-mode": unsupported_messages.round_mode,
    "layout": unsupported_messages.layout,
    "no-copy-pad": unsupported_messages.no_copy_pad,
    "no-micro-api": unsupported_messages.no_micro_api,
    "no-atomic": unsupported_messages.no_atomic,
    "merge-mode": lambda f: Message(
        f"{unsupported_messages.instruction(f)[2]} cannot use MERGING here; Duplicate, Add, Max and Min can, "
        "and so can a Cast with layout ZERO and no 4-bit type", "use ZEROING, and then a masked move.", "unsupported"),
    "two-registers": lambda f: Message(
        f"{unsupported_messages.instruction(f)[2]} has no two-register form", kind="unsupported"),
    "saturation-unset": lambda f: Message(
        "CTRL bit 60 is 0, so this Cast follows its trait's sat_mode, but that is UNKNOWN",
        "use SAT or NO_SAT.", "unsupported"),
    "partial-compare": lambda f: Message(
        f"on {f.chip.name}, compare takes only whole repeats of {f.values[1]} elements, not a count of {f.values[0]}",
        "round the count up; the extra bits do no harm.", "unsupported"),
    "count-form-only": lambda f: Message(
        "8-bit types have more lanes than the mask has bits", "give this call a count.", "unsupported"),
    # Arguments
    "out-of-range": lambda f: Message(f"{f.subject} is {f.values[0]}, but must be from {f.values[1]} to {f.values[2]}"),
    "odd-count": lambda f: Message(
        f"4-bit elements come two to a byte, so the count {f.values[0]} must be even", kind="out-of-range"),
    "partial-element": lambda f: Message(
        f"{f.values[0]} bytes is not a whole number of {f.dtype(1)} elements",
        "block_len counts bytes here.", "out-of-range"),
    "copy-rounded-down": lambda f: Message(
        f"data_copy moves whole 32-byte blocks, so it moves {f.values[1]} of these {f.values[0]} {f.dtype(2)} elements",
        "use data_copy_pad, or round the count up." if f.chip.family.copy_pad_bits else "round the count up."),
    "empty-copy": lambda f: Message(f"what an empty copy does on {f.chip.name} is not published; here it does nothing"),
    "outside-function": lambda f: Message("micro calls belong inside a @micro.vector_function", kind="invalid-call"),
    "inside-function": lambda f: Message(
        "a vector function can make only micro calls", "move this call into the kernel that calls it.", "invalid-call"),
    "unknown-instruction": lambda f: Message("the engine has no such instruction", kind="invalid-call"),
    "host-memory": lambda f: Message("the host ran out of memory"),
}  # fmt: skip

CODES = frozenset(_MESSAGES)


def explain(finding: Finding) -> Message:
    return _MESSAGES[finding.code](finding)
