"""Networks, training and ONNX export. The only package that imports PyTorch."""
