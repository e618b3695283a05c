"""Builds the one variant of an operator's kernel that a call needs: for its dtypes and its tiling key."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ascend_sim.ascendc.building import build_cache
from ascend_sim.ascendc.building.source_file import SourceFile
from ascend_sim.ascendc.compiled_source import CompiledKernel
from ascend_sim.ascendc.projects import ge_types, outline, template_keys, tiling_structs
from ascend_sim.ascendc.projects.folder import Folder
from ascend_sim.ascendc.projects.outline import Outline
from ascend_sim.ascendc.projects.records import Definition, HostTiling
from ascend_sim.chips import Chip
from ascend_sim.errors import SimError, Status, invalid_argument

_MAX_LISTED = 12


def _squeezed(name: str) -> str:
    """Operators spell their file's name by several rules, which differ only in underscores."""
    return name.replace("_", "").lower()


def kernel_source(folder: Folder, definition: Definition, chip: Chip) -> Path:
    sources = folder.kernel_sources(chip)
    given = definition.settings.get("opFile.value", "")
    if not given and (chosen := folder.named_kernel_source(chip)):
        return chosen
    for wanted in (given, definition.op_type, folder.path.name):
        spellings = _squeezed(wanted), f"{_squeezed(wanted)}kernel"
        if named := [path for each in spellings for path in sources if wanted and _squeezed(path.stem) == each]:
            return named[0]
    if len(sources) == 1:
        return sources[0]
    name = given or re.sub("(?<=[^A-Z_])(?=[A-Z])", "_", definition.op_type).lower()
    has = ", ".join(path.name for path in sources) or "no source"
    raise invalid_argument(f"the kernel of {definition.op_type} should be {name}.cpp, but op_kernel has {has}")


def _entry(source: SourceFile, definition: Definition, chip: Chip) -> tuple[str, bool]:
    """Return the name of the operator's kernel, and whether it is a template."""
    kernels, templates, _ = source.outline(chip)
    names = list(dict.fromkeys([*kernels, *templates]))
    wanted = (definition.settings.get("opInterface.value", ""), definition.op_type, source.path.stem)
    named = [name for each in wanted for name in names if _squeezed(name) == _squeezed(each)]
    if not named and len(names) != 1:
        raise invalid_argument(
            f"{source.path.name} has no kernel that is named after {definition.op_type} when built for {chip.name}; "
            f"it has {', '.join(names) or 'none'}"
        )
    name = (named or names)[0]
    return name, name in templates


def type_flags(definition: Definition, types: Sequence[int], formats: Sequence[int]) -> list[str]:
    """`types` and `formats` have an entry for each input, and then for each output."""
    names = [port.name.upper() for port in definition.inputs]
    names += [port.name.upper() + "_REF" * (port.name.upper() in names) for port in definition.outputs]
    flags = []
    for name, number, layout in zip(names, types, formats, strict=True):
        known = ge_types.data_type(number)
        flags += [f"-DDTYPE_{name}={known.cpp}", f"-DORIG_DTYPE_{name}={known.name}"]
        if name not in ge_types.FORMATS.values():  # a port called `nd` must not redefine FORMAT_ND
            flags.append(f"-DFORMAT_{name}=FORMAT_{ge_types.format_name(layout)}")
    return flags


def _own_struct(found: Outline) -> str:
    struct = found["default_struct"]
    for condition, other in reversed(found["keyed_structs"] if struct else []):
        struct = f"std::conditional_t<({condition}), {other}, {struct}>"
    return struct


def _flags_for(folder: Folder, chip: Chip, flags: Sequence[str], key: int) -> list[str]:
    return [*folder.kernel_flags(chip), *flags, "-DASIM_OPERATOR_BUILD", f"-DTILING_KEY_VAR={key}UL"]


def _outlined(path: Path, flags: Sequence[str]) -> SourceFile:
    return SourceFile(path, [*flags, "-DASIM_OUTLINE", "-include", "kernel_operator.h"])


def plain_record(
    folder: Folder, definition: Definition, chip: Chip, flags: Sequence[str], size: int, key: int
) -> np.dtype[Any] | None:
    """The kernel's own struct for `size` bytes of tiling data, if its source leaves no doubt."""
    outlined = _outlined(kernel_source(folder, definition, chip), _flags_for(folder, chip, flags, key))
    found: Outline = outlined.derive(chip, "operator outline", outline.read)
    chosen = template_keys.unpack(found, key).struct if found["parameters"] else ""
    return tiling_structs.plain_record(outlined.derive(chip, "plain structs", tiling_structs.read_plain), chosen, size)


def build(
    folder: Folder, definition: Definition, chip: Chip, flags: Sequence[str], tiling: HostTiling, key: int
) -> CompiledKernel:
    path, op_type = kernel_source(folder, definition, chip), definition.op_type
    flags = _flags_for(folder, chip, flags, key)
    outlined = _outlined(path, flags)
    found: Outline = outlined.derive(chip, "operator outline", outline.read)
    name, is_template = _entry(outlined, definition, chip)
    if is_template and not found["parameters"]:
        raise invalid_argument(f"the kernel `{name}` is a template, but {path.name} has no ASCENDC_TPL_ARGS_DECL")
    if found["keys"] and key not in found["keys"] and not found["parameters"]:
        listed = ", ".join(map(str, found["keys"][:_MAX_LISTED])) + "..." * (len(found["keys"]) > _MAX_LISTED)
        raise SimError(
            f"the tiling key is {key}, but {path.name} tests only {listed}, so a card has no kernel for it",
            Status.NO_KERNEL,
        )
    instance = template_keys.unpack(found, key) if found["parameters"] else template_keys.Instance([], "", "")
    lines = ['#include "kernel_operator.h"']
    if found["has_own_structs"]:
        struct = instance.struct or _own_struct(found)
    else:
        struct = tiling_structs.registered(tiling, op_type, key)
        lines.append(tiling_structs.declarations(tiling, op_type, found["defined_structs"]))
    lines.append(f"#define AsimTilingData {struct or f'a_tiling_struct_registered_for_{op_type}'}")
    lines += [f"KERNEL_TASK_TYPE_DEFAULT({instance.kernel_type});"] * bool(instance.kernel_type)
    header = build_cache.text_file("\n".join(lines) + "\n", ".h")
    source = SourceFile(path, [*flags, "-include", str(header)], only=name)
    return CompiledKernel(source, chip, f"{name}<{', '.join(instance.arguments)}>" if is_template else name)
