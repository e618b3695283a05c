"""Finds a C++ compiler, and builds a source file into a cached shared library."""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ascend_sim.ascendc import access_hooks, diagnostics
from ascend_sim.chips import Chip
from ascend_sim.errors import SimError, invalid_argument

_COMPILERS = ("g++", "clang++")
_LANGUAGE = ("-std=gnu++17", "-O1", "-w")
_CODE = ("-fPIC", "-fvisibility=hidden", "-fno-strict-aliasing", "-fwrapv", "-ffp-contract=off")
_GCC = ("-fpermissive", "-fmax-errors=20", *access_hooks.GCC_FLAGS)
_CLANG = ("-Wno-c++11-narrowing", *access_hooks.CLANG_FLAGS)
_PLATFORM = ("-undefined", "dynamic_lookup") if sys.platform == "darwin" else access_hooks.LINUX_FLAGS
_CLANG_MARKER = "asim_is_clang"


def find_compiler() -> str:
    chosen = os.environ.get("ASCEND_SIM_CXX")
    found = next(filter(None, map(shutil.which, [chosen] if chosen else _COMPILERS)), None)
    if found is None:
        raise invalid_argument(
            f"ASCEND_SIM_CXX names {chosen!r}, which is not a program" if chosen
            else "Ascend C needs a C++ compiler: install g++ or clang++, or name one in ASCEND_SIM_CXX"
        )  # fmt: skip
    return found


def cache_folder() -> Path:
    if chosen := os.environ.get("ASCEND_SIM_CACHE"):
        return Path(chosen).absolute() / "ascendc"
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ascend_sim" / "ascendc"


def _run(command: Sequence[str], source: Path, text: str = "") -> str:
    try:
        done = subprocess.run(
            command, input=text, capture_output=True, encoding="utf-8", errors="surrogateescape",
            env=os.environ | {"LC_ALL": "C"}, check=False,
        )  # fmt: skip
    except OSError as error:
        raise invalid_argument(f"cannot run {command[0]}: {error.strerror}") from None
    if done.returncode:
        raise diagnostics.compile_error(source, done.stderr)
    return done.stdout


def preprocess(compiler: str, source: Path, flags: Sequence[str], chip: Chip) -> str:
    family = chip.family
    defines = f"__NPU_ARCH__={family.npu_arch}", f"__CCE_AICORE__={family.cce_aicore}", f"ASIM_UB_BYTES={chip.ub_bytes}"
    command = [
        compiler, "-E", *_LANGUAGE, "-U_FORTIFY_SOURCE", *(f"-D{define}" for define in defines),
        f"-I{diagnostics.HEADERS}", *flags, "-include", str(diagnostics.HEADERS / "asim" / "prelude.h"),
        "-x", "c++", str(source),
    ]  # fmt: skip
    return _run(command, source)


def build(compiler: str, source: Path, text: str) -> Path:
    """Return the library built from rewritten text. The text is preprocessed, so the cache key covers all includes."""
    own_flags = _CLANG if _CLANG_MARKER in text else _GCC
    command = [compiler, "-shared", *_LANGUAGE, *_CODE, *_PLATFORM, *own_flags, "-x", "c++-cpp-output", "-"]
    binary = os.stat(compiler)
    identity = repr((sys.modules["ascend_sim"].__version__, command, binary.st_size, binary.st_mtime_ns))
    key = hashlib.sha256((identity + text).encode(errors="surrogateescape")).hexdigest()[:32]
    library = cache_folder() / f"{key}.so"
    if not library.exists():
        try:
            library.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=library.parent) as scratch:
                _run([*command, "-o", os.path.join(scratch, library.name)], source, text)
                os.replace(os.path.join(scratch, library.name), library)
        except OSError as error:
            raise SimError(
                f"cannot write to the cache in {library.parent}: {error.strerror}. Name another in ASCEND_SIM_CACHE"
            ) from None
    return library
