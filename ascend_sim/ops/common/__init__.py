"""Shared by the operators: tiling, placement, broadcasting, fusion and host routines."""
