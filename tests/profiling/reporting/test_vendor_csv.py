"""The vendor's two tables, and the folder that they are written in."""

import csv
import os

import numpy as np
import pytest
from support.profiles import AWKWARD, CAST, FILL, PRODUCT, changed, profile_of

import ascend_sim as sim

LEADING = (
    "Device_id,Model ID,Task ID,Stream ID,Op Name,OP Type,OP State,Task Type,Task Start Time(us),Task Duration(us),"
    "Task Wait Time(us),Block Num,Mix Block Num,HF32 Eligible,Input Shapes,Input Data Types,Input Formats,"
    "Output Shapes,Output Data Types,Output Formats,Context ID,aicore_time(us),"
)
SPLIT = (
    "aic_total_cycles,aic_mac_time(us),aic_mac_ratio,aic_scalar_time(us),aic_scalar_ratio,aic_mte1_time(us),"
    "aic_mte1_ratio,aic_mte2_time(us),aic_mte2_ratio,aic_fixpipe_time(us),aic_fixpipe_ratio,aic_icache_miss_rate,"
    "aiv_time(us),aiv_total_cycles,aiv_vec_time(us),aiv_vec_ratio,aiv_scalar_time(us),aiv_scalar_ratio,"
    "aiv_mte2_time(us),aiv_mte2_ratio,aiv_mte3_time(us),aiv_mte3_ratio,aiv_icache_miss_rate,cube_utilization(%)"
)
COUPLED = (
    "total_cycles,vec_time(us),vec_ratio,mac_time(us),mac_ratio,scalar_time(us),scalar_ratio,mte1_time(us),mte1_ratio,"
    "mte2_time(us),mte2_ratio,mte3_time(us),mte3_ratio,icache_miss_rate,memory_bound"
)


def exported(folder, table, *tasks, soc="Ascend910B2"):
    profile_of(*tasks, soc=soc).export(folder)
    (path,) = folder.glob(f"{table}_{'[0-9]' * 14}.csv")
    return path.read_bytes().decode()


def rows(folder, table, *tasks, **options):
    return list(csv.DictReader(exported(folder, table, *tasks, **options).splitlines()))


@pytest.mark.parametrize(("soc", "ending"), [("Ascend910B2", SPLIT), ("Ascend310P3", COUPLED)])
@pytest.mark.parametrize("tasks", [(), (CAST,), (FILL, CAST)])
def test_the_header_follows_the_chip(tmp_path, soc, ending, tasks):
    header, *body = csv.reader(exported(tmp_path, "op_summary", *tasks, soc=soc).splitlines())
    assert ",".join(header) == LEADING + ending
    assert [len(row) for row in body] == [len(header)] * len(tasks)


def test_cells_are_spelled_as_the_vendor_does(tmp_path):
    content = exported(tmp_path, "op_summary", PRODUCT, FILL)
    assert ',0.000\t,12.000,0,12,0,NO,"""64,32;16,32;""",DT_BF16;DT_BF16;FLOAT,ND;ND;ND,"""64,16""",DT_BF16,' in content
    assert ",12.000\t," in content


def test_figures_of_a_split_core(tmp_path):
    cube, aicpu = rows(tmp_path, "op_summary", PRODUCT, FILL)  # 24 cubes at 1,800 MHz
    assert (cube["aicore_time(us)"], cube["aic_total_cycles"]) == ("10.000", str(12 * 18_000))
    assert (cube["aic_mac_time(us)"], cube["aic_mac_ratio"], cube["aic_fixpipe_ratio"]) == ("5.000", "0.500", "0.100")
    assert float(cube["cube_utilization(%)"]) == pytest.approx(100 * (12 / 24) * (10 / 12), abs=1e-3)
    assert cube["aiv_time(us)"] == cube["aiv_mte2_ratio"] == "0"
    assert aicpu["aicore_time(us)"] == aicpu["aiv_vec_ratio"] == "N/A"


