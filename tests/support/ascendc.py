"""Builds the tests' Ascend C programs."""

import functools
import re
import shutil
from pathlib import Path

import pytest

from ascend_sim import ascendc, chips
from ascend_sim.ascendc.building import compiler, diagnostics, preprocessor
from support import ROOT

FOLDER = ROOT / "tests" / "ascendc"
A2, REGISTERS = "Ascend910B4", "Ascend950PR_9589"
_WITH_OWN_PAGES = ("library", "intrinsics")
needs_compiler = pytest.mark.skipif(not any(map(shutil.which, ("g++", "clang++"))), reason="there is no C++ compiler")


@functools.cache
def program(name):
    return ascendc.compile(FOLDER / f"{name}.asc")


def line_of(name, marker):
    """The line that ends with this comment."""
    lines = (FOLDER / f"{name}.asc").read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if line.endswith(f"// {marker}"))
    return number


def headers():
    """The text of each header of the basic API, with its macros expanded."""
    included = [f"-include{header}" for header in ("asim/prelude.h", "kernel_operator.h", "acl/acl.h")]
    platform = diagnostics.HEADERS / "tiling/platform/platform_ascendc.h"
    macros = preprocessor.macros(chips.find(A2), for_cube=False)
    pieces = diagnostics.LINE_MARKER.split(
        preprocessor.preprocess(compiler.find_compiler(), platform, included, macros)
    )
    texts = {}
    for file, text in zip(pieces[2::3], pieces[3::3], strict=True):
        if file.startswith(str(diagnostics.HEADERS)) and Path(file).parent.name not in _WITH_OWN_PAGES:
            texts[Path(file).stem] = texts.get(Path(file).stem, "") + text
    return texts


def calls_in(text):
    """The names of the functions and methods that a header defines."""
    definition = r"(\w+)(?:<[^;{}()]*>)?[*&]? +([A-Z]\w+|acl\w+|asc_\w+)\((?=[^;]*?\) *(?:const)?\s*\{)"
    classes = set(re.findall(r"(?:class|struct) (\w+)", text))
    return {name for before, name in re.findall(definition, text) if before not in ("return", "else")} - classes
