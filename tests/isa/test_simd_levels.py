"""Every SIMD level gives the same bits."""

import functools
import itertools
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.casts import FIVE, PAIRS, assert_same, inputs, sample
from support.reference.formats import BITS

from ascend_sim import dtypes
from ascend_sim.isa import _lane_loops
from ascend_sim.isa.enums import RoundMode

SATURATE, KEEP_NAN, FLUSH = 1, 2, 4
LEVELS = [
    pytest.param(
        level, marks=pytest.mark.skipif(level not in _lane_loops.LEVELS, reason=f"this processor lacks {level}")
    )
    for level in ("portable", "avx2", "avx512")
]
CAST_LOOPS = {
    f"cast_{src}_{dst}": pair for (src, dst), pair in PAIRS.items() if f"cast_{src}_{dst}" in _lane_loops.NAMES
}
FUSED_CASTS = sorted(name for name in _lane_loops.NAMES if name.startswith(("packed_", "unpacked_")))
# The operands that hold a predicate, by how the loop's name starts.
PREDICATES = "select|zero_inactive|squeeze|count_below|collect_bits|histogram|add_c_|sub_c_"
TWO_PARTS = "arange|unpack|pack_into_half|histogram|spread_bits|exp_sub_float16|muls_cast"


def mode_word(flags=0, round_mode="CAST_NONE", part=0, src="bool", dst="bool"):
    return flags | RoundMode[round_mode].value << 4 | part << 8 | dtypes.of(src).code << 16 | dtypes.of(dst).code << 24


def as_rows(a, b, c):
    return np.stack([np.resize(x.view(np.uint8), (-(-a.nbytes // 256), 256)) for x in (a, b, c)], axis=1)


@functools.cache
def operands(name):
    """Every input against shuffled ones, special values against each other, and random bytes."""
    rng, every = np.random.default_rng(3), inputs(name)
    special = np.array(list(itertools.product(sample(name, 16), repeat=3))).T.copy()
    shuffled = as_rows(every, rng.permutation(every), rng.permutation(every))
    return np.concatenate([shuffled, as_rows(*special), rng.integers(0, 256, (32, 3, 256), dtype=np.uint8)])


def assert_loops_agree(level, name, other, rows, mode):
    got, wanted = (np.frombuffer(_lane_loops.run(*loop, rows, mode), np.uint32) for loop in ((level, name), other))
    assert_same(got, wanted, rows[:, 0].copy().view(np.uint32).reshape(-1), f"{name} in mode {mode:#x}")


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name", CAST_LOOPS)
def test_a_fast_cast_matches_the_general_one(level, name):
    pair = CAST_LOOPS[name]
    choices = [0, SATURATE, SATURATE | KEEP_NAN][: 2 + ("float8" in pair.dst)] if pair.has_sat_mode else [0]
    for flags, mode, part in itertools.product(choices, pair.rounds or ["CAST_NONE"], range(pair.layouts)):
        flags |= SATURATE * (name == "cast_int16_uint32")
        word = mode_word(flags, mode, part, pair.src, pair.dst)
        assert_loops_agree(level, name, ("portable", "cast"), operands(pair.src), word)


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name", FUSED_CASTS)
def test_a_fused_cast_matches_the_general_one(level, name):
    kind, src, dst = name.split("_")
    rows = spread = operands(src)[::7].copy()
    if kind == "unpacked":
        narrow = rows[:, 0, :128].copy().view(f"uint{BITS[src]}")
        spread = as_rows(*[narrow.astype(f"uint{2 * BITS[src]}")] * 3)
    for flags, mode in itertools.product([0, SATURATE], ["CAST_RINT", "CAST_TRUNC"]):
        word = mode_word(flags, mode, 0, src, dst)
        got = np.frombuffer(_lane_loops.run(level, name, rows, word), np.uint16).reshape(-1, 128)
        wanted = np.frombuffer(_lane_loops.run("portable", "cast", spread, word), np.uint16).reshape(-1, 128)
        assert np.array_equal(got[:, :64], wanted[:, ::2]) if kind == "packed" else np.array_equal(got, wanted)


@pytest.mark.parametrize("level", LEVELS[1:])
@pytest.mark.parametrize("group", range(8))
def test_other_loops_match_the_portable_ones(level, group):
    for name in sorted(_lane_loops.NAMES - {"cast", *CAST_LOOPS, *FUSED_CASTS})[group::8]:
        suffix = name.rpartition("_")[2]
        element = {"complex32": "float16", "complex64": "float32"}.get(suffix, suffix if suffix in BITS else "int32")
        rows = operands(element)
        if re.match(PREDICATES, name):
            rows = rows.copy()
            predicate = rows[:, 0 if re.match("collect_bits", name) else 2]
            predicate[:] = np.random.default_rng(4).choice(np.uint8([0, 255]), predicate.shape)
        flags = [0, SATURATE, FLUSH, SATURATE | FLUSH] if "float" in element else [0, SATURATE]
        rounds = FIVE if name.startswith("truncate") else ["CAST_NONE"]
        types = ("float32", "float16") if name.startswith("muls_cast") else ()
        for fields in itertools.product(flags, rounds, range(2 if re.match(TWO_PARTS, name) else 1)):
            assert_loops_agree(level, name, ("portable", name), rows, mode_word(*fields, *types))


def run_python(level, code):
    tests = Path(__file__).parents[1]
    path = os.pathsep.join(map(str, [Path(dtypes.__file__).parents[1], tests]))
    environment = os.environ | {"ASCEND_SIM_SIMD": level, "PYTHONPATH": path}
    return subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=False)


END_TO_END = """
from ascend_sim.isa import _lane_loops
from support.casts import *
case = inputs("float32"), "float32", "float16"
print(_lane_loops.LEVEL, (cast_values(*case, "cast_trait_float_2_half") == expected(*case)).all())
"""


@pytest.mark.parametrize("level", LEVELS)
def test_the_environment_forces_a_level(level):
    done = run_python(level, END_TO_END)
    assert done.stdout.split() == [level, "True"], done.stderr


@pytest.mark.parametrize("level", sorted({"sse9", "avx2", "avx512"} - set(_lane_loops.LEVELS)))
def test_a_bad_or_unavailable_level_is_refused(level):
    last_line = run_python(level, END_TO_END).stderr.splitlines()[-1]
    assert all(word in last_line for word in ("SimError", "ASCEND_SIM_SIMD", level, *_lane_loops.LEVELS))
