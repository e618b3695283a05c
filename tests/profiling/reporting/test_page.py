"""The HTML page, as a parser reads it and, if Chromium is installed, as a browser does."""

import json
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest
from support.profiles import AWKWARD, CAST, FILL, PRODUCT, awkward_profile, changed, kernel_task, profile_of

import ascend_sim as sim


class Page(HTMLParser):
    def __init__(self, content):
        super().__init__()
        self.elements, self.words, self.rows, self.timelines = [], [], [], []
        self.in_row = False
        self.feed(content)
        self.text = " ".join(self.words)

    def handle_starttag(self, name, attributes):
        self.elements.append((name, dict(attributes)))
        self.rows += [[]] * (name == "tr")
        self.in_row |= name == "tr"

    def handle_endtag(self, name):
        self.in_row &= name != "tr"

    def handle_data(self, data):
        name, attributes = self.elements[-1] if self.elements else ("", {})
        if attributes.get("type") == "application/json" and data.strip():
            self.timelines.append(json.loads(data))
        elif name not in ("script", "style"):
            self.words.append(data)
            if self.in_row:
                self.rows[-1].append(data.strip())

    def all(self, name, colour=""):
        return [found for each, found in self.elements if each == name and colour in found.get("class", "")]


def page_of(profile, folder, **options):
    return Page(profile.export(folder, **options)[0].read_text("utf-8"))


def test_the_tables_add_up(tmp_path):
    tasks = (
        PRODUCT,
        changed(PRODUCT, name="other", duration_us=18.0),
        changed(FILL, duration_us=10.0, reason="no int16"),
    )
    page = page_of(profile_of(*tasks), tmp_path, title="my model")
    for said in ("my model", "Ascend910B2", "40.00 µs", "Cube 75%", "calibrated", "an average"):
        assert said in page.text
    assert "Not convertible" not in page.text
    assert ["MatMulV2", "2", "30.0", "75.0%"] in page.rows
    assert ["no int16", "ones", "Fill", "1", "10.0", "25.0%"] in page.rows
    assert ["reference", "values from the host, time estimated", "1", "10.0", "25.0%"] in page.rows
    slowest = next(row for row in page.rows if row[0] == "other")
    assert slowest[1] == "and 1 like it" and slowest[-5:] == ["Cube", "DRAM", "2", "30.0", "75.0%"]


def test_a_task_that_cannot_be_converted_is_flagged(tmp_path):
    page = page_of(profile_of(changed(FILL, reason="not convertible: it has no kernel")), tmp_path)
    assert "no kernel for 1 task" in page.text
    assert ["Not convertible", "it has no kernel", "ones", "Fill", "1", "1.0", "100.0%"] in page.rows


def test_the_timeline_holds_every_task(tmp_path):
    (timeline,) = page_of(profile_of(*[PRODUCT] * 3000), tmp_path).timelines
    lanes = {lane["label"]: lane["bars"] for lane in timeline["views"][0]}
    assert timeline["length"] == 36_000 and {len(bars) for bars in lanes.values()} == {3000}
    assert lanes["Cube"][2][:2] == [24, 36]
    assert lanes["Load (MTE2)"][2][:5] == [26, 36, 2, "move", 0.75]


def test_a_dot_of_the_roofline_lies_at_its_figures(tmp_path):
    page = page_of(profile_of(PRODUCT), tmp_path)  # 1.2e9 operations on 1.2e7 bytes in 12 us
    (dot,) = page.all("circle")
    labels = re.findall(r'<text x="([\d.]+)" y="([\d.]+)"[^>]*>([^<]*)', (tmp_path / "report.html").read_text("utf-8"))
    places = {label: (float(x), float(y)) for x, y, label in labels}
    assert float(dot["cx"]) == places["100"][0]
    assert float(dot["cy"]) == pytest.approx(places["100 TOPS"][1], abs=5)
    assert "Cube, bfloat16: 354 TOPS" in page.text  # 24 cores, 4,096 multiply-adds a cycle, 1.8 GHz


def test_a_kernel_shows_its_stalls_beside_its_source(tmp_path):
    (source := tmp_path / "copier.py").write_text("load(a < b)\nadd()\n")
    page = page_of(profile_of(kernel_task(source)), tmp_path)
    assert ["1", "load(a < b)", "Load (MTE2)", "2", "1,080"] in page.rows
    assert ["2", "add()", "Vector (V)", "1", "900", "900"] in page.rows
    assert "Load (MTE2)  60%" in page.text and "Core 3" in page.text
    assert str(tmp_path) not in (tmp_path / "report.html").read_text("utf-8")


def test_a_kernel_needs_no_source_file(tmp_path):
    assert ["2", "Vector (V)", "1", "900", "900"] in page_of(profile_of(kernel_task("<stdin>")), tmp_path).rows


@pytest.mark.parametrize("tasks", [(), (changed(CAST, cycles=0, duration_us=0.0, block_dim=0),) * 2])
def test_a_page_needs_no_work(tmp_path, tasks):
    assert "0.00 µs" in page_of(profile_of(*tasks), tmp_path).text


def test_a_kernel_that_does_nothing(tmp_path):
    dev = sim.Device("Ascend310B1")
    with dev.profile() as profile:
        dev.launch(lambda x: None, 2, dev.tensor(np.zeros(8, np.float32)))
    assert "<lambda>" in page_of(profile, tmp_path).text


def assert_only_text(page):
    assert not any({"id", "src", "href"} & attributes.keys() for _, attributes in page.elements)
    assert len(page.all("script")) == 3 and len(page.timelines) == 2
    for name in filter(str.isprintable, AWKWARD):
        assert name in page.text and any(name in tip for tip in page.timelines[0]["tips"])
    assert r"two\nlines\r" in page.text and "load('</code></script><i id=leak>')" in page.text


def test_names_stay_text_and_nothing_is_loaded(tmp_path):
    assert_only_text(page_of(awkward_profile(tmp_path), tmp_path, title=AWKWARD[-2]))
    assert not re.search(r"https?:|url\(|@import", (tmp_path / "report.html").read_text("utf-8"))


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_a_browser_draws_the_timelines(tmp_path, monkeypatch):
    monkeypatch.delenv("LD_PRELOAD", raising=False)  # that of `make sanitize`
    path, *_ = awkward_profile(tmp_path).export(tmp_path, title=AWKWARD[-2])
    flags = "--headless --no-sandbox --disable-gpu --disable-background-networking --enable-logging=stderr --dump-dom"
    offline = "--host-resolver-rules=MAP * ~NOTFOUND"
    command = ["chromium", *flags.split(), offline, f"--user-data-dir={tmp_path / 'browser'}", path.as_uri()]
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    assert "CONSOLE" not in shown.stderr
    assert_only_text(page := Page(shown.stdout))
    assert [int(canvas["height"]) > 50 for canvas in page.all("canvas")] == [True, True]  # the script sizes them
