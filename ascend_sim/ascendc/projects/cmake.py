"""Reads the calls in a folder's CMake files. Variables are expanded, and conditions are ignored."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ascend_sim.text import decode_source

_COMMENT = re.compile(r'("[^"]*")|#[^\r\n]*')
_CALL = re.compile(r'(\w+)\s*\(((?:"[^"]*"|[^()"])*)\)')
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_KEYWORD = re.compile(r"[A-Z][A-Z_]+")
_ROOT_VARIABLE = re.compile(r"(PROJECT|CMAKE)_SOURCE_DIR|OPS_\w+_DIR")
_TRUTH_VALUES = ("TRUE", "FALSE", "ON", "OFF")


class Call(NamedTuple):
    name: str
    words: list[str]
    folder: Path

    def after(self, keyword: str) -> list[str]:
        """Return the words between this keyword and the next."""
        found, is_inside = [], False
        for word in self.words:
            if _KEYWORD.fullmatch(word) and word not in _TRUTH_VALUES:
                is_inside = word == keyword
            elif is_inside:
                found.append(word)
        return found


def read_calls(folders: Iterable[Path], root: Path) -> list[Call]:
    calls: list[Call] = []
    variables: dict[str, str] = {}

    def value(use: re.Match[str]) -> str:
        return variables.get(use[1], str(root) if _ROOT_VARIABLE.fullmatch(use[1]) else use[0])

    for folder in folders:
        try:
            text = _COMMENT.sub(r"\1", decode_source((folder / "CMakeLists.txt").read_bytes()))
        except OSError:
            continue
        variables |= dict.fromkeys(("CMAKE_CURRENT_SOURCE_DIR", "CMAKE_CURRENT_LIST_DIR"), str(folder))
        for name, arguments in _CALL.findall(text):
            given = (word.strip('"') for word in re.findall(r'"[^"]*"|\S+', arguments))
            words = [part for word in given for part in _VARIABLE.sub(value, word).split(";")]
            if name.lower() == "set" and words:
                variables[words[0]] = ";".join(words[1:])
            elif name == "get_filename_component" and len(words) > 2:
                path = folder / words[1]
                variables[words[0]] = {"DIRECTORY": str(path.parent), "NAME": path.name}.get(words[2], str(path))
            else:
                calls.append(Call(name, words, folder))
    return calls
