"""Tiny launches and real models, against onnxruntime on the same threads. The first run downloads the models."""

import argparse
import multiprocessing
import os
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from harness import best_times, memory_mb, verdict

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from models import zoo

SOCS = ("Ascend310P3", "Ascend910B4", "Ascend950PR_9589")
MB = 1e6
CALLS = 200


def _cold(path: Path, feeds: dict, soc: str, threads: int) -> tuple[float, float]:
    """In a new process, return the seconds to import, load and run once, and the peak MB after three more runs."""
    start = time.perf_counter()
    import ascend_sim as sim

    session = sim.InferenceSession(path, soc, threads=threads)
    session.run(None, feeds)
    seconds = time.perf_counter() - start
    for _ in range(3):
        session.run(None, feeds)
    # ru_maxrss would start from the parent's peak.
    if sys.platform == "linux":
        return seconds, memory_mb("VmHWM")
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / MB


def _warm_ratios(path: Path, feeds: dict, threads: int, rounds: int) -> dict[str, float]:
    import onnxruntime

    import ascend_sim as sim

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Otherwise its idle workers spin while we are timed. They still spin during its own runs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    sessions = {soc: sim.InferenceSession(path, soc, threads=threads) for soc in SOCS}
    sessions["peer"] = onnxruntime.InferenceSession(path, options)
    best = best_times({key: lambda s=session: s.run(None, feeds) for key, session in sessions.items()}, rounds)
    return {soc: best[soc] / best["peer"] for soc in SOCS}


def _repeat(run: Callable[[], object]) -> None:
    for _ in range(CALLS):
        run()


def _tiny_launches(threads: int) -> dict[str, tuple[float, float]]:
    """Return the microseconds of each warm call on eight elements, for us and for onnxruntime."""
    import numpy as np
    import onnxruntime
    from support.graph import model, node

    import ascend_sim as sim

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    x, value = np.ones(8, np.float32), np.float32([1.5])
    nodes = {
        "Add": (node("Add", "a,b", "y"), {"a": x, "b": x}),
        "Cast": (node("Cast", "a", "y", to=10), {"a": x}),
        "Fill": (node("ConstantOfShape", "dims", "y", value=value), {"dims": np.int64([8])}),
    }
    models = {name: (model([step], feeds, "y").SerializeToString(), feeds) for name, (step, feeds) in nodes.items()}
    runs = {name: partial(onnxruntime.InferenceSession(m, options).run, None, f) for name, (m, f) in models.items()}
    dev, (adding, feeds) = sim.Device(SOCS[1], threads=threads), models["Add"]
    session = sim.InferenceSession(adding, SOCS[1], threads=threads)
    ours = {
        "ops.add": ("Add", partial(sim.ops.add, dev.tensor(x), dev.tensor(x))),
        "ops.cast": ("Cast", partial(sim.ops.cast, dev.tensor(x), np.float16)),
        "ops.fill": ("Fill", partial(sim.ops.fill, 8, dev.tensor(value))),
        "session.run of one Add, with its three Casts": ("Add", partial(session.run, None, feeds)),
    }
    runs |= {label: run for label, (_, run) in ours.items()}
    best = best_times({key: partial(_repeat, run) for key, run in runs.items()}, 30, time.thread_time)
    return {label: (1e6 * best[label] / CALLS, 1e6 * best[peer] / CALLS) for label, (peer, _) in ours.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--rounds", type=int, default=12)
    args, met = parser.parse_args(), []
    for label, (ours, peer) in _tiny_launches(args.threads).items():
        met.append(verdict(f"{label}: {ours:.0f} us", ours / peer, 10, at_most=True))
    for name in ("minilm", "resnet-50"):
        path, feeds = zoo.MODELS[name].path(), zoo.MODELS[name].feeds(1)
        for soc, ratio in _warm_ratios(path, feeds, args.threads, args.rounds).items():
            met.append(verdict(f"{name}, {soc}: warm run over onnxruntime's", ratio, 4, at_most=True))
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            seconds, memory = fresh.submit(_cold, path, feeds, SOCS[1], args.threads).result()
        met.append(verdict(f"{name}: load and first run", seconds, 10, unit=" s", at_most=True))
        allowed = round(3 * path.stat().st_size / MB + 300)
        met.append(verdict(f"{name}: peak memory of the process", memory, allowed, unit=" MB", at_most=True))
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
