"""Turns compiler output into short errors that quote the user's lines."""

from __future__ import annotations

import functools
import os
import re
from pathlib import Path

from ascend_sim.errors import SimError, invalid_argument
from ascend_sim.launch.findings.diagnostics import quote_line

HEADERS = Path(__file__).parents[1] / "include"
_DIRECTIVE = r"# (?<![^\n]# )"  # at the start of a line. A search is far faster from a literal than from `^`
LINE_MARKER = re.compile(rf'{_DIRECTIVE}(\d+) "(.*)".*\n')
UNSUPPORTED = {
    "simt": "SIMT kernels are not supported; only SIMD kernels are",
    "aicpu": "AICPU kernels are not supported; only AI Core kernels are",
}
# Patterns match a scoped name or a header's path. A bare name may be the user's own, such as TILE_M.
_FEATURES = {
    r"(?i:(::|/)\w*(matmul|Conv3d|CubeRes))|^([Mm]atmul|MatmulType|TCubeTiling)$": (
        "the Matmul library, which is part of the high-level API, is not supported"
    ),
    r"(?i:simt)|\b(threadIdx|blockIdx|[dD]im3)$": UNSUPPORTED["simt"],
    r"tensor_api|\bTe\b": "of the Tensor API, only the matrix calls that docs/ascendc.md lists are supported",
    r"c_api|\basc_": "the C API is not supported",
    r"^torch|^pybind": "framework bindings are not supported",
}
_LOCATED = re.compile(r"^(.+?):(\d+):(?:\d+:)? *(?:(?:fatal )?(error): )?(.*)", re.M)
_MISSING_HEADER = re.compile(r"^(\S+): No such file|^'(.+)' file not found")
_MISSING_NAME = re.compile(
    r"'(\w+)' (?:is not a member of|in namespace) '(?P<a>AscendC[\w:]*)'|"
    r"no (?:member|type|template) named '(\w+)' in (?:namespace )?'(?P<b>AscendC[\w:]*)|"
    r"'(?P<c>AscendC[\w:]*)::(\w+)' has not been declared|"
    r"'(?:class|struct) (?P<d>AscendC[\w:]*).*' has no member named '(\w+)'"
)
_UNDECLARED = re.compile(
    r"'(\w+)' (?:was not declared|has not been declared|does not name a type)|"
    r"(?:undeclared identifier|unknown type name|no template named|no arguments to) '(\w+)'"
)
_SMALL_FLOAT = re.compile(r"\b(?:asim::)?Float<(5, 10|8, 7)(?:, true)?>(?: (?=>))?")
_MAX_SHOWN = 5
_ENTERED = re.compile(rf'{_DIRECTIVE}\d+ "(.*)" 1( 3)?')
KERNEL_PREFIX = "asim_kernel_"
"""Goes before the name of a kernel that is named like a C library function."""


def quoted(message: str, file: str, line: int) -> str:
    return f"{message}\n{quote_line(file, line)}"


@functools.cache
def marked_file(name: str) -> str:
    """Return the path in a line marker, which has it as a C string."""
    return os.fsdecode(os.fsencode(name).decode("unicode_escape").encode("latin-1"))


def user_files(preprocessed: str) -> set[str]:
    """Return the files of a preprocessed text that are neither the system's nor ours."""
    system = {name for name, is_system in _ENTERED.findall(preprocessed) if is_system}
    files = map(marked_file, {name for _, name in LINE_MARKER.findall(preprocessed)} - system)
    return {file for file in files if not file.startswith((str(HEADERS), "<"))}


def error_at(preprocessed: str, position: int, message: str) -> SimError:
    marker = list(LINE_MARKER.finditer(preprocessed, 0, position))[-1]
    line = int(marker[1]) + preprocessed.count("\n", marker.end(), position)
    return invalid_argument(quoted(message, marked_file(marker[2]), line))


def _feature(name: str) -> str | None:
    return next((feature for pattern, feature in _FEATURES.items() if re.search(pattern, name)), None)


def _unsupported(message: str) -> str | None:
    """Name the unsupported feature behind a compiler error, if there is one."""
    if found := _MISSING_NAME.search(message):
        scope = next(filter(None, found.groupdict().values()))
        name = next(group for group in found.groups() if group and group != scope)
        name = f"{scope}::{name}"
        return f"{name}: {_feature(name) or 'this is not supported; docs/ascendc.md lists what is'}"
    if found := _MISSING_HEADER.search(message) or _UNDECLARED.search(message):
        name = found[1] or found[2]
        feature = _feature(name) or ("this part of ACL is not supported" if name.lower().startswith("acl") else None)
        return feature and f"{name}: {feature}"
    return None


def _reworded(message: str) -> str:
    found = _UNDECLARED.search(message)
    if found and re.match("[A-Z][a-z]", found[1] or found[2]):  # may be an unsupported call, after `using namespace`
        message += " (docs/ascendc.md lists the Ascend C calls that are supported)"
    message = message.replace(KERNEL_PREFIX, "")
    return _SMALL_FLOAT.sub(lambda bits: "half" if bits[1] == "5, 10" else "bfloat16_t", message)


def compile_error(source: Path, output: str) -> SimError:
    """Summarise the first errors. An error in a header is shown at the user's line that led to it."""
    entries = [(file, int(line), bool(error), text) for file, line, error, text in _LOCATED.findall(output)]

    def is_users(file: str) -> bool:
        return not file.startswith((str(HEADERS), "/usr/", "In file", " "))

    shown: dict[tuple[str, int], str] = {}
    for at, (file, line, is_error, message) in enumerate(entries):
        if not is_error:
            continue
        if not is_users(file):  # g++ lists the instantiation chain before the error, and clang++ after it
            before = [entry for entry in reversed(entries[:at]) if "required from" in entry[3]]
            after = [entry for entry in entries[at:] if "requested here" in entry[3]]
            file, line, *_ = next((entry for entry in before + after if is_users(entry[0])), entries[at])
        if unsupported := _unsupported(message):
            return invalid_argument(quoted(unsupported, file, line))
        shown.setdefault((file, line), quoted(_reworded(message), file, line))
    details = "\n".join(list(shown.values())[:_MAX_SHOWN]) or output.strip()[-2000:]
    return invalid_argument(f"{source.name} does not compile: {details}")
