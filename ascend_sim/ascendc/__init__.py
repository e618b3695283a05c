"""Builds Ascend C with the system's C++ compiler and runs it on the engine. See docs/ascendc.md."""

from ascend_sim.ascendc.codegen import generate
from ascend_sim.ascendc.compiled_source import compile

__all__ = ["compile", "generate"]
