"""The vendor's high-level calls, in snake case: composite routines over `kernel` and `micro`.

A routine is checked and timed like a user's code. docs/library.md is the reference.
"""

# ruff: noqa: F403
from ascend_sim.library._common import TmpBufferFactor as TmpBufferFactor
from ascend_sim.library._common import TmpSize as TmpSize
from ascend_sim.library._math.activations import *
from ascend_sim.library._math.arithmetic import *
from ascend_sim.library._math.functions import *
from ascend_sim.library._math.logic import *
from ascend_sim.library._math.sizes import *

__all__ = sorted(name for name in globals() if not name.startswith("_"))
