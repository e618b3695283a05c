"""The passes, one to a file, and the order in which they run."""

from ascend_sim.graph.passes import fusions, quantisation
from ascend_sim.graph.passes.base import Pass, Target
from ascend_sim.graph.passes.choose_impl_modes import choose_impl_modes
from ascend_sim.graph.passes.fold_constants import fold_constants
from ascend_sim.graph.passes.infer_shapes import infer_shapes
from ascend_sim.graph.passes.insert_casts import insert_casts
from ascend_sim.graph.passes.keep_shapes_on_host import keep_shapes_on_host
from ascend_sim.graph.passes.narrow import narrow
from ascend_sim.graph.passes.place_nodes import place_nodes
from ascend_sim.graph.passes.prune import prune
from ascend_sim.graph.passes.widen import widen

__all__ = ["AFTER_SHAPES", "BEFORE_SHAPES", "PASSES", "Pass", "Target"]

BEFORE_SHAPES = quantisation.BEFORE_SHAPES
AFTER_SHAPES = (
    *quantisation.PASSES,
    fold_constants,
    keep_shapes_on_host,
    widen,
    *fusions.PASSES,
    narrow,
    insert_casts,
    place_nodes,
    choose_impl_modes,
)
PASSES: tuple[Pass, ...] = (*BEFORE_SHAPES, infer_shapes, prune, *AFTER_SHAPES)
