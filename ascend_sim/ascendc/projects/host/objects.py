"""Compiles a host half's sources, each into an object of its own in the cache."""

from __future__ import annotations

import functools
import hashlib
import os
import re
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ascend_sim.ascendc.building import (
    build_cache,
    compiler,
    diagnostics,
    lacking,
    manifests,
    preprocessor,
    vendor_headers,
)
from ascend_sim.errors import SimError

HEADERS = Path(__file__).parents[2] / "host_include"
_PRELUDE, _RUNTIME = HEADERS / "asim/host/prelude.h", HEADERS / "asim/runtime/main.h"
_LANGUAGE = (
    "-std=gnu++17",
    "-O0",
    "-g1",
    "-w",
    "-pipe",
    "-fno-strict-aliasing",
    "-ffp-contract=off",
    "-DASIM_HOST_HALF",
)
_CODE = ("-fPIE", "-ffunction-sections", "-fdata-sections")
_GCC = ("-fpermissive", "-fmax-errors=10", "-ftrack-macro-expansion=0")  # an error in a macro is shown at its use
_CLANG = ("-Wno-c++11-narrowing", "-Wno-non-pod-varargs")
_ZEROED = "-ftrivial-auto-var-init=zero"
_PRECOMPILED = ".h.gch"
_HELPER = re.compile(r"Get\w+(TmpSize|FactorSize|Tiling\w*)|\w+TilingFunc")
_DECLARATION = "namespace AscendC {{ template <typename... Values> uint32_t {}(const Values&...); }}\n"


class Compiled(NamedTuple):
    output: str
    files: list[str]
    """All that the compiler read, but for the system's."""
    flags: list[str]


class CompileError(SimError):
    def __init__(self, error: SimError, attempt: Compiled) -> None:
        super().__init__(str(error))
        self.attempt = attempt


def source_tag(source: Path) -> str:
    return hashlib.sha256(os.fsencode(source)).hexdigest()[:16]


def _lacking_helpers(errors: str) -> list[str]:
    """Return the library's host helpers that the compiler missed."""
    missing = filter(None, (diagnostics.missing_name(error.message) for error in diagnostics.errors_in(errors)))
    return sorted({name for name, _ in missing if _HELPER.fullmatch(name)} & lacking.vendor_names()["AscendC"])


