"""Warm runs of six models in float16 on a 310P3, against onnxruntime in float32. The weights are seeded."""

import argparse
import multiprocessing
import os
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from harness import THREAD_SECONDS, best_times, memory_mb, verdict
from networks import seeded

SOC = "Ascend310P3"
MAX_RATIOS = {"MiniLM": 2}
MAX_DEVIATION = 0.05
_FIRST_STEPS = 2  # are compiled in full
_Feeds = dict[str, np.ndarray]


def _ours(path: Path, threads: int = 1) -> Any:
    import ascend_sim as sim

    return sim.InferenceSession(path, SOC, threads=threads)


def _peer(path: Path) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options)


def _cold(load: Callable[[Path], Any], path: Path, feeds: _Feeds) -> tuple[float, float]:
    """Return the seconds to import, load and run once, and the peak MB after two more runs."""
    start = time.perf_counter()
    session = load(path)
    session.run(None, feeds)
    getattr(session, "last_profile", None)  # reading it times the run
    seconds = time.perf_counter() - start
    for _ in range(2):
        session.run(None, feeds)
    # ru_maxrss would start from the parent's peak.
    if sys.platform == "linux":
        return seconds, memory_mb("VmHWM")
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def _in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        return fresh.submit(function, *arguments).result()


def _growing_cache(model: onnx.ModelProto, sessions: dict[str, Any], steps: int) -> bool:
    """Time a decoder whose cache has a new length at every step. The sum counts, so garbage collections do too."""
    seconds = dict.fromkeys(("ours", "profile", "peer"), 0.0)
    for at in range(_FIRST_STEPS + steps):
        feeds = seeded.feeds(model, seeded.CACHED_TOKENS + 1 + at)
        work = {key: partial(session.run, None, feeds) for key, session in sessions.items()}
        for key, step in (work | {"profile": lambda: sessions["ours"].last_profile}).items():
            start = time.process_time()
            step()
            seconds[key] += (time.process_time() - start) * (at >= _FIRST_STEPS)
    ratio, with_profile = seconds["ours"] / seconds["peer"], (seconds["ours"] + seconds["profile"]) / seconds["peer"]
    is_met = verdict("Decoder: with a cache that grows, over onnxruntime's", ratio, 4, at_most=True)
    print(f"{'Decoder: the same, if each step reads its profile':<58}{with_profile:8.2f}x")
    return is_met


def _measure(name: str, path: Path, args: argparse.Namespace, met: list[bool]) -> float:
    """Print one model's figures, and return its time over onnxruntime's."""
    model = seeded.with_weights(seeded.GRAPHS[name]())
    onnx.save(model, path)
    feeds, sessions = seeded.feeds(model), {"ours": _ours(path), "peer": _peer(path)}
    ours, peer = (session.run(None, feeds)[0] for session in sessions.values())
    if not np.linalg.norm(ours - peer) <= MAX_DEVIATION * np.linalg.norm(peer):
        sys.exit(f"{name}: the results differ from onnxruntime's")
    runs = {key: partial(session.run, None, feeds) for key, session in sessions.items()}
    best = best_times(runs, args.rounds, time.process_time)
    label, ratio = f"{name}: {1e3 * best['ours']:.0f} ms, over onnxruntime's", best["ours"] / best["peer"]
    met.append(verdict(label, ratio, MAX_RATIOS.get(name, 4), at_most=True))
    if args.quick:
        return ratio
    if name == "Decoder":
        met.append(_growing_cache(model, sessions, 3 * args.rounds))
    if (os.cpu_count() or 1) > 1:
        by_threads = {1: runs["ours"], 2: partial(_ours(path, 2).run, None, feeds)}
        best = best_times(by_threads, args.rounds, min_seconds=THREAD_SECONDS)
        met.append(verdict(f"{name}: speed on two threads, over one", best[1] / best[2], 1.6))
    del model, sessions, runs
    (seconds, ours), (_, peer) = (_in_new_process(_cold, load, path, feeds) for load in (_ours, _peer))
    met.append(verdict(f"{name}: load and first run", seconds, 10, unit=" s", at_most=True))
    met.append(verdict(f"{name}: peak memory {ours:.0f} MB, over onnxruntime's", ours / peer, 2, at_most=True))
    return ratio


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", action="append", choices=seeded.GRAPHS, help="by default, all")
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--quick", action="store_true", help="measure only the warm runs on one thread")
    args, met = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        ratios = [_measure(name, Path(folder, f"{name}.onnx"), args, met) for name in args.model or seeded.GRAPHS]
    met.append(verdict("Geometric mean, over onnxruntime's", statistics.geometric_mean(ratios), 2.5, at_most=True))
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
