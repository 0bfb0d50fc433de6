"""Writing CSV files in which text stays text."""

import re
from pathlib import Path

import pandas as pd

from aoa_lightning.io.atomic import atomic

_FORMULA = re.compile(r"(?=[=+\-@\t\r])(?![+-]?\d+\.?\d*(?:[eE][+-]?\d+)?$)")


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Write atomically. Text that a spreadsheet would run as a formula gets a leading ``'``."""
    safe = table.rename(columns=_as_text)
    for place, (_, column) in enumerate(table.items()):
        if column.dtype.kind == "O" and any(map(_is_formula, column.unique())):
            safe.isetitem(place, column.astype(object).map(_as_text))
    with atomic(path) as partial:
        safe.to_csv(partial, index=False, compression=None)


def _is_formula(value: object) -> bool:
    return isinstance(value, str) and bool(_FORMULA.match(value))


def _as_text(value: object) -> object:
    return f"'{value}" if _is_formula(value) else value
