"""The one error that commands and routes show to the user as it is."""


class InputError(Exception):
    """Something the user gave is wrong. The message names the cause, the place and the fix."""
