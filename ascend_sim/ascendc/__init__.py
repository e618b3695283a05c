"""Ascend C source, built by the system's C++ compiler and run on the engine. docs/ascendc.md is the guide."""

from ascend_sim.ascendc.codegen import generate
from ascend_sim.ascendc.compiled_source import compile

__all__ = ["compile", "generate"]
