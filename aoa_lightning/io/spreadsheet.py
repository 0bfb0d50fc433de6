"""Writing CSV files in which text stays text."""

from pathlib import Path

import pandas as pd

from aoa_lightning.io.atomic import atomic

_FORMULA = r"^(?=[=+\-@\t\r])(?![+-]?\d+\.?\d*(?:[eE][+-]?\d+)?$)"


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Write atomically. Text that a spreadsheet would run as a formula gets a leading ``'``."""
    safe = table.astype(dict.fromkeys(table.select_dtypes("category"), object))
    safe = safe.replace(_FORMULA, "'", regex=True)
    safe.columns = safe.columns.astype(str).str.replace(_FORMULA, "'", regex=True)
    with atomic(path) as partial:
        safe.to_csv(partial, index=False, compression=None)
