"""The error that is the user's to fix."""


class CollectorError(Exception):
    """One line that names the cause. The command line prints it and exits 2."""
