"""ONNX models: reading them, parsing their nodes into operators, and running them in a session."""
