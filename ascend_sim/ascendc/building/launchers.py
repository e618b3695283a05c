"""The `aclrtlaunch_NAME` functions and headers, which the vendor's build generates for each kernel."""

from __future__ import annotations

import re
from collections.abc import Iterable

_HEADER = re.compile(r"aclrtlaunch_(\w+)\.h")
_CALLED = re.compile(r"aclrtlaunch_(\w+)")


def header(name: str) -> str | None:
    """Return the text of a generated header. It needs no signature; see include/asim/launchers.h."""
    found = _HEADER.fullmatch(name)
    return found and f'#pragma once\n#include "acl/acl.h"\nASIM_LAUNCHER({found[1]})\n'


def wanted(texts: Iterable[str]) -> set[str]:
    return {name for text in texts for name in _CALLED.findall(text)}


def definitions(name: str, model: str, count: int, launch: str) -> str:
    """Return the function that our header calls, and the one that a program may have declared for itself.

    `model` has the type of a pointer to the kernel, and `launch` makes an asim::Launcher for it.
    """
    passed = "".join(f", ::asim::Passed<decltype({model}), {at}> a{at}" for at in range(count))
    given = "".join(f"a{at}, " for at in range(count))
    return (
        f' extern "C" uint32_t asim_aclrtlaunch_{name}(::asim::Blocks blocks, void* stream, const ::asim::Given* given,'
        f" int count) {{ return ::asim::launch_given({launch}, decltype({model})(), blocks, stream, given, count); }}"
        f' uint32_t asim_declared_{name}(uint32_t, void*{passed}) __asm__("aclrtlaunch_{name}");'
        f" uint32_t asim_declared_{name}(uint32_t blocks, void* stream{passed}) {{"
        f" const ::asim::Given given[] = {{{given}0}};"
        f" return asim_aclrtlaunch_{name}(blocks, stream, given, {count}); }}"
    )
