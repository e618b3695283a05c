"""Warnings for the device code that the vendor's compiler refuses."""

import re
import shutil
import warnings

import numpy as np
import pytest
from support.ascendc import A2, FOLDER, REGISTERS, needs_compiler
from support.cli import call
from support.kernel import device

import ascend_sim as sim
from ascend_sim import ascendc, chips

pytestmark = needs_compiler
SOURCE = FOLDER / "device_code.asc"
MARKED = {
    number: found[1]
    for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
    if (found := re.search(r"  // (\S+)$", line))
}
NOT_ON_950, ONLY_ON_950 = {"half", "bfloat16", "unsigned-cast"}, {"vector-reference", "vector-call"}


def reported(caught):
    """The limit behind each warning, with its line."""
    rules = {row["refused"]: row["rule"] for row in chips.read_table("device_code.csv")}
    assert all(each.message.kind == "compiler-limit" for each in caught)
    return sorted(
        (each.message.lines[0].line, rules[re.search("refuses (.*)", str(each.message))[1]]) for each in caught
    )


def expected(without):
    return [(line, rule) for line, rule in MARKED.items() if rule not in without]


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_each_limit_is_reported_at_its_line_for_the_chips_that_have_it(compiler, monkeypatch):
    if not shutil.which(compiler):
        pytest.skip(f"no {compiler}")
    monkeypatch.setenv("ASCEND_SIM_CXX", compiler)
    for soc, without in ((A2, ONLY_ON_950), (REGISTERS, NOT_ON_950)):  # the second build comes from the cache
        with pytest.warns(sim.KernelWarning) as caught:
            ascendc.compile(SOURCE, soc=soc)
        assert reported(caught) == expected(without)
    assert set(MARKED.values()) == {row["rule"] for row in chips.read_table("device_code.csv")}


def test_a_launch_on_another_chip_adds_its_limits_once():
    with warnings.catch_warnings(action="ignore"):
        program = ascendc.compile(SOURCE, soc=REGISTERS)
    dev = device(A2)
    x = dev.tensor(np.float32([3]))
    with pytest.warns(sim.KernelWarning) as caught:
        dev.launch(program.flip, 1, x)
    assert reported(caught) == expected(set(MARKED.values()) - NOT_ON_950)
    dev.launch(program.flip, 1, x)
    assert x.numpy()[0] == 3


@pytest.mark.filterwarnings("always::ascend_sim.KernelWarning")
def test_exec_quotes_the_line_and_runs_the_program():
    status, output, errors = call("exec", str(SOURCE), "--soc", A2)
    assert (status, output) == (5, "")
    assert re.search(r"on half in device code\n.*device_code.asc:\d+  h\[2\] = h\[0\] \+ h\[1\];.*\nFix: cast", errors)
