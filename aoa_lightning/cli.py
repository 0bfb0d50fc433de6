"""The ``aoa`` command. It imports a subcommand's code only when that subcommand runs."""

import gc
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from aoa_lightning import __version__, startup
from aoa_lightning.commands import COMMANDS, RESUMABLE
from aoa_lightning.errors import InputError
from aoa_lightning.runs import signals
from aoa_lightning.runs.requeue import requeue

_LIGHTNING_CLI = ("fit", "validate", "test")


def program() -> NoReturn:
    """The ``aoa`` executable."""
    startup.own_process()
    status = main()
    if "triton" not in sys.modules:  # it would list its frozen objects as leaks
        gc.freeze()  # or Python would search every library's objects for cycles before it exits
    sys.exit(status)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    name, *rest = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    try:
        if name in ("-h", "--help"):
            print(_usage())
        elif name == "--version":
            print(__version__)
        elif name not in COMMANDS:
            raise InputError(f"no command {name!r}; choose from {', '.join(COMMANDS)}")
        else:
            with signals.deferred(enabled=name in RESUMABLE):
                _dispatch(name, rest)
    except signals.Stopped:
        return requeue()
    except KeyboardInterrupt:
        return 130
    except InputError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    return 0


def _dispatch(name: str, rest: list[str]) -> None:
    if name in _LIGHTNING_CLI:
        name, rest = "fit", [name, *rest]
    import_module(f"aoa_lightning.commands.{name}").main(rest)


def _fail(message: str) -> int:
    print("aoa: error:", " ".join(line.strip() for line in message.splitlines()), file=sys.stderr)
    return 2


def _usage() -> str:
    rows = "\n".join(f"  {name:<10}{text}" for name, text in COMMANDS.items())
    return (
        "usage: aoa COMMAND [options]\n\n"
        "Radio localization: angles, positions and continual learning.\n\n"
        f"{rows}\n\n"
        "Start with `aoa run localize`. `aoa COMMAND --help` lists a command's options."
    )
