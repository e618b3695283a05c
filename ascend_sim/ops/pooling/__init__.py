"""The pooling operators."""

from ascend_sim.ops.pooling.operators import average_pool, lp_pool, max_pool

__all__ = ["average_pool", "lp_pool", "max_pool"]
