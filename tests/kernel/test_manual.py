"""The manual keeps up with the instruction tables and the public calls."""

import re
import runpy

from support import ROOT

from ascend_sim import kernel

DOCS = ROOT / "docs"


def test_the_table_of_instructions_is_current():
    generated = runpy.run_path(str(DOCS / "make_instructions.py"))["page"]()
    assert (DOCS / "instructions.md").read_text("utf-8") == generated, "run python docs/make_instructions.py"


def test_the_guide_names_every_public_call():
    assert not set(kernel.__all__) - set(re.findall(r"\w+", (DOCS / "kernels.md").read_text("utf-8")))
