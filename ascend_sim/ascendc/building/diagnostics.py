"""Reads the line markers of preprocessed text, and turns compiler output into short errors at the user's lines."""

from __future__ import annotations

import collections
import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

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
    r"\b(?i:simt)|\b(threadIdx|blockIdx|[dD]im3)$": UNSUPPORTED["simt"],
    r"tensor_api|\bTe\b": "of the Tensor API, only the matrix calls that docs/ascendc.md lists are supported",
    r"(?i:\bhccl|\bhcomm)": "communication between chips is not supported",
    r"(^|/)atvoss/|^op_common/|^op_kernel/(math_util|platform_util|load_store_utils)": (
        "this header is part of hicann/opbase; add a checkout of it to include_dirs"
    ),
    r"^torch|^pybind": "framework bindings are not supported",
    r"^acl[A-Z/_]|^aclrt|^aclnn|^ACL_": "this part of ACL is not supported",
}
_LOCATED = re.compile(r"^(.+?):(\d+):(?:(\d+):)? *(?:(?:fatal |internal compiler )?(error|note): )?(.*)", re.M)
_MISSING_HEADER = re.compile(r"^(\S+): No such file|^'(.+)' file not found")
_AKA = r"(?: \{aka '(?P<aka>[^']*)'\})?"
_MISSING_NAMES = [
    re.compile(pattern)
    for pattern in (
        rf"^'(?P<name>\w+)' (?:is not a member of|has not been declared in) '(?P<scope>[^']*)'{_AKA}",
        rf"^'(?P<name>\w+)' in (?:namespace )?'(?P<scope>[^']*)'{_AKA} does not name",
        rf"^'(?P<scope>[^']*)'{_AKA} has no (?:non-static data )?member named '(?P<name>\w+)'",
        rf"^no [\w ]+ named '(?P<name>\w+)' in (?:namespace )?'(?P<scope>[^']*)'{_AKA}",
        r"^'(?:(?P<scope>[^']*)::)?(?P<name>\w+)' (?:was not declared|has not been declared|does not name a type)",
        r"^'(?P<name>\w+)' is not a namespace-name",
        r"(?:undeclared identifier|unknown type name|no template named|no arguments to) '(?P<name>\w+)'",
    )
]
_SMALL_FLOAT = re.compile(r"\b(?:asim::)?Float<(5, 10|8, 7)(?:, true)?>(?: (?=>))?")
_NOISE = re.compile(r" \[-f[\w-]+\]|(?:, )?asim::Site\b| \{aka '[^']*'\}| \[with .*\]|asim_specialised_\d+_")
_UNDEFINED = re.compile(r"(?:undefined reference to|hidden symbol) [`'](?:asim_kernel_|asim_(?=aclrt))?([^'\n]+)'")
_REPEATED = re.compile(r"multiple definition of [`']([^'\n]+)'")
_ADDRESS_SPACE = re.compile(r"__(?:gm|ubuf|cbuf|c[abc]|local_mem)__")
_CRASHED = "the C++ compiler crashed. Another may not: name one in ASCEND_SIM_CXX"
_MAX_SHOWN, _MAX_MESSAGE = 3, 400
_ENTERED = re.compile(rf'{_DIRECTIVE}\d+ "(.*)" 1( 3)?')
KERNEL_PREFIX = "asim_kernel_"
"""Goes before the name of a kernel that is named like a C library function."""


class Piece(NamedTuple):
    """A run of preprocessed text from one file."""

    file: str
    line: int
    start: int
    end: int


class Error(NamedTuple):
    file: str
    line: int
    """The user's, if one led to the error."""
    message: str
    is_in_header: bool
    notes: list[tuple[str, int, str]]


def quoted(message: str, file: str, line: int) -> str:
    return f"{message}\n{quote_line(file, line)}"


@functools.cache
def marked_file(name: str) -> str:
    """Return the path in a line marker, which has it as a C string."""
    return os.fsdecode(os.fsencode(name).decode("unicode_escape").encode("latin-1"))


@functools.lru_cache(maxsize=2)
def _pieces(preprocessed: str) -> list[Piece]:
    markers = list(LINE_MARKER.finditer(preprocessed))
    ends = [*(marker.start() for marker in markers[1:]), len(preprocessed)]
    return [
        Piece(marked_file(each[2]), int(each[1]), each.end(), end) for each, end in zip(markers, ends, strict=False)
    ]


def all_files(preprocessed: str) -> set[str]:
    return {piece.file for piece in _pieces(preprocessed)}


def user_files(preprocessed: str) -> set[str]:
    """Return the files of a preprocessed text that are neither the system's nor ours."""
    system = {marked_file(name) for name, is_system in _ENTERED.findall(preprocessed) if is_system}
    return {file for file in all_files(preprocessed) - system if not file.startswith((str(HEADERS), "<"))}


def user_code(preprocessed: str) -> list[Piece]:
    files = user_files(preprocessed)
    return [piece for piece in _pieces(preprocessed) if piece.file in files]


def user_spans(preprocessed: str) -> list[tuple[int, int]]:
    return [(piece.start, piece.end) for piece in user_code(preprocessed)]


def header_spans(preprocessed: str) -> list[tuple[int, int]]:
    headers = str(HEADERS)
    return [(piece.start, piece.end) for piece in _pieces(preprocessed) if piece.file.startswith(headers)]


