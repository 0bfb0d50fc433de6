import copyreg
import os
import pickle
import sys
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.core.internals import BlockManager

from aoa_lightning.errors import InputError
from aoa_lightning.io.pickled_table import read_pickled_table

TABLE = pd.DataFrame(
    {
        "arrays": [np.arange(3.0), np.ones(3, "f4")],
        "real": [0.5, np.nan],
        "lists": [[1.0, np.float32(2)], [3, 4]],
        "whole": [1, 2],
        "more": [2.5, 3.5],
        "text": pd.Series(["01", "10"], dtype=object),
    }
)


class Creates:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def assert_is_table(path):
    columns = read_pickled_table(path)
    assert set(columns) == set(TABLE)
    for name, cells in columns.items():
        np.testing.assert_array_equal(np.array(cells.tolist()), np.array(TABLE[name].tolist()))


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_every_protocol(tmp_path, protocol):
    TABLE.set_axis([7, 3]).to_pickle(tmp_path / "t.pkl", protocol=protocol)
    assert_is_table(tmp_path / "t.pkl")


def test_the_layout_before_pandas_1_3(tmp_path):
    class Old(pickle.Pickler):
        def reducer_override(self, value):
            if not isinstance(value, BlockManager):
                return NotImplemented
            blocks = [{"values": b.values, "mgr_locs": b.mgr_locs.indexer} for b in value.blocks]
            stored = {"0.14.1": {"axes": value.axes, "blocks": blocks}}
            return copyreg.__newobj__, (BlockManager,), (value.axes, [], [], stored)

    with (tmp_path / "t.pkl").open("wb") as file:
        Old(file, 4).dump(TABLE)
    assert_is_table(tmp_path / "t.pkl")


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_text_as_pandas_3_writes_it_with_pyarrow(tmp_path, monkeypatch, protocol):
    """pyarrow is not installed, so stand-ins write its calls. The column's first cell is null."""
    library = ModuleType("pyarrow")
    monkeypatch.setitem(sys.modules, "pyarrow", library)

    class Call:
        def __init__(self, name, *args):
            vars(library).setdefault(name, type(name, (), {"__module__": "pyarrow"}))
            self.reduced = getattr(library, name), args

        def __reduce__(self):
            return self.reduced

    class Arrow(pickle.Pickler):
        def reducer_override(self, value):
            if not isinstance(value, pd.arrays.StringArray):
                return NotImplemented
            parts = b"\x02", np.array([0, 0, 3], "<i8").tobytes(), "é1".encode()
            buffers = [Call("py_buffer", bytearray(part)) for part in parts]
            array = Call(
                "_restore_array", (Call("type_for_alias", "large_string"), 2, 1, 0, buffers)
            )
            return pd.arrays.ArrowStringArray, (), {"_pa_array": array}

    table = pd.DataFrame({"text": pd.array(["", ""], "string[python]")})
    with (tmp_path / "t.pkl").open("wb") as file:
        frame = table.set_axis(pd.Index(["text"], object), axis=1)
        Arrow(file, protocol).dump(frame)
    assert read_pickled_table(tmp_path / "t.pkl")["text"].tolist() == [None, "é1"]


def test_missing_text(tmp_path):
    pd.DataFrame({"text": pd.array(["a", None], "string")}).to_pickle(tmp_path / "t.pkl")
    assert read_pickled_table(tmp_path / "t.pkl")["text"].tolist() == ["a", None]


@pytest.mark.parametrize("inside_a_table", [False, True])
def test_no_code_runs(tmp_path, inside_a_table):
    payload = Creates(tmp_path / "ran")
    (tmp_path / "t.pkl").write_bytes(
        pickle.dumps(TABLE.assign(x=payload) if inside_a_table else payload)
    )
    with pytest.raises(InputError, match=r"mkdir.*nothing in it was run"):
        read_pickled_table(tmp_path / "t.pkl")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "value",
    [[1], {"CIR": []}, None, np.ones(3), TABLE["real"], TABLE.assign(x=[{}, {}])],
    ids=lambda value: type(value).__name__,
)
def test_anything_but_a_plain_table_is_refused(tmp_path, value):
    (tmp_path / "t.pkl").write_bytes(pickle.dumps(value))
    with pytest.raises(InputError, match="no part of a plain table"):
        read_pickled_table(tmp_path / "t.pkl")


@given(st.floats(0, 0.999))
def test_a_cut_off_pickle_is_refused(tmp_path_factory, share):
    content, path = pickle.dumps(TABLE), tmp_path_factory.mktemp("cut") / "t.pkl"
    path.write_bytes(content[: int(share * len(content))])
    with pytest.raises(InputError, match="cut off"):
        read_pickled_table(path)
