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
from ascend_sim.library._matmul import cpp as _matmul_cpp  # noqa: F401
from ascend_sim.library._matmul.matmul import *
from ascend_sim.library._matmul.records import *
from ascend_sim.library._matmul.tiling import *
from ascend_sim.library._movement.arange import *
from ascend_sim.library._movement.broadcast import *
from ascend_sim.library._movement.filters import *
from ascend_sim.library._movement.pads import *
from ascend_sim.library._movement.philox import *
from ascend_sim.library._movement.trans_data import *
from ascend_sim.library._movement.transpose import *
from ascend_sim.library._quantisation.routines import *
from ascend_sim.library._quantisation.sizes import *
from ascend_sim.library._reductions.cum_sum import *
from ascend_sim.library._reductions.patterns import *
from ascend_sim.library._reductions.sizes import *
from ascend_sim.library._reductions.sums import *
from ascend_sim.library._rows.columns import *
from ascend_sim.library._rows.norm_sizes import *
from ascend_sim.library._rows.norms import *
from ascend_sim.library._rows.softmax import *
from ascend_sim.library._rows.softmax_sizes import *
from ascend_sim.library._rows.welford import *
from ascend_sim.library._sorting.merge_sort import *
from ascend_sim.library._sorting.sizes import *
from ascend_sim.library._sorting.sort_values import *
from ascend_sim.library._sorting.top_k import *

__all__ = sorted(name for name in globals() if not name.startswith("_"))
