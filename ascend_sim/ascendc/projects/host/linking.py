"""Builds a host half into a program. What the linker lacks is looked for in related sources."""

from __future__ import annotations

import functools
import hashlib
import os
import re
import shutil
import sys
from collections.abc import Container, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from ascend_sim.ascendc.building import build_cache, compiler, manifests
from ascend_sim.ascendc.projects.folder import Folder
from ascend_sim.ascendc.projects.host import definitions, objects, process
from ascend_sim.ascendc.projects.host.related import Related, scoped_name
from ascend_sim.chips import Chip
from ascend_sim.errors import SimError, invalid_argument

_UNDEFINED = re.compile(
    r"""undefined reference to [`']([\w.$]+)'|undefined symbol: ([\w.$]+)|"([\w.$]+)", referenced"""
)
_DEFINED = re.compile(r" [TDBR] (\S+)$", re.M)
_LIBRARY = re.compile("_tiling|_def|_infershape|_infer|_proto")
_REGISTRATION = re.compile(r".*asim_(?:shapes_of|tiling_of)_")
_MISSING_HEADER = re.compile("No such file|file not found")
_GNU_LINKER = ("-Wl,--gc-sections,--no-demangle,--allow-multiple-definition", "-pthread", "-ldl")
_LINKER = ("-Wl,-dead_strip",) if sys.platform == "darwin" else _GNU_LINKER
# The matrix operators ask CANN's closed libraries for tuned tilings. These are the answers of an empty bank.
_EMPTY_BANK = {
    "tuningtiling::OpBankKeyFuncRegistry::OpBankKeyFuncRegistry": 0,
    "tuningtiling::OpBankKeyFuncRegistryV2::OpBankKeyFuncRegistryV2": 0,
    "tuningtiling::TuningTilingClassFactory::RegisterTilingData": 0,
    "RuntimeKb::QueryBank": 0xFF,  # not found
    "optiling::TilingPrepareForOpCache": 1,
    "optiling::CheckSupportConditionQbmm": 0,
}
_CLOSED = ("optiling::GenTiling", "optiling::GenWqbmmTiling", "optiling::GetTbeTiling")
_MAX_COMPILERS = 8
_MISSING_BYTES = 1 << 16  # as in asim/runtime/faults.h


class Built(NamedTuple):
    program: process.Program
    description: Any
    """The program's answer to "describe"."""


def _name(symbol: str) -> str:
    return "::".join(scoped_name(symbol))


def _placeholders(symbols: Sequence[str]) -> Path:
    """Write a source that defines each symbol as pages that the program then makes inaccessible."""
    lines, rows = ["struct Row { char* pages; const char* name; };"], ""
    for at, name in enumerate(symbols):
        if (result := _EMPTY_BANK.get(_name(name))) is not None:
            lines.append(f'int m{at}() asm("{name}"); int m{at}() {{ return {result}; }}')
        else:
            lines.append(f'alignas({_MISSING_BYTES}) char m{at}[{_MISSING_BYTES}] asm("{name}");')
            rows += f'{{m{at}, "{name}"}}, '
    lines.append(f'extern "C" const Row asim_missing_symbols[] = {{{rows}{{}}}};')
    return build_cache.text_file("\n".join(lines), ".cpp")