class Compiler:
    """Several threads may use it at once."""

    def __init__(self, flags: Sequence[str]) -> None:
        self.program = compiler.find_compiler()
        self._flags = list(flags)
        self.identity = repr(
            (compiler.identity(self.program), self._flags, _LANGUAGE, _CODE, _GCC, _CLANG, _ZEROED, str(HEADERS))
        )
        self.our_folders = functools.cache(self._write_forwarding)
        self._lock = threading.Lock()
        self._precompiled: Compiled | None = None

    @functools.cached_property
    def _is_clang(self) -> bool:
        return "clang" in compiler.attempt([self.program, "--version"]).stdout

    @functools.cached_property
    def _zeroing(self) -> list[str]:
        """Real tiling functions leave parts of local variables unset, and must not get what the stack held."""
        probe = compiler.attempt([self.program, _ZEROED, "-fsyntax-only", "-x", "c++", "-"])
        return [] if probe.returncode else [_ZEROED]

    def _write_forwarding(self) -> list[str]:
        forwarding = build_cache.text_folder(vendor_headers.forwarding_files(Path(__file__).with_name("headers.toml")))
        return [f"-I{HEADERS}", f"-I{forwarding}", f"-I{diagnostics.HEADERS}", vendor_headers.include_flag()]

    def is_users(self, file: str) -> bool:
        return not os.path.normpath(file).startswith(tuple(f"{flag[2:]}/" for flag in self.our_folders()))

    def _attempt(self, source: Path, flags: Sequence[str], made: Path, first: Sequence[str]) -> tuple[str, list[str]]:
        """Return the errors, if there are any, and the files that were read. `first` puts the prelude in."""
        start = [self.program, *_LANGUAGE, *_CODE, *self._zeroing, *(_CLANG if self._is_clang else _GCC)]
        language, rule = "c++-header" if made.name.endswith(_PRECOMPILED) else "c++", made.with_name("rule")
        end = ["-MMD", "-MF", str(rule), "-MT", "output", "-c", "-x", language, str(source), "-o", str(made)]
        done = compiler.attempt([*start, *first, *flags, *end])
        listed = manifests.prerequisites(os.fsdecode(rule.read_bytes() if rule.exists() else b""))
        read = {str(source), *(str(Path(file).absolute()) for file in listed)}  # ccache may make them relative
        if any(map(preprocessor.readable, read | set(re.findall(r"^/[^:]+", done.stderr, re.M)))):
            text = preprocessor.run_preprocessor([*start, "-E", "-include", str(_PRELUDE)], source, flags)
            read = diagnostics.user_files(text)
            done = compiler.attempt([*start, "-c", "-x", "c++-cpp-output", "-", "-o", str(made)], text)
        return (done.stderr or "the compiler failed") if done.returncode else "", sorted(filter(os.path.isfile, read))

    def _write_object(self, source: Path, flags: Sequence[str], made: Path, first: Sequence[str]) -> list[str]:
        """A library helper that we lack is declared. The linker then misses it, which stops only a call of it."""
        errors, read = self._attempt(source, flags, made, first)
        header, text = made.with_name("lacking.h"), ""
        while more := [_DECLARATION.format(name) for name in _lacking_helpers(errors) if f" {name}(" not in text]:
            text += "".join(more) if text else '#include "tiling/tiling_api.h"\n'  # it may only lack the include
            header.write_text(text, "utf-8")
            errors, read = self._attempt(source, [*flags, "-include", str(header)], made, first)
        read = [file for file in read if file != str(header) and not file.endswith(_PRECOMPILED)]
        if errors:
            raise CompileError(diagnostics.compile_error(source, errors), Compiled("", read, list(flags)))
        return read

    def _compile(self, source: Path, flags: list[str], *, after_prelude: bool, suffix: str = ".o") -> Compiled:
        flags = [*flags, *self.our_folders()]
        identity = repr((self.identity, str(source), flags, suffix))

        def make(inputs: manifests.Inputs) -> Compiled:
            prelude = self._prelude() if after_prelude else Compiled("", [], [])
            with build_cache.scratch_file(suffix) as made:
                read = self._write_object(source, flags, made, prelude.flags)
                content, files = made.read_bytes(), [*prelude.files, *read]
            inputs.add_sources(files, flags)
            # A precompiled header is large, so a new one replaces the old.
            name = identity if suffix == _PRECOMPILED else hashlib.sha256(content).hexdigest()
            inputs.add_product(entry := build_cache.keep(name, suffix, content, None))
            return Compiled(str(entry), files, flags)

        return Compiled(*manifests.cached(identity, make))

    def _prelude(self) -> Compiled:
        """Its flags are those that put it before a source. Only g++ precompiles it."""
        if self._is_clang:
            return Compiled("", [], ["-include", str(_PRELUDE)])
        with self._lock:
            if self._precompiled is None:
                macros = [flag for flag in self._flags if not flag.startswith("-I")]
                self._precompiled = self._compile(_PRELUDE, macros, after_prelude=False, suffix=_PRECOMPILED)
        return self._precompiled._replace(flags=["-include", self._precompiled.output.removesuffix(".gch")])

    def compile(self, source: Path, include_flags: Sequence[str]) -> Compiled:
        flags = [*self._flags, f'-DASIM_SOURCE="{source_tag(source)}"', *include_flags]
        return self._compile(source, flags, after_prelude=True)

    def runtime(self) -> Compiled:
        return self._compile(_RUNTIME, [], after_prelude=False)
