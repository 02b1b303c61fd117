"""The one exception that means "the input is wrong", as opposed to a bug."""


class InputError(ValueError):
    """Bad input. The message is one line that names the cause and, where it can, the fix."""
