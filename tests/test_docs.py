"""Runs the examples of the manual, follows its links, and checks that its generated regions are current.

- `python`: a page's blocks run as one script. A block that defines tests is also run alone, by pytest.
- `output`: the page's script must print this text.
- `sh`: the `ascend-sim` lines must succeed, in order, in a folder of small files.
- `console`: each `$` command must print the lines below it, given the model guide's files. `...` skips lines.
"""

import itertools
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from support.ascendc import needs_compiler
from support.cli import Result, call
from support.replay import record, text_of

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
GENERATOR = ROOT / "docs" / "generate.py"
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# These install, build, or run the tests and benchmarks themselves, so no test can run them. A target must exist.
NOT_RUN = ("make", "pip", "python")
MODELS = {
    "model.onnx": "chain (float[1, 160] audio) => (float[1, 160] y) { loud = Abs(audio) y = Add(loud, audio) }",
    "lm.onnx": """lm (int64[n, s] input_ids, float[n, past_length, 1] past)
        => (float[n, t, 1] logits, float[n, t, 1] present) <float[2, 1] words = {1, 2}> {
        x = Gather(words, input_ids) present = Concat<axis = 1>(past, x) logits = Neg(present) }""",
    "vision.onnx": "pool (float[n, 3, h, w] image) => (float[n, 3, 1, 1] y) { y = GlobalAveragePool(image) }",
}


def blocks(page, language):
    return [code for kind, code in FENCE.findall(page.read_text("utf-8")) if kind == language]


def pages_with(language):
    def marks(page):
        return [needs_compiler] * any(
            re.search(r"sim exec|ascendc\.(compile|load_operator)", code) is not None for code in blocks(page, language)
        )

    pages = [pytest.param(page, id=page.name, marks=marks(page)) for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages)


def script_of(text):
    """The page with all but its code blanked, so that a line has the number that it has on the page."""
    script = ""
    for block in FENCE.finditer(text):
        if block[1] == "python":
            script += "\n" * (text.count("\n", 0, block.start(2)) - script.count("\n")) + block[2]
    return script


def run_script(page):
    script = Path(f"{page.stem}.py").absolute()
    script.write_text(script_of(page.read_text("utf-8")), "utf-8")
    runpy.run_path(str(script), run_name="__main__")


def write_inputs():
    """The files that the commands name."""
    for name, graph in MODELS.items():
        onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {graph}'), name)
    audio = np.linspace(-1, 1, 160, dtype=np.float32)[None]
    np.save("chunk.npy", audio)
    np.savez("inputs.npz", audio=audio)
    rows = text_of([record("Relu", f"{n},64", f"{n},64", us=f"{2 + n / 5000}") for n in (10, 1000, 100_000)])
    for path in map(Path, ("kernel_details.csv", "op_summary_20250109.csv", "more/op_summary_1.csv")):
        path.parent.mkdir(exist_ok=True)
        path.write_text(rows)


def call_command(*argv):
    """`exec` gets a process of its own, since its program writes past any redirection in this one."""
    if argv[0] != "exec":
        return call(*argv)
    done = subprocess.run([sys.executable, "-m", "ascend_sim", *argv], capture_output=True, text=True)
    return Result(done.returncode, done.stdout, done.stderr)


def run_line(line, monkeypatch):
    """As much of a shell as the manual uses: comments, variables before the command, and `>` after it."""
    words = shlex.split(line, comments=True)
    settings = list(itertools.takewhile(lambda word: "=" in word, words))
    program, *arguments = words[len(settings) :]
    if program == "make":
        assert re.search(rf"^{arguments[0]}:", (ROOT / "Makefile").read_text("utf-8"), re.MULTILINE), line
    if program in NOT_RUN:
        return
    assert program == "ascend-sim", line
    target = arguments[-1] if arguments[-2:-1] == [">"] else None
    with monkeypatch.context() as patch:
        for setting in settings:
            patch.setenv(*setting.split("=", 1))
        result = call_command(*(arguments[:-2] if target else arguments))
    assert result.status == 0, f"{line}\n{result.out}{result.err}"
    if target:
        Path(target).write_text(result.out, "utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    return re.findall(
        r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", re.sub("`.*?`", "", FENCE.sub("", page.read_text("utf-8")))
    )


@pytest.fixture
def folder(tmp_path, tmp_path_factory, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ASCEND_SIM_CACHE", str(tmp_path_factory.getbasetemp()))
    return tmp_path


def test_a_script_keeps_the_line_numbers_of_its_page():
    assert script_of("a\n```python\nx = 1\n```\n```sh\nls\n```\n```python\ny\n```\n") == "\n\nx = 1\n\n\n\n\n\ny\n"


@pages_with("python")
def test_the_code_of_a_page_runs(page, folder, capsys):
    run_script(page)
    printed = capsys.readouterr().out
    for shown in blocks(page, "output"):
        assert shown in printed


@needs_compiler
def test_the_tests_that_the_manual_shows_pass(folder):
    shown = [code for page in PAGES for code in blocks(page, "python") if "\ndef test_" in code]
    for number, code in enumerate(shown):
        (folder / f"test_{number}.py").write_text(code, "utf-8")
    done = subprocess.run([sys.executable, "-m", "pytest", "-q"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pages_with("console")
def test_the_commands_of_a_page_print_what_it_shows(page, folder):
    run_script(page if page.name == "decoders.md" else ROOT / "docs" / "model-guide.md")
    for session in re.split(r"^\$ ascend-sim ", "".join(blocks(page, "console")), flags=re.MULTILINE)[1:]:
        command, _, shown = session.partition("\n")
        result = call_command(*shlex.split(command))
        printed = result.err + result.out
        excerpts = re.split(r"^\.\.\.\n", shown, flags=re.MULTILINE)
        assert re.search(".*".join(map(re.escape, excerpts)), printed, re.DOTALL), f"{command}\n{printed}"


@pages_with("sh")
def test_the_commands_of_a_page_succeed(page, folder, monkeypatch):
    write_inputs()
    for line in "".join(blocks(page, "sh")).splitlines():
        run_line(line, monkeypatch)


def test_every_other_block_quotes_the_source():
    source = "".join(
        path.read_text("utf-8") for path in (ROOT / "ascend_sim").rglob("*") if path.suffix in (".py", ".csv")
    )
    for page in PAGES:
        for kind, code in FENCE.findall(page.read_text("utf-8")):
            assert kind in ("python", "output", "sh", "console") or code in source, (
                f"nothing checks this of {page.name}:\n{code}"
            )


def test_every_link_leads_somewhere():
    for page in PAGES:
        for file, anchor in links(page):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name} links to {file}"
            assert not anchor or anchor in anchors(target), f"{page.name} links to {file}#{anchor}"


def test_the_readme_links_to_every_page():
    assert {ROOT / file for file, _ in links(PAGES[0])} >= set(PAGES[1:])


def test_the_generated_regions_are_current():
    generator = runpy.run_path(str(GENERATOR))
    texts = [page.read_text("utf-8") for page in PAGES]
    for page, text in zip(PAGES, texts, strict=True):
        assert generator["filled"](text) == text, f"{page.name} is out of date: run python docs/generate.py"
    used = [name for text in texts for _, name in generator["REGION"].findall(text)]
    assert sorted(used) == sorted(generator["REGIONS"])
