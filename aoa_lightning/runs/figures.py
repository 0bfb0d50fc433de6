"""Figures in one style, made without pyplot's global state."""

from contextlib import suppress
from functools import cache
from typing import Any

from matplotlib import cycler, rc_context  # type: ignore[attr-defined]
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font

COLORS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"),
    *("#56b4e9", "#555555", "#882255", "#999933", "#332288"),
)
STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLORS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "legend.frameon": False,
    "pdf.fonttype": 42,
}


def styled() -> Any:
    """A context, or a decorator, for code that adds titles and legends to figures."""
    return rc_context(STYLE)


def subplots(rows: int = 1, cols: int = 1, **options: Any) -> tuple[Figure, Any]:
    """A figure and its axes. ``options`` are ``figsize`` and those of ``Figure.subplots``."""
    size = options.pop("figsize", (min(10.0, 2.5 + 3.5 * cols), 0.6 + 2.7 * rows))
    with styled():
        figure = Figure(figsize=size, layout="constrained")
        return figure, figure.subplots(rows, cols, **options)


def panels(count: int, cols: int = 3, **options: Any) -> tuple[Figure, list[Any]]:
    """A figure with ``count`` axes, in rows of at most ``cols``."""
    cols = min(cols, count)
    figure, axes = subplots(-(-count // cols), cols, squeeze=False, **options)
    for spare in axes.flat[count:]:
        spare.set_visible(False)
    return figure, list(axes.flat[:count])


def fallback_fonts(text: str) -> list[str]:
    """Installed fonts that have the characters of ``text`` which the usual font lacks."""
    return sorted({name for character in text if (name := _font_with(ord(character)))})


@cache
def _font_with(code: int) -> str | None:
    if code < 32 or get_font(findfont(FontProperties())).get_char_index(code):
        return None
    for font in fontManager.ttflist:
        plain = font.style == "normal" and font.weight == 400 and "Last Resort" not in font.name
        with suppress(OSError, RuntimeError):  # a font that has been removed, or cannot be scaled
            if plain and get_font(font.fname).get_char_index(code):
                return font.name
    return None
