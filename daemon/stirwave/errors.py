"""The one exception that a user's mistake raises."""


class UserError(Exception):
    """Bad input. Its message is one line that names the cause and, where there is one, the fix."""
