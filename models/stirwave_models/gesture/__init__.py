"""Trains gesture models."""
