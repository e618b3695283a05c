"""Cast and Fill on a simulated 950, against NumPy, ml_dtypes and onnxruntime, one thread each.

Run `python bench/throughput.py`. The exit status is 1 if a target is missed.
"""

import argparse
import resource
import statistics
import sys
from collections.abc import Callable
from functools import partial

import numpy as np
from harness import THREAD_SECONDS, best_times, verdict

import ascend_sim as sim
from ascend_sim import dtypes, micro, ops
from ascend_sim.isa import _lane_loops

SOC = "Ascend950PR_9589"
NAMED_PAIRS = [(a, b) for a in dtypes.ALL for b in dtypes.ALL if micro.cast_trait_name(a, b) != "cast_trait_none"]
ELEMENTS = 16 << 20
HEADER = (
    f"{'':<24}{'ours ms':>9}{'host GB/s':>11}{'NumPy ms':>10}{'ratio':>8}{'simulated cycles':>18}{'simulated GB/s':>16}"
)

Run = Callable[[], object]


def sample(size: int, src: dtypes.DType, dst: dtypes.DType) -> np.ndarray:
    """Return values in the range of both types, where NumPy's result is defined."""
    low = 0 if "uint" in (src.kind, dst.kind) else -120
    return np.resize(np.random.default_rng(0).uniform(low, 120, 1_000_003).astype(src.numpy), size)


def memory_overhead_mb(size: int) -> float:
    """Return the process's peak memory minus the tensors. Call this before anything else allocates."""
    dev = sim.Device(SOC, threads=1)
    x = ops.fill(size, dev.tensor(1.5, np.float32))
    for _ in range(5):
        ops.cast(x, np.float16)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return (peak - size * (4 + 2)) / 1e6


def onnxruntime_cast(x: np.ndarray) -> Run:
    import onnxruntime
    from onnx import TensorProto, helper

    graph = helper.make_graph(
        [helper.make_node("Cast", ["x"], ["y"], to=TensorProto.FLOAT16)],
        "cast",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, x.shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT16, x.shape)],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    return partial(session.run, None, {"x": x})


def compare(
    dev: sim.Device, label: str, read: int, rounds: int, ours: Callable[[], sim.Tensor], **peers: Run
) -> dict[str, float]:
    """Check our result against NumPy's, print a row, and return how many times as fast as each peer we are."""
    with dev.profile() as profile:
        result = ours().numpy()
    (task,) = profile.tasks
    if task.fidelity != "instruction" or result.tobytes() != np.asarray(peers["numpy"]()).tobytes():
        raise SystemExit(f"{label}: the result is not NumPy's, or did not come from simulated instructions")
    moved, times = read + result.nbytes, best_times({"ours": ours, **peers}, rounds)
    print(
        f"{label:<24}{times['ours'] * 1e3:9.2f}{moved / times['ours'] / 1e9:11.1f}{times['numpy'] * 1e3:10.2f}"
        f"{times['numpy'] / times['ours']:8.2f}{task.cycles:18,}{moved / task.duration_us / 1e3:16.0f}",
        flush=True,
    )
    for peer in peers.keys() - {"numpy"}:
        print(f"{'  against ' + peer:<44}{times[peer] * 1e3:10.2f}{times[peer] / times['ours']:8.2f}")
    return {peer: times[peer] / times["ours"] for peer in peers}


def compare_cast(dev: sim.Device, src: dtypes.DType, dst: dtypes.DType, size: int, rounds: int) -> dict[str, float]:
    x = sample(size, src, dst)
    peers: dict[str, Run] = {"numpy": partial(x.astype, dst.numpy)}
    if (src, dst) == (dtypes.FLOAT32, dtypes.FLOAT16):
        peers["onnxruntime"] = onnxruntime_cast(x)
    return compare(dev, f"{src} to {dst}", x.nbytes, rounds, partial(ops.cast, dev.tensor(x), dst), **peers)


def second_thread_gains(size: int, rounds: int) -> dict[str, float]:
    """Return the speed-up from a second thread, by engine."""
    gains = {}
    devices = {threads: sim.Device(SOC, threads=threads) for threads in (1, 2)}
    for src, dst in ((dtypes.FLOAT32, dtypes.FLOAT16), (dtypes.FLOAT32, dtypes.FLOAT64)):
        x = sample(size, src, dst)
        runs = {threads: partial(ops.cast, dev.tensor(x), dst) for threads, dev in devices.items()}
        with devices[1].profile() as profile:
            runs[1]()
        times = best_times(runs, rounds, min_seconds=THREAD_SECONDS * min(size / ELEMENTS, 1))
        engine = profile.tasks[0].engine
        label, gains[engine] = f"{src} to {dst} on the {engine}", times[1] / times[2]
        print(f"{label:<58}{times[1] / times[2]:8.2f}x   {times[1] * 1e3:.2f} ms to {times[2] * 1e3:.2f} ms")
    return gains


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--elements", type=int, default=ELEMENTS, help="of each tensor; the targets are for the default"
    )
    parser.add_argument("--rounds", type=int, default=7, help="the best of this many runs counts")
    arguments = parser.parse_args()
    size, rounds = arguments.elements, arguments.rounds
    if min(size, rounds) < 1:
        parser.error("--elements and --rounds must be at least 1")

    overhead = memory_overhead_mb(size)
    dev = sim.Device(SOC, threads=1)
    print(
        f"{SOC}, {size:,} elements, {_lane_loops.LEVEL} lane loops, best of {rounds}. A ratio above 1 is in our favour."
    )
    print(f"\n{HEADER}")
    casts = {pair: compare_cast(dev, *pair, size, rounds) for pair in NAMED_PAIRS}
    ours = partial(ops.fill, size, dev.tensor(1.5, np.float32))
    fill = compare(dev, "Fill float32", 0, rounds, ours, numpy=partial(np.full, size, 1.5, np.float32))

    print("\nWhat a second host thread gains")
    gains = second_thread_gains(size, 3 * rounds)

    print("\nTargets")
    to_half = casts[dtypes.FLOAT32, dtypes.FLOAT16]
    mean = statistics.geometric_mean(ratios["numpy"] for ratios in casts.values())
    met = [
        verdict("float32 to float16, against NumPy", to_half["numpy"], 3),
        verdict("float32 to float16, against onnxruntime", to_half["onnxruntime"], 0.8),
        verdict(f"geometric mean of {len(casts)} pairs, against NumPy and ml_dtypes", mean, 2.5),
        verdict("two threads against one, on an AICPU task", gains["AI_CPU"], 1.6),
        verdict("Fill, against np.full", fill["numpy"], 1),
        verdict("peak memory of the process, beyond inputs and outputs", overhead, 100, unit=" MB", at_most=True),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
