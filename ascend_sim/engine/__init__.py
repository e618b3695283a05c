"""The engine: one simulated vector core, and the launches that run blocks on it."""
