"""The one exception that commands report without a traceback."""


class UserError(ValueError):
    """A mistake that the user can cure. The message names the file or flag, and the cure."""
