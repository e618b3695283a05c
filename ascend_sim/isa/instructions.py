"""One record for each vector instruction: its engine handler, its lane loop and its operands.

The tables in `chips/data` give the dtypes and costs on each chip. `engine/chip_rules.py` joins them to the records.

To add a lane-wise instruction (unary, binary, or with a scalar):

1. Add a record with a `doc` to `RECORDS`. Its `sources` decide the signature of the call.
2. Add a row to `register_instructions.csv` to get `micro.<name>`, or to `tensor_instructions.csv` for `kernel.<name>`.
3. If no lane loop computes it yet, write one in `csrc`.

The call now works. `make generate` rewrites the stubs that declare it to type checkers.
An instruction of any other shape has no `doc`, and needs a function in `micro` or `kernel`.
"""

from __future__ import annotations

import enum
from dataclasses import dataclass, replace
from typing import Any

from ascend_sim.isa._rules import Form, Propagation, Shuffle, Trait
from ascend_sim.isa.enums import CmpMode

COMMAND, TENSOR, REGISTER = range(3)
"""The levels, flags and register numbers of csrc/engine.h."""
MERGING, KEEP_SUBNORMALS, COUNTED, WITH_AR = (1 << bit for bit in range(4))
FIRST_REGISTER, REGISTERS, PAIR = 32, 512, 0x8000
REGISTER_BYTES, BLOCK_BYTES = 256, 32


class Shape(enum.Enum):
    """The operands of a lane-wise call after its destination, in the letters of `Record.sources`."""

    UNARY = frozenset("0")
    BINARY = frozenset("01")
    WITH_SCALAR = frozenset("0s")


@dataclass(frozen=True)
class Record:
    lanes: str = ""
    """The lane loop. `{t}` is the dtype, `{b}` its width (as in `b16`), and `{u}` the dtype if signed, else `{b}`."""
    sources: str = "---"
    """The loop's operands a, b and c: a source's number, `d`estination, `m`ask, `s`calar, stic`k`y mask, or none."""
    form: int = Form.COMPUTE
    traits: int = 0
    spread: int = Propagation.LANES
    second: str = ""
    to_memory: str = ""
    saturates: str = ""
    """The kinds of dtype whose results follow the overflow mode."""
    flushes: bool = False
    """Whether a chip with registers treats subnormal floats as zero."""
    parts: int = 0
    rounds: str = ""
    width: int = 0
    """Bytes of a lane. The next two are the bytes of its source and its result. 0 means the dtype's size."""
    in_width: int = 0
    out_width: int = 0
    span: int = 0
    """Bytes of memory, or of the lanes that give one result. A negative span counts elements."""
    alignment: int = BLOCK_BYTES
    """0 means the element size."""
    like: str = ""
    """For a tensor-only instruction: the register instruction whose cost it has on a 950."""
    doc: str = ""
    """The docstring of the calls that `kernel` and `micro` derive from this record. Without it they derive none."""
    micro_doc: str = ""
    """Replaces `doc` in `micro`."""
    kernel_name: str = ""
    """The name of the call in `kernel`, if it differs from the instruction's."""

    @property
    def shape(self) -> Shape:
        implicit = "-ds" if self.traits & Trait.DEQUANTISES else "-d"  # the scale comes from `set_deq_scale`
        return Shape(frozenset(self.sources).difference(implicit))


def _arithmetic(loop: str, sources: str, doc: str = "", *, saturates: str = "float", **fields: Any) -> Record:
    return Record(loop + "_{t}", sources, doc=doc, saturates=saturates, **fields)


def _movement(loop: str, sources: str, *, second: str = "", parts: int = 0, traits: int = 0) -> Record:
    return Record(
        loop, sources, spread=Propagation.MOVED, second=second, parts=parts, traits=traits | Trait.MOVES_LANES
    )


def _select(sources: str, traits: int = 0) -> Record:
    return Record("select_{b}", sources, spread=Propagation.MOVED, traits=traits | Trait.BY_WORD)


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


def _shuffle(kind: Shuffle) -> Record:
    return Record(form=Form.SHUFFLE, span=kind)


def _narrowing(loop: str, to: str, like: str, doc: str) -> Record:
    return _arithmetic(f"{loop}_to_{to}", "01-", doc, out_width=1 if "8" in to else 2, like=like)


def _bits(record: Record) -> Record:
    return replace(record, traits=record.traits | Trait.PACKED_BITS)


_ANY = "float int"
_NARROW = ("int8", "float16")
_UNFUSED = " Before the 950, the product is rounded first."
_COARSE = ". Before the 950 it is an 8-bit estimate, so use `sqrt` and `div` for full precision."
_FREE_MERGE = Trait.MERGES | Trait.MERGES_FREELY | Trait.BY_WORD
_INTERLEAVE = _movement("interleave_low_{b}", "01-", second="interleave_high_{b}", traits=Trait.BY_WORD)
_DE_INTERLEAVE = _movement("even_lanes_{b}", "01-", second="odd_lanes_{b}", traits=Trait.BY_WORD)
_LOGIC = {
    "and": Record("bitwise_and", "01-", spread=Propagation.AND, doc="dst = a & b."),
    "or": Record("bitwise_or", "01-", spread=Propagation.BYTES, doc="dst = a | b."),
    "xor": Record("bitwise_xor", "01-", spread=Propagation.BYTES, doc="dst = a ^ b."),
    "not": Record("bitwise_not", "0--", spread=Propagation.BYTES, doc="dst = ~src."),
}

