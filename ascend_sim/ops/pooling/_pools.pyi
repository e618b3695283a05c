from collections.abc import Sequence

from ascend_sim.dtypes import Array, DType
from ascend_sim.host._routines import Routine
from ascend_sim.host._threads import ThreadPool
from ascend_sim.ops.common.windows import Axis

class Passes(Routine): ...

class Pool(Passes):
    def __init__(
        self, pool: ThreadPool, dtype: DType, shape: Sequence[int], first_axis: int, axes: Sequence[Axis], *,
        sums: bool = False, divisors: Array | None = None, saturating: bool = False,
    ) -> None: ...  # fmt: skip

class Resampler(Passes):
    def __init__(
        self, pool: ThreadPool, source: DType, to: DType, shape: Sequence[int],
        passes: Sequence[tuple[int, Array, Array | None]], *, saturating: bool = False,
    ) -> None: ...  # fmt: skip
