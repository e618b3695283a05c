"""Matmul from C++: its tiling classes, several objects, a constant tiling and a callback. tests/library has more."""

import subprocess
import sys

from support.ascendc import A2, FOLDER, line_of, needs_compiler

pytestmark = needs_compiler


def test_a_program():
    command = [sys.executable, "-m", "ascend_sim", "exec", FOLDER / "library_matmul.asc", "--soc", A2]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.stdout.splitlines()[:6] == [
        "too large -1",
        "tiling 2 32 16 48",
        *(f"form {n} wrong 0" for n in range(4)),
    ]
    line = line_of("library_matmul", "the callback's copy")
    assert "GetTiling fails: no tiling of a 64 x 32 x 48 product fits" in done.stderr
    assert "its MatmulType lacks ISTRANS" in done.stderr
    assert f"library_matmul.asc:{line_of('library_matmul', 'not declared')}" in done.stderr
    assert "out-of-bounds in AIC block 0" in done.stderr
    assert f"library_matmul.asc:{line}" in done.stderr
