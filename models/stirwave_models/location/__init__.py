"""Location networks and their training."""
