"""The sheets of an Excel workbook, as rows of text."""

import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import openpyxl

from aoa_lightning.errors import InputError, brief
from aoa_lightning.io.grid import Row, refuse_large

_MOST_ROWS = 1 << 20  # Excel's own limit


@contextmanager
def open_sheets(path: Path) -> Iterator[dict[str, Callable[[], Iterator[Row]]]]:
    """For each sheet's name, a way to go through its rows from the top."""
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        with _explained(path):
            refuse_large(path, sum(part.file_size for part in zipfile.ZipFile(file).infolist()))
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        yield {page.title: partial(_rows, path, page) for page in book.worksheets}


def _rows(path: Path, page: Any) -> Iterator[Row]:
    page.reset_dimensions()  # some exporters state them wrongly
    cells = 0
    with _explained(path):
        for line, values in enumerate(page.iter_rows(values_only=True), start=1):
            refuse_large(path, cells=(cells := cells + len(values)))
            if line > _MOST_ROWS:
                raise ValueError(f"a sheet has over {_MOST_ROWS:,} rows")
            yield line, _texts(values)


def _texts(values: Sequence[object]) -> list[str]:
    """A date gains no time, and empty cells at the end are left out."""
    texts = [
        str(value).removesuffix(" 00:00:00") if isinstance(value, datetime) else str(value)
        for value in ("" if value is None else value for value in values)
    ]
    while texts and not texts[-1]:
        texts.pop()
    return texts


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever a damaged part makes it meet
        cause = brief(error)
        raise InputError(f"{path} is not an Excel workbook ({cause}); save it again") from None
