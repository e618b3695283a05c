"""The messages for races. Each names the two accesses, says why they are unordered, and suggests a fix."""

from __future__ import annotations

from ascend_sim.isa.enums import ACCESS_NAMES, PIPE_NAMES
from ascend_sim.launch import call_sites
from ascend_sim.launch.findings.finding import Finding, Message

_WORK = {"MTE2": "load", "V": "vector call", "MTE3": "store"}
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth")


def _ordinal(number: int) -> str:
    if number <= len(_ORDINALS):
        return _ORDINALS[number - 1]
    return f"{number}{'th' if number // 10 % 10 == 1 else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"


def race(f: Finding) -> Message:
    later, _, earlier = f.code.split("-")
    first, second = PIPE_NAMES[f.other_pipe], PIPE_NAMES[f.pipe]
    in_ub = f.subject != "global"
    access = f"{later}s {f.buffer} at byte {f.values[0]}"
    doing = {"read": "reading", "write": "writing"}[earlier]
    if in_ub and f.values[2] >= 0:
        kinds = f'"{ACCESS_NAMES[f.values[2]]}", "{ACCESS_NAMES[f.values[3]]}"'
        return Message(
            f"a vector function {access} while an earlier access of its own may still be {doing} it",
            f"add micro.local_mem_bar({kinds}) before line {call_sites.line_of(f.site).line}.",
            earlier=earlier, here=later,
            details=["Inside a vector function, the hardware tracks dependences through registers but not through UB."],
        )  # fmt: skip

    actor = f"the {_ordinal(f.values[1])} {_WORK[second]} ({second})" if in_ub and second in _WORK else second
    message = Message(f"{actor} {access} while {first} may still be {doing} it")
    message.earlier, message.here = f"{earlier:5} {first}", f"{later:5} {second}"
    # Flags and barriers belong in the kernel, so they go around the call of a vector function.
    after, before = f.other_caller if f.other_caller > 0 else f.other_site, f.caller if f.caller > 0 else f.site
    if first == second:
        message.details = [f"{first} starts its instructions in order, but one may start before the last has finished."]
        message.fix = f'add pipe_barrier("{first}") before line {call_sites.line_of(before).line}.'
    else:
        message.details = [f"{first} and {second} run independently, and no flag orders these two accesses."]
        message.fix = _flag_fix(f'"{f.event}"' + (f", {f.values[3]}" if in_ub and f.values[3] else ""), after, before)
        if queue_fix := _queue_fix(f, after, before):
            message.fix = f"{queue_fix}\nTo use flags instead, {message.fix}"
    return message


def _queue_fix(f: Finding, after: int, before: int) -> str:
    """Suggest a fix that uses the buffer's queue or another kind of queue, or return an empty string."""
    if f.producer < 0:
        return ""
    pipes, ends = (f.other_pipe, f.pipe), (f.producer, f.consumer)
    done, resumes = call_sites.line_of(after).line, call_sites.line_of(before).line
    if pipes == ends:
        return f"pass the tensor through its queue: en_que after line {done}, and de_que before line {resumes}."
    if pipes == ends[::-1]:
        return f"give the tensor back with free_tensor after line {done}, and use a new alloc_tensor in line {resumes}."
    outsiders = {PIPE_NAMES[pipe] for pipe in pipes if pipe not in ends}
    bind = 'TQueBind("VECIN", "VECOUT")'
    if outsiders == {"MTE3"}:
        return f"a VECIN queue does not order stores. Store from a VECOUT queue's tensor, or use a {bind} to only copy."
    if outsiders == {"MTE2"}:
        return f"a VECOUT queue does not order loads. Load into a VECIN queue's tensor, or use a {bind} to only copy."
    if outsiders == {"V"}:
        return "a TQueBind does not order vector calls. Compute from a VECIN queue's tensor into a VECOUT queue's."
    return ""


def _flag_fix(flag: str, after: int, before: int) -> str:
    set_line, wait_line = call_sites.line_of(after).line, call_sites.line_of(before).line
    fix = f"add set_flag({flag}) after line {set_line} and wait_flag({flag}) before line {wait_line}."
    prime = "also set the flag once before the loop, and wait for it once after."
    if not call_sites.in_one_function(after, before):
        return f"{fix}\nIf a loop reaches line {wait_line} before line {set_line}, {prime}"
    both = f"add set_flag({flag}) and wait_flag({flag}) between the two calls"
    if call_sites.precedes(after, before):
        return fix if set_line < wait_line else f"{both} in line {set_line}."
    if call_sites.in_one_loop(after, before):
        return (
            f"{fix}\nLine {set_line} ran in an earlier trip of the loop, so {prime}\n"
            "With several buffers, an id for each keeps the pipes overlapped."
        )
    return f"{both} of the function that holds line {set_line}."


def cross_block(f: Finding) -> Message:
    first, second = ("write" if writes else "read" for writes in f.values[2:])
    other, pipes = f"block {f.values[1]}", (PIPE_NAMES[f.other_pipe], PIPE_NAMES[f.pipe])
    message = Message(
        f"block {f.block} {second}s {f.buffer} at byte {f.values[0]}, which {other} {first}s, in no fixed order",
        earlier=f"{other} {first}", here=f"block {f.block} {second}",
    )  # fmt: skip
    if f.subject == "undone":
        message.cause = (
            f"block {f.block} waits for byte {f.values[0]} of {f.buffer} to change, "
            f"but {other} can put the old value back before it looks, and then it waits for ever"
        )
        message.fix = "store a rising value and wait for at least that, or clear the flag only after it has been seen."
    elif f.subject == "blank":
        message.details = ["Those bytes have no value before that store, so no loop can safely wait for it."]
        message.fix = "if this is a flag, clear it before the launch. Otherwise, put a barrier between the two."
    elif f.subject == "signalling-pipe":
        message.details = [f"A signal waits only for its own pipe, and {other} signals before {pipes[0]} has finished."]
        message.fix = (
            f"set a cross-core flag on {pipes[0]}, or make the signal wait for {pipes[0]} with a flag or a barrier."
        )
    elif f.subject == "waiting-pipe":
        message.details = [f"Another pipe of block {f.block} waits for {other}, but {pipes[1]} does not."]
        message.fix = f"wait on {pipes[1]}, or pass the wait on to it with set_flag and wait_flag."
    else:
        remedies = ["give each block its own bytes"]
        if first == second:
            remedies.append("have all of them add with set_atomic_add")
        if f.chip.family.has_sync_all:
            remedies.append("put sync_all() between the two")
        message.fix = ", or ".join(remedies) + "."
    if f.subject == "other-blocks":
        message.details = [
            "A barrier or flag orders only the blocks that take part in it, and none joins these two here."
        ]
    return message
