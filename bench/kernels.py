"""Times the fused GELU kernel against NumPy, and the first call of each example.

Run `python bench/kernels.py`.
"""

import runpy
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from harness import best_times, verdict

import ascend_sim as sim

EXAMPLES = Path(__file__).parent.parent / "examples"
GELU = runpy.run_path(str(EXAMPLES / "gelu.py"))
ELEMENTS = 4 << 20
BLOCKS = 64
ROUNDS = 25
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


def main() -> int:
    x = np.random.default_rng(0).standard_normal(ELEMENTS, np.float32)
    runs = {(name, threads): simulated_gelu(x, threads, name == "checker on") for name in TARGETS for threads in (1, 2)}
    best = best_times({"numpy": lambda: numpy_gelu(x), **runs}, ROUNDS)
    print(f"Fused GELU of {ELEMENTS:,} float32, warm, best of {ROUNDS}. NumPy takes {1e3 * best['numpy']:.1f} ms.")
    met = []
    for name, target in TARGETS.items():
        one, two = best[name, 1], best[name, 2]
        met.append(verdict(f"{name}: time on one thread, against NumPy's", one / best["numpy"], target, at_most=True))
        met.append(verdict(f"{name}: two threads against one, {1e3 * one:.1f} ms", one / two, 1.6))

    print("\nFirst call in a fresh process, after imports, with its check against NumPy")
    for path in sorted(EXAMPLES.glob("*.py")):
        output = subprocess.run([sys.executable, "-c", FIRST_CALL, path], capture_output=True, text=True, check=True)
        met.append(verdict(path.name, float(output.stdout.split()[-1]), 1, unit=" s", at_most=True))
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
