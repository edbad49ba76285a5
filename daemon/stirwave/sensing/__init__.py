"""The pipeline and its detectors. Nothing here opens a file or socket, or reads a clock."""
