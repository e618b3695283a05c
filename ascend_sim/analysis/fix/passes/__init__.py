"""The passes of `fix`, one to a file, and the order in which they run."""

from collections.abc import Callable

from ascend_sim.analysis.fix.draft import Draft
from ascend_sim.analysis.fix.passes.avoid_aicpu import avoid_aicpu
from ascend_sim.analysis.fix.passes.choose_opset import choose_opset
from ascend_sim.analysis.fix.passes.complete_nodes import complete_nodes
from ascend_sim.analysis.fix.passes.drop_imports import drop_imports
from ascend_sim.analysis.fix.passes.expand_operators import expand_operators
from ascend_sim.analysis.fix.passes.fold_constants import fold_constants
from ascend_sim.analysis.fix.passes.freeze_shapes import freeze_shapes
from ascend_sim.analysis.fix.passes.remove_nan_guards import remove_nan_guards
from ascend_sim.analysis.fix.passes.retype_integers import retype_integers
from ascend_sim.analysis.fix.passes.rewrite_attributes import rewrite_attributes
from ascend_sim.analysis.fix.passes.rewrite_windows import rewrite_windows
from ascend_sim.analysis.fix.passes.unpack_sequences import unpack_sequences
from ascend_sim.analysis.fix.passes.unroll_loops import unroll_loops

PASSES: tuple[Callable[[Draft], None], ...] = (
    freeze_shapes,
    fold_constants,
    unroll_loops,
    unpack_sequences,
    expand_operators,
    complete_nodes,
    rewrite_windows,
    rewrite_attributes,
    remove_nan_guards,
    retype_integers,
    avoid_aicpu,
    choose_opset,
    drop_imports,
)
