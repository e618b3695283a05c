"""Loads and stores through raw pointers are checked as a tensor's are, whichever compiler builds them."""

import _thread
import shutil
import threading

import numpy as np
import pytest
from support.ascendc import A2, FOLDER, line_of
from support.kernel import device, fault

import ascend_sim as sim
from ascend_sim import ascendc, cli
from ascend_sim.launch import cross_core

pytestmark = pytest.mark.filterwarnings("ignore:compiler-limit")  # the kernels call the C library on purpose
DEV = device(A2)
SOURCE = FOLDER / "raw_accesses.asc"
SEVENS = 0x07070707
STORES = [
    ("store", 1, 7), ("memcpy to", 6, 7), ("memmove to", 6, 7), ("memset", 6, SEVENS), ("struct result", 6, 7),
    ("algorithm to", 6, 7), ("half result", 1, 0x47004700), ("fill", 6, SEVENS),
]  # fmt: skip
LOADS = ["load", "memcpy from", "struct argument", "algorithm from"]


@pytest.fixture(scope="module", params=["g++", "clang++"])
def compiler(request):
    if not shutil.which(request.param):
        pytest.skip(f"no {request.param}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ASCEND_SIM_CXX", request.param)
        yield request.param


@pytest.fixture(scope="module")
def kernels(compiler):
    return ascendc.compile(SOURCE, soc=A2)


def counting():
    return DEV.tensor(np.arange(64, dtype=np.int32))


def unwritten():
    return DEV.empty(64, np.int32)


def assert_finding(error, kind, marker):
    assert (error.kind, error.lines[-1]) == (kind, (str(SOURCE), line_of("raw_accesses", marker))), str(error)


@pytest.mark.parametrize("way", range(len(STORES)))
def test_a_store_has_bounds_and_initialises(kernels, way):
    marker, count, value = STORES[way]
    y, z = unwritten(), unwritten()
    DEV.launch(kernels.store, 1, y, way, 63)
    assert y.numpy()[-count:].tolist() == [value] * count
    DEV.launch(kernels.load, 1, z, y, 0, 58)
    for last in (200, count - 2):
        assert_finding(fault(DEV, kernels.store, y, way, last), "out-of-bounds", marker)


@pytest.mark.parametrize(("way", "marker"), list(enumerate(LOADS)))
def test_a_load_has_bounds_and_needs_a_value(kernels, way, marker):
    y = unwritten()
    DEV.launch(kernels.load, 1, y, counting(), way, 58)
    assert y.numpy()[0] == 63
    assert_finding(fault(DEV, kernels.load, y, counting(), way, 200), "out-of-bounds", marker)
    assert_finding(fault(DEV, kernels.load, unwritten(), unwritten(), way, 0), "uninitialised", marker)


def test_padding_may_be_copied_but_not_unwritten_elements(kernels):
    y = unwritten()
    DEV.launch(kernels.padded, 1, y)
    assert y.numpy()[0] == 41
    assert_finding(fault(DEV, kernels.half_written, unwritten()), "uninitialised", "half written")


def test_blocks_race(kernels):
    y = counting()
    DEV.launch(kernels.blocks, 4, y, 16)
    assert y.numpy()[::16].tolist() == [1, 17, 33, 49]
    error = fault(DEV, kernels.blocks, y, 0, blocks=4)
    assert error.kind in ("cross-block", "stale-cache") and error.lines[-1][1] == line_of("raw_accesses", "increment")


def test_ub(kernels):
    y = counting()
    DEV.launch(kernels.in_ub, 1, y, 63, True)
    assert y.numpy()[0] == 163
    for at in (64, -1):
        assert_finding(fault(DEV, kernels.in_ub, counting(), at, True), "out-of-bounds", "ub")
    assert_finding(fault(DEV, kernels.in_ub, counting(), 1, False, auto_sync=False), "read-after-write", "ub")


def test_a_kernel_may_use_its_own_memory(kernels):
    y = counting()
    DEV.launch(kernels.own_memory, 4, y, np.arange(6, dtype=np.int32), 3)
    assert y.numpy()[::16].tolist() == [7 + 9 + ord("d") + 40 + 3 + 9] * 4


@pytest.mark.parametrize("check", [True, False])
def test_a_wild_access_is_a_finding(kernels, check):
    y = counting()
    for address in (0, 64, -8, 2**46, 2**62):
        assert_finding(fault(DEV, kernels.through, y, address, check=check), "wrong-memory", "wild")
    assert_finding(fault(DEV, kernels.store, y, 0, 2**36, check=check), "wrong-memory", "store")
    assert "null pointer" in str(fault(DEV, kernels.store, None, 3, 5, check=check))
    assert_finding(fault(DEV, kernels.constant, 1, check=check), "wrong-memory", "constant")


def test_static_data_is_a_blocks_own_or_reported(kernels):
    y = counting()
    DEV.launch(kernels.statics, 4, y, 0)
    assert y.numpy()[::16].tolist() == [6] * 4
    DEV.launch(kernels.statics, 1, y, 1)
    assert_finding(fault(DEV, kernels.statics, y, 1, blocks=2), "shared-static", "counter")
    with pytest.warns(sim.KernelWarning, match="shared-static"):
        DEV.launch(kernels.statics, 2, y, 2)
    with pytest.warns(sim.KernelWarning, match="shared-static: this reads"):
        DEV.launch(kernels.statics, 2, y, 1, allow=("shared-static",))


@pytest.mark.parametrize(("way", "marker"), list(enumerate(["poll pointer", "poll reference", "poll struct"])))
def test_memory_that_is_not_volatile_is_polled_on_every_trip(kernels, monkeypatch, way, marker):
    monkeypatch.setattr(cross_core, "_MAX_STALL", 1000)
    assert_finding(fault(DEV, kernels.poll, counting(), way), "deadlock", marker)


def test_a_block_that_polls_a_pointer_lets_a_later_one_run(kernels):
    y = counting()
    DEV.launch(kernels.hand_over, 2, y)
    assert y.numpy()[16] == 42


def test_ctrl_c_stops_a_loop_with_no_call(kernels):
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, _thread.interrupt_main).start()
        DEV.launch(kernels.spin, 1, 1)


@pytest.mark.parametrize(
    ("what", "marker"),
    [("stack", "load"), ("heap", "load"), ("static", "load"), ("setting", "setting"), ("host load", "host load"),
     ("host memcpy", "host memcpy")],
)  # fmt: skip
def test_host_and_device_cannot_reach_each_others_memory(compiler, capfd, what, marker):
    assert cli.main(["exec", str(SOURCE), "--soc", A2, "--arg", what]) == 1
    report = capfd.readouterr().err
    assert "wrong-memory" in report and f"raw_accesses.asc:{line_of('raw_accesses', marker)} " in report, report


def test_a_fault_in_a_static_initialiser_lets_the_next_launch_run_it(kernels):
    y = counting()
    assert fault(DEV, kernels.late_static, y, 64).kind in ("out-of-bounds", "uninitialised")
    DEV.launch(kernels.late_static, 1, y, 9)
    assert y.numpy()[1] == 9


@pytest.mark.parametrize("check", [True, False])
def test_raw_accesses_to_ub_cost_one_access_for_each_word_between_two_calls(kernels, check):
    short, long = (DEV.launch(kernels.running_sums, 1, counting(), count, 3, check=check) for count in (10, 60))
    assert long.cycles - short.cycles == pytest.approx(3 * 50 * DEV.chip.timing("scalar_access"), abs=1)
