"""The site file: one room's links, models and outputs."""
