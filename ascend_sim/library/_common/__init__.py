"""What every routine of the library shares."""

from ascend_sim.library._common.helpers import TmpBufferFactor, TmpSize, helper
from ascend_sim.library._common.loops import vector_loop
from ascend_sim.library._common.routines import discard, has_registers, ordered, refusal, require, routine
from ascend_sim.library._common.scratch import Scratch

__all__ = [
    "Scratch", "TmpBufferFactor", "TmpSize", "discard", "has_registers", "helper", "ordered", "refusal", "require",
    "routine", "vector_loop",
]  # fmt: skip