RECORDS: dict[str, Record] = {
    "cast": Record(sources="0--"),  # opcode 0; `chip_rules.py` completes it for each pair of dtypes
    # Arithmetic
    "add": _arithmetic("add", "01-", "dst = a + b.", saturates=_ANY, traits=Trait.MERGES),
    "sub": _arithmetic("sub", "01-", "dst = a - b.", saturates=_ANY),
    "mul": _arithmetic("mul", "01-", "dst = a * b.", saturates=_ANY),
    "div": _arithmetic("div", "01-", "dst = a / b.", flushes=True),
    "max": _arithmetic("max", "01-", "The larger of a and b. NaN wins.", traits=Trait.MERGES,
                       micro_doc="The larger of a and b. NaN wins, and -0 is below +0."),
    "min": _arithmetic("min", "01-", "The smaller of a and b. NaN wins.", traits=Trait.MERGES,
                       micro_doc="The smaller of a and b. NaN wins, and -0 is below +0."),
    "adds": _arithmetic("add", "0s-", "dst = src + scalar.", saturates=_ANY),
    "muls": _arithmetic("mul", "0s-", "dst = src * scalar.", saturates=_ANY),
    "maxs": _arithmetic("max", "0s-", "The larger of src and scalar."),
    "mins": _arithmetic("min", "0s-", "The smaller of src and scalar."),
    "prelu": _arithmetic("prelu", "01-", "a * b where a is negative, else a.",
                         micro_doc="a * b where a's sign bit is set, else a."),
    "leaky_relu": _arithmetic("prelu", "0s-", "src * scalar where src is negative, else src.",
                              micro_doc="src * scalar where src's sign bit is set, else src."),
    "abs_sub": _arithmetic("abs_sub", "01-", "dst = |a - b|."),
    "axpy": _arithmetic("mul_add", "0sd", "dst += src * scalar." + _UNFUSED,
                        micro_doc="dst = src * scalar + dst, rounded once."),
    "mul_add_dst": _arithmetic("mul_add", "01d", "dst += a * b." + _UNFUSED,
                               micro_doc="dst = a * b + dst, rounded once."),
    "mul_dst_add": _arithmetic("mul_add", "d01", "dst = a * dst + b." + _UNFUSED,
                               micro_doc="dst = dst * a + b, rounded once.", kernel_name="fused_mul_add"),
    "abs": _arithmetic("abs", "0--", "dst = |src|."),
    "neg": _arithmetic("neg", "0--", "dst = -src."),
    "relu": _arithmetic("relu", "0--", "src where it is positive or NaN, else +0."),
    "exp": _arithmetic("exp", "0--", "dst = e ** src.", flushes=True),
    "ln": _arithmetic("ln", "0--", "The natural logarithm.", flushes=True),
    "log2": _arithmetic("log2", "0--", "Ln, times the float nearest to 1 / ln 2.", flushes=True),
    "log10": _arithmetic("log10", "0--", "Ln, times the float nearest to 1 / ln 10.", flushes=True),
    "sqrt": _arithmetic("sqrt", "0--", "The square root.", flushes=True),
    "rsqrt": _arithmetic("rsqrt", "0--", "1 / sqrt(src)" + _COARSE, flushes=True),
    "reciprocal": _arithmetic("reciprocal", "0--", "1 / src" + _COARSE, flushes=True),
    "exp_sub": Record("exp_sub_{t}", "01-", traits=Trait.HAS_LAYOUT, width=4, out_width=4,
                      doc="dst = exp(a - b) in float32."),
    "muls_cast": Record("muls_cast_{t}", "0s-", traits=Trait.HAS_LAYOUT, out_width=2,
                        doc="float32 src * scalar, narrowed to float16."),
    "truncate": Record("truncate_{t}", "0--", rounds="NONE five"),
    "mull": Record("product_low_b32", "01-", second="product_high_{t}"),
    "add_carry_out": Record("add_out_b32", "01-", second="add_out_carry_b32"),
    "sub_carry_out": Record("sub_out_b32", "01-", second="sub_out_carry_b32"),
    "add_c": Record("add_c_b32", "012", second="add_c_carry_b32"),
    "sub_c": Record("sub_c_b32", "012", second="sub_c_carry_b32"),
    # Logic, on vectors and on predicates
    **_LOGIC,
    **{f"mask_{name}": replace(record, doc="") for name, record in _LOGIC.items()},
    **{f"shift_{way}": Record(f"shift_{way}_{{t}}", "01-") for way in ("left", "right")},
    "shift_lefts": Record("shift_left_{t}", "0s-", kernel_name="shift_left"),
    "shift_rights": Record("shift_right_{t}", "0s-", kernel_name="shift_right"),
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
    "arange": _arithmetic("arange", "-s-", traits=Trait.COUNTS_UP, parts=2, kernel_name="create_vec_index"),
    "move": _select("0dm"),
    **dict.fromkeys(("move.ALL", "mask_move"), Record("copy", "0--", spread=Propagation.BYTES, traits=Trait.BY_WORD)),
    "copy": Record("copy", "0--", spread=Propagation.BYTES, traits=Trait.COUNTS_EACH_REPEAT,
                   doc="dst = src, under the mask and strides."),
    "brcb": replace(_movement("element_to_block_{b}", "0--", traits=Trait.IGNORES_MASK), span=-8),
    # Predicates
    "create_mask": Record(form=Form.SET_MASK),
    "move_mask": Record("spread_bits_{b}", "k--", spread=Propagation.BITS, traits=Trait.MOVES_LANES),
    "mask_gen_with_reg_tensor": Record(
        "spread_bits_{b}", "0--", spread=Propagation.BITS, traits=Trait.MOVES_LANES, parts=-8),
    "mask_select": _select("01m"),
    "mask_pack": _movement("pack_into_half_b16", "0--", parts=2),
    "mask_unpack": _movement("unpack_b8", "0--", parts=2),
    "mask_interleave": _INTERLEAVE,
    "mask_de_interleave": _DE_INTERLEAVE,
    # Reductions and rearrangement
    **{
        f"{name}.{kind}": Record(
            f"{loop}_{{t}}", "0--", Form.REDUCE, Trait.GIVES_INDEX if name == "reduce" and loop != "add" else 0,
            saturates="float", span=span, kernel_name=f"{call}_{kind.lower()}",
        )
        for name, call, span in (
            ("reduce", "reduce", REGISTER_BYTES), ("reduce_data_block", "block_reduce", BLOCK_BYTES))
        for kind, loop in (("SUM", "add"), ("MAX", "max"), ("MIN", "min"))
    },
    "pair_reduce_elem": _arithmetic("add", "0--", form=Form.REDUCE, span=-2, kernel_name="pair_reduce_sum"),
    "interleave": _INTERLEAVE,
    "de_interleave": _DE_INTERLEAVE,
    "pack": _movement("pack_into_half_{b}", "0--", parts=2),
    "unpack": _movement("unpack_{u}", "0--", parts=2),
    "squeeze": _movement("squeeze_{b}", "0-m"),
    "unsqueeze": Record("count_below_{b}", "--m", traits=Trait.MOVES_LANES),
    "gather_register": _movement("permute_{b}", "0-1"),
    **{
        f"histograms.{kind}": Record(f"histogram_{kind.lower()}", "0dm", spread=Propagation.WHOLE, parts=2,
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
    "subs": _arithmetic("sub", "0s-", "dst = src - scalar.", saturates=_ANY, like="sub"),
    "subs_from": _arithmetic("sub", "s0-", "dst = scalar - src.", saturates=_ANY, like="sub"),
    "divs": _arithmetic("div", "0s-", "dst = src / scalar.", flushes=True, like="div"),
    "divs_into": _arithmetic("div", "s0-", "dst = scalar / src.", flushes=True, like="div"),
    "ands": Record("bitwise_and", "0s-", spread=Propagation.AND, like="and", doc="dst = src & scalar."),
    "ors": Record("bitwise_or", "0s-", spread=Propagation.BYTES, like="or", doc="dst = src | scalar."),
    "select.SCALAR_FIRST": _select("s0m"),
    "add_relu": _arithmetic("add_relu", "01-", "dst = relu(a + b).", saturates=_ANY, like="add"),
    "sub_relu": _arithmetic("sub_relu", "01-", "dst = relu(a - b).", saturates=_ANY, like="sub"),
    "mul_add_relu": _arithmetic("mul_add_relu", "d01", "dst = relu(a * dst + b).", like="mul_dst_add"),
    **{f"add_relu_cast.{to}": _narrowing("add_relu", to, "add", "relu(a + b), narrowed.") for to in _NARROW},
    **{f"sub_relu_cast.{to}": _narrowing("sub_relu", to, "sub", "relu(a - b), narrowed.") for to in _NARROW},
    **{f"mul_cast.{to}": _narrowing("mul", to, "mul", "a * b, narrowed to 8 bits.") for to in ("int8", "uint8")},
    "add_deq_relu": Record("add_deq_relu_{t}", "01s", traits=Trait.DEQUANTISES, out_width=2, like="add",
                           doc="relu((a + b) * the scale of `set_deq_scale`), from int32 to float16."),
    "axpy.float32": Record("widening_mul_add_{t}", "0sd", width=4, out_width=4),
    "mul_add_dst.float32": Record("widening_mul_add_{t}", "01d", width=4, out_width=4),
    **dict.fromkeys(
        ("transpose", "transpose.NCHW", "trans_data_to_5hd", "interleave.TENSOR", "de_interleave.TENSOR",
         "proposal_concat", "proposal_extract"), _shuffle(Shuffle.BY_TABLE)),
    "cmp_mask": replace(_shuffle(Shuffle.BY_TABLE), alignment=16, kernel_name="get_cmp_mask"),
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
