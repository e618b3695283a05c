"""Which cores run an Ascend C kernel, and which build each of them runs."""

import json
import shutil

import numpy as np
import pytest
from support.ascendc import A2, FOLDER, line_of, needs_compiler
from support.cli import call
from support.kernel import device

from ascend_sim import ascendc, chips
from ascend_sim.ascendc.compiled_source import SourceFile

pytestmark = needs_compiler
SOURCE = FOLDER / "kernel_types.asc"
AIC, AIV, BLOCKS = 11, 22, 2


@pytest.fixture(scope="module")
def kernels():
    return ascendc.compile(SOURCE, soc=A2, defines={"TILING_KEY_VAR": 3})


def introductions(kernel, soc=A2):
    rows = device(soc).tensor(np.zeros((12, 16), np.int32))
    rows.device.launch(kernel, BLOCKS, rows)
    return [tuple(row[:5]) for row in rows.numpy().tolist() if row[3]]


def expected(cubes, vectors):
    cores = (AIC, cubes), (AIV, vectors)
    return [(kind, group, at, count, BLOCKS) for kind, count in cores for group in range(BLOCKS) for at in range(count)]


@pytest.mark.parametrize(
    ("name", "cubes", "vectors"),
    [
        ("vector_only", 0, 1), ("cube_only", 1, 0), ("mix_0_1", 0, 1), ("mix_1_0", 1, 0), ("mix_1_1", 1, 1),
        ("mix_1_2", 1, 2), ("by_macro", 1, 0), ("inferred_vector", 0, 1), ("inferred_cube", 1, 0),
        ("inferred_mix", 1, 2), ("hidden_cube", 1, 0),
    ],
)  # fmt: skip
def test_each_core_of_a_kernel_runs_its_own_build(kernels, name, cubes, vectors):
    assert introductions(kernels[name]) == expected(cubes, vectors)


def test_a_tiling_key_or_a_template_argument_chooses_the_type():
    keyed = ascendc.compile(SOURCE, soc=A2, defines={"TILING_KEY_VAR": 7})
    assert introductions(keyed.by_macro) == expected(1, 1)
    assert introductions(keyed["mix_n<2>"]) == expected(1, 2)


def test_a_coupled_core_is_neither_kind(kernels):
    assert introductions(kernels.mix_1_2, "Ascend310P3") == [(0, group, 0, 1, BLOCKS) for group in range(BLOCKS)]


@pytest.mark.parametrize("compiler", [name for name in ("g++", "clang++") if shutil.which(name)])
def test_a_program_launches_each_kernel_on_its_own_cores(compiler, monkeypatch):
    monkeypatch.setenv("ASCEND_SIM_CXX", compiler)
    result = json.loads(call("exec", str(SOURCE), "--soc", A2, "--json").out)
    assert result["output"].split(" \n") == ["11:1", "22:2", "11:1 22:1", "11:2 22:2 22:2", ""]
    assert not result["findings"]
    (finding,) = json.loads(call("exec", str(SOURCE), "--soc", A2, "--json", "--arg", "pointer").out)["findings"]
    assert "launch it by name" in finding["message"]
    assert finding["lines"][0]["line"] == line_of("kernel_types", "launched through a pointer")


@pytest.mark.parametrize(
    ("kernel", "builds"),
    [
        ("__vector__ void f(int* z) { if ASCEND_IS_AIV *z = 1; }", 1),
        ("__mix__(1, 2) void f(int* z) { *z = 1; }", 1),
        ("__mix__(1, 2) void f(int* z) { if ASCEND_IS_AIV *z = 1; }", 2),
    ],
)
def test_a_file_is_built_twice_only_if_a_cube_core_would_run_other_code(kernel, builds, tmp_path):
    (tmp_path / "f.asc").write_text(f'#include "kernel_operator.h"\n__global__ {kernel}\n')
    assert len(SourceFile(tmp_path / "f.asc", []).units(chips.find(A2))) == builds
