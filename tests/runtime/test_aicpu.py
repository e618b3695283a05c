import math
import os
import threading
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import ascend_sim as sim
from ascend_sim.runtime import aicpu
from ascend_sim.runtime.context import context_of
from ascend_sim.runtime.executor import launcher_list
from ascend_sim.runtime.tensor import restrided

SOC = "Ascend910B1"


def run(kernel, shape, dtype, *inputs, space=None):
    dev = inputs[0].device
    out, executor = dev.empty(shape, dtype), sim.Executor(dev)
    launcher = (space or aicpu.TaskSpace("Op")).launcher(
        dev, kernel, name="op", reason="", attributes={}, inputs=inputs, outputs=(out,)
    )
    launcher_list(executor).append(launcher)
    (task,) = executor.launch()
    return out.numpy(), task


def rounded(value, dtype):
    if not math.isfinite(value) or value == 0:
        return float(value)
    info = ml_dtypes.finfo(dtype)
    exponent = abs(value).bit_length() if isinstance(value, int) else math.frexp(value)[1]
    quantum = Fraction(2) ** (max(exponent - 1, int(info.minexp)) - int(info.nmant))
    size = round(abs(Fraction(value)) / quantum) * quantum
    return math.copysign(math.inf if size > float(info.max) else float(size), value)


def converted(value, to):
    if to.kind == "bool":
        return value != 0
    if to.kind == "complex":
        return complex(rounded(value.real, to.numpy), rounded(value.imag, to.numpy))
    value = value.real
    if to.kind == "float":
        return rounded(value, to.numpy)
    if isinstance(value, float):
        wide = np.iinfo(f"{to.kind}{max(to.bits, 32)}")
        value = 0 if math.isnan(value) else int(min(max(value, wide.min), wide.max))
    low = np.iinfo(to.numpy).min
    return (value - low) % 2**to.bits + low


@pytest.mark.parametrize("source", aicpu.DTYPES, ids=str)
@np.errstate(all="ignore")
def test_every_cast_agrees_with_exact_arithmetic(source):
    if source.kind in ("float", "complex"):
        edges = [0, math.inf, math.nan, 0.9, 300, 2049, 65519, 65520, 2**-25, 3 * 2**-25, 1e-40, 2.0**31, 2.0**63, 2e19]
        edges = np.array([*edges, 1 + 2**-11 + 2**-40, 1 + 2**-8 + 2**-40], float)
    else:
        edges = np.array([0, 1, 255, 2049, 2**31, 2**63 - 1, 2**60 + 2**36 + 1, 2**60 + 2**52 + 1])
    noise = np.random.default_rng(1).integers(0, 2 if source.kind == "bool" else 256, 8 * source.bits, np.uint8)
    values = np.concatenate([edges.astype(source.numpy), (-edges).astype(source.numpy), noise.view(source.numpy)])
    exact = (values.astype(float) if source.kind == "float" else values).tolist()
    x = sim.Device(SOC).tensor(values)
    for to in aicpu.DTYPES:
        got, _ = run(aicpu.CAST, x.shape, to, x)
        wanted = [converted(value, to) for value in exact]
        assert list(map(repr, (got.astype(float) if to.kind == "float" else got).tolist())) == list(map(repr, wanted))


@pytest.mark.parametrize("dtype", aicpu.DTYPES, ids=str)
def test_add_mul_and_fill_on_strided_inputs(dtype):
    rng, dev = np.random.default_rng(2), sim.Device(SOC)
    a, b = (rng.integers(0, 200, shape) for shape in [(700, 13), (5, 1, 700)])
    if dtype.kind == "complex":
        a, b = a + 3j, b - 7j
    a, b = a.astype(dtype.numpy), b.astype(dtype.numpy)
    x, y = dev.tensor(a).transpose(), dev.tensor(b)[..., ::-1]
    assert run(aicpu.ADD, (5, 13, 700), dtype, x, y)[0].tobytes() == (a.T + b[..., ::-1]).tobytes()
    assert run(aicpu.MUL, (5, 13, 700), dtype, x, y)[0].tobytes() == (a.T * b[..., ::-1]).tobytes()
    assert run(aicpu.FILL, 50_001, dtype, x[1, 2])[0].tobytes() == a[2, 1].tobytes() * 50_001


def test_sharding():
    assert aicpu.parallel_for(118, 2, 13) == (24, 5)
    assert aicpu.parallel_for(118, 2, 1) == (1, 118)
    assert [aicpu.shard(aicpu.FILL.equal, n, 4, 12).number for n in (7167, 7168, 35840, 35850)] == [1, 4, 4, 10]
    assert aicpu.shard(aicpu.ADD.equal, 1 << 18, 4, 12) == (4, 1 << 16)


def test_host_threads_change_nothing_and_end_on_close():
    results = []
    for threads in (1, 3):
        with sim.Device(SOC, threads=threads) as dev:
            got, task = run(aicpu.CAST, 100_000, "float16", dev.tensor(np.linspace(-9, 9, 100_000)))
            assert context_of(dev).aicpu_pool.live_workers == threads - 1
        assert context_of(dev).aicpu_pool.live_workers == 0
        results.append((got.tobytes(), task))
    assert results[0] == results[1]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_starts_its_own_workers():
    x = sim.Device(SOC, threads=2).tensor(np.ones(100_000))
    run(aicpu.CAST, x.shape, "int8", x)
    if (child := os.fork()) == 0:
        status = 1
        try:
            status = int(run(aicpu.CAST, x.shape, "int8", x)[0].sum() != x.size)
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0


def test_a_workers_fault_reaches_the_caller_and_the_pool_survives():
    x = sim.Device(SOC, threads=3).tensor(np.ones(100_000))
    with pytest.raises(sim.SimError, match="outside the memory") as caught:
        run(aicpu.CAST, x.shape, "int8", restrided(x, x.shape, (2,)))
    assert caught.value.status == 507018
    assert run(aicpu.CAST, x.shape, "int8", x)[0].sum() == x.size


def test_the_task_cache_ignores_shapes_and_is_bounded():
    dev, space = sim.Device(SOC), aicpu.TaskSpace("Cast", limit=3)

    def cast(size, dtype):
        run(aicpu.CAST, size, "int8", dev.tensor(np.ones(size, dtype)), space=space)
        return space.cached_tasks

    assert [cast(1, "f4"), cast(9, "f4"), cast(9, "f8")] == [1, 1, 2]
    thread = threading.Thread(target=cast, args=(1, "f4"))
    thread.start()
    thread.join()
    assert [space.cached_tasks, cast(1, "f2")] == [3, 3]
