from collections.abc import Sequence
from typing import Any, final

from ascend_sim.dtypes import Array, DType
from ascend_sim.host._routines import Routine
from ascend_sim.host._threads import ThreadPool

ZZ: int
NZ: int
VECTOR: int
MAX_REACH: int
MAX_GROUPED_TERMS: int

@final
class Job:
    def __init__(
        self, out: Array, a: Array, b: Array, bias: Array | None = None, a_zero: Array | None = None,
        b_zero: Array | None = None, addend: Array | None = None, stored: Array | None = None, *,
        steps: Sequence[tuple[Any, Array | None, Array | None]] = (), row_axes: int = 1, column_axes: int = 1,
        windows: Sequence[Any] | None = None, is_grouped: bool = False, hf32_bits: int = 0, saturating: bool = False,
        level: str | None = None,
    ) -> None: ...  # fmt: skip
    def run(self, pool: ThreadPool | None = None, *distances: int) -> None: ...

def run_mmad(
    c: Array, a: Array, b: Array, sizes: tuple[int, int, int], types: tuple[DType, DType, DType], a_layout: int, *,
    k_aligned: bool = False, accumulate: bool = False, bias: Array | None = None, saturate: bool = False,
    hf32_bits: int = 0, hf32_ties_away: bool = False, a_scales: Array | None = None, b_scales: Array | None = None,
    sparse_index: Array | None = None, level: str | None = None,
) -> None: ...  # fmt: skip

class Jobs(Routine):
    def __init__(self, jobs: list[Job], pool: ThreadPool, origins: list[int]) -> None: ...
