"""The product routine against NumPy's float32 product, both on one thread."""

import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import threadpoolctl
from harness import best_times, verdict

import ascend_sim as sim
from ascend_sim import dtypes
from ascend_sim.isa import _products
from ascend_sim.ops import cube

SIDE, TILE = 2048, (128, 256, 64)
ROUNDS = 5
RANDOM = np.random.default_rng(0)


def _values(shape: tuple[int, ...], dtype: dtypes.DType) -> np.ndarray:
    return RANDOM.integers(-8, 8, shape, np.int8).astype(dtype.numpy)


def _in_tiles(dtype: dtypes.DType) -> Callable[[], None]:
    """The Mmads of a whole product. Their operands stay in place, as the cube's buffers do."""
    m, n, k = TILE
    types = dtype, dtype, dtypes.FLOAT32 if dtype.kind == "float" else dtypes.INT32
    a, b, c = (dtypes.to_bytes(_values((size,), each)) for size, each in zip((m * k, k * n, m * n), types, strict=True))

    def run() -> None:
        for step in range(SIDE**3 // (m * n * k)):
            _products.run_mmad(c, a, b, TILE, types, _products.ZZ, accumulate=step % (SIDE // k) > 0)

    return run


def _built_in(m: int, n: int, k: int, dtype: dtypes.DType) -> Callable[[], object]:
    dev = sim.Device("Ascend910B4", threads=1)
    return partial(cube.matmul, dev.tensor(_values((m, k), dtype)), dev.tensor(_values((k, n), dtype)))


def _ratio(run: Callable[[], object], m: int, n: int, k: int) -> float:
    peer = partial(np.matmul, _values((m, k), dtypes.FLOAT32), _values((k, n), dtypes.FLOAT32))
    with threadpoolctl.threadpool_limits(1):
        best = best_times({"ours": run, "peer": peer}, ROUNDS, time.thread_time)
    return best["ours"] / best["peer"]


def main() -> int:
    met = []
    for dtype in dtypes.named("float16 bfloat16 float32 float8_e4m3fn int8"):
        ratio = _ratio(_in_tiles(dtype), SIDE, SIDE, SIDE)
        met.append(verdict(f"Mmad in tiles, {dtype}: time over NumPy's", ratio, 2, at_most=True))
    for sizes, dtype, target in (
        ((SIDE, SIDE, SIDE), dtypes.FLOAT16, 1.5),
        ((SIDE, SIDE, SIDE), dtypes.FLOAT32, 2),
        ((8, 4096, 4096), dtypes.FLOAT16, 2),
        ((1, 4096, 4096), dtypes.FLOAT16, 1.5),
        ((4096, 1, 4096), dtypes.FLOAT16, 2),
        ((1, 4096, 4096), dtypes.FLOAT32, 2),
    ):
        label = f"MatMul {' x '.join(map(str, sizes))}, {dtype}: time over NumPy's"
        met.append(verdict(label, _ratio(_built_in(*sizes, dtype), *sizes), target, at_most=True))
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
