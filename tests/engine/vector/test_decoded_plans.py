"""With the checker off, a built-in plan is decoded once. It must give what the checked engine gives."""

import numpy as np
import pytest
from support.ops import ONE_OF_EACH_KIND, bits_of, device

from ascend_sim import dtypes, kernel
from ascend_sim.isa._lane_loops import take_overflows
from ascend_sim.launch.plan import BlockShare, Plan
from ascend_sim.ops.reductions import norms, reduce, softmax
from ascend_sim.runtime.context import context_of

CASES = {
    "ragged rows": ((150, 49), softmax.softmax),
    "rows in pieces": ((4, 5003), softmax.log_softmax),
    "columns": ((37, 200), lambda x: softmax.softmax(x, axis=0)),
    "narrow rows": ((333, 32), lambda x: norms.layer_norm(x, x[0], x[1])),
    "statistics": ((70, 200), lambda x: reduce.reduce("ReduceSumSquare", x, axes=[1])),
}


@pytest.mark.parametrize("family", ONE_OF_EACH_KIND)
@pytest.mark.parametrize("case", CASES)
def test_the_bits_and_flags_are_those_of_the_engine(family, case, monkeypatch):
    shape, operator = CASES[case]
    x = np.random.default_rng(0).standard_normal(shape).astype(np.float16)
    x[2, 5], x[3, 7] = 3000, np.nan

    def result(dev):
        take_overflows()
        return bits_of(operator(dev.tensor(x)).numpy()).tobytes(), take_overflows()

    expected = result(device(family, small=True))
    monkeypatch.delattr(Plan, "run_on_engine")
    assert result(device(family, small=True, threads=2, checked=False)) == expected


def test_a_plan_with_an_instruction_that_is_not_decoded_runs_on_the_engine():
    def add_to(total):
        tile = kernel.alloc("float32", 8)
        kernel.duplicate(tile, 2, 8)
        kernel.set_atomic_add("float32")
        kernel.data_copy(total, tile, 8)
        kernel.set_atomic_none()

    core_pool, total = context_of(device("910B", checked=False)).core_pool, np.ones(8, np.float32)
    plan = Plan(core_pool, add_to, [(dtypes.FLOAT32, 8)], [BlockShare((0,), ())] * 3)
    plan.run([total.ctypes.data])
    assert plan.routine() is None and total.tolist() == [7] * 8
