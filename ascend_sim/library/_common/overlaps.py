"""Reports a destination that overlaps a source. Only the engine knows the addresses, so it compares them."""

from __future__ import annotations

from collections.abc import Mapping
from enum import IntEnum

from ascend_sim.launch.block import current_block
from ascend_sim.launch.tensors import LocalTensor

# The routines whose pages in the vendor's manual forbid it. In registers, an elementwise one is safe in place.
_FORBIDDEN = """anti_quantize ascend_anti_quant ascend_dequant broadcast dequantize log_softmax mean quantize reduce_all
    reduce_any reduce_max reduce_mean reduce_min reduce_prod reduce_sum reduce_xor_sum sort sort_values sum top_k
    trans_data""".split()  # noqa: SIM905
_FORBIDDEN_IN_TILES = """acos acosh asin asinh atan atanh axpy ceil cos cosh digamma erf erfc exp floor fmod frac geglu
    lgamma power reglu sigmoid sign silu sin sinh swiglu swish tan tanh xor""".split()  # noqa: SIM905
_SOURCES = ("src", "a", "b", "base", "exponent", "scores")


class Overlap(IntEnum):
    """What an overlap does. The engine's `keep_apart` has the same numbers."""

    UNSUPPORTED = 0
    """It may go wrong in the vendor's routine, which is a warning."""
    WRONG = 1
    WRONG_IF_AHEAD = 2
    """It goes wrong only if the destination starts after the source."""


def keep_apart(dst: LocalTensor, dst_bytes: int, src: LocalTensor, src_bytes: int, overlap: Overlap) -> None:
    current_block().command("keep_apart", (dst, src), count=dst_bytes, args=(src_bytes, int(overlap)))


def warn_if_in_place(routine: str, arguments: Mapping[str, object]) -> None:
    """The first of `arguments` is the destination. A source that is given up may take the results."""
    in_tiles = not current_block().host.chip.family.has_micro_api
    is_forbidden = routine in _FORBIDDEN or (in_tiles and routine in _FORBIDDEN_IN_TILES)
    dst = next(iter(arguments.values()), None)
    if is_forbidden and isinstance(dst, LocalTensor) and not arguments.get("is_reuse_source"):
        for src in map(arguments.get, _SOURCES):
            if isinstance(src, LocalTensor):
                keep_apart(dst, 1, src, 1, Overlap.UNSUPPORTED)
