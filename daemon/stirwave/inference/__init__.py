"""Self-describing ONNX models."""
