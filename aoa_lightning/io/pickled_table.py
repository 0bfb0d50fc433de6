"""The columns of a pickled pandas DataFrame, read without running anything that the file names.

Every class and function in the pickle becomes an inert stand-in that only notes its arguments.
The columns are then rebuilt from those notes, so the file's pandas version does not matter.
"""

import pickle
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from aoa_lightning.errors import InputError

_ALLOWED = {
    "pandas": {
        *("DataFrame", "BlockManager", "_unpickle_block", "new_block", "_new_Index", "Index"),
        *("RangeIndex", "Int64Index", "StringArray", "StringArrayNumpySemantics", "StringDtype"),
        *("__pyx_unpickle_NDArrayBacked", "ArrowStringArray", "ArrowStringArrayNumpySemantics"),
    },
    "pyarrow": {"_restore_array", "type_for_alias", "py_buffer"},
    "numpy": {"_reconstruct", "ndarray", "dtype", "_frombuffer", "scalar"},
    "builtins": {"slice", "object", "bytearray"},
    "__builtin__": {"slice", "object", "bytearray"},
    "functools": {"partial"},
    "_codecs": {"encode"},
}


class _Note:
    """A call that was not made."""

    name: ClassVar[str]
    args: tuple[Any, ...]
    state: Any = None

    def __new__(cls, *args: Any) -> "_Note":
        note = super().__new__(cls)
        note.args = args
        return note

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __call__(self, *args: Any) -> "_Note":
        """pandas 1.3 makes its blocks by calling a ``partial``."""
        return _Note(*args)


class _Foreign(Exception):
    """The pickle names something that is no part of a table."""


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type | None:
        if name == "NA" and module.startswith("pandas"):
            return None
        if name not in _ALLOWED.get(module.partition(".")[0], ()):
            raise _Foreign(f"{module}.{name}")
        return type(name, (_Note,), {"name": name})


def read_pickled_table(path: Path) -> dict[str, np.ndarray]:
    """Each column by its name. Cells are numbers, text, or lists and arrays of numbers."""
    with path.open("rb") as file:
        try:
            frame = _Reader(file).load()
            if getattr(frame, "name", None) != "DataFrame":
                raise _Foreign(f"a {type(frame).__name__}")
            return _columns(frame.state.get("_mgr") or frame.state["_data"])
        except _Foreign as found:
            raise InputError(
                f"{path} holds {str(found)[:80]!r}, which is no part of a plain table; nothing in "
                "it was run. Give a pickled DataFrame of numbers, text and arrays, with no "
                "categorical or date columns"
            ) from None
        except Exception as error:  # damaged bytes and unexpected structures raise many kinds
            raise InputError(
                f"{path} is cut off or is no pickled table ({type(error).__name__}); copy it again"
            ) from None


def _columns(manager: _Note) -> dict[str, np.ndarray]:
    if manager.args:
        blocks, axes = [block.args[:2] for block in manager.args[0]], manager.args[1]
    else:  # before pandas 1.3
        stored = manager.state[3]["0.14.1"]
        blocks, axes = [(b["values"], b["mgr_locs"]) for b in stored["blocks"]], stored["axes"]
    names = _value(axes[0].args[1]["data"])
    columns = {}
    for values, places in blocks:
        for name, cells in zip(names[_value(places)], np.atleast_2d(_value(values)), strict=True):
            columns[str(name)] = cells
    if len({len(cells) for cells in columns.values()}) > 1 or len(columns) != len(names):
        raise ValueError("ragged or repeated columns")
    return columns


def _value(note: Any, depth: int = 0) -> Any:
    """What a note stands for. A table's cells nest at most two deep."""
    if isinstance(note, list) and depth < 2:
        return [_value(item, 2) for item in note]
    if note is None or isinstance(note, int | float | str | bytes | bytearray):
        return note
    match note.name if isinstance(note, _Note) else type(note).__name__:
        case "slice":
            return slice(*note.args)
        case "encode":
            return note.args[0].encode("latin-1")
        case "py_buffer" | "bytearray":
            return _value(note.args[0], 2)
        case "ArrowStringArray" | "ArrowStringArrayNumpySemantics":
            return _arrow_text(*note.state["_pa_array"].args[0][:5])
        case "scalar":
            return _numbers(note.args[1], note.args[0]).item()
        case "_frombuffer":
            return _numbers(*note.args[:2]).reshape(note.args[2], order=note.args[3])
        case "__pyx_unpickle_NDArrayBacked":
            return _value(next(n for n in note.state if getattr(n, "name", "") == "_reconstruct"))
        case "_reconstruct":
            _, shape, dtype, fortran, content = note.state
            if not isinstance(content, list):
                return _numbers(content, dtype).reshape(shape, order="F" if fortran else "C")
            if depth == 0:
                cells = (_value(cell, 1) for cell in content)
                return np.fromiter(cells, object, len(content)).reshape(shape)
    raise _Foreign(f"a nested {getattr(note, 'name', type(note).__name__)}")


def _arrow_text(kind: _Note, count: int, nulls: int, first: int, buffers: list[Any]) -> np.ndarray:
    """How pandas 3 keeps text where pyarrow is installed: validity bits, offsets, and UTF-8."""
    valid, offsets, content = (_value(buffer, 2) for buffer in buffers)
    width = {"string": "<i4", "large_string": "<i8"}[kind.args[0]]
    edges = np.frombuffer(offsets, width)[first : first + count + 1]
    if (np.diff(edges) < 0).any():
        raise ValueError("overlapping cells")
    cells = np.array([content[start:stop].decode() for start, stop in pairwise(edges)], object)
    if nulls:
        bits = np.unpackbits(np.frombuffer(valid, np.uint8), bitorder="little")
        cells[bits[first : first + count] == 0] = None
    return cells


def _numbers(content: Any, dtype: _Note) -> np.ndarray:
    kind = np.dtype(str(dtype.args[0])).newbyteorder(dtype.state[1])
    if kind.kind not in "biufU":
        raise _Foreign(f"values of type {kind}")
    return np.frombuffer(_value(content, 2), kind)
