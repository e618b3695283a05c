"""Routines that make or move elements: broadcasts, sequences, pads, transposes and filters."""
