"""Tells a path that is missing from one that may not be looked at."""

from pathlib import Path


def exists(path: Path) -> bool:
    """Raises `PermissionError` inside a closed folder, where `Path.exists` answers False."""
    try:
        path.stat()
    except FileNotFoundError, NotADirectoryError, ValueError:  # the last: a NUL in the name
        return False
    return True
