"""Measures how processor time and peak memory scale with ten times the work, and memory over many runs.

Run `python bench/scaling.py`, on Linux, with the names of some cases or none for all.
"""

import contextlib
import io
import itertools
import multiprocessing
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import onnx
from harness import memory_mb, verdict

import ascend_sim as sim
from ascend_sim import cli

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support.graph import body, model, node
from support.replay import record, text_of, written

SOC = "Ascend310P3"  # which has both UB fusion and the layout pass
SMALL, RUNS = 2_000, 10_000
X = np.ones((16, 16), np.float32)

Work = Callable[[], object]


def chain(nodes: int) -> onnx.ModelProto:
    """Chain MatMul, element-wise nodes that fuse with it, and Softmax. Half the nodes have their own weights."""
    cycle = itertools.cycle([("MatMul", ",w{}"), ("Add", ",w{}"), ("Relu", ""), ("Softmax", "")])
    kinds = itertools.islice(cycle, nodes)
    steps = [node(op_type, f"v{at}{weight.format(at)}", f"v{at + 1}") for at, (op_type, weight) in enumerate(kinds)]
    return model(steps, {"v0": X}, f"v{nodes}", {f"w{at}": X / (at + 1) for at in range(nodes) if at % 4 < 2})


def running(graph: onnx.ModelProto, x: np.ndarray = X) -> Work:
    def work() -> object:
        session = sim.InferenceSession(graph, SOC, threads=1)
        return session.run(None, {"v0": x}), session.last_profile

    return work


def command(*words: object) -> Work:
    def work() -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            if cli.main([*map(str, words), "--soc", SOC]):
                raise SystemExit(f"ascend-sim {words[0]} failed")

    return work


def on_chain(name: str, nodes: int, folder: Path, *options: object) -> Work:
    onnx.save(chain(nodes), folder / "chain.onnx")
    return command(name, folder / "chain.onnx", "--input_shape", "v0:16,16", *options)


def elements(size: int, folder: Path) -> Work:
    x = np.ones((size, 1024), np.float32)
    return running(model([node("Mul", "v0,v0", "a"), node("Softmax", "a", "y")], {"v0": x}, "y"), x)


def wide(nodes: int, folder: Path) -> Work:
    """Keep every result live until the last node. One node in four runs on the host, which forces a launch."""
    steps = [node("Neg" if at % 4 else "Tan", "v0", f"a{at}") for at in range(nodes)]
    return running(model([*steps, node("Concat", ",".join(s.output[0] for s in steps), "y", axis=0)], {"v0": X}, "y"))


def loop(trips: int, folder: Path) -> Work:
    given, made = {"i": np.int64(0), "go": np.bool_(True), "v": X}, {"again": np.bool_(True), "w": X, "kept": X}
    steps = [node("Identity", "go", "again"), node("Neg", "v", "w"), node("Identity", "w", "kept")]
    looped = node("Loop", "trips,,v0", "y,all", body=body(steps, given, made))
    return running(model([looped], {"v0": X}, "y,all", {"trips": np.int64(trips)}))


def replay(rows: int, folder: Path) -> Work:
    """Repeat each call ten times, as in a profile of ten steps."""
    shapes = (f"{1 + at // 10},512" for at in range(rows))
    return command("replay", written(folder, text_of(record("Add", f"{s};{s}", s) for s in shapes)))


CASES: dict[str, Callable[[int, Path], Work]] = {
    "elements": elements,
    "wide": wide,
    "loop": loop,
    "check": lambda nodes, folder: on_chain("check", nodes, folder),
    "estimate": lambda nodes, folder: on_chain("estimate", nodes, folder),
    "run": lambda nodes, folder: on_chain("run", nodes, folder, "--report", folder / "report"),
    "replay": replay,
}


def cost(name: str, size: int) -> tuple[float, float]:
    """Return a case's seconds, and the MB that it and its input add to the peak."""
    before = memory_mb("VmRSS")
    with tempfile.TemporaryDirectory() as folder:
        work = CASES[name](size, Path(folder))
        start = time.process_time()
        work()
        return time.process_time() - start, memory_mb("VmHWM") - before


def growth_over_runs() -> tuple[float, float]:
    """Return the MB in use halfway, when the caches are full, and at the end. No shape repeats."""
    graph = model([node("Mul", "v0,v0", "a"), node("Relu", "a", "y")], {"v0": X[0]}, "y")
    session = sim.InferenceSession(graph, SOC, precision_mode="origin", threads=1)
    held = []
    for sizes in np.random.default_rng(0).permutation(RUNS).reshape(2, -1) + 1:
        for size in sizes:
            session.run(None, {"v0": np.ones(size, np.float32)})
            assert session.last_profile  # reading it times the run
        held.append(memory_mb("VmRSS"))
    return held[0], held[1]


def in_child(function: Callable[..., tuple[float, float]], *arguments: object) -> tuple[float, float]:
    """Run in a forked child, so each measurement starts from the same memory and caches."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
        return child.submit(function, *arguments).result()


def main() -> int:
    names, met = sys.argv[1:] or [*CASES, "runs"], []
    if unknown := set(names) - {*CASES, "runs"}:
        raise SystemExit(f"there is no case {unknown.pop()!r}; the cases are {', '.join(CASES)} and runs")
    for name in filter(CASES.__contains__, names):
        cost(name, 8)  # imports, and tables that are read once
        # The small case is run on both sides of the large one, in case the machine's speed drifts.
        first, large, last = (in_child(cost, name, size) for size in (SMALL, 10 * SMALL, SMALL))
        for what, unit, big, *small in zip(("time", "memory"), ("s", "MB"), large, first, last, strict=True):
            label = f"{name}: {what}, {big:.1f} {unit} against {statistics.mean(small):.2f}"
            met.append(verdict(label, big / statistics.mean(small), 12, at_most=True))
    if "runs" in names:
        halfway, end = in_child(growth_over_runs)
        label = f"memory after {RUNS:,} shapes, {end:.0f} MB, against halfway"
        met.append(verdict(label, end / halfway, 1.05, at_most=True))
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
