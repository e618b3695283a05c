"""Rewrites an ONNX model as an equivalent one that converts and stays on the AI Core."""
