"""Tables and numbers as text, alike in the terminal, the report and W&B."""

import numpy as np
import pandas as pd


def shown_table(table: pd.DataFrame) -> pd.DataFrame:
    """The table as text, with a meaningful index as its first columns."""
    numbered = pd.api.types.is_integer_dtype(table.index) and not any(table.index.names)
    if not numbered:
        names = [name or " " * (level + 1) for level, name in enumerate(table.index.names)]
        table = table.rename_axis(names).reset_index(allow_duplicates=True)
    labels = [" ".join(map(str, c)).strip() if isinstance(c, tuple) else str(c) for c in table]
    rows = [[shown_value(value) for value in row] for row in table.itertuples(index=False)]
    return pd.DataFrame(rows, columns=labels)


def shown_value(value: object) -> str:
    """Three decimals, or as many as suit a very large or small number."""
    if not isinstance(value, float | np.floating):
        return "–" if value is None else str(value)
    if np.isnan(value):
        return "–"
    size = abs(float(value))
    return (
        f"{value:,.0f}" if size >= 1000 else f"{value:.2g}" if 0 < size < 0.01 else f"{value:.3f}"
    )
