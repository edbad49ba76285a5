"""Fuzz targets for the parsers. `python -m fuzz NAME` runs one under atheris."""
