"""Failures that are reported as one message, with no traceback."""


class UserError(Exception):
    """Something that the user can put right. The message names the cause and, where it can, the cure."""


class DateOrderError(UserError):
    """A file's dates can be read with either the day or the month first."""


class SettingNeeded(UserError):
    """A table contradicts its settings. `guess` holds those that would fit it, for `init` to write down."""

    def __init__(self, message: str, why: str, **guess: object) -> None:
        super().__init__(message)
        self.why, self.guess = why, guess
