"""The register-level language of the Ascend 950: the vendor's `AscendC::Reg`, in snake case.

Calls put the destination first, and belong inside a `vector_function`. docs/micro.md is the reference.
"""

# ruff: noqa: F403
import typing as _typing

from ascend_sim.isa.enums import CmpMode as CmpMode
from ascend_sim.isa.enums import MaskMergeMode as MaskMergeMode
from ascend_sim.isa.enums import ReduceType as ReduceType
from ascend_sim.isa.enums import RegLayout as RegLayout
from ascend_sim.isa.enums import RoundMode as RoundMode
from ascend_sim.isa.enums import SatMode as SatMode
from ascend_sim.micro import _call_errors, _derived
from ascend_sim.micro._aligned import *
from ascend_sim.micro._arithmetic import *
from ascend_sim.micro._casts import *
from ascend_sim.micro._function import *
from ascend_sim.micro._irregular import *
from ascend_sim.micro._logic import *
from ascend_sim.micro._masks import *
from ascend_sim.micro._rearrange import *
from ascend_sim.micro._reductions import *
from ascend_sim.micro._registers import *

if _typing.TYPE_CHECKING:
    from ascend_sim.micro._derived_types import *
else:
    globals().update(_derived.CALLS | globals())  # a hand-written call replaces a derived one
    __all__ = sorted(name for name in globals() if not name.startswith("_"))
    _call_errors.check_calls(globals())
    __getattr__ = _call_errors.other_spellings(globals())
