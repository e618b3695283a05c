"""Seeded nests of If, Loop and Scan against onnxruntime. Values stay small whole numbers, so every mode is exact."""

import itertools
import random

import numpy as np
import pytest
from support.graph import A2, A5, P3, assert_same, by_onnxruntime
from support.passes import parsed

import ascend_sim as sim

CONSTANTS = """<float[4] w = {1, -2, 3, 0}, float low = {-9}, float high = {9}, float zero = {0}, bool yes = {1},
    bool no = {0}, int64 two = {2}, int64 none = {0}, int64[1] first = {0}>"""


class Writer:
    def __init__(self, rng):
        self.rng, self.numbers = rng, itertools.count()

    def name(self):
        return f"v{next(self.numbers)}"

    def body(self, scope, depth, inputs, outputs):
        """The text of a body that sees `scope`. Each output is any value that it can see."""
        lines, seen = self.lines([*scope, *inputs], depth + 1)
        names = [self.name() for _ in range(outputs)]
        lines += [f"{name} = Identity({self.rng.choice(seen[-4:] * 3 + seen)})" for name in names]
        return ", ".join(f"float[4] {name}" for name in names), " ".join(lines)

    def line(self, scope, depth, out):
        rng, t = self.rng, self.name()
        a, b = rng.choice(scope[-3:]), rng.choice(scope)
        positive = f"{t}s = ReduceSum<keepdims=0>({a}) {t}c = Greater({t}s, zero)"
        match rng.randrange(8 if depth < 2 else 5):
            case 0:
                return f"{t} = {rng.choice(['Add', 'Mul', 'Sub'])}({a}, {b}) {out} = Clip({t}, low, high)"
            case 1:
                return f"{out} = {rng.choice(['Neg', 'Relu', 'Identity', 'Sign'])}({a})"
            case 2:
                return f"{t} = CumSum({a}, none) {out} = Clip({t}, low, high)"
            case 3:
                return f"{t} = SequenceConstruct({a}, {b}) {out} = SequenceAt({t}, none)"
            case 4:
                return f"{t} = NonZero({a}) {t}n = Size({t}) {t}f = Cast<to=1>({t}n) {out} = Max({b}, {t}f)"
            case 5:
                branches = (self.body(scope, depth, [], 1) for _ in range(2))
                then, other = (f"g () => ({ports}) {{ {lines} }}" for ports, lines in branches)
                condition = rng.choice([f"{t}c", f"{t}c", "yes", "no"])
                return f"{positive} {out} = If<then_branch = {then}, else_branch = {other}>({condition})"
            case 6:
                ports, lines = self.body(scope, depth, [f"{t}a", f"{t}b"], 3)
                head = f"g (int64 {t}i, bool {t}go, float[4] {t}a, float[4] {t}b) => (bool {t}on, {ports})"
                count = rng.choice(["two", "n"])
                loop = f"Loop<body = {head} {{ {t}on = Identity({t}go) {lines} }}>({count}, yes, {a}, {b})"
                largest = f"{t}m = ReduceMax<axes=[0], keepdims=0>({t}all)"
                return f"{t}p, {t}q, {t}all = {loop} {largest} {out} = Min({t}p, {t}q, {t}m)"
            case _:
                ports, lines = self.body(scope, depth, [f"{t}a", f"{t}b"], 2)
                rows = f"{t}u = Unsqueeze({b}, first) {t}r = Concat<axis=0>({t}u, {t}u)"
                scan = f"Scan<num_scan_inputs=1, body = g (float[4] {t}a, float[4] {t}b) => ({ports}) {{ {lines} }}>"
                return f"{rows} {t}p, {t}all = {scan}({a}, {t}r) {t}m = Gather({t}all, none) {out} = Max({t}p, {t}m)"

    def lines(self, scope, depth):
        lines, scope = [], list(scope)
        for _ in range(self.rng.randrange(1, 4) if depth else 5):
            lines.append(self.line(scope, depth, out := self.name()))
            scope.append(out)
        return lines, scope


@pytest.mark.parametrize("seed", range(16))
def test_every_mode_gives_onnxruntimes_values(seed, monkeypatch):
    for module in ("replay.trips", "control_flow"):
        monkeypatch.setattr(f"ascend_sim.graph.execute.{module}.FIRST_TRIP", 2)
    rng = random.Random(seed)
    lines, names = Writer(rng).lines(["w", "z", "x"], 0)
    outputs = ", ".join(f"float[4] {name}" for name in names[-3:])
    proto = parsed(f"g (float[4] x, float[4] z, int64 n) => ({outputs}) {CONSTANTS} {{ {' '.join(lines)} }}")
    for mode in ("origin", "fp16", "mixed_float16"):
        session = sim.InferenceSession(proto, rng.choice([P3, A2, A5]), precision_mode=mode)
        for trips in (1, 5, 5):
            feeds = {name: np.float32(rng.choices(range(-3, 4), k=4)) for name in "xz"} | {"n": np.array(trips)}
            assert_same(session.run(None, feeds), by_onnxruntime(proto, feeds))
        assert session.estimate().peak_bytes
