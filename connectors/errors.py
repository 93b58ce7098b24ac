"""Failures that are reported as one message, with no traceback."""


class UserError(Exception):
    """Something that the user can put right. The message names the cause and, where it can, the cure."""


class DateOrderError(UserError):
    """A file's dates can be read with either the day or the month first."""
