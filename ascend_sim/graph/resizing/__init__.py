"""Takes a compiled graph to other input shapes, without running the passes again.

`shapes` carries a change of the inputs to every value. `tracing` records what the passes ask about the values that
change. While those questions keep their answers, the passes would make the same graph, so only its types and constants
are replaced.
"""

from ascend_sim.graph.resizing.graph import ResizableGraph
from ascend_sim.graph.resizing.shapes import NotResizable

__all__ = ["NotResizable", "ResizableGraph"]
