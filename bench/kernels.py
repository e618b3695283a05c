"""Times the fused GELU kernel, and a sum and a tiled product in Ascend C, against NumPy.

It also times the first call of each example. Run `python bench/kernels.py`.
"""

import functools
import runpy
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from harness import best_times, verdict
from threadpoolctl import threadpool_limits

import ascend_sim as sim
from ascend_sim import ascendc

EXAMPLES = Path(__file__).parent.parent / "examples"
GELU = runpy.run_path(str(EXAMPLES / "gelu.py"))
ELEMENTS = 4 << 20
BLOCKS = 64
ROUNDS = 25
SIDE, CUBE_CORES, PRODUCT_ROUNDS = 2048, 24, 5
TARGETS = {"checker off": 3, "checker on": 6}
SUM_ELEMENTS, SUM_BLOCKS, SUM_TARGETS = 16 << 20, 8, {"checker off": 10, "checker on": 20}
FIRST_CALL = """
import runpy, sys, time
main = runpy.run_path(sys.argv[1])["main"]
start = time.perf_counter()
main()
print(time.perf_counter() - start)
"""


def numpy_gelu(x: np.ndarray) -> np.ndarray:
    return x / (1 + np.exp(GELU["SCALE"] * (x + GELU["CUBIC"] * (x * x * x))))


def simulated_gelu(x: np.ndarray, threads: int, check: bool) -> Callable[[], None]:
    dev = sim.Device("Ascend950PR_9589", threads=threads)
    source, result = dev.tensor(x), dev.empty(x.shape, x.dtype)

    def launch() -> None:
        dev.launch(GELU["gelu_kernel"], BLOCKS, result, source, check=check)

    launch()
    np.testing.assert_allclose(result.numpy(), numpy_gelu(x), rtol=1e-5)
    return launch


def thread_verdicts(best: dict[Any, float]) -> list[bool]:
    """`best` has NumPy's time, and ours by the checker's state and the number of threads."""
    met = []
    for name, target in TARGETS.items():
        one, two = best[name, 1], best[name, 2]
        met.append(verdict(f"{name}: time on one thread, against NumPy's", one / best["numpy"], target, at_most=True))
        met.append(verdict(f"{name}: two threads against one, {1e3 * one:.1f} ms", one / two, 1.6))
    return met


def simulated_sum(x: np.ndarray, y: np.ndarray, threads: int, check: bool) -> Callable[[], object]:
    dev = sim.Device("Ascend950PR_9589", threads=threads)
    add, z = ascendc.compile(EXAMPLES / "add.asc", soc=dev.soc).add, dev.empty(SUM_ELEMENTS, np.float32)
    launch = functools.partial(dev.launch, add, SUM_BLOCKS, z, dev.tensor(x), dev.tensor(y), SUM_ELEMENTS, check=check)
    launch()
    np.testing.assert_array_equal(z.numpy(), x + y)
    return launch


def sum_verdicts() -> list[bool]:
    x, y = np.random.default_rng(0).random((2, SUM_ELEMENTS), np.float32)
    runs = {(name, n): simulated_sum(x, y, n, name == "checker on") for name in SUM_TARGETS for n in (1, 2)}
    best = best_times({"numpy": lambda: x + y, **runs}, 2 * PRODUCT_ROUNDS)
    print(f"\nAscend C sum of {SUM_ELEMENTS:,} float32. NumPy takes {1e3 * best['numpy']:.1f} ms.")
    met = [
        verdict(f"{name}: time on one thread, against NumPy's", best[name, 1] / best["numpy"], target, at_most=True)
        for name, target in SUM_TARGETS.items()
    ]
    # Without the checker, most of the work is the kernel's own code and its timing, which stay on one thread.
    print(f"{'checker off: two threads against one':<58}{best['checker off', 1] / best['checker off', 2]:8.2f}x")
    return [*met, verdict("checker on: two threads against one", best["checker on", 1] / best["checker on", 2], 1.6)]


def simulated_product(a: np.ndarray, b: np.ndarray, threads: int, check: bool) -> Callable[[], object]:
    dev = sim.Device("Ascend910B2", threads=threads)
    matmul, c = ascendc.compile(EXAMPLES / "matmul.asc", soc=dev.soc).matmul, dev.empty((SIDE, SIDE), np.float32)
    arguments = c, dev.tensor(a), dev.tensor(b), SIDE, SIDE, SIDE
    launch = functools.partial(dev.launch, matmul, CUBE_CORES, *arguments, check=check)
    launch()
    np.testing.assert_allclose(c.numpy(), a.astype(np.float32) @ b.astype(np.float32), atol=2e-3)
    return launch


def product_verdicts() -> list[bool]:
    a, b = np.random.default_rng(0).standard_normal((2, SIDE, SIDE), np.float32).astype(np.float16)
    wide_a, wide_b = a.astype(np.float32), b.astype(np.float32)
    runs = {(name, n): simulated_product(a, b, n, name == "checker on") for name in TARGETS for n in (1, 2)}
    with threadpool_limits(1):
        best = best_times({"numpy": lambda: wide_a @ wide_b, **runs}, PRODUCT_ROUNDS)
    print(f"\nAscend C float16 product of {SIDE}^3 on {CUBE_CORES} cores. NumPy's float32 takes {best['numpy']:.2f} s.")
    return thread_verdicts(best)


def main() -> int:
    x = np.random.default_rng(0).standard_normal(ELEMENTS, np.float32)
    runs = {(name, threads): simulated_gelu(x, threads, name == "checker on") for name in TARGETS for threads in (1, 2)}
    best = best_times({"numpy": lambda: numpy_gelu(x), **runs}, ROUNDS)
    print(f"Fused GELU of {ELEMENTS:,} float32, warm, best of {ROUNDS}. NumPy takes {1e3 * best['numpy']:.1f} ms.")
    met = thread_verdicts(best) + sum_verdicts() + product_verdicts()

    print("\nFirst call in a fresh process, after imports, with its check against NumPy")
    for path in sorted(EXAMPLES.glob("*.py")):
        command = [sys.executable, "-c", FIRST_CALL, path.name]  # in their folder, since one imports another
        output = subprocess.run(command, capture_output=True, text=True, check=True, cwd=EXAMPLES)
        met.append(verdict(path.name, float(output.stdout.split()[-1]), 1, unit=" s", at_most=True))
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
