"""What a build leaves out or rewrites, and programs of several files."""

import functools
import json
import re
import subprocess

import numpy as np
import pytest
from support.ascendc import A2, FOLDER, line_of, needs_compiler
from support.cli import call
from support.kernel import device, fault

import ascend_sim as sim
from ascend_sim import ascendc, chips
from ascend_sim.ascendc.building.source_file import SourceFile
from ascend_sim.ascendc.compiled_source import CompiledKernel

pytestmark = needs_compiler
SEVERAL = [FOLDER / "several" / name for name in ("main.cpp", "kernels.cpp")]


@functools.cache
def lacking():
    return ascendc.compile(FOLDER / "lacking.asc", defines={"TILING_KEY_VAR": 20}, soc=A2)


def result(kernel, *arguments, size=1):
    y = device(A2).empty(size, np.int32)
    device(A2).launch(kernel, 1, y, *arguments)
    return y.numpy().tolist()


@pytest.mark.parametrize(
    ("which", "name", "marker"),
    [
        (1, "communication", "member of a lacking type"),
        (2, "Simt::GetWarpSize: SIMT", "declaration"),
        (3, "communication", "constant"),
        (4, "TPipe::InitSpmBuffer", "member function"),
        (5, "SIMT", "SIMT call"),
        (6, "WarpReduceAddSync", "lambda"),
        (7, "HcclReduceOp", "field after a lacking one"),
        (8, "Conv2dParams", "specialisation"),
        (9, "Conv2dParams", "hides a base's"),
    ],
)
def test_what_we_lack_stops_only_the_launch_that_reaches_it(which, name, marker):
    error = fault(device(A2), lacking().lacks, device(A2).empty(1, np.int32), which)
    assert (error.kind, error.lines[-1].line) == ("unsupported", line_of("lacking", marker)) and name in str(error)
    assert result(lacking().lacks, 0) == [7]


def test_code_that_only_the_vendors_compiler_takes_in_a_template_named_like_a_c_function():
    assert result(lacking()["floor<9>"], size=14) == list(range(1, 15))


def test_other_keys_branches_are_not_instantiated_and_do_not_choose_the_cores():
    assert result(lacking().keyed) == [20] and lacking().keyed.kernel_type is None


def test_a_cached_build_runs_no_compiler(monkeypatch):
    lacking()
    monkeypatch.setattr(subprocess, "run", None)
    assert result(lacking.__wrapped__().keyed) == [20]


def test_only_the_declarations_that_a_program_reaches_are_compiled(tmp_path):
    (tmp_path / "k.asc").write_text('#include "kernel_operator.h"\nvoid f() { AscendC::SetAtomicAdd<float>(); }\n')
    ((unit,),) = SourceFile(tmp_path / "k.asc", []).units(chips.find(A2))
    assert [len(re.findall(rf"void {name}\(", unit.text)) > 0 for name in ("SetAtomicAdd", "Mmad")] == [True, False]


def test_a_typo_beside_what_we_lack_is_the_only_error_shown(tmp_path):
    (tmp_path / "k.asc").write_text("""#include "kernel_operator.h"
        void lacked() { AscendC::Simt::ThreadBarrier(); }
        void mistyped() { AscendC::TPipe().Rest(); }
    """)
    with pytest.raises(sim.SimError, match=r"^.*does not compile: .*'Rest'.*\n.*k.asc:3  void mistyped.*$"):
        ascendc.compile(tmp_path / "k.asc")


def test_cpu_debugging_and_generated_launchers_across_files():
    done = json.loads(call("exec", *map(str, SEVERAL), "--soc", A2, "--json").out)
    assert (done["output"], done["findings"]) == ("5 8 5 1 123 9 2", [])
    (finding,) = json.loads(call("exec", *map(str, SEVERAL), "--soc", A2, "--json", "--arg", "no key").out)["findings"]
    assert "ICPU_SET_TILING_KEY" in finding["message"] and finding["lines"][0]["file"] == str(SEVERAL[0])


def test_the_only_kernel_passes_its_workspace_to_another_and_the_rest_are_not_compiled(tmp_path):
    (tmp_path / "k.asc").write_text("""
        #include "kernel_operator.h"
        __global__ __aicore__ void inner(int* y, GM_ADDR own) { *y = own - GetSysWorkSpacePtr(); }
        __global__ __aicore__ void entry(int* y, GM_ADDR workspace) { inner(y, workspace); }
        __global__ __aicore__ void other(int* y) { *y = mistake; }
        void on_host() { other<<<1>>>(); }
    """)
    source = SourceFile(tmp_path / "k.asc", ["-DHAVE_WORKSPACE"], only="entry")
    assert result(CompiledKernel(source, chips.find(A2), "entry"), device(A2).empty(32, np.uint8)) == [16 << 20]
