"""Reads what a kernel's source says about its variants: its tiling keys, structs and template parameters.

With `ASIM_OUTLINE` defined, our headers turn the macros that say so into markers such as `@parameter(...)`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TypedDict

_MARKER = re.compile(r"(?:@ ?(\w+)|asim_(key)_test ==) ?\(")
_ARGUMENT_MARK = re.compile(r'"(?:\\.|[^"\\])*"|[(),]')
_LINE_MARKER = re.compile(r"\n# \d+ .*")
_INTEGER = re.compile(r"\(* ?(0[xX][\da-fA-F]+|\d+)[uUlL]* ?\)*")


class Selection(TypedDict):
    """One `ASCENDC_TPL_ARGS_SEL`."""

    choices: list[list[str]]
    """For each parameter: its kind, its name and its values."""
    cores: str
    struct: str


class Outline(TypedDict):
    """Plain data, since it is cached as JSON."""

    keys: list[int]
    """Those that `TILING_KEY_IS` tests. It is empty if one of them is not a plain number."""
    has_own_structs: bool
    default_struct: str
    keyed_structs: list[list[str]]
    """Pairs of a condition and a struct."""
    parameters: list[list[str]]
    """For each template parameter: its kind, its name, its bits and its values."""
    selections: list[Selection]
    defined_structs: list[str]


def _markers(text: str) -> Iterator[tuple[str, list[str]]]:
    for marker in _MARKER.finditer(text):
        arguments, depth, start = [], 0, marker.end()
        for mark in _ARGUMENT_MARK.finditer(text, start):
            if not depth and mark[0] in ",)":
                arguments.append(" ".join(_LINE_MARKER.sub("", text[start : mark.start()]).split()))
                start = mark.end()
                if mark[0] == ")":
                    break
            else:
                depth += (mark[0] == "(") - (mark[0] == ")")
        yield marker[1] or marker[2], [each for each in arguments if each]


def read(text: str) -> Outline:
    """`text` is preprocessed."""
    found = Outline(
        keys=[], has_own_structs=False, default_struct="", keyed_structs=[], parameters=[], selections=[],
        defined_structs=sorted(set(re.findall(r"(?:struct|class) (?:alignas\(\d+\) )?(\w+)\s*\{", text))),
    )  # fmt: skip
    keys = []
    for name, arguments in _markers(text):
        joined = ", ".join(arguments)
        found["has_own_structs"] |= name in ("default_struct", "own_structs", "struct")
        match name:
            case "key" if joined != "-1":  # which pads a TILING_KEY_LIST
                keys.append(_INTEGER.fullmatch(joined))
            case "default_struct":
                found["default_struct"] = joined
            case "keyed_struct":
                found["keyed_structs"].append([arguments[0].strip('"'), ", ".join(arguments[1:])])
            case "declaration":  # as in the vendor's build, the last one counts
                found["parameters"], found["selections"] = [], []
            case "parameter":
                found["parameters"].append(arguments)
            case "selection":
                found["selections"].append(Selection(choices=[], cores="", struct=""))
            case "choice" if found["selections"]:
                found["selections"][-1]["choices"].append(arguments)
            case "cores" if found["selections"]:
                found["selections"][-1]["cores"] = joined
            case "struct" if found["selections"]:
                found["selections"][-1]["struct"] = joined
    if all(keys):
        found["keys"] = sorted({int(key[1], 16 if key[1][:2] in ("0x", "0X") else 10) for key in keys if key})
    return found
