"""A simulated room that writes real log bytes."""
