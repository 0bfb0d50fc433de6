"""The columns of a pickled pandas DataFrame, read without running anything that the file names.

Every class and function in the pickle becomes an inert stand-in that only notes its arguments.
The columns are then rebuilt from those notes, so the file's pandas version does not matter.
"""

import gc
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from aoa_lightning.errors import InputError
from aoa_lightning.io.pickle_sizes import check_sizes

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
_PLAIN = frozenset({type(None), bool, int, float, str, bytes, bytearray})


class _Note:
    """A call that was not made."""

    name: ClassVar[str]
    args: tuple[Any, ...]
    state: Any = None

    def __new__(cls, *args: Any) -> "_Note":
        note = object.__new__(cls)
        note.args = args
        return note

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __call__(self, *args: Any) -> "_Note":
        """pandas 1.3 makes its blocks by calling a ``partial``."""
        return _Note(*args)

    @cached_property
    def dtype(self) -> np.dtype:
        """The type of numbers or text that this note describes."""
        kind = np.dtype(str(self.args[0])).newbyteorder(self.state[1])
        if kind.kind not in "biufU":
            raise _Foreign(f"values of type {kind}")
        return kind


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
    with path.open("rb") as file, _collector_paused():
        try:
            check_sizes(file)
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


@contextmanager
def _collector_paused() -> Iterator[None]:
    """It would visit the notes of a long table again and again, and find no garbage."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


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
    if not isinstance(note, _Note):
        if isinstance(note, list) and depth < 2:
            plain = _PLAIN.issuperset(map(type, note))
            return note if plain else [_value(item, 2) for item in note]
        if type(note) in _PLAIN:
            return note
        raise _Foreign(f"a nested {type(note).__name__}")
    match note.name:
        case "_reconstruct":
            _, shape, dtype, fortran, content = note.state
            if not isinstance(content, list):
                return _numbers(content, dtype, shape, "F" if fortran else "C")
            if depth == 0:
                return _cells(content).reshape(shape)
        case "_frombuffer":
            return _numbers(*note.args[:4])
        case "slice":
            return slice(*note.args)
        case "encode":
            return note.args[0].encode("latin-1")
        case "py_buffer" | "bytearray":
            return _value(note.args[0], 2)
        case "ArrowStringArray" | "ArrowStringArrayNumpySemantics":
            return _arrow_text(*note.state["_pa_array"].args[0][:5])
        case "scalar":
            return _numbers(note.args[1], note.args[0], (), "C").item()
        case "__pyx_unpickle_NDArrayBacked":
            return _value(next(n for n in note.state if getattr(n, "name", "") == "_reconstruct"))
    raise _Foreign(f"a nested {note.name}")


def _cells(notes: list[Any]) -> np.ndarray:
    """A cell that the pickle stores once is rebuilt once, however many rows share it."""
    built = {key: _value(note, 1) for key, note in {id(note): note for note in notes}.items()}
    return np.fromiter(map(built.get, map(id, notes)), object, len(notes))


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


def _numbers(content: Any, dtype: _Note, shape: Any, order: Any) -> np.ndarray:
    content = content if isinstance(content, bytes) else _value(content, 2)
    return np.frombuffer(content, dtype.dtype).reshape(shape, order=order)
