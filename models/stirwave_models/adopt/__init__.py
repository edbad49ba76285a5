"""Makes an ONNX model that was trained elsewhere into one that stirwave runs."""
