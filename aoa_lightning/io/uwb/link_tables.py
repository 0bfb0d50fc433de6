"""The tables beside DecaRanging logs, which give each link's label and true range."""

from pathlib import Path

import numpy as np

from aoa_lightning.errors import InputError
from aoa_lightning.io.tables import Table, read_table

_GEOMETRY = ("pairs.csv", "anchors.csv", "tags.csv")
_ENDS = ("anchor", "tag")


def labels(tables: dict[str, Path]) -> dict[str, str]:
    """Each link's label by its `link_key`. ``tables`` has the files by their lower-case names."""
    if "labels.csv" not in tables:
        return {}
    table = read_table(tables["labels.csv"], ["file_id", "label"])
    names = table.text("label", allow_blank=True)
    return {key: " ".join(names[row].upper().split()) for key, row in _rows(table, "file_id")}


def distances_m(tables: dict[str, Path]) -> dict[str, float]:
    """Each link's true range by its `link_key`."""
    present = [name for name in _GEOMETRY if name in tables]
    if not present:
        return {}
    if missing := [name for name in _GEOMETRY if name not in tables]:
        raise InputError(f"{tables[present[0]]} gives true ranges only with {missing[0]}; add it")
    pairs = read_table(tables["pairs.csv"], ["file_number", "anchor_location", "tag_location"])
    ends = {end: read_table(tables[f"{end}s.csv"], ["location", "x", "y"]) for end in _ENDS}
    axes = ["x", "y", "z"] if all("z" in table for table in ends.values()) else ["x", "y"]
    positions = []
    for end, table in ends.items():
        places, column = dict(_rows(table, "location")), f"{end}_location"
        wanted = [link_key(name) for name in pairs.text(column)]
        for row, key in enumerate(wanted):
            if key not in places:
                raise pairs.error(row, column, f"is not a location in {end}s.csv; add it there")
        positions.append(table.numbers(axes, allow_blank=True)[[places[key] for key in wanted]])
    distances = np.linalg.norm(positions[0] - positions[1], axis=1)
    return {key: distances[row] for key, row in _rows(pairs, "file_number")}


def _rows(table: Table, column: str) -> list[tuple[str, int]]:
    """Each key in a column with its row. Keys must be distinct."""
    rows: dict[str, int] = {}
    for row, name in enumerate(table.text(column)):
        if rows.setdefault(link_key(name), row) != row:
            raise table.error(row, column, "is listed twice; keep one row")
    return list(rows.items())


def link_key(name: str) -> str:
    """``7``, ``07``, ``7.0`` and ``7.log`` name the same thing."""
    return name.casefold().removesuffix(".log").removesuffix(".0").lstrip("0")
