"""`stirwave-train adopt`: adds stirwave's metadata to a model that was trained elsewhere."""


def adopt() -> None:
    """Add stirwave's metadata to a model that was trained elsewhere."""
