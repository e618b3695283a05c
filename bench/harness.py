"""Helpers for the benchmarks. Speed is always a ratio to a peer timed in the same run."""

import os
import sys
import time
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from typing import TypeVar

_K = TypeVar("_K", bound=Hashable)
THREAD_SECONDS = 5
"""How long to compare thread counts. A virtual machine's second core is slow for seconds at a time."""

if os.environ.get("OPENBLAS_CORETYPE"):
    sys.exit(
        "Unset OPENBLAS_CORETYPE: it keeps NumPy's BLAS from this processor's own kernels, which bends the ratios."
    )


def best_times(
    runs: Mapping[_K, Callable[[], object]], rounds: int, clock: Callable[[], float] = time.perf_counter, *,
    min_seconds: float = 0,
) -> dict[_K, float]:  # fmt: skip
    """Return each run's shortest warm time in seconds. Runs alternate, so noise affects all alike."""
    for run in runs.values():
        run()
    best, end = dict.fromkeys(runs, float("inf")), time.perf_counter() + min_seconds
    while (rounds := rounds - 1) >= 0 or time.perf_counter() < end:
        for key, run in runs.items():
            start = clock()
            run()
            best[key] = min(best[key], clock() - start)
    return best


def memory_mb(field: str) -> float:
    """Read this process's "VmRSS", or its peak, "VmHWM", on Linux."""
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) * 1024 / 1e6


def verdict(label: str, value: float, target: float, *, unit: str = "x", at_most: bool = False) -> bool:
    """Print a figure beside its target, and return whether it meets it."""
    met = value <= target if at_most else value >= target
    bound = f"{'at most' if at_most else 'at least'} {target:g}{unit}"
    print(f"{label:<58}{value:8.2f}{unit:<4}{bound:<17}{'met' if met else 'MISSED'}", flush=True)
    return met
