"""`register_operators`: finds the operators under a folder, and builds each when a model first has it."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from ascend_sim import chips
from ascend_sim.ascendc.building.source_file import PathLike
from ascend_sim.ascendc.compiled_source import DEFAULT_SOC, absolute_folders, define_flags
from ascend_sim.ascendc.projects.project import Project
from ascend_sim.errors import invalid_argument, warn_caller
from ascend_sim.text import decode_source

if TYPE_CHECKING:
    from ascend_sim.graph.ir import Parser

_ADDED = re.compile(r"^[ \t]*OP_ADD\s*\(\s*(\w+)", re.M)


def _operator_folders(root: Path) -> list[Path]:
    """The shallowest come first, so that an operator wins over its copy in `experimental`."""
    found = []
    for folder, inside, _ in os.walk(root):
        if {"op_host", "op_kernel"} <= set(inside):
            found.append(Path(folder))
            inside.clear()
        inside[:] = [name for name in inside if not name.startswith(".") and name not in ("build", "tests")]
    return sorted(found, key=lambda path: (len(path.parts), path))


def _parser(project: Project, op_type: str, chip: chips.Chip, is_default_domain: bool) -> Parser | None:
    from onnx import defs

    from ascend_sim.ascendc.projects.nodes import NodeType

    schemas = defs.get_all_schemas_with_history() if is_default_domain else ()
    standard = (schema for schema in schemas if (schema.domain, schema.name) == ("", op_type))
    # The first versions of most operators have consumed_inputs, which means nothing.
    if names := sorted({name for schema in standard for name in schema.attributes} - {"consumed_inputs"}):
        warn_caller(
            UserWarning(
                f"ONNX's own {op_type} nodes do not run {project.folder.path}, whose attributes may mean something "
                f"else than ONNX's ({', '.join(names)}). To run it, put the node in another domain"
            )
        )
        return None
    return NodeType(project, op_type, chip).parser()


def register_operators(
    folder: PathLike, *, include_dirs: Iterable[PathLike] = (), defines: Mapping[str, object] | None = None,
    soc: chips.Soc = DEFAULT_SOC,
) -> list[str]:  # fmt: skip
    """Make each operator in or under a folder a node type of any domain, in later sessions. Return the types.

    The other arguments are as for `load_operator`. The shape functions are built for `soc`, and serve every chip.
    """
    from ascend_sim.graph.onnx import registry  # onnx is slow to import

    if not os.path.isdir(folder):
        raise invalid_argument(f"{os.fspath(folder)} is not a folder")
    chip, projects = chips.find(soc), dict[str, Project]()
    include_dirs = absolute_folders(include_dirs)
    for path in _operator_folders(Path(folder)):
        project = Project(path, include_dirs, define_flags(defines))
        for source in sorted(each for each in (path / "op_host").rglob("*.c*") if each.is_file()):
            for op_type in _ADDED.findall(decode_source(source.read_bytes())):
                projects.setdefault(op_type, project)
    if not projects:
        raise invalid_argument(f"{os.fspath(folder)} has no operator: a folder with op_host, op_kernel and an OP_ADD")
    for op_type, project in projects.items():
        registry.add_users_operator(op_type, functools.partial(_parser, project, op_type, chip))
    return list(projects)