class Lines:
    """Finds a line of the user's in preprocessed text. It may be there in parts, or more than once."""

    def __init__(self, preprocessed: str) -> None:
        self._text, self._pieces = preprocessed, collections.defaultdict(list)
        for piece in user_code(preprocessed):
            self._pieces[piece.file].append(piece)

    def spans(self, file: str, line: int) -> list[tuple[int, int]]:
        found = []
        for _, first, start, end in self._pieces[file]:
            if 0 <= line - first <= self._text.count("\n", start, end):
                rest = self._text[start:end].split("\n", line - first)[-1]
                found.append((end - len(rest), end - len(rest) + len(rest.partition("\n")[0])))
        return found


def error_at(preprocessed: str, position: int, message: str) -> SimError:
    piece = next(each for each in reversed(_pieces(preprocessed)) if each.start <= position)
    return invalid_argument(quoted(message, piece.file, piece.line + preprocessed.count("\n", piece.start, position)))


def feature(name: str) -> str | None:
    """Name the unsupported feature that a scoped name or a header belongs to."""
    return next((feature for pattern, feature in _FEATURES.items() if re.search(pattern, name)), None)


def missing_name(message: str) -> tuple[str, str | None] | None:
    """Return the name that the compiler did not find, and the scope that it was asked to look in."""
    found = next(filter(None, (pattern.search(message) for pattern in _MISSING_NAMES)), None)
    return found and (found["name"], found.groupdict().get("aka") or found.groupdict().get("scope"))


def errors_in(output: str) -> list[Error]:
    """An error in one of our headers, or of the system's, is placed at the user's line that led to it."""
    entries = [(file, int(line), kind, text) for file, line, _, kind, text in _LOCATED.findall(output)]
    starts = [at for at, entry in enumerate(entries) if entry[2] == "error"]

    def is_users(file: str) -> bool:
        return not file.startswith((str(HEADERS.parent), "/usr/", "In file", " ")) and "/include/c++/" not in file

    errors = []
    chain: list[tuple[str, int]] = []
    for previous, at, following in zip([-1, *starts], starts, [*starts[1:], len(entries)], strict=False):
        file, line, _, message = entries[at]
        notes = [(*entry[:2], entry[3]) for entry in entries[at:following] if entry[2] == "note"]
        # g++ lists the chain of instantiations before the first error in it, and clang++ after each.
        chain = [entry[:2] for entry in entries[previous + 1 : at] if re.match("required |in '", entry[3])] or chain
        after = [note[:2] for note in notes if "requested here" in note[2]]
        place = next((each for each in [(file, line), *after, *chain] if is_users(each[0])), (file, line))
        errors.append(Error(place[0], place[1], message, not is_users(file), notes))
    return errors


def _reworded(error: Error) -> str:
    message = _NOISE.sub("", error.message.replace(KERNEL_PREFIX, ""))
    message = _SMALL_FLOAT.sub(lambda bits: "half" if bits[1] == "5, 10" else "bfloat16_t", message)
    message = message if len(message) <= _MAX_MESSAGE else f"{message[:_MAX_MESSAGE]}..."
    if message.startswith("no matching function") and any(note[0].startswith(str(HEADERS)) for note in error.notes):
        return f"{message}. The arguments are wrong, or the simulator lacks this form of the call"
    if message.startswith("redefinition") and _ADDRESS_SPACE.search(quote_line(error.file, error.line)):
        return f"{message}. The simulator cannot tell overloads apart by `__gm__` or `__ubuf__`; rename one"
    if error.message.startswith(("Segmentation fault", "in tsubst")):
        return _CRASHED
    return f"in a call of Ascend C or of the standard library: {message}" if error.is_in_header else message


def _unsupported(message: str) -> str | None:
    if header := _MISSING_HEADER.search(message):
        name = header[1] or header[2]
    elif missing := missing_name(message):
        name = missing[0]
    else:
        return None
    return (cause := feature(name)) and f"{name}: {cause}"


def summary(source: Path, errors: Sequence[Error], output: str = "") -> SimError:
    """Show the first cause. Later errors are shown only if they name something else that is missing."""
    if errors and (unsupported := _unsupported(errors[0].message)):
        return invalid_argument(quoted(unsupported, errors[0].file, errors[0].line))
    shown: dict[object, Error] = {}
    for error in errors:
        missing = missing_name(error.message)
        if not shown or (missing and error[:2] not in [each[:2] for each in shown.values()]):
            shown.setdefault(missing, error)
    details = [quoted(_reworded(error), error.file, error.line) for error in list(shown.values())[:_MAX_SHOWN]]
    return invalid_argument(f"{source.name} does not compile: {chr(10).join(details) or output.strip()[-2000:]}")


def compile_error(source: Path, output: str) -> SimError:
    if "frontend command failed" in output:
        return invalid_argument(f"{source.name} does not compile: {_CRASHED}")
    if undefined := _UNDEFINED.search(output):
        return never_defined(undefined[1])
    if repeated := _REPEATED.search(output):
        return invalid_argument(f"`{repeated[1]}` is defined in more than one of the source files")
    return summary(source, errors_in(output), output)


def never_defined(name: str) -> SimError:
    return invalid_argument(f"`{name}` is declared but never defined; name every source file of the program")
