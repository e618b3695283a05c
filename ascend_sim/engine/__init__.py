"""The engine: the state of one simulated core, and the code that executes instructions on it."""
