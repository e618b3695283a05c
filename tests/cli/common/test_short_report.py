"""The short report's budget, and the next command."""

import argparse
import random
import shlex

import pytest

from ascend_sim import cli
from ascend_sim.cli.common.next_command import next_command
from ascend_sim.cli.common.short_report import Group, render


@pytest.mark.parametrize("seed", range(8))
def test_any_report_fits_the_screen(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setenv("COLUMNS", str(width := rng.choice([80, 133])))

    def text():
        return " ".join("w\x1b\n" * rng.choice([1, 3, 50]) for _ in range(rng.choice([1, 4, 30])))

    def some(make):
        return [make() for _ in range(rng.choice([0, 1, 3, 12]))]

    groups = some(lambda: Group(text(), some(lambda: rng.choice([text(), [text()] * 9])), [text()], text()))
    lines = render([text(), *some(text)], groups, some(text), some(lambda: (text(), "go")))
    assert len(lines) <= 60 and all(len(line) <= width and line.isprintable() for line in lines)


def test_groups_share_the_room_and_count_what_they_leave_out():
    many, few = Group("Many", [f"m{n}" for n in range(500)]), Group("Few", ["f0", "f1"], advice="Do this.")
    lines = render(["No."], [many, few], next_steps=[("Next", "go on")])
    assert len(lines) == 60 and lines[:4] == ["No.", "", "Many", "  m0"]
    assert lines[-10:] == [
        "  m47", "  and 452 more; --all lists them", "", "Few", "  f0", "  f1", "  Do this.", "", "Next:", "  go on"
    ]  # fmt: skip
    assert render(["No."], [few] * 100)[-1] == "and 89 more findings; --all lists them"


def typed(command, line):
    parser = argparse.ArgumentParser()
    cli.add_arguments(command, parser)
    return parser.parse_args(argv := shlex.split(line), argparse.Namespace(argv=argv))


def test_the_next_command_has_the_flags_that_it_takes():
    args = typed("run", "--no-fusion 'my net.onnx' --soc Ascend910B4 -i x=a.npy --input-shape='a:1;b:2' -oo.npz --json")
    assert shlex.split(next_command(args, "check", "--threads", "1")) == [
        "ascend-sim", "check", "my net.onnx", "--no-fusion", "--soc", "Ascend910B4", "--input-shape=a:1;b:2",
        "--threads", "1",
    ]  # fmt: skip
    assert " -i x=a.npy " in next_command(args, "compare")
    assert next_command(args, "run", model="-\x1b'").startswith(r"ascend-sim run $'./-\x1b\x27' ")
