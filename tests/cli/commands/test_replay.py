import statistics

import numpy as np
import pytest
from support.cli import call
from support.replay import record, text_of, written

import ascend_sim as sim

SOC = "Ascend910B2"
RECORDS = [
    record("Add", "512,512;512", "512,512", us="4"),
    record("Odd\x1b[2J", "4", "4", us="7"),
    record("SoftmaxV2", "64,1000", "64,1000", us="20"),
    record("Relu", "64", "64", us="N/A"),
]


def test_json_has_a_row_for_each_and_a_summary(tmp_path):
    result = call("replay", str(written(tmp_path, text_of(RECORDS))), "--soc", SOC, "--json")
    rows, summary = result.json["rows"], result.json["summary"]
    assert result.status == 0
    assert [(row["op_type"], row["measured_us"]) for row in rows] == [
        ("Add", 4), ("Odd\x1b[2J", 7), ("SoftmaxV2", 20), ("Relu", None),
    ]  # fmt: skip
    assert [(row["predicted_us"] is None, bool(row["reason"])) for row in rows] == [(x, x) for x in (0, 1, 0, 0)]
    errors = [abs(row["predicted_us"] / row["measured_us"] - 1) for row in rows[::2]]
    assert summary["median_error"] == pytest.approx(statistics.median(errors))
    assert [summary[key] for key in ("rows", "predicted_rows", "compared_rows", "measured_us")] == [4, 3, 2, 24]


def test_the_text_report(tmp_path):
    out = call("replay", str(written(tmp_path, text_of(RECORDS))), "--soc", SOC).out
    assert "3 of 4 rows predicted" in out and "Largest errors" in out and "\x1b" not in out


def test_a_missing_file_is_a_wrong_call(tmp_path):
    result = call("replay", str(tmp_path / "none.csv"), "--soc", SOC)
    assert result.status == 2 and "No such file" in result.err


def test_our_own_export_is_read_back(tmp_path):
    device = sim.Device(SOC)
    with device.profile() as profile:
        x = sim.ops.cast(device.tensor(np.ones((300, 700), np.float32)), "float16", name="=1+1")
        sim.ops.mul(x, device.tensor(np.ones(x.shape, np.float16)))
    profile.export(tmp_path)
    header, *lines = next(tmp_path.glob("op_summary*.csv")).read_text().splitlines()
    path = written(tmp_path, "\n".join([f"{header},L2 State", *(f"{line},cold" for line in lines)]))  # as they ran
    rows = call("replay", str(path), "--soc", SOC, "--json").json["rows"]
    assert [row["name"] for row in rows] == ["=1+1", "Mul"]
    for row, task in zip(rows, profile.tasks, strict=True):
        assert row["measured_us"] == pytest.approx(task.duration_us, abs=1e-3)
        assert row["predicted_us"] == pytest.approx(task.duration_us)


def test_a_move_to_another_chip_is_a_change_and_says_what_falls_to_the_aicpu(tmp_path):
    product = record("MatMul", "64,64;64,64", "64,64", "FLOAT", core="AI_CORE")
    path = str(written(tmp_path, text_of([*RECORDS, product])))
    moved = call("replay", path, "--soc", "Ascend310P3").out
    assert "1 row: on the AICPU" in moved and "Change of a row" in moved and "Largest errors" not in moved
    assert "Change of a row" in call("replay", path, "--soc", "Ascend910B4", "--recorded-on", SOC).out
    assert "Error of a row" in call("replay", path, "--soc", SOC, "--recorded-on", SOC).out
