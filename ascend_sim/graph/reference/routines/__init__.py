"""Routines for operators that onnx.reference lacks, gets wrong or runs slowly. One file per family."""
