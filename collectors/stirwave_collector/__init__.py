"""Reads CSI from an Intel 5300 host and forwards it, undecoded, to the daemon."""
