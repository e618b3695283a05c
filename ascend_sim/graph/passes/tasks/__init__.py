"""The passes over a list of tasks. None of them changes a value."""

from ascend_sim.graph.passes.tasks.aipp_conv import AIPP_NAMES, fuse_aipp_into_conv
from ascend_sim.graph.passes.tasks.image_batch_norm import time_batch_norms_in_blocks
from ascend_sim.graph.passes.tasks.in_fractals import time_in_fractals
from ascend_sim.graph.passes.tasks.l2_fusion import slice_batch_for_l2
from ascend_sim.graph.passes.tasks.layouts import convert_layouts
from ascend_sim.graph.passes.tasks.no_task import (
    CONCAT_IN_PLACE,
    SPLIT_IN_PLACE,
    STRIDED_WRITE,
    concat_in_place,
    split_in_place,
    write_convs_into_concat,
)
from ascend_sim.graph.passes.tasks.residual_in_place import write_over_residuals
from ascend_sim.graph.passes.tasks.task_list import TaskList
from ascend_sim.graph.passes.tasks.ub_fusion import fuse_in_ub
from ascend_sim.graph.passes.tasks.ub_patterns import UB_NAMES

__all__ = ["AIPP_NAMES", "GRAPH_FUSION_NAMES", "REGION_PASSES", "RUN_PASSES", "UB_FUSION_NAMES", "TaskList"]

REGION_PASSES = (
    fuse_aipp_into_conv,
    fuse_in_ub,
)
"""These see a stretch of tasks with no control flow or wait in it, before it runs."""
RUN_PASSES = (
    convert_layouts,
    time_batch_norms_in_blocks,
    time_in_fractals,
    write_convs_into_concat,
    concat_in_place,
    split_in_place,
    write_over_residuals,
    slice_batch_for_l2,
)
"""These see all the tasks of a run, and change only what is timed."""

UB_FUSION_NAMES = (*UB_NAMES, SPLIT_IN_PLACE)
GRAPH_FUSION_NAMES = (STRIDED_WRITE, CONCAT_IN_PLACE)
"""The vendor's names for these passes, by the section of a fusion switch file that they belong in."""
