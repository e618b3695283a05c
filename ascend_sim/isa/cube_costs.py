"""The cycles of the cube's instructions. The rates are in the appendix on cube performance of the vendor's manual."""

from __future__ import annotations

import functools
from typing import NamedTuple

from ascend_sim import chips
from ascend_sim.chips import Chip
from ascend_sim.dtypes import DType
from ascend_sim.integers import ceil_div
from ascend_sim.isa.enums import Memory

_SIDE, _BLOCK_BITS = 16, 256
_MAX_WINDOW_CYCLES = 16  # for each fractal of a 3D load
_FAST_WINDOW_STRIDES = (1, 2, 4, 8)
_STRIDED_COLUMNS_FACTOR = 4
_LOAD_RATES = {
    Memory.L0A: "l0a_bytes_per_cycle", Memory.L0B: "l0b_bytes_per_cycle", Memory.BT: "table_bytes_per_cycle",
    Memory.FB: "table_bytes_per_cycle", Memory.L0A_MX: "table_bytes_per_cycle", Memory.L0B_MX: "table_bytes_per_cycle",
}  # fmt: skip


class Cost(NamedTuple):
    """The pipe is busy for `cycles`, and the result is ready `latency` later."""

    cycles: float
    latency: float


@functools.cache
def _formats() -> dict[tuple[str, str], dict[str, str]]:
    rows = chips.read_table("cube_formats.csv")
    return {(family, row["format"]): row for row in rows for family in row["families"].split()}


def load(chip: Chip, destination: Memory, size: int, *, by_squares: bool = False) -> Cost:
    """Write `size` bytes of a local memory, from another or with a constant."""
    rate = chip.timing(_LOAD_RATES.get(destination, "l1_bytes_per_cycle"))
    if by_squares and destination is Memory.L0B:
        rate = min(rate, chip.timing("transpose_bytes_per_cycle"))
    return Cost(chip.timing("l0_load_start") + size / rate, chip.timing("l0_load_latency"))


def window_cycles(chip: Chip) -> float:
    """The least that a 3D load takes for each fractal. It is never faster than a 2D load."""
    return max(chip.timing("window_fractal_cycles"), 2 * _SIDE * _SIDE / chip.timing(_LOAD_RATES[Memory.L0A]))


def window(chip: Chip, destination: Memory, stride: int) -> dict[str, float]:
    """The costs of a `Window`. The engine adds what depends on the image's width."""
    slower = 2 * _SIDE * _SIDE * (1 / chip.timing(_LOAD_RATES[destination]) - 1 / chip.timing(_LOAD_RATES[Memory.L0A]))
    fastest = window_cycles(chip)
    cycles = fastest * stride if stride in _FAST_WINDOW_STRIDES else _MAX_WINDOW_CYCLES
    most = min(cycles + chip.timing("window_span_cycles"), max(_MAX_WINDOW_CYCLES, fastest))
    return {
        "fractal_cycles": cycles + max(slower, 0), "max_fractal_cycles": most + max(slower, 0),
        "start_cycles": chip.timing("l0_load_start"), "latency": chip.timing("l0_load_latency"),
    }  # fmt: skip


def hf32_bits(chip: Chip) -> int:
    return int(_formats()[chip.family.name, "hf32"]["mantissa_bits"])


def product(chip: Chip, dtype: DType, m: int, n: int, k: int, *, hf32: bool = False) -> Cost:
    """Ragged fractals take as long as whole ones. A fractal of any narrow type takes as long as one of int8."""
    form = _formats()[chip.family.name, "hf32" if hf32 else "int8" if dtype.bits <= 8 else dtype.name]
    steps = ceil_div(m, _SIDE) * ceil_div(n, _SIDE) * ceil_div(k * dtype.bits, _BLOCK_BITS)
    macs = _SIDE * _SIDE * _BLOCK_BITS // max(dtype.bits, 8)
    return Cost(chip.timing("mmad_start") + steps * macs / int(form["macs_per_cycle"]), chip.timing("mmad_latency"))


def drain(
    chip: Chip, result: DType, elements: int, *, scales: int = 0, is_strided: bool = False, is_dual: bool = False
) -> Cost:
    """Move elements out of L0C. To global memory, this is the least that the copy takes."""
    rate = min(chip.timing("l0c_elements_per_cycle"), chip.timing("l0c_bytes_per_cycle") * 8 / result.bits)
    rate *= (2 if is_dual else 1) / (_STRIDED_COLUMNS_FACTOR if is_strided else 1)
    return Cost(elements / rate + 8 * scales / chip.timing("table_bytes_per_cycle"), chip.timing("l0c_latency"))
