"""Runs the C preprocessor over Ascend C, with our headers and the macros of the vendor's compiler."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ascend_sim.ascendc.building import compiler, diagnostics, launchers, manifests, vendor_headers
from ascend_sim.chips import Chip
from ascend_sim.text import decode_source

_MEMORIES = ("UB", "L1", "L0A", "L0B", "L0C", "BT")
_MISSING = re.compile(r"fatal error: (?:(\S+): No such file|'(.+)' file not found)")
_FAMILY_MACROS = {100: "__DAV_C100__", 200: "__DAV_M200__", 300: "__DAV_M300__", 310: "__DAV_C310__"}


def macros(chip: Chip, *, for_cube: bool) -> tuple[str, ...]:
    """Return what the vendor's compiler defines for one kind of core, and the facts that our headers need."""
    family, side = chip.family, "CUBE" if for_cube else "VEC"
    defines = [f"__NPU_ARCH__={family.npu_arch}", f"__CCE_AICORE__={family.cce_aicore}", f"__DAV_{side}__"]
    defines += [f"ASIM_{memory}_BYTES={chip.memory_bytes(memory)}" for memory in _MEMORIES]
    defines += [f"ASIM_LIBRARY_SCRATCH_BYTES={family.library_scratch_bytes}"]
    defines += [f"ASIM_WORKSPACE_BYTES={family.system_workspace_bytes}"]
    defines += [name for version, name in _FAMILY_MACROS.items() if version == family.cce_aicore]
    if not family.has_split_cores:
        return (*defines, "ASIM_CORE_TYPE=0")
    return (*defines, f"ASIM_CORE_TYPE={2 - for_cube}", f"SPLIT_CORE_{side}=", f"__DAV_C{family.cce_aicore}_{side}__")


def readable(file: str) -> bytes | None:
    """Return a file as UTF-8 if the compiler would misread it: it is UTF-16, or a GBK character ends in a backslash."""
    try:
        raw = Path(file).read_bytes() if os.path.isfile(file) else b""
    except OSError:
        return None
    text = decode_source(raw)
    is_wide = b"\0" in raw and "\0" not in text
    return text.encode() if is_wide or text.count("\\") != raw.count(b"\\") else None


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def preprocess(
    cxx: str, source: Path, flags: Sequence[str], defines: Sequence[str], inputs: manifests.Inputs | None = None
) -> str:
    start = [cxx, "-E", *compiler.LANGUAGE, "-U_FORTIFY_SOURCE", *(f"-D{define}" for define in defines)]
    start += [f"-I{diagnostics.HEADERS}", "-include", str(diagnostics.HEADERS / "asim" / "prelude.h")]
    return run_preprocessor(start, source, flags, inputs)


def run_preprocessor(
    start: Sequence[str], source: Path, flags: Sequence[str], inputs: manifests.Inputs | None = None
) -> str:
    """If the compiler would misread one of the user's files, it is given a copy of them all, with that one as UTF-8.

    A header that the vendor's build generates is written when the compiler misses it.
    """
    copied: set[str] = set()
    last = vendor_headers.include_flag()
    read = manifests.Inputs()  # only now, since that may have written files
    with tempfile.TemporaryDirectory() as scratch:
        mirror, generated = "", Path(scratch, "generated")
        while True:
            folders = [f"-I{mirror}{flag[2:]}" for flag in flags if mirror and flag.startswith("-I")]
            folders += [f"-iquote{folder}" for folder in sorted({os.path.dirname(file) for file in copied})]
            folders += [*flags, last, f"-I{generated}"]
            done = compiler.attempt([*start, *folders, "-x", "c++", f"{mirror}{source}"])
            text, errors = (
                each.replace(mirror, "").replace(str(generated), str(diagnostics.HEADERS))
                for each in (done.stdout, done.stderr)
            )
            name = "".join(missing.groups("")) if (missing := _MISSING.search(errors)) else ""
            if (header := launchers.header(name)) and not (generated / name).exists():
                _write(generated / name, header.encode())
                continue
            files = {str(source), *diagnostics.user_files(text), *re.findall("mark detected in '(.+)'", errors)}
            converted = {
                file: readable(file) for file in files - copied if os.path.isabs(file) and os.path.isfile(file)
            }
            if not (converted if mirror else any(converted.values())):
                break
            mirror = os.path.join(scratch, "mirror")
            for file, content in converted.items():
                _write(Path(mirror + os.path.normpath(file)), content or Path(file).read_bytes())
            copied.update(converted)
    if done.returncode:
        raise diagnostics.compile_error(source, errors)
    if inputs:
        read.add_sources(filter(os.path.isfile, diagnostics.all_files(text)), [*start, *flags, last])
        inputs.include(read)
    return text
