"""Builds the engine's rules for a chip from the instruction records and the chip's tables."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace

from ascend_sim import dtypes
from ascend_sim.chips import Chip, Family
from ascend_sim.dtypes import DType
from ascend_sim.isa import _lane_loops, catalogue, scalars
from ascend_sim.isa._rules import Form, Overflow, Rules, Source, Step, Trait
from ascend_sim.isa.catalogue import CastModes, InstructionCost
from ascend_sim.isa.instructions import OPCODE_NAMES, OPCODES, RECORDS, REGISTER, TENSOR, Record
from ascend_sim.timing.task_timing import engine_costs

CTRL_RESET = 0x1000000000000008
CTRL_INF_NAN = 1 << 48
_CTRL_CAST_WRAPS = 1 << 59

_SOURCES = {"-": Source.NOTHING, "d": Source.DST, "0": Source.SRC0, "1": Source.SRC1, "2": Source.SRC2,
            "m": Source.MASK, "s": Source.IMMEDIATE, "k": Source.STICKY_MASK}  # fmt: skip
# Bits 0 and 1 are the execution units, 2 and 3 the UB slots, 4 the store port, and 5 and 6 the units of Exp and Div.
_PORTS = {"dual": (0b01, 0b10), "single": (0b01, 0b01), "load": (0b0100, 0b1000), "single_load": (0b0100, 0b0100),
          "store": (0b10100, 0b11000), "slow": (0b0100000, 0b1000000), "free": (0, 0)}  # fmt: skip
_SLOW_LATENCY = 12  # a result with this latency or more (Exp, Div, reductions) is forwarded a cycle later

# The lane loops that a quirk replaces at the tensor level, by the start of their names.
_QUIRK_LOOPS = {
    "unfused": {"mul_add_": "mul_then_add_"},
    "estimates": {"reciprocal_": "estimated_reciprocal_", "rsqrt_": "estimated_rsqrt_"},
    "fused_relu_cast": {"add_relu_to_": "fused_add_relu_to_", "sub_relu_to_": "fused_sub_relu_to_"},
}

# The instruction behind each of the engine's own steps. {w} is the lane's bits, {h} half of them.
_STEPS = {
    Step.FIRST_LANES: "create_mask", Step.MOVE_MASK: "move_mask", Step.HALF_MASK: "mask_unpack", Step.MOVE: "move",
    Step.ZIP: "interleave", Step.UNZIP: "de_interleave", Step.REPEAT: "loop",
    Step.LOAD_WHOLE: "load_align.NORM", Step.LOAD_WIDENED: "load_align.UNPACK_B{h}",
    Step.LOAD_WIDENED4: "load_align.UNPACK4_B8",
    Step.LOAD_PAIR: "load_align.DINTLV_B{w}", Step.LOAD_BITS: "load_bits",
    Step.STORE_WHOLE: "store_align.NORM", Step.STORE_NARROWED: "store_align.PACK_B{w}",
    Step.STORE_NARROWED4: "store_align.PACK4_B32", Step.STORE_BITS: "store_bits",
}  # fmt: skip


@dataclass
class Rule:
    """One instruction for one dtype. The fields are those of `Rule` in `_rules.pxd`."""

    lanes: str
    second: str
    to_memory: str
    form: int
    traits: int
    spread: int
    sources: list[int]
    width: int
    in_width: int
    out_width: int
    span: int
    alignment: int
    parts: int
    rounds: int
    mode: int = 0
    overflow: int = Overflow.NEVER
    identity: int = 0
    ports: tuple[int, int] = (0, 0)
    cycles: int = 0
    latency: int = 0
    forward: int = 0


def _rule(record: Record, dtype: DType) -> Rule:
    size = dtype.nbytes(1)
    names = {"t": dtype.name, "b": f"b{8 * size}", "u": dtype.name if dtype.kind == "int" else f"b{8 * size}"}
    width = record.width or size
    span = record.span if record.span >= 0 else -record.span * size
    if record.traits & Trait.PACKED_BITS and "{b}" in record.lanes + record.to_memory:
        span //= size
    rule = Rule(
        record.lanes.format(**names), record.second.format(**names), record.to_memory.format(**names),
        record.form, record.traits, record.spread, [_SOURCES[source] for source in record.sources],
        width, record.in_width or min(size, width), record.out_width or min(size, width),
        span, min(record.alignment, span or record.alignment) or size,
        record.parts if record.parts >= 0 else -record.parts * size,
        sum(1 << mode.value for mode in catalogue.round_modes(record.rounds)),
    )  # fmt: skip
    if rule.traits & Trait.HAS_LAYOUT and rule.in_width != rule.out_width:
        rule.parts = rule.width // min(rule.in_width, rule.out_width)
    return rule


def _overflow(family: Family, dtype: DType, record: Record) -> int:
    """Return which CTRL bit makes this arithmetic saturate. bfloat16 saturates only in a Cast."""
    part = dtypes.COMPLEX_PART.get(dtype, dtype)
    if part.kind == "float":
        follows = "float" in record.saturates and part.name in family.saturating and part is not dtypes.BFLOAT16
        return Overflow.FLOAT_MODE if follows else Overflow.NEVER
    if "int" not in record.saturates:
        return Overflow.NEVER
    return Overflow.FLOAT_MODE if "integers" in family.saturating else Overflow.INTEGER_MODE


def _instruction(family: Family, level: int, name: str, dtype: DType) -> Rule:
    record = RECORDS[name]
    for quirk in family.quirks if level == TENSOR else ():
        for usual, own in _QUIRK_LOOPS.get(quirk, {}).items():
            if record.lanes.startswith(usual):
                record = replace(record, lanes=own + record.lanes.removeprefix(usual))
    if level == TENSOR and "ordered_ne" in family.quirks and name.endswith(".NE") and dtype.kind == "float":
        record = replace(record, lanes="compare_ordered_ne_{t}")
    rule = _rule(record, dtype)
    rule.overflow = _overflow(family, dtype, record)
    # Log2 and Log10 of a half go through float, where its subnormals are normal.
    if record.flushes and family.vector_unit == "register" and dtype.kind == "float":
        rule.mode = 0 if name.startswith("log") and dtype is dtypes.FLOAT16 else scalars.FLUSH
    if name in ("muls_cast", "add_deq_relu") or name.endswith("_cast.float16"):
        rule.overflow = Overflow.FLOAT_MODE
    elif rule.form == Form.SHUFFLE:
        rule.alignment = record.alignment
    elif name == "abs" and dtype.kind == "complex":
        rule.traits |= Trait.GIVES_REAL
    elif rule.form == Form.GATHER and level == TENSOR:
        rule.width, rule.in_width, rule.alignment = 4, 4, 1  # a lane for each 32-bit offset
    elif rule.form in (Form.GATHER, Form.SCATTER):
        rule.width = max(rule.width, 2)  # bytes travel in 16-bit lanes
    elif rule.form == Form.REDUCE:
        _complete_reduction(rule, dtype)
    return rule


def _complete_reduction(rule: Rule, dtype: DType) -> None:
    if not rule.lanes.startswith("add"):
        extreme = float("-inf") if rule.lanes.startswith("max") else float("inf")
        rule.identity = sum(scalars.to_bits(extreme, dtype) << at for at in range(0, 64, dtype.bits))
    elif dtype.kind != "float" and dtype.bits == 16:
        rule.lanes, rule.out_width = f"add_{dtype.kind}32", 4
        rule.second = "unpack_int16" if dtype.kind == "int" else "unpack_b16"


def _cast(family: Family, src: DType, dst: DType, modes: CastModes) -> Rule:
    rule = _rule(RECORDS["cast"], src)
    per_lane = 2 if 4 in (src.bits, dst.bits) else 1
    rule.in_width, rule.out_width = per_lane * src.bits // 8, per_lane * dst.bits // 8
    rule.width = max(rule.in_width, rule.out_width)
    rule.span = rule.width // per_lane  # what one bit of the sticky mask covers
    rule.parts, rule.rounds = catalogue.layouts(src, dst), sum(1 << mode.value for mode in modes.rounds)
    rule.traits = Trait.HAS_LAYOUT | (Trait.MERGES if per_lane == 1 else 0)
    rule.mode = scalars.conversion(src, dst)
    fast_path = f"cast_{src}_{dst}"
    rule.lanes = fast_path if fast_path in _lane_loops.NAMES else "cast"
    if src is dst:
        rule.lanes = "truncate_float32"
    elif modes.scaled:
        rule.lanes, rule.sources[1] = "dequantise", Source.IMMEDIATE
        rule.traits |= Trait.DEQUANTISES

    if modes.saturation and dst is not dtypes.FLOAT32:
        rule.traits |= Trait.HAS_SATURATION
        rule.overflow = Overflow.TO_FLOAT if dst.kind == "float" else Overflow.TO_INTEGER
    elif dst.kind != "float":
        rule.mode |= scalars.SATURATE  # an infinity, or a negative value into uint32, clamps in either mode
    return rule


def _with_cost(
    chip: Chip, rule: Rule, cost: InstructionCost, *, by_repeat: bool = False, default: str = "software_cycles"
) -> Rule:
    rule.cycles = int(chip.timing(default)) if cost.cycles is None else cost.cycles
    fallback = chip.timing("vector_start" if by_repeat else "register_latency")
    rule.latency = int(max(fallback, 0 if by_repeat else rule.cycles) if cost.latency is None else cost.latency)
    rule.ports = _PORTS[cost.issue]
    slow = rule.latency >= _SLOW_LATENCY or "load" in cost.issue
    rule.forward = rule.latency - 3 if slow else max(2, rule.latency - 4)
    return rule


def _empty_rules(chip: Chip) -> Rules:
    family = chip.family
    live = (CTRL_INF_NAN if len(family.float_modes) > 1 else 0) | _CTRL_CAST_WRAPS
    facts = {
        "ub_bytes": chip.ub_bytes, "library_scratch_bytes": family.library_scratch_bytes,
        "ctrl_live": 2**64 - 1 if family.has_micro_api else live,
        "event_ids": min(family.event_ids, 8), "copy_pad_bits": family.copy_pad_bits,
        "has_registers": family.vector_unit == "register", "has_micro_api": family.has_micro_api,
        "has_compact_copy": family.has_compact_copy, "sums_in_sequence": "sequential_sum" in family.quirks,
    }  # fmt: skip
    return Rules(len(OPCODE_NAMES), [dtype.bits for dtype in dtypes.ALL], facts, engine_costs(chip))


@functools.lru_cache(maxsize=32)
def rules_for(chip: Chip) -> Rules:
    """Build a chip's rules. Every chip gets register rules, since tensor-level instructions are lowered to them."""
    rules, family = _empty_rules(chip), chip.family
    by_repeat = family.vector_unit != "register"
    registers = catalogue.register_instructions()
    for name, costs in registers.items():
        made: dict[tuple[int, InstructionCost], Rule] = {}
        by_width_alone = RECORDS[name].form in (Form.LOAD, Form.STORE)
        for dtype, cost in costs.items():
            key = (max(dtype.bits, 8) if by_width_alone else -dtype.code, cost)
            if key not in made:
                made[key] = _with_cost(chip, _instruction(family, REGISTER, name, dtype), cost)
            rules.define(REGISTER, OPCODES[name], dtype.code, 0, made[key])
    for name, costs in catalogue.tensor_instructions(family.instruction_set).items():
        twin = {"copy": "move", "rsqrt": "sqrt", "reciprocal": "div", "brcb": "move"}.get(name, name)
        twin, per_repeat = RECORDS[name].like or twin, by_repeat or RECORDS[name].form == Form.SHUFFLE
        on_registers = registers.get(twin) or registers.get(twin.partition(".")[0], {})
        for dtype, cost in costs.items():
            price = cost if per_repeat else on_registers.get(dtype, InstructionCost(None, None))
            rule = _with_cost(chip, _instruction(family, TENSOR, name, dtype), price, by_repeat=per_repeat)
            rules.define(TENSOR, OPCODES[name], dtype.code, 0, rule)
    for level, pairs in ((REGISTER, catalogue.register_casts()), (TENSOR, catalogue.tensor_casts(family))):
        for (src, dst), modes in pairs.items():
            rule = _with_cost(
                chip, _cast(family, src, dst, modes), modes.cost, by_repeat=by_repeat, default="cast_cycles"
            )
            rules.define(level, OPCODES["cast"], src.code, dst.code, rule)

    for step, pattern in _STEPS.items():
        for bits in (8, 16, 32, 64):
            if (name := pattern.format(w=bits, h=bits // 2)) in OPCODES:
                rules.name_step(step, bits // 8, OPCODES[name], dtypes.UNSIGNED_OF_BITS[bits].code)
    for kind, (name, allowed) in enumerate(atomics(family).items(), start=1):
        for dtype in allowed:
            rules.name_atomic(kind, OPCODES[name], dtype.code)
    return rules


def atomics(family: Family) -> dict[str, tuple[DType, ...]]:
    """The dtypes of each kind of atomic, in the engine's order."""
    extremes = dtypes.named(family.atomic_max_min)
    return {"add": dtypes.named(family.atomic_add), "max": extremes, "min": extremes}
