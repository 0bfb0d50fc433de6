"""Which differences between two configurations would make stored results stale."""

from collections.abc import Mapping
from typing import Any

_FREE_NAMES = {"workers", "root", "device", "cache", "checkpoint_every_s", "accelerator"}
_FREE_OPTIONS = {"wandb", "source"}  # the fingerprint covers a source's content
_BUDGETS = ("epochs", "trials")


def flatten(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Options by their dotted command-line names."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        if isinstance(value, Mapping) and value:
            flat |= flatten(value, prefix if key == "init_args" else f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def budgets(config: Mapping[str, Any]) -> dict[str, Any]:
    """The options that may grow: ``epochs``, ``trials``, ``*_epochs`` and ``*_trials``."""
    return {name: value for name, value in flatten(config).items() if name.endswith(_BUDGETS)}


def essentials(config: Mapping[str, Any]) -> dict[str, Any]:
    """The options that results depend on."""
    return {
        name: value
        for name, value in flatten(config).items()
        if name.partition(".")[0] not in _FREE_OPTIONS
        and name.rpartition(".")[2] not in _FREE_NAMES
    }


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """A phrase for each essential option that has changed, other than a budget that has grown."""
    before, after = essentials(old), essentials(new)
    return [
        f"{name} was {before.get(name)!r} and is now {after.get(name)!r}"
        for name in before | after
        if not _continues(name, before.get(name), after.get(name))
    ]


def _continues(name: str, before: Any, after: Any) -> bool:
    numbers = isinstance(before, int) and isinstance(after, int)
    return before == after or (name.endswith(_BUDGETS) and numbers and after > before)
