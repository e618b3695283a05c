"""Users' kernels: the fused GELU against whole-array NumPy, and the first call of each example.

Run `python bench/kernels.py`.
"""

import runpy
import subprocess
import sys
import time
from collections.abc import Callable, Hashable
from pathlib import Path

import numpy as np

import ascend_sim as sim

EXAMPLES = Path(__file__).parent.parent / "examples"
GELU = runpy.run_path(str(EXAMPLES / "gelu.py"))
ELEMENTS = 4 << 20
BLOCKS = 64
ROUNDS = 9
TARGETS = {"checker off": 3, "checker on": 6}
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


def best_times(runs: dict[Hashable, Callable[[], object]]) -> dict[Hashable, float]:
    """Interleaved, so that a busy moment of the host falls on all alike."""
    best = dict.fromkeys(runs, float("inf"))
    for _ in range(ROUNDS):
        for name, run in runs.items():
            start = time.perf_counter()
            run()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def verdict(value: float, target: float) -> str:
    return f"target {target}: {'met' if value <= target else 'MISSED'}"


def main() -> None:
    x = np.random.default_rng(0).standard_normal(ELEMENTS, np.float32)
    runs = {(name, threads): simulated_gelu(x, threads, name == "checker on") for name in TARGETS for threads in (1, 2)}
    best = best_times({"numpy": lambda: numpy_gelu(x), **runs})
    print(f"Fused GELU of {ELEMENTS:,} float32, warm, best of {ROUNDS}")
    print(f"  {'NumPy':18}{1e3 * best['numpy']:7.1f} ms")
    for name, target in TARGETS.items():
        one, two = best[name, 1], best[name, 2]
        ratio = one / best["numpy"]
        print(f"  {name:18}{1e3 * one:7.1f} ms  {ratio:5.2f} x NumPy ({verdict(ratio, target)})", end="")
        print(f"; two threads are {one / two:.2f} x as fast")

    print("First call in a fresh process, after imports, with its check against NumPy")
    for path in sorted(EXAMPLES.glob("*.py")):
        output = subprocess.run([sys.executable, "-c", FIRST_CALL, path], capture_output=True, text=True, check=True)
        seconds = float(output.stdout.split()[-1])
        print(f"  {path.name:18}{seconds:7.2f} s   ({verdict(seconds, 1)})")


if __name__ == "__main__":
    main()
