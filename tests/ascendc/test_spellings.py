"""Source that must build as the vendor's compiler builds it, or fail with a message that says why."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
from support.ascendc import A2, FOLDER, needs_compiler
from support.kernel import device

import ascend_sim as sim
from ascend_sim import ascendc, chips
from ascend_sim.ascendc.building import preprocessor

pytestmark = needs_compiler
SOURCE = FOLDER / "spellings.asc"


@pytest.fixture(params=["g++", "clang++"])
def cxx(request, monkeypatch):
    if not shutil.which(request.param):
        pytest.skip(f"no {request.param}")
    monkeypatch.setenv("ASCEND_SIM_CXX", request.param)
    return request.param


def result(kernel, dtype=np.int32, size=1):
    dev = device(A2)
    y = dev.tensor(np.zeros(size, dtype))
    dev.launch(kernel, 1, y)
    return y.numpy().tolist()


def test_unqualified_templates_handles_and_names_of_the_c_library(cxx):
    program = ascendc.compile(SOURCE, soc=A2)
    assert result(program.unqualified, np.float32) == [129]
    assert result(program.handles, size=7) == [8, 96, 8, 1, 1, 9, 64]
    names = "abs", "round", "div", "exp", "index", "select", "memcpy"
    assert [result(program[name])[0] for name in names] == [1, 2, 3, 4, 5, 6, 7]


def test_the_host_keeps_the_c_library_and_prints_half():
    command = [sys.executable, "-m", "ascend_sim", "exec", SOURCE, "--soc", A2]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.stdout == "rand 1.5 -2.5 1.5 3 -2.5 3.0 1 2 2.718 3 .5 1", done.stderr


def test_a_half_cannot_pass_through_other_varargs(cxx, tmp_path):
    (tmp_path / "log.asc").write_text("""
        void note(half level, const char* format, ...) {}
        struct Pair { half first; float second; };
        void fine(Pair& pair) { note(pair.first, "%f %f %d", float(pair.first), pair.second, short(1)); }
        void wrong(Pair& pair) { note(1, "%f", pair.first); }
    """)
    with pytest.raises(sim.SimError, match=r"Cast the argument to float\n.*log.asc:5  void wrong"):
        ascendc.compile(tmp_path / "log.asc")


@pytest.mark.parametrize("encoding", ["gbk", "utf-16", "utf-8-sig"])
def test_any_encoding_is_read_and_quoted(cxx, encoding, tmp_path):
    def write(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.replace("\n", "\r\n").encode(encoding))

    def preprocess(*flags):
        return preprocessor.preprocess(
            cxx,
            tmp_path / "k.asc",
            [f"-I{tmp_path / 'include'}", *flags],
            preprocessor.macros(chips.find(A2), for_cube=False),
        )

    write("k.asc", '// 昞\nint first;\n#include "near.h"\n')  # in GBK, this character ends in a backslash's byte
    write("near.h", "#include <far.h>\n#ifdef BROKEN\n#error stop  // 注释\n#endif\n")
    write("include/far.h", "const char* second = __FILE__;\n")
    text = preprocess()
    assert "int first;" in text and f'second = "{tmp_path}/include/far.h";' in text
    with pytest.raises(sim.SimError, match=r"near.h:3  #error stop  // 注释$"):
        preprocess("-DBROKEN")
