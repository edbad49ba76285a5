"""Training data from the Widar3.0 release, and from files in its formats."""
