import numpy as np
import pytest
from support.cli import call
from support.replay import record, text_of, written

from ascend_sim import chips
from ascend_sim.analysis import calibrate

SOC = "Ascend910B4"
TRUTH = {"launch_us": 3, "dram_efficiency": 0.5, "transpose_setup_us": 20}


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def measured(folder, soc=SOC, spoil=lambda times: times):
    """The profile of a chip whose constants are `TRUTH`."""
    folder.mkdir(exist_ok=True)
    shapes = [(int(1.45**power), 64) for power in range(36)]
    calls = [("Relu", f"{m},{n}", f"{m},{n}") for m, n in shapes]
    calls += [("Transpose", f"{m},{n}", f"{n},{m}") for m, n in shapes[10:30:2]]
    changes = "".join(f"{name} = {value}\n" for name, value in TRUTH.items())
    (folder / "truth.toml").write_text(f'version = 1\nbase = "{soc}"\n[timing]\n{changes}')
    path = written(folder, text_of([record(*each, l2="cold") for each in calls]))
    rows = call("replay", str(path), "--soc", str(folder / "truth.toml"), "--json").json["rows"]
    times = spoil(np.array([row["predicted_us"] for row in rows]))
    records = [record(*each, l2="cold", us=str(us)) for each, us in zip(calls, times, strict=True)]
    return str(written(folder, text_of(records)))


def with_noise_and_outliers(times):
    times = times * np.exp(np.random.default_rng(0).normal(0, 0.03, len(times)))
    times[3::15] *= 30
    return times


@pytest.mark.parametrize("spoil", [lambda times: times, with_noise_and_outliers], ids=["exact", "noisy"])
def test_changed_constants_are_recovered_and_the_others_stay(tmp_path, spoil):
    path = measured(tmp_path, spoil=spoil)
    found = call("calibrate", path, "--soc", SOC, "--json").json
    chip, shipped = chips.find(found["output"]), chips.find(SOC)
    assert {name: chip.timing(name) for name in TRUTH} == pytest.approx(TRUTH, rel=0.1)
    for name in ("cube_launch_us", "model_hit_share", "aicpu_launch_us", "wide_integer_cycles"):
        assert chip.family.timing[name] == shipped.family.timing[name] and not found["constants"][name]["is_pinned"]
    assert found["errors"]["held_out"]["median_error"] < 0.05 < 0.25 < found["errors"]["before"]["median_error"]
    replayed = call("replay", path, "--soc", found["output"], "--json").json
    assert replayed["summary"]["median_error"] == pytest.approx(found["errors"]["after"]["median_error"], abs=0.005)
    assert replayed["calibrated"] and "kernel_details.csv (45 rows)" in replayed["trust"]


def test_several_chips_share_one_fit_and_it_repeats(tmp_path):
    paths = [measured(tmp_path / soc, soc) for soc in (SOC, "Ascend910B2")]
    shown = [call("calibrate", *paths, "--soc", f"{SOC},Ascend910B2", "-o", name).out for name in ("a.toml", "b.toml")]
    assert (tmp_path / "a.toml").read_bytes() == (tmp_path / "b.toml").read_bytes()
    assert all(said in shown[0] for said in ("not pinned", "shapes left out", "Of 92 rows", "Wrote a.toml"))
    assert "do not share" in call("calibrate", *paths, "--soc", f"{SOC},Ascend950PR_9589").err


def test_a_fit_that_suits_only_the_other_chips_is_not_written_for_the_first(tmp_path):
    def profile(soc, count, slowness):
        (folder := tmp_path / soc).mkdir()
        calls = [("Relu", f"{rows},64", f"{rows},64") for rows in range(2, 2 + count)]
        path = written(folder, text_of([record(*each) for each in calls]))
        times = [
            slowness * row["predicted_us"] for row in call("replay", str(path), "--soc", soc, "--json").json["rows"]
        ]
        return str(written(folder, text_of([record(*each, us=str(us)) for each, us in zip(calls, times, strict=True)])))

    paths = profile(SOC, 2, 1), profile("Ascend910B2", 24, 1.5)
    found = call("calibrate", *paths, "--soc", f"{SOC},Ascend910B2", "--json").json
    assert found["errors"]["held_out"]["median_error"] < found["errors"]["before"]["median_error"]
    assert not found["fit_written"] and chips.find(found["output"]).family.timing == chips.find(SOC).family.timing


def test_a_shape_that_is_left_out_does_not_shape_its_own_prediction():
    chip = chips.find(SOC)
    launch, cube = (lambda chip, name=name: chip.timing(name) for name in ("launch_us", "cube_launch_us"))
    common = [calibrate.Observation(chip, launch, 2, shape) for shape in range(20)]
    fit = calibrate.calibrate([*common, *[calibrate.Observation(chip, cube, 12, "lone")] * 4])
    assert fit.after[-1] == pytest.approx(1, abs=0.05)
    assert fit.held_out[-1] == chip.timing("cube_launch_us") / 12


