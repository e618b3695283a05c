"""Runs the Python blocks of the manual. A page's blocks are one script, so they share their names.

What a page shows in an `output` block must be among what its script prints.
"""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
OUTPUT = re.compile(r"^```output\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if BLOCK.search(page.read_text("utf-8"))
]


def script_of(text):
    """The page with all but its code blanked, so that a line has the number that it has on the page."""
    script = ""
    for block in BLOCK.finditer(text):
        script += "\n" * (text.count("\n", 0, block.start(1)) - script.count("\n")) + block[1]
    return script


def run_page(page, folder):
    script = folder / f"{page.stem}.py"
    script.write_text(script_of(page.read_text("utf-8")), "utf-8")
    runpy.run_path(str(script), run_name="__main__")


def test_a_script_keeps_the_line_numbers_of_its_page():
    assert script_of("a\n```python\nx = 1\n```\n```sh\nls\n```\n```python\ny\n```\n") == "\n\nx = 1\n\n\n\n\n\ny\n"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_of_a_page_runs(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run_page(page, tmp_path)
    printed = capsys.readouterr().out
    for shown in OUTPUT.findall(page.read_text("utf-8")):
        assert shown in printed
