"""Prompted recording of labelled takes through a running daemon."""
