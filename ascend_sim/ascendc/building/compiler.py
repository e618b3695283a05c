"""Finds a C++ compiler, and builds a source file into a cached shared library."""

from __future__ import annotations

import itertools
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from ascend_sim.ascendc.building import (
    access_hooks,
    build_cache,
    device_code,
    diagnostics,
    dialect,
    lacking,
    manifests,
    operations,
    pruning,
    rewrite,
    syntax,
    workarounds,
)
from ascend_sim.errors import invalid_argument

_COMPILERS = ("g++", "clang++")
LANGUAGE = ("-std=gnu++17", "-O1", "-w")
_CODE = ("-fPIC", "-fvisibility=hidden", "-fno-strict-aliasing", "-fwrapv", "-ffp-contract=off")
_GCC = (
    "-fpermissive", "-fno-diagnostics-show-caret", "-fmax-errors=200", *access_hooks.GCC_FLAGS,
    "-fno-gnu-unique",  # or all the loaded programs share each instance of a variable template
)  # fmt: skip
_CLANG = ("-Wno-c++11-narrowing", "-fno-caret-diagnostics", "-ferror-limit=200", *access_hooks.CLANG_FLAGS)
_PLATFORM = ("-undefined", "dynamic_lookup") if sys.platform == "darwin" else access_hooks.LINUX_FLAGS
_MAX_ROUNDS = 20
_CLANG_MARKER = "asim_is_clang"
_CLANG_FRONT_END = ("-S", "-emit-llvm", "-gline-tables-only", "-Xclang", "-disable-llvm-passes")
_VARARGS = (
    "half, bfloat16_t, the 8-bit floats and `tensor(index)` are classes in the simulator, so this function cannot "
    "take one through `...`. Cast the argument to float"
)


class Unit(NamedTuple):
    """One source file, ready for the compiler."""

    path: Path
    text: str
    original: str
    """The preprocessed text, with its markers and all of our headers."""


class Build(NamedTuple):
    library: Path
    violations: list[device_code.Violation]


def find_compiler() -> str:
    chosen = os.environ.get("ASCEND_SIM_CXX")
    found = next(filter(None, map(shutil.which, [chosen] if chosen else _COMPILERS)), None)
    if found is None:
        raise invalid_argument(
            f"ASCEND_SIM_CXX names {chosen!r}, which is not a program" if chosen
            else "Ascend C needs a C++ compiler: install g++ or clang++, or name one in ASCEND_SIM_CXX"
        )  # fmt: skip
    return found


def attempt(command: Sequence[str], text: str = "") -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command, input=text, capture_output=True, encoding="utf-8", errors="surrogateescape",
            env=os.environ | {"LC_ALL": "C"}, check=False,
        )  # fmt: skip
    except OSError as error:
        raise invalid_argument(f"cannot run {command[0]}: {error.strerror}") from None


def _run(command: Sequence[str], source: Path, text: str = "") -> str:
    done = attempt(command, text)
    if done.returncode:
        raise diagnostics.compile_error(source, done.stderr)
    return done.stdout


def identity(compiler: str) -> str:
    """Return what tells one compiler from another, with the variables that change where it finds headers."""
    binary, variables = os.stat(compiler), [os.environ.get(name) for name in manifests.PATH_VARIABLES]
    return repr((compiler, binary.st_size, binary.st_mtime_ns, variables))


def unit(path: Path, rewritten: rewrite.RewrittenSource, addition: str) -> Unit:
    text = rewritten.text if _CLANG_MARKER in rewritten.original else dialect.for_gcc(rewritten.text)
    return Unit(path, pruning.pruned(text + addition), rewritten.original)


def _run_repairing(command: Sequence[str], unit: Unit) -> str:
    """Compile until the text builds, or has errors that are the program's own."""
    text, repairs = unit.text, lacking.Repairs(unit.original)
    for _ in range(_MAX_ROUNDS):
        done = attempt(command, text)
        if not done.returncode:
            return done.stdout
        code = syntax.Code(text, diagnostics.user_spans(text))
        edits = repairs.edits(code, errors := diagnostics.errors_in(done.stderr))
        edits += workarounds.edits(code, errors, done.stderr)
        if not edits:
            break
        text = syntax.edited(text, edits)
    raise diagnostics.compile_error(unit.path, done.stderr)


def _compile(command: Sequence[str], unit: Unit, output: Path) -> list[device_code.Violation]:
    """Write the output, and judge what the compiler's front end made of the user's code."""
    files, stdin = diagnostics.user_files(unit.text), ("-x", "c++-cpp-output", "-")
    if _CLANG_MARKER in unit.original:
        module = _run_repairing([*command, *_CLANG_FRONT_END, *stdin, "-o", "-"], unit)
        _run([*command, "-x", "ir", "-", "-o", str(output)], unit.path, module)
        code = operations.from_llvm(module, files)
    else:
        dump, concepts = output.with_suffix(".ssa"), ["-fconcepts"] * (dialect.MARKER in unit.text)
        dump.touch()
        _run_repairing([*command, *concepts, *stdin, f"-fdump-tree-ssa-lineno-asmname={dump}", "-o", str(output)], unit)
        code = operations.from_gimple(dump.read_text("utf-8", "surrogateescape"), unit.text, files)
    for operation in itertools.chain.from_iterable(code.values()):
        if operation.kind is operations.Kind.CLASS_VARARG:
            raise invalid_argument(
                diagnostics.quoted(f"{unit.path.name} does not compile: {_VARARGS}", *operation.place)
            )
    return device_code.violations(unit.original, code)


def build(compiler: str, units: Sequence[Unit]) -> Build:
    """Build a library, or find it in the cache. The texts are preprocessed, so the key covers all includes."""
    flags = [*LANGUAGE, *_CODE, *_PLATFORM, *(_CLANG if _CLANG_MARKER in units[0].original else _GCC)]
    key = repr((manifests.driver_version(), identity(compiler), flags))

    def built(unit: Unit, step: str, suffix: str) -> Build:
        own = "".join(unit.original[start:end] for start, end in diagnostics.user_spans(unit.original))
        path, found = build_cache.find_or_build(
            key + own + unit.text, lambda output: _compile([compiler, step, *flags], unit, output), suffix
        )
        return Build(path, [device_code.Violation(*each) for each in found])

    if len(units) == 1:
        return built(units[0], "-shared", ".so")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = list(pool.map(lambda unit: built(unit, "-c", ".o"), units))
    command = [compiler, "-shared", *flags, *(str(each.library) for each in objects)]
    library, _ = build_cache.find_or_build(
        key + repr(command), lambda output: _run([*command, "-o", str(output)], units[0].path)
    )
    return Build(library, [violation for each in objects for violation in each.violations])
