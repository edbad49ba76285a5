"""The live daemon: collectors' messages in, the pipeline in the middle, events out."""
