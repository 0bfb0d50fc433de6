"""Finding a configuration: a shipped one by its name, or a file. Nothing heavy is imported."""

from pathlib import Path
from typing import Any

from aoa_lightning.errors import InputError
from aoa_lightning.io.yamls import read_yaml

SHIPPED = Path(__file__).parents[1] / "configs"


def shipped_names() -> list[str]:
    """The names that ``aoa run`` accepts."""
    return sorted(path.stem for path in SHIPPED.glob("*.yaml"))


def read_config(name_or_path: str) -> dict[str, Any]:
    """A shipped configuration, or the one in a file."""
    if name_or_path in shipped_names():
        return read_yaml(SHIPPED / f"{name_or_path}.yaml")
    if not Path(name_or_path).is_file():
        raise InputError(
            f"{name_or_path!r} is neither a YAML file nor one of {', '.join(shipped_names())}"
        )
    config = read_yaml(Path(name_or_path))
    if "study" not in config:
        raise InputError(f"{name_or_path} must name its study, as in `study: localize`")
    if "sweep" in config:
        raise InputError(f"{name_or_path} records a sweep; run the best.yaml beside it")
    return config
