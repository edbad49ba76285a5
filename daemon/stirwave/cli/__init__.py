"""The `stirwave` command."""
