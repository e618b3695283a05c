"""Reads a command line by ATC's rules, which are getopt_long's, and respells it for argparse."""

from __future__ import annotations

import re
import shlex
from collections import deque
from collections.abc import Iterator, Sequence

from ascend_sim.cli.common.report import UsageError
from ascend_sim.graph.onnx.flags import atc_flags, suggestion

_PROGRAM = re.compile(r"(.*/)?atc(\.bin)?")
_FLAG = re.compile(r"--?([A-Za-z][\w-]*)(?:=(.*))?", re.DOTALL)
_QUOTES = '""', "''", "“”", "‘’"  # noqa: RUF001 (web pages and word processors curl them)
_OPTIONAL_VALUE = {"raw_ge_options_ignore_unsupported"}
_OWN_SWITCHES = "--json", "--all"


def _words(argv: Sequence[str]) -> Iterator[str]:
    """Split a line that was passed as one argument, and drop what a pasted line continuation leaves behind."""
    for argument in argv:
        words = [argument]
        if re.match(r"\s*(\S*atc(\.bin)?|--?\w\S*(\s+[^-\s]\S*)?)[\s\\]+--?[a-z]", argument):
            try:
                words = shlex.split(re.sub(r"\\[ \t]*\r?\n", " ", argument))
            except ValueError as error:
                raise UsageError(f"cannot split the ATC line: {str(error).lower()}") from None
        yield from (word.strip() for word in words if not word or word.strip() not in ("", "\\"))


def _unquoted(value: str) -> str:
    return value[1:-1] if len(value) > 1 and value[0] + value[-1] in _QUOTES else value


def _full_name(given: str) -> str:
    """ATC takes hyphens for underscores, and any prefix that fits only one flag."""
    name = given.replace("-", "_")
    fitting = [name] if name in atc_flags() else [flag for flag in atc_flags() if flag.startswith(name)]
    if not fitting:
        raise UsageError(f"ATC has no flag --{given}{suggestion(name, atc_flags(), '--')}")
    if len(fitting) > 1:
        raise UsageError(f"--{given} is short for several of ATC's flags: {', '.join(f'--{flag}' for flag in fitting)}")
    return fitting[0]


def respelled(argv: Sequence[str]) -> list[str]:
    """Return each of ATC's flags once, as `--full_name=value`. The last value wins, and an empty one unsets the flag.

    `--operators`, a bare `--json` and a bare `--all` are ours. `--json=FILE` is ATC's, and becomes `--json_file`.
    `--all=false` is short for ATC's `--allow_hf32`.
    """
    words, values, own = deque(_words(argv)), dict[str, str](), list[str]()
    at = next((at for at, word in enumerate(words) if word not in _OWN_SWITCHES), len(words))
    if at < len(words) and _PROGRAM.fullmatch(words[at]):
        del words[at]
    while words:
        word = words.popleft()
        if word in ("-h", "--h", "-help", "--help"):
            return ["--help"]
        if not (match := _FLAG.fullmatch(word)):
            raise UsageError(f"{word!r} is neither a flag nor a flag's value; ATC takes the model as --model=FILE")
        is_own = match[1] in ("operators", "include-dir")
        name, value = match[1] if is_own else _full_name(match[1]), match[2]
        if not value and words and not _FLAG.fullmatch(words[0]):
            value = words.popleft()
        if value is None and (switch := "--json" if name == "json" else word) in _OWN_SWITCHES:
            own.append(switch)
        elif value is None and name not in _OPTIONAL_VALUE:
            raise UsageError(f"--{name} needs a value")
        elif is_own:
            own.append(f"--{name}={value}")
        else:
            values["json_file" if name == "json" else name] = "true" if value is None else _unquoted(value)
    return [*(f"--{name}={value}" for name, value in values.items() if value), *own]
