"""What each vector instruction means: its handler, its lane loop and where its operands come from.

Which dtypes a chip allows, and at what cost, is in the tables of `chips/data`. `target.py` joins the two.
In a loop's name, `{t}` stands for the dtype, `{b}` for its width, as in `b16`, and `{u}` for the dtype if it is
signed and the width if not.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from ascend_sim.isa._rules import Form, Shuffle, Spread, Trait
from ascend_sim.isa.enums import CmpMode

COMMAND, TENSOR, REGISTER = range(3)
"""The levels, flags and register numbers of csrc/engine.h."""
MERGING, KEEP_SUBNORMALS, COUNTED, WITH_AR = (1 << bit for bit in range(4))
FIRST_REGISTER, REGISTERS, PAIR = 32, 512, 0x8000
REGISTER_BYTES, BLOCK_BYTES = 256, 32


@dataclass(frozen=True)
class Record:
    lanes: str = ""
    sources: str = "---"
    """The loop's operands a, b and c: a source's number, `d`estination, `m`ask, `s`calar, stic`k`y mask, or none."""
    form: int = Form.COMPUTE
    traits: int = 0
    spread: int = Spread.LANES
    second: str = ""
    to_memory: str = ""
    saturates: str = ""
    """The kinds of dtype whose results follow the overflow mode."""
    flushes: bool = False
    """Whether a chip with registers takes subnormal floats as zero."""
    parts: int = 0
    rounds: str = ""
    width: int = 0
    """Bytes of a lane, and below of the source and the result in it; 0 means those of the dtype."""
    in_width: int = 0
    out_width: int = 0
    span: int = 0
    """Bytes of memory, or of the lanes that give one result; if negative, that many elements."""
    alignment: int = BLOCK_BYTES
    """0 means that of an element."""
    like: str = ""
    """For one that exists only at the tensor level: the register instruction whose cost it has on a 950."""


def _arithmetic(loop: str, sources: str, *, saturates: str = "float", flushes: bool = False, traits: int = 0) -> Record:
    return Record(loop + "_{t}", sources, saturates=saturates, flushes=flushes, traits=traits)


def _movement(loop: str, sources: str, *, second: str = "", parts: int = 0, traits: int = 0) -> Record:
    return Record(loop, sources, spread=Spread.MOVED, second=second, parts=parts, traits=traits | Trait.MOVES_LANES)


def _select(sources: str, traits: int = 0) -> Record:
    return Record("select_{b}", sources, spread=Spread.MOVED, traits=traits | Trait.BY_WORD)


def _load(loop: str, span: int, *, second: str = "", to_memory: str = "", width: int = 0, narrow: int = 0) -> Record:
    return Record(
        loop, form=Form.LOAD, second=second, to_memory=to_memory, span=span, alignment=min(span, BLOCK_BYTES),
        width=width, out_width=narrow,
    )  # fmt: skip


def _store(
    to_memory: str, span: int, width: int = 0, narrow: int = 0, *, second: str = "", masked: bool = True
) -> Record:
    return Record(
        sources="01-", form=Form.STORE, to_memory=to_memory, second=second, span=span, width=width, out_width=narrow,
        alignment=min(span, BLOCK_BYTES), traits=0 if masked else Trait.IGNORES_MASK,
    )  # fmt: skip


def _shuffle(kind: Shuffle, alignment: int = BLOCK_BYTES) -> Record:
    return Record(form=Form.SHUFFLE, span=kind, alignment=alignment)


def _narrowing(loop: str, to: str, like: str) -> Record:
    return Record(f"{loop}_to_{to}_{{t}}", "01-", saturates="float", out_width=1 if "8" in to else 2, like=like)


def _bits(meaning: Record) -> Record:
    return replace(meaning, traits=meaning.traits | Trait.PACKED_BITS)


_ANY = "float int"
_FREE_MERGE = Trait.MERGES | Trait.MERGES_FREELY | Trait.BY_WORD
_INTERLEAVE = _movement("interleave_low_{b}", "01-", second="interleave_high_{b}", traits=Trait.BY_WORD)
_DE_INTERLEAVE = _movement("even_lanes_{b}", "01-", second="odd_lanes_{b}", traits=Trait.BY_WORD)

RECORDS: dict[str, Record] = {
    "cast": Record(sources="0--"),  # opcode 0; `target.py` fills it in for each pair
    # Arithmetic
    "add": _arithmetic("add", "01-", saturates=_ANY, traits=Trait.MERGES),
    "sub": _arithmetic("sub", "01-", saturates=_ANY),
    "mul": _arithmetic("mul", "01-", saturates=_ANY),
    "div": _arithmetic("div", "01-", flushes=True),
    "max": _arithmetic("max", "01-", traits=Trait.MERGES),
    "min": _arithmetic("min", "01-", traits=Trait.MERGES),
    "adds": _arithmetic("add", "0s-", saturates=_ANY),
    "muls": _arithmetic("mul", "0s-", saturates=_ANY),
    "maxs": _arithmetic("max", "0s-"),
    "mins": _arithmetic("min", "0s-"),
    "prelu": _arithmetic("prelu", "01-"),
    "leaky_relu": _arithmetic("prelu", "0s-"),
    "abs_sub": _arithmetic("abs_sub", "01-", saturates=_ANY),
    "axpy": _arithmetic("mul_add", "0sd"),
    "mul_add_dst": _arithmetic("mul_add", "01d"),
    "mul_dst_add": _arithmetic("mul_add", "d01"),
    **{name: _arithmetic(name, "0--") for name in ("abs", "neg", "relu")},
    **{
        name: _arithmetic(name, "0--", flushes=True)
        for name in ("exp", "ln", "log2", "log10", "sqrt", "rsqrt", "reciprocal")
    },
    "exp_sub": Record("exp_sub_{t}", "01-", traits=Trait.HAS_LAYOUT, width=4, out_width=4),
    "muls_cast": Record("muls_cast_{t}", "0s-", traits=Trait.HAS_LAYOUT, out_width=2),
    "truncate": Record("truncate_{t}", "0--", rounds="NONE five"),
    "mull": Record("product_low_b32", "01-", second="product_high_{t}"),
    "add_carry_out": Record("add_out_b32", "01-", second="add_out_carry_b32"),
    "sub_carry_out": Record("sub_out_b32", "01-", second="sub_out_carry_b32"),
    "add_c": Record("add_c_b32", "012", second="add_c_carry_b32"),
    "sub_c": Record("sub_c_b32", "012", second="sub_c_carry_b32"),
    # Logic, on vectors and on predicates
    **{
        prefix + name: Record(f"bitwise_{name}", "0--" if name == "not" else "01-",
                               spread=Spread.AND if name == "and" else Spread.BYTES)
        for prefix in ("", "mask_") for name in ("and", "or", "xor", "not")
    },
    **{f"shift_{way}": Record(f"shift_{way}_{{t}}", "01-") for way in ("left", "right")},
    **{f"shift_{way}s": Record(f"shift_{way}_{{t}}", "0s-") for way in ("left", "right")},
    **{
        f"{name}.{mode.name}": Record(f"compare_{mode.name.lower()}_{{t}}", sources, traits=Trait.GIVES_PREDICATE)
        for name, sources in (("compare", "01-"), ("compares", "0s-")) for mode in CmpMode
    },
    "select": _select("01m"),
    "select.MASK": _select("01m", Trait.REUSES_MASK_BITS),
    "select.SCALAR": _select("0sm"),
    "select.TENSOR": _select("01m"),
    # Filling and copying
    "declare": Record(form=Form.DECLARE),
    "duplicate": Record("copy_second", "-s-", traits=_FREE_MERGE),
    "duplicate_lane.LOWEST": _movement("broadcast_{b}", "0--", traits=_FREE_MERGE),
    "duplicate_lane.HIGHEST": _movement("broadcast_last_{b}", "0--", traits=_FREE_MERGE),
    "arange": replace(_arithmetic("arange", "-s-", traits=Trait.COUNTS_UP), parts=2),
    "move": _select("0dm"),
    **dict.fromkeys(("move.ALL", "mask_move"), Record("copy", "0--", spread=Spread.BYTES, traits=Trait.BY_WORD)),
    "copy": Record("copy", "0--", spread=Spread.BYTES, traits=Trait.COUNTS_EACH_REPEAT),
    "brcb": replace(_movement("element_to_block_{b}", "0--", traits=Trait.IGNORES_MASK), span=-8),
    # Predicates
    "create_mask": Record(form=Form.SET_MASK),
    "move_mask": Record("spread_bits_{b}", "k--", spread=Spread.BITS, traits=Trait.MOVES_LANES),
    "mask_gen_with_reg_tensor": Record(
        "spread_bits_{b}", "0--", spread=Spread.BITS, traits=Trait.MOVES_LANES, parts=-8),
    "mask_select": _select("01m"),
    "mask_pack": _movement("pack_into_half_b16", "0--", parts=2),
    "mask_unpack": _movement("unpack_b8", "0--", parts=2),
    "mask_interleave": _INTERLEAVE,
    "mask_de_interleave": _DE_INTERLEAVE,
    # Reductions and rearrangement
    **{
        f"{name}.{kind}": Record(
            f"{loop}_{{t}}", "0--", Form.REDUCE, Trait.GIVES_INDEX if name == "reduce" and loop != "add" else 0,
            saturates="float", span=span,
        )
        for name, span in (("reduce", REGISTER_BYTES), ("reduce_data_block", BLOCK_BYTES))
        for kind, loop in (("SUM", "add"), ("MAX", "max"), ("MIN", "min"))
    },
    "pair_reduce_elem": Record("add_{t}", "0--", Form.REDUCE, saturates="float", span=-2),
    "interleave": _INTERLEAVE,
    "de_interleave": _DE_INTERLEAVE,
    "pack": _movement("pack_into_half_{b}", "0--", parts=2),
    "unpack": _movement("unpack_{u}", "0--", parts=2),
    "squeeze": _movement("squeeze_{b}", "0-m"),
    "unsqueeze": Record("count_below_{b}", "--m", traits=Trait.MOVES_LANES),
    "gather_register": _movement("permute_{b}", "0-1"),
    **{
        f"histograms.{kind}": Record(f"histogram_{kind.lower()}", "0dm", spread=Spread.WHOLE, parts=2,
                                      traits=Trait.MOVES_LANES)
        for kind in ("FREQUENCY", "ACCUMULATE")
    },
    # Aligned loads. A distribution's width is the one in its name, whatever the register's dtype.
    "load_align.NORM": _load("copy", 256),
    **{f"load_align.BRC_B{8 * w}": _load(f"broadcast_b{8 * w}", w) for w in (1, 2, 4)},
    **{f"load_align.US_B{bits}": _load(f"upsample_b{bits}", 128) for bits in (8, 16)},
    **{f"load_align.DS_B{bits}": _load(f"even_lanes_b{bits}", 512) for bits in (8, 16)},
    **{
        f"load_align.UNPACK_B{8 * w}": _load(
            f"unpack_b{8 * w}", 128, to_memory=f"pack_b{16 * w}", width=2 * w, narrow=w)
        for w in (1, 2, 4)
    },
    "load_align.UNPACK4_B8": _load("unpack4_b8", 64, to_memory="pack4_b32", width=4, narrow=1),
    "load_align.BLK": _load("repeat_block", 32),
    **{f"load_align.E2B_B{bits}": _load(f"element_to_block_b{bits}", bits) for bits in (16, 32)},
    **{
        f"load_align.DINTLV_B{bits}": _load(f"even_lanes_b{bits}", 512, second=f"odd_lanes_b{bits}")
        for bits in (8, 16, 32)
    },
    "load_blocks": _load("copy", 256),
    "mask_load_align.NORM": _bits(_load("spread_bits_b8", 32)),
    "mask_load_align.US": _bits(_load("spread_bits_b16", 16)),
    "mask_load_align.DS": _bits(_load("spread_even_bits", 64)),
    "load_bits": _bits(_load("spread_bits_{b}", 32)),
    # Aligned stores
    "store_align.NORM": _store("", 256),
    **{f"store_align.NORM_B{8 * w}": _store("", 256, w, w) for w in (1, 2, 4)},
    **{f"store_align.FIRST_ELEMENT_B{8 * w}": _store("", w, w, w, masked=False) for w in (1, 2, 4)},
    **{f"store_align.PACK_B{8 * w}": _store(f"pack_b{8 * w}", 128, w, w // 2) for w in (2, 4, 8)},
    "store_align.PACK4_B32": _store("pack4_b32", 64, 4, 1),
    **{
        f"store_align.INTLV_B{bits}": _store(
            f"interleave_low_b{bits}", 512, second=f"interleave_high_b{bits}", masked=False)
        for bits in (8, 16, 32)
    },
    "store_blocks": _store("", 256),
    "mask_store_align.NORM": _bits(_store("collect_bits_b8", 32, masked=False)),
    "mask_store_align.PACK": _bits(_store("collect_bits_b16", 16, masked=False)),
    "store_bits": _bits(_store("collect_bits_{b}", 32, masked=False)),
    # Unaligned and indexed access. Source 2 is the unaligned buffer.
    "load_unalign_pre": Record(sources="--2", form=Form.LOAD_UNALIGN_PRE, alignment=0),
    "load_unalign": Record(sources="--2", form=Form.LOAD_UNALIGN, alignment=0, span=256),
    "store_unalign": Record(sources="0-2", form=Form.STORE_UNALIGN, alignment=0),
    "store_unalign_post": Record(sources="--2", form=Form.STORE_UNALIGN_POST, alignment=0),
    "mask_store_unalign": _bits(Record(sources="0-2", form=Form.STORE_UNALIGN, to_memory="collect_bits_{b}", span=32)),
    "gather": Record(sources="-1-", form=Form.GATHER),
    "gather_b": Record(sources="-1-", form=Form.GATHER_BLOCKS, width=4),
    "scatter": Record(sources="01-", form=Form.SCATTER),
    # Only at the tensor level. A variant in lower case is the destination's dtype.
    "subs": replace(_arithmetic("sub", "0s-", saturates=_ANY), like="sub"),
    "subs_from": replace(_arithmetic("sub", "s0-", saturates=_ANY), like="sub"),
    "divs": replace(_arithmetic("div", "0s-", flushes=True), like="div"),
    "divs_into": replace(_arithmetic("div", "s0-", flushes=True), like="div"),
    "ands": Record("bitwise_and", "0s-", spread=Spread.AND, like="and"),
    "ors": Record("bitwise_or", "0s-", spread=Spread.BYTES, like="or"),
    "select.SCALAR_FIRST": _select("s0m"),
    **{f"{op}_relu": replace(_arithmetic(f"{op}_relu", "01-", saturates=_ANY), like=op) for op in ("add", "sub")},
    "mul_add_relu": replace(_arithmetic("mul_add_relu", "d01"), like="mul_dst_add"),
    **{
        f"{op}_relu_cast.{to}": _narrowing(f"{op}_relu", to, op) for op in ("add", "sub") for to in ("int8", "float16")
    },
    **{f"mul_cast.{to}": _narrowing("mul", to, "mul") for to in ("int8", "uint8")},
    "add_deq_relu": Record("add_deq_relu_{t}", "01s", traits=Trait.DEQUANTISES, out_width=2, like="add"),
    "axpy.float32": Record("widening_mul_add_{t}", "0sd", width=4, out_width=4),
    "mul_add_dst.float32": Record("widening_mul_add_{t}", "01d", width=4, out_width=4),
    **dict.fromkeys(
        ("transpose", "transpose.NCHW", "trans_data_to_5hd", "interleave.TENSOR", "de_interleave.TENSOR",
         "proposal_concat", "proposal_extract"), _shuffle(Shuffle.BY_TABLE)),
    "cmp_mask": _shuffle(Shuffle.BY_TABLE, 16),
    "gather.LANES": _shuffle(Shuffle.FROM_ELEMENTS),
    "scatter.LANES": _shuffle(Shuffle.TO_ELEMENTS),
    "gatherb": _shuffle(Shuffle.FROM_BLOCKS),
    "gather_mask": _shuffle(Shuffle.BY_BITS),
    **dict.fromkeys(("sort32", "rp_sort16"), _shuffle(Shuffle.BY_SORTING)),
    **dict.fromkeys(("mrg_sort", "mrg_sort4"), _shuffle(Shuffle.BY_MERGING)),
    # Control
    "local_mem_bar": Record(form=Form.FENCE),
    "clear_spr": Record(form=Form.CLEAR_AR),
    "loop": Record(form=Form.LOOP),
}  # fmt: skip

OPCODE_NAMES = tuple(RECORDS)
OPCODES = {name: opcode for opcode, name in enumerate(OPCODE_NAMES)}
