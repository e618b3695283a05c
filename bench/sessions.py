"""Tiny launches, against onnxruntime on the same threads."""

import argparse
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import best_times, verdict

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

SOC = "Ascend910B4"
CALLS = 200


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
    dev, (adding, feeds) = sim.Device(SOC, threads=threads), models["Add"]
    session = sim.InferenceSession(adding, SOC, threads=threads)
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
    args, met = parser.parse_args(), []
    for label, (ours, peer) in _tiny_launches(args.threads).items():
        met.append(verdict(f"{label}: {ours:.0f} us", ours / peer, 10, at_most=True))
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
