"""YAML files of options."""

from pathlib import Path
from typing import Any

import yaml

from aoa_lightning.errors import InputError

MAX_BYTES = 1 << 20


def read_yaml(path: Path, loader: Any = yaml.SafeLoader) -> dict[str, Any]:
    """A YAML file that maps names to values."""
    with path.open("rb") as file:
        return parse_yaml(file.read(MAX_BYTES + 1), str(path), loader)


def read_checked(path: Path) -> bytes:
    """The content of a blank file, or of one that `read_yaml` accepts, for another parser."""
    with path.open("rb") as file:
        if (content := file.read(MAX_BYTES + 1)).strip():
            parse_yaml(content, str(path))
    return content


def parse_yaml(text: str | bytes, name: str, loader: Any = yaml.SafeLoader) -> dict[str, Any]:
    """YAML that maps names to values. Errors call it ``name``."""
    if len(text) > MAX_BYTES:
        raise InputError(f"{name} is over {MAX_BYTES >> 20} MiB, too large for a YAML of options")
    try:
        content = yaml.load(text, loader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:  # ValueError: a 13th month
        raise InputError(f"{name} is not valid YAML: {error}") from error
    if _expands_too_far(content):
        raise InputError(f"{name} has aliases that expand to over {MAX_BYTES:,} values")
    if not isinstance(content, dict):
        raise InputError(f"{name} must hold `name: value` lines")
    return content


def _expands_too_far(content: Any) -> bool:
    """Aliases let a short file stand for a huge or endless one."""
    values = [content]
    for value in values:
        if isinstance(value, dict | list):
            values += value.values() if isinstance(value, dict) else value
        if len(values) > MAX_BYTES:
            return True
    return False
