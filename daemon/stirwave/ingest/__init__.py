"""The live daemon: collectors in, the pipeline in the middle, outputs behind queues."""
