"""The error that users can fix."""


class InputError(ValueError):
    """A bad argument, option or file.

    The message is one line: what was expected, what came, and what to do. The ``aoa`` command
    prints it without a traceback.
    """
