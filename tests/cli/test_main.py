"""What all commands share, and `socs`."""

import json
import os
import subprocess
import sys

import pytest
from support.cli import call

from ascend_sim import chips
from ascend_sim.cli.commands import socs


def test_socs_lists_every_chip_in_80_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    lines, names = call("socs").out.splitlines(), [chip.name for chip in chips.all_chips()]
    assert [line.split()[0] for line in lines[3 : 3 + len(names)]] == names
    assert max(map(len, lines)) <= 80
    document = call("socs", "--json").json
    assert document["version"] == 1
    assert {row["name"]: row["vector_cores"] for row in document["socs"]}["Ascend950PR_9589"] == 64


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        ([], "choose a command"),
        (["sing"], "invalid choice"),
        (["socs", "--wide"], "--wide"),
        (["demo", "--soc", "910b2"], "did you mean Ascend910B2"),
        (["demo", "--threads", "0"], "whole number from 1"),
        (["demo", "--threads", "3000000000"], "from 1 to 65,535"),
        (["run", "model.onnx"], "--soc"),
        (["socs", "\x1b[2J"], r"\x1b[2J"),
    ],
)
def test_a_wrong_call_gets_one_message(argv, message):
    status, out, err = call(*argv)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_an_error_is_a_json_document_too():
    result = call("demo", "--soc", "nothing", "--json")
    assert result.status == 2
    assert "unknown chip" in result.json["error"]["message"]


@pytest.mark.parametrize(("argv", "start"), [(["--version"], "ascend-sim "), (["run", "--help"], "usage:")])
def test_version_and_help(argv, start):
    result = call(*argv)
    assert result.status == 0
    assert result.out.startswith(start)


def test_ctrl_c_ends_quietly(monkeypatch):
    def interrupted(args):
        raise KeyboardInterrupt

    monkeypatch.setattr(socs, "execute", interrupted)
    assert call("socs") == (130, "", "")


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-m", "ascend_sim", "socs"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def in_shell(line, **environment):
    """With the buffering that users have."""
    environment = {**os.environ, "PYTHONUNBUFFERED": "", **environment}
    command = ["sh", "-c", f'exec "$0" -m ascend_sim {line}', sys.executable]
    return subprocess.run(command, capture_output=True, text=True, env=environment)


needs_full_device = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")


@pytest.mark.parametrize(
    "line",
    [
        "socs >&-",
        pytest.param("socs --export Ascend910B4 --json > /dev/full", marks=needs_full_device),
        pytest.param("--help > /dev/full", marks=needs_full_device),
    ],
)
def test_output_that_cannot_be_written_gets_one_message(line):
    done = in_shell(line)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "cannot write to standard output" in done.stderr


@pytest.mark.parametrize("redirection", ["2>&-", pytest.param("2> /dev/full", marks=needs_full_device)])
def test_a_message_that_cannot_be_written_changes_nothing_else(redirection):
    done = in_shell(f"socs --wide --json {redirection}")
    assert done.returncode == 2 and "--wide" in json.loads(done.stdout)["error"]["message"]


def test_a_bad_setting_at_start_up_gets_one_message():
    done = in_shell("demo --json", ASCEND_SIM_SIMD="foo")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "ASCEND_SIM_SIMD" in json.loads(done.stdout)["error"]["message"]


def test_ctrl_c_at_start_up_ends_quietly():
    script = """if True:
        import runpy, sys
        def press(event, arguments):
            if event == "import" and arguments[0] == "numpy":
                raise KeyboardInterrupt
        sys.addaudithook(press)
        runpy.run_module("ascend_sim", run_name="__main__")"""
    done = subprocess.run([sys.executable, "-c", script, "demo"], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (130, b"", b"")
