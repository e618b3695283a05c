"""Profiles as text and as plain data."""

import dataclasses
import json
import subprocess
import sys

import numpy as np
import pytest
from rich.cells import cell_len
from support.profiles import CAST, FILL, profile_of

from ascend_sim.profiling.reporting.json_data import plain, profile_data


@pytest.mark.parametrize("width", [40, 80, 200])
def test_nothing_is_cut_at_any_width(monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    name = "/encoder/layers.11/self_attn/out_proj/Cast_output_0"
    shown = str(profile_of(dataclasses.replace(CAST, name=name), FILL))
    wanted = {name, "Cast", "AI_CPU", "instruction", "64", "1,234,567,890", "748,222.96", "float16[8,3,224,224]"}
    assert wanted <= set(shown.split())
    assert next(line for line in shown.splitlines() if line.startswith("Total")).split()[1:] == [
        "1,234,567,900",
        "748,224.00",
    ]
    assert "calibrated on published times of operators" in " ".join(shown.split())
    assert max(map(len, shown.splitlines())) <= max(width, 80)


def test_a_wide_page_has_one_aligned_line_a_task(monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    shown = str(profile_of(CAST, dataclasses.replace(CAST, name="卷积")))
    first, second = (line for line in shown.splitlines() if "Cast float32" in line)
    assert "1,234,567,890" in first
    assert cell_len(first) == cell_len(second)
    assert shown.count("it has a kernel") == 1


def test_names_stay_text():
    task = dataclasses.replace(CAST, name="[red]a\x1b[2J\nb", op_type="\x07", reason="\x9b", attributes={"k": "\r"})
    for shown in (str(task), str(profile_of(task))):
        assert r"[red]a\x1b[2J\nb" in shown
        assert shown.replace("\n", "").isprintable()


def test_a_task_tells_its_facts():
    shown = " ".join(str(CAST).split())
    for fact in ("64 blocks: it has a kernel", "1,234,567,890 cycles", "748,222.96 us", "MTE2=1,000", "calibrated"):
        assert fact in shown


def test_an_empty_profile():
    assert str(profile_of()) == "0 tasks on Ascend910B2"


def test_plain_data_is_strict_json():
    attributes = {"limits": np.array([np.nan, np.inf, -np.inf, 0.5], np.float16), "z": np.complex64(1 + 2j)}
    data = profile_data(profile_of(dataclasses.replace(CAST, attributes=attributes)))
    assert json.loads(json.dumps(data, allow_nan=False)) == data
    (task,) = data["tasks"]
    assert (data["version"], data["duration_us"], task["cycles"]) == (1, 748_222.96, 1_234_567_890)
    assert task["attributes"] == {"limits": ["NaN", "Infinity", "-Infinity", 0.5], "z": [1, 2]}
    assert task["inputs"] == [{"dtype": "float32", "shape": [8, 3, 224, 224]}]
    assert plain(np.array(2**64 - 1, np.uint64)) == 2**64 - 1


def test_importing_the_package_leaves_rich_out():
    subprocess.run([sys.executable, "-c", "import sys, ascend_sim; assert 'rich' not in sys.modules"], check=True)


def test_a_long_table_ends_with_where_the_time_goes():
    tasks = [dataclasses.replace(CAST, name=f"cast{at}", duration_us=1.0) for at in range(30)]
    shown = str(profile_of(*tasks, dataclasses.replace(FILL, name="\x1b", duration_us=10.0, bound="AICPU")))
    rows = [line.split() for line in shown.partition("Total")[2].splitlines()]
    assert ["30.00", "75.0%", "30", "AI_VECTOR_CORE", "Cast"] in rows
    assert ["10.00", "25.0%", "1", "AICPU", r"\x1b"] in rows
    assert "Share" not in str(profile_of(CAST, FILL))
