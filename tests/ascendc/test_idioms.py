"""What kernels from an operator library use beside the vector calls."""

import numpy as np
import pytest
from support.ascendc import A2, REGISTERS, needs_compiler, program
from support.kernel import device, fault

from ascend_sim import ascendc

pytestmark = needs_compiler
DEV, MIB = device(A2), 2**20


@pytest.mark.parametrize(
    "own",
    [
        "constexpr int min(int, int) { return 42; }",
        "template <typename T, typename U> constexpr T min(const T&, const U&) { return 42; }",
        "namespace mine { constexpr long min(long, long) { return 42; } } using namespace mine;",
    ],
)
def test_a_programs_own_min_comes_first(own, tmp_path):
    (tmp_path / "own.asc").write_text(f"{own}\n__global__ void f(int* z) {{ *z = min(1U, 2) + max(1U, 2); }}\n")
    z = DEV.empty(1, np.int32)
    DEV.launch(ascendc.compile(tmp_path / "own.asc").f, 1, z)
    assert z.numpy()[0] == 44


@pytest.mark.parametrize(
    ("soc", "which", "offsets"),
    [(A2, 0, [-1, 0]), (A2, 1, [0, 16 * MIB]), (A2, 2, [32, 16 * MIB + 32]), ("Ascend310P3", 1, [0, 2 * MIB])],
)
def test_the_users_workspace_follows_the_systems(soc, which, offsets):
    dev = device(soc)
    z = dev.empty(2, np.int64)
    dev.launch(program("idioms").named_by_a_call, 1, z, dev.empty(128, np.uint8), which)
    assert z.numpy().tolist() == offsets


def test_a_marked_parameter_is_the_systems_workspace():
    marked, workspace = program("idioms").named_by_a_mark, DEV.empty(4 * MIB + 16, np.int32)
    DEV.launch(marked, 1, workspace, 7)
    assert workspace.numpy()[4 * MIB] == 7
    assert fault(DEV, marked, DEV.empty(MIB, np.int32), 7).kind == "out-of-bounds"


@pytest.mark.parametrize("is_on", [True, False])
def test_an_atomic_changes_its_type_and_keeps_its_kind(is_on):
    z = DEV.tensor(np.full(16, 0.5, np.float32))
    DEV.launch(program("idioms").retyped_atomic, 1, z, is_on)
    assert z.numpy()[:8].tolist() == [1.5] * 8
    assert z.numpy()[8:].view(np.int32).tolist() == [0x3F800000 + 0x3F000000 * is_on] * 8


@pytest.mark.parametrize(("soc", "which"), [(A2, 0), ("Ascend310P3", 1)])
def test_the_last_extreme(soc, which):
    dev, x = device(soc), np.random.default_rng(0).normal(0, 1, 512).astype(np.float16)
    x[505] = 99
    z = dev.empty(2, np.float16)
    dev.launch(program("idioms").extremes, 1, z, dev.tensor(x), which)
    assert z.numpy().tolist() == [x[:500].max(), x.min()]


@pytest.mark.parametrize(
    ("soc", "which", "words"),
    [(REGISTERS, 0, "has no Get"), (A2, 1, "two-argument"), (A2, 2, "last reduction"), (A2, 3, "last reduction")],
)
def test_an_extreme_that_is_not_kept_is_refused(soc, which, words):
    dev = device(soc)
    x = dev.tensor(np.ones(512, np.float16))
    error = fault(dev, program("idioms").extremes, x, x, which)
    assert error.kind == "unsupported" and words in str(error)


def test_tiling_by_pointer_and_scalars_of_a_named_type():
    z, at = DEV.empty(64, np.int32), np.arange(64)
    DEV.launch(program("idioms").tiled, 1, z, DEV.tensor(np.int32([3, 5, 1, 300])))
    assert (z.numpy() == np.minimum((3 * at + 5 * (at < 10)) * 2, 300)).all()
