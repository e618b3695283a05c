"""Runs one request in a host half's program, and answers its questions. asim/runtime/ is the other end.

Each request gets a new process, which takes a few milliseconds. So a crash ends nothing else, and no call sees
what an earlier one left in a static variable.
"""

from __future__ import annotations

import contextlib
import ctypes
import json
import operator
import os
import re
import signal
import socket
import struct
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

from ascend_sim.ascendc import library_helpers, marshalling
from ascend_sim.ascendc.building import diagnostics
from ascend_sim.ascendc.projects import platforms
from ascend_sim.ascendc.source_lines import LineFinder
from ascend_sim.chips import Chip
from ascend_sim.errors import SimError, invalid_argument
from ascend_sim.text import decode_source

Word = int | bytes | None
"""What a request is made of."""

# Our log and opbase's start a line with its place. opbase's adds a module, a function, a thread and the operator.
_LOG_PREFIX = re.compile(r"^\[([^\]\n]*/)?([^\]/\n]+:\d+)\](?:(?:\[[^\]\n]*\])+ ?OpName:\[[^\]\n]*\] ?)?", re.M)
_MAX_LOG_BYTES, _MAX_SHOWN_LINES = 1 << 20, 30
_CAUSES: dict[int, str] = {
    signal.SIGFPE: "a division by zero",
    signal.SIGSEGV: "a wrong memory access",
    signal.SIGXCPU: "it ran for a minute",
}
_STATUS_NAMES = {0xFFFFFFFF: "GRAPH_FAILED", 50331649: "GRAPH_PARAM_INVALID"}


class Program(NamedTuple):
    path: str
    missing: Mapping[str, str]
    """What to say about each symbol that nothing defines."""


class Outcome(NamedTuple):
    answer: Any
    log: str


def _encoded(words: Iterable[Word]) -> bytes:
    return b"".join(
        struct.pack("q", len(word)) + word
        if isinstance(word, bytes)
        else struct.pack("q", -1 if word is None else word)
        for word in words
    )


def _answer(chip: Chip, name: str, values: Sequence[Any]) -> list[Word]:
    """Serve `asim::ask_host`. The reply is its result, an address, and the bytes to write there."""
    arguments = [
        marshalling.decode_value((kind, dtype, text, fields[:dtype] if kind == marshalling.Kind.RECORD else fields))
        for kind, dtype, text, fields in values
    ]
    match name, arguments:
        case "fact", [attribute]:
            return [int(operator.attrgetter(attribute)(chip)), 0, b""]
        case "memory_bytes", [memory]:
            return [chip.memory_bytes(memory), 0, b""]
        case "library_helper", [helper, address, capacity, *rest]:
            words = (ctypes.c_int64 * capacity)()
            return [
                library_helpers.answer(chip, helper, ctypes.addressof(words), capacity, *rest),
                address,
                bytes(words),
            ]
    raise invalid_argument("this call cannot be made from an operator's host half")


def _converse(channel: socket.socket, chip: Chip, request: Sequence[Word]) -> dict[str, list[Any]]:
    """Return the messages that need no reply, by their kinds."""
    told: dict[str, list[Any]] = {}
    with contextlib.suppress(ConnectionError), channel.makefile("rb") as lines:
        for line in lines:
            if not line.endswith(b"\n"):
                break
            kind, content = json.loads(decode_source(line), strict=False)
            if kind == "ready":
                channel.sendall(_encoded(request))
            elif kind == "platform":
                text = platforms.resource(chip, *content)
                channel.sendall(_encoded([None if text is None else text.encode()]))
            elif kind == "ask":
                name, file, number, values = content
                try:
                    channel.sendall(_encoded(_answer(chip, name, values)))
                except SimError as error:
                    return {"refused": [diagnostics.quoted(str(error), file, number)]}
            else:
                told.setdefault(kind, []).append(content)
    return told


def _read_log(file: IO[bytes]) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - _MAX_LOG_BYTES))
    return _LOG_PREFIX.sub(r"\2: ", decode_source(file.read()))


def _signal_text(number: int) -> str:
    name = signal.Signals(number).name if number in set(signal.Signals) else f"signal {number}"
    return f"crashed with {name} ({_CAUSES[number]})" if number in _CAUSES else f"crashed with {name}"


def _at_users_line(message: str, program: Program, frames: Sequence[int]) -> str:
    with contextlib.closing(LineFinder(program.path)) as finder:
        for place in filter(None, map(finder.users_line, frames)):
            if not (file := Path(place.file).resolve()).is_relative_to(diagnostics.HEADERS.parent.resolve()):
                return diagnostics.quoted(message, str(file), place.line)
    return message


def _failure(program: Program, told: Mapping[str, list[Any]], status: int) -> str:
    if "refused" in told:
        return f"failed: {told['refused'][0]}"
    if "missing" in told:
        return f"reached {program.missing[told['missing'][0]]}"
    if "failed" in told:
        function, code = told["failed"][0]
        return f"failed: {function or 'it'} returned {_STATUS_NAMES.get(code, code)}"
    if status >= 0:
        return f"exited with status {status}"
    message = f"threw {told['threw'][0]}" if "threw" in told else _signal_text(-status)
    return _at_users_line(message, program, told.get("frame", ()))


def call(program: Program, chip: Chip, subject: str, request: Sequence[Word]) -> Outcome:
    """`subject` starts the message of a failure."""
    ours, theirs = socket.socketpair()
    with ours, theirs, tempfile.TemporaryFile() as output:
        try:
            child = subprocess.Popen(
                [program.path], stdin=subprocess.DEVNULL, stdout=output, stderr=output, pass_fds=[theirs.fileno()],
                env=os.environ | {"ASIM_CHANNEL": str(theirs.fileno())},
            )  # fmt: skip
        except OSError as error:
            raise SimError(f"cannot run {program.path}: {error.strerror}. Name another ASCEND_SIM_CACHE") from None
        try:
            theirs.close()
            told = _converse(ours, chip, request)
            ours.close()
            status = child.wait()
        finally:
            child.kill()
            child.wait()
        log = _read_log(output)
    if "answer" in told:
        return Outcome(told["answer"][0], log)
    lines = [f"  {line}" for line in log.splitlines() if line.strip()][-_MAX_SHOWN_LINES:]
    raise invalid_argument(
        "\n".join([f"{subject} {_failure(program, told, status)}", *["Its log:"][: len(lines)], *lines])
    )