def test_figures_of_a_coupled_core(tmp_path):
    (row,) = rows(tmp_path, "op_summary", PRODUCT, soc="Ascend310P3")
    assert (row["mac_ratio"], row["mte2_ratio"], row["memory_bound"]) == ("0.500", "0.750", "1.500")


def test_attributes_hold_what_shapes_do_not(tmp_path):
    settings = {"perm": (1, 0), "mode": "edge", "dst_type": "float16", "table": np.zeros(100), "odd": "a;b=c"}
    found = rows(tmp_path, "op_summary", PRODUCT, changed(CAST, attributes=settings), CAST)
    assert [row["Attributes"] for row in found] == ["transpose_b=1", "perm=1,0;mode=edge", ""]


def test_statistics_put_the_longest_first(tmp_path):
    content = exported(tmp_path, "op_statistic", changed(FILL, duration_us=4), PRODUCT, changed(PRODUCT, duration_us=4))
    assert content.splitlines() == [
        "Device_id,OP Type,Core Type,Count,Total Time(us),Min Time(us),Avg Time(us),Max Time(us),Ratio(%)",
        "0,MatMulV2,AI_CORE,2,16.000,4.000,8.000,12.000,80.000",
        "0,Fill,AI_CPU,1,4.000,4.000,4.000,4.000,20.000",
    ]


@pytest.mark.parametrize("table", ["op_summary", "op_statistic"])
def test_names_stay_text(tmp_path, table):
    found = rows(tmp_path, table, *(changed(CAST, name=name, op_type=name) for name in AWKWARD))
    assert len(found) == len(AWKWARD)
    for cell in (row[column] for row in found for column in ("Op Name", "OP Type") if column in row):
        assert cell.isprintable() and not cell.lstrip().startswith(tuple("=+-@"))
    assert {"'=1+1", 'a,"b"', "卷积", r"two\nlines\r"} <= {row["OP Type"] for row in found}


def test_a_second_export_replaces_only_the_first(tmp_path):
    real = tmp_path / "op_summary_20250102030405.csv"
    real.write_text("from a card")
    first = {path: path.read_bytes() for path in profile_of(CAST).export(tmp_path)}
    profile_of(FILL).export(str(tmp_path))
    assert all(path.read_bytes() != content for path, content in first.items())
    profile_of(CAST).export(tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == {**first, real: b"from a card"}


def test_a_failed_export_changes_nothing(tmp_path):
    *others, last = profile_of(CAST).export(tmp_path / "new" / "folder")
    before = [path.read_bytes() for path in others]
    last.unlink()
    last.mkdir()
    with pytest.raises(sim.SimError, match="not a regular file"):
        profile_of(FILL).export(last.parent)
    assert [path.read_bytes() for path in others] == before
    assert len(os.listdir(last.parent)) == len(others) + 1


@pytest.mark.parametrize("folder", ["file", "file/below", "", "a\0b", None, 3])
def test_a_bad_folder_is_refused(tmp_path, monkeypatch, folder):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").write_text("")
    with pytest.raises(sim.SimError, match=r"folder|directory"):
        profile_of(CAST).export(folder)


def test_kernel_details_has_pytorchs_headings_and_never_replaces_a_real_profile(tmp_path):
    dev = sim.Device("Ascend910B4")
    for size in (100, 200):
        with dev.profile() as profile:
            sim.ops.cast(dev.tensor(np.ones(size, np.float32)), np.float16)
        details = profile.export(tmp_path)[-1]
    (row,) = csv.DictReader(details.read_text().splitlines())
    assert details.name == "kernel_details.csv" and not {"Op Name", "Task Type", "Block Num"} & row.keys()
    assert (row["Type"], row["Accelerator Core"], row["Input Shapes"]) == ("Cast", "AI_VECTOR_CORE", '"200"')
    assert float(row["Duration(us)"]) == round(profile.duration_us, 3) and "Start Time(us)" in row
    details.write_text("measured on a card")
    assert profile.export(tmp_path)[-1].name == "kernel_details_simulated.csv"
    assert details.read_text() == "measured on a card"
