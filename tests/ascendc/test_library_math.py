"""The library's arithmetic gives the same bits and cycles from C++ as from Python."""

import subprocess
import sys

import numpy as np
import pytest
from support.ascendc import A2, FOLDER, REGISTERS, line_of, needs_compiler, program
from support.kernel import device, fault

from ascend_sim import kernel, library

pytestmark = needs_compiler


def chain(result, source, scratch_bytes):
    pipe, buffers = kernel.TPipe(), [kernel.TBuf() for _ in range(4)]
    for buffer in buffers:
        pipe.init_buffer(buffer, 1024)
    x, y, sums, scratch = (buffer.get(np.float32) for buffer in buffers)
    kernel.data_copy(x, source, 256)
    kernel.pipe_barrier("ALL")
    for row in range(4):
        library.power(y[row * 64 :], row + 2, x[row * 64 :], 64)
    library.sin(x, y, 256, scratch[: scratch_bytes // 4])
    library.floor(y, y)
    library.swiglu(x, y, y, 0.5, 128)
    library.softmax(y, x, (4, 64), sums=sums, maxima=sums[32:])
    library.layer_norm_rstd(x, sums, sums[8:], y, None, None, 0.25, (4, 64))
    kernel.pipe_barrier("ALL")
    kernel.data_copy(result, x, 256)
    pipe.destroy()


@pytest.mark.filterwarnings("ignore:overwritten-unread")
@pytest.mark.parametrize("soc", [A2, REGISTERS])
@pytest.mark.filterwarnings("ignore:library-in-place")
def test_both_languages_agree(soc):
    dev = device(soc)
    x, results = dev.tensor(np.linspace(-1, 1, 256, dtype=np.float32)), []
    for function in (program("library_math").chain, chain):
        y = dev.empty(256, np.float32)
        task = dev.launch(function, 1, y, x, 1024, auto_sync=False)
        results.append((y.numpy().tobytes(), task.pipe_cycles["V"]))
    assert results[0] == results[1] and np.ptp(y.numpy()) > 0


def test_a_finding_names_the_call():
    dev = device(A2)
    error = fault(dev, program("library_math").chain, *(dev.tensor(np.ones(256, np.float32)) for _ in range(2)), 32)
    assert "Sin needs at least 192 bytes" in str(error) and "(in the library's Sin)" in str(error)
    assert error.lines[0].line == line_of("library_math", "sine")


def test_the_host_helpers():
    command = [sys.executable, "-m", "ascend_sim", "exec", FOLDER / "library_math.asc", "--soc", A2]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "49152 768; 3 6 2; 1 60\n"
