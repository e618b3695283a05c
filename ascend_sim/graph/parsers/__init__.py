"""The parsers, a file for each family of operators. Importing one registers its operators."""

from ascend_sim.graph.parsers import arithmetic, casts, constants, sequences, shapes, streaming

__all__ = ["arithmetic", "casts", "constants", "sequences", "shapes", "streaming"]
