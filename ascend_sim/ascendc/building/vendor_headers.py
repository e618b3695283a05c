"""Answers to the paths of the vendor's headers. Each becomes a one-line file in the cache that includes one of ours."""

from __future__ import annotations

import functools
import tomllib
from pathlib import Path

from ascend_sim.ascendc.building import build_cache
from ascend_sim.text import decode_source

_TABLE = Path(__file__).with_suffix(".toml")


@functools.cache
def forwarding_files(table: Path = _TABLE) -> dict[str, str]:
    """Return the text of each file, by its path."""
    files: dict[str, str] = {}
    for group in tomllib.loads(decode_source(table.read_bytes()))["group"]:
        text = f"#include <{group.get('includes', 'kernel_operator.h')}>\n"
        for pattern in group["paths"]:
            files |= {f"{pattern.format(name)}.h": text for name in group["names"].split()}
    return files


def include_flag() -> str:
    """It goes after the user's folders, since a project may have its own `kernel_utils.h`."""
    return f"-I{build_cache.text_folder(forwarding_files())}"