def test_absurd_times_stop_at_the_bounds_and_give_a_file_that_opens(tmp_path):
    for factor in (1e-3, 1e5):
        found = call("calibrate", measured(tmp_path, spoil=lambda times, by=factor: times * by), "--soc", SOC, "--json")
        chip = chips.find(found.json["output"])
        assert all(each.minimum <= chip.timing(name) <= each.maximum for name, each in calibrate.fittable().items())
        assert chip.calibration.median_error > 0.9


def test_with_few_shapes_the_error_is_called_that_of_the_fit(tmp_path):
    path = written(tmp_path, text_of([record("Relu", "64", "64"), record("Relu", "32", "32")]))
    found = call("calibrate", str(path), "--soc", SOC, "--json").json
    assert found["errors"]["held_out"] is None and "fitted rows themselves" in found["trust"]


@pytest.mark.parametrize(
    ("rows", "flags", "cause"),
    [
        ([record("Relu", "64", "64", us=""), record("Mystery", "64", "64")], [], "both a duration and a model"),
        ([record("Relu", "64", "64")], ["-o", "kernel_details.csv"], "would be lost"),
        ([record("Relu", "64", "64")], ["-o", "absent/chip.toml"], "its folder does not exist"),
        ([record("Relu", "64", "64")], ["--soc", "Ascend310P3"], "separate vector cores"),
        ([record("Relu", "64", "64")], ["--soc", f"{SOC},{SOC}"], "2 chips for 1 file"),
    ],
)
def test_a_wrong_call_names_its_cause_and_writes_nothing(tmp_path, rows, flags, cause):
    result = call("calibrate", str(written(tmp_path, text_of(rows))), "--soc", SOC, *flags)
    assert result.status == 2 and cause in result.err
    assert [path.name for path in tmp_path.iterdir()] == ["kernel_details.csv"]


def test_a_fit_that_does_worse_on_shapes_left_out_is_not_written(tmp_path):
    calls = [("Relu", str(size), str(size)) for size in range(64, 70)]
    path = str(written(tmp_path, text_of([record(*each) for each in calls])))
    times = [row["predicted_us"] for row in call("replay", path, "--soc", SOC, "--json").json["rows"]]
    # The starting constants lie between the rows, so each fold's fit leans away from the rows that it lacks.
    rows = [
        record(*each, us=str(us * 1.1 ** (-1) ** at)) for at, (each, us) in enumerate(zip(calls, times, strict=True))
    ]
    path, mine = str(written(tmp_path, text_of(rows))), tmp_path / "mine.toml"
    result = call("calibrate", path, "--soc", SOC, "-o", "mine.toml", "--json")
    assert result.status == 0 and f"worse than {SOC}" in result.err and not result.json["fit_written"]
    assert chips.find(mine).family.timing == chips.find(SOC).family.timing
    mine.write_text(old := f'version = 1\nbase = "{SOC}"\n')
    assert "Kept mine.toml" in call("calibrate", path, "--soc", "mine.toml", "-o", "mine.toml").out
    assert mine.read_text() == old


def test_a_better_file_is_kept_though_the_fit_starts_from_another_chip(tmp_path):
    path = measured(tmp_path)
    truth = (tmp_path / "truth.toml").read_text().replace("launch_us = 3", "launch_us = 45")
    (tmp_path / "truth.toml").write_text(truth + "scalar_issue = 300\ncopy_interval = 9000\n")
    rows = call("replay", path, "--soc", "truth.toml", "--json").json["rows"]
    old = (tmp_path / "truth.toml").read_text()
    path = measured(tmp_path / "slow", spoil=lambda _: [row["predicted_us"] for row in rows])
    assert "worse than truth.toml" in call("calibrate", path, "--soc", SOC, "-o", "truth.toml").err
    assert (tmp_path / "truth.toml").read_text() == old


@pytest.mark.parametrize(
    ("median", "p90", "is_worse"),
    [(0.1, 0.4, False), (0.13, 0.3, True), (0.09, 0.8, True), (0.05, 0.45, False), (0.05, 0.2, False)],
)
def test_a_fit_is_judged_by_its_median_and_its_tail(median, p90, is_worse):
    new, old = (1 + np.repeat(errors, (7, 3)) for errors in ((median, p90), (0.1, 0.4)))
    assert calibrate.is_worse(new, old) == is_worse


def test_a_chip_file_is_refitted_in_place(tmp_path):
    (tmp_path / "chip.toml").write_text(call("socs", "--export", SOC).out)
    assert call("calibrate", measured(tmp_path), "--soc", "chip.toml", "-o", "chip.toml").status == 0
    assert chips.find("chip.toml").timing("launch_us") == pytest.approx(TRUTH["launch_us"], rel=0.1)
