"""Finds a C++ compiler, and builds a source file into a cached shared library."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ascend_sim.ascendc.building import (
    access_hooks,
    build_cache,
    device_code,
    diagnostics,
    manifests,
    operations,
    rewrite,
    vendor_headers,
)
from ascend_sim.chips import Chip
from ascend_sim.errors import invalid_argument
from ascend_sim.text import decode_source

_COMPILERS = ("g++", "clang++")
_LANGUAGE = ("-std=gnu++17", "-O1", "-w")
_CODE = ("-fPIC", "-fvisibility=hidden", "-fno-strict-aliasing", "-fwrapv", "-ffp-contract=off")
_GCC = ("-fpermissive", "-fmax-errors=20", *access_hooks.GCC_FLAGS)
_CLANG = ("-Wno-c++11-narrowing", *access_hooks.CLANG_FLAGS)
_PLATFORM = ("-undefined", "dynamic_lookup") if sys.platform == "darwin" else access_hooks.LINUX_FLAGS
_MEMORIES = ("UB", "L1", "L0A", "L0B", "L0C", "BT")
_CLANG_MARKER = "asim_is_clang"
_CLANG_FRONT_END = ("-S", "-emit-llvm", "-gline-tables-only", "-Xclang", "-disable-llvm-passes")
_VARARGS = (
    "half, bfloat16_t, the 8-bit floats and `tensor(index)` are classes in the simulator, so this function cannot "
    "take one through `...`. Cast the argument to float"
)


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


def _attempt(command: Sequence[str], text: str = "") -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command, input=text, capture_output=True, encoding="utf-8", errors="surrogateescape",
            env=os.environ | {"LC_ALL": "C"}, check=False,
        )  # fmt: skip
    except OSError as error:
        raise invalid_argument(f"cannot run {command[0]}: {error.strerror}") from None


def _run(command: Sequence[str], source: Path, text: str = "") -> str:
    done = _attempt(command, text)
    if done.returncode:
        raise diagnostics.compile_error(source, done.stderr)
    return done.stdout


def identity(compiler: str) -> str:
    """Return what tells one compiler from another, with the variables that change where it finds headers."""
    binary, variables = os.stat(compiler), [os.environ.get(name) for name in manifests.PATH_VARIABLES]
    return repr((compiler, binary.st_size, binary.st_mtime_ns, variables))


def cached_output(compiler: str, arguments: Sequence[str], source: Path, suffix: str) -> Path:
    """Run the compiler on plain C++, or on earlier outputs, unless the cache has the result. Paths must be absolute.

    The result's path changes with the content of any file that the compiler read. `source` is named in errors.
    """
    command = repr((identity(compiler), list(arguments), suffix))

    def make(inputs: manifests.Inputs) -> str:
        with build_cache.scratch_file(suffix) as made:
            rule = made.with_name("rule")
            rule.touch()
            _run([compiler, *arguments, "-MD", "-MF", str(rule), "-MT", "output", "-o", str(made)], source)
            inputs.add_sources(manifests.prerequisites(os.fsdecode(rule.read_bytes())), arguments)
            content = made.read_bytes()
        inputs.add_product(entry := build_cache.keep(hashlib.sha256(content).hexdigest(), suffix, content, None))
        return str(entry)

    return Path(manifests.cached(command, make))


def _readable(file: str) -> bytes | None:
    """Return a file as UTF-8 if the compiler would misread it: it is UTF-16, or a GBK character ends in a backslash."""
    try:
        raw = Path(file).read_bytes() if os.path.isfile(file) else b""
    except OSError:
        return None
    text = decode_source(raw)
    is_wide = b"\0" in raw and "\0" not in text
    return text.encode() if is_wide or text.count("\\") != raw.count(b"\\") else None


def macros(chip: Chip, *, for_cube: bool) -> tuple[str, ...]:
    """Return what the vendor's compiler defines for one kind of core, and the facts that our headers need."""
    family, side = chip.family, "CUBE" if for_cube else "VEC"
    defines = [f"__NPU_ARCH__={family.npu_arch}", f"__CCE_AICORE__={family.cce_aicore}", f"__DAV_{side}__"]
    defines += [f"ASIM_{memory}_BYTES={chip.memory_bytes(memory)}" for memory in _MEMORIES]
    defines += [f"ASIM_LIBRARY_SCRATCH_BYTES={family.library_scratch_bytes}"]
    defines += [f"ASIM_WORKSPACE_BYTES={family.system_workspace_bytes}"]
    if not family.has_split_cores:
        return (*defines, "ASIM_CORE_TYPE=0")
    return (*defines, f"ASIM_CORE_TYPE={2 - for_cube}", f"SPLIT_CORE_{side}=", f"__DAV_C{family.cce_aicore}_{side}__")


