"""Reductions, Softmax and the norms: row programs that share one schedule."""
