"""Breaks a correct double-buffered kernel one step at a time, and compares the verdict with a graph search."""

import random
from collections import Counter
from typing import NamedTuple

import pytest
from support.checker import A2, F32, launch

import ascend_sim as sim
from ascend_sim import kernel

PIPES = ("MTE2", "V", "MTE3")


class Step(NamedTuple):
    call: str
    pipe: str
    flag: tuple = ()
    reads: tuple = ()
    writes: tuple = ()


def flag(call, source, destination, event):
    return Step(call, source if call == "set" else destination, (source, destination, event))


def pair(source, destination, event):
    return [flag("set", source, destination, event), flag("wait", source, destination, event)]


def correct_program(trips, depth):
    steps = []
    for trip in range(trips):
        side = trip % depth
        src, dst = f"in{side}", f"out{side}"
        is_reuse, is_reused = trip >= depth, trip + depth < trips
        steps += [flag("wait", "V", "MTE2", side)] * is_reuse
        steps += [Step("load", "MTE2", writes=(src,)), *pair("MTE2", "V", side)]
        steps += [flag("wait", "MTE3", "V", side)] * is_reuse
        steps += [Step("compute", "V", reads=(src,), writes=(dst,))]
        steps += [flag("set", "V", "MTE2", side)] * is_reused
        steps += [Step("barrier", "V"), Step("compute", "V", reads=(dst,), writes=(dst,)), *pair("V", "MTE3", side)]
        steps += [Step("store", "MTE3", reads=(dst,))]
        steps += [flag("set", "MTE3", "V", side)] * is_reused
    return steps


def mutate(steps, rng):
    """Drop a flag, one end of it or a barrier; move it; or aim it at another pipe."""
    steps = list(steps)
    at = rng.choice([index for index, step in enumerate(steps) if step.call in ("set", "barrier")])
    step, how = steps[at], rng.choice(["drop", "drop", "drop one end", "earlier", "later", "other pipe"])
    if step.call == "barrier":
        steps[at : at + 1] = [Step("barrier", rng.choice(PIPES))] if how == "other pipe" else []
        return steps
    wait = next(index for index in range(at, len(steps)) if steps[index][::2][:2] == ("wait", step.flag))
    if how == "drop":
        del steps[wait], steps[at]
    elif how == "drop one end":
        del steps[rng.choice([at, wait])]
    elif how == "earlier":
        steps.insert(max(0, at - rng.randint(1, 4)), steps.pop(at))
    elif how == "later":
        steps.insert(wait + rng.randint(1, 4), steps.pop(wait))
    else:
        steps[at], steps[wait] = pair(*rng.sample(PIPES, 2), 5)
    return steps


def model(steps, auto_sync):
    """Return the kinds of finding that fit the first faulty step. A step's ancestors happen before it."""
    ancestors, raised, gates = [], {}, {pipe: set() for pipe in PIPES}
    for index, step in enumerate(steps):
        same_pipe = {other for other in range(index) if steps[other].pipe == step.pipe}
        if step.call == "barrier" or (auto_sync and step.pipe == "V"):
            gates[step.pipe] |= same_pipe
        if step.call == "wait":
            if step.flag not in raised:
                return {"deadlock"}
            gates[step.pipe].add(raised.pop(step.flag))
        parents = gates[step.pipe] | (same_pipe if step.call == "set" else set())
        ancestors.append(parents.union(*(ancestors[parent] for parent in parents)))
        if step.call == "set" and raised.setdefault(step.flag, index) != index:
            return {"flag-set-twice"}
        kinds = {
            f"{mine[:-1]}-after-{theirs[:-1]}"
            for other in set(range(index)) - ancestors[index]
            for mine, theirs in (("reads", "writes"), ("writes", "reads"), ("writes", "writes"))
            if set(getattr(step, mine)) & set(getattr(steps[other], theirs))
        }
        if kinds:
            return kinds
    return {"flag-left-set" if raised else "clean"}


def play(y, x, steps):
    buffers = {f"{kind}{side}": kernel.alloc(F32, 64) for kind in ("in", "out") for side in range(3)}
    free_space = iter(range(0, y.size, 64))
    for step in steps:
        operands = [buffers[name] for name in step.writes + step.reads]
        if step.flag:
            source, destination, event = step.flag
            (kernel.set_flag if step.call == "set" else kernel.wait_flag)(f"{source}_{destination}", event)
        elif step.call == "barrier":
            kernel.pipe_barrier(step.pipe)
        elif step.call == "compute":
            kernel.adds(*operands, 1, 64)
        else:
            kernel.data_copy(*([*operands, x] if step.call == "load" else [y[next(free_space) :], *operands]), 64)


def verdict(steps, auto_sync):
    try:
        launch(play, steps, soc=A2, auto_sync=auto_sync)
    except sim.KernelError as error:
        return error.kind
    return "clean"


@pytest.mark.parametrize("auto_sync", [True, False])
def test_the_checker_agrees_with_the_model(auto_sync):
    rng, seen = random.Random(7), Counter()
    for _ in range(400):
        steps = correct_program(rng.randint(2, 6), rng.randint(1, 3))
        assert verdict(steps, auto_sync) == "clean"
        steps = mutate(steps, rng)
        found = verdict(steps, auto_sync)
        assert found in model(steps, auto_sync), steps
        seen[found] += 1
    assert min(seen[kind] for kind in ("clean", "deadlock", "read-after-write", "write-after-read")) >= 5
