"""Breaks one edge of a random mixed kernel, and compares the verdict with a graph search."""

import random
from collections import Counter

import numpy as np
import pytest
from support.checker import A2, A5
from support.generators import random_groups
from support.reference import happens_before

import ascend_sim as sim
from ascend_sim import kernel

RACES = {"read-after-write", "write-after-read", "write-after-write", "cross-block"}


def verdict(program):
    dev = sim.Device(program.soc, threads=1)
    data = np.random.default_rng(0).uniform(-0.2, 0.2, random_groups.SLOTS * random_groups.SLOT).astype(np.float16)
    try:
        dev.launch(kernel.mix(1, program.size - 1)(random_groups.play), program.groups, dev.tensor(data), program)
    except sim.KernelError as error:
        assert error.kind in RACES, error
        assert len(error.lines) == 2
        return error.kind
    return "clean"


def races(program):
    return happens_before.races(program, happens_before.GroupGraph)


def may_change_nothing(race):
    """A repeated store needs no order. Nor do two vector cores' stores to L1, if their values agree."""
    (a, b), memory = race, race[0].memory[1]
    if a.memory == "GM" and (a.block, a.operands) == (b.block, b.operands) and a.operands:
        return True
    return a.kind == b.kind and memory == "L1" and a.block != b.block and a.memory[0] not in (a.block, b.block)


@pytest.mark.filterwarnings("ignore:overwritten-unread")
@pytest.mark.parametrize("soc", [A2, A5])
def test_the_checker_agrees_with_the_reference(soc, monkeypatch):
    monkeypatch.setattr("ascend_sim.launch.call_sites._nodes", lambda file: ())  # naming buffers is slow
    verdicts, needed = Counter(), Counter()
    for seed in range(150):
        rng = random.Random(seed)
        program = random_groups.Builder(rng, soc).build()
        assert not races(program), program
        assert verdict(program) == "clean", (seed, program)
        edges = [step for step in program.steps if step.edge]
        for step in rng.sample(edges, min(2, len(edges))):
            mutant = random_groups.mutate(program, step, rng)
            found = verdict(mutant)
            expected = races(mutant)
            if not expected or not all(map(may_change_nothing, expected)):
                assert (found != "clean") == bool(expected), (seed, found, mutant)
            verdicts[found] += 1
            needed[f"mode {step.value}" if step.call.startswith("cross") else step.call] += found != "clean"
    assert verdicts.keys() == RACES | {"clean"}
    kinds = {"flag", "barrier", "sync_all", "mode 0", "mode 1", "mode 2", *["mode 4"] * (soc == A5)}
    assert (+needed).keys() == kinds
