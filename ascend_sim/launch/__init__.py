"""Runs the blocks of a kernel on the engine, schedules those that wait, and reports what the checker finds."""
