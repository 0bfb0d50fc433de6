"""One recipe per study. Each exposes ``STUDY``, and is imported only when it is used."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING, Any

from aoa_lightning.errors import InputError
from aoa_lightning.runs.study import Study

if TYPE_CHECKING:
    from aoa_lightning.runs.config import Job


def find_study(name: str) -> Study:
    """A shipped study by its name, or a user's by the dotted name of its module."""
    shipped = [module.name for module in iter_modules(__path__)]
    if not (isinstance(name, str) and all(map(str.isidentifier, name.split(".")))):
        raise InputError(f"study must name a study, as in `study: localize`; got {name!r}")
    try:
        return import_module(f"{__name__}.{name}" if name in shipped else name).STUDY
    except (ModuleNotFoundError, AttributeError) as error:
        if name in shipped:
            raise
        raise InputError(f"cannot load the study {name!r}: {error}") from error


def make_job(config: Mapping[str, Any], argv: Sequence[str] = ()) -> "Job":
    """The job that a configuration and its command-line overrides describe."""
    from aoa_lightning.runs.config import parse_job  # a study itself needs no jsonargparse
    from aoa_lightning.runs.finetune import recipe_of

    study = find_study(config["study"])
    options = recipe_of(study).options if "source" in config else study.options
    return parse_job(study, options, config, argv)
