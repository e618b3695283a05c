"""Runs the example project's own pytest file, with the private cache of these tests."""

import runpy

from support import ROOT
from support.ascendc import needs_compiler

pytestmark = needs_compiler
_EXAMPLE = runpy.run_path(str(ROOT / "examples" / "gated_silu" / "test_gated_silu.py"))
globals().update({name: value for name, value in _EXAMPLE.items() if name.startswith("test_") or name == "dev"})
