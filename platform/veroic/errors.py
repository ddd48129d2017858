"""The error that a user can act on."""


class VeroicError(Exception):
    """Bad input or set-up. The message names the cause and the fix, and needs no traceback."""
