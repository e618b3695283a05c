import numpy as np
import pytest
import support.mistakes.blocks
import support.mistakes.cache
import support.mistakes.memory
import support.mistakes.mutexes
import support.mistakes.order
import support.mistakes.queues
import support.mistakes.values
import support.mistakes.views  # noqa: F401
from support.checker import F32, MISTAKES, X, launch, loaded, store

import ascend_sim as sim
from ascend_sim import kernel
from ascend_sim.launch.findings import kinds


def can_be_allowed(case):
    try:
        kinds.checked_kinds([case.kind])
    except sim.SimError:
        return False
    return not case.warns and "reset" not in case.kernel.__name__


@pytest.mark.parametrize("case", list(filter(can_be_allowed, MISTAKES)), ids=lambda case: case.kernel.__name__)
def test_an_allowed_finding_is_a_warning(case):
    (error,) = case.findings()
    findings = case.findings(allow=(case.kind,))
    assert (sim.KernelWarning, case.kind, error.lines[-1]) in [
        (type(each), each.kind, each.lines[-1]) for each in findings
    ]
    assert not any(isinstance(each, sim.KernelError) and each.kind == case.kind for each in findings)


def test_every_kind_is_known():
    for kind in {case.kind for case in MISTAKES}:
        try:
            kinds.checked_kinds([kind])
        except sim.SimError as error:
            assert "cannot go on" in str(error)


def test_the_rest_of_the_checker_stays_on():
    def racy(y, x, count):
        tile = kernel.alloc(F32, 128)
        kernel.data_copy(tile, x, 64)
        kernel.data_copy(y, tile, count)

    with pytest.warns(sim.KernelWarning, match="^read-after-write") as caught:
        assert (launch(racy, 64, allow=("read-after-write",))[:64] == X[:64]).all()
    assert len(caught) == 1
    with pytest.warns(sim.KernelWarning), pytest.raises(sim.KernelError, match=r"^uninitialised"):
        launch(racy, 128, allow="read-after-write")


def test_an_allowed_overrun_of_a_global_tensor_is_dropped():
    def overrun(y, x):
        tile = loaded(x)
        store(y[1000:], tile)
        store(y[1 << 30 :], tile)

    with pytest.warns(sim.KernelWarning, match="^out-of-bounds"):
        np.testing.assert_array_equal(launch(overrun, allow=["out-of-bounds"])[1000:], X[:24])


@pytest.mark.parametrize(("kind", "why"), [("deadlock", "cannot go on"), ("race", "no such kind"), (3, "no such kind")])
def test_a_kind_that_cannot_be_allowed(kind, why):
    with pytest.raises(sim.SimError, match=f"{why}.*These can: read-after-write"):
        launch(lambda y, x: None, allow=(kind,))
