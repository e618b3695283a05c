"""The float32 inputs whose logarithm lies so near a tie that rounding it to double first would decide wrongly."""

from decimal import Context, Decimal

import numpy as np
import pytest

from ascend_sim.isa import _lane_loops

HARD = ["0x1.827a74p-7", "0x1.2f1fd6p+3", "0x1.bacb4ap+25", "0x1.b121a6p+76", "0x1.6351d8p+95"]


@pytest.mark.parametrize("level", _lane_loops.LEVELS)
def test_ln_gives_the_nearest_float(level):
    operands = np.ones((1, 3, 64), np.float32)
    operands[0, 0, : len(HARD)] = [float.fromhex(text) for text in HARD]
    results = np.frombuffer(_lane_loops.run(level, "ln_float32", operands.view(np.uint8), 0), np.float32)
    for text, result in zip(HARD, results, strict=False):
        exact = Decimal(float.fromhex(text)).ln(Context(prec=60))
        candidates = [np.nextafter(result, np.float32(-np.inf)), result, np.nextafter(result, np.float32(np.inf))]
        assert min(candidates, key=lambda candidate: abs(Decimal(float(candidate)) - exact)) == result