class _Build:
    def __init__(self, folder: Folder, chip: Chip, builder: objects.Compiler, pool: ThreadPoolExecutor) -> None:
        self._folder, self._chip, self._builder, self._pool = folder, chip, builder, pool
        self._related = Related(folder, chip)
        self._own = folder.host_sources(chip)
        self._runtime = pool.submit(builder.runtime)
        self._tried: list[Path] = []
        self._objects: dict[Path, objects.Compiled] = {}
        self._failures: dict[Path, objects.CompileError] = {}
        self._suspects: dict[str, Path] = {}

    def _add(self, sources: Iterable[Path], needed: Container[Path] = ()) -> None:
        """A source that is not needed may fail to compile."""
        sources = list(dict.fromkeys(sources))
        self._tried += sources
        jobs: dict[Path, Future[objects.Compiled]] = {
            source: self._pool.submit(self._builder.compile, source, self._related.flags(source))
            for source in sorted(sources, key=lambda source: -source.stat().st_size)
        }
        for source in sources:
            try:
                self._objects[source] = compiled = jobs[source].result()
                self._related.add_headers(filter(self._builder.is_users, compiled.files))
            except objects.CompileError as error:
                if source in needed:
                    raise self._with_advice(error) from None
                self._failures[source] = error

    def _with_advice(self, error: SimError) -> SimError:
        if self._folder.surroundings.repositories or not _MISSING_HEADER.search(str(error)):
            return invalid_argument(str(error))
        return invalid_argument(
            f"{error}\nIf the header is elsewhere in the operator's repository, add that to include_dirs."
        )

    def _refuse_duplicates(self, sources: Iterable[Path]) -> None:
        """We link with duplicates allowed, since the vendor makes several libraries of a folder. Each may have none."""
        owners: dict[tuple[str, str], Path] = {}
        for source in sorted(sources) if (nm := shutil.which("nm")) else ():
            library = ["_tiling", *_LIBRARY.findall(source.name)][-1]
            for symbol in _DEFINED.findall(compiler.attempt([str(nm), "-g", self._objects[source].output]).stdout):
                if (first := owners.setdefault((library, symbol), source)) != source:
                    name = _REGISTRATION.sub(r"the registration of ", _name(symbol))
                    raise invalid_argument(f"{first} and {source} both define {name}")

    def _link(self, *more: Path) -> Path | list[str]:
        """Return the program, or else the symbols that it lacks."""
        inputs = [each.output for each in (self._runtime.result(), *self._objects.values())]
        fast = ["-fuse-ld=gold"] if shutil.which("ld.gold") else []
        with build_cache.scratch_file("") as made:
            done = compiler.attempt([self._builder.program, *inputs, *map(str, more), *fast, *_LINKER, "-o", str(made)])
            if not done.returncode:
                content = made.read_bytes()
                return build_cache.keep(hashlib.sha256(content).hexdigest(), ".host", content, None)
        if more or not (missing := sorted({"".join(names) for names in _UNDEFINED.findall(done.stderr)})):
            raise invalid_argument(f"the host half of {self._folder.path.name} does not link: {done.stderr[-2000:]}")
        return missing

    def _why_missing(self, symbol: str) -> str:
        name = _name(symbol)
        if name in _CLOSED:
            return f"{name}, a tiling search in CANN's closed libraries, which the simulator lacks"
        if name.startswith("AscendC::"):
            return f"{name}, a host helper of the vendor's library that the simulator lacks"
        if error := self._failures.get(self._suspects.get(symbol, Path())):
            return f"{name}, and its source {error}"
        return f"{name}, which no source that was found defines. If one does, add its checkout to include_dirs"

    def _program(self) -> process.Program:
        while isinstance(result := self._link(), list):
            wanted = [symbol for symbol in result if _name(symbol) not in (*_EMPTY_BANK, *_CLOSED)]
            found = {symbol: source for symbol in wanted if (source := self._related.defining(symbol, self._tried))}
            if not found:
                path = self._link(_placeholders(result))
                return process.Program(str(path), {symbol: self._why_missing(symbol) for symbol in result})
            self._suspects = found | self._suspects
            self._add(found.values())
        return process.Program(str(result), {})

    def _registrations(self, description: Any) -> list[Path]:
        """Another operator's sources may hold the functions of this one. The search widens until one does."""
        found = []
        for op_type, operator in definitions.read(description[0], self._own, self._chip).items():
            sources = self._related.registering(op_type, self._tried)
            for widen in (self._related.add_neighbours, functools.partial(self._related.add_namers, op_type)):
                if not sources and operator.definition.is_for_chip and "tile" not in operator.functions:
                    widen()
                    sources = self._related.registering(op_type, self._tried)
            found += sources
        return found

    def run(self, inputs: manifests.Inputs) -> Built:
        optional = [source for source in self._own if self._folder.is_optional(source)]
        more = sorted(self._own, key=optional.__contains__)
        while more:
            self._add(more, needed=set(more) - set(optional))
            self._refuse_duplicates(set(self._own) - set(optional))
            program = self._program()
            description = process.call(program, self._chip, f"loading {self._folder.path.name}", [b"describe"]).answer
            more = self._registrations(description)
        failed = [error.attempt for error in self._failures.values()]
        for compiled in (self._runtime.result(), *self._objects.values(), *failed):
            inputs.add_sources(compiled.files, compiled.flags)
        inputs.add_sources(map(str, filter(Path.exists, {*self._related.texts, *self._related.places})), ())
        return Built(program, description)


def build(folder: Folder, chip: Chip, flags: Sequence[str]) -> Built:
    if not (sources := folder.host_sources(chip)):
        raise invalid_argument(f"{folder.path} is not an operator's folder: it has no C++ source in op_host/")
    builder = objects.Compiler(flags)

    def make(inputs: manifests.Inputs) -> Built:
        pool = ThreadPoolExecutor(min(max(2, os.cpu_count() or 1), _MAX_COMPILERS))
        builder.our_folders()
        read = manifests.Inputs()  # only now, since that may have written headers
        try:
            built = _Build(folder, chip, builder, pool).run(read)
        finally:
            pool.shutdown(cancel_futures=True)
        inputs.include(read)
        inputs.add_product(Path(built.program.path))
        return built

    identity = repr(
        (builder.identity, chip.family.name, sources, folder.host_flags(chip), folder.include_dirs, _driver_version())
    )
    program, description = manifests.cached(identity, make)
    return Built(process.Program(*program), description)


def _driver_version() -> str:
    package = Path(__file__).parent
    files = sorted(path for folder in (package, package.parent) for path in folder.iterdir() if path.is_file())
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()
