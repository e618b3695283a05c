import dataclasses
import re

import numpy as np
import pytest
from onnx import TensorProto, helper
from support.cli import call
from support.replay import record, text_of, written

import ascend_sim as sim
from ascend_sim import chips
from ascend_sim.chips import files
from ascend_sim.profiling.reporting.calibration_status import trust

SOC = "Ascend910B4"
HEAD = f'version = 1\nbase = "{SOC}"\n'
FASTER = f'{HEAD}[chip]\ndram_gbps = 1600\n[timing]\nlaunch_us = 0.5\nsync_all = [400, "published"]\n'
PORTS = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [1024, 1024])] for name in "xy"]
MODEL = helper.make_model(helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "relu", *PORTS))


def saved(folder, content, name="mine.toml"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


@pytest.mark.parametrize("chip", chips.all_chips(), ids=lambda chip: chip.name)
def test_an_exported_chip_reads_back_the_same(chip, tmp_path):
    read = chips.find(saved(tmp_path, call("socs", "--export", chip.name).out))
    assert dataclasses.replace(read, name=chip.name, family=chip.family, caution=chip.caution) == chip
    assert vars(read.family) == vars(chip.family)
    assert (read.name, trust(read).is_calibrated) == ("mine", chip.calibration is not None)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_of_changes_keeps_the_rest_of_its_base(tmp_path, encoding):
    chip, base = chips.find(saved(tmp_path, FASTER.replace("\n", "\r\n").encode(encoding))), chips.find(SOC)
    assert (chip.dram_gbps, chip.mhz, chip.assumed) == (1600, base.mhz, "dram_gbps as in its chip file")
    assert chip.family.timing == {**base.family.timing, "launch_us": (0.5, "assumed"), "sync_all": (400, "published")}
    assert not trust(chip).is_calibrated and f"changed copy of {SOC}" in trust(chip).statement


def test_a_whole_chip_takes_the_constants_that_it_lacks_from_its_family(tmp_path):
    content = re.sub(r"(?m)^(cube_launch_us|cube_read_gibps) .*\n", "", files.to_toml(chips.find(SOC)))
    chip = chips.find(saved(tmp_path, content))
    assert (chip.timing("cube_launch_us"), chip.cube_read_gibps) == (chips.find(SOC).timing("cube_launch_us"), None)


def test_the_api_takes_a_path_and_its_profiles_carry_the_chip(tmp_path):
    path = saved(tmp_path, FASTER)
    dev = sim.Device(str(path))
    with dev.profile() as profile:
        sim.ops.cast(dev.tensor(np.ones(64, np.float32)), np.float16)
    assert profile.chip.dram_gbps == 1600 and "changed copy" in profile.export(tmp_path / "out")[0].read_text("utf-8")
    real, mine = (sim.InferenceSession(MODEL, soc).estimate().duration_us for soc in (SOC, path))
    assert mine < real
    assert [point.duration_us for point in sim.sweep(MODEL, path).points] == [mine]


def test_every_command_takes_a_file(tmp_path):
    path, model = str(saved(tmp_path, FASTER)), str(saved(tmp_path, MODEL.SerializeToString(), "m.onnx"))
    rows = str(written(tmp_path, text_of([record("Relu", "64", "64")])))
    for command in (["demo"], ["check", model], ["run", model], ["compare", model], ["replay", rows]):
        assert call(*command, "--soc", path, "--json").json["soc"] == "mine"
    both = call("estimate", model, "--soc", f"{SOC},{path}", "--json").json["estimates"]
    assert [(each["soc"], each["calibrated"]) for each in both] == [(SOC, True), ("mine", False)]
    twin = saved(tmp_path, FASTER, f"{SOC}.toml")
    assert "both called" in call("estimate", model, "--soc", f"{SOC},{twin}").err
    missing = call("run", model, "--soc", "absent.toml")
    assert missing.status == 2 and "absent.toml: cannot read it" in missing.err


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no version"),
        (b"\xff\x00\x80", "not UTF-8"),
        ("version = 3\nnovelty = 1", "version 3"),
        ('version = "1"', "version must be a number"),
        ('{"version": 1}', "not valid TOML"),
        ('version = 1\nbase = "Ascend999"', "unknown chip"),
        ('version = 1\n[chip]\nfamily = "950"', "lacks cube_cores"),
        ('version = 1\n[chip]\nfamily = "951"', "unknown family"),
        (HEAD + '[chip]\nfamily = "950"', "both a base and a family"),
        (HEAD + 'name = "../up"', "name takes"),
        (HEAD + "chip = 3", "must be a table"),
        (HEAD + "mhz = 1000", r"belongs under \[chip\]"),
        (HEAD + "[chip]\ndram_gps = 1", "did you mean dram_gbps"),
        (HEAD + "[chip]\nmhz = nan", "mhz must be from"),
        (HEAD + "[chip]\nmhz = true", "mhz must be a number"),
        (HEAD + "[chip]\nmhz = 0x" + "f" * 9000, "mhz must be from"),
        (HEAD + "[chip]\nvector_cores = 2.5", "whole number"),
        (HEAD + "[chip]\nub_bytes = 64", "ub_bytes must be from"),
        (HEAD + "[chip]\nub_bytes = 1e12", "ub_bytes must be from"),
        (HEAD + "[timing]\nlaunch_us = -1", "launch_us must be from 0"),
        (HEAD + "[timing]\ndram_efficiency = inf", "dram_efficiency must be from"),
        (HEAD + '[timing]\nlaunch_us = [1, "guessed"]', "basis of launch_us"),
        (HEAD + "[calibration]\nrows = 3", "lacks source"),
    ],
    ids=lambda value: repr(value)[-30:],
)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(sim.SimError, match=f"mine.toml: .*{cause}"):
        sim.Device(saved(tmp_path, content))


def test_a_written_file_that_is_cut_anywhere_is_refused(tmp_path):
    content = files.to_toml(chips.find(SOC)).rstrip()
    for end in range(len(content) - 1, 0, -7):
        with pytest.raises(sim.SimError):
            chips.find(saved(tmp_path, content[:end]))


@pytest.mark.parametrize("soc", [SOC, "Ascend950PR_9589", "Ascend310P3"])
@pytest.mark.parametrize("end", [0, 1], ids=["least", "most"])
def test_a_chip_at_the_limits_computes_the_same_values(tmp_path, soc, end):
    tables = {"chip": [name for name in chips.FIGURES if name != "dram_bytes"], "timing": chips.find(soc).family.timing}
    lines = [f"[{title}]\n" + "".join(f"{n} = {files.limits(n)[end]}\n" for n in tables[title]) for title in tables]
    path = saved(tmp_path, f'version = 1\nbase = "{soc}"\n' + "".join(lines))
    assert call("demo", "--soc", str(path), "--json").json["matches_numpy"]


def test_an_uncalibrated_chip_says_whose_constants_it_borrows():
    for soc, lender in (("Ascend310P1", "Ascend310P3"), ("Ascend910_9392", "Ascend910_9382")):
        is_calibrated, statement = trust(chips.find(soc))
        assert not is_calibrated and "borrows" in statement and lender in statement
