"""Builds Ascend C with the system's compiler and runs it on the engine. See docs/ascendc.md and docs/projects.md."""

from ascend_sim.ascendc.codegen import generate
from ascend_sim.ascendc.compiled_source import compile
from ascend_sim.ascendc.projects.operator import load_operator
from ascend_sim.ascendc.projects.registration import register_operators

__all__ = ["compile", "generate", "load_operator", "register_operators"]
