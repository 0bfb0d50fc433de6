"""One self-contained page: the verdict first, then tables and figures."""

import base64
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.text import Text

from aoa_lightning.io.atomic import atomic, write_text
from aoa_lightning.runs.figures import styled
from aoa_lightning.runs.results import Results, Section


def write_report(
    folder: Path, title: str, source: str, results: Results, facts: Mapping[str, Any]
) -> None:
    """Write ``report.html``, and each figure as PNG and PDF. ``source`` labels every figure."""
    sections = [
        {
            "title": section.title,
            "text": section.text,
            "table": _html(section.table),
            "image": section.figure and _save(folder, number, section, section.figure, source),
        }
        for number, section in enumerate(results.sections, 1)
    ]
    template = Path(__file__).with_suffix(".html").read_text(encoding="utf-8")
    page = jinja2.Template(template, autoescape=True).render(
        title=title,
        source=source,
        verdict=results.verdict,
        # Gathered settings have keys of the form setting/key, which their table shows better.
        headline={key: _cell(value) for key, value in results.headline.items() if "/" not in key},
        table=_html(results.table),
        sections=sections,
        facts=facts,
    )
    write_text(folder / "report.html", page)


def figure_path(folder: Path, number: int, section: Section, suffix: str) -> Path:
    """Where a section's figure is stored."""
    words = re.findall(r"[a-z0-9]+", section.title.lower())[:8]
    return folder / "figures" / f"{number:02d}-{'-'.join(words)[:80]}{suffix}"


def shown_table(table: pd.DataFrame) -> pd.DataFrame:
    """The table as text, with a meaningful index as its first columns."""
    numbered = pd.api.types.is_integer_dtype(table.index) and not any(table.index.names)
    if not numbered:
        names = [name or " " * (level + 1) for level, name in enumerate(table.index.names)]
        table = table.rename_axis(names).reset_index(allow_duplicates=True)
    labels = [" ".join(map(str, c)).strip() if isinstance(c, tuple) else str(c) for c in table]
    rows = [[_cell(value) for value in row] for row in table.itertuples(index=False)]
    return pd.DataFrame(rows, columns=labels)


def _cell(value: object) -> str:
    if not isinstance(value, float | np.floating):
        return "–" if value is None else str(value)
    if np.isnan(value):
        return "–"
    size = abs(float(value))
    return (
        f"{value:,.0f}" if size >= 1000 else f"{value:.2g}" if 0 < size < 0.01 else f"{value:.3f}"
    )


def _html(table: pd.DataFrame | None) -> dict[str, Any] | None:
    if table is None:
        return None
    shown = shown_table(table)
    return {"columns": list(shown.columns), "rows": shown.to_numpy().tolist()}


def _save(folder: Path, number: int, section: Section, figure: Figure, source: str) -> str:
    """Write the figure's files, and return the PNG in base 64."""
    for text in figure.findobj(Text):
        # A user's label such as "$5 or $6" stays text. Logarithmic axes need their mathematics.
        if isinstance(text, Text) and "\\mathdefault" not in text.get_text():
            text.set_parse_math("$" not in text.get_text())
    figure.text(1, 0, f"{source} data", ha="right", va="top", size=7, color="0.4")
    with styled():
        for suffix in (".pdf", ".png"):
            path = figure_path(folder, number, section, suffix)
            with atomic(path) as partial:
                figure.savefig(partial, dpi=130, bbox_inches="tight")
            figure.set_layout_engine("none")  # laying out once is enough
    return base64.b64encode(path.read_bytes()).decode()
