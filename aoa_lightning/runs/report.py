"""One self-contained page: the verdict first, then tables and figures."""

import base64
import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from aoa_lightning.io.atomic import atomic, write_text
from aoa_lightning.runs.figures import fallback_fonts, styled
from aoa_lightning.runs.results import Results, Section
from aoa_lightning.runs.tables import shown_table, shown_value

_DPI, _PAGE_DPI = 130, 100  # one scale on the page, so that all lettering is of one size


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
        headline={
            key: shown_value(value) for key, value in results.headline.items() if "/" not in key
        },
        table=_html(results.table),
        sections=sections,
        facts=facts,
    )
    write_text(folder / "report.html", page)


def figure_path(folder: Path, number: int, section: Section, suffix: str) -> Path:
    """Where a section's figure is stored."""
    words = re.findall(r"[a-z0-9]+", section.title.lower())[:8]
    return folder / "figures" / f"{number:02d}-{'-'.join(words)[:80]}{suffix}"


def _html(table: pd.DataFrame | None) -> dict[str, Any] | None:
    if table is None:
        return None
    shown = shown_table(table)
    return {"columns": list(shown.columns), "rows": shown.to_numpy().tolist()}


def _save(
    folder: Path, number: int, section: Section, figure: Figure, source: str
) -> tuple[str, int]:
    """Write the figure's files. Return the PNG in base 64, and its width on the page."""
    figure.text(1, 0, f"{source} data", ha="right", va="top", size=7, color="0.4")
    with styled(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        _keep_labels_as_text(figure)
        box = _lay_out(figure)
        for suffix in (".pdf", ".png"):
            path = figure_path(folder, number, section, suffix)
            with atomic(path) as partial:
                figure.savefig(partial, dpi=_DPI, bbox_inches=box)
    return base64.b64encode(path.read_bytes()).decode(), round(box.width * _PAGE_DPI)


def _keep_labels_as_text(figure: Figure) -> None:
    """A user's "$5 or $6" is no formula, and a label in another script gets a font that has it."""
    for text in figure.findobj(Text):
        content = text.get_text()
        if "\\mathdefault" not in content:  # logarithmic axes need their mathematics
            text.set_parse_math("$" not in content)
        if not content.isascii():
            text.set_fontfamily([*text.get_fontfamily(), *fallback_fonts(content)])


def _lay_out(figure: Figure) -> Bbox:
    """Fix the layout, and give the box around everything. ``savefig`` would draw twice for each."""
    figure.set_dpi(_DPI)
    renderer = FigureCanvasAgg(figure).get_renderer()
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)
    return figure.get_tightbbox(renderer).padded(0.1)
