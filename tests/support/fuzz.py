"""Seeds and mutations for the fuzzers.

`ASCEND_SIM_FUZZ=50` runs 50 times as many cases, and `ASCEND_SIM_FUZZ_SEED` gives the first seed.
"""

import os
import random

EDGES = [
    -1, -2, 0, 1, 7, 31, 33, 255, 256, 4095, 4096, 65535, 65536, 2**20, 2**31 - 1, 2**31, -(2**31), 2**32, 2**32 + 32,
    2**40, 2**58, 2**59 + 32, 2**62, 2**63 - 1, -(2**63),
]  # fmt: skip


def each_seed(count, trial):
    """The results of `trial(rng)`. A failure names its seed."""
    first, results = int(os.environ.get("ASCEND_SIM_FUZZ_SEED", 0)), []
    for seed in range(first, first + count * int(os.environ.get("ASCEND_SIM_FUZZ", 1))):
        try:
            results.append(trial(random.Random(seed)))
        except Exception as error:
            error.add_note(f"ASCEND_SIM_FUZZ_SEED={seed} starts with this case")
            raise
    return results


def sample(cases, count):
    """About `count` of the cases, evenly spaced. The scale takes more, and the seed moves them."""
    step = max(len(cases) // (count * int(os.environ.get("ASCEND_SIM_FUZZ", 1))), 1)
    return list(cases)[int(os.environ.get("ASCEND_SIM_FUZZ_SEED", 0)) % step :: step]


def mutated(rng, whole, words=()):
    """Change, drop or repeat a few bytes, or insert one of `words`."""
    data = bytearray(whole)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, length = rng.randrange(len(data) + 1), rng.choice([1, 1, 2, 8, 40])
        data[at : at + rng.choice([0, 1, 1, 1, length])] = rng.choice(
            [rng.randbytes(1), rng.randbytes(1), b"", data[at : at + length], rng.choice([b"\xff", b"\0", *words])]
        )
    return bytes(data[: rng.randrange(len(data) + 1)] if rng.random() < 0.05 else data)
