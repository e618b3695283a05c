"""A pointer that runs into the next buffer is told from one that is sent there."""

import numpy as np
import pytest
from support.ascendc import FOLDER, REGISTERS, line_of, needs_compiler, program
from support.kernel import device, fault

from ascend_sim import ascendc

pytestmark = needs_compiler
DEV = device(REGISTERS)
STORES = ["offset", "post update", "address register", "stepped", "derived", "cast", "callee", "scope"]


def filled(name, *arguments, **options):
    z = DEV.empty(256, np.float32)
    DEV.launch(program("pointers")[name], 1, z, *arguments, **options)
    return z.numpy().tolist()


@pytest.mark.parametrize(("which", "marker"), list(enumerate(STORES)))
def test_one_store_too_many(which, marker):
    assert filled("one_buffer", which, 2) == [1] * 128 + [0] * 128
    error = fault(DEV, program("pointers").one_buffer, DEV.empty(256, np.float32), which, 3)
    assert error.kind == "out-of-bounds" and "buffer `a`" in str(error)
    assert (str(FOLDER / "pointers.asc"), line_of("pointers", marker)) in error.lines
    assert filled("one_buffer", which, 3, check=False) == [1] * 192 + [0] * 64


def test_one_load_too_many():
    assert filled("one_buffer", 8, 2) == [1] * 128 + [0] * 128
    error = fault(DEV, program("pointers").one_buffer, DEV.empty(256, np.float32), 8, 3)
    assert error.kind == "out-of-bounds" and error.lines[-1][1] == line_of("pointers", "load")


@pytest.mark.parametrize("which", range(9))
def test_one_line_may_go_through_two_buffers(which):
    assert filled("two_buffers", which) == [1] * 256


def test_two_builds_of_one_source_share_no_variables():
    second = ascendc.compile(FOLDER / "pointers.asc", defines={"VARIANT": 2})
    for build in (program("pointers"), second):
        z = DEV.empty(256, np.float32)
        DEV.launch(build.two_buffers, 1, z, 0)
        assert z.numpy().tolist() == [1] * 256
