"""The exceptions that commands report without a traceback."""


class UserError(ValueError):
    """A mistake that the user can cure. The message names the file or flag, and the cure."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM stopped a run, which has been saved."""

    def __init__(self, signal_number: int) -> None:
        super().__init__("Saved. The same command carries on from here.")
        self.signal_number = signal_number
