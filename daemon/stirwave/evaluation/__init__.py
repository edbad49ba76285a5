"""Scores for models and detectors, measured through the live pipeline."""
