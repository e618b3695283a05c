"""The messages for features that a chip lacks. Each lists the alternatives that it has."""

from __future__ import annotations

from ascend_sim import dtypes
from ascend_sim.chips import all_chips
from ascend_sim.engine import chip_rules
from ascend_sim.isa import catalogue
from ascend_sim.isa.enums import RegLayout, RoundMode
from ascend_sim.isa.instructions import OPCODE_NAMES, RECORDS, TENSOR
from ascend_sim.launch.findings.finding import Finding, Message, listed


def instruction(f: Finding) -> tuple[bool, str, str]:
    level, opcode = divmod(f.values[0], 1 << 16)
    name = OPCODE_NAMES[opcode]
    on_tensors = level == TENSOR
    if name == "cast":
        return on_tensors, name, f"a Cast from {f.dtype(1)} to {f.dtype(2)}"
    return on_tensors, name, f"{_as_called(name, on_tensors)} of {f.dtype(1)}"


def _as_called(name: str, on_tensors: bool) -> str:
    """Return the name that users call. Compare and Select keep their mode, since their dtypes depend on it."""
    return catalogue.call_name(name) if on_tensors and not name.startswith(("compare", "select")) else name


def _casts(f: Finding) -> dict[tuple[dtypes.DType, dtypes.DType], catalogue.CastModes]:
    return catalogue.tensor_casts(f.chip.family) if instruction(f)[0] else catalogue.register_casts()


def unsupported(f: Finding) -> Message:
    on_tensors, name, shown = instruction(f)
    message = Message(
        f"{f.chip.name} has no instruction for {shown}", "cast to a type that it has, compute, and cast back."
    )
    if name == "cast":
        src, dst, pairs = f.dtype(1), f.dtype(2), _casts(f)
        message.details = [f"From {src} it casts to: {listed(d for s, d in pairs if s is src)}.",
                         f"To {dst} it casts from: {listed(s for s, d in pairs if d is dst)}."]  # fmt: skip
        middle = [d for s, d in pairs if s is src and d is not src and (d, dst) in pairs]
        message.fix = (
            f"cast twice, through {' or '.join(map(str, middle))}." if middle else "choose one of those pairs."
        )
        if src is dst:
            message.fix = "copy the data instead, as there is nothing to convert."
    else:
        table = (
            catalogue.tensor_instructions(f.chip.family.instruction_set)
            if on_tensors
            else catalogue.register_instructions()
        )
        message.details = [f"On this chip, {_as_called(name, on_tensors)} takes: {listed(table.get(name, ()))}."]
        message.fix = (
            message.fix if table.get(name) else "build it from other instructions; docs/instructions.md lists them."
        )
    return message


def round_mode(f: Finding) -> Message:
    _, name, shown = instruction(f)
    legal = _casts(f)[f.dtype(1), f.dtype(2)].rounds if name == "cast" else catalogue.round_modes(RECORDS[name].rounds)
    return Message(f"on {f.chip.name}, {shown} cannot round with {RoundMode(f.values[3]).name}",
                 f"use one of {listed(mode.name for mode in legal)}.", "unsupported")  # fmt: skip


def layout(f: Finding) -> Message:
    _, name, shown = instruction(f)
    if name == "mask_gen_with_reg_tensor":
        return Message(f"{shown} has no part {f.values[3]}", f"use 0 to {f.dtype(1).bits - 1}.", "unsupported")
    count = catalogue.layouts(f.dtype(1), f.dtype(2)) if name == "cast" else 2
    layout = RegLayout.UNKNOWN if f.values[3] == 0xFF else RegLayout(f.values[3])  # the field is an unsigned byte
    return Message(f"{shown} cannot have the layout {layout.name}",
                 f"use one of {listed(RegLayout(part).name for part in range(count))}.", "unsupported")  # fmt: skip


def no_copy_pad(f: Finding) -> Message:
    max_bits = f.chip.family.copy_pad_bits
    if f.values[1]:
        return Message("data_copy_pad only moves data between global memory and UB", "use data_copy.", "unsupported")
    if f.values[2] and max_bits:
        return Message(f"{f.chip.name} has no compact mode for data_copy_pad", "use the normal mode.", "unsupported")
    return Message(
        f"{f.chip.name} has no DataCopyPad"
        + (f" for {f.dtype(0)}, only for elements of up to {max_bits} bits" if max_bits else ""),
        "view the tensors as a narrower type." if max_bits
        else "use data_copy, which moves whole 32-byte blocks, and finish a ragged tail by overlapping the last block.",
        "unsupported",
    )  # fmt: skip


def no_micro_api(f: Finding) -> Message:
    return Message(
        f"{f.chip.name} has no micro API; it has the tensor-level calls, such as kernel.add and kernel.cast",
        f"use those, or a chip with vector registers: {listed(c.name for c in all_chips() if c.family.has_micro_api)}.",
        "unsupported",
    )


def no_atomic(f: Finding) -> Message:
    name, allowed = list(chip_rules.atomics(f.chip.family).items())[f.values[0] - 1]
    return Message(
        f"{f.chip.name} has no atomic {name} of {f.dtype(1)}; it has it for: {listed(allowed)}", kind="unsupported"
    )