def preprocess(compiler: str, source: Path, flags: Sequence[str], defines: Sequence[str]) -> str:
    """If the compiler would misread one of the user's files, it is given a copy of them all, with that one as UTF-8."""
    start = [compiler, "-E", *_LANGUAGE, "-U_FORTIFY_SOURCE", *(f"-D{define}" for define in defines)]
    start += [f"-I{diagnostics.HEADERS}", "-include", str(diagnostics.HEADERS / "asim" / "prelude.h")]
    copied: set[str] = set()
    with contextlib.ExitStack() as cleanup:
        mirror = ""
        while True:
            folders = [f"-I{mirror}{flag[2:]}" for flag in flags if mirror and flag.startswith("-I")]
            folders += [f"-iquote{folder}" for folder in sorted({os.path.dirname(file) for file in copied})]
            done = _attempt([*start, *folders, *flags, vendor_headers.include_flag(), "-x", "c++", f"{mirror}{source}"])
            text, errors = done.stdout.replace(mirror, ""), done.stderr.replace(mirror, "")
            files = {str(source), *diagnostics.user_files(text), *re.findall("mark detected in '(.+)'", errors)}
            converted = {
                file: _readable(file) for file in files - copied if os.path.isabs(file) and os.path.isfile(file)
            }
            if not (converted if mirror else any(converted.values())):
                break
            mirror = mirror or cleanup.enter_context(tempfile.TemporaryDirectory())
            for file, content in converted.items():
                copy = Path(mirror + os.path.normpath(file))
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(content or Path(file).read_bytes())
            copied.update(converted)
    if done.returncode:
        raise diagnostics.compile_error(source, errors)
    return text


def _compile(command: Sequence[str], source: Path, text: str, library: Path) -> operations.Functions:
    """Build the library, and return what the compiler's front end made of the user's code."""
    files, stdin = diagnostics.user_files(text), ("-x", "c++-cpp-output", "-")
    if _CLANG_MARKER in text:
        module = _run([*command, *_CLANG_FRONT_END, *stdin, "-o", "-"], source, text)
        _run([*command, "-x", "ir", "-", "-o", str(library)], source, module)
        return operations.from_llvm(module, files)
    dump = library.with_suffix(".ssa")
    dump.touch()
    _run([*command, *stdin, f"-fdump-tree-ssa-lineno-asmname={dump}", "-o", str(library)], source, text)
    return operations.from_gimple(dump.read_text("utf-8", "surrogateescape"), text, files)


def build(compiler: str, source: Path, rewritten: rewrite.RewrittenSource, addition: str = "") -> Build:
    """Build rewritten text, or find it in the cache. The text is preprocessed, so the key covers all includes."""
    text = rewritten.text + addition
    command = [compiler, "-shared", *_LANGUAGE, *_CODE, *_PLATFORM, *(_CLANG if _CLANG_MARKER in text else _GCC)]

    def make(library: Path) -> list[device_code.Violation]:
        code = _compile(command, source, text, library)
        for operation in itertools.chain.from_iterable(code.values()):
            if operation.kind is operations.Kind.CLASS_VARARG:
                raise invalid_argument(
                    diagnostics.quoted(f"{source.name} does not compile: {_VARARGS}", *operation.place)
                )
        return device_code.violations(rewritten.original, code)

    key = repr((manifests.driver_version(), identity(compiler), command))
    library, found = build_cache.find_or_build(key + rewritten.original + text, make)
    return Build(library, [device_code.Violation(*each) for each in found])
