"""Runs a model step by step, feeding its outputs back as inputs: decoders and streaming models."""
