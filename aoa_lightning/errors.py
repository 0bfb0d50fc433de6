"""The error that users can fix."""


class InputError(ValueError):
    """A bad argument, option or file.

    The message is one line: what was expected, what came, and what to do. The ``aoa`` command
    prints it without a traceback.
    """


def brief(text: object, most: int = 120) -> str:
    """A library's error, or a name from a damaged file, as a short printable part of a message."""
    shown = "".join(c if c.isprintable() else " " for c in str(text)[: 4 * most])
    return " ".join(shown.split())[:most]
