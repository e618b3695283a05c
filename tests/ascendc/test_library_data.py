"""The C++ overloads of the library's data calls pass their arguments on. tests/library checks the routines."""

import subprocess
import sys

import numpy as np
import pytest
from support.ascendc import A2, FOLDER, REGISTERS, line_of, needs_compiler, program
from support.kernel import device

import ascend_sim as sim

pytestmark = needs_compiler

X = np.random.default_rng(0).integers(-4, 5, 512).astype("f4")
MATRIX, ROWS = X[:120].reshape(3, 40), X[:64].reshape(2, 32)
EXPECTED = [
    X[:3].repeat(40),
    X[:10].reshape(2, 1, 5).repeat(3, 1),
    np.arange(70, dtype="f4") * 2 + 0.5,
    np.array([0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8], "u4"),  # Random123's known answer
    MATRIX.sum(1),
    MATRIX.min(0),
    MATRIX[:, :32].mean(1),
    MATRIX.cumsum(0),
    np.sort(X[:64])[::-1],
    np.sort(X[:70])[::-1],
    np.sort(X[:128].reshape(2, 64)[:, :60])[:, :8],
    np.pad(X[:10].reshape(2, 5), [(0, 0), (1, 2)], constant_values=9),
    X[:30].reshape(2, 3, 5).T,
    X.view("u2")[:512].reshape(16, 32).T,
    2 * X[:64] * np.unpackbits(X.view("u1")[:8], bitorder="little"),
    np.where(X[64:128] == 0, 9, X[:64]),
    (ROWS * X[64:96] + 1).astype("i1"),
    np.floor(ROWS * X[64:66, None] + 0.5).astype("i1"),
    X[:128] * X[256:260].repeat(32),
    X[64:144].view("i4").astype("f4") * np.tile(X[:32], 3)[:80],
    (X.view("i1")[:64].astype("f2") + 1) * 2,
]


def launch(which):
    dev = device(REGISTERS)
    y = dev.empty(512, "f4")
    dev.launch(program("library_data").run, 1, y, dev.tensor(X), which)
    return y.numpy()


@pytest.mark.parametrize(("which", "expected"), list(enumerate(EXPECTED)))
def test_values(which, expected):
    result = launch(which)[:256].view(expected.dtype)
    np.testing.assert_array_equal(result[: expected.size], expected.ravel())
    assert not result[expected.size :].any()


def test_a_refusal_names_the_users_line():
    with pytest.raises(sim.KernelError, match="AR and RA, not 'ARA'") as caught:
        launch(len(EXPECTED))
    assert caught.value.lines[0][1] == line_of("library_data", "three axes")


def test_the_host_helpers_give_the_vendors_figures():
    """The figures are worked out from impl/adv_api/tiling of cannmirror/asc-devkit."""
    command = [sys.executable, "-m", "ascend_sim", "exec", FOLDER / "library_data_sizes.asc", "--soc", A2]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert [tuple(map(int, line.split()[1:])) for line in lines] == [
        (20 * 64 * 4,) * 2,
        (16 * 224,) * 2,
        (24 * 32 + 20 * 104 * 4, 8 * 32 + 8 * 104 * 4),
        (96 * (8 + 4 + 4) + 64,) * 2,
        (2016 * 2 + 512 + 2016,) * 2,
        (2000 * 4, 1024),
        (8 * 64, 16, 24, 3, 112),
    ]
