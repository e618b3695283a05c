import inspect
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
import support.mistakes.blocks
import support.mistakes.cache
import support.mistakes.memory
import support.mistakes.mutexes
import support.mistakes.order
import support.mistakes.queues
import support.mistakes.refused
import support.mistakes.values
import support.mistakes.views  # noqa: F401
from support import ROOT
from support.checker import A2, A5, F32, MISTAKES, OLD, X, launch, loaded, sync

import ascend_sim as sim
from ascend_sim import kernel
from ascend_sim.errors import KernelWarning
from ascend_sim.launch.findings import cube_messages, messages


def name_of(case):
    return case.kernel.__name__


each_mistake = pytest.mark.parametrize("case", MISTAKES, ids=name_of)

# The Python front end refuses these before the engine sees them, or cannot express them.
NOT_FROM_PYTHON = {"wrong-memory", "unknown-buffer", "unknown-instruction", "outside-function", "two-registers"}


@each_mistake
def test_the_report_has_the_kind_the_lines_and_the_facts(case):
    (finding,) = case.findings()
    assert isinstance(finding, KernelWarning if case.warns else sim.KernelError)
    assert (finding.kind, finding.lines) == (case.kind, case.marked_lines()), str(finding)
    for fact in (*case.facts, *(f"{Path(file).name}:{line}  " for file, line in finding.lines)):
        assert fact in str(finding)


@each_mistake
def test_the_corrected_twin_runs_clean(case):
    y = launch(case.kernel, True, **case.options)
    if case.gives is not None:
        np.testing.assert_array_equal(y[: len(case.gives)], case.gives)


@each_mistake
def test_the_report_is_the_same_however_the_kernel_is_run(case):
    two_blocks = {"blocks": max(2, case.options.get("blocks", 1))}  # a single block would not use the threads
    ways = [{}, {}, {"threads": 2}, {"record": False}, {"threads": 2, "record": False}]
    reports = [[str(finding) for finding in case.findings(**two_blocks, **way)] for way in ways]
    assert reports[0]
    assert reports == [reports[0]] * len(ways)


@pytest.mark.parametrize("case", [case for case in MISTAKES if case.options.get("auto_sync") is False])
def test_auto_sync_supplies_what_these_lack(case):
    assert case.findings(auto_sync=True) == []


def apply_fix(lines, message, kernel_name):
    """Edit a module's lines just as a race's message says."""

    def before(number, call):
        lines[number - 1] = re.sub(r"^ *", lambda indent: f"{indent[0]}{call}\n{indent[0]}", lines[number - 1])

    def after(number, call):
        lines[number - 1] += "\n" + re.match(" *", lines[number - 1])[0] + call

    fix = message.partition("Fix: ")[2].partition("add ")[2]
    for call, side, number in re.findall(r"(?:micro\.)?(\w+\(.*?\)) (before|after) line (\d+)", fix):
        (before if side == "before" else after)(int(number), ("micro." if "mem_bar" in call else "kernel.") + call)
    if "earlier trip" in fix:
        flag = re.match(r"set_flag(\(.*?\))", fix)[1]
        lines += [f"loop = {kernel_name}", f"def {kernel_name}(*args):"]
        lines += [f"    kernel.set_flag{flag}; loop(*args); kernel.wait_flag{flag}"]


def names_lines_to_edit(case):
    return re.fullmatch("(read|write)-after-.*", case.kind) and not any("the two calls" in f for f in case.facts)


@pytest.mark.parametrize("case", list(filter(names_lines_to_edit, MISTAKES)), ids=name_of)
def test_the_fix_that_a_race_suggests_works(case, tmp_path, monkeypatch):
    lines = Path(inspect.getsourcefile(case.kernel)).read_text().splitlines()
    apply_fix(lines, str(case.findings()[0]), name_of(case))
    (tmp_path / "fixed.py").write_text("\n".join(lines))
    monkeypatch.setattr("support.checker.MISTAKES", [])
    y = launch(runpy.run_path(str(tmp_path / "fixed.py"))[name_of(case)], False, **case.options)
    np.testing.assert_array_equal(y[: len(case.gives)], case.gives)


def test_every_code_in_the_engine_has_a_message():
    sources = "".join(path.read_text() for path in (ROOT / "ascend_sim").rglob("*.pyx"))
    calls = re.findall(r"\b(?:fail|refuse|report|flag_fault|race)\(\s*core, ([^,)]*)", sources)
    named = {code for call in calls for code in re.findall(r'"([a-z-]+)"', call)}
    assert len(named) > 30
    assert named - messages.CODES == set()
    assert [code for code in messages.CODES if f'"{code}"' not in sources] == []


def test_every_code_is_provoked(monkeypatch):
    seen, explain = set(), messages.explain
    monkeypatch.setattr(messages, "explain", lambda finding: seen.add(finding.code) or explain(finding))
    for case in MISTAKES:
        case.findings()
    assert messages.CODES - seen - set(cube_messages.MESSAGES) == NOT_FROM_PYTHON | {
        "host-memory",
        "library-in-place",
        "no-peer",
        "padding",
        "polling",
        "source-overwritten",
        "wrong-core",
    }  # these have their own tests


def test_data_copy_of_20_then_4_moves_16_then_0():
    def copy(y, x):
        tile = loaded(x)
        sync("V_MTE3")
        kernel.data_copy(y, tile, 20)
        kernel.data_copy(y[32:], tile, 4)

    with pytest.warns(KernelWarning) as caught:
        y = launch(copy)
    assert [re.search(r"moves (\d+) of these (\d+)", str(w.message)).groups() for w in caught] == [
        ("16", "20"),
        ("0", "4"),
    ]
    np.testing.assert_array_equal(y[:16], X[:16])
    assert np.isnan(y[16:]).all()


def test_a_loop_that_works_or_reads_on_is_not_taken_for_polling():
    def scale(y, x):
        tile = kernel.alloc(F32, 8)
        for _ in range(21_000):
            tile.set_value(0, x.get_value(3))
        y.set_value(0, sum(float(x.get_value(index % 1024)) for index in range(21 * 1024)))

    assert launch(scale, check=False)[0] == 21 * X.sum()


def test_a_launch_of_no_blocks_is_an_error():
    with pytest.raises(sim.KernelError, match="block_dim must be from 1") as caught:
        launch(lambda y, x: None, blocks=0)
    assert caught.value.kind == "out-of-range"


def test_sync_all_takes_as_many_blocks_as_there_are_cores():
    def mark(y, x):
        kernel.sync_all()
        y.set_value(16 * kernel.get_block_idx(), 1)

    assert np.nansum(launch(mark, blocks=40)) == 40


@pytest.mark.parametrize(("soc", "expected"), [(OLD, 65504), (A2, np.inf), (A5, np.inf)])
def test_float16_overflow_follows_the_chip(soc, expected):
    def overflow(y, x):
        tile = kernel.alloc(np.float16, 16)
        kernel.duplicate(tile, 60000, 16)
        kernel.add(tile, tile, tile, 16)
        sync("V_MTE3")
        kernel.data_copy(y, tile.view(F32), 8)

    assert (launch(overflow, soc=soc).view(np.float16)[:16] == expected).all()
