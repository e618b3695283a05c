"""The operators for streaming models."""

from ascend_sim.ops.streaming.operators import fill_window_cache, repeat_with_pad

__all__ = ["fill_window_cache", "repeat_with_pad"]
