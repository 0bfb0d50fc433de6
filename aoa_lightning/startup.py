"""What makes a process that runs one command start sooner. Python callers get none of it."""

import gc

_own_process = False
needs_lightning = True


def own_process() -> None:
    """Declare that this process ends with its command.

    Importing torch and Lightning makes a million objects that never die. At its usual pace the
    cycle collector visits them again and again, which nearly doubles the time of the imports.
    """
    global _own_process
    _own_process = True
    gc.set_threshold(100_000, 10, 10)


def only_reading_files() -> None:
    """Declare that no DataModule will meet a Trainer, so that none has to import Lightning.

    Call it before any is imported, and not if a user's own class may rely on Lightning's base.
    """
    global needs_lightning
    needs_lightning = not _own_process
